//! `tests/runs/format-N` holds a run that a clsweep of that format stored. It is never edited.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

fn with_format_1() -> Sandbox {
    let sandbox = Sandbox::new().drivers(&[]);
    sandbox.stored_run("format-1", "out");
    sandbox
}

#[test]
fn every_stored_format_opens_whole_with_the_figures_that_it_had() {
    for (fixture, status) in [("format-1", 1), ("format-1-axes", 0), ("format-2", 1)] {
        let sandbox = Sandbox::new().drivers(&[]);
        sandbox.stored_run(fixture, "out");
        sandbox.clsweep(&["report", "out"]).expect(status);
        let then = sandbox
            .table(&format!("{}/tests/runs/{fixture}/results.csv", env!("CARGO_MANIFEST_DIR")));
        let visits = sandbox.visits();
        let refined = visits.iter().filter(|visit| visit["purpose"] == "refine");
        let refined = refined.map(|visit| visit["cell"]["size"].to_string()).collect_vec();
        for (then, now) in then.iter().zip_eq(sandbox.rows("out")) {
            // Intervals rest on the whole run's noise, and a swept cell's figures on the sweep alone.
            let has_fewer_visits = then.text("rounds") != now.text("rounds");
            assert!(
                !has_fewer_visits || refined.iter().any(|size| size == then.text("size_bytes"))
            );
            let is_kept = |column: &&str| match *column {
                "total_low_ms" | "total_high_ms" => false,
                "status" | "buffer" | "size_bytes" | "first_ms" => true,
                _ => !has_fewer_visits,
            };
            assert_eq!(then.has("total_ms"), now.has("total_ms"));
            for column in then.columns().filter(is_kept) {
                assert_eq!(then.text(column), now.text(column), "{column} of {then:?}");
            }
        }
        sandbox
            .clsweep(&[
                "compare",
                "out",
                "out",
                "--fail-slower",
                "1%",
                "--no-charts",
                "--out",
                "both",
            ])
            .expect(0);
        let swept = then.iter().filter(|row| row.text("purpose") == "sweep" && row.has("total_ms"));
        assert_eq!(sandbox.table("both/comparison.csv").len(), swept.count());
    }
}

#[test]
fn format_1_opens_as_what_it_really_measured() {
    let values = |fixture: &str, columns: [&str; 2]| {
        let sandbox = Sandbox::new().drivers(&[]);
        sandbox.stored_run(fixture, "out");
        sandbox.clsweep(&["report", "out", "--no-charts"]);
        let pair = |row: &Row| columns.map(|column| row.text(column)).join(" ");
        sandbox.rows("out").iter().map(pair).sorted().dedup().join(", ")
    };
    assert_eq!(
        values("format-1", ["buffer", "host_arrays"]),
        "default kept, mine , persistent kept, use_host_ptr fresh"
    );
    assert_eq!(values("format-1-axes", ["scope", "restore"]), "full , kernel false, roundtrip ");
}

#[test]
fn a_run_of_format_1_is_compared_only_where_it_measured_the_same() {
    let paired = |lines: &str| {
        let sandbox = Sandbox::new();
        sandbox.stored_run("format-1", "then");
        let sweep =
            "[[sweep]]\nkernels = 'saxpy'\nbuffers = ['default', 'use_host_ptr']\nsizes = '8MB'";
        sandbox.run(&format!("{ONCE}{sweep}\n{lines}"), 0);
        sandbox.clsweep(&["compare", "then", "out", "--no-charts", "--out", "both"]).expect(0);
        let mut cells = sandbox.table("both/comparison.csv");
        cells.retain(|cell| cell.has("after_ms"));
        column(&cells, "buffer").join(" ")
    };
    assert_eq!(paired(""), "default");
    assert_eq!(paired("host_arrays = 'fresh'"), "use_host_ptr");
}

#[test]
fn the_stored_cliff_at_32_mib_is_blamed_on_the_allocator_with_the_experiment() {
    let sandbox = with_format_1();
    assert_has(&sandbox.clsweep(&["report", "out", "--no-charts"]).stdout, "glibc's malloc");
    assert_has(&sandbox.read("out/report.html"), "mallopt(M_MMAP_MAX, 0)");
    let findings = sandbox.json("out/findings.json");
    let cliff = &findings["cliffs"][0];
    assert_eq!(
        json!([cliff["below_bytes"], cliff["above_bytes"], cliff["cause"]]),
        json!([63 << 19, 32 << 20, "host_allocator"])
    );
    assert_has(&cliff["evidence"].to_string(), "the cliff went away");
    assert_eq!(findings["cliffs"][1]["finding"], cliff["finding"]);
    let owner = |cliff: &Value| {
        format!("{} {}", cliff["series"]["buffer"], cliff["allocation"]).replace('"', "")
    };
    let owners = findings["cliffs"].as_array().unwrap()[..2].iter().map(owner).sorted();
    assert_eq!(owners.collect_vec(), ["default driver", "use_host_ptr program"]);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = with_format_1();
    sandbox.write("out/run.json", r#"{"format": 99, "anything": []}"#);
    for command in
        [&["report", "out"][..], &["compare", "out", "out"], &["run", "--resume", "--out", "out"]]
    {
        assert_has(
            &sandbox.clsweep(command).expect(2).stderr,
            "format 99, and this clsweep reads up to format 2; install a newer",
        );
    }
}
