//! One run against another: which cells are slower, and whether that is more than noise.

mod pairing;
mod verdict;

use std::collections::HashSet;

use itertools::Itertools;

pub use self::pairing::Pairing;
pub use self::verdict::{Change, Shift, Verdict};
use super::cliffs::{self, Cliff};
use super::curve::Curve;
use super::figures::Figures;
use super::results::{Results, SeriesResult};
use crate::model::cell::Series;
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::model::visit::Unmeasured;
use crate::stats;

/// The share of comparisons in which noise alone may be taken for a slowdown.
const FALSE_ALARMS: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub devices: &'a [Device],
    pub results: &'a Results,
}

/// A cell with figures in both runs. `series` is the baseline's.
pub struct Shared<'a> {
    pub series: &'a Series,
    pub size: Bytes,
    pub before: &'a Figures,
    pub after: &'a Figures,
}

impl Shared<'_> {
    /// The logarithm of the time after over the time before.
    fn difference(&self) -> f64 {
        (self.after.total.median.as_f64().max(1.0) / self.before.total.median.as_f64().max(1.0))
            .ln()
    }
}

pub struct Comparison<'a> {
    pub pairing: Pairing<'a>,
    pub cells: Vec<(Shared<'a>, Change)>,
    /// Groups of cells that moved together.
    pub shifts: Vec<Shift>,
    pub newly_failing: Vec<(&'a Series, Bytes, &'a Unmeasured)>,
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
        let (mut shared, mut newly_failing) = (Vec::new(), Vec::new());
        for &(old, new) in &pairing.series {
            for (size, figures) in old.swept() {
                match (figures, new.cells.get(&size).map(|cell| &cell.figures)) {
                    (Ok(before), Some(Ok(after))) => {
                        shared.push(Shared { series: &old.series, size, before, after })
                    }
                    (Ok(_), Some(Err(why))) if why.status.is_failure() => {
                        newly_failing.push((&old.series, size, why))
                    }
                    _ => {}
                }
            }
        }
        let (changes, shifts) =
            verdict::judge(&shared, threshold, FALSE_ALARMS / comparisons as f64);
        Self { pairing, cells: shared.into_iter().zip(changes).collect(), shifts, newly_failing }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.cells.iter().filter(|(_, change)| change.verdict == verdict).count()
    }

    pub fn is_worse(&self) -> bool {
        self.count(Verdict::Slower) > 0 || !self.newly_failing.is_empty()
    }

    /// The median cell's time after, over its time before.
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
        let moved = |&(old, new): &(&'a SeriesResult, &'a SeriesResult)| {
            let [before, after] = [old, new].map(|result| cliffs::find(&Curve::of_series(result)));
            let lacking = |own: &cliffs::Features,
                           other: &cliffs::Features,
                           there: &SeriesResult| {
                let is_flat_there = |cliff: &Cliff| {
                    let (from, below) = there.measured().rfind(|&(size, _)| size <= cliff.below)?;
                    let (to, above) = there.measured().find(|&(size, _)| size >= cliff.above)?;
                    let rise = above.total.median.as_f64()
                        / below.total.median.as_f64()
                        / cliff.growth_between(from, to);
                    Some(rise < cliff.rise.sqrt().min(cliff.rise / cliffs::LEAST_RISE))
                };
                // Noise can make or hide a cliff that refinement did not pin down.
                let is_sure = |cliff: &Cliff| cliff.is_narrow() || changed.contains(&old.series);
                let steps = own.cliffs().filter(|cliff| {
                    cliff.confirmed && cliff.shape == cliffs::Shape::Step && is_sure(cliff)
                });
                steps
                    .filter(|cliff| {
                        is_flat_there(cliff) == Some(true)
                            && !other.suspects.iter().any(|twin| twin.overlaps(cliff))
                    })
                    .cloned()
                    .collect_vec()
            };
            let (before, after) = (lacking(&before, &after, new), lacking(&after, &before, old));
            (!before.is_empty() || !after.is_empty()).then_some(MovedCliffs {
                series: &old.series,
                before,
                after,
            })
        };
        self.pairing.series.iter().filter_map(moved).collect()
    }
}

/// Of three or more runs, those that differ from the run in the middle, while most do not.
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
