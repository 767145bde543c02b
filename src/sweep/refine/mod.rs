//! Refinement: confirms suspected cliffs, narrows them down, and tests their cause.
//!
//! Each step is a contest of sizes, held several times, and compares only turns that were taken
//! side by side. A machine that slows for a while then slows both sides alike.

mod bisection;
mod cache_probe;

use std::ops::Range;

use itertools::chain;

use self::bisection::{is_tight, round_sizes_between};
use super::history::History;
use super::schedule::{Batch, Contest, Stage};
use crate::analysis::causes::Sides;
use crate::analysis::cliffs::{self, Cliff, CliffShape, HALF_RISE};
use crate::analysis::curve::Curve;
use crate::analysis::results::Results;
use crate::analysis::stairs;
use crate::analysis::visits::VisitTime;
use crate::model::cell::{Axis, HostAllocator, HostArrays, Series};
use crate::model::sample::Phase;
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::model::visit::Purpose;
use crate::plan::{Plan, PlannedCell};
use crate::stats;
use crate::workload::ELEMENT_BYTES;

const REPEATS: u32 = 3;
/// Each step is held once less for a rise of this much, which noise cannot mimic.
const PLAIN_RISE: f64 = 2.0;
/// The step that tries another series' bracket has this number, which no bisection reaches.
const BORROWED_STEP: u32 = 64;
/// With less of the rise than this in either half of the gap, it is a ramp.
const RAMP_RISE: f64 = 1.2;
/// Refinement starts nothing new after this share of the sweep's time, or after the least budget.
const SHARE_OF_SWEEP: f64 = 0.15;
const LEAST_BUDGET: f64 = 10e9;

/// Returns the nanoseconds after which refinement starts nothing new, given those of the sweep.
pub fn budget(sweep: f64) -> f64 {
    (SHARE_OF_SWEEP * sweep).max(LEAST_BUDGET)
}

pub struct Refinement {
    /// The highest cliff comes first.
    suspects: Vec<Suspect>,
    budget: Nanos,
}

struct Suspect {
    series: Series,
    cliff: Cliff,
    signature: Signature,
}

/// Suspects in the same gap with the same signature are taken to be one cliff.
#[derive(Clone, Copy, PartialEq)]
enum Signature {
    PageFaults,
    Slowed(Option<Phase>),
}

/// A step of refinement has its answer, or else the visits that it still needs.
type Pending<T> = Result<T, Batch>;

/// What refinement may ask for, and what it has been told.
#[derive(Clone, Copy)]
struct Knowledge<'a> {
    plan: &'a Plan,
    history: &'a History,
}

impl Refinement {
    /// The suspects rest on the sweep's visits alone, so they stay the same as refinement adds
    /// more.
    pub fn new(history: &History) -> Self {
        let swept = history.visits().iter().filter(|visit| visit.purpose == Purpose::Sweep);
        let mut suspects = Vec::new();
        for result in Results::new(&[], swept.clone()).series {
            let curve = Curve::of_series(&result);
            let stairs = stairs::suspects(&result, &curve);
            let mut others = cliffs::find(&curve).suspects;
            others.retain(|cliff| !stairs.iter().any(|stair| stair.overlaps(cliff)));
            for cliff in chain(stairs, others) {
                let Some((below, above)) = result.at(cliff.below).zip(result.at(cliff.above))
                else {
                    continue;
                };
                let sides = Sides { cliff: &cliff, below, above };
                let signature = if sides.faults_jump() {
                    Signature::PageFaults
                } else {
                    Signature::Slowed(sides.slowed_phase().map(|(phase, _)| phase))
                };
                suspects.push(Suspect { series: result.series.clone(), cliff, signature });
            }
        }
        suspects.sort_by(|a, b| b.cliff.rise.total_cmp(&a.cliff.rise));
        let swept_time: Nanos = swept.map(|visit| visit.took_ns).sum();
        Self { suspects, budget: Nanos::from_f64(budget(swept_time.as_f64())) }
    }

    /// The most that refinement will start, in time.
    fn time_left(&self, history: &History) -> Nanos {
        let refining =
            history.visits().iter().rev().take_while(|visit| visit.purpose != Purpose::Sweep);
        Nanos(self.budget.0.saturating_sub(refining.map(|visit| visit.took_ns).sum::<Nanos>().0))
    }

    /// One series of each cliff is followed in depth, and then its bracket is tried in the others. The
    /// highest cliff is followed to the end whatever it costs.
    pub fn next_batch(&self, plan: &Plan, history: &History) -> Option<Batch> {
        let time_left = self.time_left(history);
        let affordable =
            if time_left.0 > 0 { self.suspects.len() } else { self.suspects.len().min(1) };
        let batch = pursue(&self.suspects[..affordable], Knowledge { plan, history }).err()?;
        Some(batch.within(time_left))
    }
}

fn pursue(suspects: &[Suspect], known: Knowledge) -> Pending<()> {
    let mut pursued: Vec<(&Suspect, [Size; 2])> = Vec::new();
    let mut in_doubt = Vec::new();
    for suspect in suspects {
        let mut is_bracketed = false;
        for (_, gap) in pursued.iter().filter(|(other, _)| other.shares_worker(suspect)) {
            is_bracketed = is_bracketed || suspect.rises_within(known, *gap)?;
        }
        let is_known =
            is_bracketed || pursued.iter().any(|(other, _)| other.is_same_cliff(suspect));
        if !is_known && suspect.confirm(known)? {
            let gap = suspect.bisect(known)?;
            suspect.test_causes(known, gap)?;
            pursued.push((suspect, gap));
        } else if !suspect.cliff.is_known_to_last || !(is_bracketed || suspect.cliff.is_steady) {
            in_doubt.push(suspect);
        }
    }
    for suspect in in_doubt {
        suspect.confirm(known)?;
    }
    pursued.into_iter().try_for_each(|(suspect, gap)| suspect.try_in_other_kernels(known, gap))
}

impl Suspect {
    fn shares_worker(&self, other: &Self) -> bool {
        self.series.worker() == other.series.worker()
    }

    fn is_same_cliff(&self, other: &Self) -> bool {
        self.shares_worker(other)
            && self.signature == other.signature
            && self.cliff.overlaps(&other.cliff)
    }

    /// Whether the rise shows again, and at one size more where it was the last.
    fn confirm(&self, known: Knowledge) -> Pending<bool> {
        let Cliff { below, above, .. } = self.cliff;
        let mut sizes = vec![below, above];
        if !self.cliff.is_known_to_last {
            let spacing = (above.as_f64() / below.as_f64()).clamp(1.25, 2.0);
            let beyond = [spacing, 2.0].map(|factor| {
                above
                    .with_amount(((above.as_f64() * factor) as u64).next_multiple_of(ELEMENT_BYTES))
            });
            sizes.extend(beyond.into_iter().flatten().find(|&size| self.has_job(known, size)));
        }
        let rises = self.rises(known, 0, &sizes)?;
        Ok(rises.is_some_and(|rises| rises.iter().all(|&rise| rise >= HALF_RISE)))
    }

    /// Whether the rise lies in the tight gap that another series gave. Without one, nothing is measured.
    fn rises_within(&self, known: Knowledge, gap: [Size; 2]) -> Pending<bool> {
        let Cliff { below, above, .. } = self.cliff;
        if !is_tight(gap)
            || self.cliff.shape == CliffShape::Ramp
            || gap[0] < below
            || gap[1] > above
        {
            return Ok(false);
        }
        let rises = self.rises(known, BORROWED_STEP, &anchored(gap, [below, above]))?;
        Ok(rises.is_some_and(|rises| rises[0] >= HALF_RISE))
    }

    /// The sweep's other kernels may have the same cliff with the same choices, even where their own
    /// sizes lie too far apart to show it.
    fn try_in_other_kernels(&self, known: Knowledge, gap: [Size; 2]) -> Pending<()> {
        if !is_tight(gap) {
            return Ok(());
        }
        let Cliff { below, above, .. } = self.cliff;
        let at_gap = known.plan.jobs().filter(|(cell, _)| cell.size == below);
        let shared = Axis::all().filter(|axis| ![Axis::Kernel, Axis::Params].contains(axis));
        for (cell, _) in at_gap {
            let is_alike = shared.clone().all(|axis| cell.series.agrees_on(axis, &self.series));
            if is_alike && *cell.series != self.series {
                let sizes = anchored(gap, [below, above]);
                in_turns(known, &cell.series, Purpose::Refine, self.rounds(BORROWED_STEP), &sizes)?;
            }
        }
        Ok(())
    }

    /// Returns the numbers of a step's repeats.
    fn rounds(&self, step: u32) -> Range<u32> {
        step * REPEATS..(step + 1) * REPEATS - u32::from(self.cliff.rise >= PLAIN_RISE)
    }

    /// Whether the kernel's `where` and the device's limits allow the series this size.
    fn has_job(&self, known: Knowledge, size: Size) -> bool {
        known.plan.measurable(&self.series.at(size)).is_some()
    }

    /// Narrows the gap until it is tight, or until so little of the rise is left that it is a ramp.
    fn bisect(&self, known: Knowledge) -> Pending<[Size; 2]> {
        let Cliff { mut below, mut above, .. } = self.cliff;
        for step in 1.. {
            let Some(middle) =
                round_sizes_between(below, above).find(|&size| self.has_job(known, size))
            else {
                break;
            };
            let rises = self.rises(known, step, &[below, middle, above])?;
            let Some(&[to_middle, to_above]) = rises.as_deref() else { break };
            if to_middle * to_middle > to_above {
                above = middle;
            } else {
                below = middle;
            }
            if to_middle.max(to_above / to_middle) < RAMP_RISE {
                break;
            }
        }
        Ok([below, above])
    }

    /// Where page faults set in, the gap is measured again with malloc keeping its memory, and with
    /// the program keeping its arrays. A gradual rise may be a cache's, so then the caches are measured.
    fn test_causes(&self, known: Knowledge, gap: [Size; 2]) -> Pending<()> {
        let series = &self.series;
        if let Signature::Slowed(phase) = self.signature {
            return cache_probe::batch(known, series, gap, phase).map_or(Ok(()), Err);
        }
        if known.plan.host.has_glibc && series.host_allocator != HostAllocator::Retain {
            let retained = Series { host_allocator: HostAllocator::Retain, ..series.clone() };
            in_turns(known, &retained, Purpose::Experiment, 0..REPEATS, &gap)?;
        }
        if series.host_arrays == Some(HostArrays::Fresh) {
            let kept = Series { host_arrays: Some(HostArrays::Kept), ..series.clone() };
            if known.plan.rivals(&kept).is_empty() {
                in_turns(known, &kept, Purpose::Experiment, 0..REPEATS, &gap)?;
            }
        }
        Ok(())
    }

    /// Returns how far each further size rises over the first, beyond the trend, as the median of
    /// the repeats. There are no rises if one of the cells has no figure.
    fn rises(&self, known: Knowledge, step: u32, sizes: &[Size]) -> Pending<Option<Vec<f64>>> {
        let Some(repeats) =
            in_turns(known, &self.series, Purpose::Refine, self.rounds(step), sizes)?
        else {
            return Ok(None);
        };
        let rise = |index: usize| {
            let growth = self.cliff.growth_between(sizes[0], sizes[index]);
            stats::median(
                repeats.iter().map(|times| times[index].log_over(&times[0]).exp() / growth),
            )
        };
        Ok((1..sizes.len()).map(rise).collect())
    }
}

/// Added sizes find their place in a curve by one that the sweep has measured. This returns the gap,
/// with one of the `swept` sizes if it has none.
fn anchored(gap: [Size; 2], swept: [Size; 2]) -> Vec<Size> {
    let has_anchor = gap.iter().any(|size| swept.contains(size));
    gap.into_iter().chain((!has_anchor).then_some(swept[0])).collect()
}

/// Returns each repeat's time at each size. There are none if one of the cells has no figure.
fn in_turns(
    Knowledge { plan, history }: Knowledge,
    series: &Series,
    purpose: Purpose,
    rounds: Range<u32>,
    sizes: &[Size],
) -> Pending<Option<Vec<Vec<VisitTime>>>> {
    let open_cell = |&size: &Size| {
        plan.measurable(&series.at(size)).filter(|planned| !history.is_closed(&planned.cell))
    };
    let Some(cells) = sizes.iter().map(open_cell).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let visit = |round, planned: &PlannedCell| history.visit(&planned.cell, (purpose, round));
    let contests = rounds.clone().map(|round| Contest {
        cells: cells.iter().filter(|planned| visit(round, planned).is_none()).cloned().collect(),
        key: (purpose, round),
    });
    if let Some(batch) = Batch::new(Stage::Refining, contests) {
        return Err(batch);
    }
    let time = |round, planned| {
        let measured = visit(round, planned)?.outcome.as_result().ok()?;
        VisitTime::new((purpose, round), measured)
    };
    Ok(rounds.map(|round| cells.iter().map(|planned| time(round, planned)).collect()).collect())
}
