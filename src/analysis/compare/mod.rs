//! One run against another: which cells are slower, and whether that is more than noise.

mod beside_rival;
mod gate;
mod pairing;
mod verdict;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

pub use self::gate::Gate;
pub use self::pairing::Pairing;
pub use self::verdict::{Change, Shift, Verdict};
use super::cliffs::{self, Cliff};
use super::curve::Curve;
use super::figures::Figures;
use super::results::{Results, SeriesResult};
use crate::model::cell::Series;
use crate::model::device::Device;
use crate::model::size::Size;
use crate::model::visit::Unmeasured;
use crate::stats;

/// Noise alone may be taken for a slowdown in this share of comparisons.
const FALSE_ALARMS: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub devices: &'a [Device],
    pub results: &'a Results,
}

/// A cell with figures in both runs. `series` is the baseline's.
pub struct Shared<'a> {
    pub series: &'a Series,
    pub size: Size,
    pub before: &'a Figures,
    pub after: &'a Figures,
}

impl Shared<'_> {
    /// Returns the logarithm of the time after over the time before.
    fn difference(&self) -> f64 {
        (self.after.total.time() / self.before.total.time()).ln()
    }
}

pub struct Comparison<'a> {
    pub pairing: Pairing<'a>,
    pub cells: Vec<(Shared<'a>, Change)>,
    /// These groups of cells moved together.
    pub shifts: Vec<Shift>,
    pub lost: Vec<Lost<'a>>,
}

/// A cell with a figure in the baseline, and none in the other run. `series` is the baseline's.
pub struct Lost<'a> {
    pub series: &'a Series,
    pub size: Size,
    pub loss: Loss<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loss<'a> {
    Unmeasured(&'a Unmeasured),
    /// The other run stopped before the cell, or its config lacks it.
    NotVisited,
    DeviceGone,
}

/// A series whose cliffs are not where they were.
pub struct MovedCliffs<'a> {
    pub series: &'a Series,
    pub before: Vec<Cliff>,
    pub after: Vec<Cliff>,
}

impl<'a> Comparison<'a> {
    /// Changes below `threshold`, a fraction, count as none. The risk of a false alarm is shared
    /// among `comparisons` of them.
    pub fn new(before: Side<'a>, after: Side<'a>, threshold: f64, comparisons: usize) -> Self {
        let pairing = Pairing::new(before, after);
        let mut shared = Vec::new();
        let mut lost = Vec::new();
        let twins: HashMap<_, _> =
            pairing.series.iter().map(|&(old, new)| (&old.series, new)).collect();
        for old in &before.results.series {
            let series = &old.series;
            let is_gone =
                pairing.lone_devices[0].iter().any(|device| device.label == series.device);
            for (size, figures) in old.swept() {
                let Ok(before) = figures else { continue };
                let twin = twins.get(series).and_then(|new| new.cells.get(&size));
                let loss = match twin.map(|cell| &cell.figures) {
                    Some(Ok(after))
                        if after.work.character.fits_work_to_device()
                            && after.work != before.work =>
                    {
                        continue;
                    }
                    Some(Ok(after)) => {
                        shared.push(Shared { series, size, before, after });
                        continue;
                    }
                    Some(Err(why)) => Loss::Unmeasured(why),
                    None if is_gone => Loss::DeviceGone,
                    None if twins
                        .get(series)
                        .is_some_and(|new| pairing.has_scaled(old, new, size)) =>
                    {
                        continue;
                    }
                    None => Loss::NotVisited,
                };
                lost.push(Lost { series, size, loss });
            }
        }
        let (changes, shifts) =
            verdict::judge(&shared, threshold, FALSE_ALARMS / comparisons as f64);
        Self { pairing, cells: shared.into_iter().zip(changes).collect(), shifts, lost }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cells.iter().filter(|(_, change)| change.verdict == verdict).count()
    }

    pub fn is_worse(&self) -> bool {
        self.count(Verdict::Slower) > 0 || !self.lost.is_empty()
    }

    /// Counts the unclear cells that may be slower by the threshold. Others may only be faster.
    pub fn in_doubt(&self) -> usize {
        let is_in_doubt =
            |change: &Change| change.verdict == Verdict::Unclear && change.may_be_slower;
        self.cells.iter().filter(|(_, change)| is_in_doubt(change)).count()
    }

    /// Returns the median cell's time after, over its time before.
    pub fn typical_factor(&self) -> Option<f64> {
        stats::median(self.cells.iter().map(|(_, change)| change.factor))
    }

    /// A cliff has moved only if the other run measured across its place, and has most of its rise
    /// neither there nor as a suspect.
    pub fn moved_cliffs(&self) -> Vec<MovedCliffs<'a>> {
        let changed = self
            .cells
            .iter()
            .filter(|(_, change)| matches!(change.verdict, Verdict::Slower | Verdict::Faster));
        let changed: HashSet<&Series> = changed.map(|(cell, _)| cell.series).collect();
        let mut moved = Vec::new();
        for &(old, new) in &self.pairing.series {
            let old_features = cliffs::find(&Curve::of_series(old));
            let new_features = cliffs::find(&Curve::of_series(new));
            let has_changed = changed.contains(&old.series);
            let before = cliffs_missing_from(new, &new_features, &old_features, has_changed);
            let after = cliffs_missing_from(old, &old_features, &new_features, has_changed);
            if !before.is_empty() || !after.is_empty() {
                moved.push(MovedCliffs { series: &old.series, before, after });
            }
        }
        moved
    }
}

/// Returns the steps among `wanted` that the series lacks. `found` holds the features that it has.
fn cliffs_missing_from(
    series: &SeriesResult,
    found: &cliffs::Features,
    wanted: &cliffs::Features,
    has_changed: bool,
) -> Vec<Cliff> {
    // Noise can make or hide a cliff that refinement did not pin down.
    let is_sure = |cliff: &&Cliff| cliff.is_confirmed() && (cliff.is_narrow() || has_changed);
    let is_missing = |cliff: &&Cliff| {
        is_flat_across(series, cliff) && !found.suspects.iter().any(|twin| twin.overlaps(cliff))
    };
    let steps = wanted.cliffs().filter(|cliff| cliff.shape == cliffs::CliffShape::Step);
    steps.filter(is_sure).filter(is_missing).cloned().collect()
}

/// Whether the series was measured on both sides of the cliff's place, and lacks most of its rise.
fn is_flat_across(series: &SeriesResult, cliff: &Cliff) -> bool {
    let Some([(from, below), (to, above)]) = series.bracket(cliff.below, cliff.above) else {
        return false;
    };
    let growth = above.total.median.as_f64() / below.total.median.as_f64();
    let rise = growth / cliff.growth_between(from, to);
    rise < cliff.rise.sqrt().min(cliff.rise / cliffs::LEAST_RISE)
}

/// Finds the runs, among three or more, that differ from the run in the middle while most do not.
/// `factors` holds each run's typical time against any one of them.
pub fn odd_ones_out<'a>(
    runs: &[Side<'a>],
    factors: &[f64],
    threshold: f64,
) -> Vec<(usize, Comparison<'a>)> {
    let by_speed =
        (0..runs.len()).sorted_by(|&a, &b| factors[a].total_cmp(&factors[b])).collect_vec();
    // The middle run may itself be the odd one, in a few cells; then its neighbour is not.
    let middles = by_speed.iter().cycle().skip(runs.len() / 2).take(2);
    let odd_against = |&middle: &usize| {
        let others = (0..runs.len()).filter(|&run| run != middle);
        let compared = others
            .map(|run| (run, Comparison::new(runs[middle], runs[run], threshold, runs.len() - 1)));
        let odd = compared
            .filter(|(_, comparison)| {
                comparison.is_worse() || comparison.count(Verdict::Faster) > 0
            })
            .collect_vec();
        (2 * odd.len() < runs.len()).then_some(odd)
    };
    middles.filter_map(odd_against).next().unwrap_or_default()
}

#[cfg(test)]
mod tests;
