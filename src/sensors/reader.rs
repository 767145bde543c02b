//! The thread that reads the sensors during an energy pass.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::trace::Trace;
use super::{PowerSensor, Probes};
use crate::model::energy::Gauges;

const POWER_INTERVAL: Duration = Duration::from_millis(4);
const GAUGE_INTERVAL: Duration = Duration::from_millis(100);
/// Where readings slow the job, these hold within the window.
const RARE_POWER_INTERVAL: Duration = Duration::from_millis(100);
const RARE_GAUGE_INTERVAL: Duration = Duration::from_millis(400);

/// How far the job's thread has come.
#[derive(Default)]
pub struct Progress {
    pub is_in_window: AtomicBool,
    pub is_over: AtomicBool,
}

#[derive(Default)]
pub struct Readings {
    pub trace: Trace,
    pub gauges: Vec<(Duration, Gauges)>,
}

pub struct Reader<'a> {
    pub probes: &'a Probes,
    pub progress: &'a Progress,
    pub start: Instant,
    pub readings: Readings,
}

impl Reader<'_> {
    pub fn run(mut self) -> Readings {
        let intrusive = self.probes.power.as_deref().ok().filter(|sensor| sensor.slows_the_job());
        while !self.is_over() {
            if let Some(sensor) = intrusive
                && self.is_in_window()
            {
                self.read_rarely(sensor);
            }
            self.read_power();
            self.read_gauges_every(GAUGE_INTERVAL);
            thread::sleep(POWER_INTERVAL);
        }
        self.readings
    }

    /// Returns once the window is over.
    fn read_rarely(&mut self, sensor: &dyn PowerSensor) {
        let pause = self.readings.trace.pause();
        if let Some((step, period)) = pause {
            thread::sleep((step + period / 2).saturating_sub(self.start.elapsed()));
            let reading = sensor.read();
            if self.start.elapsed() < step + period {
                self.readings.trace.add_during_pause(step, reading);
            }
        }
        let mut last_read = Instant::now();
        while self.is_in_window() && !self.is_over() {
            if pause.is_none() && last_read.elapsed() >= RARE_POWER_INTERVAL {
                last_read = Instant::now();
                self.read_power();
            }
            self.read_gauges_every(RARE_GAUGE_INTERVAL);
            thread::sleep(POWER_INTERVAL);
        }
    }

    fn read_power(&mut self) {
        if let Ok(sensor) = &self.probes.power {
            let reading = sensor.read();
            self.readings.trace.add(self.start.elapsed(), reading);
        }
    }

    fn read_gauges_every(&mut self, interval: Duration) {
        let now = self.start.elapsed();
        let is_due = self.readings.gauges.last().is_none_or(|(then, _)| now - *then >= interval);
        if is_due && let Some(gpu) = &self.probes.gpu {
            self.readings.gauges.push((now, gpu.gauges()));
        }
    }

    fn is_in_window(&self) -> bool {
        self.progress.is_in_window.load(Ordering::Relaxed)
    }

    fn is_over(&self) -> bool {
        self.progress.is_over.load(Ordering::Relaxed)
    }
}
