//! One visit to a cell: what was asked for, and what came of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::cell::Cell;
use super::energy::{Clock, Energy};
use super::launch::LaunchFigures;
use super::sample::{Phase, Samples, Span};
use super::units::{Bytes, Nanos};
use super::work::Work;
use crate::stats;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A line of `samples.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub cell: Cell,
    pub round: u32,
    pub purpose: Purpose,
    /// The whole visit took this long, timed or not.
    pub took_ns: Nanos,
    pub outcome: Outcome,
}

/// Tells a cell's visits apart. Visits to different cells with the same key were made in one pass.
pub type VisitKey = (Purpose, u32);

impl Visit {
    pub fn key(&self) -> VisitKey {
        (self.purpose, self.round)
    }

    /// Whether a resumed run tries the cell again. Any later visit to it then takes this one's place.
    pub fn is_retried_on_resume(&self) -> bool {
        // A wrong output is the kernel's own doing, and a race that passes once more is still wrong.
        let may_be_chance = |status| {
            use Status::{Crashed, Error, GivenUp, Timeout, Unverified};
            matches!(status, Error | Crashed | Timeout | Unverified | GivenUp)
        };
        self.outcome.as_result().is_err_and(|why| may_be_chance(why.status))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The config asks for the cell.
    Sweep,
    /// The visit confirms a suspected cliff, or narrows it down.
    Refine,
    /// The visit tests a cliff's cause, with another host allocator or with kept arrays.
    Experiment,
    /// The sensors are read in a separate pass. Its samples count for no time.
    Energy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Box<Measurement>),
    Unmeasured(Unmeasured),
}

impl From<Result<Measurement, Unmeasured>> for Outcome {
    fn from(result: Result<Measurement, Unmeasured>) -> Self {
        result.map(Box::new).map_or_else(Self::Unmeasured, Self::Measured)
    }
}

impl Outcome {
    pub fn has_failed(&self) -> bool {
        self.as_result().is_err_and(|why| why.status.is_failure())
    }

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
    /// The plan knows that the device, the machine or the config's limits rule the cell out.
    Skipped,
    /// The cell was tried, and the driver would not take its work group or its buffers.
    Refused,
    /// The cell was not tried, because smaller sizes kept failing.
    GivenUp,
    Wrong,
    /// The check could not tell whether the output is right.
    Unverified,
    Error,
    Crashed,
    Timeout,
}

impl Status {
    pub fn ends_worker(self) -> bool {
        matches!(self, Self::Crashed | Self::Timeout)
    }

    pub fn because(self, reason: impl Into<String>) -> Unmeasured {
        Unmeasured { status: self, reason: reason.into() }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Skipped | Self::Refused | Self::GivenUp)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The visit's first call, which warms the route and is no part of the steady state.
    pub first: Samples,
    /// Whether the cell before had used its buffers, so that the first call paid for no allocation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited_buffers: bool,
    pub samples: Samples,
    /// Where events would slow the samples, these few more have them. Only their event times and totals are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub event_samples: Samples,
    /// Each turn took this many of the samples. Rivals' turns with the same index were side by side.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turns: Vec<usize>,
    /// This is the latest reading of the machine when the visit ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Option<Conditions>,
    pub stop: Stop,
    pub work: Work,
    pub setup: Setup,
    /// The options that the kernel was built with, which say what form it took.
    pub form: String,
    /// The first launch had this work group. It is empty where the driver chose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub work_group: Vec<u64>,
    /// A custom kernel's first visits have these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launches: Vec<LaunchFigures>,
    /// Why this device's event times are false, if they are. The samples then have none.
    pub false_events: Option<String>,
    /// On a GPU, no single launch took longer than this by events, in the sample where that was least.
    #[serde(default, skip_serializing_if = "is_default")]
    pub longest_launch_ns: Option<Nanos>,
    /// A job in parts has the commands of its last sample here, timed from the first one's start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeline: Vec<Span>,
    /// A pipeline has the frame that ended each sample here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub frames: Vec<Frame>,
    /// A pipeline or an energy pass notes the worker's resident memory while the buffers are in
    /// use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resident_bytes: Option<Bytes>,
    /// This is read just after the last sample, where a sensor tells it cheaply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clock: Option<Clock>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub energy: Option<Energy>,
}

impl Measurement {
    /// Returns the samples that event times come from.
    pub fn with_events(&self) -> &Samples {
        if self.event_samples.is_empty() { &self.samples } else { &self.event_samples }
    }

    /// Returns the median of its samples, in nanoseconds.
    pub fn median(&self) -> Option<f64> {
        stats::median(self.samples.totals())
    }

    pub fn turn_medians(&self) -> Vec<f64> {
        let mut totals = self.samples.total_ns.iter().map(|time| time.as_f64().max(1.0));
        self.turns.iter().filter_map(|&count| stats::median(totals.by_ref().take(count))).collect()
    }

    /// Adds a later turn of the same visit.
    pub fn append(&mut self, mut later: Self) {
        self.samples.append(later.samples);
        self.turns.append(&mut later.turns);
        self.frames.append(&mut later.frames);
        self.clock = later.clock;
        self.stop = later.stop;
    }
}

/// What else the machine was doing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    /// A fixed piece of work on the host took this long.
    pub control_ns: Nanos,
    /// Other programs used this much of all the processors.
    pub load_percent: u8,
    /// Whether one of the two was high enough to disturb samples, or the cores were far apart.
    pub is_busy: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// This runs from the start of the frame's fill to the end of its check.
    pub latency_ns: Nanos,
    /// Each thread spent this long on the frame: the filling one, the workers, and the checking
    /// one.
    pub stage_ns: Vec<Nanos>,
}

/// Why a visit took no more samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Precision,
    MaxTime,
    /// A rival was far faster in every turn.
    Beaten,
    #[default]
    Samples,
}

/// What the worker paid once, before the first call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub platform_ns: Nanos,
    pub context_ns: Nanos,
    pub build_ns: Option<Nanos>,
}

impl Setup {
    pub fn of(&self, phase: Phase) -> Option<Nanos> {
        let paid = match phase {
            Phase::Platform => Some(self.platform_ns),
            Phase::Context => Some(self.context_ns),
            Phase::Build => self.build_ns,
            _ => None,
        };
        paid.filter(|time| time.0 > 0)
    }
}

/// How many samples one visit takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Quota {
    Exactly(usize),
    Adaptive {
        at_least: usize,
        /// This is half the width of the median's interval, as a fraction of the median.
        precision: f64,
        time: Duration,
        /// It goes on for this long, whatever else says.
        least_time: Duration,
    },
}
