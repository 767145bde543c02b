//! Proposes the contests of a search: batches of new settings, and then finals among the best.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::history::History;
use super::schedule::{Batch, Contest, Stage};
use crate::config::Measure;
use crate::grouping::group_by;
use crate::model::cell::Cell;
use crate::model::units::Nanos;
use crate::model::visit::{Purpose, Quota, Visit};
use crate::plan::{Plan, PlannedCell, Space};
use crate::search::{BATCH, Tried};
use crate::{stats, worker};

/// The finals get the rest of the budget.
const SHARE_FOR_SEARCHING: f64 = 0.85;
/// A new setting is sampled for this long, which tells a clear loser.
const FIRST_LOOK: Duration = Duration::from_millis(3);
/// A final has the settings within this factor of the best. Even a far leader needs rivals for a verdict.
const FEWEST_FINALISTS: usize = 3;
const MOST_FINALISTS: usize = 6;
const FINAL_MARGIN: f64 = 1.25;
/// Finals go on until this many of the best have had all their rounds, or for this many more.
const PROVEN: usize = 2;
const MOST_EXTRA_FINALS: u32 = 5;

pub struct Search {
    start: Instant,
    /// A resumed search had used this many nanoseconds before.
    spent_before: f64,
    /// These spaces have nothing left to try.
    exhausted: Vec<usize>,
}

pub fn first_quota(measure: &Measure) -> Quota {
    match measure.quota(0) {
        Quota::Adaptive { at_least, precision, time, least_time } => Quota::Adaptive {
            at_least: at_least.min(2),
            precision,
            time: time.min(FIRST_LOOK),
            least_time,
        },
        exact => exact,
    }
}

impl Search {
    pub fn new(history: &History) -> Self {
        let spent_before = history.visits().iter().map(|visit| visit.took_ns.as_f64()).sum();
        Self { start: Instant::now(), spent_before, exhausted: Vec::new() }
    }

    pub fn next_batch(&mut self, plan: &Plan, history: &History) -> Option<Batch> {
        self.new_settings(plan, history).or_else(|| finals(plan, history))
    }

    fn new_settings(&mut self, plan: &Plan, history: &History) -> Option<Batch> {
        let measure = &plan.measure;
        let cells = visited(history);
        let spent = self.spent_before + self.start.elapsed().as_nanos() as f64;
        let cost_of_one = spent / cells.len().max(1) as f64;
        let budget = measure.budget.map_or(f64::INFINITY, |budget| budget.as_nanos() as f64);
        let most = measure.evaluations.unwrap_or(usize::MAX);
        let to_try =
            plan.spaces.iter().map(|space| space.landscape.grid.count().min(most as u64) as f64);
        let left = match measure.evaluations {
            Some(_) => {
                (budget - spent).min(cost_of_one * (to_try.sum::<f64>() - cells.len() as f64))
            }
            None => budget - spent,
        };
        let batch = |cells: Vec<PlannedCell>| {
            let contests = group_by(cells, |planned| planned.cell.contest()).into_iter();
            let contests = contests.map(|cells| Contest { cells, key: (Purpose::Sweep, 0) });
            Some(Batch::new(Stage::Searching, contests)?.within(Nanos::from_f64(left.max(0.0))))
        };

        // Every problem gets its first settings, however small the budget.
        let first = plan.cells.iter().filter(|planned| history.is_new(&planned.cell));
        if let Some(batch) = batch(first.cloned().collect()) {
            return Some(batch);
        }
        let affordable = ((SHARE_FOR_SEARCHING * budget - spent) / cost_of_one) as usize;
        // Against the clock, a batch keeps every builder busy.
        let wanted =
            if measure.budget.is_some() { BATCH.max(worker::most_builders()) } else { BATCH };
        let spaces = plan.spaces.iter().enumerate();
        let open = spaces.filter(|(index, _)| !self.exhausted.contains(index));
        let open = open.map(|(index, space)| (index, space, tried(space, &cells, history)));
        for (index, space, tried) in open.sorted_by_key(|(.., tried)| tried.len()) {
            let count = wanted.min(affordable).min(most.saturating_sub(tried.len()));
            let measurable = |point| plan.measurable(&space.cell(point));
            let is_possible = |point| measurable(point).is_some();
            let points = space.landscape.propose(&tried, count, measure.seed, is_possible);
            match batch(points.into_iter().filter_map(measurable).collect()) {
                None => self.exhausted.push(index),
                proposed => return proposed,
            }
        }
        None
    }
}

fn visited(history: &History) -> Vec<&Cell> {
    let cells = history.visits().iter().map(|visit| &visit.cell);
    cells.filter(|cell| !history.is_new(cell)).unique().collect()
}

fn tried(space: &Space, cells: &[&Cell], history: &History) -> Vec<Tried> {
    cells.iter().filter_map(|cell| Some((space.point(cell)?, time(history, cell)))).collect()
}

fn time(history: &History, cell: &Cell) -> Option<f64> {
    let of_visit = |visit: &Visit| visit.outcome.as_result().ok()?.median();
    stats::median(history.of(cell).filter_map(of_visit)).filter(|_| !history.is_closed(cell))
}

/// The best are chosen anew for each round, so one that was only lucky makes room for the next.
fn finals(plan: &Plan, history: &History) -> Option<Batch> {
    let rounds = plan.measure.rounds;
    let round = history.visits().iter().map(|visit| visit.round + 1).max()?;
    let timed = visited(history).into_iter().filter_map(|cell| Some((cell, time(history, cell)?)));
    let final_of = |mut rivals: Vec<(&Cell, f64)>| {
        rivals.sort_by(|a, b| a.1.total_cmp(&b.1));
        let limit = FINAL_MARGIN * rivals[0].1;
        let count = rivals.partition_point(|&(_, time)| time <= limit);
        let close = rivals.iter().take(count.clamp(FEWEST_FINALISTS, MOST_FINALISTS)).collect_vec();
        // The look that chose a setting is no round of its finals.
        let is_unproven = |cell: &Cell| history.of(cell).count() <= rounds as usize;
        let is_open = close.iter().take(PROVEN).any(|(cell, _)| is_unproven(cell));
        let cells = close.iter().filter_map(|(cell, _)| plan.measurable(cell));
        is_open.then(|| Contest { cells: cells.collect(), key: (Purpose::Sweep, round) })
    };
    let contests = group_by(timed, |(cell, _)| cell.contest()).into_iter().filter_map(final_of);
    Batch::new(Stage::Final { round }, contests).filter(|_| round <= rounds + MOST_EXTRA_FINALS)
}
