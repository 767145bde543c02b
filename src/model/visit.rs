//! One visit to a cell: what was asked for, and what came of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::cell::Cell;
use super::sample::Samples;
use super::units::{Bytes, Nanos};

/// A line of `samples.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub cell: Cell,
    pub round: u32,
    pub purpose: Purpose,
    /// All that the visit took, timed or not.
    pub took_ns: Nanos,
    pub outcome: Outcome,
}

/// Tells a cell's visits apart. Visits to different cells with the same key were made in one pass.
pub type VisitKey = (Purpose, u32);

impl Visit {
    pub fn key(&self) -> VisitKey {
        (self.purpose, self.round)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A cell of the config.
    Sweep,
    /// To confirm a suspected cliff, or to narrow it down.
    Refine,
    /// To test a cliff's cause, with another host allocator.
    Experiment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Box<Measurement>),
    Unmeasured(Unmeasured),
}

impl Outcome {
    pub fn as_result(&self) -> Result<&Measurement, &Unmeasured> {
        match self {
            Self::Measured(measurement) => Ok(measurement),
            Self::Unmeasured(why) => Err(why),
        }
    }
}

/// Why a cell has no figure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unmeasured {
    pub status: Status,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Skipped,
    Wrong,
    Error,
    Crashed,
    Timeout,
}

impl Status {
    pub fn because(self, reason: impl Into<String>) -> Unmeasured {
        Unmeasured { status: self, reason: reason.into() }
    }

    pub fn is_failure(self) -> bool {
        self != Self::Skipped
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The visit's first call, which warms the route and is no part of the steady state.
    pub first: Samples,
    pub samples: Samples,
    pub stop: Stop,
    pub work: Work,
    pub setup: Setup,
    /// The options that the kernel was built with, which say what form it took.
    pub form: String,
    /// Why this device's event times are false, if they are. The samples then have none.
    pub false_events: Option<String>,
}

/// Why a visit took no more samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Precision,
    MaxTime,
    Samples,
}

/// What one sample does, over all its passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Each byte that the algorithm must read or write, counted once.
    pub kernel_bytes: Bytes,
    pub flops: u64,
    /// All the buffers together.
    pub buffer_bytes: Bytes,
    /// Zero unless the route copies explicitly.
    pub upload_bytes: Bytes,
    pub download_bytes: Bytes,
}

/// What the worker paid once, before the first call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub platform_ns: Nanos,
    pub context_ns: Nanos,
    pub build_ns: Option<Nanos>,
}

/// How many samples one visit takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Quota {
    Exactly(usize),
    Adaptive {
        at_least: usize,
        /// Half the width of the median's interval, as a fraction of the median.
        precision: f64,
        time: Duration,
    },
}
