//! An in-order command queue with profiling.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::command_queue as commands;
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::error_codes::{
    CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES,
};
use opencl3::types::cl_command_queue;

use super::extensions::required;
use super::{Buffer, Context, During, Error, Event, Kernel, Result, checked};
use crate::model::cell::Wait;
use crate::model::strategy::Memory;

pub struct Queue {
    pub(super) handle: cl_command_queue,
    pub context: Arc<Context>,
}

// SAFETY: OpenCL's calls are thread-safe, but for `clSetKernelArg`, which takes no queue.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        // SAFETY: the device is the context's. This is the OpenCL 1.2 call, which every driver has.
        let handle = unsafe {
            commands::create_command_queue(
                context.handle.get(),
                context.device.id(),
                CL_QUEUE_PROFILING_ENABLE,
            )
        };
        Ok(Arc::new(Self {
            handle: handle.during("clCreateCommandQueue")?,
            context: context.clone(),
        }))
    }

    pub fn finish(&self) -> Result<()> {
        commands::finish(self.handle).during("clFinish")
    }

    pub fn flush(&self) -> Result<()> {
        commands::flush(self.handle).during("clFlush")
    }

    /// Returns once every command is complete. `last` is the event of the latest.
    pub fn wait(&self, how: Wait, last: Option<&Event>) -> Result<()> {
        match (how, last) {
            (Wait::Finish, _) | (_, None) => self.finish(),
            (Wait::Event, Some(last)) => last.wait(),
            // Only a blocking call flushes by itself.
            (Wait::Spin, Some(last)) => self.flush().and_then(|()| last.poll(None)),
            (Wait::Sleep(interval), Some(last)) => {
                self.flush().and_then(|()| last.poll(Some(interval)))
            }
            (Wait::Callback, Some(last)) => self.flush().and_then(|()| last.wait_for_callback()),
        }
    }

    /// Writes `data` at element `first`. A blocking call returns once `data` may be reused, which
    /// can be before it is on the device.
    ///
    /// # Safety
    /// Unless the call blocks, `data` must stay alive and unchanged until the event completes.
    pub unsafe fn write(
        &self,
        buffer: &Buffer,
        first: usize,
        data: &[f32],
        blocks: bool,
    ) -> Result<Event> {
        let (offset, size, from) =
            (buffer.offset(first, data), size_of_val(data), data.as_ptr().cast());
        // SAFETY: both sides have `size` bytes.
        unsafe {
            match buffer.memory {
                Memory::Buffer => commands::enqueue_write_buffer(
                    self.handle,
                    buffer.handle,
                    blocks.into(),
                    offset,
                    size,
                    from,
                    0,
                    null(),
                )
                .map(Event)
                .during("clEnqueueWriteBuffer"),
                kind => self.copy_shared(kind, buffer.handle.byte_add(offset), from, size, blocks),
            }
        }
    }

    /// Reads `data` from element `first`.
    ///
    /// # Safety
    /// Unless the call blocks, `data` must stay alive and unused until the event completes.
    pub unsafe fn read(
        &self,
        buffer: &Buffer,
        first: usize,
        data: &mut [f32],
        blocks: bool,
    ) -> Result<Event> {
        let (offset, size, to) =
            (buffer.offset(first, data), size_of_val(data), data.as_mut_ptr().cast());
        // SAFETY: both sides have `size` bytes.
        unsafe {
            match buffer.memory {
                Memory::Buffer => commands::enqueue_read_buffer(
                    self.handle,
                    buffer.handle,
                    blocks.into(),
                    offset,
                    size,
                    to,
                    0,
                    null(),
                )
                .map(Event)
                .during("clEnqueueReadBuffer"),
                kind => self.copy_shared(kind, to, buffer.handle.byte_add(offset), size, blocks),
            }
        }
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<Event> {
        assert!(from.size == to.size && from.memory == to.memory);
        // SAFETY: both have that size, and neither is freed before the queue is finished.
        unsafe {
            match from.memory {
                Memory::Buffer => commands::enqueue_copy_buffer(
                    self.handle,
                    from.handle,
                    to.handle,
                    0,
                    0,
                    from.size,
                    0,
                    null(),
                )
                .map(Event)
                .during("clEnqueueCopyBuffer"),
                kind => self.copy_shared(kind, to.handle, from.handle, from.size, false),
            }
        }
    }

    /// # Safety
    /// Both addresses must have `size` bytes until the event completes.
    unsafe fn copy_shared(
        &self,
        kind: Memory,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        blocks: bool,
    ) -> Result<Event> {
        if matches!(kind, Memory::SvmCoarse | Memory::SvmFine) {
            // SAFETY: the caller vouches for the addresses.
            let event = unsafe {
                commands::enqueue_svm_mem_cpy(self.handle, blocks.into(), to, from, size, 0, null())
            };
            return event.map(Event).during("clEnqueueSVMMemcpy");
        }
        let (copy, mut event) = (required(self.context.extensions.usm_copy)?, null_mut());
        // SAFETY: the caller vouches for the addresses.
        let code =
            unsafe { copy(self.handle, blocks.into(), to, from, size, 0, null(), &mut event) };
        checked(code, "clEnqueueMemcpyINTEL").map(|()| Event(event))
    }

    /// Enqueues a kernel whose arguments are bound. Keeping within them is the kernel's duty.
    pub fn launch(&self, kernel: &Kernel, global: &[u64], local: Option<&[u64]>) -> Result<Event> {
        let padded = |sizes: &[u64]| -> [usize; 3] {
            std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| size as usize))
        };
        let (global_sizes, local_sizes) = (padded(global), local.map(padded));
        // SAFETY: each array has three sizes, and the driver refuses more dimensions than that.
        let enqueued = unsafe {
            commands::enqueue_nd_range_kernel(
                self.handle,
                kernel.handle.get(),
                global.len() as u32,
                null(),
                global_sizes.as_ptr(),
                local_sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr()),
                0,
                null(),
            )
        };
        let limit = kernel.stated_group_limit;
        match (enqueued, local.map(|sizes| sizes.iter().product())) {
            // NVIDIA reports a group that needs too many registers as out of resources.
            (
                Err(CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_OUT_OF_RESOURCES),
                Some(asked),
            ) if asked > limit as u64 => Err(Error::WorkGroup { asked, limit }),
            (other, _) => other.map(Event).during("clEnqueueNDRangeKernel"),
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { commands::release_command_queue(self.handle) };
    }
}
