//! Drivers that crash, hang, fail and print cost only their own cells.

use std::fs;

use crate::loaders::beside_a_stub_driver;
use crate::support::*;

const THREE_SIZES: &str = "[[sweep]]\nkernels = 'copy'\nsizes = [4096, 8192, 16384]\n";
const AT_8K: &str = "from=8192,to=8192";

#[test]
fn a_fault_costs_its_cell_and_a_new_worker_measures_the_rest() {
    let cases = [
        ("at=kernel,do=crash", "crashed", "SIGABRT"),
        ("at=alloc,do=crash", "crashed", "after printing: assertion failed in the driver"),
        ("at=download,do=exit", "crashed", "exit status: 0"),
        (
            "at=release,do=fail,code=38",
            "error",
            "clReleaseMemObject failed with CL_INVALID_MEM_OBJECT",
        ),
        ("at=upload,do=fail,code=4", "error", "CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        ("at=kernel,do=fail,code=6", "error", "CL_OUT_OF_HOST_MEMORY"),
    ];
    for (rule, status, reason) in cases {
        let sandbox = Sandbox::new().layer(&format!("{rule},{AT_8K}"));
        let rows = sandbox.run(&format!("{ONCE}{THREE_SIZES}"), 1);
        assert_eq!(column(&rows, "status"), ["ok", status, "ok"], "{rule}");
        assert_has(rows[1].text("reason"), reason);
        assert!(!rows[1].has_any_figure());
        // One of the workers only lists the devices.
        assert_eq!(sandbox.calls("loaded").len(), 3);
    }
}

fn is_running(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
fn a_hang_is_a_timeout_and_its_worker_is_ended() {
    let sandbox = Sandbox::new().layer(&format!("at=kernel,do=hang,{AT_8K}"));
    let timeout = sandbox.timeout_for(&format!("{ONCE}{THREE_SIZES}"));
    let rows = sandbox.run(&format!("{ONCE}{timeout}{THREE_SIZES}"), 1);
    assert_eq!(column(&rows, "status"), ["ok", "timeout", "ok"]);
    assert_has(rows[1].text("reason"), "no answer within");
    assert!(!is_running(&sandbox.hanging_worker()));
}

#[test]
fn a_hanging_worker_does_not_outlive_a_killed_parent() {
    let sandbox = Sandbox::new().layer("at=kernel,do=hang");
    let mut parent = sandbox.start(THREE_SIZES);
    let worker = sandbox.hanging_worker();
    assert!(is_running(&worker));
    parent.kill().unwrap();
    parent.wait().unwrap();
    wait_for(|| (!is_running(&worker)).then_some(()));
}

#[test]
fn a_kernel_that_keeps_failing_is_given_up_and_others_go_on() {
    let sandbox = Sandbox::new().layer("at=kernel,do=crash");
    let sweep = "[[sweep]]\nkernels = ['copy', 'copy_buffer']\nbuffers = ['default', 'pinned']\nsizes = { from = 4, to = 512 }";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 1);
    let (failing, others) = rows.split_at(16);
    assert_all_ok(others, 16);
    assert_eq!(
        column(failing, "status"),
        [&["crashed"; 2][..], &["given_up"; 6]].concat().repeat(2)
    );
    assert_has(failing[15].text("reason"), "copy is given up on this device");
}

#[test]
fn only_what_the_failures_have_in_common_is_given_up() {
    let at_one_size = Sandbox::new().layer(&format!("at=kernel,do=crash,{AT_8K}"));
    let buffers = "buffers = ['default', 'default_map', 'pinned', 'alloc_host_ptr']";
    let rows = at_one_size.run(&format!("{ONCE}{THREE_SIZES}{buffers}"), 1);
    assert_eq!(column(&rows, "status"), ["ok", "crashed", "ok"].repeat(4));

    let with_one_flag = Sandbox::new().layer("at=alloc,do=crash,flags=8");
    let sweep = "[[sweep]]\nkernels = 'copy'\nbuffers = ['use_host_ptr', 'default']\nsizes = { from = 4, to = 128 }";
    let rows = with_one_flag.run(&format!("{ONCE}{sweep}"), 1);
    assert_eq!(
        column(&rows, "status"),
        [&["crashed"; 4][..], &["given_up"; 2], &["ok"; 6]].concat()
    );
}

#[test]
fn a_driver_that_prints_disturbs_nothing() {
    let listed =
        beside_a_stub_driver("at=listing,do=print").clsweep(&["devices", "--json", "-v"]).expect(0);
    assert_has(&listed.stderr, "chatter");
    assert_eq!(serde_json::from_str::<Vec<serde_json::Value>>(&listed.stdout).unwrap().len(), 1);

    // This is far more than a pipe holds.
    let sandbox = Sandbox::new().layer("at=kernel,do=print");
    let output =
        sandbox.run_with(&format!("{ONCE}{THREE_SIZES}passes = 2000"), &["--no-charts"]).expect(0);
    assert!(!(output.stdout + &output.stderr).contains("chatter"));
    assert_all_ok(&sandbox.rows("out"), 3);
}

#[test]
fn buffers_beyond_the_hosts_memory_are_skipped() {
    let sandbox = Sandbox::new()
        .layer(&format!("lie=max_allocation,value={0};lie=global_memory,value={0}", 1u64 << 50));
    let rows = sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = [4096, '64T']"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "skipped"]);
    assert_has(rows[1].text("reason"), "the host's free memory");
}

#[test]
fn a_cell_that_would_outlast_the_timeout_is_skipped_with_the_prediction() {
    // The uploads take 50 and 100 ms, and so would take 400 s at the last size.
    let sandbox = Sandbox::new().layer("at=upload,do=delay,ns_per_kib=12500000");
    let rows =
        sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = ['4K', '8K', '32M']"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "ok", "skipped"]);
    assert_has(rows[2].text("reason"), "s for a sample, which outlasts the timeout of 1m");
}

#[test]
fn a_gpu_is_spared_a_long_launch_unless_the_config_allows_it() {
    let last_cell = |lines: &str| {
        // The launch takes 40 ms, and so would take 1.3 s at the last size. Events would miss a
        // delay in the layer.
        let sandbox =
            Sandbox::new().layer("at=kernel,do=delay,ns_per_kib=10000000;lie=events,value=zero");
        let sweep = "[[sweep]]\nkernels = 'copy'\nscope = 'kernel'\nsizes = ['4K', '128K']";
        sandbox.run(&format!("{ONCE}{lines}\n{sweep}"), 0).remove(1)
    };
    let as_gpu = "[device.all]\nclass = 'integrated'";
    assert_has(last_cell(as_gpu).text("reason"), "one over 1s can trip a display's watchdog");
    assert_all_ok(&[last_cell(&format!("max_launch = '1m'\n{as_gpu}")), last_cell("")], 2);
}

#[test]
fn a_lone_size_has_short_trials_before_a_gpu_is_given_its_launch() {
    // The launch would take 20 s.
    let sandbox = Sandbox::new().layer(
        "lie=device_type,value=4;at=kernel,do=delay,ns_per_kib=2500000;lie=events,value=zero",
    );
    let rows = sandbox
        .run(&format!("{ONCE}[[sweep]]\nkernels = ['copy', 'copy_buffer']\nsizes = '8M'"), 0);
    assert_eq!(column(&rows, "status"), ["skipped", "ok"]);
    assert_has(rows[0].text("reason"), "can trip a display's watchdog");
}

#[test]
fn each_launch_of_a_pass_is_judged_by_itself() {
    // A launch takes 20 ms at the last size, and all its passes 400 ms.
    let sandbox = Sandbox::new().layer(
        "lie=device_type,value=4;at=kernel,do=delay,ns_per_kib=2500000;lie=events,value=zero",
    );
    let sweep = "[[sweep]]\nkernels = 'copy'\nscope = 'kernel'\npasses = 20\nsizes = ['4K', '8K']";
    assert_all_ok(&sandbox.run(&format!("{ONCE}max_launch = '350ms'\n{sweep}"), 0), 2);
}

#[test]
#[ignore = "needs Debian's mesa-opencl-icd, which .ci/run installs"]
fn extra_rusticl_gives_right_results_and_no_false_event_time() {
    let sandbox = Sandbox::new().on_rusticl();
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'copy', 'convolution']\nsizes = 4000012\nbuffers = ['default', 'use_host_ptr', 'staged']";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_all_ok(&rows, 9);
    for row in rows.iter().filter(|row| row.has("kernel_event_ms")) {
        assert!(row.number("kernel_event_ms") > 0.01 * row.number("kernel_ms"), "{row:?}");
    }
}
