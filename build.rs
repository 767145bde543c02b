//! Compiles the hook, so that the binary can carry it. `cargo install` installs nothing but executables.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=hook");
    println!("cargo::rerun-if-changed=src/opencl/relay.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let library = Path::new(&variable("OUT_DIR")).join("hook");
    let target = variable("TARGET");
    // A check for another system has no linker for it, and makes no binary.
    if target != variable("HOST") && variable("RUSTC_WORKSPACE_WRAPPER").contains("clippy") {
        return fs::write(library, []).expect("the build's folder is writable");
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "hook/lib.rs",
        "--crate-name=clsweep_hook",
        "--crate-type=cdylib",
        "--edition=2024",
    ]);
    rustc.args(["-Copt-level=3", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "--target", &target]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc.arg("-o").arg(library).status().expect("cargo names a compiler");
    assert!(status.success(), "the hook does not compile");
}
