//! Opens runs of format 1 as what they really measured.
//!
//! Format 1 had no `host_arrays`, `restore` or `blocking`, and did not say what a kernel is like. All of
//! that follows from the names and the config that it stored.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;

use super::Header;
use crate::model::cell::{Cell, Enqueue, HostArrays, Scope, Series};
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::model::visit::{Outcome, Purpose, Visit};
use crate::model::work::Character;
use crate::opencl::Strategy;

#[derive(Deserialize)]
pub struct OldVisit {
    cell: OldCell,
    round: u32,
    purpose: Purpose,
    took_ns: Nanos,
    outcome: Outcome,
}

#[derive(Deserialize)]
pub struct OldCell {
    series: OldSeries,
    size: Size,
}

#[derive(Deserialize)]
struct OldSeries {
    cut: Option<OldCut>,
    /// The other axes are stored as they are today.
    #[serde(flatten)]
    rest: Series,
}

#[derive(Deserialize)]
struct OldCut {
    shares: Vec<u32>,
    parts: u32,
    queues: u32,
    enqueue: Option<Enqueue>,
}

pub struct Migration {
    strategies: Vec<Strategy>,
    /// These custom kernels have an `inout` buffer, which was never restored.
    in_place_kernels: HashSet<String>,
}

impl Migration {
    pub fn new(header: &Header) -> Self {
        Self {
            strategies: header.strategies.clone(),
            in_place_kernels: in_place_kernels(&header.config),
        }
    }

    pub fn cell(&self, old: OldCell) -> Cell {
        let mut series = old.series.rest;
        if let Some(cut) = old.series.cut {
            series.shares = cut.shares;
            series.parts = cut.parts;
            series.queues = cut.queues;
            series.enqueue = cut.enqueue;
        }
        // The host's strategy was an empty name.
        series.buffer.take_if(|name| name.is_empty());
        let strategy = Strategy::of(&series, &self.strategies);
        if series.scope.allocates() {
            series.host_arrays = Some(strategy.map_or(HostArrays::Kept, host_arrays));
        }
        if strategy.is_some_and(|strategy| strategy.may_block_in(&series)) {
            series.blocking = Some(true);
        }
        if series.scope == Scope::Kernel && self.in_place_kernels.contains(&series.kernel) {
            series.restore = Some(false);
        }
        Cell { series: Arc::new(series), size: old.size }
    }

    pub fn visit(&self, old: OldVisit) -> Visit {
        let cell = self.cell(old.cell);
        let mut outcome = old.outcome;
        if let Outcome::Measured(measurement) = &mut outcome {
            measurement.work.character = character(&cell.series);
        }
        Visit { cell, round: old.round, purpose: old.purpose, took_ns: old.took_ns, outcome }
    }
}

/// An array behind a USE_HOST_PTR buffer was allocated in each sample, and no other was.
fn host_arrays(strategy: &Strategy) -> HostArrays {
    match (strategy.wraps_arrays(), strategy.copies_arrays()) {
        (true, true) => HostArrays::Mixed,
        (true, false) => HostArrays::Fresh,
        (false, _) => HostArrays::Kept,
    }
}

/// No custom kernel could have a built-in one's name.
fn character(series: &Series) -> Character {
    let stride = series.params.get("stride").and_then(|stride| stride.as_f64());
    match series.kernel.as_str() {
        "copy" => Character::Copy,
        "copy_buffer" => Character::DriverCopy,
        "saxpy" | "reduction" => Character::Stream,
        "gather" if stride == Some(1.0) => Character::Dense,
        "gather" | "empty" => Character::Sparse,
        "convolution" | "normalize" | "fft" => Character::Dense,
        "flops" => Character::Arithmetic,
        _ => Character::Unknown,
    }
}

/// The config is read as plain TOML, since the files that it names may be long gone.
fn in_place_kernels(config: &str) -> HashSet<String> {
    fn field<'a>(value: &'a toml::Value, key: &str) -> Option<&'a toml::Value> {
        let mut fields = value.as_table()?.iter();
        fields.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }
    let is_inout = |argument: &toml::Value| {
        let text = field(argument, "arg").unwrap_or(argument).as_str().unwrap_or_default();
        text.trim().to_lowercase().starts_with("inout")
    };
    let has_inout = |kernel: &toml::Value| match field(kernel, "args") {
        Some(toml::Value::Array(arguments)) => arguments.iter().any(is_inout),
        only => only.is_some_and(is_inout),
    };
    let document = toml::Value::Table(config.parse().unwrap_or_default());
    let kernels = field(&document, "kernel").and_then(toml::Value::as_table).into_iter().flatten();
    kernels.filter(|(_, kernel)| has_inout(kernel)).map(|(name, _)| name.clone()).collect()
}
