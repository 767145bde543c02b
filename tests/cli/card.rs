//! The device card, and the kernels behind it.

use serde_json::Value;

use crate::support::*;

fn reading(card: &Value, topic: &str, subject: &str) -> Value {
    let mut readings = card["readings"].as_array().unwrap().iter();
    let found = readings.find(|reading| reading["topic"] == topic && reading["subject"] == subject);
    found.unwrap_or_else(|| panic!("no {topic} {subject} in {card}")).clone()
}

#[test]
fn a_run_without_a_config_gives_a_card_on_one_screen_and_compare_sets_two_side_by_side() {
    let sandbox = Sandbox::new();
    let screen = sandbox.clsweep(&["run", "--out", "out"]).expect(0).stdout;
    assert!(screen.lines().count() <= 40 && screen.lines().all(|line| line.chars().count() <= 100));
    let rows = [
        "Memory bandwidth",
        "Image bandwidth",
        "Local memory bandwidth",
        "Multiply-add, double",
        "Multiply-add, int24",
        "Multiply-add, char",
        "Atomic add, local",
        "Load latency, largest set",
        "Launch and wait",
        "Host to device, pinned",
        "Device to host, default",
        "Mapping, use_host_ptr",
    ];
    for text in [
        &screen,
        &sandbox.read("out/summary.md").replace('\\', ""),
        &sandbox.read("out/report.html"),
    ] {
        rows.iter().for_each(|row| assert_has(text, row));
    }
    assert!(sandbox.files("out").iter().any(|file| file.ends_with("-latency.png")));

    let findings = sandbox.json("out/findings.json");
    let cliffs = findings["cliffs"].as_array().unwrap();
    assert!(cliffs.iter().all(|cliff| cliff["series"]["kernel"] != "pointer_chase"));
    let largest = reading(&findings["cards"][0], "latency", "largest set");
    let cells = sandbox.rows("out");
    let chase = cells.iter().rfind(|row| row.has("latency_ns")).unwrap();
    assert_eq!(largest["size_bytes"].as_f64(), Some(chase.number("size_bytes")));
    assert!((largest["value"].as_f64().unwrap() / chase.number("latency_ns") - 1.0).abs() < 1e-3);

    let compared =
        sandbox.clsweep(&["compare", "out", "out", "--out", "both", "--no-charts"]).expect(0);
    let line = compared.stdout.lines().find(|line| line.contains("Multiply-add, float")).unwrap();
    assert_eq!(line.matches("GFLOP/s").count(), 2, "{line}");
    assert!(line.ends_with("1.00× slower"), "{line}");
}

/// Stored times stand in for a driver that copies a mapped buffer, and one that does not.
#[test]
fn zero_copy_is_judged_by_how_the_cost_of_mapping_grows() {
    let sandbox = Sandbox::new();
    let sweeps = "[[sweep]]\nkernels = 'pointer_chase'\nsizes = '4K'\nscope = 'kernel'
        [[sweep]]\nkernels = 'copy'\nsizes = ['4K', '1M']\nscope = 'transfer'
        buffers = ['default', 'alloc_host_ptr', 'use_host_ptr']";
    sandbox.run(&format!("{ONCE}{sweeps}"), 0);
    let rewritten = sandbox.visits().into_iter().map(|mut visit| {
        let copies = visit["cell"]["series"]["buffer"] != "use_host_ptr";
        let nanos = 20_000 + if copies { visit["cell"]["size"].as_u64().unwrap() / 10 } else { 0 };
        let samples = &mut visit["outcome"]["measured"]["samples"];
        // Mesa has a few page faults at any size.
        samples["page_faults"] = [14].into();
        for phase in ["upload", "download"] {
            samples["wall_ns"][phase] = [nanos].into();
        }
        format!("{visit}\n")
    });
    sandbox.write("out/samples.jsonl", rewritten.collect::<String>());
    sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
    let card = &sandbox.json("out/findings.json")["cards"][0];
    assert_eq!(reading(card, "mapping", "alloc_host_ptr")["zero_copy"], false);
    assert_eq!(reading(card, "mapping", "use_host_ptr")["zero_copy"], true);
}

#[test]
fn every_type_counts_its_operations_and_sizes_can_follow_the_compute_units() {
    let sweep =
        "[[sweep]]\nkernels = 'flops'\nsizes = '4K'\nper_compute_unit = true\nscope = 'kernel'
        params = { intensity = 64, type = ['double', 'int', 'int24', 'short', 'char'] }";
    let sandbox = Sandbox::new().env("POCL_MAX_PTHREAD_COUNT", "3");
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_all_ok(&rows, 5);
    for row in &rows {
        assert_eq!(row.number("size_bytes"), 3.0 * 4096.0);
        let intensity = row.number("kernel_gflops") / row.number("kernel_gbps");
        assert!((63.9..65.1).contains(&intensity), "{row:?}");
    }
}

#[test]
fn the_cards_kernels_are_wrong_where_they_do_not_run() {
    let sweep = "[[sweep]]\nkernels = ['pointer_chase', 'local_bandwidth', 'image_bandwidth', 'atomic_rate', 'flops']
        sizes = '16K'\nscope = 'kernel'\nparams = { type = 'char' }";
    let rows = Sandbox::new().layer("at=kernel,do=omit").run(&format!("{ONCE}{sweep}"), 1);
    assert_eq!(column(&rows, "status"), ["wrong"; 5]);
}

#[test]
fn forms_that_cannot_be_measured_say_why() {
    let sweeps = "[[sweep]]\nkernels = 'pointer_chase'\nsizes = '4K'
        [[sweep]]\nkernels = ['pointer_chase', 'local_bandwidth']\nsizes = 100\nscope = 'kernel'
        [[sweep]]\ndevices = 'host'\nkernels = 'flops'\nsizes = '4K'\nparams = { type = ['float', 'int'] }";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweeps}"), 0);
    let reasons = column(&rows, "reason").join("\n");
    for reason in
        ["needs scope kernel", "multiple of 128 bytes", "multiple of 16 KiB", "host has no code"]
    {
        assert_has(&reasons, reason);
    }
}

#[test]
fn a_device_with_other_compute_units_has_lost_no_cell() {
    let config = format!(
        "{ONCE}[[sweep]]\nkernels = 'flops'\nsizes = '4K'\nper_compute_unit = true
        [[sweep]]\nkernels = 'copy'\nsizes = '4K'"
    );
    let sandbox = Sandbox::new().env("POCL_MAX_PTHREAD_COUNT", "1");
    sandbox.run(&config, 0);
    std::fs::rename(sandbox.path("out"), sandbox.path("small")).unwrap();
    let sandbox = sandbox.env("POCL_MAX_PTHREAD_COUNT", "3");
    sandbox.run(&config, 0);
    sandbox.clsweep(&["compare", "small", "out", "--out", "both", "--no-charts"]).expect(0);
    assert_eq!(column(&sandbox.table("both/comparison.csv"), "kernel"), ["copy"]);
}

#[test]
#[ignore = "needs Debian's mesa-opencl-icd, which .ci/run installs"]
fn extra_a_chase_stays_within_llvmpipes_limit_on_loops() {
    let sandbox = Sandbox::new().on_rusticl();
    let sweep =
        "[[sweep]]\nkernels = 'pointer_chase'\nsizes = ['4K', '1M', '8M']\nscope = 'kernel'";
    assert_all_ok(&sandbox.run(&format!("{ONCE}{sweep}"), 0), 3);
}
