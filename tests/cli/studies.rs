//! Parts, queues, splits, stages, waits, start-up and the host.

use itertools::Itertools;

use crate::support::*;

fn two_devices() -> Sandbox {
    Sandbox::new()
        .drivers(&["libpocl.so.2".as_ref(), oclgrind_library("liboclgrind-rt-icd.so").as_os_str()])
}

#[test]
fn each_study_runs_at_reduced_sizes_and_answers_its_question_with_a_chart() {
    let expected = [
        ("apu", "the fastest is", "cost"),
        ("flags", "the fastest is", "cost"),
        ("energy", "Energy figures of", "cost"),
        ("split", "the fastest is", "cost"),
        ("sparse", "at stride", "stride"),
        ("transfer", "host to device is", "transfer"),
        ("overlap", "of the commands' time", "timeline"),
        ("pipeline", "frames a second", "stages"),
        ("startup", "a fresh process takes", "startup"),
        ("break-even", "For saxpy", "devices"),
        ("wait", "with `callback`", "time"),
        ("copy", "the host's memcpy", "work-groups"),
        ("roofline", "memory is the limit below", "roofline"),
        ("image", "storage", "bandwidth"),
        ("custom", "the fastest is", "bandwidth"),
        ("arguments", "shrink (images)", "bandwidth"),
        ("rivals", "Against the first kernel", "cost"),
        ("gemm", "The best settings of", "search"),
        ("ceilings", "the memory bandwidth is", ""),
        ("quick", "host to device is", "latency"),
    ];
    for (config, (name, answer, chart)) in clsweep::config::shipped::ALL.iter().zip_eq(expected) {
        let sizes = match name {
            "overlap" => "sizes = '3200K'",
            "startup" => "sizes = ['2K', '4K']",
            "wait" | "copy" | "roofline" | "sparse" | "pipeline" | "ceilings" => "sizes = '64K'",
            _ => "sizes = ['64K', '128K']",
        };
        let is_kept = |line: &&str| {
            ![
                "[measure]",
                "budget",
                "rounds",
                "min_time",
                "max_time",
                "samples",
                "overtime",
                "refine",
                "energy",
            ]
            .iter()
            .any(|key| line.starts_with(key))
        };
        let text = config
            .text
            .lines()
            .filter(is_kept)
            .map(|line| if line.starts_with("sizes") { sizes } else { line })
            .join("\n");
        // As an accelerator it has no sensor, whatever the machine has.
        let sandbox = if name == "energy" {
            Sandbox::new().layer("lie=device_type,value=8")
        } else {
            Sandbox::new()
        };
        config.files.iter().for_each(|(name, text)| sandbox.write(name, text));
        let search = if name == "gemm" { "evaluations = 3" } else { "" };
        let text = text.replace("\nN = 512", "\nN = 256");
        let summary = sandbox
            .run_with(&format!("{text}\n{ONCE}energy = {}\n{search}", name == "energy"), &[])
            .expect(0)
            .stdout;
        assert_has(&summary, config.question());
        assert_has(&format!("{summary}{}", sandbox.json("out/findings.json")["answers"]), answer);
        assert!(
            chart.is_empty()
                || sandbox.files("out").iter().any(|file| file.ends_with(&format!("-{chart}.png"))),
            "{name}"
        );
        let is_foreign = |row: &Row| {
            let starts = ["persistent", "nv_", "intel_", "usm_"];
            starts.iter().any(|start| row.text("buffer").starts_with(start))
                || row.text("reason").contains("cl_khr_fp16")
        };
        assert!(
            sandbox.rows("out").iter().all(|row| row.has("total_ms") || is_foreign(row)),
            "{summary}"
        );
    }
}

#[test]
fn break_even_names_the_sizes_at_which_a_device_beats_the_host() {
    let sandbox = Sandbox::new();
    let sweep = "[[sweep]]\ndevices = ['cpu', 'host']\nkernels = 'copy'\nsizes = { from = '4K', to = '32K' }";
    sandbox.run(&format!("[measure]\nsamples = 9\nrefine = false\n{sweep}"), 0);
    // The host takes a nanosecond for each byte, and the device always takes the same time.
    let answer = |device_ns: u64| {
        sandbox.set_times(|cell| {
            let is_host = cell["series"]["device"] == "host";
            if is_host { cell["size"].as_u64().unwrap() } else { device_ns }
        });
        sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0).stdout
    };
    assert_has(&answer(10_000), "beats the host at 16 KiB to 32 KiB (3.28× at 32 KiB).");
    assert_has(&answer(50_000), "beats the host at no size measured.");
}

#[test]
fn parts_take_the_queues_by_turns_in_the_order_asked_for() {
    let commands = |order: &str| {
        let sandbox = Sandbox::new().layer("");
        let sweep = format!(
            "[[sweep]]\nkernels = 'copy'\nsizes = '12K'\nparts = 3\nqueues = 2\nenqueue = '{order}'\nscope = 'transfer'"
        );
        let row = sandbox.run(&format!("{ONCE}{sweep}"), 0).remove(0);
        assert!(row.has("hidden_percent") && row.has("upload_ms") && !row.has("upload_gbps"));
        assert_eq!(sandbox.calls("create size=4096").len(), 6);
        let calls = sandbox.calls("enqueue");
        let queue = |call: &String| call.split('=').nth(1) == calls[0].split('=').nth(1);
        calls[..9]
            .iter()
            .map(|call| format!("{}{}", &call[8..9], if queue(call) { 1 } else { 2 }))
            .join(" ")
    };
    assert_eq!(commands("interleaved"), "u1 k1 d1 u2 k2 d2 u1 k1 d1");
    assert_eq!(commands("by_phase"), "u1 u2 u1 k1 k2 k1 d1 d2 d1");
}

#[test]
fn every_kernel_that_can_be_cut_is_right_in_parts_on_every_route() {
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'convolution', 'copy_buffer', 'reduction', 'gather', 'flops', 'normalize']\n\
        params = { filter = 5, row = 100, stride = 7, intensity = '1/8' }\nsizes = 100004\nparts = 5\nqueues = 2\n\
        buffers = ['default', 'pinned', 'use_host_ptr', 'svm_coarse', 'svm_fine']\nscope = ['full', 'transfer', 'kernel']";
    assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{sweep}"), 0), 7 * 5 * 3);
}

#[test]
fn a_split_across_platforms_is_right_at_the_seams_and_names_its_best_share() {
    let sweep = "[[sweep]]\ndevices = ['pocl+oclgrind', 'pocl+host']\nkernels = ['convolution', 'fft']\nsizes = '16K'\n\
        params = { filter = 9, row = 37, length = 128 }\nshares = ['25%', '60:40']\nparts = [1, 2]";
    let sandbox = two_devices();
    let summary = sandbox.run_with(&format!("{ONCE}{sweep}"), &["--no-charts"]).expect(0).stdout;
    assert_all_ok(&sandbox.rows("out"), 16);
    assert_has(&summary, "+ Oclgrind Simulator, for convolution at 16 KiB: the fastest is shares");
}

#[test]
fn a_lopsided_split_of_a_sum_is_exact() {
    let sweep = "[[sweep]]\ndevices = 'cpu+host'\nkernels = 'reduction'\nshares = 1\nsizes = { from = '400K', to = '499K', step = 512 }";
    assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{sweep}"), 0), 199);
}

#[test]
fn each_device_gets_its_share_and_a_wrong_part_is_caught() {
    let sandbox = Sandbox::new()
        .env("POCL_DEVICES", "pthread basic")
        .layer("at=kernel,do=corrupt,from_end=0,from=30000");
    let rows = sandbox.run(
        &format!(
            "{ONCE}[[sweep]]\ndevices = 'cpu+cpu'\nkernels = 'copy'\nsizes = '40K'\nshares = 20"
        ),
        1,
    );
    assert_has(rows[0].text("reason"), "element 10239 of 10240 is 12345.0");
    assert_eq!(
        [8192, 32768].map(|size| sandbox.calls(&format!("create size={size} ")).len()),
        [10, 10]
    );
}

#[test]
fn a_pipeline_copies_at_each_stage_and_reports_frames() {
    let sandbox = Sandbox::new().layer("");
    let sweep = "[[sweep]]\nkernels = 'normalize'\nsizes = 40004\nstages = 3\npasses = 2\nscope = 'roundtrip'\n\
        buffers = ['default', 'staged', 'pinned', 'use_host_ptr', 'svm_coarse', 'svm_fine']\nwait = ['finish', 'callback']";
    let rows = sandbox.run(&format!("[measure]\nsamples = 4\nrounds = 1\n{sweep}"), 0);
    assert_all_ok(&rows, 12);
    for row in &rows {
        assert!(
            (row.number("frames_per_second") * row.number("total_ms") / 1000.0 - 1.0).abs() < 0.01
        );
        assert!(
            row.text("stages_ms").split(' ').count() == 5
                && row.has("latency_ms")
                && row.has("memory_bytes")
        );
    }
    let queues = |point| sandbox.calls(point).into_iter().unique().count();
    assert_eq!((queues("enqueue kernel"), queues("enqueue download")), (3, 3));

    let sandbox = Sandbox::new().layer("at=download,do=omit");
    let rows = sandbox.run(
        &format!(
            "{ONCE}[[sweep]]\nkernels = 'normalize'\nsizes = 4096\nstages = 2\nscope = 'roundtrip'"
        ),
        1,
    );
    assert_eq!(column(&rows, "status"), ["wrong"]);
}

#[test]
fn shared_pointers_are_mapped_only_at_a_pipelines_ends() {
    let sandbox = Sandbox::new().layer("");
    let sweep = "[[sweep]]\nkernels = 'normalize'\nsizes = 4096\nstages = 4\nscope = 'roundtrip'\nbuffers = 'svm_coarse'";
    assert_all_ok(&sandbox.run(&format!("{ONCE}{sweep}"), 0), 1);
    // The filling thread maps, on the queue that also sets the frames up, and so does the last
    // worker.
    assert_eq!(sandbox.calls("svm_map").into_iter().unique().count(), 2);
}

#[test]
fn every_way_to_wait_returns_only_once_the_kernel_is_done() {
    let sweep = "[[sweep]]\nkernels = 'flops'\nparams = { intensity = 1024 }\nsizes = '1M'\nqueues = [1, 2]\nbuffers = 'svm_fine'\n\
        wait = ['finish', 'event', 'spin', 'callback', 'sleep 2ms']";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweep}"), 0);
    assert_all_ok(&rows, 10);
    // Fine-grained memory is read with no further call, and an event that outlasts its wait is dropped.
    assert!(rows.iter().all(|row| row.has("kernel_event_ms")));
}

#[test]
fn a_duration_that_the_kernel_cannot_have_is_skipped() {
    let sweep = "[[sweep]]\nkernels = 'flops'\nparams = { duration = '1us' }\nsizes = '16M'\nscope = 'kernel'";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweep}"), 2);
    assert_has(
        rows[0].text("reason"),
        "cannot be made to last 1 µs at this size; choose a smaller one",
    );
}

#[test]
fn process_scope_takes_each_sample_in_a_fresh_process_with_its_start_up() {
    let sandbox = Sandbox::new().layer("");
    let cache = sandbox.path("cache");
    let sandbox = sandbox.env("POCL_CACHE_DIR", &cache);
    let sweep = "[[sweep]]\nkernels = 'empty'\nsizes = 4\nscope = 'process'\ncache = 'cold'";
    let row = sandbox.run(&format!("[measure]\nsamples = 1\n{sweep}"), 0).remove(0);
    // One lists the devices, and one is the first call.
    assert_eq!(sandbox.calls("loaded").len(), 3);
    let phases = [
        "platform", "context", "build", "alloc", "fill", "upload", "kernel", "download", "consume",
        "release",
    ];
    let sum: f64 = phases.iter().map(|phase| row.number(&format!("{phase}_ms"))).sum();
    assert!((sum / row.number("total_ms") - 1.0).abs() < 1e-4);
    assert!(
        std::fs::read_dir(cache).into_iter().flatten().all(|entry| entry.unwrap().path().is_file()),
        "the user's cache was used"
    );
}

#[test]
fn the_host_is_right_makes_no_opencl_call_and_is_not_among_all() {
    let sandbox = Sandbox::new().layer("");
    let sweep = "[[sweep]]\ndevices = 'host'\nkernels = ['saxpy', 'convolution', 'copy', 'reduction', 'normalize', 'gather', 'flops', 'empty']\n\
        sizes = [4, 4000012]\npasses = 2\nbuffers = ['default', 'pinned']\nwork_groups = [1, 2]\nparams = { intensity = '1/16' }\n\
        [[sweep]]\ndevices = 'host'\nkernels = 'fft'\nsizes = '3M'\nparams = { precision = ['single', 'double'], input = ['real', 'complex'] }";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_all_ok(&rows, 16 + 4);
    assert!(
        sandbox.calls("create").is_empty()
            && !rows[0].has("upload_ms")
            && !rows[0].has("platform_ms")
    );
    assert_eq!(
        Sandbox::new().run(&format!("{ONCE}[[sweep]]\nkernels = 'empty'\nsizes = 4"), 0).len(),
        1
    );
}

#[test]
fn what_makes_no_sense_is_refused_or_skipped_with_the_reason() {
    let cases = [
        ("devices = 'cpu+host'\nkernels = 'empty'", "cannot be cut"),
        ("devices = 'cpu+host'\nkernels = 'copy'\nshares = '20:30:50'", "not one for each device"),
        ("devices = 'cpu+gpu'\nkernels = 'copy'", "no device matches `cpu+gpu`"),
        ("kernels = 'fft'\nparams = { length = 1000 }", "not a power of two"),
        ("kernels = 'fft'\nparams = { length = 'size' }", "no power of two"),
        ("kernels = 'fft'\nparams = { length = 4096 }", "no whole number of transforms of 32 KiB"),
        ("kernels = 'copy'\nparts = 7", "leaves a part empty"),
        ("kernels = 'copy'\nparts = 2\nqueues = 3", "fewer parts than queues"),
        ("kernels = 'copy'\nqueues = 2\nbuffers = 'staged'", "takes no parts"),
        ("kernels = 'saxpy'\nstages = 2\nscope = 'roundtrip'", "such as normalize"),
        ("kernels = 'normalize'\nstages = 2", "scope roundtrip"),
        ("kernels = 'flops'\nparams = { intensity = 1, duration = '1ms' }", "not both"),
        ("devices = 'host'\nkernels = 'copy_buffer'", "needs an OpenCL device"),
    ];
    for (lines, reason) in cases {
        assert_has(
            &Sandbox::new()
                .run_with(&format!("[[sweep]]\nsizes = '24K'\n{lines}"), &[])
                .expect(2)
                .stderr,
            reason,
        );
    }
}

#[test]
#[ignore = "needs Intel's CPU runtime, which .ci/run installs and names in INTEL_OPENCL"]
fn extra_intels_runtime_runs_unified_shared_memory_and_every_kernel() {
    let sandbox = Sandbox::new().drivers(&[&std::env::var_os("INTEL_OPENCL").unwrap()]);
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'copy_buffer']\nsizes = 400012\nqueues = [1, 2]\nscope = ['full', 'kernel']\n\
        buffers = ['usm_host', 'usm_shared', 'usm_device', 'svm_coarse', 'svm_fine']\n\
        [[sweep]]\nkernels = 'normalize'\nsizes = 4096\nstages = 3\nscope = 'roundtrip'\nbuffers = ['usm_shared', 'usm_device']\n\
        [[sweep]]\nkernels = ['copy', 'convolution', 'reduction', 'gather', 'flops', 'fft', 'empty']\nsizes = '1M'";
    assert_all_ok(&sandbox.run(&format!("{ONCE}{sweep}"), 0), 40 + 2 + 7);
}
