//! An energy pass: the job runs over and over, while a thread reads the sensors.
//!
//! Only a window in the middle counts. The job runs on before and after it, so that a counter's steps
//! on both sides lie under load.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::reader::{Progress, Reader, Readings};
use super::{Count, Power, Probes};
use crate::model::energy::{Energy, Gauges};
use crate::model::units::Nanos;
use crate::stats;

/// Clocks and power settle in this time, and a counter shows how often it steps.
const LEAD_IN: Duration = Duration::from_millis(320);
const WINDOW: Duration = Duration::from_secs(1);
const LEAD_OUT: Duration = Duration::from_millis(150);
/// A sensor of watts averages over up to a second, and a GPU takes as long to calm down.
const SETTLING: Duration = Duration::from_secs(1);
const IDLE_NAP: Duration = Duration::from_millis(100);

pub struct Meter {
    probes: Arc<Probes>,
    start: Instant,
    lead_in: Duration,
    progress: Arc<Progress>,
    reader: Option<JoinHandle<Readings>>,
    /// The window starts and ends at the end of a run.
    window_start: Option<Duration>,
    window_end: Option<Duration>,
    runs_in_window: u64,
    time_in_runs: Nanos,
    count: Option<Count>,
    energy: Energy,
}

impl Meter {
    pub fn start(probes: &Arc<Probes>) -> Self {
        let start = Instant::now();
        let progress = Arc::new(Progress::default());
        let reading = probes.power.as_ref().map_err(String::clone).and_then(|sensor| sensor.read());
        let has_sensors = reading.is_ok() || probes.gpu.is_some();
        let reader = has_sensors.then(|| {
            let probes = probes.clone();
            let progress = progress.clone();
            let readings = Readings::default();
            thread::spawn(move || {
                Reader { probes: &probes, progress: &progress, start, readings }.run()
            })
        });
        let lead_in = if let Ok(Power::Watts(_)) = reading { SETTLING } else { LEAD_IN };
        Self {
            probes: probes.clone(),
            start,
            lead_in,
            progress,
            reader,
            window_start: None,
            window_end: None,
            runs_in_window: 0,
            time_in_runs: Nanos(0),
            count: None,
            energy: Energy { lack: reading.err(), ..Energy::default() },
        }
    }

    /// Notes how long a run of the job took, so that the pass can be held against the timed samples.
    pub fn note_run(&mut self, time: Nanos) {
        if self.window_start.is_some() && self.window_end.is_none() {
            self.runs_in_window += 1;
            self.time_in_runs = self.time_in_runs + time;
        }
    }

    /// This must be called after each run of the job.
    pub fn wants_more(&mut self) -> bool {
        if self.reader.is_none() {
            return false;
        }
        let now = self.start.elapsed();
        if let Some(end) = self.window_end {
            return now - end < LEAD_OUT;
        }
        match self.window_start {
            None if now >= self.lead_in => {
                self.count = self.probes.gpu.as_ref().and_then(|gpu| gpu.start_count());
                self.window_start = Some(self.start.elapsed());
                self.progress.is_in_window.store(true, Ordering::Relaxed);
            }
            Some(start) if now - start >= WINDOW => {
                self.window_end = Some(now);
                self.progress.is_in_window.store(false, Ordering::Relaxed);
                self.energy.counters = self.count.take().map(|end| end()).unwrap_or_default();
            }
            _ => {}
        }
        true
    }

    pub fn finish(mut self) -> Energy {
        self.progress.is_over.store(true, Ordering::Relaxed);
        let mut energy = std::mem::take(&mut self.energy);
        let Some(reader) = self.reader.take() else { return energy };
        let Some((start, end)) = self.window_start.zip(self.window_end) else { return energy };
        let Readings { trace, gauges } = reader.join().expect("no thread panics");
        let watts = trace.watts(start..end);
        energy.watts = watts.clone().ok();
        energy.lack = energy.lack.or(watts.err());
        let in_window = gauges.into_iter().filter(|(time, _)| (start..end).contains(time));
        energy.gauges = summary(&in_window.map(|(_, gauges)| gauges).collect_vec());
        energy.run_ns = self.time_in_runs.0.checked_div(self.runs_in_window).map(Nanos);
        energy
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.progress.is_over.store(true, Ordering::Relaxed);
    }
}

/// Reads the power while the device is open and has nothing to do.
pub fn idle_watts(probes: &Arc<Probes>, on_progress: &mut dyn FnMut()) -> Option<f64> {
    probes.power.as_ref().ok()?.read().ok()?;
    let mut meter = Meter::start(probes);
    meter.lead_in = 2 * SETTLING;
    while meter.wants_more() {
        thread::sleep(IDLE_NAP);
        on_progress();
    }
    meter.finish().watts
}

/// Returns the mean of the busy counter, the median clocks, and the highest of the rest.
fn summary(readings: &[Gauges]) -> Gauges {
    let values =
        |value: fn(&Gauges) -> Option<f64>| readings.iter().filter_map(value).collect_vec();
    let busy = values(|gauges| gauges.busy_percent);
    Gauges {
        busy_percent: (!busy.is_empty()).then(|| busy.iter().sum::<f64>() / busy.len() as f64),
        clock_mhz: stats::median(values(|gauges| gauges.clock_mhz)),
        memory_clock_mhz: stats::median(values(|gauges| gauges.memory_clock_mhz)),
        temperature_c: values(|gauges| gauges.temperature_c).into_iter().reduce(f64::max),
        device_memory: readings.iter().filter_map(|gauges| gauges.device_memory).max(),
        pcie_link: readings.iter().filter_map(|gauges| gauges.pcie_link.clone()).max(),
    }
}
