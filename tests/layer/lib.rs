//! An OpenCL loader layer that plants faults, delays and false identities beneath the real binary.
//! Name it in `OPENCL_LAYERS`, give it [rules](rules) in `LAYER_RULES`, and name a file for its
//! record of calls in `LAYER_LOG`. Named in an `.icd` file instead, it is a driver without devices,
//! to which the rules for `at=listing` apply.

mod commands;
mod identity;
mod mapping;
mod nvml;
mod rules;
mod version;

use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

static BENEATH: OnceLock<cl_icd_dispatch> = OnceLock::new();

/// Calls the next layer, or the driver.
macro_rules! beneath {
    ($function:ident($($argument:expr),*)) => {{
        let function = $crate::BENEATH.get().unwrap().$function.unwrap();
        // SAFETY: the arguments are the application's own, or made here to the same contract.
        unsafe { function($($argument),*) }
    }};
}

use beneath;

fn log(line: &str) {
    if let Some(path) = std::env::var_os("LAYER_LOG") {
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }
}

/// Answers a `clGet…Info` query.
fn answer(bytes: &[u8], room: usize, value: *mut c_void, size: *mut usize) -> i32 {
    if !value.is_null() && room < bytes.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: each pointer is null or the caller's, and `value` has room.
    unsafe {
        if !value.is_null() {
            value.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
        }
        if !size.is_null() {
            *size = bytes.len();
        }
    }
    CL_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn clGetLayerInfo(name: u32, room: usize, value: *mut c_void, size: *mut usize) -> i32 {
    match name {
        CL_LAYER_API_VERSION => answer(&CL_LAYER_API_VERSION_100.to_ne_bytes(), room, value, size),
        _ => CL_INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
extern "C" fn clInitLayer(
    entries: u32,
    target: *const cl_icd_dispatch,
    layer_entries: *mut u32,
    layer_table: *mut *const cl_icd_dispatch,
) -> i32 {
    let entries = (entries as usize).min(size_of::<cl_icd_dispatch>() / size_of::<usize>());
    // SAFETY: the table is all optional function pointers, and the loader's has `entries` of them.
    let mut table = unsafe {
        let mut table: cl_icd_dispatch = std::mem::zeroed();
        (&raw mut table).cast::<usize>().copy_from(target.cast(), entries);
        table
    };
    BENEATH.get_or_init(|| table);
    commands::intercept(&mut table);
    identity::intercept(&mut table);
    mapping::intercept(&mut table);
    version::intercept(&mut table);
    // SAFETY: the loader passes pointers to write through.
    unsafe {
        *layer_entries = entries as u32;
        *layer_table = Box::leak(Box::new(table));
    }
    log("loaded");
    CL_SUCCESS
}

/// A loader asks this of a driver first.
#[unsafe(no_mangle)]
extern "C" fn clGetExtensionFunctionAddress(_name: *const c_void) -> *mut c_void {
    commands::strike("listing", 0, 0);
    std::ptr::null_mut()
}
