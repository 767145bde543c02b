//! The loop: [`schedule`] says what to measure next, a worker measures it, the store appends it.

mod forecast;
mod history;
mod refine;
mod schedule;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::forecast::Forecast;
use self::history::History;
use self::schedule::{Schedule, Task};
use crate::measure::Order;
use crate::model::visit::{Outcome, Status, Visit};
use crate::plan::Plan;
use crate::store::Writer;
use crate::worker::Supervisor;

/// Told of the loop's course, only ever between visits.
pub trait Observer {
    fn starting(&mut self, stage: &str, order: &Order, time_left: Duration);
    fn finished(&mut self, visit: &Visit);
}

/// Measures the plan, and returns every visit.
pub fn run(plan: &Plan, writer: &mut Writer, observer: &mut dyn Observer) -> Result<Vec<Visit>> {
    let mut supervisor = Supervisor::new(plan.measure.timeout);
    let mut history = History::default();
    let mut forecast = Forecast::new(plan);
    let mut stage = String::new();
    let mut schedule = Schedule::new(plan);
    while let Some(batch) = schedule.next_batch(&history) {
        // Where a process's threads and memory land affects its times, so rounds must differ in that too.
        if batch.stage != stage {
            supervisor.retire_worker();
            stage.clone_from(&batch.stage);
        }
        for Task { cell, round, purpose } in batch.tasks {
            if history.is_closed(&cell) {
                continue;
            }
            let start = Instant::now();
            let outcome = match plan.obstacle(&cell) {
                Some(reason) => Outcome::Unmeasured(Status::Skipped.because(reason)),
                None => {
                    let order = Order {
                        device: plan.device(&cell.series).clone(),
                        strategy: plan.strategy(&cell.series).clone(),
                        quota: plan.measure.quota(round),
                        verify: history.of(&cell).next().is_none(),
                        cell: cell.clone(),
                    };
                    let time_left =
                        schedule.refinement_left(&history).unwrap_or_else(|| forecast.time_left());
                    observer.starting(&batch.stage, &order, time_left);
                    let outcome = supervisor.visit(order)?;
                    forecast.learn(&cell, &outcome, start.elapsed());
                    outcome
                }
            };
            let visit = Visit { cell, round, purpose, took_ns: start.elapsed().into(), outcome };
            writer.append(&visit)?;
            observer.finished(&visit);
            history.push(visit);
        }
    }
    Ok(history.into_visits())
}
