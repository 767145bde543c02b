//! Lies about the platform, the device, its kernels and its event timer.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::rules::{Rule, lie_about, lie_about_device};
use crate::{answer, beneath};

pub fn intercept(table: &mut cl_icd_dispatch) {
    table.clGetPlatformInfo = Some(platform_info);
    table.clGetDeviceInfo = Some(device_info);
    table.clGetKernelWorkGroupInfo = Some(work_group_info);
    table.clGetEventProfilingInfo = Some(event_time);
}

fn as_text(rule: &Rule) -> Vec<u8> {
    format!("{}\0", rule.text("value")).into()
}

fn index_in_platform(device: cl_device_id) -> u64 {
    let mut platform: cl_platform_id = null_mut();
    let mut devices = [null_mut(); 8];
    beneath!(clGetDeviceInfo(
        device,
        CL_DEVICE_PLATFORM,
        8,
        (&raw mut platform).cast(),
        null_mut()
    ));
    beneath!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices.as_mut_ptr(), null_mut()));
    devices.iter().position(|&listed| listed == device).unwrap() as u64
}

extern "C" fn platform_info(
    platform: cl_platform_id,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    match lie_about("platform_name").map(as_text).filter(|_| name == CL_PLATFORM_NAME) {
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
    let about = |subject| lie_about_device(subject, || index_in_platform(device));
    let text = |subject| about(subject).map(as_text);
    let number = |subject| Some(about(subject)?.number("value")?.to_ne_bytes().into());
    let word = |subject| Some((about(subject)?.number("value")? as u32).to_ne_bytes().into());
    let lie = match name {
        CL_DEVICE_VENDOR_ID => word("vendor_id"),
        CL_DEVICE_HOST_UNIFIED_MEMORY => word("unified_memory"),
        CL_DEVICE_VERSION => text("device_version"),
        CL_DEVICE_EXTENSIONS => text("extensions"),
        CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD => number("max_declared_work_group"),
        CL_DEVICE_NAME => text("device_name"),
        CL_DEVICE_VENDOR => text("vendor"),
        CL_DEVICE_PCI_BUS_INFO_KHR => about("pci_bus").and_then(|rule| {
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

/// Returns the most items that the kernel's work group may have. As on AMD's drivers, a kernel that
/// declares its group may have that.
pub fn kernel_work_group(kernel: cl_kernel) -> Option<usize> {
    let limit = lie_about("kernel_work_group")?.number("value")? as usize;
    let mut declared = [0usize; 3];
    if lie_about("max_declared_work_group").is_some() {
        beneath!(clGetKernelWorkGroupInfo(
            kernel,
            null_mut(),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
            size_of_val(&declared),
            declared.as_mut_ptr().cast(),
            null_mut()
        ));
    }
    Some(limit.max(declared.iter().product()))
}

extern "C" fn work_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> i32 {
    match kernel_work_group(kernel).filter(|_| name == CL_KERNEL_WORK_GROUP_SIZE) {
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
    let code =
        beneath!(clGetEventProfilingInfo(event, name, 8, (&raw mut time).cast(), null_mut()));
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
