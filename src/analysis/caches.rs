//! Reads a device's cache levels from the plateaus of its latency against the working set.

use std::fmt;

use itertools::Itertools;

use super::results::{Results, SeriesResult};
use crate::model::device::{Class, Device};
use crate::model::units::{Bytes, significant};
use crate::stats;

/// On a plateau, latency grows by no more than this from one size to the next.
const FLAT: f64 = 1.12;
/// Plateaus that lie closer than this are one level. A CPU's small pages add steps where its TLBs overflow.
const DISTINCT: f64 = 1.18;
const DISTINCT_ON_CPU: f64 = 1.7;
/// A level holds a working set while no more than this share of the loads go to the next one.
const MOST_MISSES: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// This is the largest working set measured that it holds.
    pub size: Bytes,
    pub latency_ns: f64,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ns up to {}", significant(self.latency_ns, 3), self.size)
    }
}

/// A working set and its latency.
type Point = (Bytes, f64);

/// The last level is that of the largest working set, and so is no cache as far as the run can tell.
pub fn levels(result: &SeriesResult, class: Class) -> Vec<Level> {
    let points =
        result.measured().filter_map(|(size, figures)| Some((size.bytes()?, figures.latency()?)));
    levels_of(points.collect(), if class == Class::Cpu { DISTINCT_ON_CPU } else { DISTINCT })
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
        let measured = on_device
            .filter_map(|result| Some(levels(result, device.class).iter().rev().nth(1)?.size))
            .max();
        let serves_host = device.class == Class::Cpu;
        let size = measured.or(serves_host.then_some(device.global_cache))?;
        Some(Self { size, is_measured: measured.is_some(), serves_host })
    }
}

fn levels_of(mut points: Vec<Point>, distinct: f64) -> Vec<Level> {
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
        if latency(&b) < distinct * latency(&a) { Ok([a, b].concat()) } else { Err((a, b)) }
    });
    let latencies = joined.map(|plateau| latency(&plateau)).collect_vec();
    let level = |(index, &latency_ns): (usize, &f64)| {
        let Some(next) = latencies.get(index + 1) else {
            return Level { size: last.0, latency_ns: last.1 };
        };
        let limit = latency_ns + MOST_MISSES * (next - latency_ns);
        let (size, _) = points[points.partition_point(|&(_, latency)| latency <= limit) - 1];
        Level { size, latency_ns }
    };
    latencies.iter().enumerate().map(level).collect()
}
