//! With `lie=device_version,value=OpenCL 1.1`, kernels are built as OpenCL C 1.1, and whatever came
//! with OpenCL 1.2 crashes.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute_copy;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::beneath;
use crate::rules::lie_about;

fn is_1_1() -> bool {
    lie_about("device_version").is_some_and(|rule| rule.text("value").starts_with("OpenCL 1.1"))
}

pub fn demand_1_2(is_needed: bool) {
    assert!(!(is_needed && is_1_1()), "this needs OpenCL 1.2");
}

pub fn intercept(table: &mut cl_icd_dispatch) {
    if is_1_1() {
        table.clBuildProgram = Some(build);
        remove(&mut table.clEnqueueFillBuffer);
        remove(&mut table.clEnqueueMarkerWithWaitList);
        remove(&mut table.clEnqueueBarrierWithWaitList);
        remove(&mut table.clEnqueueMigrateMemObjects);
        remove(&mut table.clGetKernelArgInfo);
        remove(&mut table.clGetExtensionFunctionAddressForPlatform);
        remove(&mut table.clCreateCommandQueueWithProperties);
    }
}

/// The loader would pass over an empty entry.
fn remove<Function>(entry: &mut Option<Function>) {
    extern "C" fn missing() {
        demand_1_2(true);
    }
    // SAFETY: the entry is a C function pointer, and `missing` reads no argument and never returns.
    *entry = Some(unsafe { transmute_copy(&(missing as extern "C" fn())) });
}

extern "C" fn build(
    program: cl_program,
    count: u32,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)>,
    data: *mut c_void,
) -> i32 {
    // SAFETY: clsweep always passes a C string.
    let options = unsafe { CStr::from_ptr(options) }.to_string_lossy();
    demand_1_2(options.contains("-cl-kernel-arg-info"));
    let options = CString::new(format!("{options} -cl-std=CL1.1")).unwrap();
    beneath!(clBuildProgram(program, count, devices, options.as_ptr(), notify, data))
}
