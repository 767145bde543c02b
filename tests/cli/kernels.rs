//! Every kernel is right in every form, at awkward sizes, and stays within its buffers.

use crate::support::*;

/// The sizes hold one element, fewer than a span, a prime count, and a whole number of rows.
const SIZES: &str = "sizes = [4, 60, 5204, 8192]";
const AS_GPU: &str = "[device.all]\nclass = 'discrete'\n";

/// Sweeps of the tuned forms, and how many cells they have.
fn tuned_forms() -> (String, usize) {
    let config = format!(
        "[[sweep]]\nkernels = ['saxpy', 'copy', 'copy_buffer']\n{SIZES}\nwork_groups = ['auto', 7]\n\
         [[sweep]]\nkernels = 'convolution'\n{SIZES}\nwork_groups = [7, '3x5']\n\
         params = {{ filter = [3, 9], row = [1, 37, 64] }}\n\
         [[sweep]]\nkernels = 'convolution'\nsizes = 17204\nparams = {{ filter = [1, 5, 7], row = 1056 }}\n\
         [[sweep]]\nkernels = ['saxpy', 'copy', 'convolution']\nsizes = 17204\n\
         buffers = 'use_host_ptr'\nalignment = 4\n"
    );
    (config, 5 * 4 + 12 * 4 + 3 + 3)
}

fn fixed_widths() -> (String, usize) {
    let config = "[[sweep]]\nkernels = 'copy'\nsizes = [4, 5204]\nwork_groups = 5\nwidth = [1, 2]\n\
         [[sweep]]\nkernels = ['saxpy', 'copy', 'convolution']\nsizes = [4, 5204]\nwork_groups = 5\n\
         width = [4, 8, 16, 32, 64, 128]\nparams = { row = 96 }\n";
    (config.into(), 2 * 2 + 3 * 6 * 2)
}

fn further_kernels() -> (String, usize) {
    let config = format!(
        "[[sweep]]\nkernels = ['reduction', 'normalize', 'gather', 'flops', 'empty']\n{SIZES}\nwork_groups = ['auto', 3]\n\
         params = {{ stride = 7, intensity = ['1/16', 32] }}\n\
         [[sweep]]\nkernels = ['reduction', 'normalize', 'flops']\nsizes = 20804\nwidth = [4, 128]\nwork_groups = [1, 5]\n\
         [[sweep]]\nkernels = 'copy'\nsizes = 20804\nwidth = ['auto', 1]\nlayout = 'blocks'\n"
    );
    (config, 11 * 4 + 12 + 2)
}

/// Covers each count of stages in one pass, and two passes, with a batch that fills no whole work
/// group.
fn transforms() -> (String, usize) {
    let config = "[[sweep]]\nkernels = 'fft'\nsizes = '6K'\nparams = { length = 128, precision = ['single', 'double'], input = ['complex', 'real'] }\n\
        [[sweep]]\nkernels = 'fft'\nsizes = '32K'\nparams = { length = [512, 2048, 4096], input = ['complex', 'real'] }\nbuffers = 'use_host_ptr'\nalignment = 4\n";
    (config.into(), 4 + 6)
}

fn kernels_of_the_card() -> (String, usize) {
    let config = "[[sweep]]\nkernels = 'flops'\nsizes = [8, 5208]\nparams = { intensity = ['1/16', 8], type = ['double', 'int', 'int24', 'short', 'char'] }\n\
        [[sweep]]\nkernels = 'atomic_rate'\nsizes = 1100\nparams = { memory = ['global', 'local'] }\n\
        [[sweep]]\nkernels = 'image_bandwidth'\nsizes = '48K'\n\
        [[sweep]]\nkernels = 'pointer_chase'\nsizes = [128, 12800]\nscope = 'kernel'\n";
    (config.into(), 20 + 2 + 1 + 2)
}

fn under_oclgrind() -> Sandbox {
    let sandbox = Sandbox::new().drivers(&[oclgrind_library("liboclgrind-rt-icd.so").as_os_str()]);
    let log = sandbox.path("oclgrind.log");
    sandbox.env("OCLGRIND_LOG", log).env("OCLGRIND_DATA_RACES", "1")
}

/// Oclgrind exits with 0 whatever it finds, so its log is the verdict.
fn assert_clean_under_oclgrind(prelude: &str, (sweeps, cells): (String, usize)) {
    let sandbox = under_oclgrind();
    // A simulator on a busy machine is slow enough to look like a danger to a display.
    let rows =
        sandbox.run(&format!("{ONCE}max_launch = '1h'\ntimeout = '1h'\n{prelude}{sweeps}"), 0);
    assert_all_ok(&rows, cells);
    assert_has(rows[0].text("device"), "Oclgrind");
    assert_eq!(sandbox.read("oclgrind.log"), "");
}

#[test]
fn cpu_forms_are_clean_under_oclgrind() {
    assert_clean_under_oclgrind("", tuned_forms());
}

#[test]
fn gpu_forms_are_clean_under_oclgrind() {
    assert_clean_under_oclgrind(AS_GPU, tuned_forms());
}

#[test]
fn further_kernels_are_clean_under_oclgrind() {
    for class in ["", AS_GPU] {
        assert_clean_under_oclgrind(class, further_kernels());
    }
    assert_clean_under_oclgrind("", transforms());
}

#[test]
fn the_cards_kernels_are_clean_under_oclgrind() {
    assert_clean_under_oclgrind(AS_GPU, kernels_of_the_card());
}

#[test]
fn transforms_in_registers_are_right_and_take_one_launch() {
    let sweep = "[[sweep]]\nkernels = 'fft'\nsizes = '384K'\nparams = { length = [4096, 8192, 16384], input = ['complex', 'real'] }";
    let sandbox = Sandbox::new();
    assert_all_ok(&sandbox.run(&format!("{ONCE}{AS_GPU}{sweep}"), 0), 6);
    let visits = sandbox.visits();
    let forms = visits.iter().map(|visit| visit["outcome"]["measured"]["form"].as_str().unwrap());
    assert_eq!(forms.filter(|form| form.contains("-DTILE")).count(), 5);
}

#[test]
fn long_transforms_and_sums_are_right_on_pocl() {
    let sweep = "[[sweep]]\nkernels = 'fft'\nsizes = '16M'\nparams = { length = [16384, 1048576], precision = ['single', 'double'], input = ['complex', 'real'] }\n\
        [[sweep]]\nkernels = 'reduction'\nsizes = 40000012\nwork_groups = ['auto', 1]";
    assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{sweep}"), 0), 10);
}

#[test]
fn fixed_widths_are_clean_under_oclgrind() {
    assert_clean_under_oclgrind("", fixed_widths());
}

#[test]
fn oclgrinds_log_does_show_an_access_past_a_buffer() {
    let sandbox = under_oclgrind().layer("at=alloc,do=shrink,from=64");
    let sweep = "[[sweep]]\nkernels = 'copy'\nsizes = 64\nbuffers = 'copy_host_ptr'";
    sandbox.run(&format!("{ONCE}{sweep}"), 1);
    assert_has(&sandbox.read("oclgrind.log"), "Invalid write");
}

#[test]
fn cpu_forms_are_right_on_pocl_with_streaming_stores() {
    let (sweeps, cells) = tuned_forms();
    let sandbox = Sandbox::new().layer("lie=global_cache,value=0");
    assert_all_ok(&sandbox.run(&format!("{ONCE}{sweeps}"), 0), cells);
}

#[test]
fn fixed_widths_are_right_on_pocl() {
    let (sweeps, cells) = fixed_widths();
    assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{sweeps}"), 0), cells);
}

#[test]
fn both_tuned_forms_are_right_on_a_large_prime_count_with_the_largest_group() {
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'copy', 'convolution']\nsizes = 4000012\n\
        work_groups = ['auto', 1, 4096]\npasses = 3";
    for class in ["", AS_GPU] {
        assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{class}{sweep}"), 0), 9);
    }
}

#[test]
#[ignore = "needs 9 GiB of memory, and PoCL offers such buffers only with 16 GiB"]
fn kernels_are_right_beyond_4_gib() {
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'copy', 'convolution']\nsizes = 4299161612\n\
        buffers = 'alloc_host_ptr'\nscope = 'kernel'";
    assert_all_ok(&Sandbox::new().run(&format!("{ONCE}{sweep}"), 0), 3);
}
