//! Writes, reads and copies of buffers.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering;

use cl3::command_queue as commands;
use opencl3::types::{cl_command_queue, cl_event};

use super::extensions::required;
use super::{Blocking, Buffer, During, Event, HostMemory, Result, checked, require};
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
        let event = self.command(|queue| {
            // SAFETY: both have that size, and each waits for the command before it is freed.
            unsafe {
                match self.memory {
                    Memory::Buffer => commands::enqueue_copy_buffer(
                        queue,
                        self.handle,
                        to.handle,
                        0,
                        0,
                        self.size,
                        0,
                        null(),
                    )
                    .during("clEnqueueCopyBuffer"),
                    _ => self.copy_shared(to.handle, self.handle, self.size, Blocking::No),
                }
            }
        })?;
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
        let blocks = blocking.as_cl_bool();
        self.command(|queue| {
            // SAFETY: the range lies in the buffer, and the caller vouches for `from`.
            unsafe {
                match self.memory {
                    Memory::Buffer => commands::enqueue_write_buffer(
                        queue,
                        self.handle,
                        blocks,
                        offset,
                        size,
                        from.cast(),
                        0,
                        null(),
                    )
                    .during("clEnqueueWriteBuffer"),
                    _ => {
                        self.copy_shared(self.handle.byte_add(offset), from.cast(), size, blocking)
                    }
                }
            }
        })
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
        let blocks = blocking.as_cl_bool();
        self.command(|queue| {
            // SAFETY: the range lies in the buffer, and the caller vouches for `to`.
            unsafe {
                match self.memory {
                    Memory::Buffer => commands::enqueue_read_buffer(
                        queue,
                        self.handle,
                        blocks,
                        offset,
                        size,
                        to.cast(),
                        0,
                        null(),
                    )
                    .during("clEnqueueReadBuffer"),
                    _ => self.copy_shared(to.cast(), self.handle.byte_add(offset), size, blocking),
                }
            }
        })
    }

    fn command(&self, call: impl FnOnce(cl_command_queue) -> Result<cl_event>) -> Result<Event> {
        self.check_usable_on(&self.queue)?;
        let event = self.queue.enqueue(call)?;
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
    ) -> Result<cl_event> {
        let queue = self.queue.handle;
        let blocks = blocking.as_cl_bool();
        if matches!(self.memory, Memory::SvmCoarse | Memory::SvmFine) {
            // SAFETY: the caller vouches for the addresses.
            return unsafe {
                commands::enqueue_svm_mem_cpy(queue, blocks, to, from, size, 0, null())
            }
            .during("clEnqueueSVMMemcpy");
        }
        let copy = required(self.queue.context.extensions.usm_copy)?;
        let mut event = null_mut();
        // SAFETY: the caller vouches for the addresses.
        let code = unsafe { copy(queue, blocks, to, from, size, 0, null(), &mut event) };
        checked(code, "clEnqueueMemcpyINTEL")?;
        Ok(event)
    }
}
