//! `tests/runs/format-N` holds a run that a clsweep of that format stored. It is never edited.

use itertools::Itertools;
use serde_json::json;

use crate::support::*;

fn with_format_1() -> Sandbox {
    let sandbox = Sandbox::new().drivers(&[]);
    sandbox.stored_run("format-1", "out");
    sandbox
}

#[test]
fn format_1_opens_whole_with_the_figures_that_it_had() {
    let sandbox = with_format_1();
    sandbox.clsweep(&["report", "out"]).expect(1);
    let then =
        sandbox.table(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runs/format-1/results.csv"));
    for (then, now) in then.iter().zip_eq(sandbox.rows("out")) {
        assert!(
            then.columns().all(|column| then.text(column) == now.text(column)),
            "{then:?}\n{now:?}"
        );
    }
    sandbox
        .clsweep(&["compare", "out", "out", "--fail-slower", "1%", "--no-charts", "--out", "both"])
        .expect(0);
    let swept = then.iter().filter(|row| row.text("purpose") == "sweep" && row.has("total_ms"));
    assert_eq!(sandbox.table("both/comparison.csv").len(), swept.count());
}

#[test]
fn the_stored_cliff_at_32_mib_is_blamed_on_the_allocator_with_the_experiment() {
    let sandbox = with_format_1();
    assert_has(
        &sandbox.clsweep(&["report", "out", "--no-charts"]).stdout,
        "mallopt(M_MMAP_MAX, 0)",
    );
    let findings = sandbox.json("out/findings.json");
    let cliff = &findings["cliffs"][0];
    assert_eq!(
        json!([cliff["below_bytes"], cliff["above_bytes"], cliff["cause"]]),
        json!([63 << 19, 32 << 20, "host_allocator"])
    );
    assert_has(&cliff["evidence"].to_string(), "the cliff went away");
    assert_has(&findings["advice"].to_string(), "CL_MEM_USE_HOST_PTR, then clEnqueueMapBuffer");
    assert_eq!(findings["cliffs"][1]["finding"], cliff["finding"]);
}

#[test]
fn a_newer_format_and_a_damaged_line_are_refused_by_name() {
    let sandbox = with_format_1();
    sandbox
        .write("out/samples.jsonl", sandbox.read("out/samples.jsonl").replacen('\n', "\n{\n", 1));
    assert_has(&sandbox.clsweep(&["report", "out"]).expect(2).stderr, "line 2 is damaged");
    sandbox.write("out/run.json", r#"{"format": 99, "anything": []}"#);
    for command in
        [&["report", "out"][..], &["compare", "out", "out"], &["run", "--resume", "--out", "out"]]
    {
        assert_has(
            &sandbox.clsweep(command).expect(2).stderr,
            "format 99, and this clsweep reads up to format 1; install a newer",
        );
    }
}
