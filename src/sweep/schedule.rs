//! What to measure next: a pure function of the plan and the visits so far.

use super::history::History;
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

pub fn next_batch(plan: &Plan, history: &History) -> Option<Batch> {
    (0..plan.measure.rounds).find_map(|round| rest_of_round(plan, history, round))
}

fn rest_of_round(plan: &Plan, history: &History, round: u32) -> Option<Batch> {
    let purpose = Purpose::Sweep;
    let is_due = |cell: &&Cell| {
        !history.is_closed(cell)
            && !history.of(cell).any(|visit| (visit.round, visit.purpose) == (round, purpose))
    };
    plan.cells.iter().find(is_due)?;
    let due = plan.order(round).into_iter().filter(is_due);
    Some(Batch {
        stage: format!("round {} of {}", round + 1, plan.measure.rounds),
        tasks: due.map(|cell| Task { cell: cell.clone(), round, purpose }).collect(),
    })
}
