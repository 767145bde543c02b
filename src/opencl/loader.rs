//! The OpenCL library's names on each system, and what to install where it or a driver is missing.

use std::env::{self, consts::OS};
use std::error::Error as _;
use std::process::Command;

use itertools::Itertools;

/// cl3 tries the libraries that this lists, with semicolons between them, before the usual one.
const LIBRARIES_VARIABLE: &str = "OPENCL_DYLIB_PATH";

/// Android has no loader, and nor have many boards with a Mali. There the driver's own library serves.
fn library_names(system: &str) -> &'static [&'static str] {
    match system {
        "windows" => &["OpenCL.dll"],
        "macos" => &["/System/Library/Frameworks/OpenCL.framework/OpenCL"],
        _ => &["libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so", "libmali.so"],
    }
}

/// Makes a worker look for the library under each of its names, after any that the user gave.
pub fn name_libraries(worker: &mut Command) {
    let given = env::var(LIBRARIES_VARIABLE).unwrap_or_default();
    let names = given.split(';').chain(library_names(OS).iter().copied());
    worker.env(LIBRARIES_VARIABLE, names.filter(|name| !name.is_empty()).unique().join(";"));
}

/// cl3 keeps only its last error, so each name is tried again for the system's own words.
pub(super) fn explain_missing_library() -> String {
    let failure = |name: &str| {
        // SAFETY: cl3 has just tried the same library.
        let error = unsafe { libloading::Library::new(name) }.err()?;
        Some(match error.source() {
            Some(cause) => format!("\n  {name}: {cause}"),
            None => format!("\n  {error}"),
        })
    };
    let tried = env::var(LIBRARIES_VARIABLE).unwrap_or_default();
    let failures = tried.split(';').filter_map(failure).join("");
    format!("no OpenCL loader can be opened:{failures}\n{}", advice(OS))
}

/// Says how to get OpenCL on the system.
pub fn advice(system: &str) -> &'static str {
    match system {
        "windows" => {
            "Install the graphics driver from the GPU's maker, which includes OpenCL. The one from Windows Update may lack it."
        }
        "macos" => "macOS includes OpenCL, but a virtual machine may offer no device.",
        "android" => {
            "Android keeps the GPU's library in /vendor/lib64 or /vendor/lib64/egl. Add those folders to LD_LIBRARY_PATH, \
             or name the library in OPENCL_DYLIB_PATH. Some phones have no OpenCL."
        }
        _ => {
            "Install your GPU's driver with its OpenCL part. On Debian or Ubuntu, `sudo apt install ocl-icd-libopencl1` and:
  NVIDIA  nvidia-opencl-icd (part of nvidia-driver-* on Ubuntu)
  AMD     rocm-opencl-icd, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi
  Intel   intel-opencl-icd
  CPU     pocl-opencl-icd"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_linux_is_told_to_use_apt() {
        for (system, part) in [("windows", "Windows"), ("macos", "macOS"), ("android", "/vendor")] {
            assert!(advice(system).contains(part) && !advice(system).contains("apt"), "{system}");
        }
        assert!(advice("linux").contains("apt install"));
    }
}
