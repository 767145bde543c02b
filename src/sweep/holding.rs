//! Holds one contest: admits its cells, gives them their turns, and stores their visits.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::heat::{Entrant, Heat, MOST_ENTRANTS};
use super::schedule::{Contest, Stage};
use super::screening::{self, Clearance, variant_key};
use super::{SweepLoop, building, handover, reason_not_to_try, watchdog};
use crate::grouping::even_chunks;
use crate::job::Job;
use crate::measure::{RouteCheck, Turn};
use crate::model::cell::{Cell, Series};
use crate::model::size::Size;
use crate::model::visit::{Measurement, Purpose, Quota, Status, Unmeasured, Visit, VisitKey};
use crate::plan::{Plan, PlannedCell};
use crate::worker::{Attempt, interrupt};

/// Each size has what screening has said of its variants here.
type Clearances = HashMap<Size, HashMap<Series, Clearance>>;

/// A contest's cells end in any order, and are stored in the plan's, which the report follows.
struct Sitting {
    stage: Stage,
    key: VisitKey,
    /// These are not stored yet.
    waiting: VecDeque<Cell>,
    ended: HashMap<Cell, Visit>,
}

impl SweepLoop<'_> {
    pub(super) fn hold(&mut self, contest: Contest, stage: Stage) -> Result<()> {
        let mut cells = contest.cells;
        cells.retain(|planned| !self.history.is_closed(&planned.cell));
        let waiting = cells.iter().map(|planned| planned.cell.clone()).collect();
        let mut sitting = Sitting { stage, key: contest.key, waiting, ended: HashMap::new() };
        let result = self.visit_all(cells, &mut sitting);
        // Ctrl-C loses only the visits that are under way.
        sitting.waiting.retain(|cell| sitting.ended.contains_key(cell));
        self.store_ended(&mut sitting).and(result)
    }

    /// All trials and screening come before the first turn, since they free the buffers that rivals
    /// share.
    fn visit_all(&mut self, cells: Vec<PlannedCell>, sitting: &mut Sitting) -> Result<()> {
        let mut clearances = Clearances::new();
        let mut entrants = Vec::new();
        if !sitting.stage.keeps_builders() {
            building::start(self.plan, &self.history, &mut self.supervisor, &cells)?;
        }
        for planned in &cells {
            let start = Instant::now();
            self.announce(sitting, &planned.cell);
            match self.admit(planned, &cells, &mut clearances)? {
                Ok(mut entrant) => {
                    entrant.took = start.elapsed();
                    entrants.push(entrant);
                }
                Err(why) => {
                    self.end_visit(sitting, planned.cell.clone(), start.elapsed(), Err(why))?;
                }
            }
        }
        let (_, round) = sitting.key;
        let quota = sitting.stage.quota(&self.plan.measure, round);
        for entrants in even_chunks(entrants, MOST_ENTRANTS) {
            self.take_turns(Heat::new(entrants, quota), sitting)?;
        }
        Ok(())
    }

    fn admit(
        &mut self,
        planned: &PlannedCell,
        contest: &[PlannedCell],
        clearances: &mut Clearances,
    ) -> Attempt<Entrant> {
        let Self { plan, history, supervisor, .. } = self;
        if let Some(why) = reason_not_to_try(plan, history, planned) {
            return Ok(Err(why));
        }
        let cell = &planned.cell;
        let job = planned.job.as_ref().expect("a cell without a job is not tried");
        let earlier =
            history.of(cell).filter_map(|visit| visit.outcome.as_result().ok()).collect_vec();
        let mut entrant = Entrant::new(cell.clone(), job.clone(), &earlier);
        if !earlier.is_empty() {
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
                *known = screening::screen(plan, history, supervisor, planned, contest)?;
            }
            match &known[&variant] {
                Ok(launch) => against = launch.clone(),
                Err(why) => return Ok(Err(why.clone())),
            }
        }
        entrant.check = (!job.is_covered_by_screening()).then_some(RouteCheck { against });
        Ok(Ok(entrant))
    }

    fn take_turns(&mut self, mut heat: Heat, sitting: &mut Sitting) -> Result<()> {
        for lap in 0.. {
            let order = heat.order(lap);
            if order.is_empty() {
                break;
            }
            for index in order {
                let turn = heat.next_turn(index);
                if turn.is_first {
                    self.announce(sitting, &heat.entrants[index].cell);
                }
                let start = Instant::now();
                let result = self.take_turn(&mut heat.entrants[index], turn, sitting.key)?;
                let took = start.elapsed();
                heat.entrants[index].took += took;
                let outcome = result.map(|measured| heat.record(index, measured, took));
                if let Some(outcome) = outcome.transpose() {
                    heat.withdraw(index);
                    let entrant = &heat.entrants[index];
                    self.end_visit(sitting, entrant.cell.clone(), entrant.took, outcome)?;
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

    fn announce(&mut self, sitting: &Sitting, cell: &Cell) {
        let time_left = self.forecast.time_left(sitting.stage, self.schedule.time_granted());
        self.observer.starting(sitting.stage, cell, time_left);
    }

    fn end_visit(
        &mut self,
        sitting: &mut Sitting,
        cell: Cell,
        took: Duration,
        mut outcome: Result<Measurement, Unmeasured>,
    ) -> Result<()> {
        interrupt::check()?;
        if let Ok(measured) = &mut outcome {
            let device = self.plan.devices.iter().find(|device| device.label == cell.series.device);
            let hands_over = device.is_some_and(|device| handover::slows(device, measured.work));
            measured.conditions = self.monitor.read(self.supervisor.workers_cpu, hands_over);
        }
        let (purpose, round) = sitting.key;
        let visit = Visit { cell, round, purpose, took_ns: took.into(), outcome: outcome.into() };
        self.observer.finished(&visit);
        sitting.ended.insert(visit.cell.clone(), visit);
        self.store_ended(sitting)
    }

    fn store_ended(&mut self, sitting: &mut Sitting) -> Result<()> {
        while let Some(visit) = sitting.waiting.front().and_then(|cell| sitting.ended.remove(cell))
        {
            sitting.waiting.pop_front();
            self.writer.append(&visit)?;
            self.learn(visit);
        }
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
