//! The steps that every job and strategy goes through, and the runners that take them for one part.

mod data;
mod device;
mod host;

pub use self::data::Data;
pub use self::device::DeviceRunner;
pub use self::host::HostRunner;
use super::Result;
use super::storage::Slot;
use crate::model::sample::Phase;
use crate::opencl::{Event, Kernel};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Allocate,
    /// Maps the inputs, on a route where the host works in the buffers.
    Open,
    Fill,
    Upload,
    Kernel,
    Download,
    /// Downloads data that the host may change before it goes up again.
    HandOn,
    Consume,
    /// Unmaps the outputs.
    Close,
    Release,
}

impl Step {
    pub fn phase(self) -> Phase {
        match self {
            Self::Allocate => Phase::Alloc,
            Self::Fill => Phase::Fill,
            Self::Open | Self::Upload => Phase::Upload,
            Self::Kernel => Phase::Kernel,
            Self::Download | Self::HandOn | Self::Close => Phase::Download,
            Self::Consume => Phase::Consume,
            Self::Release => Phase::Release,
        }
    }

    /// Whether it only enqueues commands, so that several parts' can be under way at once.
    pub fn can_overlap(self) -> bool {
        matches!(self, Self::Upload | Self::Kernel | Self::Download)
    }
}

pub trait Runner: Send {
    /// Unless the job is in parts, this returns with the step's commands complete.
    fn take(&mut self, step: Step, data: &Data) -> Result<()>;

    /// Copies the uploaded data that the kernel will change, on the device.
    fn save(&mut self) -> Result<()> {
        Ok(())
    }

    /// Puts the saved data back, and returns once that is complete.
    fn restore(&mut self) -> Result<()> {
        Ok(())
    }

    /// Goes on without profiling.
    fn stop_profiling(&mut self) -> Result<()> {
        Ok(())
    }

    /// Sends the commands so far on their way.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Returns once all commands on its queue are complete.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the events since the last call, each with its phase. Without profiling there are none.
    fn drain_events(&mut self) -> Vec<(Phase, Event)> {
        Vec::new()
    }

    /// Returns the kernel of each launch.
    fn kernels(&self) -> &[Kernel] {
        &[]
    }

    /// Gives up its memory, after which it takes no more steps.
    fn take_slots(&mut self) -> Vec<Slot>;
}
