//! Cliffs are bracketed and blamed during a run.

use itertools::Itertools;
use serde_json::Value;

use crate::custom_kernels::{ARGS, SCALE};
use crate::support::*;

fn highest_cliff(sandbox: &Sandbox) -> Value {
    let findings = sandbox.json("out/findings.json");
    findings["cliffs"].get(0).unwrap_or_else(|| panic!("{findings}")).clone()
}

fn assert_bracketed(cliff: &Value, size: u64) {
    let [below, above] = ["below_bytes", "above_bytes"].map(|key| cliff[key].as_u64().unwrap());
    assert!(below < size && size <= above && above * 100 <= below * 103, "{cliff}");
}

/// Delays so dwarf the real work that the machine's load does not matter.
fn plant(phase: &str, size: u64) -> Sandbox {
    let calls = if phase == "alloc" { 2 } else { 1 };
    let [slow, usual] = [3, 1].map(|factor| factor * 400_000 / calls);
    Sandbox::new().layer(&format!(
        "at={phase},do=delay,from={size},ns_per_kib={slow};at={phase},do=delay,ns_per_kib={usual}"
    ))
}

const SWEEP: &str =
    "[measure]\nsamples = 9\n[[sweep]]\nkernels = 'copy'\nsizes = ['16K', '32K', '64K']";

#[test]
fn a_planted_cliff_is_bracketed_and_blamed_on_its_phase() {
    for (phase, size) in
        [("alloc", 17_000), ("upload", 23_456), ("kernel", 32_768), ("download", 30_004)]
    {
        let sandbox = plant(phase, size);
        sandbox.run(SWEEP, 0);
        let cliff = highest_cliff(&sandbox);
        assert_bracketed(&cliff, size);
        assert_eq!((&cliff["phase"], &cliff["confirmed"]), (&phase.into(), &true.into()));
        // The layer's delay passes outside the device's commands, and an allocation has none.
        assert_eq!(cliff["cause"], if phase == "alloc" { "unknown" } else { "driver" }, "{cliff}");
    }
}

#[test]
fn a_cliff_at_the_last_size_is_confirmed_past_the_range_and_resuming_adds_nothing() {
    let sandbox = plant("upload", 40_000);
    let rows = sandbox.run(SWEEP, 0);
    let last = rows.last().unwrap();
    assert_eq!((last.text("size_bytes"), last.text("purpose")), ("131072", "refine"));
    assert_bracketed(&highest_cliff(&sandbox), 40_000);
    assert_eq!(highest_cliff(&sandbox)["confirmed"], true);

    let stored = sandbox.read("out/samples.jsonl");
    sandbox.run_with(SWEEP, &["--resume", "--no-charts"]).expect(0);
    assert!(sandbox.read("out/samples.jsonl") == stored);
}

#[test]
fn a_cliff_that_does_not_show_again_is_dropped() {
    let sandbox = plant("upload", 32_768);
    sandbox.run(SWEEP, 0);
    let sweep_alone = sandbox.visits().into_iter().filter(|visit| visit["purpose"] == "sweep");
    sandbox.write("out/samples.jsonl", sweep_alone.map(|visit| format!("{visit}\n")).join(""));
    let sandbox = sandbox.layer("at=upload,do=delay,ns_per_kib=400000");
    sandbox.run_with(SWEEP, &["--resume", "--no-charts"]).expect(0);
    assert_eq!(sandbox.json("out/findings.json")["cliffs"], Value::Array(Vec::new()));
}

#[test]
fn refinement_visits_only_sizes_that_where_admits() {
    let sandbox = plant("upload", 23_456);
    sandbox.write("k.cl", SCALE);
    let kernel = format!("[kernel.scale]\nsource = 'k.cl'\n{ARGS}\nwhere = 'size % 4096 == 0'");
    let rows = sandbox.run(&format!("{}\n{kernel}", SWEEP.replace("copy", "scale")), 0);
    assert!(rows.iter().any(|row| row.text("size_bytes") == "24576"));
    assert!(rows.iter().all(|row| row.number("size_bytes") % 4096.0 == 0.0));
}
