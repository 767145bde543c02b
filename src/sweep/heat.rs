//! The cells of a contest take turns, so that a change in the machine's speed meets them all alike.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use crate::job::Job;
use crate::measure::{Events, Limit, RouteCheck, Turn, should_stop};
use crate::model::cell::Cell;
use crate::model::visit::{Measurement, Quota, Stop};

/// With more cells, a lap would outlast the changes that turns are there to cancel.
pub const MOST_ENTRANTS: usize = 32;
/// A cell stops early once a rival was this many times as fast in each of this many turns.
const CLEAR_LOSS: f64 = 1.5;
const TURNS_TO_LOSE: usize = 3;
/// No verdict rests on event times, so a cell's later visits save the time that those take.
const VISITS_WITH_EVENTS: usize = 3;

/// A visit that is under way.
pub struct Entrant {
    pub cell: Cell,
    pub job: Arc<Job>,
    /// The first turn makes this check.
    pub check: Option<RouteCheck>,
    /// Its screening and its turns have taken this long.
    pub took: Duration,
    /// Earlier visits give this, until the visit has samples of its own.
    usual_page_faults: Option<u64>,
    wants_events: bool,
    measured: Option<Measurement>,
    /// This much of the quota's time is used. The first turn's set-up is not counted.
    spent: Duration,
    turn_medians: Vec<f64>,
    is_done: bool,
}

impl Entrant {
    pub fn new(cell: Cell, job: Arc<Job>, earlier: &[&Measurement]) -> Self {
        Self {
            cell,
            job,
            check: None,
            took: Duration::ZERO,
            usual_page_faults: earlier.last().copied().and_then(usual_page_faults),
            wants_events: earlier.len() < VISITS_WITH_EVENTS,
            measured: None,
            spent: Duration::ZERO,
            turn_medians: Vec::new(),
            is_done: false,
        }
    }
}

fn usual_page_faults(measured: &Measurement) -> Option<u64> {
    measured.samples.page_faults.iter().min().copied()
}

pub struct Heat {
    pub entrants: Vec<Entrant>,
    quota: Quota,
    shares_buffers: bool,
}

impl Heat {
    pub fn new(entrants: Vec<Entrant>, quota: Quota) -> Self {
        let mut keys = entrants.iter().map(|entrant| entrant.job.buffer_key());
        let shares_buffers = matches!(keys.all_equal_value(), Ok(Some(_)));
        Self { entrants, quota, shares_buffers }
    }

    /// Returns who has a turn in the lap. Every other lap runs backwards, which cancels a steady drift.
    pub fn order(&self, lap: usize) -> Vec<usize> {
        let mut order = self.entrants.iter().positions(|entrant| !entrant.is_done).collect_vec();
        if lap % 2 == 1 {
            order.reverse();
        }
        order
    }

    pub fn next_turn(&self, index: usize) -> Turn {
        let entrant = &self.entrants[index];
        let samples = entrant.measured.as_ref().map(|measured| &measured.samples);
        let has_rivals = self.entrants.len() > 1;
        Turn {
            quota: rest_of(self.quota, samples.map_or(0, |samples| samples.len()), entrant.spent),
            limit: has_rivals.then(|| Limit::of_turn(self.quota)),
            is_first: samples.is_none(),
            loses_set_up: entrant.job.stages > 0
                || !(self.shares_buffers || entrant.job.scope.allocates()),
            events: match samples {
                None if entrant.wants_events => Events::Apart,
                Some(samples) if !samples.event_ns.is_empty() => Events::InEverySample,
                _ => Events::None,
            },
            usual_page_faults: entrant.usual_page_faults,
        }
    }

    /// Adds a turn that took `took`, and returns the visit's measurement if that is now complete.
    pub fn record(
        &mut self,
        index: usize,
        turn: Measurement,
        took: Duration,
    ) -> Option<Measurement> {
        // The worker's clock also counts what it does between samples.
        let is_over = self.entrants.len() == 1 || turn.stop == Stop::MaxTime;
        let entrant = &mut self.entrants[index];
        entrant.turn_medians.extend(turn.turn_medians());
        entrant.usual_page_faults = usual_page_faults(&turn);
        let mut measured = match entrant.measured.take() {
            Some(mut measured) => {
                entrant.spent += took;
                measured.append(turn);
                measured
            }
            None => {
                let sampled = turn.samples.total_ns.iter().map(|time| time.0).sum();
                entrant.spent = Duration::from_nanos(sampled);
                turn
            }
        };
        let stop = should_stop(self.quota, &measured.samples.totals(), entrant.spent)
            .or(is_over.then_some(measured.stop))
            .or_else(|| self.is_beaten(index, &measured).then_some(Stop::Beaten));
        let Some(stop) = stop else {
            self.entrants[index].measured = Some(measured);
            return None;
        };
        self.withdraw(index);
        measured.stop = stop;
        Some(measured)
    }

    pub fn withdraw(&mut self, index: usize) {
        self.entrants[index].is_done = true;
    }

    /// A count or a least time that the config asks for is never cut short.
    fn is_beaten(&self, index: usize, measured: &Measurement) -> bool {
        let entrant = &self.entrants[index];
        let Quota::Adaptive { at_least, least_time, .. } = self.quota else { return false };
        let beats_it = |rival: &Entrant| {
            let mut laps = entrant.turn_medians.iter().zip(&rival.turn_medians);
            rival.cell.size == entrant.cell.size
                && laps.len() >= TURNS_TO_LOSE
                && laps.all(|(own, rivals)| *own >= CLEAR_LOSS * rivals)
        };
        measured.samples.len() >= at_least
            && entrant.spent >= least_time
            && self.entrants.iter().any(beats_it)
    }
}

fn rest_of(quota: Quota, samples: usize, spent: Duration) -> Quota {
    match quota {
        Quota::Exactly(count) => Quota::Exactly(count.saturating_sub(samples)),
        Quota::Adaptive { at_least, precision, time, least_time } => Quota::Adaptive {
            at_least: at_least.saturating_sub(samples),
            precision,
            time: time.saturating_sub(spent),
            least_time: least_time.saturating_sub(spent),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{measurement, plan, sample};
    use crate::model::sample::Phase;

    /// Holds a heat whose turns have three samples, of about these many microseconds. It returns who
    /// had each turn, and why each visit stopped.
    fn hold(measure: &str, micros: [u64; 3]) -> (String, Vec<Stop>) {
        let plan = plan(&format!(
            "[measure]\n{measure}\n[[sweep]]\nkernels = 'copy'\nsizes = '1M'\nwork_groups = [16, 32, 64]"
        ));
        let entrants = plan.jobs().map(|(cell, job)| Entrant::new(cell.clone(), job.clone(), &[]));
        let mut heat = Heat::new(entrants.collect(), plan.measure.quota(0));
        let mut turns = String::new();
        let mut stops = vec![Stop::Samples; 3];
        for lap in 0..100 {
            for index in heat.order(lap) {
                turns.push(['a', 'b', 'c'][index]);
                let nanos = micros[index] * (1000 + 200 * (lap as u64 % 3));
                let turn = measurement(sample(&[(Phase::Kernel, nanos)]));
                if let Some(measured) = heat.record(index, turn, Duration::from_nanos(3 * nanos)) {
                    assert_eq!(measured.turns.iter().sum::<usize>(), measured.samples.len());
                    stops[index] = measured.stop;
                }
            }
        }
        (turns, stops)
    }

    #[test]
    fn laps_alternate_in_direction_and_a_count_is_kept_even_by_a_loser() {
        assert_eq!(hold("rounds = 1\nsamples = 12", [100, 100, 900]).0, "abccbaabccba");
    }

    #[test]
    fn a_clear_loser_stops_early_and_close_rivals_go_on() {
        let (turns, stops) = hold("", [1000, 1100, 2000]);
        assert_eq!(stops[2], Stop::Beaten);
        assert_eq!(turns.matches('c').count(), TURNS_TO_LOSE);
        assert!(turns.matches('b').count() > 2 * TURNS_TO_LOSE, "{turns}");
    }
}
