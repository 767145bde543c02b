//! What the machine lacks gets a message that says what to do, and costs no more than it must.

use crate::support::*;

const COPY: &str = "[[sweep]]\nkernels = 'copy'\n";

#[test]
fn a_bad_config_is_named_before_any_driver_is_loaded() {
    let sandbox = Sandbox::new().layer("");
    sandbox.write("bad.toml", format!("{COPY}sizes = 4\nbuffers = 'pined'"));
    let output = sandbox.clsweep(&["run", "bad.toml"]).expect(2);
    assert_has(
        &output.stderr,
        "error: bad.toml:4: buffers: `pined` is unknown; did you mean `pinned`?",
    );
    assert!(sandbox.calls("loaded").is_empty() && !sandbox.path("plots").exists());
    assert_has(&sandbox.clsweep(&["run", "none.toml"]).expect(2).stderr, "cannot read none.toml");
}

#[test]
fn no_platform_says_what_to_install() {
    for command in ["run", "devices"] {
        let output = Sandbox::new().drivers(&[]).clsweep(&[command]).expect(2);
        assert_has(&output.stderr, "no platform");
        assert_has(&output.stderr, "pocl-opencl-icd");
    }
}

#[test]
fn no_matching_device_lists_the_devices() {
    let sandbox = Sandbox::new().layer("lie=device_name,value=Only One");
    let output = sandbox.run_with(&format!("{COPY}sizes = 4"), &["--device", "gpu"]).expect(2);
    assert_has(&output.stderr, "no device matches `gpu`");
    assert_has(&output.stderr, "0:0  Only One (cpu, Portable Computing Language)");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_selector_that_matches_nothing_is_a_stored_warning() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .run_with(&format!("{ONCE}{COPY}sizes = 4\ndevices = ['cpu', 'radeon']"), &["--no-charts"]);
    assert_has(&output.expect(0).stderr, "warning: no device matches `radeon`");
    assert_has(&sandbox.json("out/run.json")["warnings"].to_string(), "radeon");
}

#[test]
fn without_a_gpu_the_run_says_so_first() {
    let stderr = |rules| {
        Sandbox::new()
            .layer(rules)
            .run_with(&format!("{COPY}sizes = 4"), &["--dry-run"])
            .expect(0)
            .stderr
    };
    let without = stderr("");
    assert!(without.starts_with("warning: no GPU was found"), "{without}");
    assert_has(&without, "driver is missing");
    assert_eq!(stderr("lie=device_type,value=4"), "");
}

#[test]
fn a_size_or_work_group_beyond_the_device_skips_only_its_cell() {
    let sandbox = Sandbox::new().layer("lie=max_allocation,value=1048576");
    let rows =
        sandbox.run(&format!("{ONCE}{COPY}sizes = ['1M', '2M']\nwork_groups = [64, 8192]"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "skipped", "skipped", "skipped"]);
    assert_has(rows[1].text("reason"), "1 MiB (CL_DEVICE_MAX_MEM_ALLOC_SIZE)");
    assert_has(rows[2].text("reason"), "4096 items (CL_DEVICE_MAX_WORK_GROUP_SIZE)");
}

#[test]
fn a_work_group_that_the_launch_refuses_costs_only_its_cell() {
    let sandbox = Sandbox::new().layer("lie=max_work_group,value=100000");
    let sweep = "[[sweep]]\nkernels = 'convolution'\nsizes = 4\nwork_groups = ['128x64', 64]";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_eq!(column(&rows, "status"), ["refused", "ok"]);
    assert_has(rows[0].text("reason"), "8192 items for this kernel, whose limit is 4096");
}

#[test]
fn a_run_of_nothing_but_skips_is_refused_with_the_reasons() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.run_with(&format!("{COPY}sizes = 4\nbuffers = 'persistent'"), &[]).expect(2);
    assert_has(&output.stderr, "PAL");
    assert!(!sandbox.path("out").exists());
}
