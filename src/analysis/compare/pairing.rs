//! Which device and series of one run stand for which of another.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};

use super::Side;
use crate::analysis::results::SeriesResult;
use crate::model::cell::{HostAllocator, Series};
use crate::model::device::Device;
use crate::model::size::Size;

pub struct Pairing<'a> {
    pub devices: Vec<(&'a Device, &'a Device)>,
    pub series: Vec<(&'a SeriesResult, &'a SeriesResult)>,
    /// The baseline's come first, and then the other run's.
    pub lone_devices: [Vec<&'a Device>; 2],
    /// The other run measured this many cells that the baseline has no figure or failure for.
    pub new_cells: usize,
}

impl<'a> Pairing<'a> {
    pub fn new(before: Side<'a>, after: Side<'a>) -> Self {
        let devices = pair_devices(before.devices, after.devices);
        let series = pair_series(before, after, &devices);
        let is_paired = |device: &&Device| {
            devices.iter().any(|&(a, b)| std::ptr::eq(a, *device) || std::ptr::eq(b, *device))
        };

        Self {
            lone_devices: [before, after]
                .map(|side| side.devices.iter().filter(|device| !is_paired(device)).collect()),
            new_cells: lone_cells(after, series.iter().map(|&(old, new)| (new, old))),
            devices,
            series,
        }
    }

    /// Whether `new` has a figure at the size that gives each of its compute units as much as `size` gave
    /// each of those of `old`.
    pub fn has_scaled(&self, old: &SeriesResult, new: &SeriesResult, size: Size) -> bool {
        let devices = self.devices.iter().find(|(device, _)| device.label == old.series.device);
        devices.is_some_and(|(before, after)| {
            let for_each_unit = size.amount / u64::from(before.compute_units.max(1));
            let scaled = size.with_amount(for_each_unit * u64::from(after.compute_units));
            scaled.is_some_and(|scaled| new.at(scaled).is_some() && old.at(scaled).is_none())
        })
    }

    /// Returns the pairs in which another kind of device stands in for the baseline's.
    pub fn stand_ins(&self) -> impl Iterator<Item = (&'a Device, &'a Device)> {
        self.devices
            .iter()
            .copied()
            .filter(|(old, new)| old.name != new.name && old.class != new.class)
    }
}

/// Counts the cells that `side` measured and the other run did not try. Its series lead the pairs.
fn lone_cells<'a>(
    side: Side,
    pairs: impl Iterator<Item = (&'a SeriesResult, &'a SeriesResult)>,
) -> usize {
    let measured_sizes = |result: &SeriesResult| {
        result.swept().filter(|(_, cell)| cell.is_ok()).map(|(size, _)| size).collect_vec()
    };
    let mut lone: usize =
        side.results.series.iter().map(|result| measured_sizes(result).len()).sum();
    for (result, twin) in pairs {
        let twin_cells =
            measured_sizes(result).into_iter().filter_map(|size| twin.cells.get(&size));
        let obstacles = twin_cells.map(|cell| cell.figures.as_ref().err());
        lone -= obstacles.filter(|why| why.is_none_or(|why| why.status.is_failure())).count();
    }
    lone
}

/// The likeliest pairs come first: the same name, then the same class, then any two GPUs. A GPU
/// meets a CPU only where each run has nothing else.
fn pair_devices<'a>(before: &'a [Device], after: &'a [Device]) -> Vec<(&'a Device, &'a Device)> {
    let likeness = |(a, b): (&Device, &Device)| {
        let kinship = [a.name == b.name, a.class == b.class, a.class.is_gpu() && b.class.is_gpu()];
        let is_possible = kinship.contains(&true) || (before.len(), after.len()) == (1, 1);
        let spelling = (1000.0 * strsim::jaro_winkler(&a.label, &b.label)) as u32;
        is_possible.then_some((kinship, a.platform == b.platform, spelling))
    };
    let candidates = iproduct!(before, after).filter_map(|pair| Some((likeness(pair)?, pair)));
    let mut pairs: Vec<(&Device, &Device)> = Vec::new();
    for (_, (a, b)) in candidates.sorted_by(|x, y| y.0.cmp(&x.0)) {
        if !pairs.iter().any(|(old, new)| old.label == a.label || new.label == b.label) {
            pairs.push((a, b));
        }
    }
    pairs
}

/// Series with the same coordinates pair first; then those that differ only in their sweep's name,
/// and then those that differ in the host allocator too, as runs on two operating systems do.
fn pair_series<'a>(
    before: Side<'a>,
    after: Side<'a>,
    devices: &[(&Device, &Device)],
) -> Vec<(&'a SeriesResult, &'a SeriesResult)> {
    let blurs: [fn(Series) -> Series; 3] = [
        |series| series,
        |series| Series { sweep: String::new(), ..series },
        |series| Series { sweep: String::new(), host_allocator: HostAllocator::System, ..series },
    ];
    let mut pairs = before.results.swept().map(|old| (old, None)).collect_vec();
    let mut unpaired = after.results.swept().collect_vec();
    for blur in blurs {
        let mut waiting: HashMap<Series, Vec<&SeriesResult>> =
            unpaired.iter().rev().copied().into_group_map_by(|new| blur(new.series.clone()));
        for (old, new) in pairs.iter_mut().filter(|(_, new)| new.is_none()) {
            let Some((_, twin)) =
                devices.iter().find(|(device, _)| device.label == old.series.device)
            else {
                continue;
            };
            let wanted = blur(Series { device: twin.label.clone(), ..old.series.clone() });
            *new = waiting.get_mut(&wanted).and_then(Vec::pop);
        }
        unpaired.retain(|new| {
            waiting[&blur(new.series.clone())].iter().any(|left| left.series == new.series)
        });
    }
    pairs.into_iter().filter_map(|(old, new)| Some((old, new?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::device::Class::{self, Cpu, Discrete, Integrated};
    use crate::model::device::example;

    fn pairs(before: &[(&str, Class)], after: &[(&str, Class)]) -> String {
        let [before, after] = [before, after]
            .map(|all| all.iter().map(|&(name, class)| example(name, class)).collect_vec());
        pair_devices(&before, &after)
            .iter()
            .map(|(a, b)| format!("{}={}", a.label, b.label))
            .sorted()
            .join(" ")
    }

    #[test]
    fn devices_pair_by_name_then_class_then_as_gpus() {
        assert_eq!(
            pairs(&[("a", Discrete), ("b", Discrete)], &[("b", Discrete), ("c", Discrete)]),
            "a=c b=b"
        );
        assert_eq!(
            pairs(&[("apu", Integrated), ("zen", Cpu)], &[("xeon", Cpu), ("rtx", Discrete)]),
            "apu=rtx zen=xeon"
        );
        assert_eq!(pairs(&[("apu", Integrated), ("rx", Discrete)], &[("rtx", Discrete)]), "rx=rtx");
        assert_eq!(pairs(&[("zen", Cpu)], &[("rx", Discrete), ("rtx", Discrete)]), "");
        assert_eq!(pairs(&[("zen", Cpu)], &[("rx", Discrete)]), "zen=rx");
    }
}
