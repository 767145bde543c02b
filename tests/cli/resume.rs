//! However a run stops, it keeps what it measured, and `--resume` measures only the rest.

use std::process::Child;

use itertools::Itertools;

use crate::support::*;

const CONFIG: &str = "name = 'n'\n[measure]\nrefine = false\nsamples = 2\n[[sweep]]\nkernels = 'copy'\nsizes = [4096, 8192, 16384]\n";

/// A run that has measured two cells, and hangs in the third.
fn stuck_run() -> (Sandbox, Child) {
    let sandbox = Sandbox::new().layer("at=kernel,do=hang,from=16384");
    let run = sandbox.start(CONFIG);
    sandbox.hanging_worker();
    (sandbox.layer(""), run)
}

fn assert_resumes(sandbox: &Sandbox, config: &str, visits: usize) {
    let stored = sandbox.read("out/samples.jsonl");
    assert_has(
        &sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0).stdout,
        "The run is incomplete",
    );
    let resumed = sandbox.run_with(config, &["--resume", "--no-charts"]).expect(0);
    assert!(!resumed.stdout.contains("incomplete"));
    assert!(sandbox.read("out/samples.jsonl").starts_with(&stored[..stored.rfind('\n').unwrap()]));
    let keys = sandbox
        .visits()
        .iter()
        .map(|visit| format!("{} {}", visit["cell"], visit["round"]))
        .collect_vec();
    assert_eq!((keys.len(), keys.iter().unique().count()), (visits, visits));
}

#[test]
fn ctrl_c_reports_what_was_measured_even_while_a_driver_hangs() {
    let (sandbox, run) = stuck_run();
    let output = interrupt(run);
    assert_has(&output.stdout, "4 KiB to 8 KiB");
    assert_has(&output.stderr, "--resume");
    assert_all_ok(&sandbox.rows("out"), 2);
    assert_resumes(&sandbox, CONFIG, 6);
}

#[test]
fn a_folder_has_one_writer_until_that_is_killed() {
    let (sandbox, mut run) = stuck_run();
    assert_has(&sandbox.run_with(CONFIG, &[]).expect(2).stderr, "holds a run already");
    assert_has(
        &sandbox.run_with(CONFIG, &["--resume"]).expect(2).stderr,
        "another clsweep is writing to out",
    );
    run.kill().unwrap();
    run.wait().unwrap();
    assert_resumes(&sandbox, CONFIG, 6);
}

#[test]
fn a_torn_last_line_is_measured_again() {
    let sandbox = Sandbox::new();
    sandbox.run(CONFIG, 0);
    let whole = sandbox.read("out/samples.jsonl");
    let three_lines = whole.match_indices('\n').nth(2).unwrap().0;
    for (length, tail) in [(three_lines, ""), (three_lines + 90, ""), (three_lines + 9, "\0\0\0")] {
        sandbox.write("out/samples.jsonl", format!("{}{tail}", &whole[..length]));
        assert_resumes(&sandbox, CONFIG, 6);
        assert!(sandbox.read("out/samples.jsonl").starts_with(&whole[..=three_lines]));
    }
}

#[test]
fn a_damaged_line_costs_its_visit_which_is_measured_again() {
    let sandbox = Sandbox::new();
    sandbox.run(CONFIG, 0);
    let whole = sandbox.read("out/samples.jsonl");
    for damage in [&b"{\"cell\": 7"[..], b"\xff\0\xfe"] {
        let mut lines = whole.lines().map(str::as_bytes).collect_vec();
        lines[1] = damage;
        sandbox.write("out/samples.jsonl", [lines.join(&b'\n'), b"\n".into()].concat());
        let samples =
            |sandbox: &Sandbox| column(&sandbox.rows("out"), "samples").iter().sorted().join(" ");
        let report = sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
        assert_has(&(report.stdout + &report.stderr), "line 2 of samples.jsonl is damaged");
        assert_eq!(samples(&sandbox), "1 2 2");
        sandbox.run_with(CONFIG, &["--resume", "--no-charts"]).expect(0);
        assert_eq!(samples(&sandbox), "2 2 2");
    }
}

#[test]
fn a_cell_that_failed_is_tried_again_unless_its_result_was_wrong() {
    let cases = [("do=crash", "ok"), ("do=fail,code=6", "ok"), ("do=corrupt,from_end=0", "wrong")];
    for (fault, status) in cases {
        let sandbox = Sandbox::new().layer(&format!("at=kernel,{fault},from=8192,to=8192"));
        sandbox.run(CONFIG, 1);
        let sandbox = sandbox.layer("");
        sandbox.run_with(CONFIG, &["--resume", "--no-charts"]).expect(i32::from(status != "ok"));
        assert_eq!(column(&sandbox.rows("out"), "status"), ["ok", status, "ok"]);
    }
}

/// Windows would keep every reader from a file that is locked.
#[test]
fn a_live_run_can_be_read_since_its_files_are_not_locked() {
    let (sandbox, mut run) = stuck_run();
    for name in ["out/run.json", "out/samples.jsonl"] {
        std::fs::File::open(sandbox.path(name)).unwrap().try_lock().unwrap();
    }
    sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
    run.kill().unwrap();
    run.wait().unwrap();
    assert_all_ok(&sandbox.rows("out"), 2);
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    // Unlike PoCL, Oclgrind writes no files of its own.
    let sandbox = Sandbox::new().drivers(&[oclgrind_library("liboclgrind-rt-icd.so").as_os_str()]);
    let config =
        format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = {{ from = 4, to = 160, step = 4 }}");
    sandbox.write("config.toml", &config);
    let with_room_for = |kib: u32| {
        let limited =
            format!("trap '' XFSZ; ulimit -f {kib}; exec \"$0\" run config.toml --out out");
        Output::from(sandbox.program("bash", &["-c", &limited, BINARY]).output().unwrap())
            .expect(2)
            .stderr
    };
    assert!(!with_room_for(1).contains("Measuring") && sandbox.files("out").is_empty());
    assert_has(&with_room_for(16), "--resume measures the rest): cannot write to out");
    assert_resumes(&sandbox, &config, 40);
}

#[test]
fn another_config_kernel_or_driver_is_refused_by_name() {
    let sandbox = Sandbox::new().layer("lie=driver_version,value=1.0");
    sandbox.run(CONFIG, 0);
    let stored = sandbox.read("out/samples.jsonl");
    let refusal =
        |sandbox: &Sandbox, config: &str| sandbox.run_with(config, &["--resume"]).expect(2).stderr;
    assert_has(
        &refusal(&sandbox, &CONFIG.replace("16384", "32768")),
        "the config now has `sizes = [4096, 8192, 32768]`",
    );
    sandbox
        .run_with(
            &format!("# A note.\n{}", CONFIG.replace("4096", "'4K'")),
            &["--resume", "--no-charts"],
        )
        .expect(0);

    let sandbox = sandbox.layer("lie=driver_version,value=2.0").env("MALLOC_TOP_PAD_", "1");
    let mut header = sandbox.json("out/run.json");
    header["kernels"]["copy"] = "0123".into();
    sandbox.write("out/run.json", header.to_string());
    let message = refusal(&sandbox, CONFIG);
    assert_has(&message, "Language 1.0`, and is now `Portable Computing Language 2.0`");
    assert_has(&message, "the source of copy was `0123`");
    assert_has(&message, "MALLOC_TOP_PAD_ was absent, and is now `1`");
    assert_eq!(sandbox.read("out/samples.jsonl"), stored);
}

#[test]
fn resume_finds_the_latest_run_and_its_config_and_starts_one_in_an_empty_folder() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.clsweep(&["run", "--resume"]).expect(2).stderr, "no such run under plots");
    sandbox.run_with(CONFIG, &["--resume", "--no-charts"]).expect(0);
    sandbox.clsweep(&["run", "config.toml", "--device", "cpu", "--no-charts"]).expect(0);
    let [folder] = &sandbox.files("plots")[..] else { panic!() };
    sandbox.write(&format!("plots/{folder}/samples.jsonl"), "");
    sandbox.clsweep(&["run", "--resume", "--no-charts"]).expect(0);
    assert_all_ok(&sandbox.rows(&format!("plots/{folder}")), 3);
}

#[test]
fn a_folder_that_cannot_be_written_is_found_before_measuring() {
    let sandbox = Sandbox::new().layer("");
    sandbox.write("c.toml", CONFIG);
    for folder in ["c.toml/out", "/proc/self"] {
        assert_has(&sandbox.clsweep(&["run", "c.toml", "--out", folder]).expect(2).stderr, folder);
    }
    assert!(sandbox.calls("create").is_empty());
}
