//! Reads a device's cache levels from the plateaus of its latency against the working set.

use std::fmt;

use itertools::Itertools;

use super::results::{Results, SeriesResult};
use crate::model::device::{Class, Device};
use crate::model::units::{Bytes, significant};
use crate::stats;

/// No device so far has a cache that holds this much.
pub const BEYOND_CACHES: Bytes = Bytes(256 * Bytes::MIB);
/// On a plateau, latency changes by no more than this factor from one size to the next.
const FLAT: f64 = 1.12;
/// The next level may have no plateau, but a set that is this many times as slow has surely reached it.
const FURTHEST_LEVEL: f64 = 5.0;

/// How a kind of device's plateaus are read.
struct Rules {
    /// A plateau has at least this many sizes.
    fewest_sizes: usize,
    /// Plateaus that lie closer than this factor are one level.
    least_step: f64,
    /// A level holds a working set while no more than this share of the loads go to the next one.
    most_misses: f64,
}

const ON_GPU: Rules = Rules { fewest_sizes: 2, least_step: 1.18, most_misses: 0.25 };
/// Small pages blur a CPU's curve. They add steps where a TLB overflows, and they fall unevenly on a
/// cache's sets, so that half the loads miss it just when it is full.
const ON_CPU: Rules = Rules { fewest_sizes: 3, least_step: 1.7, most_misses: 0.6 };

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
type Latency = (Bytes, f64);

/// The last level is that of the largest working set, and so is no cache as far as the run can tell.
pub fn levels(result: &SeriesResult, class: Class) -> Vec<Level> {
    let points =
        result.measured().filter_map(|(size, figures)| Some((size.bytes()?, figures.latency()?)));
    levels_of(points.collect(), if class == Class::Cpu { &ON_CPU } else { &ON_GPU })
}

/// A device's largest cache. At least one of its sizes is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LargestCache {
    /// The latency's plateaus give this size.
    pub measured: Option<Bytes>,
    /// Only a CPU's driver is believed: NVIDIA's names 4 MiB for a cache of 50.
    pub stated: Option<Bytes>,
}

impl LargestCache {
    pub fn of(results: &Results, device: &Device) -> Option<Self> {
        let on_device = results.series.iter().filter(|result| result.series.device == device.label);
        let largest_cache = |result| match levels(result, device.class)[..] {
            [.., cache, last] if last.size >= BEYOND_CACHES => Some(cache.size),
            _ => None,
        };
        let measured = on_device.filter_map(largest_cache).max();
        let stated = (device.class == Class::Cpu).then_some(device.global_cache);
        measured.or(stated).map(|_| Self { measured, stated })
    }

    /// Whether the host's own accesses go through it too, as they do through a CPU's.
    pub fn serves_host(self) -> bool {
        self.stated.is_some()
    }

    /// Says what the cache holds, if memory that grows from `from` to `to` outgrows it.
    ///
    /// Beside other programs a slow chase keeps less of a shared cache than a fast kernel does. So the
    /// kernel's part may lie anywhere from the measured size up to the stated one.
    pub fn outgrown(self, from: Bytes, to: Bytes) -> Option<String> {
        // A shared cache overflows before it is full, and a clever one still helps when it is.
        let crosses = |least: Bytes, most: Bytes| from.0 <= 2 * most.0 && least.0 <= 2 * to.0;
        match (self.measured, self.stated) {
            (Some(size), _) if crosses(size, size) => Some(format!("{size}, as measured")),
            (None, Some(size)) if crosses(size, size) => {
                Some(format!("{size}, as its driver says"))
            }
            (Some(least), Some(most)) if crosses(least, most) => {
                Some(format!("between {least}, as measured, and {most}, as its driver says"))
            }
            _ => None,
        }
    }
}

fn levels_of(points: Vec<Latency>, rules: &Rules) -> Vec<Level> {
    let Some(&last) = points.last() else { return Vec::new() };
    let latency = |plateau: &[Latency]| {
        stats::median(plateau.iter().map(|&(_, latency)| latency)).expect("it has a point")
    };
    let runs = points.chunk_by(|a, b| (b.1 / a.1).ln().abs() <= FLAT.ln());
    let plateaus = runs.filter(|run| run.len() >= rules.fewest_sizes || run.ends_with(&[last]));
    let joined = plateaus.map(<[Latency]>::to_vec).coalesce(|a, b| {
        let is_step = latency(&b) >= rules.least_step * latency(&a);
        if is_step { Err((a, b)) } else { Ok([a, b].concat()) }
    });
    let latencies = joined.map(|plateau| latency(&plateau)).collect_vec();
    let cache = |(&latency_ns, &next): (&f64, &f64)| {
        let limit = latency_ns + rules.most_misses * (next - latency_ns);
        let limit = limit.min(FURTHEST_LEVEL * latency_ns);
        // A disturbance only ever slows a size, so the largest that is fast enough counts.
        let &(size, _) = points.iter().rfind(|&&(_, latency)| latency <= limit)?;
        Some(Level { size, latency_ns })
    };
    let caches = latencies.iter().tuple_windows().filter_map(cache);
    caches.chain([Level { size: last.0, latency_ns: last.1 }]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sizes are in KiB.
    fn read(curve: &[(u64, f64)], rules: &Rules) -> Vec<String> {
        let points = curve.iter().map(|&(kib, latency)| (Bytes(kib << 10), latency));
        levels_of(points.collect(), rules).iter().map(Level::to_string).collect()
    }

    #[test]
    fn a_shared_cache_is_outgrown_anywhere_from_its_measured_size_to_its_stated_one() {
        let mib = |count| Bytes(count * Bytes::MIB);
        let cache = LargestCache { measured: Some(mib(3)), stated: Some(mib(32)) };
        assert_eq!(cache.outgrown(mib(2), mib(4)).unwrap(), "3 MiB, as measured");
        assert_eq!(
            cache.outgrown(mib(8), mib(12)).unwrap(),
            "between 3 MiB, as measured, and 32 MiB, as its driver says"
        );
        assert_eq!(cache.outgrown(mib(128), mib(256)), None);
        assert_eq!(LargestCache { stated: None, ..cache }.outgrown(mib(8), mib(12)), None);
    }

    #[test]
    fn a_gpus_near_and_far_halves_of_one_cache_are_two_levels() {
        #[rustfmt::skip]
        let curve = [
            (64, 20.0), (128, 20.0), (192, 21.0), (256, 76.0), (384, 118.0), (512, 133.0), (1024, 144.0),
            (4096, 147.0), (16384, 148.0), (24576, 148.0), (32768, 219.0), (40960, 260.0), (49152, 266.0),
            (65536, 337.0), (262_144, 341.0),
        ];
        assert_eq!(
            read(&curve, &ON_GPU),
            [
                "20 ns up to 192 KiB",
                "147 ns up to 24 MiB",
                "263 ns up to 48 MiB",
                "341 ns up to 256 MiB"
            ]
        );
    }

    #[test]
    fn a_cache_does_not_take_in_a_further_one_that_has_no_plateau() {
        #[rustfmt::skip]
        let curve = [
            (64, 9.0), (128, 9.0), (256, 9.0), (1024, 19.0), (2048, 36.0), (4096, 118.0), (8192, 190.0),
            (16384, 194.0), (32768, 200.0),
        ];
        assert_eq!(read(&curve, &ON_CPU), ["9 ns up to 2 MiB", "200 ns up to 32 MiB"]);
    }

    #[test]
    fn neither_a_disturbed_size_nor_a_tlb_makes_a_level_on_a_cpu() {
        #[rustfmt::skip]
        let curve = [
            (4, 1.5), (8, 1.5), (16, 1.5), (24, 3.9), (32, 1.6), (48, 4.0), (128, 4.0), (256, 4.4), (512, 9.0),
            (768, 15.0), (1024, 16.0), (2048, 16.0), (3072, 21.0), (4096, 20.0), (6144, 21.0), (8192, 97.0),
            (12288, 51.0), (16384, 135.0), (32768, 145.0), (65536, 150.0),
        ];
        assert_eq!(
            read(&curve, &ON_CPU),
            [
                "1.5 ns up to 32 KiB",
                "4 ns up to 512 KiB",
                "18 ns up to 12 MiB",
                "150 ns up to 64 MiB"
            ]
        );
    }
}
