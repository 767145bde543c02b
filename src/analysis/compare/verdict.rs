//! Tells changes from noise.
//!
//! A cell's noise is the spread between its rounds. Runs also drift apart by more than their rounds
//! do, so every test allows for drift in proportion to that noise: little on a quiet machine, much
//! on a busy one. Cells are tested alone and in groups, and the risk of a false alarm is divided
//! among all the tests (Bonferroni). All quantities are logarithms of times.

use itertools::Itertools;
use serde::Serialize;
use statrs::statistics::Statistics;
use strum::Display;

use super::Shared;
use crate::analysis::figures::Figures;
use crate::grouping::group_by;
use crate::model::cell::{Axis, varying};
use crate::stats;

/// Rounds can agree more closely than this only by chance.
const LEAST_NOISE: f64 = 0.005;
/// Drift between runs, in units of the noise between rounds: of one cell, and of a group.
const CELL_DRIFT: f64 = 0.5;
const GROUP_DRIFT: f64 = 0.7;
/// Where most cells move by more than their noise, the machine was in another state, and a single
/// cell proves little. That excuse reaches to this many times the typical noise.
const MOST_UNREST: f64 = 5.0;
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
    /// The time after, over the time before.
    pub factor: f64,
    pub verdict: Verdict,
    /// The smallest change of this cell alone that the noise would have let through, as a fraction.
    pub visible: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Shift {
    /// What the group's cells have in common.
    pub label: String,
    pub cells: usize,
    pub factor: f64,
}

#[derive(Clone, Copy)]
struct Noise {
    /// Of one visit's median.
    deviation: f64,
    /// The variance of the cell's difference, in units of `deviation` squared.
    sampling: f64,
    freedom: f64,
    unrest: f64,
}

pub fn judge(cells: &[Shared], threshold: f64, risk: f64) -> (Vec<Change>, Vec<Shift>) {
    let (threshold, noise) = (threshold.ln_1p(), noise_of(cells));

    let alone = |(cell, noise): (&Shared, &Noise)| {
        let error = (noise.deviation.powi(2) * (noise.sampling + CELL_DRIFT.powi(2))
            + noise.unrest.powi(2))
        .sqrt();
        let limit = error * stats::student(risk / 2.0 / cells.len() as f64, noise.freedom);
        let difference = cell.difference();
        let verdict = match difference.abs() {
            size if size > limit.max(threshold) && rounds_are_apart(cell) => direction(difference),
            size if size + error * stats::student(0.05, noise.freedom) < threshold => Verdict::Same,
            _ => Verdict::Unclear,
        };
        Change {
            factor: difference.exp(),
            verdict,
            visible: Some(limit.max(threshold).exp_m1()).filter(|change| change.is_finite()),
        }
    };
    let mut changes = cells.iter().zip(&noise).map(alone).collect_vec();

    let (groups, mut shifts) = (groups(cells), Vec::new());
    let mut is_explained = vec![false; cells.len()];
    for (label, members) in &groups {
        let weighted = members
            .iter()
            .map(|&cell| (cells[cell].difference(), noise[cell].deviation.powi(-2)))
            .collect_vec();
        let count = members.len() as f64;
        let typical = (count / weighted.iter().map(|(_, weight)| weight).sum::<f64>()).sqrt();
        let error = typical * (noise[members[0]].sampling / count + GROUP_DRIFT.powi(2)).sqrt();
        let limit =
            (error * stats::student(risk / 2.0 / groups.len() as f64, 4.0 * count)).max(threshold);
        let [low, shift, high] =
            stats::weighted_quantiles(&weighted, [DISSENT, 0.5, 1.0 - DISSENT]);
        let least = if shift > 0.0 { low } else { -high };
        if shift.abs() > limit && least > limit / 2.0 {
            let moved = members
                .iter()
                .copied()
                .filter(|&cell| cells[cell].difference() * shift.signum() > threshold)
                .collect_vec();
            // A wider group that came first may have said it all.
            if 2 * moved.iter().filter(|&&cell| !is_explained[cell]).count() > moved.len() {
                shifts.push(Shift {
                    label: label.clone(),
                    cells: members.len(),
                    factor: shift.exp(),
                });
            }
            for cell in moved {
                changes[cell].verdict = direction(shift);
                is_explained[cell] = true;
            }
        }
    }
    (changes, shifts)
}

fn direction(difference: f64) -> Verdict {
    if difference > 0.0 { Verdict::Slower } else { Verdict::Faster }
}

fn logs(figures: &Figures) -> impl Iterator<Item = f64> + Clone {
    figures.visits.iter().map(|(_, time)| time.max(1.0).ln())
}

/// Whether every round of one run is slower than every round of the other.
fn rounds_are_apart(cell: &Shared) -> bool {
    let [(before_low, before_high), (after_low, after_high)] = [cell.before, cell.after]
        .map(|figures| logs(figures).minmax().into_option().unwrap_or_default());
    before_high < after_low || after_high < before_low
}

/// The variance between a cell's rounds, pooled over both runs, and its degrees of freedom.
fn own_variance(cell: &Shared) -> Option<(f64, f64)> {
    let parts = [cell.before, cell.after].into_iter().filter(|figures| figures.visits.len() > 1);
    let parts = parts.map(|figures| (logs(figures).variance(), figures.visits.len() as f64 - 1.0));
    let (squares, freedom) = parts
        .fold((0.0, 0.0), |sum, (variance, freedom)| (sum.0 + variance * freedom, sum.1 + freedom));
    (freedom > 0.0).then(|| (squares / freedom, freedom))
}

fn noise_of(cells: &[Shared]) -> Vec<Noise> {
    let own = cells.iter().map(own_variance).collect_vec();
    let unknown = Noise { deviation: f64::INFINITY, sampling: 2.0, freedom: 4.0, unrest: 0.0 };
    let mut noise = vec![unknown; cells.len()];
    for stratum in
        group_by(0..cells.len(), |&cell| (&cells[cell].series.device, cells[cell].series.scope))
    {
        let spread_about = |centre: f64| {
            let distances = stratum.iter().map(|&cell| (cells[cell].difference() - centre).abs());
            stats::median(distances)
                .filter(|_| stratum.len() >= FEWEST_FOR_SPREAD)
                .map(|distance| 1.48 * distance)
        };
        let centre =
            stats::median(stratum.iter().map(|&cell| cells[cell].difference())).unwrap_or(0.0);
        // With one round in each run, only the other cells show how noisy the machine is.
        let borrowed = spread_about(centre).map_or(f64::INFINITY, |spread| spread / 2f64.sqrt());
        for peers in group_by(stratum.iter().copied(), |&cell| cells[cell].size) {
            let prior =
                stats::median(peers.iter().filter_map(|&cell| Some(own[cell]?.0))).unwrap_or(0.0);
            for &cell in &peers {
                // A few rounds understate noise too often, so cells of one size lend each other theirs.
                let lent = (2 * (peers.len() - 1)).min(6) as f64;
                let (deviation, freedom) =
                    own[cell].map_or((borrowed, unknown.freedom), |(variance, freedom)| {
                        (variance.max((variance + prior) / 2.0).sqrt(), freedom + lent)
                    });
                let sampling = [cells[cell].before, cells[cell].after]
                    .iter()
                    .map(|figures| 1.0 / figures.visits.len() as f64)
                    .sum();
                noise[cell] =
                    Noise { deviation: deviation.max(LEAST_NOISE), sampling, freedom, unrest: 0.0 };
            }
        }
        let typical =
            stats::median(stratum.iter().map(|&cell| noise[cell].deviation)).unwrap_or(0.0);
        let unexplained = spread_about(0.0)
            .map_or(0.0, |spread| (spread.powi(2) - typical.powi(2)).max(0.0).sqrt());
        stratum
            .iter()
            .for_each(|&cell| noise[cell].unrest = unexplained.min(MOST_UNREST * typical));
    }
    noise
}

/// On each device: all cells, those that share a value of one axis, and each series. Widest first.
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
