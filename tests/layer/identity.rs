//! Lies about the platform, the device, its kernels and its event timer.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::rules::lie_about;
use crate::{answer, beneath};

pub fn intercept(table: &mut cl_icd_dispatch) {
    table.clGetPlatformInfo = Some(platform_info);
    table.clGetDeviceInfo = Some(device_info);
    table.clGetKernelWorkGroupInfo = Some(work_group_info);
    table.clGetEventProfilingInfo = Some(event_time);
}

fn text(subject: &str) -> Option<Vec<u8>> {
    Some(format!("{}\0", lie_about(subject)?.text("value")).into())
}

fn number(subject: &str) -> Option<Vec<u8>> {
    Some(lie_about(subject)?.number("value")?.to_ne_bytes().into())
}

extern "C" fn platform_info(
    platform: cl_platform_id,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    match text("platform_name").filter(|_| name == CL_PLATFORM_NAME) {
        Some(lie) => answer(&lie, room, value, size),
        None => beneath!(clGetPlatformInfo(platform, name, room, value, size)),
    }
}

extern "C" fn device_info(
    device: cl_device_id,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    let lie = match name {
        CL_DEVICE_NAME => text("device_name"),
        CL_DEVICE_VENDOR => text("vendor"),
        CL_DEVICE_PCI_BUS_INFO_KHR => lie_about("pci_bus").and_then(|rule| {
            Some([0, rule.number("value")? as u32, 0, 0].map(u32::to_ne_bytes).concat())
        }),
        CL_DRIVER_VERSION => text("driver_version"),
        CL_DEVICE_TYPE => number("device_type"),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => number("max_allocation"),
        CL_DEVICE_GLOBAL_MEM_SIZE => number("global_memory"),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => number("max_work_group"),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => number("global_cache"),
        _ => None,
    };
    match lie {
        Some(lie) => answer(&lie, room, value, size),
        None => beneath!(clGetDeviceInfo(device, name, room, value, size)),
    }
}

/// No kernel may have a larger work group than this.
pub fn kernel_work_group() -> Option<usize> {
    Some(lie_about("kernel_work_group")?.number("value")? as usize)
}

extern "C" fn work_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    match kernel_work_group().filter(|_| name == CL_KERNEL_WORK_GROUP_SIZE) {
        Some(limit) => answer(&limit.to_ne_bytes(), room, value, size),
        None => beneath!(clGetKernelWorkGroupInfo(kernel, device, name, room, value, size)),
    }
}

extern "C" fn event_time(
    event: cl_event,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    let mut time = 0u64;
    let code = beneath!(clGetEventProfilingInfo(
        event,
        name,
        8,
        (&raw mut time).cast(),
        std::ptr::null_mut()
    ));
    let told = match lie_about("events").map(|rule| rule.text("value")) {
        None => time,
        Some("zero") => 0,
        Some("constant") => u64::from(name) * 1000,
        Some("reversed") => u64::MAX - time,
        Some("tiny") => time / 42,
        Some(other) => panic!("no such lie: {other}"),
    };
    if code == CL_SUCCESS { answer(&told.to_ne_bytes(), room, value, size) } else { code }
}
