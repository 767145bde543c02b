//! The device card: what a device can do, as one list of readings.
//!
//! A rate is that of the best sample, since whatever else uses the machine can only slow one.

use itertools::{Itertools, chain};
use serde::Serialize;

use super::caches::{self, BEYOND_CACHES};
use super::figures::Figures;
use super::results::{Results, SeriesResult};
use crate::grouping::group_by;
use crate::model::cell::{Cache, Scope};
use crate::model::device::{Class, Device};
use crate::model::sample::Phase;
use crate::model::units::{Bytes, Nanos, Rate};
use crate::model::work::{Character, WorkUnit};
use crate::opencl::{Route, Strategy};

/// Mapping that costs less than this share of the device's fastest copy cannot be copying.
const SHARE_OF_COPY: f64 = 0.25;
/// A large buffer that adds more page faults than this is moved as its pages are touched.
const FEW_FAULTS: f64 = 4.0;

/// The card lists them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    MemoryBandwidth,
    ImageBandwidth,
    LocalBandwidth,
    Arithmetic,
    Atomics,
    Latency,
    Launch,
    Upload,
    Download,
    Mapping,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reading {
    pub topic: Topic,
    /// This tells it from the topic's other readings: a type, a strategy or a level.
    pub subject: String,
    pub value: f64,
    /// The unit is `ns`, or that of a rate.
    pub unit: String,
    /// It was measured at this size. A cache holds this much.
    pub size_bytes: Option<Bytes>,
    pub zero_copy: Option<bool>,
}

#[derive(Serialize)]
pub struct Card {
    pub device: String,
    pub readings: Vec<Reading>,
}

impl Reading {
    /// The subject of the latency in the largest working set.
    pub const LAST_LEVEL: &str = "largest set";

    fn of_rate(topic: Topic, subject: &str, rate: Rate, unit: WorkUnit) -> Self {
        Self { unit: unit.per_second(), ..Self::of_time(topic, subject, rate.0) }
    }

    fn of_time(topic: Topic, subject: &str, value: f64) -> Self {
        let subject = subject.into();
        Self { topic, subject, value, unit: "ns".into(), size_bytes: None, zero_copy: None }
    }

    pub fn is_time(&self) -> bool {
        self.unit == "ns"
    }

    /// More is better.
    pub fn speed(&self) -> f64 {
        if self.is_time() { 1.0 / self.value } else { self.value }
    }
}

/// A run has cards if it has a kernel that serves only to describe a device.
pub fn cards(results: &Results, devices: &[Device], strategies: &[Strategy]) -> Vec<Card> {
    let swept = results.swept();
    let mut cells = swept.clone().flat_map(SeriesResult::measured);
    if !cells.any(|(_, figures)| figures.work.character.is_probe()) {
        return Vec::new();
    }
    let card = |device: &Device| {
        let own = swept.clone().filter(|result| result.series.device == device.label).collect_vec();
        Card { device: device.label.clone(), readings: readings(&own, device.class, strategies) }
    };
    devices.iter().map(card).filter(|card| !card.readings.is_empty()).collect()
}

fn readings(on_device: &[&SeriesResult], class: Class, strategies: &[Strategy]) -> Vec<Reading> {
    let strategy = |result: &SeriesResult| Strategy::of(&result.series, strategies);
    let is_mapped =
        |result: &&SeriesResult| strategy(result).is_some_and(|own| own.route == Route::Map);
    let (mapped, copied): (Vec<_>, Vec<_>) = on_device.iter().copied().partition(is_mapped);
    let transfers = copied.into_iter().flat_map(of_transfers).collect_vec();
    let fastest_copy = transfers.iter().map(|reading| reading.value).reduce(f64::max);
    let all = chain!(
        on_device.iter().filter_map(|result| of_kernel(result)),
        on_device.iter().flat_map(|result| of_levels(result, class)),
        transfers,
        mapped.into_iter().filter_map(|result| of_mapping(result, fastest_copy)),
    );
    let alike = group_by(all, |reading| (reading.topic, reading.subject.clone()));
    let best =
        |alike: Vec<Reading>| alike.into_iter().max_by(|a, b| a.speed().total_cmp(&b.speed()));
    alike.into_iter().filter_map(best).sorted_by_key(|reading| reading.topic).collect()
}

/// Only a series' largest size counts.
fn of_kernel(result: &SeriesResult) -> Option<Reading> {
    let series = &result.series;
    let (size, figures) = result.measured().next_back()?;
    let is_stream = figures.work.character.measures_bandwidth();
    // A short launch depends on what came before it, and a small stream may run from a cache.
    let is_telling =
        if is_stream { size.bytes() >= Some(BEYOND_CACHES) } else { series.scope == Scope::Kernel };
    if !is_telling || series.passes > 1 || series.cache == Some(Cache::Cold) {
        return None;
    }
    let param = |name| series.params.get(name).map(ToString::to_string);
    let (topic, subject) = match figures.work.character {
        Character::Launch => {
            return Some(Reading::of_time(Topic::Launch, "", figures.total.median.as_f64()));
        }
        _ if is_stream => (Topic::MemoryBandwidth, String::new()),
        Character::Image => (Topic::ImageBandwidth, String::new()),
        Character::LocalMemory => (Topic::LocalBandwidth, String::new()),
        Character::Arithmetic if figures.work.flops > 0 => {
            (Topic::Arithmetic, param("type").unwrap_or("float".into()))
        }
        Character::Atomic => (Topic::Atomics, param("memory")?),
        _ => return None,
    };
    // Events give only a median, but leave out the cost of the launch.
    let time = chain(figures.kernel_time(), figures.least_wall[Phase::Kernel]).min()?;
    let rate = Rate::of(figures.work.own_amount(), time)?;
    let reading = Reading::of_rate(topic, &subject, rate, figures.work.own_unit());
    Some(Reading { size_bytes: size.bytes(), ..reading })
}

fn of_levels(result: &SeriesResult, class: Class) -> Vec<Reading> {
    let levels = caches::levels(result, class);
    let reading = |(level, number): (&caches::Level, usize)| {
        let is_last = number == levels.len();
        let subject = if is_last { Reading::LAST_LEVEL.into() } else { format!("level {number}") };
        let reading = Reading::of_time(Topic::Latency, &subject, level.latency_ns);
        Reading { size_bytes: Some(level.size), ..reading }
    };
    levels.iter().zip(1..).map(reading).collect()
}

fn of_transfers(result: &SeriesResult) -> Vec<Reading> {
    let largest = result.measured().next_back().filter(|_| keeps_buffers(result));
    let Some(((size, figures), name)) = largest.zip(result.series.buffer.as_ref()) else {
        return Vec::new();
    };
    let best = |bytes: Bytes, phase| Rate::of(bytes.0, figures.least_wall[phase]?);
    let rates = [
        (Topic::Upload, best(figures.work.upload_bytes, Phase::Upload)),
        (Topic::Download, best(figures.work.download_bytes, Phase::Download)),
    ];
    let reading = |(topic, rate): (Topic, Option<Rate>)| {
        let reading = Reading::of_rate(topic, name, rate?, WorkUnit::Bytes);
        Some(Reading { size_bytes: size.bytes(), ..reading })
    };
    rates.into_iter().filter_map(reading).collect()
}

/// The reading is the time to map and unmap both the input and the output. Zero copy takes two sizes to tell.
fn of_mapping(result: &SeriesResult, fastest_copy: Option<f64>) -> Option<Reading> {
    let (size, large) = result.measured().next_back().filter(|_| keeps_buffers(result))?;
    let (small_size, small) = result.measured().next()?;
    let time = |figures: &Figures| -> Option<Nanos> {
        Some(figures.wall[Phase::Upload]? + figures.wall[Phase::Download]?)
    };
    let added_time = time(large)?.as_f64() - time(small)?.as_f64();
    let added_bytes = size.as_f64() - small_size.as_f64();
    let zero_copy = fastest_copy.filter(|_| added_bytes > 0.0).map(|rate| {
        added_time < SHARE_OF_COPY * added_bytes / rate
            && large.page_faults - small.page_faults <= FEW_FAULTS
    });
    let name = result.series.buffer.as_ref()?;
    let reading = Reading::of_time(Topic::Mapping, name, time(large)?.as_f64());
    Some(Reading { size_bytes: size.bytes(), zero_copy, ..reading })
}

fn keeps_buffers(result: &SeriesResult) -> bool {
    matches!(result.series.scope, Scope::Transfer | Scope::Roundtrip)
}
