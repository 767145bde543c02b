//! Creates and frees each kind of device memory.

use std::ffi::c_void;
use std::ptr::null;

use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_SUCCESS};
use opencl3::memory::{CL_MEM_READ_WRITE, CL_MEM_SVM_FINE_GRAIN_BUFFER};

use super::extensions::required;
use super::{Context, During, Image, MemFlags, Result, checked};
use crate::model::buffer::Memory;
use crate::model::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Allocation {
    pub size: Bytes,
    pub(super) memory: Memory,
    pub(super) flags: MemFlags,
    pub(super) nv_flags: Option<u64>,
    pub(super) image: Option<Image>,
}

impl Allocation {
    pub fn plain(size: Bytes) -> Self {
        Self { size, memory: Memory::Buffer, flags: MemFlags::NONE, nv_flags: None, image: None }
    }

    /// The image must have the allocation's size.
    pub fn as_image(self, image: Option<Image>) -> Self {
        Self { image, ..self }
    }

    pub fn copies_at_creation(&self) -> bool {
        self.flags.has_any(MemFlags::COPY_HOST_PTR)
    }

    pub fn wraps_array(&self) -> bool {
        self.flags.has_any(MemFlags::USE_HOST_PTR)
    }

    /// Returns a `cl_mem`, or the address of shared memory, of `size` bytes.
    ///
    /// # Safety
    /// `host` must be what the flags demand of it.
    pub(super) unsafe fn create(
        &self,
        context: &Context,
        size: usize,
        host: *mut c_void,
    ) -> Result<*mut c_void> {
        if let Some(image) = self.image {
            // SAFETY: the caller vouches for `host`.
            return unsafe { image.create(context, self.flags.0, host) };
        }
        let raw = context.handle.get();
        let device = context.device.id();
        let functions = &context.extensions;
        let mut code = CL_SUCCESS;
        // SAFETY: the caller vouches for `host`. An alignment of 0 is that of the largest type.
        let (handle, call) = unsafe {
            match (self.memory, self.nv_flags) {
                (Memory::Buffer, None) => {
                    return cl3::memory::create_buffer(raw, self.flags.0, size, host)
                        .during("clCreateBuffer");
                }
                (Memory::Buffer, Some(nv_flags)) => (
                    required(functions.create_buffer_nv)?(
                        raw,
                        self.flags.0,
                        nv_flags,
                        size,
                        host,
                        &mut code,
                    ),
                    "clCreateBufferNV",
                ),
                (Memory::SvmCoarse | Memory::SvmFine, _) => {
                    let grain = if self.memory == Memory::SvmFine {
                        CL_MEM_SVM_FINE_GRAIN_BUFFER
                    } else {
                        0
                    };
                    // It has no error code of its own.
                    let address = cl3::memory::svm_alloc(raw, CL_MEM_READ_WRITE | grain, size, 0);
                    return address
                        .map_err(|_| CL_MEM_OBJECT_ALLOCATION_FAILURE)
                        .during("clSVMAlloc");
                }
                (Memory::UsmHost, _) => (
                    required(functions.usm_host)?(raw, null(), size, 0, &mut code),
                    "clHostMemAllocINTEL",
                ),
                (Memory::UsmShared, _) => (
                    required(functions.usm_shared)?(raw, device, null(), size, 0, &mut code),
                    "clSharedMemAllocINTEL",
                ),
                (Memory::UsmDevice, _) => (
                    required(functions.usm_device)?(raw, device, null(), size, 0, &mut code),
                    "clDeviceMemAllocINTEL",
                ),
            }
        };
        checked(code, call)?;
        if handle.is_null() {
            return Err(CL_MEM_OBJECT_ALLOCATION_FAILURE).during(call);
        }
        Ok(handle)
    }
}

/// # Safety
/// `handle` must come from [`Allocation::create`] with this kind, and have no other owner or user.
pub(super) unsafe fn free(context: &Context, memory: Memory, handle: *mut c_void) -> Result<()> {
    let raw = context.handle.get();
    // SAFETY: the caller vouches for `handle`.
    unsafe {
        match memory {
            Memory::Buffer => cl3::memory::release_mem_object(handle).during("clReleaseMemObject"),
            Memory::SvmCoarse | Memory::SvmFine => {
                cl3::memory::svm_free(raw, handle).during("clSVMFree")
            }
            _ => checked(
                required(context.extensions.usm_free)?(raw, handle),
                "clMemBlockingFreeINTEL",
            ),
        }
    }
}
