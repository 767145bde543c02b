//! Turns one visit to a cell into samples. Runs in the worker process.

mod arrays;
mod bench;
mod calibration;
mod event_timer;
mod eviction;
mod inputs;
mod lane;
mod part;
mod pipeline;
mod sampler;
mod session;
mod stopping;
mod stopwatch;
mod visit;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::bench::Bench;
pub use self::stopping::Tally;
use crate::model::cell::{Cell, Scope};
use crate::model::device::{Class, Device};
use crate::model::strategy::{Route, Strategy};
use crate::model::units::Bytes;
use crate::model::visit::{Quota, Status, Unmeasured};
use crate::opencl::{self, Context, Kernel, Program};
use crate::workload::Source;
use crate::workload::own::OwnKernel;

/// From here on, staging saves about what its pinned memory takes to allocate.
const WORTH_STAGING: Bytes = Bytes(32 * Bytes::MIB);

/// All that a worker needs for one visit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub cell: Cell,
    pub device: Device,
    pub strategy: Strategy,
    /// The kernel's definition, if it is the config's own.
    pub own: Option<Arc<OwnKernel>>,
    /// The cell whose launch gives an own kernel's right outputs, if the visit needs them.
    pub baseline: Option<Cell>,
    pub aim: Aim,
    pub quota: Quota,
    pub verify: bool,
    /// How much of the host's memory may stay taken by what earlier visits left.
    pub spare_memory: Bytes,
    /// The next cell, if it is to take over this one's buffers.
    pub heir: Option<Cell>,
}

impl Order {
    /// Whether the host's arrays only carry the data to the device and back, so that no figure
    /// depends on how. An energy pass has its memory as a figure.
    fn has_untimed_transfers(&self) -> bool {
        self.cell.series.scope == Scope::Kernel
            && !self.device.includes_host()
            && self.aim != Aim::Energy
    }

    /// Large untimed transfers are staged too, where that cannot move the buffers elsewhere.
    fn is_staged(&self) -> bool {
        let gains = self.has_untimed_transfers()
            && self.device.class == Class::Discrete
            && self.strategy.is_plain()
            && self.cell.series.cut.is_whole()
            && self.cell.size >= WORTH_STAGING;
        gains || self.strategy.route == Route::Staged
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Aim {
    Time,
    /// The pass for the sensors, which needs no quota.
    Energy,
    /// Only to see that the kernel builds and takes its arguments.
    Build,
}

impl From<opencl::Error> for Unmeasured {
    fn from(error: opencl::Error) -> Self {
        let status = match error {
            opencl::Error::WorkGroup { .. } => Status::Skipped,
            _ => Status::Error,
        };
        status.because(error.to_string())
    }
}

fn support_source() -> Source {
    Source { texts: vec![include_str!("../../cl/support.cl").into()], options: String::new() }
}

fn support_kernel(context: &Arc<Context>, entry: &str) -> opencl::Result<Kernel> {
    Program::build(context, &support_source())?.kernel(entry)
}
