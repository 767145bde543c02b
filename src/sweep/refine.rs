//! Refinement: confirms suspected cliffs, narrows them down, and tests their cause.
//!
//! Each step visits its sizes in alternation, several times, and compares only visits that were
//! made side by side. A machine that slows for a while then slows both sides alike.

use itertools::{Itertools, iproduct};

use super::history::History;
use super::schedule::{Batch, Task};
use crate::analysis::causes::Sides;
use crate::analysis::cliffs::{self, Cliff, HALF_RISE};
use crate::analysis::curve::Curve;
use crate::analysis::results::Results;
use crate::model::cell::{HostAllocator, Series};
use crate::model::sample::Phase;
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::Purpose;
use crate::plan::Plan;
use crate::stats;
use crate::workload::ELEMENT_BYTES;

const VOTES: u32 = 3;
/// Bisection ends when the size above is at most this many times the size below.
const TIGHT_GAP: f64 = 1.03;
/// With less of the rise than this in either half of the gap, it is a ramp.
const RAMP_RISE: f64 = 1.2;
/// Refinement starts nothing new after this share of the sweep's time, or after the least budget.
const SHARE_OF_SWEEP: f64 = 0.25;
const LEAST_BUDGET: Nanos = Nanos(10_000_000_000);

pub struct Refinement {
    /// The highest first.
    suspects: Vec<Suspect>,
    budget: Nanos,
}

struct Suspect {
    series: Series,
    cliff: Cliff,
    is_at_last_size: bool,
    signature: Signature,
}

/// Suspects in the same gap with the same signature are taken to be one cliff.
#[derive(Clone, Copy, PartialEq)]
enum Signature {
    PageFaults,
    Slowed(Option<Phase>),
}

/// A step's answer, or the visits that it still needs.
type Step<T> = Result<T, Batch>;

impl Refinement {
    /// Rests on the sweep's visits alone, so it stays the same as refinement adds its own.
    pub fn new(history: &History) -> Self {
        let swept = history.visits().iter().filter(|visit| visit.purpose == Purpose::Sweep);
        let mut suspects = Vec::new();
        for result in Results::new(&[], swept.clone()).series {
            for cliff in cliffs::find(&Curve::of_series(&result)).suspects {
                let Some((below, above)) = result.at(cliff.below).zip(result.at(cliff.above))
                else {
                    continue;
                };
                let sides = Sides { cliff: &cliff, below, above };
                let signature = match sides.faults_jump() {
                    true => Signature::PageFaults,
                    false => Signature::Slowed(sides.slowed_phase().map(|(phase, _)| phase)),
                };
                suspects.push(Suspect {
                    series: result.series.clone(),
                    is_at_last_size: !cliff.confirmed,
                    cliff,
                    signature,
                });
            }
        }
        suspects.sort_by(|a, b| b.cliff.rise.total_cmp(&a.cliff.rise));
        let swept_time: Nanos = swept.map(|visit| visit.took_ns).sum();
        Self {
            suspects,
            budget: Nanos::from_f64(SHARE_OF_SWEEP * swept_time.as_f64()).max(LEAST_BUDGET),
        }
    }

    /// The most that refinement will start, in time.
    pub fn time_left(&self, history: &History) -> Nanos {
        let refining =
            history.visits().iter().rev().take_while(|visit| visit.purpose != Purpose::Sweep);
        Nanos(self.budget.0.saturating_sub(refining.map(|visit| visit.took_ns).sum::<Nanos>().0))
    }

    /// First one series of each cliff in depth, then a second look at the series still in doubt. The
    /// highest cliff is followed to the end whatever it costs.
    pub fn next_batch(&self, plan: &Plan, history: &History) -> Option<Batch> {
        let has_time = self.time_left(history).0 > 0;
        let affordable = &self.suspects
            [..if has_time { self.suspects.len() } else { self.suspects.len().min(1) }];
        let steps = || -> Step<()> {
            let mut pursued: Vec<&Suspect> = Vec::new();
            for suspect in affordable {
                if !pursued.iter().any(|other| other.is_same_cliff(suspect))
                    && suspect.confirm(history)?
                {
                    let gap = suspect.bisect(history)?;
                    suspect.test_allocator(plan, history, gap)?;
                    pursued.push(suspect);
                }
            }
            let is_settled = |suspect: &Suspect| {
                suspect.cliff.is_steady
                    && !suspect.is_at_last_size
                    && pursued.iter().any(|other| other.is_same_cliff(suspect))
            };
            affordable
                .iter()
                .filter(|suspect| !is_settled(suspect))
                .try_for_each(|suspect| suspect.confirm(history).map(drop))
        };
        steps().err()
    }
}

impl Suspect {
    fn is_same_cliff(&self, other: &Self) -> bool {
        let kind = |suspect: &Self| {
            (suspect.series.device.clone(), suspect.series.host_allocator, suspect.signature)
        };
        kind(self) == kind(other) && self.cliff.overlaps(&other.cliff)
    }

    /// Whether the rise shows again, and at one size more where it was the last.
    fn confirm(&self, history: &History) -> Step<bool> {
        let Cliff { below, above, .. } = self.cliff;
        let spacing = (above.as_f64() / below.as_f64()).clamp(1.25, 2.0);
        let beyond = Bytes(((above.as_f64() * spacing) as u64).next_multiple_of(ELEMENT_BYTES));
        let sizes = [below, above, beyond];
        let rises = self.rises(history, 0, &sizes[..if self.is_at_last_size { 3 } else { 2 }])?;
        Ok(rises.is_some_and(|rises| rises.iter().all(|&rise| rise >= HALF_RISE)))
    }

    /// Narrows the gap until it is tight, or until so little of the rise is left that it is a ramp.
    fn bisect(&self, history: &History) -> Step<[Bytes; 2]> {
        let [mut below, mut above] = [self.cliff.below, self.cliff.above];
        for step in 1.. {
            let Some(middle) = roundest_between(below, above) else { break };
            let Some(&[to_middle, to_above]) =
                self.rises(history, step, &[below, middle, above])?.as_deref()
            else {
                break;
            };
            if to_middle * to_middle > to_above {
                above = middle
            } else {
                below = middle
            }
            if to_middle.max(to_above / to_middle) < RAMP_RISE {
                break;
            }
        }
        Ok([below, above])
    }

    fn test_allocator(&self, plan: &Plan, history: &History, gap: [Bytes; 2]) -> Step<()> {
        let retained = Series { host_allocator: HostAllocator::Retain, ..self.series.clone() };
        if self.signature == Signature::PageFaults && plan.host.has_glibc && retained != self.series
        {
            alternate(history, &retained, Purpose::Experiment, 0, &gap)?;
        }
        Ok(())
    }

    /// For each size after the first, its rise over the first beyond the trend: the median of the
    /// votes. `None` if one of the cells has no figure.
    fn rises(&self, history: &History, step: u32, sizes: &[Bytes]) -> Step<Option<Vec<f64>>> {
        let Some(votes) = alternate(history, &self.series, Purpose::Refine, step, sizes)? else {
            return Ok(None);
        };
        let rise = |index: usize| {
            let growth = self.cliff.growth_between(sizes[0], sizes[index]);
            stats::median(votes.iter().map(|times| times[index] / times[0] / growth))
        };
        Ok((1..sizes.len()).map(rise).collect())
    }
}

/// Each vote's time at each size; `None` if one of the cells has no figure.
fn alternate(
    history: &History,
    series: &Series,
    purpose: Purpose,
    step: u32,
    sizes: &[Bytes],
) -> Step<Option<Vec<Vec<f64>>>> {
    let cells = sizes.iter().map(|&size| series.at(size)).collect_vec();
    if cells.iter().any(|cell| history.is_closed(cell)) {
        return Ok(None);
    }
    let rounds = step * VOTES..(step + 1) * VOTES;
    let due = iproduct!(rounds.clone(), &cells)
        .filter(|(round, cell)| history.visit(cell, (purpose, *round)).is_none());
    let tasks = due.map(|(round, cell)| Task { cell: cell.clone(), round, purpose }).collect_vec();
    if !tasks.is_empty() {
        return Err(Batch { stage: "refining cliffs".into(), tasks });
    }
    let time = |round, cell| {
        let measured = history.visit(cell, (purpose, round))?.outcome.as_result().ok()?;
        stats::median(measured.samples.total_ns.iter().map(|time| time.as_f64()))
    };
    Ok(rounds.map(|round| cells.iter().map(|cell| time(round, cell)).collect()).collect())
}

/// The size in the middle half of a gap, on a logarithmic scale, that has the most trailing zero
/// bits: limits in drivers are round, and so is what a reader remembers. `None` for a tight gap.
fn roundest_between(below: Bytes, above: Bytes) -> Option<Bytes> {
    let ratio = above.as_f64() / below.as_f64();
    let [from, to] = [0.25, 0.75].map(|share| below.as_f64() * ratio.powf(share));
    let multiples = (ELEMENT_BYTES.ilog2()..63)
        .rev()
        .map(|bits| (from.ceil() as u64).next_multiple_of(1 << bits));
    multiples.filter(|_| ratio > TIGHT_GAP).find(|&size| size as f64 <= to).map(Bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn bisection_brackets_any_size_tightly_in_a_few_legal_steps(power in 10..40u32, along in 0.0..1.0) {
            let (mut below, mut above) = (Bytes(1 << power), Bytes(2 << power));
            let limit = below.as_f64() * (1.0 + along);
            let mut steps = 0;
            while let Some(middle) = roundest_between(below, above) {
                prop_assert!(below < middle && middle < above && middle.0 % ELEMENT_BYTES == 0);
                if middle.as_f64() > limit { above = middle } else { below = middle }
                steps += 1;
            }
            prop_assert!(steps <= 6 && above.as_f64() / below.as_f64() <= TIGHT_GAP);
        }
    }

    #[test]
    fn neighbouring_elements_have_nothing_between_them() {
        assert_eq!(roundest_between(Bytes(8), Bytes(12)), None);
    }
}
