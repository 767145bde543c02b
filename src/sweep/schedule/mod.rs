//! What to measure next: a function of the plan and the visits so far, and for a search of the clock.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;

use super::history::History;
use super::overtime;
use super::refine::Refinement;
use super::screening::needs_voters;
use super::searching::{self, Search};
use crate::config::Measure;
use crate::grouping::{even_chunks, group_by};
use crate::model::cell::{Cell, Scope};
use crate::model::units::Nanos;
use crate::model::visit::{Purpose, Quota, Visit, VisitKey};
use crate::plan::{Plan, PlannedCell};

/// A contest's cells are all built and screened before any is timed. So more rivals than this meet in
/// several, and a run that is stopped has figures for those that it has built.
const MOST_IN_CONTEST: usize = 128;

/// Cells that take turns: rivals at one size, or sizes on either side of a cliff.
pub struct Contest {
    pub cells: Vec<PlannedCell>,
    pub key: VisitKey,
}

/// Contests that can all be held before the schedule is asked again.
pub struct Batch {
    pub stage: Stage,
    pub contests: Vec<Contest>,
    /// Overtime, refinement and a search may go on for this long from here.
    budget: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Rounds are counted from 0.
    Round {
        round: u32,
        rounds: u32,
    },
    /// A round beyond the planned ones.
    Overtime {
        round: u32,
    },
    Searching,
    /// The best that a search has found meet again.
    Final {
        round: u32,
    },
    Refining,
    ReadingSensors,
}

impl Stage {
    /// Returns how long each visit of this round is sampled.
    pub(super) fn quota(self, measure: &Measure, round: u32) -> Quota {
        if self == Self::Searching { searching::first_quota(measure) } else { measure.quota(round) }
    }

    /// The builders of a search stay idle through its finals, since ending them takes a second.
    pub(super) fn keeps_builders(self) -> bool {
        matches!(self, Self::Final { .. })
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Round { round, rounds } => write!(f, "round {} of {rounds}", round + 1),
            Self::Overtime { .. } => f.write_str("settling close contests"),
            Self::Searching => f.write_str("searching"),
            Self::Final { .. } => f.write_str("timing the best again"),
            Self::Refining => f.write_str("refining cliffs"),
            Self::ReadingSensors => f.write_str("reading sensors"),
        }
    }
}

impl Contest {
    pub fn of_one(cell: PlannedCell, key: VisitKey) -> Self {
        Self { cells: vec![cell], key }
    }
}

impl Batch {
    /// There is no batch without a contest.
    pub fn new(stage: Stage, contests: impl IntoIterator<Item = Contest>) -> Option<Self> {
        let contests =
            contests.into_iter().filter(|contest| !contest.cells.is_empty()).collect_vec();
        (!contests.is_empty()).then_some(Self { stage, contests, budget: Nanos(0) })
    }

    pub fn within(self, budget: Nanos) -> Self {
        Self { budget, ..self }
    }
}

pub struct Schedule<'a> {
    plan: &'a Plan,
    /// This is made once the sweep's rounds are over.
    refinement: Option<Refinement>,
    search: Option<Search>,
    /// This is the latest batch's budget.
    budget: Nanos,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, refinement: None, search: None, budget: Nanos(0) }
    }

    pub fn next_batch(&mut self, history: &History) -> Option<Batch> {
        let timed = if self.plan.measure.is_search() {
            self.search.get_or_insert_with(|| Search::new(history)).next_batch(self.plan, history)
        } else {
            self.next_round(history).or_else(|| self.next_refinement(history))
        };
        let batch = timed.or_else(|| energy_passes(self.plan, history))?;
        self.budget = batch.budget;
        Some(batch)
    }

    fn next_round(&self, history: &History) -> Option<Batch> {
        if self.refinement.is_some() {
            return None;
        }
        let planned = |round| rest_of_round(self.plan, history, round);
        (0..self.plan.measure.rounds)
            .find_map(planned)
            .or_else(|| overtime::next_round(self.plan, history))
    }

    fn next_refinement(&mut self, history: &History) -> Option<Batch> {
        let is_reading_sensors =
            history.visits().last().is_some_and(|visit| visit.purpose == Purpose::Energy);
        if !self.plan.measure.refine || is_reading_sensors {
            return None;
        }
        let refinement = self.refinement.get_or_insert_with(|| Refinement::new(history));
        refinement.next_batch(self.plan, history)
    }

    /// Returns the most time that overtime or refinement may still take, once it has begun.
    pub fn time_granted(&self) -> Duration {
        Duration::from_nanos(self.budget.0)
    }
}

fn is_due(history: &History, cell: &Cell, key: VisitKey) -> bool {
    !history.is_closed(cell) && history.visit(cell, key).is_none()
}

fn rest_of_round(plan: &Plan, history: &History, round: u32) -> Option<Batch> {
    let key = (Purpose::Sweep, round);
    let is_due = |planned: &&PlannedCell| is_due(history, &planned.cell, key);
    if !plan.cells.iter().any(|planned| is_due(&planned)) {
        return None;
    }
    let contests = |cells: Vec<&PlannedCell>| {
        let due = cells.into_iter().filter(is_due).cloned().collect_vec();
        // The majority of some variants need not be that of all.
        let most = if due.iter().any(needs_voters) { usize::MAX } else { MOST_IN_CONTEST };
        even_chunks(due, most).into_iter().map(|cells| Contest { cells, key })
    };
    let stage = Stage::Round { round, rounds: plan.measure.rounds };
    Batch::new(stage, plan.contests(round).into_iter().flat_map(contests))
}

/// These come last of all, so that both sides of every cliff get one.
fn energy_passes(plan: &Plan, history: &History) -> Option<Batch> {
    if !plan.measure.energy {
        return None;
    }
    let key = (Purpose::Energy, 0);
    let is_timed =
        |visit: &&Visit| visit.purpose != Purpose::Experiment && visit.outcome.as_result().is_ok();
    let timed = history.visits().iter().filter(is_timed);
    let due = timed.map(|visit| &visit.cell).unique().filter(|cell| is_due(history, cell, key));
    let by_worker = group_by(due, |cell| cell.series.worker());
    // A fresh process or a flush before each run would be all that the sensor saw.
    let can_repeat = |planned: &PlannedCell| {
        planned.job.as_ref().is_ok_and(|job| job.scope != Scope::Process && !job.is_cold)
    };
    let cells =
        by_worker.into_iter().flatten().filter_map(|cell| plan.measurable(cell)).filter(can_repeat);
    Batch::new(Stage::ReadingSensors, cells.map(|cell| Contest::of_one(cell, key)))
}

#[cfg(test)]
mod tests;
