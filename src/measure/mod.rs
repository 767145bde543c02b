//! Executes jobs, in the worker process. The sweep shares the rules for turns and for stopping.

mod calibration;
mod commands;
mod event_timer;
mod executor;
mod inputs;
mod lane;
mod pipeline;
mod runner;
mod sampler;
mod sampling;
mod screening;
mod session;
mod settling;
mod signature;
mod stopping;
mod stopwatch;
mod storage;
mod support;
mod turn;
mod type_sizes;
mod visit;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::executor::Executor;
pub use self::stopping::{Tally, should_stop};
pub use self::turn::{Events, Limit, Turn};
use crate::job::check::Mismatch;
use crate::job::{Job, Variant};
use crate::model::cell::Scope;
use crate::model::launch::KernelUsage;
use crate::model::units::Bytes;
use crate::model::visit::{Measurement, Status, Unmeasured};
use crate::opencl;

/// What a worker is to do with a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub job: Arc<Job>,
    pub action: Action,
    /// What earlier tasks left may keep this much of the host's memory.
    pub spare_memory: Bytes,
}

impl Task {
    /// Whether the task times a process from its start.
    pub fn needs_fresh_process(&self) -> bool {
        self.job.scope == Scope::Process && matches!(self.action, Action::Time { .. })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Load the driver and create a context.
    Open,
    /// See that the kernel and its reference build, and take their arguments.
    Build,
    /// Launch the job's variant on buffers with guards, only so that the driver finishes compiling it.
    WarmUp,
    /// Launch the job's reference kernel by itself, so that a failure is known to be its own.
    LaunchReference,
    /// Launch the job's variant on buffers with guards, and check its outputs.
    Screen { against: Option<Variant> },
    /// Take samples, and then check the job's route if that is asked for.
    Time { turn: Turn, check: Option<RouteCheck> },
    /// Run the job over and over while the sensors are read.
    ReadSensors,
}

impl Action {
    /// Whether it runs the job's kernels.
    pub fn launches(&self) -> bool {
        !matches!(self, Self::Open | Self::Build)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteCheck {
    /// This launch gives the outputs that no formula or file gives.
    pub against: Option<Variant>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Done,
    /// Each launch has what the compiler said of its kernel here.
    Built(Vec<KernelUsage>),
    Screened(Agreement),
    Measured(Box<Measurement>),
}

/// Whether a variant's outputs are those of the launch that it was checked against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Agreement {
    Agrees,
    /// The text says where they differ.
    Differs(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub why: Unmeasured,
    /// Whether the driver, or the worker's memory, may now be in any state.
    pub spoils_worker: bool,
}

type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    fn harmless(why: Unmeasured) -> Self {
        Self { why, spoils_worker: false }
    }
}

impl From<Unmeasured> for Failure {
    fn from(why: Unmeasured) -> Self {
        Self { why, spoils_worker: true }
    }
}

impl From<opencl::Error> for Failure {
    fn from(error: opencl::Error) -> Self {
        let reason = error.to_string();
        match error {
            opencl::Error::WorkGroup { .. }
            | opencl::Error::UndeclaredWorkGroup { .. }
            | opencl::Error::RequiredWorkGroup(_)
            | opencl::Error::BufferSize => Self::harmless(Status::Refused.because(reason)),
            opencl::Error::Lacks(_) => Self::harmless(Status::Skipped.because(reason)),
            opencl::Error::Build(_) => Self::harmless(Status::Error.because(reason)),
            _ => Status::Error.because(reason).into(),
        }
    }
}

impl From<Mismatch> for Failure {
    fn from(mismatch: Mismatch) -> Self {
        match mismatch {
            Mismatch::Wrong(text) => Status::Wrong.because(text).into(),
            Mismatch::Disagrees(text) => Status::Wrong
                .because(format!("it differs from a launch on plain buffers: {text}"))
                .into(),
            Mismatch::Unverifiable(text) => Self::harmless(Status::Unverified.because(text)),
        }
    }
}
