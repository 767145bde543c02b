//! The steps that every job and strategy goes through, and the part of a job that takes them.

mod device;
mod host;

use rayon::prelude::*;

pub use self::device::DevicePart;
pub use self::host::HostPart;
use crate::model::sample::Phase;
use crate::model::units::Bytes;
use crate::model::visit::{Status, Unmeasured, Work};
use crate::opencl::{Buffer, Event};
use crate::workload::own::{Input, POISONS};
use crate::workload::{self, Argument, Check, Job, Pattern};

/// Elements in a huge page.
const FILLED_AT_ONCE: usize = 1 << 19;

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

/// A sample's inputs, and what becomes of its outputs.
#[derive(Default)]
pub struct Data {
    /// For each buffer of the uncut job: of a built-in kernel, and of an own one.
    patterns: Vec<Pattern>,
    own_inputs: Vec<Input>,
    is_verified: bool,
    /// Where no clock runs.
    pub fills_on_all_threads: bool,
    /// What outputs are overwritten with before the launch, since an own kernel's inputs may never change.
    pub poison: Option<u32>,
    /// The buffers as the launch to check against left them, and its name.
    pub launched: (Vec<Vec<f32>>, String),
}

impl Data {
    /// New each time, so that nothing left in memory from an earlier sample can pass a check.
    pub fn fresh(job: &Job, is_verified: bool) -> Result<Self> {
        let mut data = Self { is_verified, fills_on_all_threads: is_verified, ..Self::default() };
        match &job.check {
            Check::OnHost(reference) => {
                data.patterns = job
                    .buffers
                    .iter()
                    .map(|_| Pattern::new(reference.values(is_verified), fastrand::u64(..)))
                    .collect()
            }
            Check::Own(shaped) => {
                data.own_inputs =
                    shaped.inputs(is_verified).map_err(|why| Status::Error.because(why))?;
                data.poison = is_verified.then_some(POISONS[0]);
            }
        }
        Ok(data)
    }

    fn fill(&self, job: &Job, buffer: usize, memory: &mut [f32]) {
        let fill = |first: usize, memory: &mut [f32]| match job.check {
            Check::OnHost(_) => {
                self.patterns[buffer].fill(job.buffers[buffer].first + first, memory)
            }
            Check::Own(_) => self.own_inputs[buffer].fill(first, memory),
        };
        match self.fills_on_all_threads {
            true => memory
                .par_chunks_mut(FILLED_AT_ONCE)
                .enumerate()
                .for_each(|(index, stretch)| fill(index * FILLED_AT_ONCE, stretch)),
            false => fill(0, memory),
        }
    }

    fn consume(&self, job: &Job, buffer: usize, memory: &[f32]) -> Result<()> {
        let (Argument { first, own, .. }, (launched, source)) =
            (&job.buffers[buffer], &self.launched);
        let memory = &memory[own.clone()];
        if !self.is_verified {
            workload::consume(memory);
            return Ok(());
        }
        let verdict = match &job.check {
            Check::OnHost(reference) => reference.verify(&self.patterns, first + own.start, memory),
            Check::Own(shaped) => shaped.compare(
                buffer,
                memory,
                launched.get(buffer).map_or(&[], Vec::as_slice),
                source,
            ),
        };
        verdict.map_err(|mismatch| Status::Wrong.because(mismatch))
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
