//! The checks of a custom kernel are neither fooled nor too strict.

use crate::custom_kernels::{ARGS, SCALE, config, with_source};
use crate::support::*;

/// The only cell of a kernel with this body, whose arguments are those of `SCALE`.
fn only_row(body: &str, kernel_lines: &str, status: i32) -> Row {
    let source = format!(
        "__kernel void scale(__global float *in, __global float *out, float by) {{\n\
         int i = get_global_id(0);\n{body}\n}}\n\
         __kernel void plain(__global float *in, __global float *out, float by) {{\n\
         int i = get_global_id(0);\nout[i] = i == 0 ? FLT_MAX : by * in[i];\n}}"
    );
    with_source(&source).run(&config(&format!("{ARGS}\n{kernel_lines}"), ""), status).remove(0)
}

#[test]
fn one_huge_value_excuses_no_other_element() {
    let row = only_row("out[i] = i == 0 ? FLT_MAX : 7;", "reference.entry = 'plain'", 1);
    assert_eq!(row.text("status"), "wrong");
    assert_has(row.text("reason"), "element 1 of 1024 is 7.0");
    assert!(!row.text("reason").contains("check ="));
}

#[test]
fn an_absolute_tolerance_excuses_what_it_says() {
    let body = "out[i] = i == 0 ? FLT_MAX : by * in[i] + 0.01f;";
    let status = |tolerance, exit| {
        let lines = format!("reference.entry = 'plain'\nabsolute_tolerance = {tolerance}");
        only_row(body, &lines, exit).text("status").to_owned()
    };
    assert_eq!([status(0.02, 0), status(0.005, 1)], ["ok", "wrong"]);
}

#[test]
fn an_output_with_no_finite_value_gets_no_figure() {
    let row = only_row("out[i] = sqrt(-in[i]);", "", 1);
    assert_eq!(row.text("status"), "unverified");
    assert_has(row.text("reason"), "nothing was checked");
    assert!(!row.has_any_figure());
}

#[test]
fn a_write_outside_an_output_or_to_an_input_is_wrong_and_names_the_buffer() {
    let cases = [
        ("if (i == 1023) out[1024] = 0;", "past the end of buffer 2 (`out`), to element 1024"),
        ("if (i == 0) out[-1] = 0;", "before the start of buffer 2 (`out`), to element -1"),
        ("if (i == 0) in[9000] += 1;", "past the end of buffer 1 (`in`), to element 9000"),
        ("if (i == 0) out[1024] = in[1024];", "past the end of buffer 2 (`out`)"),
        ("if (i == 5) in[i] = 0;", "changes element 5 of buffer 1 (`in`)"),
    ];
    for (stray, reason) in cases {
        let row = only_row(&format!("out[i] = by * in[i];\n{stray}"), "", 1);
        assert_eq!(row.text("status"), "wrong", "{stray}");
        assert_has(row.text("reason"), reason);
    }
}

#[test]
fn an_output_that_depends_on_a_read_past_the_end_gets_no_figure() {
    assert_eq!(only_row("out[i] = by * in[i + 1];", "", 1).text("status"), "unverified");
}

#[test]
fn oclgrinds_complaint_makes_the_cell_wrong_without_any_option() {
    let source = SCALE
        .replace("in[get_global_id(0)]", "in[get_global_id(0)] + 0 * in[get_global_id(0) + FAR]");
    let sandbox =
        with_source(&source).drivers(&[oclgrind_library("liboclgrind-rt-icd.so").as_os_str()]);
    let sweep = "params.FAR = [1000000, 0]\nsizes = 64\nscope = 'kernel'";
    let output = sandbox.run_with(&config(ARGS, sweep), &["--no-charts"]).expect(1);
    assert_eq!(column(&sandbox.rows("out"), "status"), ["wrong", "ok"]);
    assert_has(&output.stderr, "Oclgrind reports: Invalid read of size 4");
}

/// The variants of each kernel differ, every time, in just the way that its looser check allows.
/// Variant 2 loses an element.
const LOOSER_CHECKS: [(&str, &str); 2] = [
    ("any_order", "out[MODE == 0 ? i : 1023 - i] = MODE == 2 && i == 5 ? 0 : in[i];"),
    ("sum", "out[i] = MODE == 0 ? in[i] : i % 2 || (MODE == 2 && i == 4) ? 0 : in[i] + in[i + 1];"),
];

#[test]
fn the_message_suggests_the_check_that_a_correct_kernel_passes_and_a_wrong_one_fails() {
    for (check, body) in LOOSER_CHECKS {
        let source = format!(
            "__kernel void scale(__global const float *in, __global float *out) {{ int i = get_global_id(0); {body} }}"
        );
        let run = |check: &str, modes: &str, status| {
            let kernel =
                format!("args = ['input float', {{ arg = 'output float', check = '{check}' }}]");
            with_source(&source).run(&config(&kernel, &format!("params.MODE = {modes}")), status)
        };
        assert_has(run("each", "[0, 1]", 1)[0].text("reason"), &format!("`check = \"{check}\"`"));
        assert_eq!(column(&run(check, "[0, 1, 2]", 1), "status"), ["ok", "ok", "wrong"]);
        assert_all_ok(&run("none", "[0, 1, 2]", 0), 3);
    }
}

#[test]
fn the_report_says_what_a_looser_check_leaves_out() {
    let kernel = "args = ['input float', { arg = 'output float', check = 'none' }, 'float = 2']";
    let summary =
        with_source(SCALE).run_with(&config(kernel, ""), &["--no-charts"]).expect(0).stdout;
    assert_has(&summary, "checked against nothing");
}
