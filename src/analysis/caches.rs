//! Reads a device's cache levels from the plateaus of its latency against the working set.

use itertools::Itertools;

use super::results::{Results, SeriesResult};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::stats;

/// On a plateau, latency grows by no more than this from one size to the next.
const FLAT: f64 = 1.12;
/// Plateaus that lie closer than this are one level, with a size that was disturbed between them.
const DISTINCT: f64 = 1.18;
/// A level holds a working set while no more than this share of the loads go to the next one.
const MOST_MISSES: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// This is the largest working set measured that it holds.
    pub size: Bytes,
    pub latency_ns: f64,
}

/// A working set and its latency.
type Point = (Bytes, f64);

/// The last level is that of the largest working set, and so is no cache as far as the run can tell.
pub fn levels(result: &SeriesResult) -> Vec<Level> {
    let points =
        result.measured().filter_map(|(size, figures)| Some((size.bytes()?, figures.latency()?)));
    levels_of(points.collect())
}

/// A device's largest cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cache {
    pub size: Bytes,
    /// Whether its size is from the latency's plateaus, and not the driver's word.
    pub is_measured: bool,
    /// Whether the host's own accesses go through it too.
    pub serves_host: bool,
}

impl Cache {
    /// Only a CPU's driver is believed: NVIDIA's names 4 MiB for a cache of 50.
    pub fn of(results: &Results, device: &Device) -> Option<Self> {
        let on_device = results.series.iter().filter(|result| result.series.device == device.label);
        let measured =
            on_device.filter_map(|result| Some(levels(result).iter().rev().nth(1)?.size)).max();
        let serves_host = device.class == Class::Cpu;
        let size = measured.or(serves_host.then_some(device.global_cache))?;
        Some(Self { size, is_measured: measured.is_some(), serves_host })
    }
}

fn levels_of(mut points: Vec<Point>) -> Vec<Level> {
    // A larger set is never faster, so a size that is slower than a larger one was disturbed.
    let mut least = f64::INFINITY;
    for (_, latency) in points.iter_mut().rev() {
        least = least.min(*latency);
        *latency = least;
    }
    let Some(&last) = points.last() else { return Vec::new() };
    let latency = |plateau: &[Point]| {
        stats::median(plateau.iter().map(|&(_, latency)| latency)).expect("it has a point")
    };
    let runs = points.chunk_by(|a, b| b.1 <= FLAT * a.1);
    let plateaus = runs.filter(|run| run.len() > 1 || run[0] == last).map(<[Point]>::to_vec);
    let joined = plateaus.coalesce(|a, b| {
        if latency(&b) < DISTINCT * latency(&a) { Ok([a, b].concat()) } else { Err((a, b)) }
    });
    let latencies = joined.map(|plateau| latency(&plateau)).collect_vec();
    let level = |(index, &latency_ns): (usize, &f64)| {
        let next = latencies.get(index + 1).copied().unwrap_or(f64::INFINITY);
        let limit = latency_ns + MOST_MISSES * (next - latency_ns);
        let (size, _) = points[points.partition_point(|&(_, latency)| latency <= limit) - 1];
        Level { size, latency_ns }
    };
    latencies.iter().enumerate().map(level).collect()
}
