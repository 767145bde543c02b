//! Which device and series of one run stand for which of another.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};

use super::Side;
use crate::analysis::results::SeriesResult;
use crate::model::cell::{HostAllocator, Series};
use crate::model::device::Device;

pub struct Pairing<'a> {
    pub devices: Vec<(&'a Device, &'a Device)>,
    pub series: Vec<(&'a SeriesResult, &'a SeriesResult)>,
    /// Of the baseline, and of the other run.
    pub lone_devices: [Vec<&'a Device>; 2],
    /// Measured cells of the config that the other run has no figure or failure for.
    pub lone_cells: [usize; 2],
}

impl<'a> Pairing<'a> {
    pub fn new(before: Side<'a>, after: Side<'a>) -> Self {
        let devices = pair_devices(before.devices, after.devices);
        let series = pair_series(before, after, &devices);
        let is_paired = |device: &&Device| {
            devices.iter().any(|&(a, b)| std::ptr::eq(a, *device) || std::ptr::eq(b, *device))
        };
        let lone_cells = |side: Side, pairs: Vec<(&SeriesResult, &SeriesResult)>| {
            let measured = |result: &SeriesResult| {
                result.swept().filter(|(_, cell)| cell.is_ok()).map(|(size, _)| size).collect_vec()
            };
            let met = pairs.iter().map(|(own, other)| {
                let was_tried = |size: &_| {
                    other.cells.get(size).is_some_and(|cell| {
                        cell.figures.as_ref().err().is_none_or(|why| why.status.is_failure())
                    })
                };
                measured(own).into_iter().filter(was_tried).count()
            });
            side.results.series.iter().map(|result| measured(result).len()).sum::<usize>()
                - met.sum::<usize>()
        };
        Self {
            lone_devices: [before, after]
                .map(|side| side.devices.iter().filter(|device| !is_paired(device)).collect()),
            lone_cells: [
                lone_cells(before, series.clone()),
                lone_cells(after, series.iter().map(|&(a, b)| (b, a)).collect()),
            ],
            devices,
            series,
        }
    }
}

/// Likeliest pairs first: the same name, then the same class, then any two GPUs. A GPU meets a CPU
/// only where each run has nothing else.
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
    let swept = |side: Side<'a>| side.results.series.iter().filter(|result| result.is_swept());
    let mut pairs = swept(before).map(|old| (old, None)).collect_vec();
    let mut unpaired = swept(after).collect_vec();
    for blur in blurs {
        let mut waiting: HashMap<Series, Vec<&SeriesResult>> =
            unpaired.iter().rev().copied().into_group_map_by(|new| blur(new.series.clone()));
        for (old, new) in pairs.iter_mut().filter(|(_, new)| new.is_none()) {
            let Some((_, twin)) = devices.iter().find(|(own, _)| own.label == old.series.device)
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
