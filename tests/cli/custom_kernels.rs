//! Kernels that a config defines.

use itertools::Itertools;

use crate::support::*;

pub const SCALE: &str = "__kernel void scale(__global const float *in, __global float *out, float by) {\n\
    out[get_global_id(0)] = by * in[get_global_id(0)];\n}\n";
pub const ARGS: &str = "args = ['input float', 'output float', 'float = 2']";

pub fn with_source(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", source);
    sandbox
}

pub fn config(kernel: &str, sweep: &str) -> String {
    let sizes = if sweep.contains("sizes") { "" } else { "sizes = 4096" };
    format!(
        "{ONCE}[kernel.scale]\nsource = 'k.cl'\n{kernel}\n[[sweep]]\nkernels = 'scale'\n{sweep}\n{sizes}"
    )
}

#[test]
fn a_custom_kernel_gets_every_strategy_and_scope_and_the_report_names_its_check() {
    let sandbox = with_source(SCALE);
    let sweep = "buffers = ['default', 'use_host_ptr', 'pinned', 'staged', 'svm_coarse']\naccess_flags = true\nscope = ['full', 'transfer', 'kernel']\nwork_groups = ['auto', 64]";
    let summary = sandbox.run_with(&config(ARGS, sweep), &["--no-charts"]).expect(0).stdout;
    let rows = sandbox.rows("out");
    assert_all_ok(&rows, 30);
    assert!(
        (rows[0].number("kernel_gbps") * rows[0].number("kernel_event_ms") / 8192e-6 - 1.0).abs()
            < 1e-3
    );
    assert_has(&summary, "scale was checked against the majority of its variants");

    // Neither needs the source, nor OpenCL.
    std::fs::remove_file(sandbox.path("k.cl")).unwrap();
    let sandbox = sandbox.layer("");
    sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
    sandbox.clsweep(&["compare", "out", "out", "--no-charts"]).expect(0);
    assert_has(
        &sandbox.clsweep(&["run", "--resume", "--out", "out"]).expect(2).stderr,
        "never built",
    );
    assert!(sandbox.calls("loaded").is_empty());
}

#[test]
fn the_shipped_examples_are_clean_under_oclgrind_at_ragged_sizes() {
    let sandbox = Sandbox::new().drivers(&[oclgrind_library("liboclgrind-rt-icd.so").as_os_str()]);
    let log = sandbox.path("oclgrind.log");
    let sandbox = sandbox.env("OCLGRIND_LOG", log);
    sandbox.clsweep(&["init", "custom"]).expect(0);
    let config = sandbox
        .read("custom.toml")
        .lines()
        .map(|line| if line.starts_with("sizes") { "sizes = 20804" } else { line })
        .join("\n");
    assert_all_ok(&sandbox.run(&format!("{config}\n{ONCE}"), 0), 4 + 5 + 3);
    assert_eq!(sandbox.read("oclgrind.log"), "");
}

#[test]
fn params_are_choices_or_problems_and_one_that_changes_the_result_is_wrong() {
    let source = SCALE.replace("by * in", "(UNROLL == 4 ? 1.001f : 1) * POWER * by * in");
    let kernel = format!("{ARGS}\nproblem = 'POWER'\nwhere = 'UNROLL != 3 && n > 0'");
    let rows = with_source(&source)
        .run(&config(&kernel, "params = { UNROLL = [1, 2, 3, 4], POWER = [1, 2] }"), 1);
    let cells = rows
        .iter()
        .map(|row| format!("{} {} {}", row.text("params"), row.text("tuning"), row.text("status")))
        .sorted()
        .join(", ");
    assert_eq!(
        cells,
        [1, 2]
            .map(|power| format!(
                "POWER={power} UNROLL=1 ok, POWER={power} UNROLL=2 ok, POWER={power} UNROLL=4 wrong"
            ))
            .join(", ")
    );
    assert_has(rows.last().unwrap().text("reason"), "in UNROLL=1; if rounding explains that");
    let lenient = with_source(&source).run(
        &config(&format!("{kernel}\ntolerance = 1e-2"), "params = { UNROLL = [1, 4], POWER = 1 }"),
        0,
    );
    assert_all_ok(&lenient, 2);
}

#[test]
fn a_reference_kernel_finds_what_a_vote_cannot() {
    let sandbox = with_source(&SCALE.replace("by * in", "by + in"));
    sandbox.write("plain.cl", SCALE.replace("void scale", "void plain"));
    let rows = sandbox.run(
        &config(&format!("{ARGS}\nreference = {{ source = 'plain.cl', entry = 'plain' }}"), ""),
        1,
    );
    assert_has(rows[0].text("reason"), "in buffer 2 (`out`), element 0 of 1024 is");
}

#[test]
fn an_unwritten_or_stale_output_is_wrong_even_with_constant_inputs() {
    let constant = "args = [{ arg = 'input float', values = 3 }, 'output float', 'float = 2']";
    let rows = with_source(SCALE).run(&config(&format!("{constant}\nglobal = 'n - 1'"), ""), 1);
    assert_has(rows[0].text("reason"), "in buffer 2 (`out`), element 1023 is never written");
    // The first call and the sample come before the check, and so do two launches of screening.
    for (point, earlier) in [("kernel", 4), ("download", 2)] {
        let sandbox = with_source(SCALE).layer(&format!("at={point},do=omit,after={earlier}"));
        assert_eq!(
            column(&sandbox.run(&config(constant, "scope = 'roundtrip'"), 1), "status"),
            ["wrong"]
        );
    }
}

#[test]
fn inputs_and_expected_outputs_come_from_files_constants_and_indices() {
    let source = "__kernel void scale(__global const uchar *a, __global const long *b, __global const float *c, __global short *out) {\n\
        size_t i = get_global_id(0); out[i] = a[i] * b[i] + c[i]; }";
    let kernel = "global = 3\nargs = [{ arg = 'input uchar[3]', values = 'indices' }, { arg = 'input long[3]', values = '-size' },\n\
        { arg = 'input float[3]', values = 'c.npy' }, { arg = 'output short[3]', expected = 'out.npy' }]";
    let status = |last: i32| {
        let sandbox = with_source(source);
        sandbox.write("c.npy", npy(">f8", 3, &[1.0, 2.0, 3.0].map(f64::to_be_bytes).concat()));
        sandbox.write("out.npy", npy("<i4", 3, &[1, -2, last].map(i32::to_le_bytes).concat()));
        let output = sandbox.run_with(&config(kernel, "sizes = 4"), &["--no-charts"]);
        (output.status, output.stdout + &output.stderr)
    };
    assert!(matches!(status(-5), (Some(0), text) if text.contains("checked against out.npy.")));
    assert!(
        matches!(status(-6), (Some(1), text) if text.contains("element 2 of 3 is -5, and -6 in out.npy"))
    );
    assert!(
        matches!(status(40000), (Some(2), text) if text.contains("out.npy holds 40000, which is no short"))
    );
}

#[test]
fn random_inputs_keep_to_their_range_and_reach_both_its_ends() {
    let source = "__kernel void scale(__global const int *in, __global uint *seen) { atomic_or(seen, 1u << clamp(in[get_global_id(0)] + 4, 0, 31)); }\n\
        __kernel void due(__global const int *in, __global uint *seen) { *seen = 0xfc; }";
    let kernel = "args = [{ arg = 'input int', values = [-2, 3] }, { arg = 'inout uint[1]', values = 0 }]\nreference = { entry = 'due', global = 1 }";
    assert_all_ok(&with_source(source).run(&config(kernel, ""), 0), 1);
}

#[test]
fn a_launch_is_rounded_up_only_for_a_kernel_that_guards_itself() {
    let sandbox = with_source(SCALE).layer("");
    let rows = sandbox.run(&config(ARGS, "sizes = 400\nwork_groups = [64, 50]"), 0);
    assert_eq!(column(&rows, "status"), ["skipped", "ok"]);
    assert_has(rows[0].text("reason"), "guarded = true");
    assert!(sandbox.calls("launch scale local=[64]").is_empty());
    let guarded = with_source(&SCALE.replace("{\n", "{ if (get_global_id(0) < 100)\n"));
    assert_all_ok(
        &guarded
            .run(&config(&format!("{ARGS}\nguarded = true"), "sizes = 400\nwork_groups = 64"), 0),
        1,
    );
}

#[test]
fn includes_are_found_beside_the_source_hashed_and_named_in_a_compile_error() {
    let sandbox = with_source(&format!(
        "/*\n#include \"k.cl\"\n*/\n#include \"my lib/a.h\"\n#include \"my lib/a.h\"\n{}",
        SCALE.replace("by * in", "twice(by) * in")
    ));
    std::fs::create_dir(sandbox.path("my lib")).unwrap();
    sandbox.write(
        "my lib/a.h",
        "\u{feff}#pragma once\r\n#include \"b.h\"\r\nfloat twice(float x) { return TWO * x; }",
    );
    sandbox.write("my lib/b.h", "#define TWO 2");
    assert_all_ok(&sandbox.run(&config(ARGS, ""), 0), 1);
    sandbox.write("my lib/b.h", "#define TWO 3");
    assert_has(
        &sandbox.run_with(&config(ARGS, ""), &["--resume"]).expect(2).stderr,
        "the source of scale was",
    );

    sandbox.write("my lib/b.h", "");
    sandbox.write("k.cl", sandbox.read("k.cl") + "oops;");
    let log = sandbox.run_with(&config(ARGS, ""), &["--dry-run"]).expect(2).stderr;
    assert_has(&log, "my lib/a.h:3:");
    assert_has(&log, "k.cl:9:");
}

#[test]
fn each_mistake_is_named_before_measuring() {
    let args = |list: &str| format!("args = [{list}]");
    let cases = [
        (
            args("'input float', 'output float'"),
            "config.toml:6: scale takes 3 arguments, and `args` has 2",
        ),
        (
            args("'input float', 'output float', 'int = 2'"),
            "argument 3 of scale is `float by`, and `args` gives a scalar int",
        ),
        (
            args("'input float', 'output uint', 'float = 2'"),
            "argument 2 of scale is `__global float* out`",
        ),
        (args("'input float', 'output float', 'local float[4]'"), "gives local memory of float"),
        (args("'input float', 'input float', 'float = 2'"), "no output"),
        (args("'inptu float'"), "config.toml:6: args: `inptu float` is no argument"),
        (args("'output quad'"), "type `quad` is unknown"),
        (args("'output float[n +]'"), "`n +` is not an expression"),
        (args("'output float[szie]'"), "did you mean `size`?"),
        (args("'output float[n / 3]'"), "no whole number"),
        (args("'output float[n ** 20]'"), "overflows"),
        (
            args("'output float', 'short = n * 64'"),
            "config.toml:6: `n * 64` is 65536, which overflows the type short, at 4 KiB",
        ),
        (args("{ arg = 'inout float', values = 'none.npy' }"), "cannot read none.npy"),
        (format!("{ARGS}\nentry = 'scal'"), "no kernel `scal`, only: scale"),
        (format!("{ARGS}\nreference = {{ source = 'none.cl' }}"), "cannot read none.cl"),
        (format!("{ARGS}\nwhere = 'n < 4'"), "drops every cell"),
    ];
    for (kernel, cause) in cases {
        let sandbox = with_source(SCALE);
        assert_has(&sandbox.run_with(&config(&kernel, ""), &[]).expect(2).stderr, cause);
        assert!(!sandbox.path("out").exists());
    }
    assert_has(
        &with_source(SCALE).run_with(&config(ARGS, "params = { TILE = 1 }"), &[]).expect(2).stderr,
        "no kernel of this sweep mentions it",
    );
    assert_has(
        &with_source(SCALE)
            .run_with(&config(&ARGS.replace("= 2", "= BY"), "params = { BY = '1 -I /' }"), &[])
            .expect(2)
            .stderr,
        "not a number or a name",
    );
}

#[test]
fn a_quoted_include_folder_may_have_a_space() {
    let sandbox =
        with_source(&format!("#include <two.h>\n{}", SCALE.replace("by * in", "TWO * in")));
    std::fs::create_dir(sandbox.path("my lib")).unwrap();
    sandbox.write("my lib/two.h", "#define TWO 2");
    let kernel = format!("{ARGS}\noptions = '-I \"my lib\" -cl-mad-enable'");
    assert_all_ok(&sandbox.run(&config(&kernel, ""), 0), 1);
}

#[test]
fn rivals_share_a_recording_only_while_their_inputs_and_passes_are_the_same() {
    let launches = |kernel: &str, sweep: &str, cells: usize| {
        let sandbox = with_source(SCALE).layer("");
        assert_all_ok(
            &sandbox.run(&config(kernel, &format!("scope = 'kernel'\n{sweep}")), 0),
            cells,
        );
        sandbox.calls("launch scale").len()
    };
    // Each cell has its screening, and a first call and a sample on each of two queues.
    assert_eq!(launches(ARGS, "work_groups = [1, 2, 4]", 3), 3 * 5 + 1);
    assert_eq!(launches(ARGS, "passes = [1, 2]", 2), 6 + 2 * 6);
    let varied = "problem = 'TOP'\nargs = [{ arg = 'input float', values = [1, 'TOP'] }, 'output float', 'float = 2']";
    assert_eq!(launches(varied, "params = { TOP = [2, 3] }", 2), 2 * 6);

    // The second variant's launches do nothing, in the buffers that the first one was screened in.
    let sandbox = with_source(SCALE).layer("at=kernel,do=omit,after=2");
    let rows = sandbox.run(&config(ARGS, "scope = 'kernel'\nwork_groups = [1, 2]"), 1);
    assert_has(rows[1].text("reason"), "never written");
}

#[test]
fn inputs_that_several_threads_fill_arrive_whole() {
    let source = "__kernel void scale(__global const uchar *in, __global uchar *out) { out[get_global_id(0)] = in[get_global_id(0)]; }";
    let sandbox = with_source(source);
    let bytes = Vec::from_iter((0..5_000_001u32).map(|index| (index % 251) as u8));
    sandbox.write("in.npy", npy("|u1", bytes.len(), &bytes));
    let kernel = "global = 'n + 1'\nargs = [{ arg = 'input uchar[n + 1]', values = 'in.npy' }, { arg = 'output uchar[n + 1]', expected = 'in.npy' }]";
    assert_all_ok(&sandbox.run(&config(kernel, "sizes = 5_000_000\nscope = 'kernel'"), 0), 1);
}

#[test]
fn an_expression_past_the_limit_is_refused() {
    let long = ["n"; 20_000].join("+");
    let output =
        with_source(SCALE).run_with(&config(&format!("{ARGS}\nglobal = '{long}'"), ""), &[]);
    assert_has(&output.expect(2).stderr, "the limit is 4000");
}
