//! Faults in mapping: an unmap that fails, and a zero-copy buffer whose host side is never brought up
//! to date, as without a cache flush.

use std::ffi::c_void;
use std::sync::Mutex;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::beneath;
use crate::commands::{Effect, size_and_flags, strike};

/// This holds what the host saw first, and the true address of the mapping that it stands in for.
static STALE: Mutex<(Vec<u8>, usize)> = Mutex::new((Vec::new(), 0));

/// This holds the address of a mapping whose unmap failed.
static STILL_MAPPED: Mutex<Option<usize>> = Mutex::new(None);

/// A driver may use that memory for as long as it likes, and this crashes if it has been freed.
pub fn read_what_is_still_mapped() {
    if let Some(address) = *STILL_MAPPED.lock().unwrap() {
        // SAFETY: the memory is mapped, unless the application has the fault that this looks for.
        unsafe { (address as *const u8).read_volatile() };
        crate::log("read what is still mapped");
    }
}

pub fn intercept(table: &mut cl_icd_dispatch) {
    table.clEnqueueMapBuffer = Some(map);
    table.clEnqueueSVMMap = Some(map_shared);
    table.clEnqueueUnmapMemObject = Some(unmap);
}

extern "C" fn map(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocks: u32,
    access: u64,
    offset: usize,
    size: usize,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
    code: *mut i32,
) -> *mut c_void {
    crate::version::demand_1_2(access == CL_MAP_WRITE_INVALIDATE_REGION);
    crate::log(&format!("map blocks={blocks}"));
    let address = beneath!(clEnqueueMapBuffer(
        queue, buffer, blocks, access, offset, size, waits, wait_list, event, code
    ));
    if access != CL_MAP_READ
        || !matches!(strike("map", size, size_and_flags(buffer).1), Effect::Stale)
    {
        return address;
    }
    let (seen, real) = &mut *STALE.lock().unwrap();
    if seen.len() != size {
        // SAFETY: the map blocked, and has `size` bytes.
        *seen = unsafe { std::slice::from_raw_parts(address.cast(), size) }.to_vec();
    }
    *real = address as usize;
    seen.as_mut_ptr().cast()
}

extern "C" fn unmap(
    queue: cl_command_queue,
    buffer: cl_mem,
    address: *mut c_void,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    let (size, flags) = size_and_flags(buffer);
    if let Effect::Fail(code) = strike("unmap", size, flags) {
        *STILL_MAPPED.lock().unwrap() = Some(address as usize);
        return code;
    }
    let (seen, real) = &*STALE.lock().unwrap();
    let address =
        if std::ptr::eq(address.cast(), seen.as_ptr()) { *real as *mut c_void } else { address };
    beneath!(clEnqueueUnmapMemObject(queue, buffer, address, waits, wait_list, event))
}

extern "C" fn map_shared(
    queue: cl_command_queue,
    blocks: u32,
    access: u64,
    address: *mut c_void,
    size: usize,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    crate::log(&format!("svm_map queue={}", queue as usize));
    beneath!(clEnqueueSVMMap(queue, blocks, access, address, size, waits, wait_list, event))
}
