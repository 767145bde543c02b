//! What to measure next: a pure function of the plan and the visits so far.

use std::time::Duration;

use super::history::History;
use super::refine::Refinement;
use crate::model::cell::Cell;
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
        let measure = &self.plan.measure;
        if self.refinement.is_none() {
            let batch =
                (0..measure.rounds).find_map(|round| rest_of_round(self.plan, history, round));
            if batch.is_some() || !measure.refine {
                return batch;
            }
        }
        self.refinement
            .get_or_insert_with(|| Refinement::new(history))
            .next_batch(self.plan, history)
    }

    /// The most time that refinement may still take, once it has begun.
    pub fn refinement_left(&self, history: &History) -> Option<Duration> {
        self.refinement
            .as_ref()
            .map(|refinement| Duration::from_nanos(refinement.time_left(history).0))
    }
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
