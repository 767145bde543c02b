//! Holds one contest: admits its cells, gives them their turns, and stores each visit as it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::heat::{Entrant, Heat, MOST_ENTRANTS};
use super::schedule::{Contest, Stage};
use super::screening::{self, Clearance, variant_key};
use super::{SweepLoop, reason_not_to_try, watchdog};
use crate::job::Job;
use crate::measure::{RouteCheck, Turn};
use crate::model::cell::{Cell, Series};
use crate::model::units::Bytes;
use crate::model::visit::{Measurement, Purpose, Quota, Status, Unmeasured, Visit, VisitKey};
use crate::plan::{Plan, PlannedCell};
use crate::worker::{Attempt, interrupt};

/// Each size has what screening has said of its variants here.
type Clearances = HashMap<Bytes, HashMap<Series, Clearance>>;

impl SweepLoop<'_> {
    /// All trials and screening come before the first turn, since they free the buffers that rivals
    /// share.
    pub(super) fn hold(&mut self, contest: Contest, stage: Stage) -> Result<()> {
        let mut clearances = Clearances::new();
        let mut entrants = Vec::new();
        for planned in contest.cells {
            if self.history.is_closed(&planned.cell) {
                continue;
            }
            let start = Instant::now();
            self.announce(stage, contest.key, &planned.cell);
            match self.admit(&planned, &mut clearances)? {
                Ok(mut entrant) => {
                    entrant.took = start.elapsed();
                    entrants.push(entrant);
                }
                Err(why) => self.store(planned.cell, contest.key, start.elapsed(), Err(why))?,
            }
        }
        let (_, round) = contest.key;
        let quota = self.plan.measure.quota(round);
        let heats = entrants.len().div_ceil(MOST_ENTRANTS).max(1);
        let per_heat = entrants.len().div_ceil(heats).max(1);
        for entrants in &entrants.into_iter().chunks(per_heat) {
            self.take_turns(Heat::new(entrants.collect(), quota), contest.key, stage)?;
        }
        Ok(())
    }

    fn admit(&mut self, planned: &PlannedCell, clearances: &mut Clearances) -> Attempt<Entrant> {
        let Self { plan, history, supervisor, .. } = self;
        if let Some(why) = reason_not_to_try(plan, history, planned) {
            return Ok(Err(why));
        }
        let cell = &planned.cell;
        let job = planned.job.as_ref().expect("a cell without a job is not tried");
        let earlier = history.of(cell).filter_map(|visit| visit.outcome.as_result().ok()).last();
        let mut entrant = Entrant::new(cell.clone(), job.clone(), earlier);
        if earlier.is_some() {
            return Ok(Ok(entrant));
        }

        let time = |trial: &Cell, job: &Arc<Job>| {
            in_fitting_groups(plan, trial, &mut job.clone(), |job| {
                supervisor.time(job, Turn::whole(Quota::Exactly(1)), None)
            })
        };
        if let Some(hazard) = watchdog::try_out(plan, history, cell, job, time)? {
            return Ok(Err(hazard));
        }
        let mut against = None;
        if job.screening.is_some() {
            let variant = variant_key(cell);
            let known = clearances.entry(cell.size).or_default();
            if !known.contains_key(&variant) {
                *known = screening::screen(plan, history, supervisor, cell)?;
            }
            match &known[&variant] {
                Ok(launch) => against = launch.clone(),
                Err(why) => return Ok(Err(why.clone())),
            }
        }
        entrant.check = (!job.is_covered_by_screening()).then_some(RouteCheck { against });
        Ok(Ok(entrant))
    }

    fn take_turns(&mut self, mut heat: Heat, key: VisitKey, stage: Stage) -> Result<()> {
        for lap in 0.. {
            let order = heat.order(lap);
            if order.is_empty() {
                break;
            }
            for index in order {
                let turn = heat.next_turn(index);
                if turn.is_first {
                    self.announce(stage, key, &heat.entrants[index].cell);
                }
                let start = Instant::now();
                let result = self.take_turn(&mut heat.entrants[index], turn, key)?;
                let took = start.elapsed();
                heat.entrants[index].took += took;
                let outcome = result.map(|measured| heat.record(index, measured, took));
                if let Some(outcome) = outcome.transpose() {
                    heat.withdraw(index);
                    let entrant = &heat.entrants[index];
                    self.store(entrant.cell.clone(), key, entrant.took, outcome)?;
                }
            }
        }
        Ok(())
    }

    fn take_turn(
        &mut self,
        entrant: &mut Entrant,
        turn: Turn,
        (purpose, _): VisitKey,
    ) -> Attempt<Measurement> {
        let check = entrant.check.take();
        in_fitting_groups(self.plan, &entrant.cell, &mut entrant.job, |job| match purpose {
            Purpose::Energy => self.supervisor.read_sensors(job),
            _ => self.supervisor.time(job, turn, check.clone()),
        })
    }

    fn announce(&mut self, stage: Stage, (purpose, _): VisitKey, cell: &Cell) {
        let time_left = self.forecast.time_left(purpose, self.schedule.time_granted());
        self.observer.starting(stage, cell, time_left);
    }

    fn store(
        &mut self,
        cell: Cell,
        (purpose, round): VisitKey,
        took: Duration,
        mut outcome: Result<Measurement, Unmeasured>,
    ) -> Result<()> {
        interrupt::check()?;
        if let Ok(measured) = &mut outcome {
            measured.conditions = self.monitor.read(self.supervisor.workers_cpu);
        }
        let visit = Visit { cell, round, purpose, took_ns: took.into(), outcome: outcome.into() };
        self.writer.append(&visit)?;
        self.observer.finished(&visit);
        self.learn(visit);
        Ok(())
    }
}

/// Where the driver refuses the work groups that a kernel chose, `job` gets smaller ones.
fn in_fitting_groups(
    plan: &Plan,
    cell: &Cell,
    job: &mut Arc<Job>,
    mut measure: impl FnMut(&Arc<Job>) -> Attempt<Measurement>,
) -> Attempt<Measurement> {
    loop {
        let result = measure(job)?;
        let is_refused = result.as_ref().is_err_and(|why| why.status == Status::Refused);
        match is_refused.then(|| plan.with_smaller_groups(cell, job)).flatten() {
            Some(smaller) => *job = smaller,
            None => return Ok(result),
        }
    }
}
