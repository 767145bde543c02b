//! The loop: the [`schedule`] says what to measure next, a worker measures it, the store appends it.

mod forecast;
mod giving_up;
mod history;
mod prediction;
mod refine;
mod schedule;
mod screening;
mod trial_builds;
mod vote;
mod watchdog;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::forecast::Forecast;
use self::history::History;
pub use self::schedule::Stage;
use self::schedule::{Contest, Schedule};
use self::screening::{Clearance, variant_key};
pub use self::trial_builds::try_custom_kernels;
use crate::job::Job;
use crate::measure::RouteCheck;
use crate::model::cell::{Cell, Series};
use crate::model::visit::{Measurement, Purpose, Quota, Status, Unmeasured, Visit, VisitKey};
use crate::plan::{Plan, PlannedCell};
use crate::store::RunWriter;
use crate::worker::interrupt::{self, Interrupted};
use crate::worker::{Attempt, Supervisor};

/// It is told of the loop's course, and only ever between visits.
pub trait Observer {
    fn starting(&mut self, stage: Stage, cell: &Cell, time_left: Duration);
    fn finished(&mut self, visit: &Visit);
}

struct SweepLoop<'a> {
    plan: &'a Plan,
    schedule: Schedule<'a>,
    history: History,
    forecast: Forecast<'a>,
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

/// Where the driver refuses the work groups that a kernel chose, smaller ones are tried.
fn in_fitting_groups(
    plan: &Plan,
    cell: &Cell,
    job: &Arc<Job>,
    mut measure: impl FnMut(&Arc<Job>) -> Attempt<Measurement>,
) -> Attempt<Measurement> {
    let mut job = job.clone();
    loop {
        let result = measure(&job)?;
        let is_refused = result.as_ref().is_err_and(|why| why.status == Status::Refused);
        match is_refused.then(|| plan.with_smaller_groups(cell, &job)).flatten() {
            Some(smaller) => job = smaller,
            None => return Ok(result),
        }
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

    fn hold(&mut self, contest: Contest, stage: Stage) -> Result<()> {
        let (purpose, round) = contest.key;
        let mut clearances = HashMap::new();
        let mut hazards = self.try_out(&contest)?;
        for planned in contest.cells {
            if self.history.is_closed(&planned.cell) {
                continue;
            }
            let start = Instant::now();
            let hazard = hazards.remove(&planned.cell);
            let result =
                match hazard.or_else(|| reason_not_to_try(self.plan, &self.history, &planned)) {
                    Some(why) => Err(why),
                    None => {
                        let refinement_left = self.schedule.refinement_left(&self.history);
                        let time_left = self.forecast.time_left(purpose, refinement_left);
                        self.observer.starting(stage, &planned.cell, time_left);
                        self.visit(&planned, contest.key, &mut clearances)?
                    }
                };
            interrupt::check()?;
            let took_ns = start.elapsed().into();
            let visit =
                Visit { cell: planned.cell, round, purpose, took_ns, outcome: result.into() };
            self.writer.append(&visit)?;
            self.observer.finished(&visit);
            self.learn(visit);
        }
        Ok(())
    }

    /// Returns the cells whose launch could trip a watchdog. All trials come before the first visit,
    /// since one would free the buffers that rivals share.
    fn try_out(&mut self, contest: &Contest) -> Result<HashMap<Cell, Unmeasured>> {
        let Self { plan, history, supervisor, .. } = self;
        let mut hazards = HashMap::new();
        for planned in contest.cells.iter().filter(|planned| history.is_new(&planned.cell)) {
            let PlannedCell { cell, job: Ok(job) } = planned else { continue };
            if reason_not_to_try(plan, history, planned).is_some() {
                continue;
            }
            let time = |trial: &Cell, job: &Arc<Job>| {
                in_fitting_groups(plan, trial, job, |job| {
                    supervisor.time(job, Quota::Exactly(1), None)
                })
            };
            if let Some(why) = watchdog::try_out(plan, history, cell, job, time)? {
                hazards.insert(cell.clone(), why);
            }
        }
        Ok(hazards)
    }

    /// `clearances` holds what screening has said so far of the contest's variants.
    fn visit(
        &mut self,
        planned: &PlannedCell,
        (purpose, round): VisitKey,
        clearances: &mut HashMap<Series, Clearance>,
    ) -> Attempt<Measurement> {
        let cell = &planned.cell;
        let job = match &planned.job {
            Ok(job) => job,
            Err(impossible) => return Ok(Err(impossible.clone())),
        };
        if purpose == Purpose::Energy {
            return in_fitting_groups(self.plan, cell, job, |job| {
                self.supervisor.read_sensors(job)
            });
        }
        let is_new = self.history.is_new(cell);
        let mut against = None;
        if is_new && job.screening.is_some() {
            let variant = variant_key(cell);
            if !clearances.contains_key(&variant) {
                *clearances =
                    screening::screen(self.plan, &self.history, &mut self.supervisor, cell)?;
            }
            match &clearances[&variant] {
                Ok(launch) => against = launch.clone(),
                Err(why) => return Ok(Err(why.clone())),
            }
        }
        let needs_check = is_new && !job.is_covered_by_screening();
        let check = needs_check.then_some(RouteCheck { against });
        let quota = self.plan.measure.quota(round);
        in_fitting_groups(self.plan, cell, job, |job| {
            self.supervisor.time(job, quota, check.clone())
        })
    }

    fn learn(&mut self, visit: Visit) {
        self.forecast.learn(&visit);
        self.history.push(visit);
    }
}
