//! `compare` as a gate in CI.

use itertools::Itertools;
use serde_json::json;

use crate::compare::{RUNS, edit, gate, scale, scale_where, with_runs};
use crate::support::*;

#[test]
fn ten_pairs_of_identical_runs_do_not_fail_and_say_what_the_noise_hides() {
    let sandbox = with_runs();
    for run in 1..RUNS {
        let report = gate(&sandbox, &[run - 1, run]).expect(0).stdout;
        assert_has(&report, "The gate is undecided: noise could hide a slowdown of 10%");
        assert!(!report.contains("passes"));
        let cells = sandbox.table("out/comparison.csv");
        let mut unclear = cells.iter().filter(|cell| cell.text("verdict") == "unclear").peekable();
        assert!(
            unclear.peek().is_some() && unclear.all(|cell| cell.number("visible_percent") >= 10.0)
        );
    }
}

#[test]
fn half_as_long_again_fails_for_one_strategy_or_all_and_an_improvement_never_does() {
    for (run, buffer) in (1..RUNS).cartesian_product(["default", "use_host_ptr", ""]) {
        let sandbox = with_runs();
        scale(&sandbox, run, buffer, 1.5);
        let report = gate(&sandbox, &[run - 1, run]).expect(1).stdout;
        assert_has(&report, "The gate fails");
        assert_has(&report, if buffer.is_empty() { "everything on" } else { buffer });
        assert_has(&gate(&sandbox, &[run, run - 1]).expect(0).stdout, "× faster");
    }
}

#[test]
fn a_cell_that_newly_fails_trips_the_gate_and_one_that_is_mended_does_not() {
    let sandbox = with_runs();
    edit(&sandbox, 1, |visit| {
        if visit["cell"]["size"] == 64 << 20 && visit["cell"]["series"]["buffer"] == "pinned" {
            visit["outcome"] =
                json!({"unmeasured": {"status": "crashed", "reason": "a planted crash"}});
        }
    });
    assert_has(&gate(&sandbox, &[0, 1]).expect(1).stdout, "crashed: a planted crash");
    gate(&sandbox, &[1, 0]).expect(0);
    sandbox.clsweep(&["compare", "0", "1", "--no-charts"]).expect(0);
}

#[test]
fn on_a_quiet_gpu_15_percent_on_a_single_cell_is_caught() {
    let sandbox = Sandbox::new().drivers(&[]);
    let restore =
        || (0..3).for_each(|run| sandbox.stored_run(&format!("gpu/{run}"), &run.to_string()));
    restore();
    gate(&sandbox, &[0, 1, 2]).expect(0);
    for (kernel, group, mib) in itertools::iproduct!(["saxpy", "copy"], ["auto", "256"], [64, 256])
    {
        restore();
        scale_where(&sandbox, 1, 1.15, |cell| {
            cell["series"]["kernel"] == kernel
                && cell["series"]["work_group"] == group
                && cell["size"] == mib << 20
        });
        assert_has(&gate(&sandbox, &[0, 1]).expect(1).stdout, "12 shared cells: 1 slower");
    }
}

#[test]
fn a_run_that_was_killed_fails_the_gate() {
    for kept in [0, 1] {
        let sandbox = with_runs();
        let visits: String =
            sandbox.read("1/samples.jsonl").split_inclusive('\n').take(kept).collect();
        sandbox.write("1/samples.jsonl", visits);
        let report = gate(&sandbox, &[0, 1]).expect(1).stdout;
        assert_has(&report, &format!("The gate fails: no figure is left for {} cells", 24 - kept));
        assert_has(&report, "the run stopped early");
    }
}

#[test]
fn cells_that_are_newly_skipped_fail_the_gate() {
    let sandbox = with_runs();
    edit(&sandbox, 1, |visit| {
        if visit["cell"]["series"]["buffer"] != "default" {
            visit["outcome"] = json!({"unmeasured": {"status": "skipped", "reason": "too large"}});
        }
    });
    assert_has(&gate(&sandbox, &[0, 1]).expect(1).stdout, "skipped: too large");
    gate(&sandbox, &[1, 0]).expect(0);
}

#[test]
fn a_gpu_that_is_gone_fails_the_gate_whatever_is_left() {
    let config = format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4096");
    let gpu = "lie=device_type,device=0,value=4;lie=device_name,device=0,value=Card";
    for (devices, why) in [("basic pthread", "no such device"), ("pthread", "Card is gone")] {
        let sandbox = Sandbox::new().env("POCL_DEVICES", devices).layer(gpu);
        sandbox.run(&config, 0);
        std::fs::rename(sandbox.path("out"), sandbox.path("0")).unwrap();
        let sandbox = sandbox.env("POCL_DEVICES", "pthread").layer("");
        sandbox.run(&config, 0);
        std::fs::rename(sandbox.path("out"), sandbox.path("1")).unwrap();
        assert_has(&gate(&sandbox, &[0, 1]).expect(1).stdout, why);
    }
}

#[test]
fn fail_unclear_fails_where_noise_hides_the_answer_and_only_there() {
    let sandbox = with_runs();
    let strict = |threshold| {
        sandbox.clsweep(&[
            "compare",
            "0",
            "1",
            "--no-charts",
            "--fail-unclear",
            "--fail-slower",
            threshold,
        ])
    };
    assert_has(
        &strict("10%").expect(1).stdout,
        "The gate fails: noise could hide a slowdown of 10%",
    );
    sandbox.stored_run("gpu/0", "0");
    sandbox.stored_run("gpu/1", "1");
    assert_has(&strict("50%").expect(0).stdout, "The gate passes");
}
