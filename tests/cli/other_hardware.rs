//! PoCL poses as hardware that is not at hand, with what that hardware's drivers say and refuse.

use itertools::Itertools;

use crate::custom_kernels::{ARGS, SCALE, config, with_source};
use crate::support::*;

const GPU: &str = "lie=device_type,value=4";
const AMD: &str = "lie=platform_name,value=AMD Accelerated Parallel Processing;\
    lie=vendor_id,value=4098;lie=driver_version,value=3581.0 (HSA1.1)";
const AMD_GROUPS: &str = "lie=max_work_group,value=256;lie=kernel_work_group,value=256;\
    lie=max_declared_work_group,value=1024";
const OPENCL_1_1: &str = "lie=device_version,value=OpenCL 1.1 Mesa";

/// The main job, with one small size in place of its own.
fn main_job() -> String {
    let reduced = |line| if str::starts_with(line, "sizes") { "sizes = '64K'" } else { line };
    let config = include_str!("../../configs/apu.toml").lines().map(reduced).join("\n");
    config.replace("[measure]\nrounds = 6", ONCE)
}

#[test]
fn an_apu_under_old_rocm_is_set_against_a_discrete_gpu() {
    let sandbox = Sandbox::new().env("POCL_DEVICES", "pthread pthread").layer(&format!(
        "{GPU};{AMD};lie=unified_memory,value=0;\
         lie=device_name,device=0,value=gfx1035;lie=device_name,device=1,value=gfx1032"
    ));
    sandbox.run(&main_job(), 0);
    assert_has(&sandbox.read("out/summary.md"), "## Integrated against discrete");
    assert_has(&sandbox.read("out/report.html"), "<h3>Integrated against discrete<");
    let devices = &sandbox.json("out/run.json")["devices"];
    let kind =
        |index: usize| format!("{} {}", devices[index]["class"], devices[index]["unified_memory"]);
    assert_eq!([kind(0), kind(1)], ["\"integrated\" true", "\"discrete\" false"]);
}

#[test]
fn a_corrected_class_corrects_shared_memory_and_the_sensor() {
    let device = |class: &str| {
        let sandbox = Sandbox::new().layer("lie=device_type,value=8;lie=unified_memory,value=0");
        sandbox.run(
            &format!(
                "{ONCE}[device.all]\nclass = '{class}'\n[[sweep]]\nkernels = 'copy'\nsizes = 4"
            ),
            0,
        );
        sandbox.json("out/run.json")["devices"][0].clone()
    };
    let [integrated, discrete] = ["integrated", "discrete"].map(device);
    assert_eq!([&integrated["unified_memory"], &discrete["unified_memory"]], [true, false]);
    // RAPL is named whether it can be read here or not.
    assert_has(&integrated["sensors"].to_string(), "RAPL");
    assert_has(&discrete["sensors"].to_string(), "no PCI address");
}

#[test]
fn on_amd_a_built_in_kernel_gets_groups_of_over_256_items() {
    let sandbox = Sandbox::new().layer(&format!("{GPU};{AMD};{AMD_GROUPS}"));
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'convolution', 'reduction']\nsizes = '64K'\nwork_groups = [256, 1024, 2048]";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "ok", "skipped"].repeat(3));
    assert_has(rows[2].text("reason"), "1024 items (CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD)");
}

#[test]
fn on_amd_a_custom_kernel_is_told_to_declare_a_large_group() {
    let sandbox = with_source(SCALE).layer(&format!("{GPU};{AMD};{AMD_GROUPS}"));
    let rows = sandbox.run(&config(ARGS, "work_groups = [256, 512]"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "refused"]);
    assert_has(rows[1].text("reason"), "reqd_work_group_size");
}

#[test]
fn on_mali_an_automatic_group_fits_the_kernels_own_limit() {
    // A Mali answers a group that is too large with CL_OUT_OF_RESOURCES.
    let sandbox = Sandbox::new().layer(&format!(
        "{GPU};lie=max_work_group,value=256;lie=kernel_work_group,value=64,code=5"
    ));
    let sweep = "[[sweep]]\nkernels = ['saxpy', 'convolution', 'reduction']\nsizes = '256K'\nwork_groups = ['auto', 128]";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "refused"].repeat(3));

    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    let transforms = "[[sweep]]\nkernels = 'fft'\nsizes = '256K'\nparams = { length = [128, 1024, 16384], input = ['complex', 'real'] }";
    assert_all_ok(&sandbox.run(&format!("{ONCE}{transforms}"), 0), 6);
}

#[test]
fn the_main_job_runs_on_opencl_1_1() {
    let rows = Sandbox::new().layer(&format!("{GPU};{OPENCL_1_1}")).run(&main_job(), 0);
    let (skipped, measured): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|row| row.text("buffer") == "persistent");
    assert_eq!(skipped.len(), 3);
    assert_all_ok(&measured, 29);
}

#[test]
fn on_opencl_1_1_every_kernel_runs_and_newer_flags_are_skipped() {
    let sweep = "[[sweep]]\nkernels = ['reduction', 'fft', 'normalize', 'gather', 'copy_buffer']\nsizes = '64K'\naccess_flags = [false, true]";
    let rows = Sandbox::new().layer(OPENCL_1_1).run(&format!("{ONCE}{sweep}"), 0);
    assert_eq!(column(&rows, "status"), ["ok", "skipped"].repeat(5));
    assert_all_ok(&with_source(SCALE).layer(OPENCL_1_1).run(&config(ARGS, ""), 0), 1);
}

#[test]
fn a_limit_that_the_driver_understates_can_be_raised() {
    let statuses = |lines: &str| {
        let sandbox = Sandbox::new()
            .layer("lie=max_allocation,value=1048576;lie=global_memory,value=3145728");
        let sweep = "[[sweep]]\nkernels = 'copy'\nsizes = ['1M', '1280K', '2M']";
        column(&sandbox.run(&format!("{ONCE}[device.all]\n{lines}\n{sweep}"), 0), "status")
            .join(" ")
    };
    assert_eq!(statuses(""), "ok skipped skipped");
    assert_eq!(statuses("max_allocation = '2M'"), "ok ok skipped");
    assert_eq!(statuses("max_allocation = '2M'\nglobal_memory = '8M'"), "ok ok ok");
}

#[test]
fn it_does_not_compile_for_32_bit_windows() {
    let compile = |bits: u32| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/os/unsupported.rs");
        let arguments = [
            source,
            "--crate-type=lib",
            "--emit=metadata",
            "-Aexplicit_builtin_cfgs_in_flags",
            "--cfg=windows",
        ];
        let sandbox = Sandbox::new();
        let mut rustc = sandbox.program("rustc", &arguments);
        Output::from(rustc.arg(format!("--cfg=target_pointer_width=\"{bits}\"")).output().unwrap())
    };
    assert_has(&compile(32).expect(1).stderr, "needs 64-bit Windows");
    compile(64).expect(0);
}
