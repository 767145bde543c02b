//! Watches what else the machine is doing: the load of other programs, and a fixed piece of work.

use std::hint::black_box;
use std::time::{Duration, Instant};

use sysinfo::System;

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

pub struct Monitor {
    system: Option<System>,
    since: Instant,
    /// This process and its workers had used this much CPU time at `since`.
    own_cpu: Nanos,
    arrays: [Vec<u8>; 2],
    controls: Vec<f64>,
    latest: Option<Conditions>,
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
            controls: Vec::new(),
            latest: None,
        }
    }

    /// Returns the latest reading, and takes a new one if it is due. No sample may be under way.
    pub fn read(&mut self, workers_cpu: Nanos) -> Option<Conditions> {
        if self.since.elapsed() >= INTERVAL {
            let load = self.load_of_others(workers_cpu);
            let control = self.time_control()?;
            self.controls.push(control);
            let usual = stats::median(self.controls.iter().copied())?;
            self.latest = Some(Conditions {
                control_ns: Nanos::from_f64(control),
                load_percent: (100.0 * load).round() as u8,
                is_busy: load >= BUSY_LOAD || control >= SLOW_CONTROL * usual,
            });
        }
        self.latest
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
    fn time_control(&mut self) -> Option<f64> {
        let [from, to] = &mut self.arrays;
        let copy = |_| {
            let start = Instant::now();
            black_box(&mut *to).copy_from_slice(black_box(from));
            Nanos::from(start.elapsed()).as_f64()
        };
        (0..CONTROL_COPIES).map(copy).reduce(f64::min)
    }
}
