//! A job: all that a worker must know to measure one cell, as a plain value.
//!
//! The plan resolves each cell to a job once. Built-in and custom kernels give the same kind of job,
//! with one system for [`inputs`] and one for [`check`]s, and the worker only executes it.

pub mod check;
mod data_type;
pub mod element;
pub mod formula;
pub mod inputs;
mod part;
mod pinned_file;
mod program;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::data_type::{DataType, Member};
pub use self::element::{Element, Number, Scalar};
pub use self::part::{Call, Command, Launch, Operand, Part, Resource};
pub use self::pinned_file::PinnedFile;
pub use self::program::{Compiled, ProgramSource};
use crate::model::cell::{Enqueue, HostAllocator, Scope, Wait};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::model::work::Work;
use crate::opencl::{Allocation, Route, Strategy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// There is one share for each device that does the work.
    pub shares: Vec<Share>,
    /// The host's share takes no notice of the strategy.
    pub strategy: Arc<Strategy>,
    pub access_flags: bool,
    /// The program's arrays have this alignment.
    pub alignment: Bytes,
    /// Whether each sample allocates and frees the program's arrays.
    pub has_fresh_arrays: bool,
    pub host_allocator: HostAllocator,
    pub scope: Scope,
    /// Whether the cache that belongs to the scope is emptied before each sample.
    pub is_cold: bool,
    pub passes: u32,
    /// A pipeline has this many worker threads. It is 0 where there is no pipeline.
    pub stages: u32,
    pub queues: u32,
    pub enqueue: Enqueue,
    /// Whether each write, read and map returns only once it is done. Those of parts never do.
    pub blocks_in_transfers: bool,
    pub wait: Wait,
    pub calibration: Option<Box<Calibration>>,
    /// A kernel that nothing vouches for is screened before it is timed.
    pub screening: Option<Screening>,
    pub work: Work,
    /// A worker takes about this much of the host's memory for the job.
    pub host_memory: Bytes,
}

/// The parts of a job that one device has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub device: Arc<Device>,
    pub parts: Vec<Arc<Part>>,
}

/// The kernel is to last this long, and a worker finds its number of steps by timing `trial`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub duration: Duration,
    pub trial: Job,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Screening {
    pub variant: Variant,
    /// This launch gives the right outputs. Without one, the variants of a contest vote.
    pub reference: Option<Variant>,
}

impl Screening {
    /// Whether a reference or files give all its outputs.
    pub fn is_vouched_for(&self) -> bool {
        self.reference.is_some()
            || !self.variant.part.resources.iter().any(Resource::is_checked_against_launch)
    }
}

/// One way to build and launch a kernel, whatever the buffer strategy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub part: Arc<Part>,
    pub passes: u32,
    /// Each buffer gets guard bytes of this length at both ends.
    pub margin: Bytes,
}

/// Jobs with equal keys can be timed on the same buffers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BufferKey {
    devices: Vec<String>,
    allocations: Vec<Vec<Allocation>>,
    route: Route,
    alignment: Bytes,
    queues: u32,
}

impl Job {
    pub fn parts(&self) -> impl Iterator<Item = &Arc<Part>> + Clone {
        self.shares.iter().flat_map(|share| &share.parts)
    }

    /// All parts have the same kinds of resources, inputs and checks, so this one speaks for them.
    pub fn first_part(&self) -> &Part {
        &self.shares[0].parts[0]
    }

    pub fn largest_buffer(&self) -> Bytes {
        self.parts().flat_map(|part| &part.resources).map(Resource::size).max().unwrap_or_default()
    }

    /// Whether the job is one part on one device.
    pub fn is_whole(&self) -> bool {
        self.parts().nth(1).is_none()
    }

    pub fn includes_host(&self) -> bool {
        self.shares.iter().any(|share| share.device.class == Class::Host)
    }

    pub fn includes_gpu(&self) -> bool {
        self.shares.iter().any(|share| share.device.class.is_gpu())
    }

    /// Returns how many copies of the job are under way. A pipeline has one for each of its
    /// threads.
    pub fn frames(&self) -> u32 {
        if self.stages > 0 { self.stages + 2 } else { 1 }
    }

    /// Returns how often the kernel runs on the data between its fill and its check.
    pub fn repeats(&self) -> u32 {
        self.passes * self.stages.max(1)
    }

    pub fn allocation(&self, resource: &Resource) -> Allocation {
        let allocation =
            self.strategy.allocation(resource.role, resource.size(), self.access_flags);
        allocation.as_image(resource.image)
    }

    /// Buffers are shared only in `kernel` scope, since elsewhere their first use is timed.
    pub fn buffer_key(&self) -> Option<BufferKey> {
        let allocations = |part: &Arc<Part>| {
            part.resources.iter().map(|resource| self.allocation(resource)).collect()
        };
        (self.scope == Scope::Kernel).then(|| BufferKey {
            devices: self.shares.iter().map(|share| share.device.label.clone()).collect(),
            allocations: self.parts().map(allocations).collect(),
            route: self.strategy.route,
            alignment: self.alignment,
            queues: self.queues,
        })
    }

    /// Whether screening checks all that is timed, so that the job's route needs no check of its own.
    pub fn is_covered_by_screening(&self) -> bool {
        let is_plain = self.strategy.is_plain() && !self.access_flags;
        self.screening.is_some() && self.scope == Scope::Kernel && is_plain
    }

    /// Returns the job of a calibrated kernel with this number of steps.
    pub fn with_steps(&self, steps: u32) -> Self {
        let mut job = self.clone();
        for part in job.shares.iter_mut().flat_map(|share| &mut share.parts) {
            Arc::make_mut(part).set_steps(steps);
        }
        job
    }
}
