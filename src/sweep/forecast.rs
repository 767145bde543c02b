//! How long the rest of a sweep will take.

use std::collections::HashMap;
use std::time::Duration;

use crate::job::Job;
use crate::model::cell::{Cell, Scope};
use crate::model::visit::{Purpose, Quota, Visit};
use crate::plan::Plan;

/// Bytes of buffer size that a sample gets through in a second, before anything is known.
const GUESSED_ROUTE_SPEED: f64 = 1e9;
const GUESSED_KERNEL_SPEED: f64 = 2e10;
const ENERGY_SECONDS: f64 = 1.6;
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
    is_guess: bool,
}

impl<'a> Forecast<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let outlook = |cell| Outlook {
            visits_left: plan.measure.rounds,
            seconds_each: guess(cell, plan.measure.quota(plan.measure.rounds - 1)),
            is_guess: true,
        };
        let cells: HashMap<_, _> = plan.jobs().map(|(cell, _)| (cell, outlook(cell))).collect();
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

    /// Returns the time left during visits of this purpose. How much overtime or refinement there
    /// may be is known only when it begins, and is `granted`.
    pub fn time_left(&self, purpose: Purpose, granted: Duration) -> Duration {
        let seconds = ENERGY_SECONDS * self.energy_passes_left as f64
            + granted.as_secs_f64()
            + match purpose {
                Purpose::Sweep => self.known_left + self.guessed_left * self.taken / self.guessed,
                Purpose::Refine | Purpose::Experiment | Purpose::Energy => 0.0,
            };
        Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
    }

    pub(super) fn learn(&mut self, Visit { cell, outcome, took_ns, purpose, .. }: &Visit) {
        if *purpose == Purpose::Energy {
            self.energy_passes_left = self.energy_passes_left.saturating_sub(1);
        }
        let Some(outlook) = self.cells.get_mut(cell) else { return };
        let mut seconds = took_ns.as_f64() / 1e9;
        if outlook.is_guess {
            self.guessed_left -= outlook.seconds_left();
            self.taken += seconds;
            self.guessed += outlook.seconds_each;
            // Only a first visit builds and verifies, and it takes the larger share of samples.
            seconds *= 0.6;
        } else {
            self.known_left -= outlook.seconds_left();
        }
        *outlook = Outlook {
            visits_left: outcome.as_result().map_or(0, |_| outlook.visits_left.saturating_sub(1)),
            seconds_each: seconds,
            is_guess: false,
        };
        self.known_left += outlook.seconds_left();
    }
}

impl Outlook {
    fn seconds_left(&self) -> f64 {
        f64::from(self.visits_left) * self.seconds_each
    }
}

fn guess(cell: &Cell, quota: Quota) -> f64 {
    let route = cell.size.as_f64() / GUESSED_ROUTE_SPEED;
    let kernel = f64::from(cell.series.passes) * cell.size.as_f64() / GUESSED_KERNEL_SPEED;
    let (around, sample) = match cell.series.scope {
        Scope::Kernel => (route, kernel),
        _ => (0.0, route + kernel),
    };
    let sampling = match quota {
        Quota::Exactly(count) => count as f64 * sample,
        Quota::Adaptive { at_least, time, least_time, .. } => {
            time.max(least_time).as_secs_f64().max(at_least as f64 * sample)
        }
    };
    around + sample + sampling
}
