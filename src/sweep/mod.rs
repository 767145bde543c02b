//! The loop: the [`schedule`] says what to measure next, a worker measures it, the store appends it.

mod building;
mod conditions;
mod forecast;
mod giving_up;
mod guess;
mod handover;
mod heat;
mod history;
mod holding;
mod overtime;
mod prediction;
mod refine;
mod schedule;
mod screening;
mod searching;
mod vote;
mod watchdog;

use std::time::Duration;

use anyhow::Result;

pub use self::building::{start_first_builds, try_custom_kernels};
use self::conditions::Monitor;
pub use self::forecast::Forecast;
use self::history::History;
use self::schedule::Schedule;
pub use self::schedule::Stage;
use crate::model::cell::Cell;
use crate::model::visit::{Unmeasured, Visit};
use crate::plan::{Plan, PlannedCell};
use crate::store::RunWriter;
use crate::worker::Supervisor;
use crate::worker::interrupt::{self, Interrupted};

/// It is told of the loop's course, and only ever between turns.
pub trait Observer {
    fn starting(&mut self, stage: Stage, cell: &Cell, time_left: Duration);
    fn finished(&mut self, visit: &Visit);
}

impl Observer for () {
    fn starting(&mut self, _: Stage, _: &Cell, _: Duration) {}

    fn finished(&mut self, _: &Visit) {}
}

struct SweepLoop<'a> {
    plan: &'a Plan,
    schedule: Schedule<'a>,
    history: History,
    forecast: Forecast<'a>,
    monitor: Monitor,
    supervisor: Supervisor,
    writer: &'a mut RunWriter,
    observer: &'a mut dyn Observer,
}

/// Measures what `stored` lacks of the plan or has failed at, or until Ctrl-C, and returns every visit.
pub fn run(
    plan: &Plan,
    stored: Vec<Visit>,
    supervisor: Supervisor,
    writer: &mut RunWriter,
    observer: &mut dyn Observer,
) -> Result<Vec<Visit>> {
    let _catching = interrupt::Catching::start()?;
    let mut sweep = SweepLoop {
        plan,
        schedule: Schedule::new(plan),
        history: History::default(),
        forecast: Forecast::new(plan),
        monitor: Monitor::new(supervisor.workers_cpu),
        supervisor,
        writer,
        observer,
    };
    for visit in stored {
        if visit.is_retried_on_resume() {
            sweep.history.set_aside(visit);
        } else {
            sweep.learn(visit);
        }
    }
    match sweep.run() {
        Err(error) if !error.is::<Interrupted>() => Err(error),
        _ => Ok(sweep.history.into_visits()),
    }
}

/// A cell is not tried if it is impossible, is given up, or would take too long.
fn reason_not_to_try(plan: &Plan, history: &History, planned: &PlannedCell) -> Option<Unmeasured> {
    let cell = &planned.cell;
    match &planned.job {
        Err(impossible) => Some(impossible.clone()),
        Ok(_) if !history.is_new(cell) => None,
        Ok(job) => giving_up::reason(history, cell)
            .or_else(|| prediction::overlong(&plan.measure, history, cell, job)),
    }
}

impl SweepLoop<'_> {
    fn run(&mut self) -> Result<()> {
        let mut last_stage = None;
        while let Some(batch) = self.schedule.next_batch(&self.history) {
            // Where a process's threads and memory land affects its times, so each round has a new
            // one. The first keeps the worker of the trial builds, which has launched none of them.
            if last_stage.is_some_and(|last| last != batch.stage) {
                self.supervisor.retire_worker();
            }
            last_stage = Some(batch.stage);
            for contest in batch.contests {
                self.hold(contest, batch.stage)?;
            }
        }
        Ok(())
    }

    fn learn(&mut self, visit: Visit) {
        self.forecast.learn(&visit);
        self.history.push(visit);
    }
}
