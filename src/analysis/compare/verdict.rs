//! Tells changes from noise.
//!
//! A cell's noise is the spread between its rounds, and those of its like. Runs also drift apart by more than their rounds
//! do, so every test allows for drift in proportion to that noise: little on a quiet machine, much
//! on a busy one. Cells are tested alone, beside a rival and in groups, and the risk of a false alarm is divided
//! among all the tests (Bonferroni). All quantities are logarithms of times.

use itertools::{Itertools, izip};
use serde::Serialize;
use strum::Display;

use super::Shared;
use super::beside_rival::{BesideRival, beside_rivals};
use crate::analysis::figures::Figures;
use crate::analysis::noise::{NoiseBySize, Variance};
use crate::grouping::group_by;
use crate::model::cell::{Axis, varying};
use crate::stats;

/// Rounds can agree more closely than this only by chance.
const LEAST_NOISE: f64 = 0.005;
/// From process to process, the cost of a launch wanders by about this many nanoseconds.
const LAUNCH_WANDER: f64 = 1000.0;
/// Runs drift apart by this much of the noise between rounds: in one cell, and in a group.
const CELL_DRIFT: f64 = 0.5;
const GROUP_DRIFT: f64 = 0.7;
/// Where most cells move by more than their noise, the machine was in another state, and a single
/// cell proves little. That excuse reaches to this many times the typical noise.
const MOST_UNREST: f64 = 5.0;
/// A change that shows beside a rival must also show in the cell's own time, at this risk.
const SECOND_RISK: f64 = 0.025;
const FEWEST_FOR_SPREAD: usize = 5;
const FEWEST_IN_GROUP: usize = 3;
/// A group has moved only if all but this share of its weight has moved at least half as far.
const DISSENT: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// This is the time after, over the time before.
    pub factor: f64,
    pub verdict: Verdict,
    /// The noise would have let no smaller change of this cell alone through. It is a fraction.
    pub visible: Option<f64>,
    /// Whether a slowdown by the threshold lies within the noise.
    pub may_be_slower: bool,
}

#[derive(Clone, Debug)]
pub struct Shift {
    /// This says what the group's cells have in common.
    pub label: String,
    pub cells: usize,
    pub factor: f64,
}

#[derive(Clone, Copy)]
struct CellNoise {
    /// This is the standard deviation of one visit's median.
    deviation: f64,
    /// This is the variance of the cell's difference, in units of `deviation` squared.
    sampling: f64,
    freedom: f64,
    unrest: f64,
}

/// The noise of a cell that nothing is known of.
const UNKNOWN_NOISE: CellNoise =
    CellNoise { deviation: f64::INFINITY, sampling: 2.0, freedom: 4.0, unrest: 0.0 };

pub fn judge(cells: &[Shared], threshold: f64, risk: f64) -> (Vec<Change>, Vec<Shift>) {
    let threshold = threshold.ln_1p();
    let noise = noise_of(cells);
    let beside = beside_rivals(cells);
    // Half the risk goes to the cells, and half to the groups.
    let cell_risk = risk / 2.0 / (cells.len() + beside.iter().flatten().count()) as f64;
    let alone = |(cell, noise, beside)| judge_alone(cell, noise, beside, threshold, cell_risk);
    let mut changes = izip!(cells, &noise, beside).map(alone).collect_vec();

    let groups = groups(cells);
    let group_risk = risk / 2.0 / groups.len() as f64;
    let mut shifts = Vec::new();
    let mut is_explained = vec![false; cells.len()];
    for (label, members) in groups {
        let evidence = members.iter().map(|&cell| (cells[cell].difference(), noise[cell]));
        let Some(shift) = group_shift(&evidence.collect_vec(), threshold, group_risk) else {
            continue;
        };
        let has_moved = |&cell: &usize| cells[cell].difference() * shift.signum() > threshold;
        let moved = members.iter().copied().filter(has_moved).collect_vec();
        // A wider group that came first may have said it all.
        let unexplained = moved.iter().filter(|&&cell| !is_explained[cell]).count();
        if 2 * unexplained > moved.len() {
            shifts.push(Shift { label, cells: members.len(), factor: shift.exp() });
        }
        for cell in moved {
            changes[cell].verdict = direction(shift);
            is_explained[cell] = true;
        }
    }
    (changes, shifts)
}

fn judge_alone(
    cell: &Shared,
    noise: &CellNoise,
    beside: Option<BesideRival>,
    threshold: f64,
    risk: f64,
) -> Change {
    let variance = noise.deviation.powi(2) * (noise.sampling + CELL_DRIFT.powi(2));
    let error = (variance + noise.unrest.powi(2)).sqrt();
    let mut limit = (error * stats::student(risk, noise.freedom)).max(threshold);
    let difference = cell.difference();
    let margin = error * stats::student(0.05, noise.freedom);
    let mut has_changed = difference.abs() > limit;
    if let Some(beside) = beside {
        // The cell's own time must say the same, or it may be the rival that has changed.
        let own_limit = (error * stats::student(SECOND_RISK, noise.freedom)).max(threshold);
        let paired_limit = (beside.error * stats::student(risk, beside.freedom)).max(threshold);
        has_changed |= beside.difference * difference.signum() > paired_limit
            && difference.abs() > own_limit.max(2.0 * beside.rivals_difference.abs());
        limit = limit.min(paired_limit.max(own_limit));
    }
    let verdict = if has_changed && rounds_are_apart(cell) {
        direction(difference)
    } else if difference.abs() + margin < threshold {
        Verdict::Same
    } else {
        Verdict::Unclear
    };
    let visible = Some(limit.exp_m1()).filter(|change| change.is_finite());
    Change {
        factor: difference.exp(),
        verdict,
        visible,
        may_be_slower: difference + margin >= threshold,
    }
}

/// Returns how far the cells moved together, if that is more than noise. Each comes as its
/// difference and its noise.
fn group_shift(cells: &[(f64, CellNoise)], threshold: f64, risk: f64) -> Option<f64> {
    let weigh = |&(difference, noise): &(f64, CellNoise)| (difference, noise.deviation.powi(-2));
    let weighted = cells.iter().map(weigh).collect_vec();
    let count = cells.len() as f64;
    let total_weight: f64 = weighted.iter().map(|(_, weight)| weight).sum();
    let typical_deviation = (count / total_weight).sqrt();
    let (_, first_noise) = cells[0];
    let error = typical_deviation * (first_noise.sampling / count + GROUP_DRIFT.powi(2)).sqrt();
    let limit = (error * stats::student(risk, 4.0 * count)).max(threshold);
    let [low, shift, high] = stats::weighted_quantiles(&weighted, [DISSENT, 0.5, 1.0 - DISSENT]);
    let least = if shift > 0.0 { low } else { -high };
    (shift.abs() > limit && least > limit / 2.0).then_some(shift)
}

fn direction(difference: f64) -> Verdict {
    if difference > 0.0 { Verdict::Slower } else { Verdict::Faster }
}

/// Whether the rounds of one run are all slower than those of the other, but for the outer fifths.
fn rounds_are_apart(cell: &Shared) -> bool {
    let [before, after] = [cell.before, cell.after].map(|figures| {
        let times = figures.visits.counted().map(|visit| visit.median);
        stats::without_outer_fifths(&times.sorted_by(f64::total_cmp).collect_vec()).to_vec()
    });
    before.last() < after.first() || after.last() < before.first()
}

/// Returns the variance between a cell's rounds, pooled over both runs.
fn variance_of_rounds(cell: &Shared) -> Variance {
    let scatters = [cell.before, cell.after].into_iter().filter_map(|run| run.visits.scatter());
    scatters.fold(Variance::default(), |all, scatter| all.pooled_with(scatter.variance))
}

/// With one round a cell borrows its noise. That is too little for a short launch, or for a cell whose own
/// samples differ. Nothing fits a latency, which leaps where a shared cache is just full.
fn noise_of_one_round(cell: &Shared, borrowed: f64) -> f64 {
    if cell.before.latency().is_some() {
        return f64::INFINITY;
    }
    let spread =
        |figures: &Figures| (figures.total.time() / figures.least_total.as_f64().max(1.0)).ln();
    let own = spread(cell.before).max(spread(cell.after)) / 2.0;
    borrowed.max(own).hypot(LAUNCH_WANDER / cell.before.total.time())
}

/// Cells of one device and scope are about as noisy as each other, so they are judged together.
fn noise_of(cells: &[Shared]) -> Vec<CellNoise> {
    let mut noise = vec![UNKNOWN_NOISE; cells.len()];
    let kind = |&cell: &usize| {
        let Shared { series, before, .. } = &cells[cell];
        (&series.device, series.scope, before.latency().is_some())
    };
    for alike in group_by(0..cells.len(), kind) {
        let differences = alike.iter().map(|&cell| cells[cell].difference()).collect_vec();
        let centre = stats::median(differences.iter().copied()).unwrap_or(0.0);
        // With one round in each run, only the other cells show how noisy the machine is.
        let borrowed =
            spread_about(centre, &differences).map_or(f64::INFINITY, |spread| spread / 2f64.sqrt());
        let variances = alike.iter().map(|&cell| variance_of_rounds(&cells[cell])).collect_vec();
        let learned = NoiseBySize::learn(
            alike.iter().map(|&cell| cells[cell].size).zip(variances.iter().copied()),
        );
        for (&cell, own) in alike.iter().zip(variances) {
            let variance = learned.at(cells[cell].size).moderate(own);
            let share = |figures: &Figures| 1.0 / figures.visits.counted().count() as f64;
            noise[cell] = CellNoise {
                deviation: variance
                    .map_or_else(
                        || noise_of_one_round(&cells[cell], borrowed),
                        |known| known.value.sqrt(),
                    )
                    .max(LEAST_NOISE),
                sampling: share(cells[cell].before) + share(cells[cell].after),
                freedom: variance.map_or(UNKNOWN_NOISE.freedom, |known| known.freedom),
                unrest: 0.0,
            };
        }
        let typical = stats::median(alike.iter().map(|&cell| noise[cell].deviation)).unwrap_or(0.0);
        let unexplained = spread_about(0.0, &differences)
            .map_or(0.0, |spread| (spread.powi(2) - typical.powi(2)).max(0.0).sqrt());
        for cell in alike {
            noise[cell].unrest = unexplained.min(MOST_UNREST * typical);
        }
    }
    noise
}

/// Estimates a standard deviation from the median distance to `centre`, which outliers cannot move.
fn spread_about(centre: f64, values: &[f64]) -> Option<f64> {
    if values.len() < FEWEST_FOR_SPREAD {
        return None;
    }
    Some(1.48 * stats::median(values.iter().map(|value| (value - centre).abs()))?)
}

/// The groups of a device are all its cells, those that share a value of one axis, and each series.
/// The widest comes first.
fn groups(cells: &[Shared]) -> Vec<(String, Vec<usize>)> {
    let all_axes = Axis::problem().chain(Axis::choices()).collect_vec();
    let mut groups = Vec::new();
    for on_device in group_by(0..cells.len(), |&cell| &cells[cell].series.device) {
        let varying = varying(all_axes.clone(), on_device.iter().map(|&cell| cells[cell].series));
        let singly = varying.iter().map(|&axis| vec![axis]);
        for axes in [Vec::new()].into_iter().chain(singly).chain([varying.clone()]) {
            for members in
                group_by(on_device.iter().copied(), |&cell| cells[cell].series.only(axes.clone()))
            {
                let series = cells[members[0]].series;
                let shared =
                    if axes.is_empty() { "everything".into() } else { series.label(&axes) };
                groups.push((format!("{shared} on {}", series.device), members));
            }
        }
    }
    let distinct = groups
        .into_iter()
        .filter(|(_, members)| members.len() >= FEWEST_IN_GROUP)
        .unique_by(|(_, members)| members.clone());
    distinct.sorted_by_key(|(_, members)| std::cmp::Reverse(members.len())).collect()
}
