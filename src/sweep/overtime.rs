//! Further rounds, where a verdict is still open, the machine was busy, or an interval is wide.

use std::collections::HashSet;

use itertools::Itertools;

use super::guess::Guesser;
use super::heat::MOST_ENTRANTS;
use super::history::History;
use super::schedule::{Batch, Contest, Stage};
use crate::analysis::curve::{Curve, Point};
use crate::analysis::ratio::{Ratio, Verdict};
use crate::analysis::results::{Results, SeriesResult};
use crate::analysis::winners::leader;
use crate::grouping::group_by;
use crate::model::cell::Cell;
use crate::model::units::Nanos;
use crate::model::visit::{Purpose, Visit};
use crate::plan::Plan;
use crate::stats;

/// Wide intervals get as large a share of the planned rounds' time as a typical one is wide, but
/// at most this share, and this many nanoseconds.
const SHARE_FOR_INTERVALS: f64 = 0.25;
const MOST_FOR_INTERVALS: f64 = 20e9;
/// Doubts get at least this share, and this many nanoseconds.
const SHARE_FOR_DOUBTS: f64 = 0.05;
const LEAST_FOR_DOUBTS: f64 = 3e9;
/// Small rounds go where they help most. So each takes this share of the budget, or else this many
/// times as long as its worker takes to start.
const SHARE_OF_ROUND: f64 = 1.0 / 8.0;
const LEAST_ROUND: f64 = 2.5;
const MOST_ROUNDS: u32 = 16;
/// To repeat a disturbed visit, or make sure of a verdict, is worth as much as a lead of this logarithm.
const WORTH_OF_CHECKING: f64 = 0.02;

#[derive(Clone, Copy)]
enum Reason {
    /// A verdict is open, or a visit was disturbed.
    Doubt,
    /// An interval is wider than the config's `precision`.
    WideInterval,
}

/// Cells that should meet again.
struct Rematch {
    cells: Vec<Cell>,
    reason: Reason,
    /// This is how much is at stake, as the logarithm of a factor.
    worth: f64,
}

/// A cell of a contest, with what the rounds so far say of it.
type Standing<'a> = (Cell, &'a Point);

/// Overtime does nothing more for a reason once it has taken this many nanoseconds.
#[derive(Clone, Copy)]
pub struct Budget {
    pub doubts: f64,
    pub intervals: f64,
}

impl Budget {
    /// `planned` is the nanoseconds of the planned rounds, and `width` that of a typical interval, as a
    /// share of its figure.
    pub fn new(planned: f64, width: f64) -> Self {
        let intervals = (width.min(SHARE_FOR_INTERVALS) * planned).min(MOST_FOR_INTERVALS);
        Self { doubts: intervals.max(SHARE_FOR_DOUBTS * planned).max(LEAST_FOR_DOUBTS), intervals }
    }

    fn of(self, reason: Reason) -> f64 {
        match reason {
            Reason::Doubt => self.doubts,
            Reason::WideInterval => self.intervals,
        }
    }
}

pub fn next_round(plan: &Plan, history: &History) -> Option<Batch> {
    let rounds = plan.measure.rounds;
    let visits = history.visits();
    let is_over = visits.iter().any(|visit| visit.purpose != Purpose::Sweep);
    let round = visits.iter().map(|visit| visit.round + 1).max()?.max(rounds);
    if is_over || !plan.measure.has_overtime() || round >= rounds + MOST_ROUNDS {
        return None;
    }
    let (planned, extra): (Vec<_>, Vec<_>) = visits.iter().partition(|visit| visit.round < rounds);
    let time_of =
        |visits: Vec<&Visit>| visits.iter().map(|visit| visit.took_ns.as_f64()).sum::<f64>();
    let results = Results::new(&[], visits);
    let budget = Budget::new(time_of(planned), typical_width(&results));
    // The round must first start a worker.
    let start = plan.jobs().map(|(_, job)| 1e9 * Guesser::worker(job)).reduce(f64::max)?;
    let spent = time_of(extra) + start;
    let left = |reason| budget.of(reason) - spent;
    if left(Reason::Doubt) <= 0.0 {
        return None;
    }

    let rematches = rematches(plan, history, &results, rounds + MOST_ROUNDS - round);
    let share_of_round = (SHARE_OF_ROUND * budget.doubts).max(LEAST_ROUND * start);
    let chosen = choose(history, rematches, left, share_of_round);
    let contests = plan.contests(round).into_iter().map(|cells| Contest {
        cells: cells
            .into_iter()
            .filter(|planned| chosen.contains(&planned.cell))
            .cloned()
            .collect(),
        key: (Purpose::Sweep, round),
    });
    let batch = Batch::new(Stage::Overtime { round }, contests)?;
    Some(batch.within(Nanos::from_f64(left(Reason::Doubt))))
}

/// Returns the median width of the intervals, as a share of their figures.
fn typical_width(results: &Results) -> f64 {
    let cells = results.series.iter().flat_map(SeriesResult::measured);
    let margins = cells.filter_map(|(_, figures)| figures.total.margin());
    stats::median(margins).map_or(0.0, |margin| (2.0 * margin).exp_m1())
}

/// Returns the round's cells. Rematches that are worth most for their time come first, and only the very
/// first may exceed the round's share.
fn choose(
    history: &History,
    mut rematches: Vec<Rematch>,
    left: impl Fn(Reason) -> f64,
    share_of_round: f64,
) -> HashSet<Cell> {
    rematches.sort_by_cached_key(|rematch| {
        Nanos::from_f64(cost(history, &rematch.cells) / rematch.worth)
    });
    let mut chosen = HashSet::new();
    let mut granted = 0.0;
    for Rematch { mut cells, reason, .. } in rematches {
        cells.retain(|cell| !chosen.contains(cell));
        let total = granted + cost(history, &cells);
        if total <= left(reason) && (total <= share_of_round || chosen.is_empty()) {
            granted = total;
            chosen.extend(cells);
        }
    }
    chosen
}

/// Returns the nanoseconds of one more round. A median leaves out a visit that started a worker.
fn cost(history: &History, cells: &[Cell]) -> f64 {
    let usual = |cell| stats::median(history.of(cell).map(|visit| visit.took_ns.as_f64()));
    cells.iter().filter_map(usual).sum()
}

fn rematches(plan: &Plan, history: &History, results: &Results, rounds_left: u32) -> Vec<Rematch> {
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
        let standings = curves.iter().flat_map(|(rival, curve)| {
            curve.points.iter().map(|point| (rival.series.at(point.size), point))
        });
        let open = standings.filter(|(cell, _)| !history.is_closed(cell));
        for contest in group_by(open, |(cell, _)| cell.size) {
            rematches.extend(to_settle(&contest, rounds_left, was_disturbed));
            if is_quiet_now {
                rematches.extend(to_narrow(&contest, plan.measure.precision));
            }
        }
    }
    rematches
}

/// The leader meets the closest of the rivals that are in doubt.
fn to_settle(
    contest: &[Standing],
    rounds_left: u32,
    was_disturbed: impl Fn(&Point) -> bool,
) -> Option<Rematch> {
    let best = leader(contest.iter().map(|&(_, point)| point))?;
    let is_best = |point: &Point| std::ptr::eq(point, best);
    let worth_of = |point: &Point| {
        let ratio = point.over(best);
        let rounds = point.visits.swept().count() as f64;
        let is_open = !is_best(point) && may_be_decided(ratio, rounds, rounds_left);
        if is_open && ratio.verdict() == Verdict::Unclear {
            return Some(ratio.log.abs().max(WORTH_OF_CHECKING));
        }
        (is_open || was_disturbed(point)).then_some(WORTH_OF_CHECKING)
    };
    let worth = contest.iter().filter_map(|(_, point)| worth_of(point)).reduce(f64::max)?;
    let needed = contest.iter().filter(|(_, point)| is_best(point) || worth_of(point).is_some());
    let closest = needed
        .k_smallest_by(MOST_ENTRANTS, |a, b| a.1.over(best).log.total_cmp(&b.1.over(best).log));
    let cells = closest.map(|(cell, _)| cell.clone()).collect();
    Some(Rematch { cells, reason: Reason::Doubt, worth })
}

/// It is worth as much as one more round takes off the cells' margins.
fn to_narrow(contest: &[Standing], precision: f64) -> Option<Rematch> {
    let is_wide = |point: &Point| point.total.margin().is_some_and(|margin| margin > precision);
    let wide = contest.iter().filter(|(_, point)| is_wide(point));
    let gain = |point: &Point| {
        let rounds = point.visits.swept().count() as f64;
        point.margin() * (1.0 - (rounds / (rounds + 1.0)).sqrt())
    };
    let worth = wide.clone().map(|(_, point)| gain(point)).sum1()?;
    let cells = wide.map(|(cell, _)| cell.clone()).collect();
    Some(Rematch { cells, reason: Reason::WideInterval, worth })
}

/// Whether the verdict is open, and the rounds that are left could settle it one way or another.
fn may_be_decided(ratio: Ratio, rounds: f64, rounds_left: u32) -> bool {
    let more = f64::from(rounds_left);
    let error = ratio.error * (rounds / (rounds + more)).sqrt();
    // The true ratio may lie a little further from the border than the present one does.
    let hopes = [(ratio.log.abs() - ratio.error).max(0.0), ratio.log.abs() + ratio.error];
    let would_be_decided =
        |log| Ratio { log, error, freedom: ratio.freedom + more }.verdict() != Verdict::Unclear;
    // Until it is trimmed, one wild round makes any contest look hopeless.
    let is_early = rounds < stats::FEWEST_TO_TRIM as f64;
    !ratio.is_settled() && (is_early || hopes.into_iter().any(would_be_decided))
}
