//! Device memory: its creation, the commands that may still use it, and its release.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use opencl3::memory::CL_BUFFER_CREATE_TYPE_REGION;
use opencl3::types::cl_buffer_region;

use super::mapping::Mapping;
use super::{Allocation, During, Event, HostMemory, Image, Queue, Result, allocation, require};
use crate::model::buffer::Memory;
use crate::model::units::Bytes;

static BUFFERS_CREATED: AtomicU64 = AtomicU64::new(0);

pub struct Buffer {
    /// Unlike a handle, this number is never used again for another buffer.
    pub(super) id: u64,
    /// This is a `cl_mem`, or the address of shared memory.
    pub(super) handle: *mut c_void,
    /// Kernels see none of this many bytes at either end.
    margin: usize,
    /// These have been made for kernels, each of a range of its bytes.
    sub_buffers: Mutex<Vec<(Range<usize>, *mut c_void)>>,
    pub(super) image: Option<Image>,
    pub(super) memory: Memory,
    pub(super) size: usize,
    pub(super) mapping: Option<Mapping>,
    /// All the buffer's commands go to this queue.
    pub(super) queue: Arc<Queue>,
    last_command: AtomicU64,
    /// The host may read the buffer only once something has written it.
    pub(super) is_written: AtomicBool,
    /// A USE_HOST_PTR buffer lives in this memory.
    wrapped: Option<HostMemory>,
}

// SAFETY: OpenCL's calls on buffers are thread-safe, and the mapping is reached only by `&mut`.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(queue: &Arc<Queue>, allocation: &Allocation) -> Result<Self> {
        let needs_array = allocation.wraps_array() || allocation.copies_at_creation();
        require(!needs_array, "its flags need an array")?;
        // SAFETY: the flags demand no host pointer.
        unsafe { Self::create(queue, allocation, allocation.size.as_usize(), null_mut()) }
    }

    /// Creates a COPY_HOST_PTR buffer.
    pub fn copy_of(queue: &Arc<Queue>, allocation: &Allocation, contents: &[u8]) -> Result<Self> {
        let only_copies = allocation.copies_at_creation() && !allocation.wraps_array();
        require(only_copies, "its flags do not copy")?;
        require(contents.len() == allocation.size.as_usize(), "its contents have another size")?;
        let host = contents.as_ptr().cast_mut().cast();
        // SAFETY: `contents` has the buffer's size, and the driver only reads it, during the call.
        let buffer = unsafe { Self::create(queue, allocation, contents.len(), host) }?;
        buffer.is_written.store(true, Ordering::SeqCst);
        Ok(buffer)
    }

    /// Creates a USE_HOST_PTR buffer, which owns `array` until [`Self::release`] gives it back.
    pub fn wrapping(
        queue: &Arc<Queue>,
        allocation: &Allocation,
        mut array: HostMemory,
    ) -> Result<Self> {
        require(allocation.wraps_array(), "its flags take no array")?;
        require(array.size() == allocation.size, "its array has another size")?;
        let (host, padded_size) = array.padded()?;
        // SAFETY: the array has that many bytes, and is freed only after the buffer is released.
        let mut buffer = unsafe { Self::create(queue, allocation, padded_size, host) }?;
        buffer.wrapped = Some(array);
        Ok(buffer)
    }

    /// Creates a plain buffer, of which kernels get the `size` bytes in the middle. The host gets
    /// all of it. `margin` must be zero, or a multiple of the device's alignment for buffers.
    pub fn with_margins(queue: &Arc<Queue>, size: Bytes, margin: Bytes) -> Result<Self> {
        let mut buffer =
            Self::new(queue, &Allocation::plain([margin, size, margin].into_iter().sum()))?;
        buffer.margin = margin.as_usize();
        Ok(buffer)
    }

    /// # Safety
    /// `host` must be what the flags demand, for `created_size` bytes.
    unsafe fn create(
        queue: &Arc<Queue>,
        allocation: &Allocation,
        created_size: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        Ok(Self {
            id: BUFFERS_CREATED.fetch_add(1, Ordering::Relaxed),
            // SAFETY: the caller vouches for `host`.
            handle: unsafe { allocation.create(&queue.context, created_size, host) }?,
            margin: 0,
            sub_buffers: Mutex::default(),
            image: allocation.image,
            memory: allocation.memory,
            size: allocation.size.as_usize(),
            mapping: None,
            queue: queue.clone(),
            last_command: AtomicU64::new(0),
            is_written: AtomicBool::new(false),
            wrapped: None,
        })
    }

    pub fn size(&self) -> Bytes {
        Bytes(self.size as u64)
    }

    pub fn is_image(&self) -> bool {
        self.image.is_some()
    }

    /// Returns what a kernel is given for some of the bytes between the margins, or else for all.
    pub(super) fn handle_for_kernels(&self, bytes: Option<Range<usize>>) -> Result<*mut c_void> {
        let visible = self.size - 2 * self.margin;
        let bytes = bytes.unwrap_or(0..visible);
        require(bytes.start < bytes.end && bytes.end <= visible, "a sub-buffer passes its end")?;
        let bytes = bytes.start + self.margin..bytes.end + self.margin;
        if bytes == (0..self.size) {
            return Ok(self.handle);
        }
        if self.memory != Memory::Buffer {
            return Ok(self.handle.wrapping_byte_add(bytes.start));
        }
        let mut sub_buffers = self.sub_buffers.lock().expect("no thread panics");
        if let Some(&(_, handle)) = sub_buffers.iter().find(|(known, _)| *known == bytes) {
            return Ok(handle);
        }
        let region = cl_buffer_region { origin: bytes.start, size: bytes.len() };
        let kind = CL_BUFFER_CREATE_TYPE_REGION;
        // SAFETY: the buffer is alive, and the driver reads the region during the call.
        let created = unsafe {
            cl3::memory::create_sub_buffer(self.handle, 0, kind, (&raw const region).cast())
        };
        let handle = created.during("clCreateSubBuffer")?;
        sub_buffers.push((bytes, handle));
        Ok(handle)
    }

    /// Sends later commands to another queue of the same context, once the earlier ones are complete.
    pub fn move_to(&mut self, queue: &Arc<Queue>) -> Result<()> {
        require(Arc::ptr_eq(&queue.context, &self.queue.context), "it has another context")?;
        self.wait_for_commands()?;
        self.last_command = AtomicU64::new(0);
        self.queue = queue.clone();
        Ok(())
    }

    /// Fails unless a command on `queue` may use the buffer.
    pub(super) fn check_usable_on(&self, queue: &Queue) -> Result<()> {
        require(self.mapping.is_none(), "it is mapped")?;
        require(std::ptr::eq(queue, &*self.queue), "it belongs to another queue")
    }

    pub(super) fn note_command(&self, event: &Event) {
        self.last_command.fetch_max(event.number, Ordering::SeqCst);
    }

    pub(super) fn wait_for_commands(&self) -> Result<()> {
        self.queue.wait_for(self.last_command.load(Ordering::SeqCst))
    }

    /// Unlike a drop, this reports a failure, and gives back the array that the buffer wrapped.
    pub fn release(mut self) -> Result<Option<HostMemory>> {
        self.release_once()
    }

    fn release_once(&mut self) -> Result<Option<HostMemory>> {
        let freed = self.free();
        self.handle = null_mut();
        let mut wrapped = self.wrapped.take();
        if let Err(error) = freed {
            // The driver may still use the array, so it must never be freed.
            std::mem::forget(wrapped);
            return Err(error);
        }
        if let Some(array) = &mut wrapped {
            array.forget_contents();
        }
        Ok(wrapped)
    }

    fn free(&mut self) -> Result<()> {
        if self.mapping.is_some() {
            self.unmap()?;
        }
        // No command may still use the memory that is freed next.
        self.queue.finish()?;
        let sub_buffers = std::mem::take(self.sub_buffers.get_mut().expect("no thread panics"));
        for handle in sub_buffers.into_iter().map(|(_, handle)| handle).chain([self.handle]) {
            // SAFETY: this buffer is the handle's only owner, and never uses it again.
            unsafe { allocation::free(&self.queue.context, self.memory, handle) }?;
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            let _ = self.release_once();
        }
    }
}
