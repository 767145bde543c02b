//! Finding the OpenCL library, and keeping a broken driver from the others under each loader.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::*;

const SWEEP: &str = "[[sweep]]\nkernels = 'copy'\nsizes = 4096\n";
const LIBRARY_NAMES: [&str; 4] =
    ["libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so", "libmali.so"];

pub fn beside_a_stub_driver(rules: &str) -> Sandbox {
    Sandbox::new().drivers(&[LAYER.as_os_str(), "libpocl.so.2".as_ref()]).env("LAYER_RULES", rules)
}

/// The dynamic linker gives up at a file of the name that is no library.
fn without_libraries(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    names.iter().for_each(|name| sandbox.write(name, ""));
    let folder = sandbox.path("");
    sandbox.env("LD_LIBRARY_PATH", folder)
}

#[test]
fn no_loader_gives_the_systems_own_error_and_says_what_to_install() {
    let message = without_libraries(&LIBRARY_NAMES).clsweep(&["run"]).expect(2).stderr;
    assert_has(&message, "no OpenCL loader");
    assert_has(&message, "libOpenCL.so.1: file too short");
    assert_has(&message, "apt install ocl-icd-libopencl1");
}

#[test]
fn the_library_is_found_under_each_name_that_android_gives_it() {
    let architecture = std::env::consts::ARCH;
    let folders =
        [format!("/usr/lib/{architecture}-linux-gnu"), "/usr/lib64".into(), "/usr/lib".into()];
    let mut loaders = folders.iter().map(|folder| Path::new(folder).join("libOpenCL.so.1"));
    let loader = loaders.find(|path| path.exists()).unwrap();
    for index in 1..LIBRARY_NAMES.len() {
        let sandbox = without_libraries(&LIBRARY_NAMES[..index]);
        symlink(&loader, sandbox.path(LIBRARY_NAMES[index])).unwrap();
        assert_has(&sandbox.clsweep(&["devices"]).expect(0).stdout, "Portable Computing Language");
    }
}

fn assert_that_a_broken_driver_is_left_out(under_loader: impl Fn(Sandbox) -> Sandbox) {
    let timeout = Sandbox::new().timeout_for(&format!("{ONCE}{SWEEP}"));
    for (fault, how) in
        [("crash", "SIGABRT"), ("exit", "exit status"), ("hang", "no answer within")]
    {
        let sandbox = under_loader(beside_a_stub_driver(&format!("at=listing,do={fault}")));
        assert_all_ok(&sandbox.run(&format!("{ONCE}{timeout}{SWEEP}"), 0), 1);
        let warnings = sandbox.json("out/run.json")["warnings"].to_string();
        assert_has(&warnings, "the driver libfault_layer.so (0.icd) is left out");
        assert_has(&warnings, how);
    }
    let alone =
        under_loader(beside_a_stub_driver("at=listing,do=crash")).drivers(&[LAYER.as_os_str()]);
    assert_has(
        &alone.clsweep(&["devices"]).expect(2).stderr,
        "libfault_layer.so (0.icd) is left out",
    );
}

#[test]
fn a_driver_that_cannot_list_its_devices_is_named_and_the_others_work() {
    assert_that_a_broken_driver_is_left_out(|sandbox| sandbox);
}

#[test]
#[ignore = "needs the loader of NVIDIA's CUDA toolkit in CUDA_LOADER, which .ci/run installs"]
fn extra_under_cudas_loader_too_a_broken_driver_costs_only_its_own_devices() {
    let loader = std::env::var_os("CUDA_LOADER").expect("CUDA_LOADER is not set");
    let folder = Path::new(&loader).parent().unwrap();
    assert!(folder.join("libOpenCL.so.1").exists());
    let under_loader = |sandbox: Sandbox| sandbox.env("LD_LIBRARY_PATH", folder);
    assert_that_a_broken_driver_is_left_out(under_loader);
    let without_drivers = under_loader(Sandbox::new().drivers(&[]));
    assert_has(&without_drivers.clsweep(&["devices"]).expect(2).stderr, "no platform");
}
