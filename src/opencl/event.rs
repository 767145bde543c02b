//! A command's event: its times, and the ways to wait for it.

use std::ffi::c_void;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use opencl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_START,
};
use opencl3::types::{cl_command_queue, cl_event, cl_int};

use super::queue::CommandNumber;
use super::{During, Result, checked};
use crate::model::units::Nanos;

/// What a negative execution status is reported under.
const COMMAND: &str = "an enqueued command";

pub struct Event {
    /// This is null where the driver was asked for no event.
    pub(super) handle: cl_event,
    /// A handle keeps its queue alive, so no other queue can get this address.
    pub(super) queue: cl_command_queue,
    pub(super) number: CommandNumber,
    /// Once this command is complete, so is every command up to this number.
    pub(super) completes: CommandNumber,
}

// SAFETY: OpenCL's calls on events are thread-safe.
unsafe impl Send for Event {}

impl Event {
    pub(super) fn exists(&self) -> bool {
        !self.handle.is_null()
    }

    pub(super) fn wait(&self) -> Result<()> {
        cl3::event::wait_for_events(&[self.handle]).during("clWaitForEvents")
    }

    /// Asks until the command is complete, with a sleep between questions or without.
    pub(super) fn poll(&self, interval: Option<Duration>) -> Result<()> {
        loop {
            let status = cl3::event::get_event_info(self.handle, CL_EVENT_COMMAND_EXECUTION_STATUS)
                .during("clGetEventInfo")?;
            match cl_int::from(status) {
                ended @ ..=CL_COMPLETE => return checked(ended, COMMAND),
                _ => interval.map_or_else(std::hint::spin_loop, std::thread::sleep),
            }
        }
    }

    pub(super) fn wait_for_callback(&self) -> Result<()> {
        extern "C" fn wake(_: cl_event, status: cl_int, sender: *mut c_void) {
            // SAFETY: this is the box from below, and a driver calls back once.
            let _ = unsafe { Box::from_raw(sender.cast::<SyncSender<cl_int>>()) }.send(status);
        }
        let (sender, receiver) = sync_channel::<cl_int>(1);
        cl3::event::set_event_callback(
            self.handle,
            CL_COMPLETE,
            wake,
            Box::into_raw(Box::new(sender)).cast(),
        )
        .during("clSetEventCallback")?;
        checked(receiver.recv().expect("the callback sends before it drops"), COMMAND)
    }

    /// Returns the command's start and end by the device's clock, unless the driver has no times or
    /// they run backwards.
    pub fn times(&self) -> Option<(Nanos, Nanos)> {
        if !self.exists() {
            return None;
        }
        let time = |name| {
            cl3::event::get_event_profiling_info(self.handle, name).ok().map(u64::from).map(Nanos)
        };
        Some((time(CL_PROFILING_COMMAND_START)?, time(CL_PROFILING_COMMAND_END)?))
            .filter(|(start, end)| start <= end)
    }

    pub fn duration(&self) -> Option<Nanos> {
        self.times().map(|(start, end)| Nanos(end.0 - start.0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.exists() {
            // SAFETY: this is the only owner of the handle.
            let _ = unsafe { cl3::event::release_event(self.handle) };
        }
    }
}
