//! Further rounds, where a verdict is still open or the machine was busy.

use std::collections::HashSet;

use itertools::Itertools;

use super::heat::MOST_ENTRANTS;
use super::history::History;
use super::schedule::{Batch, Contest, Stage};
use crate::analysis::curve::{Curve, Point};
use crate::analysis::ratio::{Ratio, Verdict};
use crate::analysis::results::{Results, SeriesResult};
use crate::analysis::winners::leader;
use crate::config::Measure;
use crate::grouping::group_by;
use crate::model::cell::Cell;
use crate::model::units::Nanos;
use crate::model::visit::{Purpose, Visit};
use crate::plan::Plan;

/// Overtime takes this share of the planned rounds' time at most, or else the least budget.
const SHARE_OF_SWEEP: f64 = 0.05;
const LEAST_BUDGET: f64 = 3e9;
const MOST_ROUNDS: u32 = 16;
/// A round starts a worker, which takes about this long.
const COST_OF_ROUND: f64 = 1e8;
/// To repeat a disturbed visit, or make sure of a verdict, is worth as much as a lead of this logarithm.
const WORTH_OF_CHECKING: f64 = 0.02;

/// Cells that should meet again.
struct Rematch {
    cells: Vec<Cell>,
    /// This is how much is at stake, as the logarithm of a factor.
    worth: f64,
    /// One more round of it takes this many nanoseconds.
    cost: f64,
}

/// Returns the nanoseconds that overtime may take after planned rounds of this length. A config that
/// fixes the number of samples, or asks for one round, gets none.
pub fn budget(measure: &Measure, planned: f64) -> f64 {
    let is_allowed = measure.overtime && measure.samples.is_none() && measure.rounds > 1;
    if is_allowed { (SHARE_OF_SWEEP * planned).max(LEAST_BUDGET) } else { 0.0 }
}

pub fn next_round(plan: &Plan, history: &History) -> Option<Batch> {
    let rounds = plan.measure.rounds;
    let visits = history.visits();
    let is_over = visits.iter().any(|visit| visit.purpose != Purpose::Sweep);
    let round = visits.iter().map(|visit| visit.round + 1).max()?.max(rounds);
    let (planned, extra): (Vec<_>, Vec<_>) = visits.iter().partition(|visit| visit.round < rounds);
    let time_of =
        |visits: Vec<&Visit>| visits.iter().map(|visit| visit.took_ns.as_f64()).sum::<f64>();
    let left = budget(&plan.measure, time_of(planned)) - time_of(extra) - COST_OF_ROUND;
    if is_over || left <= 0.0 || round >= rounds + MOST_ROUNDS {
        return None;
    }

    let mut rematches = rematches(plan, history, rounds + MOST_ROUNDS - round);
    rematches.sort_by(|a, b| (b.worth / b.cost).total_cmp(&(a.worth / a.cost)));
    let mut granted = 0.0;
    rematches.retain(|rematch| {
        let fits = granted + rematch.cost <= left;
        if fits {
            granted += rematch.cost;
        }
        fits
    });
    let chosen: HashSet<_> = rematches.iter().flat_map(|rematch| &rematch.cells).collect();
    let contests = plan.contests(round).into_iter().map(|cells| Contest {
        cells: cells
            .into_iter()
            .filter(|planned| chosen.contains(&planned.cell))
            .cloned()
            .collect(),
        key: (Purpose::Sweep, round),
    });
    Batch::new(Stage::Overtime { round }, contests).map(|batch| batch.within(Nanos::from_f64(left)))
}

fn rematches(plan: &Plan, history: &History, rounds_left: u32) -> Vec<Rematch> {
    let results = Results::new(&[], history.visits());
    let latest = history.visits().iter().rev().find_map(|visit| visit.outcome.as_result().ok());
    // Measuring again is of no use while the machine is still busy.
    let is_quiet_now =
        latest.and_then(|measured| measured.conditions).is_some_and(|now| !now.is_busy);
    let was_disturbed = |point: &Point| {
        let quiet = point.visits.swept().filter(|visit| !visit.was_busy());
        is_quiet_now && quiet.count() < plan.measure.rounds as usize
    };

    let mut rematches = Vec::new();
    for rivals in results.rivalries() {
        let curves = rivals.iter().map(|&rival| (rival, Curve::of_series(rival))).collect_vec();
        let points = curves
            .iter()
            .flat_map(|(rival, curve)| curve.points.iter().map(|point| (*rival, point)));
        for contest in group_by(points, |(_, point)| point.size) {
            let Some(best) = leader(contest.iter().map(|&(_, point)| point)) else { continue };
            let worth_of = |point: &Point| {
                let ratio = point.over(best);
                let rounds = point.visits.swept().count() as f64;
                let is_open =
                    !std::ptr::eq(point, best) && may_be_decided(ratio, rounds, rounds_left);
                if is_open && ratio.verdict() == Verdict::Unclear {
                    return Some(ratio.log.abs().max(WORTH_OF_CHECKING));
                }
                (is_open || was_disturbed(point)).then_some(WORTH_OF_CHECKING)
            };
            let Some(worth) =
                contest.iter().filter_map(|(_, point)| worth_of(point)).reduce(f64::max)
            else {
                continue;
            };
            let is_needed = |(_, point): &&(&SeriesResult, &Point)| {
                std::ptr::eq(*point, best) || worth_of(point).is_some()
            };
            let closest = contest.iter().filter(is_needed).k_smallest_by(MOST_ENTRANTS, |a, b| {
                a.1.over(best).log.total_cmp(&b.1.over(best).log)
            });
            let cells = closest.map(|(rival, point)| rival.series.at(point.size));
            let cells = cells.filter(|cell| !history.is_closed(cell)).collect_vec();
            let cost = cells
                .iter()
                .filter_map(|cell| Some(history.of(cell).last()?.took_ns.as_f64()))
                .sum();
            rematches.push(Rematch { cells, worth, cost });
        }
    }
    rematches
}

/// Whether the verdict is open, and the rounds that are left could settle it one way or another.
fn may_be_decided(ratio: Ratio, rounds: f64, rounds_left: u32) -> bool {
    let more = f64::from(rounds_left);
    let error = ratio.error * (rounds / (rounds + more)).sqrt();
    // The true ratio may lie a little further from the border than the present one does.
    let hopes = [(ratio.log.abs() - ratio.error).max(0.0), ratio.log.abs() + ratio.error];
    let would_be_decided =
        |log| Ratio { log, error, freedom: ratio.freedom + more }.verdict() != Verdict::Unclear;
    !ratio.is_settled() && hopes.into_iter().any(would_be_decided)
}
