//! An ordinary short run that says what a traced program's transfers and allocations could cost.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Activity;
use super::profile::{Profile, Stream};
use crate::analysis::figures::Figures;
use crate::analysis::results::Results;
use crate::config::{ConfigFile, Selector};
use crate::model::cell::Scope;
use crate::model::units::{Bytes, Nanos, Rate};
use crate::workload::ELEMENT_BYTES;

const MOST_SIZES: usize = 3;
const SMALLEST_SIZE: Bytes = Bytes(256 * Bytes::KIB);
/// A larger buffer costs the same for each byte.
const LARGEST_SIZE: Bytes = Bytes(128 * Bytes::MIB);
/// Transfers that take less than this are not worth the wait for a measurement.
const LEAST_TIME: Nanos = Nanos(20_000_000);
/// A buffer of one size that is created this often could have been kept.
const OFTEN: u64 = 8;

/// The run lies in this subfolder of the trace.
pub fn folder_in(trace: &Path) -> PathBuf {
    trace.join("yardstick")
}

pub fn is_repeated_allocation(stream: &Stream) -> bool {
    stream.activity() == Activity::Allocate && stream.totals.calls >= OFTEN
}

fn measured_size(stream: &Stream) -> Option<u64> {
    Some(
        stream
            .size()
            .filter(|&size| size >= SMALLEST_SIZE)?
            .min(LARGEST_SIZE)
            .0
            .next_multiple_of(ELEMENT_BYTES),
    )
}

/// Returns the config and its devices, unless the trace has nothing to hold against one.
pub fn config(profile: &Profile) -> Option<(ConfigFile, Vec<Selector>)> {
    let transfers = profile
        .streams
        .iter()
        .filter(|stream| stream.crosses_link() && stream.totals.transfer_time() >= LEAST_TIME);
    let allocations = profile.streams.iter().filter(|stream| is_repeated_allocation(stream));
    let sweep = |streams: Vec<&Stream>, keys: &str| {
        let weightiest = streams.into_iter().sorted_by_key(|stream| Reverse(stream.totals.bytes));
        let sizes = weightiest.filter_map(measured_size).unique().take(MOST_SIZES).collect_vec();
        (!sizes.is_empty())
            .then(|| format!("[[sweep]]\nkernels = \"copy_buffer\"\nsizes = {sizes:?}\n{keys}\n"))
    };
    let sweeps = [
        sweep(transfers.collect(), "buffers = [\"default\", \"pinned\"]\nscope = \"transfer\""),
        sweep(allocations.collect(), "scope = [\"full\", \"roundtrip\"]"),
    ];
    let sweeps = sweeps.into_iter().flatten().reduce(|first, second| first + &second)?;
    let text = format!("[measure]\nrounds = 1\nsamples = 5\nrefine = false\n{sweeps}");
    let devices = profile.devices().map(|device| Selector::Name(device.name.to_lowercase()));
    Some((
        ConfigFile { path: "yardstick".into(), stem: "yardstick".into(), folder: None, text },
        devices.collect(),
    ))
}

pub struct Yardstick {
    pub results: Results,
    /// Each of the run's devices has its label here, by its driver's name for it.
    pub labels: Vec<(String, String)>,
}

impl Yardstick {
    fn cells(
        &self,
        device: &str,
        scope: Scope,
        stream: &Stream,
    ) -> impl Iterator<Item = (&str, &Figures)> {
        let label = self.labels.iter().find(|(name, _)| name == device).map(|(_, label)| label);
        let size = measured_size(stream).map(|size| Bytes(size).into());
        let alike = self.results.series.iter().filter(move |result| {
            Some(&result.series.device) == label && result.series.scope == scope
        });
        alike.filter_map(move |result| Some((result.series.buffer.as_deref()?, result.at(size?)?)))
    }

    /// Returns the fastest strategy for the stream's transfers, and its rate.
    pub fn best_rate(&self, stream: &Stream) -> Option<(&str, Rate)> {
        let rate = if stream.activity() == Activity::Upload {
            Figures::upload_rate
        } else {
            Figures::download_rate
        };
        let cells = self.cells(&stream.device.name, Scope::Transfer, stream);
        cells
            .filter_map(|(name, figures)| Some((name, rate(figures)?)))
            .max_by(|a, b| a.1.0.total_cmp(&b.1.0))
    }

    /// Returns what each of the stream's buffers costs beyond a kept one, its first use included.
    pub fn cost_of_buffer(&self, device: &str, stream: &Stream) -> Option<Nanos> {
        let time = |scope| Some(self.cells(device, scope, stream).next()?.1.total.time());
        // The measured job has two buffers.
        let each = (time(Scope::Full)? - time(Scope::Roundtrip)?).max(0.0) / 2.0;
        Some(Nanos::from_f64(each * stream.size()?.as_f64() / measured_size(stream)? as f64))
    }
}
