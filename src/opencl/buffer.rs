//! Device memory for floats, with the host memory behind it and its mapping.

use std::ffi::c_void;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use cl3::command_queue as commands;
use opencl3::error_codes::CL_MAP_FAILURE;
use opencl3::memory::{
    CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_ALLOC_HOST_PTR,
    CL_MEM_USE_HOST_PTR,
};

use super::host_memory::HeapBlock;
use super::{Allocation, During, Event, Queue, Result, allocation};
use crate::model::strategy::Memory;
use crate::model::units::Bytes;

/// Intel's GPUs copy a USE_HOST_PTR buffer whose size is no multiple of a cache line.
const ZERO_COPY_MULTIPLE: usize = 64;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    /// The old contents are not wanted, so the driver need not fetch them.
    Overwrite,
    ReadWrite,
}

pub struct Buffer {
    /// A `cl_mem`, or the address of shared memory.
    pub(super) handle: *mut c_void,
    pub(super) memory: Memory,
    pub(super) size: usize,
    mapping: Option<NonNull<f32>>,
    /// The one that its commands go to, and that is finished before it is freed.
    pub queue: Arc<Queue>,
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
        queue: &Arc<Queue>,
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
        let handle = unsafe { allocation.create(&queue.context, created_size, host) }?;
        Ok(Self {
            handle,
            memory: allocation.memory,
            size,
            mapping: None,
            queue: queue.clone(),
            _backing: backing,
        })
    }

    /// Pinned host memory, the portable way: an ALLOC_HOST_PTR buffer that stays mapped.
    pub fn pinned(queue: &Arc<Queue>, size: Bytes) -> Result<Self> {
        let allocation = Allocation { flags: CL_MEM_ALLOC_HOST_PTR, ..Allocation::plain(size) };
        let mut buffer = Self::new(queue, &allocation, None)?;
        buffer.map(Access::ReadWrite)?;
        Ok(buffer)
    }

    /// A plain buffer whose contents `fill` writes.
    pub fn filled(queue: &Arc<Queue>, size: Bytes, fill: impl FnOnce(&mut [f32])) -> Result<Self> {
        let mut buffer = Self::new(queue, &Allocation::plain(size), None)?;
        buffer.map(Access::Overwrite)?;
        fill(buffer.mapped());
        buffer.unmap()?;
        queue.finish().map(|()| buffer)
    }

    /// The byte offset of element `first`, from which `data` must fit.
    pub(super) fn offset(&self, first: usize, data: &[f32]) -> usize {
        assert!((first + data.len()) * size_of::<f32>() <= self.size);
        first * size_of::<f32>()
    }

    /// Blocks until [`Self::mapped`] may be used. Memory that needs no mapping has no event.
    pub fn map(&mut self, access: Access) -> Result<Option<Event>> {
        // SAFETY: the call blocks.
        unsafe { self.enqueue_map(access, true) }
    }

    /// The address can differ from map to map (Mali).
    ///
    /// # Safety
    /// Unless the call blocks, [`Self::mapped`] must wait until the queue's commands are complete.
    pub unsafe fn enqueue_map(&mut self, access: Access, blocks: bool) -> Result<Option<Event>> {
        assert!(self.mapping.is_none(), "the buffer is mapped already");
        let flags = match access {
            Access::Read => CL_MAP_READ,
            Access::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
            Access::ReadWrite => CL_MAP_READ | CL_MAP_WRITE,
        };
        let (queue, blocking, mut address) = (self.queue.handle, blocks.into(), self.handle);
        // SAFETY: the memory is alive and has at least `size` bytes.
        let event = unsafe {
            match self.memory {
                Memory::Buffer => Some(
                    commands::enqueue_map_buffer(
                        queue,
                        self.handle,
                        blocking,
                        flags,
                        0,
                        self.size,
                        &mut address,
                        0,
                        null(),
                    )
                    .during("clEnqueueMapBuffer")?,
                ),
                Memory::SvmCoarse => Some(
                    commands::enqueue_svm_map(
                        queue,
                        blocking,
                        flags,
                        address,
                        self.size,
                        0,
                        null(),
                    )
                    .during("clEnqueueSVMMap")?,
                ),
                Memory::UsmDevice => unreachable!("the host cannot reach device memory"),
                _ => None,
            }
        };
        let event = event.map(Event);
        self.mapping =
            Some(NonNull::new(address.cast()).ok_or(CL_MAP_FAILURE).during("clEnqueueMapBuffer")?);
        Ok(event)
    }

    pub fn mapped(&mut self) -> &mut [f32] {
        let address = self.mapping.expect("the buffer is not mapped");
        // SAFETY: the driver mapped `size` bytes there, and unmapping needs the same `&mut self`.
        unsafe { std::slice::from_raw_parts_mut(address.as_ptr(), self.size / size_of::<f32>()) }
    }

    /// Enqueues the unmapping, without waiting for it.
    pub fn unmap(&mut self) -> Result<Option<Event>> {
        let (queue, address) = (
            self.queue.handle,
            self.mapping.take().expect("the buffer is not mapped").as_ptr().cast(),
        );
        // SAFETY: the address came from mapping this memory, and no slice of it is left.
        let event = unsafe {
            match self.memory {
                Memory::Buffer => {
                    commands::enqueue_unmap_mem_object(queue, self.handle, address, 0, null())
                        .during("clEnqueueUnmapMemObject")?
                }
                Memory::SvmCoarse => commands::enqueue_svm_unmap(queue, address, 0, null())
                    .during("clEnqueueSVMUnmap")?,
                _ => return Ok(None),
            }
        };
        Ok(Some(Event(event)))
    }

    /// Unlike a drop, this reports a failure.
    pub fn release(mut self) -> Result<()> {
        self.release_handle()
    }

    fn release_handle(&mut self) -> Result<()> {
        if self.mapping.is_some() {
            self.unmap()?;
        }
        // No command may still use the memory that is freed next.
        self.queue.finish()?;
        let handle = std::mem::replace(&mut self.handle, null_mut());
        // SAFETY: this was the only owner of the handle.
        unsafe { allocation::free(&self.queue.context, self.memory, handle) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            let _ = self.release_handle();
        }
    }
}
