//! A buffer of floats, with the host memory behind it and its mapping.

use std::ffi::c_void;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use cl3::command_queue::{enqueue_map_buffer, enqueue_unmap_mem_object};
use opencl3::error_codes::{CL_MAP_FAILURE, CL_SUCCESS};
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_ALLOC_HOST_PTR,
    CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR,
};
use opencl3::types::{CL_BLOCKING, cl_mem};

use super::host_memory::HeapBlock;
use super::{Context, During, Error, Event, Queue, Result};
use crate::model::units::Bytes;

/// Intel's GPUs copy a USE_HOST_PTR buffer whose size is no multiple of a cache line.
const ZERO_COPY_MULTIPLE: usize = 64;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub size: Bytes,
    pub flags: u64,
    pub nv_flags: Option<u64>,
    /// Of the memory allocated for USE_HOST_PTR.
    pub host_alignment: Bytes,
}

impl Allocation {
    pub fn plain(size: Bytes) -> Self {
        Self { size, flags: 0, nv_flags: None, host_alignment: Bytes::PAGE }
    }

    pub fn copies_at_creation(&self) -> bool {
        self.flags & CL_MEM_COPY_HOST_PTR != 0
    }
}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// The old contents are not wanted, so the driver need not fetch them.
    Overwrite,
    ReadWrite,
}

pub struct Buffer {
    pub(super) handle: cl_mem,
    pub(super) size: usize,
    mapping: Option<NonNull<f32>>,
    queue: Arc<Queue>,
    /// Freed after the buffer is released, as fields drop after `Drop::drop`.
    _backing: Option<HeapBlock>,
}

// SAFETY: OpenCL's calls on buffers are thread-safe, and the mapping is reached only by `&mut`.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `contents` is for COPY_HOST_PTR; the driver refuses the one without the other.
    pub fn new(
        context: &Context,
        allocation: &Allocation,
        contents: Option<&[f32]>,
    ) -> Result<Self> {
        let (size, flags) = (allocation.size.as_usize(), allocation.flags);
        assert!(contents.is_none_or(|contents| size_of_val(contents) == size));
        let padded = size.next_multiple_of(ZERO_COPY_MULTIPLE);
        let backing = (flags & CL_MEM_USE_HOST_PTR != 0)
            .then(|| HeapBlock::new(padded, allocation.host_alignment))
            .transpose()?;
        let (created_size, host) = match (&backing, contents) {
            (Some(block), _) => (padded, block.address()),
            (_, Some(contents)) => (size, contents.as_ptr().cast_mut().cast()),
            _ => (size, null_mut()),
        };
        // SAFETY: `host` is null, or has `created_size` bytes: contents, which the driver only reads
        // during the call, or the backing, which outlives the buffer.
        let handle = unsafe { create(context, allocation, created_size, host) }?;
        Ok(Self { handle, size, mapping: None, queue: context.queue.clone(), _backing: backing })
    }

    /// Pinned host memory, the portable way: an ALLOC_HOST_PTR buffer that stays mapped.
    pub fn pinned(context: &Context, size: Bytes) -> Result<Self> {
        let allocation = Allocation { flags: CL_MEM_ALLOC_HOST_PTR, ..Allocation::plain(size) };
        let mut buffer = Self::new(context, &allocation, None)?;
        buffer.map(Access::ReadWrite)?;
        Ok(buffer)
    }

    /// Blocks until [`Self::mapped`] may be used. The address can differ from map to map (Mali).
    pub fn map(&mut self, access: Access) -> Result<Event> {
        assert!(self.mapping.is_none(), "the buffer is mapped already");
        let flags = match access {
            Access::Read => CL_MAP_READ,
            Access::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
            Access::ReadWrite => CL_MAP_READ | CL_MAP_WRITE,
        };
        let (queue, mut address) = (self.queue.0, null_mut());
        // SAFETY: the buffer is alive and has at least `size` bytes.
        let event = unsafe {
            enqueue_map_buffer(
                queue,
                self.handle,
                CL_BLOCKING,
                flags,
                0,
                self.size,
                &mut address,
                0,
                null(),
            )
        };
        let event = event.map(Event).during("clEnqueueMapBuffer")?;
        let mapping = NonNull::new(address.cast()).ok_or(CL_MAP_FAILURE);
        self.mapping = Some(mapping.during("clEnqueueMapBuffer")?);
        Ok(event)
    }

    pub fn mapped(&mut self) -> &mut [f32] {
        let address = self.mapping.expect("the buffer is not mapped");
        // SAFETY: the driver mapped `size` bytes there, and unmapping needs the same `&mut self`.
        unsafe { std::slice::from_raw_parts_mut(address.as_ptr(), self.size / size_of::<f32>()) }
    }

    /// Enqueues the unmapping, without waiting for it.
    pub fn unmap(&mut self) -> Result<Event> {
        let address = self.mapping.take().expect("the buffer is not mapped");
        // SAFETY: the address came from mapping this buffer, and no slice of it is left.
        unsafe {
            enqueue_unmap_mem_object(self.queue.0, self.handle, address.as_ptr().cast(), 0, null())
        }
        .map(Event)
        .during("clEnqueueUnmapMemObject")
    }

    /// Unlike a drop, this reports a failure.
    pub fn release(mut self) -> Result<()> {
        self.release_handle()
    }

    fn release_handle(&mut self) -> Result<()> {
        if self.mapping.is_some() {
            self.unmap()?;
        }
        // No command may still use the host memory that is freed next.
        self.queue.finish()?;
        let handle = std::mem::replace(&mut self.handle, null_mut());
        // SAFETY: this was the only owner of the handle.
        unsafe { cl3::memory::release_mem_object(handle) }.during("clReleaseMemObject")
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            let _ = self.release_handle();
        }
    }
}

/// # Safety
/// `host` must be what the allocation's flags demand of it.
unsafe fn create(
    context: &Context,
    allocation: &Allocation,
    size: usize,
    host: *mut c_void,
) -> Result<cl_mem> {
    let (raw_context, flags) = (context.handle.get(), allocation.flags);
    let Some(nv_flags) = allocation.nv_flags else {
        // SAFETY: the caller vouches for `host`.
        return unsafe { cl3::memory::create_buffer(raw_context, flags, size, host) }
            .during("clCreateBuffer");
    };
    let missing = || Error::Unavailable("the driver has no clCreateBufferNV".into());
    let create_nv = context.create_buffer_nv.ok_or_else(missing)?;
    let mut code = CL_SUCCESS;
    // SAFETY: the caller vouches for `host`.
    let handle = unsafe { create_nv(raw_context, flags, nv_flags, size, host, &mut code) };
    if code == CL_SUCCESS { Ok(handle) } else { Err(code).during("clCreateBufferNV") }
}
