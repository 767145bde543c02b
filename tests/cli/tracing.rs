//! `trace` and `try`, on the program of `tests/programs`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use itertools::Itertools;

use crate::support::*;

static JOBS: LazyLock<String> = LazyLock::new(|| {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("jobs");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/jobs.c");
    let mut compiler = Command::new("cc");
    compiler.args([
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        source,
        "-pthread",
        "-l:libOpenCL.so.1",
        "-o",
    ]);
    assert!(compiler.arg(&program).status().unwrap().success());
    program.to_str().unwrap().into()
});

fn arguments<'a>(command: &'a str, options: &[&'a str], job: &'a str) -> Vec<&'a str> {
    [&[command, "--out", "out"], options, &["--", &JOBS], &job.split(' ').collect_vec()].concat()
}

fn trace(sandbox: &Sandbox, job: &str) -> Output {
    sandbox.clsweep(&arguments("trace", &["--no-charts"], job))
}

fn launches(sandbox: &Sandbox) -> f64 {
    sandbox.table("out/kernels.csv").iter().map(|row| row.number("launches")).sum()
}

fn kinds_of_findings(sandbox: &Sandbox) -> Vec<String> {
    let findings = sandbox.json("out/findings.json");
    findings["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["kind"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_program_prints_the_same_and_does_not_see_the_profiling() {
    let sandbox = Sandbox::new();
    let plain = Output::from(sandbox.program(&JOBS, &["looking", "3"]).output().unwrap());
    let traced = sandbox.clsweep(&arguments("trace", &[], "looking 3")).expect(0);
    assert_has(&plain.stdout, "profiling -7");
    assert_eq!(traced.stdout, plain.stdout);
    assert_has(&traced.stderr, "jobs ran for");
    assert_eq!(launches(&sandbox), 3.0);
    assert_eq!(column(&sandbox.table("out/transfers.csv"), "size_bytes"), ["4096"]);

    let findings = sandbox.json("out/findings.json");
    let shares: f64 = findings["shares_ms"]
        .as_object()
        .unwrap()
        .values()
        .map(|share| share.as_f64().unwrap())
        .sum();
    assert!((shares / findings["wall_ms"].as_f64().unwrap() - 1.0).abs() < 1e-3);
    let timeline = sandbox.json("out/trace.json");
    assert_eq!(
        timeline["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["name"] == "churn")
            .count(),
        3
    );
    assert!(sandbox.path("out/timeline.png").exists());
    for file in sandbox.files("out") {
        let text =
            String::from_utf8_lossy(&std::fs::read(sandbox.path("out").join(&file)).unwrap())
                .into_owned();
        assert!(!text.contains("looking") && !text.contains(env!("CARGO_TARGET_TMPDIR")), "{file}");
    }
    sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
    assert_has(
        &sandbox.clsweep(&["compare", "out", "out"]).expect(0).stdout,
        "The largest changes",
    );
    assert_has(&trace(&sandbox, "looking 3").expect(2).stderr, "choose another --out");
}

#[test]
fn threads_and_child_processes_are_all_counted() {
    let sandbox = Sandbox::new();
    // An empty list of drivers makes pyopencl's loader write past its memory.
    let has_no_list = "test -z \"${OCL_ICD_FILENAMES+set}\"";
    let script = format!("{0} threads 700 & {0} tiny 30000; wait; {has_no_list}", *JOBS);
    sandbox.clsweep(&["trace", "--out", "out", "--no-charts", "sh", "-c", &script]).expect(0);
    assert_eq!(launches(&sandbox), 31_400.0);
}

#[test]
fn a_sampled_total_says_so_and_is_near_the_programs_own() {
    let sandbox = Sandbox::new();
    let said = trace(&sandbox, "timed 6000").expect(0).stderr;
    let own: f64 = said
        .split(" ms on the device")
        .next()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let row = &sandbox.table("out/kernels.csv")[0];
    assert_eq!(row.number("launches"), 6000.0);
    // A busy machine makes a few launches very long, and then all are timed.
    assert_eq!(said.contains("estimates"), row.number("timed_launches") < 6000.0);
    assert!((row.number("device_ms") / own).ln().abs() < 0.7, "{row:?} {own}");
}

#[test]
fn input_status_and_signals_are_the_programs_and_lose_no_command() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command(&arguments("trace", &["--no-charts"], "failing 5"))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"*").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(42));

    for (job, signal) in [("aborting 9", libc::SIGABRT), ("pausing 9", libc::SIGTERM)] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&arguments("trace", &["--no-charts"], job));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        if signal == libc::SIGTERM {
            assert!(
                Command::new("kill")
                    .args(["-TERM", &child.id().to_string()])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(launches(&sandbox), 9.0);
        assert_eq!(sandbox.table("out/kernels.csv")[0].number("timed_launches"), 9.0);
    }
}

#[test]
fn where_nothing_is_recorded_there_is_a_reason_and_no_report() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox.clsweep(&["trace", "--out", "out", "true"]).expect(0).stderr,
        "never asked an OpenCL loader",
    );
    assert_has(&trace(&sandbox, "listing 1").expect(0).stderr, "made no queue");
    assert_has(
        &sandbox.clsweep(&["trace", "--out", "out", "./absent"]).expect(2).stderr,
        "cannot start",
    );
    assert_has(
        &sandbox.clsweep(&["try", "--out", "out", "false"]).expect(2).stderr,
        "nothing can be tried",
    );
    assert!(!sandbox.path("out").exists());
}

#[test]
fn each_waste_is_found_only_where_it_is() {
    let cases: [(&str, &[&str]); 4] = [
        ("fresh 20 49152", &["copies_in_shared_memory", "repeated_buffers"]),
        ("waiting 20000", &["frequent_waits"]),
        ("rebuilding 12", &["repeated_build"]),
        ("plain 300", &[]),
    ];
    for (job, expected) in cases {
        let sandbox = Sandbox::new();
        trace(&sandbox, job).expect(0);
        assert_eq!(
            kinds_of_findings(&sandbox).into_iter().sorted().collect_vec(),
            expected,
            "{job}"
        );
    }
}

#[test]
fn a_captured_launch_is_swept_and_checked_against_what_the_program_got() {
    for (kernel, job, cells) in [("mixed", "mixed 1 16", 4), ("churn:3", "plain 5", 4 + 6)] {
        let sandbox = Sandbox::new();
        sandbox.clsweep(&arguments("trace", &["--no-charts", "--capture", kernel], job)).expect(0);
        let config = format!("out/capture/{}.toml", &kernel[..5]);
        sandbox.write(&config, sandbox.read(&config) + ONCE);
        sandbox.clsweep(&["run", &config, "--out", "swept", "--no-charts"]).expect(0);
        assert_all_ok(&sandbox.rows("swept"), cells);

        let source = sandbox.read("out/capture/program.cl");
        sandbox.write(
            "out/capture/program.cl",
            source.replace("+ i;", "- i;").replace("? 0 : 1", "? 0 : 2"),
        );
        sandbox.clsweep(&["run", &config, "--out", "wrong", "--no-charts"]).expect(1);
    }
    let missed = Sandbox::new().clsweep(&arguments(
        "trace",
        &["--no-charts", "--capture", "chrun"],
        "plain 1",
    ));
    assert_has(&missed.expect(0).stderr, "did you mean `churn`");
}

fn statuses(sandbox: &Sandbox) -> String {
    sandbox
        .rows("out")
        .iter()
        .map(|row| format!("{} {}", row.text("change"), row.text("status")))
        .join(", ")
}

#[test]
fn try_finds_the_gain_of_kept_memory_and_gives_the_edit() {
    let sandbox = Sandbox::new();
    let output = sandbox.clsweep(&arguments("try", &[], "fresh 12 49152")).expect(0);
    assert_has(&output.stderr, "many times");
    for part in ["none ok", "reuse_buffers ok", "malloc_retain ok", "staged skipped"] {
        assert_has(&statuses(&sandbox), part);
    }
    let rows = sandbox.rows("out");
    let reuse = rows.iter().find(|row| row.text("change") == "reuse_buffers").unwrap();
    assert!(reuse.number("runs") >= 4.0 && reuse.has("speedup_low"));
    assert_has(reuse.text("edit"), "Create each buffer once");
    assert_eq!(sandbox.clsweep(&["report", "out"]).expect(0).stdout, output.stdout);
}

#[test]
fn a_change_that_alters_the_data_or_crashes_costs_only_its_row() {
    let sandbox = Sandbox::new();
    let script =
        format!("case $CLSWEEP_HOOK_SETTINGS in *=256*) exit 9;; esac; {} grouped 400 1024", *JOBS);
    let output =
        sandbox.clsweep(&["try", "--out", "out", "--no-charts", "sh", "-c", &script]).expect(0);
    assert_has(&statuses(&sandbox), "work_group_64 wrong, work_group_256 crashed");
    assert_has(&output.stdout, "Skipped or failed");

    let sandbox = Sandbox::new();
    let output = sandbox.clsweep(&arguments("try", &["--no-charts"], "random 1")).expect(0);
    assert_has(
        &output.stdout,
        "The results are unchecked, since what the program reads back differs",
    );
}

#[test]
fn staged_transfers_carry_the_same_data() {
    let sandbox = Sandbox::new();
    let job = ["moving", "3", "9001"];
    let plain = Output::from(sandbox.program(&JOBS, &job).output().unwrap()).expect(0);
    let script = format!("CLSWEEP_HOOK_SETTINGS=staging {} {}", *JOBS, job.join(" "));
    let staged = sandbox
        .clsweep(&["-q", "trace", "--out", "out", "--no-charts", "sh", "-c", &script])
        .expect(0);
    assert_eq!(staged.stdout, plain.stdout);
}

#[test]
#[ignore = "needs CUDA's loader"]
fn extra_a_program_is_traced_under_cudas_loader() {
    let loader = PathBuf::from(std::env::var_os("CUDA_LOADER").unwrap());
    let sandbox = Sandbox::new().env("LD_LIBRARY_PATH", loader.parent().unwrap());
    trace(&sandbox, "plain 7").expect(0);
    assert_eq!(launches(&sandbox), 7.0);
}

const FFMPEG: &str = "ffmpeg -v error -init_hw_device opencl=o:0.0 -filter_hw_device o -f lavfi -i testsrc=size=320x240:rate=5:duration=1 \
    -vf format=rgba,hwupload,avgblur_opencl=3,hwdownload,format=rgba -f md5 -";
const PYOPENCL: &str = "import numpy, pyopencl as cl, pyopencl.array as arrays
queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
ramp = arrays.to_device(queue, numpy.arange(1000, dtype='f'))
for _ in range(6): ramp = ramp + ramp
print(ramp.get().sum())";
const OPENCV: &str = "import numpy, cv2
image = cv2.UMat((numpy.arange(240 * 320) % 251).astype('u1').reshape(240, 320))
for _ in range(4): image = cv2.flip(image, 0)
print(int((image.get() * numpy.arange(240)[:, None]).sum()))";

#[test]
#[ignore = "needs ffmpeg, pyopencl and OpenCV"]
fn extra_real_programs_are_traced_with_every_launch_and_captured() {
    let python = std::env::var("PYTHON_WITH_OPENCL").unwrap();
    let programs = [
        (FFMPEG.split_whitespace().collect_vec(), 10.0, "avgblur_horiz"),
        (vec![&python, "-c", PYOPENCL], 6.0, "axpbyz"),
        (vec![&python, "-c", OPENCV], 4.0, "arithm_flip_rows"),
    ];
    for (program, count, kernel) in programs {
        let sandbox = Sandbox::new().env("OPENCV_OPENCL_DEVICE", ":CPU:");
        let plain =
            Output::from(sandbox.program(program[0], &program[1..]).output().unwrap()).expect(0);
        let options = ["trace", "--out", "out", "--no-charts", "--capture", kernel, "--"];
        assert_eq!(
            sandbox.clsweep(&[&options[..], &program].concat()).expect(0).stdout,
            plain.stdout
        );
        assert_eq!(launches(&sandbox), count, "{kernel}");
        let config = format!("out/capture/{kernel}.toml");
        sandbox.write(&config, sandbox.read(&config) + ONCE);
        sandbox.clsweep(&["run", &config, "--out", "swept", "--no-charts"]).expect(0);
        assert!(column(&sandbox.rows("swept"), "status").iter().all(|&status| status == "ok"));
    }
}
