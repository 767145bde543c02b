//! Rivals take turns, and each contest has one verdict.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::compare::{edit, gate, with_runs};
use crate::custom_kernels::{ARGS, SCALE, config, with_source};
use crate::support::*;

const COPY: &str = "[[sweep]]\nkernels = 'copy'\nsizes = 4096\n";

fn with_samples(samples: usize) -> String {
    format!("[measure]\nrounds = 1\nsamples = {samples}\nrefine = false\n")
}

#[test]
fn rivals_take_turns_there_and_back() {
    // Each launch outlasts a turn.
    let sandbox = Sandbox::new().layer("at=kernel,do=delay,ns_per_kib=600000");
    let rows = sandbox
        .run(&format!("{}{COPY}scope = 'kernel'\nwork_groups = [1, 2, 4]", with_samples(3)), 0);
    let turns = sandbox.calls("launch copy").into_iter().dedup();
    assert_eq!(
        turns.map(|call| call.replace("launch copy local=", "")).join(""),
        "[1][2][4][2][1][2][4]"
    );
    assert_eq!(column(&rows, "samples"), ["3"; 3]);
    assert!(
        sandbox
            .visits()
            .iter()
            .all(|visit| visit["outcome"]["measured"]["turns"] == json!([1, 1, 1]))
    );
}

#[test]
fn short_samples_ask_for_no_event_unless_they_wait_for_one() {
    let launches_without_event = |wait: &str| {
        let sandbox = Sandbox::new().layer("");
        let rows = sandbox.run(&format!("{}{COPY}wait = '{wait}'", with_samples(100)), 0);
        assert!(rows[0].number("kernel_event_ms") <= rows[0].number("kernel_ms"));
        sandbox.calls("event kernel wanted=false").len()
    };
    assert!(launches_without_event("finish") >= 100);
    assert_eq!(launches_without_event("event"), 0);
}

#[test]
fn a_crash_in_a_later_turn_costs_one_cell() {
    let sandbox = Sandbox::new().layer("at=kernel,do=crash,flags=16,after=70");
    let buffers = "buffers = ['default', 'alloc_host_ptr', 'use_host_ptr']";
    let rows = sandbox.run(&format!("{}{COPY}{buffers}", with_samples(90)), 1);
    assert_eq!(column(&rows, "status"), ["ok", "crashed", "ok"]);
    assert_eq!(column(&rows, "samples"), ["90", "", "90"]);
}

#[test]
fn a_cell_has_the_same_page_faults_in_turns_as_alone() {
    let faults = |rivals: &str| {
        let sweep = format!("[[sweep]]\nkernels = 'copy'\nsizes = ['16M', '31M', '32M']\n{rivals}");
        let rows = Sandbox::new().run(&format!("{}{sweep}", with_samples(3)), 0);
        let own =
            rows.iter().filter(|row| row.text("buffer") == "default" && row.text("parts") == "1");
        own.map(|row| row.number("page_faults")).collect_vec()
    };
    let alone = faults("");
    let in_turns = faults("buffers = ['pinned', 'default', 'use_host_ptr']\nparts = [4, 1]");
    for (alone, in_turns) in alone.iter().zip_eq(&in_turns) {
        assert!((alone - in_turns).abs() <= 0.02 * alone + 20.0, "{alone} against {in_turns}");
    }
}

#[test]
fn the_terminal_and_every_list_of_findings_name_the_same_winner() {
    let sandbox = Sandbox::new().layer(
        "at=kernel,do=delay,flags=16,ns_per_kib=1000000;at=kernel,do=delay,ns_per_kib=4000000",
    );
    let config = format!("{COPY}buffers = ['default', 'alloc_host_ptr', 'use_host_ptr']");
    let terminal = sandbox.run_with(&config, &["--no-charts"]).expect(0).stdout;
    let findings = sandbox.json("out/findings.json");
    for list in ["winners", "contests", "advice"] {
        assert_eq!(findings[list][0]["winner"], "alloc_host_ptr", "{list}");
    }
    for rival in findings["contests"][0]["rivals"].as_array().unwrap() {
        let [low, factor, high] = [&rival["interval"][0], &rival["factor"], &rival["interval"][1]]
            .map(|value| value.as_f64().unwrap());
        assert!(
            rival["verdict"] == "slower" && 1.0 < low && low < factor && factor < high,
            "{rival}"
        );
    }
    let answer = findings["answers"][0].as_str().unwrap();
    assert_has(answer, "the fastest is alloc_host_ptr");
    assert_has(&terminal, "use alloc_host_ptr");
}

fn set_conditions(visit: &mut Value, control_ns: u64, is_busy: bool) {
    visit["outcome"]["measured"]["conditions"] =
        json!({ "control_ns": control_ns, "load_percent": 0, "is_busy": is_busy });
}

#[test]
fn compare_says_when_the_control_has_moved() {
    let sandbox = with_runs();
    for (run, control_ns) in [(0, 1000), (1, 1020), (2, 1300)] {
        edit(&sandbox, run, |visit| set_conditions(visit, control_ns, false));
    }
    assert!(!gate(&sandbox, &[0, 1]).stdout.contains("machine itself"));
    assert_has(&gate(&sandbox, &[0, 2]).stdout, "The machine itself has changed");
}

#[test]
fn the_report_says_when_the_machine_was_busy() {
    let sandbox = with_runs();
    edit(&sandbox, 0, |visit| {
        let is_busy = visit["round"] == 1;
        set_conditions(visit, 1000, is_busy);
    });
    let report = sandbox.clsweep(&["report", "0", "--no-charts"]).expect(0).stdout;
    assert_has(&report, "was busy in 33% of the visits. No time rests on them");
    assert!(column(&sandbox.rows("0"), "busy_rounds").iter().all(|&rounds| rounds == "1"));
}

#[test]
fn a_winner_among_params_is_named_with_its_equals_and_its_rate() {
    let sandbox = with_source(&format!("#if MODE\n#endif\n{SCALE}"));
    let kernel = format!("{ARGS}\nflops = 1000000");
    let sweep = "scope = 'kernel'\nparams.MODE = [1, 2, 3]";
    sandbox.run(&config(&kernel, sweep).replace("samples = 1", "samples = 3"), 0);
    sandbox.set_times(|cell| match cell["series"]["tuning"].to_string() {
        tuning if tuning.contains('1') => 1_000_000,
        tuning if tuning.contains('2') => 1_010_000,
        _ => 2_000_000,
    });
    let terminal = sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0).stdout;
    assert_has(&terminal, "MODE=1 is 2.0 times as fast as MODE=3");
    assert_has(&terminal, "It is not clearly faster than MODE=2.");
    assert_has(&terminal, "GFLOP/s");
}
