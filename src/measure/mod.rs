//! Turns one visit to a cell into samples. Runs in the worker process.

mod bench;
mod calibration;
mod event_timer;
mod eviction;
mod lane;
mod part;
mod pipeline;
mod sampler;
mod session;
mod stopping;
mod stopwatch;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::bench::Bench;
pub use self::stopping::Tally;
use crate::model::cell::Cell;
use crate::model::device::Device;
use crate::model::strategy::Strategy;
use crate::model::units::Bytes;
use crate::model::visit::{Quota, Status, Unmeasured};
use crate::opencl::{self, Context, Kernel, Program};
use crate::workload::Source;

/// All that a worker needs for one visit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub cell: Cell,
    pub device: Device,
    pub strategy: Strategy,
    pub quota: Quota,
    pub verify: bool,
    /// How much of the host's memory may stay taken by what earlier visits left.
    pub spare_memory: Bytes,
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

fn support_kernel(context: &Arc<Context>, entry: &str) -> opencl::Result<Kernel> {
    let source =
        Source { texts: vec![include_str!("../../cl/support.cl")], options: String::new() };
    Program::build(context, &source)?.kernel(entry)
}
