//! How long the rest of a sweep will take.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use itertools::Itertools;

use super::guess::Guesser;
use super::overtime::Budget;
use super::refine;
use super::schedule::Stage;
use crate::job::Job;
use crate::model::cell::Cell;
use crate::model::visit::{Purpose, Visit};
use crate::plan::Plan;

/// Each setting of a space is a program of its own, and parallel builds yield one this often.
const BUILD_SECONDS: f64 = 0.1;
const ENERGY_SECONDS: f64 = 1.6;
/// An interval is about this share of its figure wide.
const USUAL_WIDTH: f64 = 0.2;
/// The guess weighs as much as this many seconds of experience.
const WEIGHT_OF_GUESS: f64 = 5.0;

/// A cell's next visits take as long as its last; for a cell not yet visited there is a guess,
/// scaled by how the guesses have fared.
pub struct Forecast<'a> {
    cells: HashMap<&'a Cell, Outlook>,
    /// Seconds left in cells that have been visited, and as guessed in the others.
    known_left: f64,
    guessed_left: f64,
    /// Seconds that first visits took, and were guessed to take.
    taken: f64,
    guessed: f64,
    energy_passes_left: usize,
}

struct Outlook {
    visits_left: u32,
    seconds_each: f64,
    /// A cell that has not been visited has the guess at its check here.
    check: Option<f64>,
}

impl<'a> Forecast<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let rounds = plan.measure.rounds;
        let guesser = Guesser::new();
        let mut workers = HashSet::new();
        let mut programs = HashSet::new();
        let mut buffers = HashSet::new();
        let mut outlook = |cell: &'a Cell, job: &'a Job| {
            let inherits_buffers =
                job.buffer_key().is_some_and(|key| !buffers.insert((key, &cell.series.kernel)));
            let (visit, check) =
                guesser.visit(job, plan.measure.quota(rounds - 1), inherits_buffers);
            let starts_worker = workers.insert(cell.series.worker());
            let start = if starts_worker { Guesser::worker(job) } else { 0.0 };
            let launches = job.first_part().launches();
            let new =
                launches.filter(|launch| programs.insert((cell.series.worker(), &launch.program)));
            let loading = new.count() as f64 * Guesser::program(job);
            let seconds_each = start + loading + visit;
            Outlook { visits_left: rounds, seconds_each, check: Some(check) }
        };
        let cells: HashMap<_, _> =
            plan.jobs().map(|(cell, job)| (cell, outlook(cell, job))).collect();
        let has_sensor =
            |job: &Job| matches!(&job.shares[..], [only] if only.device.sensors.energy.is_some());
        let sensed = plan.jobs().filter(|(_, job)| plan.measure.energy && has_sensor(job));
        Self {
            known_left: 0.0,
            guessed_left: cells.values().map(Outlook::seconds_left).sum(),
            taken: WEIGHT_OF_GUESS,
            guessed: WEIGHT_OF_GUESS,
            energy_passes_left: sensed.count(),
            cells,
        }
    }

    /// Returns the time that the whole run should take, and the most that refinement may add.
    pub fn of_plan(plan: &'a Plan) -> (Duration, Duration) {
        let forecast = Self::new(plan);
        let sweep = 1e9 * forecast.guessed_left;
        let rounds = plan.measure.rounds;
        if let Some(cells) = plan.cells_in_spaces() {
            let most = plan.measure.evaluations.map(|most| (most * plan.spaces.len()) as f64);
            let rounds = if plan.measure.is_search() { rounds } else { 1 };
            let each = forecast.guessed_left / f64::from(rounds) / plan.cells.len() as f64;
            let seconds = (each + BUILD_SECONDS) * cells.min(most.unwrap_or(cells));
            let time = Duration::from_secs_f64(seconds.min(u32::MAX.into()));
            return (time.min(plan.measure.budget.unwrap_or(time)), Duration::ZERO);
        }
        let has_rivals = !plan.jobs().map(|(cell, _)| cell.contest()).all_unique();
        let budget = Budget::new(sweep, USUAL_WIDTH);
        let most = if has_rivals { budget.doubts } else { budget.intervals };
        let overtime = if plan.measure.has_overtime() { most } else { 0.0 };
        let refinement = if plan.measure.refine { refine::budget(sweep + overtime) } else { 0.0 };
        let duration = |nanos: f64| Duration::from_nanos(nanos as u64);
        let at_start = Stage::Round { round: 0, rounds };
        (forecast.time_left(at_start, duration(overtime)), duration(refinement))
    }

    /// Returns the time left during this stage. How long a stage after the planned rounds may take is
    /// known only when it begins, and is `granted`.
    pub(super) fn time_left(&self, stage: Stage, granted: Duration) -> Duration {
        let of_rounds = match stage {
            Stage::Round { .. } => self.known_left + self.guessed_left * self.taken / self.guessed,
            _ => 0.0,
        };
        let seconds =
            of_rounds + granted.as_secs_f64() + ENERGY_SECONDS * self.energy_passes_left as f64;
        Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
    }

    pub(super) fn learn(&mut self, Visit { cell, outcome, took_ns, purpose, .. }: &Visit) {
        if *purpose == Purpose::Energy {
            self.energy_passes_left = self.energy_passes_left.saturating_sub(1);
        }
        let Some(outlook) = self.cells.get_mut(cell) else { return };
        let mut seconds = took_ns.as_f64() / 1e9;
        if let Some(check) = outlook.check {
            self.guessed_left -= outlook.seconds_left();
            self.taken += seconds;
            self.guessed += outlook.seconds_each + check;
            seconds *= outlook.seconds_each / (outlook.seconds_each + check);
        } else {
            self.known_left -= outlook.seconds_left();
        }
        *outlook = Outlook {
            visits_left: outcome.as_result().map_or(0, |_| outlook.visits_left.saturating_sub(1)),
            seconds_each: seconds,
            check: None,
        };
        self.known_left += outlook.seconds_left();
    }
}

impl Outlook {
    fn seconds_left(&self) -> f64 {
        f64::from(self.visits_left) * self.seconds_each + self.check.unwrap_or(0.0)
    }
}
