//! Watches what else the machine is doing: the load of other programs, a fixed piece of work, and how
//! far apart its cores are.

use std::collections::VecDeque;
use std::hint::black_box;
use std::time::{Duration, Instant};

use sysinfo::System;

use super::handover::Handover;
use crate::model::units::Nanos;
use crate::model::visit::Conditions;
use crate::{os, stats};

/// Systems count CPU time in ticks, so a shorter time says little of the load.
const INTERVAL: Duration = Duration::from_millis(250);
const BUSY_LOAD: f64 = 0.25;
/// The machine is busy too where the control takes this many times its usual time.
const SLOW_CONTROL: f64 = 1.5;
/// The control copies this many bytes. Like a job, it slows with the clock and with shared caches.
const CONTROL_BYTES: usize = 2 << 20;
const CONTROL_COPIES: usize = 8;
/// Cores may stay apart for only a few visits, so the handover is timed more often than the rest.
const HANDOVER_INTERVAL: Duration = Duration::from_millis(10);
/// A handover takes about five times as long between cores that share no cache, and otherwise varies
/// by half.
const SLOW_HANDOVER: f64 = 2.5;
/// A usual time is the median of this many of the latest readings.
const READINGS_KEPT: usize = 2000;

pub struct Monitor {
    system: Option<System>,
    since: Instant,
    /// This process and its workers had used this much CPU time at `since`.
    own_cpu: Nanos,
    arrays: [Vec<u8>; 2],
    controls: Readings,
    latest: Option<Conditions>,
    handover: Option<Handover>,
    handovers: Readings,
    /// The handover was last timed then.
    handed_over: Instant,
}

#[derive(Default)]
struct Readings(VecDeque<f64>);

impl Readings {
    fn push(&mut self, time: Nanos) {
        if self.0.len() == READINGS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(time.as_f64());
    }

    /// Whether the latest took at least this many times the usual time.
    fn is_slow_by(&self, factor: f64) -> bool {
        let usual = stats::median(self.0.iter().copied());
        self.0.back().zip(usual).is_some_and(|(&latest, usual)| latest >= factor * usual)
    }
}

impl Monitor {
    pub fn new(workers_cpu: Nanos) -> Self {
        let mut system = System::new().ok();
        system.iter_mut().for_each(System::refresh_cpu_usage);
        Self {
            system,
            since: Instant::now(),
            own_cpu: os::process::usage().cpu + workers_cpu,
            arrays: [1, 2].map(|byte| vec![byte; CONTROL_BYTES]),
            controls: Readings::default(),
            latest: None,
            handover: Handover::new(),
            handovers: Readings::default(),
            handed_over: Instant::now(),
        }
    }

    /// Returns the conditions of a visit that has just ended, whose job may be one that `hands_over` data
    /// between the cores. No sample may be under way.
    pub fn read(&mut self, workers_cpu: Nanos, hands_over: bool) -> Option<Conditions> {
        let mut conditions = self.latest_reading(workers_cpu)?;
        // On a busy machine, the handover would have to wait for each core.
        conditions.is_busy = conditions.is_busy || (hands_over && self.are_cores_apart());
        Some(conditions)
    }

    /// Takes a new reading if it is due.
    fn latest_reading(&mut self, workers_cpu: Nanos) -> Option<Conditions> {
        if self.since.elapsed() >= INTERVAL {
            let load = self.load_of_others(workers_cpu);
            let control_ns = self.time_control()?;
            self.controls.push(control_ns);
            self.latest = Some(Conditions {
                control_ns,
                load_percent: (100.0 * load).round() as u8,
                is_busy: load >= BUSY_LOAD || self.controls.is_slow_by(SLOW_CONTROL),
            });
        }
        self.latest
    }

    fn are_cores_apart(&mut self) -> bool {
        if self.handed_over.elapsed() >= HANDOVER_INTERVAL
            && let Some(time) = self.handover.as_mut().and_then(Handover::time)
        {
            self.handovers.push(time);
            self.handed_over = Instant::now();
        }
        self.handovers.is_slow_by(SLOW_HANDOVER)
    }

    /// Returns the share of all processors that others used since the last call.
    fn load_of_others(&mut self, workers_cpu: Nanos) -> f64 {
        let elapsed = Nanos::from(std::mem::replace(&mut self.since, Instant::now()).elapsed());
        let own_cpu = os::process::usage().cpu + workers_cpu;
        let used = own_cpu.as_f64() - std::mem::replace(&mut self.own_cpu, own_cpu).as_f64();
        let Some(system) = &mut self.system else { return 0.0 };
        system.refresh_cpu_usage();
        let capacity = elapsed.as_f64() * system.cpus().len().max(1) as f64;
        (f64::from(system.global_cpu_usage()) / 100.0 - used / capacity).max(0.0)
    }

    /// The fastest copy counts, since the first few only bring the arrays back into the caches.
    fn time_control(&mut self) -> Option<Nanos> {
        let [from, to] = &mut self.arrays;
        let copy = |_| {
            let start = Instant::now();
            black_box(&mut *to).copy_from_slice(black_box(from));
            Nanos::from(start.elapsed())
        };
        (0..CONTROL_COPIES).map(copy).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spell_is_slow_until_it_has_become_the_usual_state() {
        let mut readings = Readings::default();
        let mut count_slow = |nanos, count| {
            let is_slow = |_: &usize| {
                readings.push(Nanos(nanos));
                readings.is_slow_by(SLOW_HANDOVER)
            };
            (0..count).filter(is_slow).count()
        };
        assert_eq!(count_slow(20, 2 * READINGS_KEPT), 0);
        assert_eq!(count_slow(35, 5), 0);
        assert_eq!(count_slow(100, 2 * READINGS_KEPT), READINGS_KEPT / 2 - 1);
        assert_eq!(count_slow(20, 5), 0);
    }
}
