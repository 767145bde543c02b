//! The steps that every job and strategy goes through, and the part of a job that takes them.

mod data;
mod device;
mod host;

pub use self::data::Data;
pub use self::device::DevicePart;
pub use self::host::HostPart;
use crate::model::sample::Phase;
use crate::model::units::Bytes;
use crate::model::visit::{Unmeasured, Work};
use crate::opencl::{Buffer, Event};
use crate::workload::Job;

pub type Result<T> = std::result::Result<T, Unmeasured>;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Allocate,
    /// Maps the inputs, on a route where the host works in the buffers.
    Open,
    Fill,
    Upload,
    Kernel,
    Download,
    /// A download whose data the host may change before it goes up again.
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

pub trait Part: Send {
    /// Unless the job is in parts, returns with the step's commands complete.
    fn take(&mut self, step: Step, data: &Data) -> Result<()>;

    /// Sends the commands so far on their way.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Returns once all commands on its queue are complete.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// The events since the last call, each with its phase.
    fn drain_events(&mut self) -> Vec<(Phase, Event)> {
        Vec::new()
    }

    /// Takes what a part with the same allocations gave up, or nothing, and gives up its own.
    fn swap_buffers(&mut self, _others: Vec<Option<Buffer>>) -> Vec<Option<Buffer>> {
        Vec::new()
    }

    fn work(&self) -> Work;
}

/// What one sample does, but for transfers.
fn work_of(job: &Job, passes: u32) -> Work {
    Work {
        kernel_bytes: Bytes(job.bytes.0.saturating_mul(passes.into())),
        flops: job.flops.saturating_mul(passes.into()),
        buffer_bytes: job.buffer_bytes(),
        ..Work::default()
    }
}
