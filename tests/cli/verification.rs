//! A wrong result never gets a figure.

use crate::support::*;

const KERNELS: &str = "[[sweep]]\nkernels = ['saxpy', 'convolution', 'copy']\n";

#[test]
fn a_planted_wrong_element_makes_that_cell_wrong_and_the_run_fail() {
    for from_end in [0, 20_000] {
        let sandbox =
            Sandbox::new().layer(&format!("at=kernel,do=corrupt,from_end={from_end},from=100000"));
        let config = format!(
            "[measure]\nrefine = false\nsamples = 2\n{KERNELS}sizes = [4096, 100004]\nscope = ['full', 'kernel']"
        );
        let rows = sandbox.run(&config, 1);
        assert_eq!(column(&rows, "status"), ["ok", "wrong"].repeat(6));
        for row in rows.iter().skip(1).step_by(2) {
            assert_has(
                row.text("reason"),
                &format!("element {} of 25001 is 12345.0", 25_000 - from_end),
            );
            assert!(!row.has_any_figure(), "{row:?}");
        }
    }
}

#[test]
fn an_unwritten_output_is_wrong() {
    let sandbox = Sandbox::new().layer("at=kernel,do=omit");
    let rows =
        sandbox.run(&format!("{ONCE}{KERNELS}sizes = 4\nbuffers = ['default', 'use_host_ptr']"), 1);
    assert_eq!(column(&rows, "status"), ["wrong"; 6]);
}

#[test]
fn an_output_left_from_an_earlier_sample_is_wrong() {
    // The first call and the one sample work; only the verifying sample is cheated.
    let cases = [
        ("kernel", "kernel", 2),
        ("kernel", "roundtrip", 2),
        ("download", "full", 2),
        ("upload", "transfer", 2),
    ];
    for (point, scope, after) in cases {
        let sandbox = Sandbox::new().layer(&format!("at={point},do=omit,after={after}"));
        let rows = sandbox
            .run(&format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4096\nscope = '{scope}'"), 1);
        assert_eq!(column(&rows, "status"), ["wrong"], "{point} in {scope}");
    }
}

#[test]
fn a_missing_pass_is_wrong() {
    let sandbox = Sandbox::new().layer("at=kernel,do=omit,after=149");
    let rows =
        sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'saxpy'\nsizes = 4096\npasses = 50"), 1);
    assert_eq!(column(&rows, "status"), ["wrong"]);
}

#[test]
fn stale_data_from_a_zero_copy_buffer_is_wrong() {
    let sweep = "sizes = 4096\nbuffers = ['default', 'use_host_ptr', 'alloc_host_ptr']\nscope = 'roundtrip'";
    let rows = Sandbox::new().layer("at=map,do=stale").run(&format!("{ONCE}{KERNELS}{sweep}"), 1);
    assert_eq!(column(&rows, "status"), ["ok", "wrong", "wrong"].repeat(3));
}

#[test]
fn each_further_kernel_is_checked() {
    let sweep = "[[sweep]]\nkernels = ['reduction', 'normalize', 'gather', 'flops', 'empty', 'fft']\nsizes = '16K'";
    for fault in ["do=omit", "do=corrupt,from_end=0"] {
        let rows =
            Sandbox::new().layer(&format!("at=kernel,{fault}")).run(&format!("{ONCE}{sweep}"), 1);
        assert_eq!(column(&rows, "status"), ["wrong"; 6], "{fault}");
    }
}
