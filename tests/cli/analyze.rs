//! `analyze`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

/// `copy` has a spike at 4 MiB; `map` wins until its cost per byte doubles at the last size.
const TABLE: &str = "size,copy (ms),map (ms)\n1M,3.1,2.0\n2M,6.0,4.1\n4M,19.5,8.0\n8M,24.2,15.9\n16M,48.0,32.2\n32M,96.5,128.8\n";

fn findings(table: &str) -> Value {
    let sandbox = Sandbox::new().drivers(&[]);
    sandbox.write("t.csv", table);
    sandbox.clsweep(&["analyze", "t.csv", "--out", "out"]).expect(0);
    assert!(sandbox.files("out").contains(&"t-cost.png".into()));
    sandbox.json("out/findings.json")
}

fn fields(found: &Value, keys: &[&str]) -> Value {
    found
        .as_array()
        .unwrap()
        .iter()
        .map(|one| keys.iter().map(|key| one[key].clone()).collect::<Value>())
        .collect()
}

#[test]
fn a_table_gets_its_cliff_spike_and_crossover() {
    let found = findings(TABLE);
    assert_eq!(
        fields(
            &found["cliffs"],
            &["series", "below_bytes", "above_bytes", "factor", "confirmed", "cause"]
        ),
        json!([[{"name": "map"}, 16 << 20, 32 << 20, 2.0, false, "unknown"]])
    );
    assert_eq!(
        fields(&found["spikes"], &["series", "size_bytes"]),
        json!([[{"name": "copy"}, 4 << 20]])
    );
    assert_eq!(
        fields(&found["crossovers"], &["above_bytes", "winner_below", "winner_above"]),
        json!([[32 << 20, "map", "copy"]])
    );
}

#[test]
fn a_spreadsheets_export_reads_the_same() {
    let saved = format!(
        "\u{feff}My timings;;\r\n;;\r\n{}",
        TABLE.replace(',', ";").replace('.', ",").replace('\n', "\r\n")
    );
    assert_eq!(findings(&saved), findings(TABLE));
}

#[test]
fn a_bad_table_is_named_and_leaves_no_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TABLE.replace("19.5", "slow"));
    assert_has(
        &sandbox.clsweep(&["analyze", "t.csv"]).expect(2).stderr,
        "t.csv: line 4: column `copy`: `slow` is not a time",
    );
    assert!(!sandbox.path("plots").exists());
}

#[test]
fn a_long_table_reads_as_the_wide_one() {
    let mut long = "series,size,time (ms)\n".to_owned();
    for row in TABLE.lines().skip(1) {
        let (size, copy, map) = row.split(',').collect_tuple().unwrap();
        long += &format!("copy,{size},{copy}\nmap,{size},{map}\n");
    }
    assert_eq!(findings(&long), findings(TABLE));
}

#[test]
fn a_count_of_elements_is_not_passed_off_as_bytes() {
    let table = "elements,map (ms)\n1000,2.0\n2000,4.1\n4000,8.0\n8000,47.9\n16000,96.2\n";
    let cliff = &findings(table)["cliffs"][0];
    assert_eq!((&cliff["above_elements"], cliff.get("above_bytes")), (&json!(8000), None));
}

#[test]
fn only_its_own_unchanged_files_are_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TABLE);
    let analyze = |folder| sandbox.clsweep(&["analyze", "t.csv", "--out", folder]);
    analyze("out").expect(0);
    analyze("out").expect(0);
    for (folder, name) in [("out", "report.html"), (".", "findings.json")] {
        let path = format!("{folder}/{name}");
        sandbox.write(&path, "mine");
        assert_has(&analyze(folder).expect(2).stderr, &format!("holds {name}"));
        assert_eq!(sandbox.read(&path), "mine");
    }
}
