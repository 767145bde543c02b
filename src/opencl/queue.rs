//! An in-order command queue, which knows how many of its commands are complete.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
use cl3::{OpenCl, command_queue as commands};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::types::{cl_command_queue, cl_event, cl_int};

use super::{Context, During, Event, Result, checked};
use crate::model::cell::Wait;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocking {
    Yes,
    No,
}

impl Blocking {
    pub(super) fn as_cl_bool(self) -> u32 {
        u32::from(self == Self::Yes)
    }
}

/// With profiling, each command gives an event with its times. Without, commands give no event at
/// all, since on NVIDIA one adds 8 µs to a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Profiling {
    On,
    Off,
}

/// Commands are numbered from 1, in the order in which their enqueue calls returned.
pub(super) type CommandNumber = u64;

pub struct Queue {
    pub(super) handle: cl_command_queue,
    pub context: Arc<Context>,
    pub profiling: Profiling,
    /// This counts the holders of an [`EventsWanted`].
    event_users: AtomicUsize,
    enqueued: AtomicU64,
    /// Every command up to this number is complete.
    completed: AtomicU64,
}

// SAFETY: OpenCL's calls are thread-safe, but for `clSetKernelArg`, which takes no queue.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn new(context: &Arc<Context>, profiling: Profiling) -> Result<Arc<Self>> {
        let properties = if profiling == Profiling::On { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's. This is the OpenCL 1.2 call, which every driver has.
        let handle = unsafe {
            commands::create_command_queue(context.handle.get(), context.device.id(), properties)
        };
        Ok(Arc::new(Self {
            handle: handle.during("clCreateCommandQueue")?,
            context: context.clone(),
            profiling,
            event_users: AtomicUsize::new(0),
            enqueued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
        }))
    }

    /// While the result lives, commands give events that can be waited for, even without profiling.
    pub fn want_events(self: &Arc<Self>) -> EventsWanted {
        self.event_users.fetch_add(1, Ordering::SeqCst);
        EventsWanted(self.clone())
    }

    pub fn finish(&self) -> Result<()> {
        let enqueued = self.enqueued.load(Ordering::SeqCst);
        commands::finish(self.handle).during("clFinish")?;
        self.completed.fetch_max(enqueued, Ordering::SeqCst);
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        commands::flush(self.handle).during("clFlush")
    }

    /// Returns once every command is complete. `last` is the event of the latest.
    pub fn wait(&self, how: Wait, last: Option<&Event>) -> Result<()> {
        let Some(last) = last.filter(|event| event.queue == self.handle && event.exists()) else {
            return self.finish();
        };
        // Only a blocking call flushes by itself.
        if !matches!(how, Wait::Finish | Wait::Event) {
            self.flush()?;
        }
        match how {
            Wait::Finish => return self.finish(),
            Wait::Event => last.wait()?,
            Wait::Spin => last.poll(None)?,
            Wait::Sleep(interval) => last.poll(Some(interval))?,
            Wait::Callback => last.wait_for_callback()?,
        }
        self.note_completion(last);
        Ok(())
    }

    /// Makes an enqueue call, and numbers its command. `call` gets the place for the event, which is
    /// null where none is wanted. It calls the library itself, since cl3's wrappers always want one.
    pub(super) fn enqueue(
        &self,
        name: &'static str,
        call: impl FnOnce(&OpenCl, cl_command_queue, *mut cl_event) -> Option<cl_int>,
    ) -> Result<Event> {
        let library = cl3::load_library().as_ref().expect("the library has made this queue");
        let wants_event =
            self.profiling == Profiling::On || self.event_users.load(Ordering::SeqCst) > 0;
        let mut handle = null_mut();
        let place = if wants_event { &raw mut handle } else { null_mut() };
        let earlier = self.enqueued.load(Ordering::SeqCst);
        checked(call(library, self.handle, place).unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE), name)?;
        let number = self.enqueued.fetch_add(1, Ordering::SeqCst) + 1;
        // A command that another thread enqueued meanwhile may come before this one or after it.
        let completes = if number == earlier + 1 { number } else { earlier };
        Ok(Event { handle, queue: self.handle, number, completes })
    }

    /// Records that the event's command, which must be one of this queue's, is complete.
    pub(super) fn note_completion(&self, event: &Event) {
        self.completed.fetch_max(event.completes, Ordering::SeqCst);
    }

    /// Calls the driver only if the command is not yet known to be complete.
    pub(super) fn wait_for(&self, command: CommandNumber) -> Result<()> {
        if self.completed.load(Ordering::SeqCst) < command {
            self.finish()?;
        }
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { commands::release_command_queue(self.handle) };
    }
}

pub struct EventsWanted(Arc<Queue>);

impl Drop for EventsWanted {
    fn drop(&mut self) {
        self.0.event_users.fetch_sub(1, Ordering::SeqCst);
    }
}
