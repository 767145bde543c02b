//! An in-order command queue with profiling, and the events of its commands.

use std::ptr::null;

use cl3::command_queue as commands;
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::context::Context as ClContext;
use opencl3::device::Device as ClDevice;
use opencl3::error_codes::{
    CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES,
};
use opencl3::event::{CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_command_queue, cl_event};

use super::{Buffer, During, Error, Kernel, Result};
use crate::model::units::Nanos;

pub struct Queue(pub(super) cl_command_queue);

// SAFETY: OpenCL's calls are thread-safe, but for `clSetKernelArg`, which takes no queue.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    pub(super) fn new(context: &ClContext, device: &ClDevice) -> Result<Self> {
        // SAFETY: the device is the context's. This is the OpenCL 1.2 call, which every driver has.
        unsafe {
            commands::create_command_queue(context.get(), device.id(), CL_QUEUE_PROFILING_ENABLE)
        }
        .map(Self)
        .during("clCreateCommandQueue")
    }

    pub fn finish(&self) -> Result<()> {
        commands::finish(self.0).during("clFinish")
    }

    pub(super) fn flush(&self) -> Result<()> {
        commands::flush(self.0).during("clFlush")
    }

    /// Returns once `data` may be reused, which can be before it is on the device.
    pub fn write(&self, buffer: &Buffer, data: &[f32]) -> Result<Event> {
        // SAFETY: the call blocks until the driver is done with `data`.
        unsafe { self.enqueue_write(buffer, 0, data, true) }
    }

    pub fn read(&self, buffer: &Buffer, data: &mut [f32]) -> Result<Event> {
        // SAFETY: the call blocks until the driver is done with `data`.
        unsafe { self.enqueue_read(buffer, 0, data, true) }
    }

    /// Writes `data` at element `first`.
    ///
    /// # Safety
    /// Unless the call blocks, `data` must stay alive and unchanged until the event completes.
    pub(super) unsafe fn enqueue_write(
        &self,
        buffer: &Buffer,
        first: usize,
        data: &[f32],
        blocks: bool,
    ) -> Result<Event> {
        let (blocking, offset) = (blocking(blocks), first * size_of::<f32>());
        let (size, from) = (size_of_val(data), data.as_ptr().cast());
        // SAFETY: `from` has `size` bytes, and the driver checks the buffer's bounds.
        unsafe {
            commands::enqueue_write_buffer(
                self.0,
                buffer.handle,
                blocking,
                offset,
                size,
                from,
                0,
                null(),
            )
        }
        .map(Event)
        .during("clEnqueueWriteBuffer")
    }

    /// Reads `data` from element `first`.
    ///
    /// # Safety
    /// Unless the call blocks, `data` must stay alive and unused until the event completes.
    pub(super) unsafe fn enqueue_read(
        &self,
        buffer: &Buffer,
        first: usize,
        data: &mut [f32],
        blocks: bool,
    ) -> Result<Event> {
        let (blocking, offset) = (blocking(blocks), first * size_of::<f32>());
        let (size, to) = (size_of_val(data), data.as_mut_ptr().cast());
        // SAFETY: `to` has `size` bytes, and the driver checks the buffer's bounds.
        unsafe {
            commands::enqueue_read_buffer(
                self.0,
                buffer.handle,
                blocking,
                offset,
                size,
                to,
                0,
                null(),
            )
        }
        .map(Event)
        .during("clEnqueueReadBuffer")
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<Event> {
        // SAFETY: both buffers are alive, and the driver checks their bounds.
        unsafe {
            commands::enqueue_copy_buffer(
                self.0,
                from.handle,
                to.handle,
                0,
                0,
                from.size,
                0,
                null(),
            )
        }
        .map(Event)
        .during("clEnqueueCopyBuffer")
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
                self.0,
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

fn blocking(blocks: bool) -> u32 {
    if blocks { CL_BLOCKING } else { CL_NON_BLOCKING }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { commands::release_command_queue(self.0) };
    }
}

pub struct Event(pub(super) cl_event);

// SAFETY: OpenCL's calls on events are thread-safe.
unsafe impl Send for Event {}

impl Event {
    pub(super) fn wait(&self) -> Result<()> {
        cl3::event::wait_for_events(&[self.0]).during("clWaitForEvents")
    }

    /// From the command's start to its end by the device's clock; `None` when the driver has no
    /// times, or they run backwards.
    pub fn duration(&self) -> Option<Nanos> {
        let time = |name| cl3::event::get_event_profiling_info(self.0, name).ok().map(u64::from);
        let (start, end) = (time(CL_PROFILING_COMMAND_START)?, time(CL_PROFILING_COMMAND_END)?);
        end.checked_sub(start).map(Nanos)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { cl3::event::release_event(self.0) };
    }
}
