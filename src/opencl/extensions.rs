//! Functions that a platform hands out by name.

use std::ffi::{CStr, c_void};

use cl3::ext::{
    clDeviceMemAllocINTEL_t, clEnqueueMemcpyINTEL_t, clHostMemAllocINTEL_t,
    clMemBlockingFreeINTEL_t, clSetKernelArgMemPointerINTEL_t, clSharedMemAllocINTEL_t,
};
use opencl3::platform::Platform;
use opencl3::types::{cl_context, cl_int, cl_mem};

use super::{Error, Result};

type CreateBufferNv = Option<
    unsafe extern "system" fn(cl_context, u64, u64, usize, *mut c_void, *mut cl_int) -> cl_mem,
>;

/// cl3 0.13's own wrappers for unified shared memory do not work, so these are called directly.
#[derive(Default)]
pub struct Extensions {
    pub create_buffer_nv: CreateBufferNv,
    pub usm_host: clHostMemAllocINTEL_t,
    pub usm_shared: clSharedMemAllocINTEL_t,
    pub usm_device: clDeviceMemAllocINTEL_t,
    pub usm_free: clMemBlockingFreeINTEL_t,
    pub usm_argument: clSetKernelArgMemPointerINTEL_t,
    pub usm_copy: clEnqueueMemcpyINTEL_t,
}

impl Extensions {
    pub fn of(platform: &Platform) -> Self {
        // SAFETY: each field is an optional function with the signature that its name has.
        unsafe {
            Self {
                create_buffer_nv: find(platform, c"clCreateBufferNV"),
                usm_host: find(platform, c"clHostMemAllocINTEL"),
                usm_shared: find(platform, c"clSharedMemAllocINTEL"),
                usm_device: find(platform, c"clDeviceMemAllocINTEL"),
                usm_free: find(platform, c"clMemBlockingFreeINTEL"),
                usm_argument: find(platform, c"clSetKernelArgMemPointerINTEL"),
                usm_copy: find(platform, c"clEnqueueMemcpyINTEL"),
            }
        }
    }
}

/// # Safety
/// `Function` must be a pointer to a function with the signature of `name`.
unsafe fn find<Function>(platform: &Platform, name: &CStr) -> Option<Function> {
    let library = cl3::load_library().as_ref().ok()?;
    let address = library.clGetExtensionFunctionAddressForPlatform(platform.id(), name.as_ptr())?;
    // SAFETY: the caller vouches for the type.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}

pub fn required<Function>(function: Option<Function>) -> Result<Function> {
    function.ok_or_else(|| {
        Error::Unavailable("the driver lacks a function of an extension that it announces".into())
    })
}
