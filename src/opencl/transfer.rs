//! Writes, reads and copies of buffers.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::atomic::Ordering;

use cl3::OpenCl;
use opencl3::types::{cl_command_queue, cl_event, cl_int};

use super::extensions::required;
use super::{Blocking, Buffer, Event, HostMemory, Result, require};
use crate::model::buffer::Memory;

impl Buffer {
    /// A blocking call returns once `from` may be reused, which can be before it is on the device.
    pub fn upload(&mut self, from: &mut HostMemory, blocking: Blocking) -> Result<Event> {
        require(from.size() == self.size(), "its array has another size")?;
        let address = from.bytes()?.as_ptr();
        // SAFETY: the array has the buffer's size, and is told of the transfer, so it waits for that
        // before it is changed or freed.
        let event = unsafe { self.write_raw(0, address, self.size, blocking) }?;
        if blocking == Blocking::No {
            from.note_transfer(&self.queue, &event);
        }
        self.is_written.store(true, Ordering::SeqCst);
        Ok(event)
    }

    pub fn download(&mut self, to: &mut HostMemory, blocking: Blocking) -> Result<Event> {
        require(to.size() == self.size(), "its array has another size")?;
        let address = to.raw_bytes()?.as_mut_ptr().cast();
        // SAFETY: the array has the buffer's size, and is told of the transfer, so it waits for that
        // before it is used or freed.
        let event = unsafe { self.read_raw(0, address, self.size, blocking) }?;
        match blocking {
            Blocking::Yes => self.queue.note_completion(&event),
            Blocking::No => to.note_transfer(&self.queue, &event),
        }
        to.note_overwritten();
        Ok(event)
    }

    /// Enqueues the driver's own copy.
    pub fn copy_to(&self, to: &Self) -> Result<Event> {
        require(self.size == to.size && self.memory == to.memory, "the two are not alike")?;
        require(self.id != to.id, "it is copied to itself")?;
        require(self.is_written.load(Ordering::SeqCst), "nothing has written it")?;
        to.check_usable_on(&self.queue)?;
        require(!(self.is_image() && to.is_image()), "both are images")?;
        let event = match self.memory {
            _ if let Some(image) = self.image.or(to.image) => self.copy_with_image(to, image),
            Memory::Buffer => self.command("clEnqueueCopyBuffer", |library, queue, event| {
                library.clEnqueueCopyBuffer(
                    queue,
                    self.handle,
                    to.handle,
                    0,
                    0,
                    self.size,
                    0,
                    null(),
                    event,
                )
            }),
            // SAFETY: both have that size, and each waits for the command before it is freed.
            _ => unsafe { self.copy_shared(to.handle, self.handle, self.size, Blocking::No) },
        }?;
        to.note_command(&event);
        to.is_written.store(true, Ordering::SeqCst);
        Ok(event)
    }

    /// # Safety
    /// `from` must have `size` initialised bytes, which stay unchanged until the command is complete.
    pub(super) unsafe fn write_raw(
        &self,
        offset: usize,
        from: *const u8,
        size: usize,
        blocking: Blocking,
    ) -> Result<Event> {
        require(offset + size <= self.size, "a write passes its end")?;
        if let Some(image) = self.image {
            require(size == self.size, "an image is written only whole")?;
            // SAFETY: the caller vouches for `from`.
            return unsafe { self.write_image(image, from, blocking) };
        }
        let blocks = blocking.as_cl_bool();
        match self.memory {
            Memory::Buffer => self.command("clEnqueueWriteBuffer", |library, queue, event| {
                library.clEnqueueWriteBuffer(
                    queue,
                    self.handle,
                    blocks,
                    offset,
                    size,
                    from.cast(),
                    0,
                    null(),
                    event,
                )
            }),
            // SAFETY: the range lies in the buffer, and the caller vouches for `from`.
            _ => unsafe {
                self.copy_shared(self.handle.byte_add(offset), from.cast(), size, blocking)
            },
        }
    }

    /// # Safety
    /// `to` must have `size` bytes, which nothing else uses until the command is complete.
    pub(super) unsafe fn read_raw(
        &self,
        offset: usize,
        to: *mut u8,
        size: usize,
        blocking: Blocking,
    ) -> Result<Event> {
        require(offset + size <= self.size, "a read passes its end")?;
        require(self.is_written.load(Ordering::SeqCst), "nothing has written it")?;
        if let Some(image) = self.image {
            require(size == self.size, "an image is read only whole")?;
            // SAFETY: the caller vouches for `to`.
            return unsafe { self.read_image(image, to, blocking) };
        }
        let blocks = blocking.as_cl_bool();
        match self.memory {
            Memory::Buffer => self.command("clEnqueueReadBuffer", |library, queue, event| {
                library.clEnqueueReadBuffer(
                    queue,
                    self.handle,
                    blocks,
                    offset,
                    size,
                    to.cast(),
                    0,
                    null(),
                    event,
                )
            }),
            // SAFETY: the range lies in the buffer, and the caller vouches for `to`.
            _ => unsafe {
                self.copy_shared(to.cast(), self.handle.byte_add(offset), size, blocking)
            },
        }
    }

    pub(super) fn command(
        &self,
        name: &'static str,
        call: impl FnOnce(&OpenCl, cl_command_queue, *mut cl_event) -> Option<cl_int>,
    ) -> Result<Event> {
        self.check_usable_on(&self.queue)?;
        let event = self.queue.enqueue(name, call)?;
        self.note_command(&event);
        Ok(event)
    }

    /// # Safety
    /// Both addresses must have `size` bytes until the command is complete.
    unsafe fn copy_shared(
        &self,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        blocking: Blocking,
    ) -> Result<Event> {
        let blocks = blocking.as_cl_bool();
        if matches!(self.memory, Memory::SvmCoarse | Memory::SvmFine) {
            return self.command("clEnqueueSVMMemcpy", |library, queue, event| {
                library.clEnqueueSVMMemcpy(queue, blocks, to, from, size, 0, null(), event)
            });
        }
        let copy = required(self.queue.context.extensions.usm_copy)?;
        self.command("clEnqueueMemcpyINTEL", |_, queue, event| {
            // SAFETY: the caller vouches for the addresses.
            Some(unsafe { copy(queue, blocks, to, from, size, 0, null(), event) })
        })
    }
}
