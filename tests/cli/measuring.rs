//! What a sample holds, and how figures follow from samples.

use itertools::Itertools;
use serde_json::Value;

use crate::support::*;

const PHASES: [&str; 7] = ["alloc", "fill", "upload", "kernel", "download", "consume", "release"];

#[test]
fn each_scope_times_its_phases_and_they_add_up_to_the_total() {
    let sandbox = Sandbox::new();
    let sweep = "[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\nscope = ['full', 'roundtrip', 'transfer', 'kernel']";
    let rows = sandbox.run(&format!("[measure]\nrefine = false\nsamples = 6\n{sweep}"), 0);
    for (row, phases) in
        rows.iter().zip_eq([&PHASES[..], &PHASES[1..6], &PHASES[2..5], &PHASES[3..4]])
    {
        let timed =
            PHASES.into_iter().filter(|phase| row.has(&format!("{phase}_ms"))).collect_vec();
        assert_eq!(timed, phases);
        assert!(row.number("kernel_event_ms") <= row.number("kernel_ms"));
        assert!(row.number("total_low_ms") <= row.number("total_ms"));
        assert!(row.number("total_ms") <= row.number("total_high_ms"));
        assert_eq!(
            (row.text("samples"), row.text("rounds"), row.text("stop")),
            ("6", "3", "samples")
        );
        assert!(!row.has("watts"));
    }
    for visit in sandbox.visits() {
        let samples = &visit["outcome"]["measured"]["samples"];
        let phases = samples["wall_ns"].as_object().unwrap().values();
        let sum: u64 = phases.map(|column| column[0].as_u64().unwrap()).sum();
        assert_eq!(samples["total_ns"][0], sum);
    }
}

#[test]
fn a_planted_delay_lands_in_its_own_phase() {
    for phase in ["alloc", "upload", "kernel", "download", "release"] {
        // 40 ms for each call on a 4 KiB buffer, in a sample that otherwise takes well under one.
        let sandbox = Sandbox::new().layer(&format!("at={phase},do=delay,ns_per_kib=10000000"));
        let rows = sandbox.run(
            "[measure]\nrefine = false\nsamples = 5\nrounds = 1\n[[sweep]]\nkernels = 'copy'\nsizes = 4096",
            0,
        );
        let slow =
            PHASES.into_iter().filter(|phase| rows[0].number(&format!("{phase}_ms")) >= 40.0);
        assert_eq!(slow.collect_vec(), [phase]);
    }
}

#[test]
fn rates_count_each_byte_and_operation_once_in_each_pass() {
    let sweep =
        "[[sweep]]\nkernels = ['saxpy', 'convolution', 'copy']\nsizes = 1000000\npasses = 3";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweep}"), 0);
    let millions =
        |row: &Row, rate, time| (row.number(rate) * row.number(time) * 100.0).round() / 100.0;
    let each = |rate, time| {
        rows.iter().filter(|row| row.has(rate)).map(|row| millions(row, rate, time)).collect_vec()
    };
    assert_eq!(each("kernel_gbps", "kernel_event_ms"), [9.0, 6.0, 6.0]);
    assert_eq!(each("kernel_gflops", "kernel_event_ms"), [1.5, 13.5]);
    assert_eq!(each("upload_gbps", "upload_ms"), [2.0, 1.0, 1.0]);
    assert_eq!(each("download_gbps", "download_ms"), [1.0, 1.0, 1.0]);
}

#[test]
fn a_cell_gets_six_samples_however_short_the_time() {
    let rows = Sandbox::new().run(
        "[measure]\nmax_time = '1ns'\novertime = false\n[[sweep]]\nkernels = 'copy'\nsizes = 4",
        0,
    );
    assert_eq!((rows[0].text("samples"), rows[0].text("stop")), ("6", "max_time"));
}

#[test]
fn the_driver_gets_the_work_group_and_a_flush_before_each_cold_sample() {
    let sandbox = Sandbox::new().layer("");
    let sweep = "[[sweep]]\nkernels = 'convolution'\nsizes = 4096\nwork_groups = '8x2'\nscope = 'kernel'\ncache = 'cold'";
    sandbox.run(&format!("{ONCE}{sweep}"), 0);
    let flush = "launch evict local=[]";
    let launch = "launch convolution local=[8, 2]";
    let launches =
        sandbox.calls("launch").into_iter().filter(|call| !call.contains("spin")).collect_vec();
    assert_eq!(launches, [[flush, launch].repeat(4), vec![launch]].concat());
}

#[test]
fn false_event_times_are_withheld_and_the_run_says_so() {
    for lie in ["zero", "constant", "reversed", "tiny"] {
        let sandbox = Sandbox::new().layer(&format!("lie=events,value={lie}"));
        let output = sandbox.run_with(
            &format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 1000000"),
            &["--no-charts"],
        );
        assert_has(&output.expect(0).stdout, "event times are withheld");
        let row = &sandbox.rows("out")[0];
        assert!(!row.has("kernel_event_ms") && !row.has("upload_event_ms"), "{lie}: {row:?}");
        assert!((row.number("kernel_gbps") * row.number("kernel_ms") - 2.0).abs() < 0.01);
        assert_eq!(
            sandbox.visits()[0]["outcome"]["measured"]["samples"]["event_ns"],
            Value::Object(Default::default())
        );
    }
}

#[test]
fn launches_of_one_size_share_their_buffers_and_each_is_still_checked_on_new_inputs() {
    let sweep =
        "[[sweep]]\nkernels = ['saxpy', 'copy']\nsizes = [8192, 12288]\nwork_groups = [1, 2, 4]\n";
    let sandbox = Sandbox::new().layer("");
    assert_all_ok(
        &sandbox
            .run(&format!("[measure]\nsamples = 3\nrefine = false\n{sweep}scope = 'kernel'"), 0),
        12,
    );
    assert_eq!(sandbox.calls("create size=8192").len(), 2 * 3, "two buffers in each round");
    let firsts = sandbox.rows("out").iter().filter(|row| row.has("first_ms")).count();
    assert!((2..=2 * 3).contains(&firsts), "one for each size in each round, at most");

    // Each check uploads, and so does each cell that its forerunner left no fit inputs.
    for (kernels, uploads) in
        [("'copy'", 2 + 1), ("'reduction'", 2 + 2), ("['copy', 'flops']", 4 + 1)]
    {
        let sandbox = Sandbox::new().layer("");
        sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = {kernels}\nsizes = 8192\nwork_groups = [1, 2]\nscope = 'kernel'"), 0);
        assert_eq!(sandbox.calls("enqueue upload").len(), uploads, "{kernels}");
    }

    // The second cell's launches do nothing, and its buffers hold the first one's right result.
    let sandbox = Sandbox::new().layer("at=kernel,do=omit,after=5");
    let config = format!(
        "{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 8192\nwork_groups = [1, 2]\nscope = 'kernel'"
    );
    assert_eq!(column(&sandbox.run(&config, 1), "status"), ["ok", "wrong"]);
}

#[test]
fn shared_buffers_serve_every_strategy_and_jobs_in_parts() {
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'convolution', 'reduction']\nsizes = '4100K'\nwork_groups = [16, 64]\nscope = 'kernel'\n\
        buffers = ['pinned', 'use_host_ptr', 'copy_host_ptr', 'svm_coarse']\nparts = [1, 3]";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweep}"), 0);
    assert_all_ok(&rows, 48);
    let mut later_rivals = rows.iter().filter(|row| row.text("work_group") == "64");
    assert!(later_rivals.all(|row| !row.has("first_ms")));
}
