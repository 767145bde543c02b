//! The loop: [`schedule`] says what to measure next, a worker measures it, the store appends it.

mod forecast;
mod history;
mod omens;
mod orders;
mod refine;
mod schedule;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::forecast::Forecast;
use self::history::History;
pub use self::orders::try_own_kernels;
use self::schedule::{Schedule, Task};
use crate::measure::{Aim, Order};
use crate::model::visit::{Outcome, Purpose, Status, Visit};
use crate::plan::Plan;
use crate::store::Writer;
use crate::worker::{Supervisor, interrupt};

/// Told of the loop's course, only ever between visits.
pub trait Observer {
    fn starting(&mut self, stage: &str, order: &Order, time_left: Duration);
    fn finished(&mut self, visit: &Visit);
}

/// Measures what `stored` lacks of the plan, or until Ctrl-C, and returns every visit.
pub fn run(
    plan: &Plan,
    stored: Vec<Visit>,
    mut supervisor: Supervisor,
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<Vec<Visit>> {
    let _catching = interrupt::Catching::start()?;
    let (mut history, mut forecast) = (History::default(), Forecast::new(plan));
    for visit in stored {
        forecast.learn(&visit);
        history.push(visit);
    }
    let mut stage = None;
    let mut schedule = Schedule::new(plan);
    'sweep: while let Some(batch) = schedule.next_batch(&history) {
        // Where a process's threads and memory land affects its times, so rounds must differ in that too.
        // The first keeps the worker of the trial builds, which has launched none of them.
        if stage.replace(batch.stage.clone()).is_some_and(|last| last != batch.stage) {
            supervisor.retire_worker();
        }
        let mut tasks = batch.tasks.into_iter().peekable();
        while let Some(Task { cell, round, purpose }) = tasks.next() {
            if history.is_closed(&cell) {
                continue;
            }
            let start = Instant::now();
            let outcome = match plan
                .obstacle(&cell)
                .or_else(|| omens::against(plan, &history, &cell))
            {
                Some(reason) => Some(Outcome::Unmeasured(Status::Skipped.because(reason))),
                None => {
                    let aim = if purpose == Purpose::Energy { Aim::Energy } else { Aim::Time };
                    let next = tasks.peek().map(|next| &next.cell);
                    let heir = next
                        .filter(|next| aim == Aim::Time && plan.share_buffers(&cell, next))
                        .cloned();
                    let order = Order { heir, ..orders::order(plan, &history, &cell, round, aim) };
                    let time_left = forecast.time_left(purpose, schedule.refinement_left(&history));
                    observer.starting(&batch.stage, &order, time_left);
                    supervisor.visit(order)?
                }
            };
            let Some(outcome) = outcome.filter(|_| !interrupt::was_pressed()) else { break 'sweep };
            let visit = Visit { cell, round, purpose, took_ns: start.elapsed().into(), outcome };
            writer.append(&visit)?;
            forecast.learn(&visit);
            observer.finished(&visit);
            history.push(visit);
        }
    }
    Ok(history.into_visits())
}
