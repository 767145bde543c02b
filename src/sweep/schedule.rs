//! What to measure next: a pure function of the plan and the visits so far.

use std::time::Duration;

use itertools::Itertools;

use super::history::History;
use super::refine::Refinement;
use crate::grouping::group_by;
use crate::model::cell::{Cache, Cell, Scope};
use crate::model::visit::Purpose;
use crate::plan::Plan;

pub struct Task {
    pub cell: Cell,
    pub round: u32,
    pub purpose: Purpose,
}

/// Visits that can all be made before the schedule is asked again.
pub struct Batch {
    /// As the progress bar names it.
    pub stage: String,
    pub tasks: Vec<Task>,
}

pub struct Schedule<'a> {
    plan: &'a Plan,
    /// Made once the sweep's rounds are over.
    refinement: Option<Refinement>,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, refinement: None }
    }

    pub fn next_batch(&mut self, history: &History) -> Option<Batch> {
        let (plan, measure) = (self.plan, &self.plan.measure);
        let is_reading_energy =
            history.visits().last().is_some_and(|visit| visit.purpose == Purpose::Energy);
        let rounds = if self.refinement.is_none() { 0..measure.rounds } else { 0..0 };
        let timed = rounds
            .into_iter()
            .find_map(|round| rest_of_round(plan, history, round))
            .or_else(|| {
                (measure.refine && !is_reading_energy).then_some(())?;
                self.refinement
                    .get_or_insert_with(|| Refinement::new(history))
                    .next_batch(plan, history)
            });
        timed.or_else(|| measure.energy.then(|| energy_passes(history))?)
    }

    /// The most time that refinement may still take.
    pub fn refinement_left(&self, history: &History) -> Duration {
        Duration::from_nanos(
            self.refinement.as_ref().map_or(0, |refinement| refinement.time_left(history).0),
        )
    }
}

/// Last of all, so that both sides of every cliff get one. A fresh process or a flush before each
/// run would be all that the sensor saw.
fn energy_passes(history: &History) -> Option<Batch> {
    let (round, purpose) = (0, Purpose::Energy);
    let cells = history
        .visits()
        .iter()
        .filter(|visit| visit.purpose != Purpose::Experiment)
        .map(|visit| &visit.cell)
        .unique();
    let is_due = |cell: &&Cell| {
        let can_repeat =
            cell.series.scope != Scope::Process && cell.series.cache != Some(Cache::Cold);
        can_repeat && !history.is_closed(cell) && history.visit(cell, (purpose, round)).is_none()
    };
    let by_worker =
        group_by(cells.filter(is_due), |cell| (&cell.series.device, cell.series.host_allocator));
    let tasks = by_worker
        .into_iter()
        .flatten()
        .map(|cell| Task { cell: cell.clone(), round, purpose })
        .collect_vec();
    (!tasks.is_empty()).then(|| Batch { stage: "reading sensors".into(), tasks })
}

fn rest_of_round(plan: &Plan, history: &History, round: u32) -> Option<Batch> {
    let purpose = Purpose::Sweep;
    let is_due =
        |cell: &&Cell| !history.is_closed(cell) && history.visit(cell, (purpose, round)).is_none();
    plan.cells.iter().find(is_due)?;
    let due = plan.order(round).into_iter().filter(is_due);
    Some(Batch {
        stage: format!("round {} of {}", round + 1, plan.measure.rounds),
        tasks: due.map(|cell| Task { cell: cell.clone(), round, purpose }).collect(),
    })
}
