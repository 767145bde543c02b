//! An energy pass: the job runs over and over, while a thread reads the sensors.
//!
//! Counters move in steps (NVML's every 100 ms), so a difference of two readings can be a step off.
//! The thread notes when each step comes, and the energy at the pass's start and end is interpolated
//! between those moments. The job runs on before and after, so that both lie under load.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{Count, Power, Probes};
use crate::model::energy::{Energy, Gauges};
use crate::stats;

/// Clocks and power settle in this time, and a counter makes its first step.
const LEAD_IN: Duration = Duration::from_millis(300);
const WINDOW: Duration = Duration::from_secs(1);
const LEAD_OUT: Duration = Duration::from_millis(150);
const POWER_INTERVAL: Duration = Duration::from_millis(4);
const GAUGE_INTERVAL: Duration = Duration::from_millis(100);
/// A sensor of watts averages over up to a second, and a GPU takes as long to calm down.
const SETTLING: Duration = Duration::from_secs(1);

/// Joules against time, from either kind of sensor.
#[derive(Default)]
pub struct Trace {
    points: Vec<(Duration, f64)>,
    latest: Option<(Duration, Power)>,
    fault: Option<String>,
}

impl Trace {
    pub fn add(&mut self, now: Duration, reading: Result<Power, String>) {
        let power = match reading {
            Ok(power) => power,
            Err(fault) => {
                self.fault = Some(fault);
                return;
            }
        };
        match (self.latest.replace((now, power)), power) {
            (Some((_, Power::Joules(before))), Power::Joules(joules)) if joules < before => {
                self.fault = Some("the energy counter ran backwards".into())
            }
            (Some((then, Power::Joules(before))), Power::Joules(joules)) if joules > before => {
                self.points.push(((then + now) / 2, joules))
            }
            (Some((then, Power::Watts(before))), Power::Watts(watts)) => {
                let so_far = self.points.last().map_or(0.0, |point| point.1);
                self.points.push((
                    now,
                    so_far + f64::midpoint(before, watts) * (now - then).as_secs_f64(),
                ));
            }
            _ => {}
        }
    }

    /// Returns the mean over as much of `window` as the counter's steps cover.
    pub fn watts(&self, window: Range<Duration>) -> Result<f64, String> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let lack = "the energy sensor does not move, or too rarely; in a virtual machine it may be a dummy";
        self.mean_watts(window).filter(|&watts| watts > 0.0).ok_or_else(|| lack.into())
    }

    fn mean_watts(&self, window: Range<Duration>) -> Option<f64> {
        let start = window.start.max(self.points.first()?.0);
        let end = window.end.min(self.points.last()?.0);
        let covered = end.checked_sub(start)?;
        if covered < (window.end - window.start) / 2 {
            return None;
        }
        Some((self.joules_at(end)? - self.joules_at(start)?) / covered.as_secs_f64())
    }

    fn joules_at(&self, time: Duration) -> Option<f64> {
        let mut steps = self.points.iter().copied().tuple_windows();
        let ((start, before), (end, after)) = steps.find(|&(_, (end, _))| end >= time)?;
        Some(before + (after - before) * (time - start).div_duration_f64(end - start))
    }
}

type Readings = (Trace, Vec<(Duration, Gauges)>);

pub struct Meter {
    probes: Arc<Probes>,
    start: Instant,
    lead_in: Duration,
    is_over: Arc<AtomicBool>,
    reader: Option<JoinHandle<Readings>>,
    /// The window starts and ends at the end of a run.
    window_start: Option<Duration>,
    window_end: Option<Duration>,
    count: Option<Count>,

    energy: Energy,
}

impl Meter {
    pub fn start(probes: &Arc<Probes>) -> Self {
        let start = Instant::now();
        let is_over = Arc::new(AtomicBool::new(false));
        let reading = probes.power.as_ref().map_err(String::clone).and_then(|sensor| sensor.read());
        let has_sensors = reading.is_ok() || probes.gpu.is_some();
        let reader = has_sensors.then(|| {
            let probes = probes.clone();
            let is_over = is_over.clone();
            thread::spawn(move || read_until(&is_over, &probes, start))
        });
        let lead_in = if let Ok(Power::Watts(_)) = reading { SETTLING } else { LEAD_IN };
        let energy = Energy { lack: reading.err(), ..Energy::default() };
        Self {
            probes: probes.clone(),
            start,
            lead_in,
            is_over,
            reader,
            window_start: None,
            window_end: None,
            count: None,

            energy,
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
            }
            Some(start) if now - start >= WINDOW => {
                self.window_end = Some(now);
                self.energy.counters = self.count.take().map(|end| end()).unwrap_or_default();
            }
            _ => {}
        }
        true
    }

    pub fn finish(mut self) -> Energy {
        self.is_over.store(true, Ordering::Relaxed);
        let mut energy = std::mem::take(&mut self.energy);
        let Some(reader) = self.reader.take() else { return energy };
        let Some((start, end)) = self.window_start.zip(self.window_end) else { return energy };
        let (trace, gauges) = reader.join().expect("no thread panics");
        let watts = trace.watts(start..end);
        energy.watts = watts.clone().ok();
        energy.lack = energy.lack.or(watts.err());
        energy.gauges = summary(
            &gauges
                .into_iter()
                .filter(|(time, _)| (start..end).contains(time))
                .map(|(_, gauges)| gauges)
                .collect_vec(),
        );
        energy
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

/// Reads the power while the device is open and has nothing to do.
pub fn idle_watts(probes: &Arc<Probes>, on_progress: &mut dyn FnMut()) -> Option<f64> {
    probes.power.as_ref().ok()?.read().ok()?;
    let mut meter = Meter::start(probes);
    meter.lead_in = 2 * SETTLING;
    while meter.wants_more() {
        thread::sleep(GAUGE_INTERVAL);
        on_progress();
    }
    meter.finish().watts
}

fn read_until(is_over: &AtomicBool, probes: &Probes, start: Instant) -> Readings {
    let mut trace = Trace::default();
    let mut gauges = Vec::<(Duration, Gauges)>::new();
    while !is_over.load(Ordering::Relaxed) {
        if let Ok(sensor) = &probes.power {
            let reading = sensor.read();
            trace.add(start.elapsed(), reading);
        }
        let is_due =
            gauges.last().is_none_or(|(then, _)| start.elapsed() - *then >= GAUGE_INTERVAL);
        if is_due && let Some(gpu) = &probes.gpu {
            gauges.push((start.elapsed(), gpu.gauges()));
        }
        thread::sleep(POWER_INTERVAL);
    }
    (trace, gauges)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn watts_of(sensor: impl Fn(f64) -> Result<Power, String>) -> Result<f64, String> {
        let mut trace = Trace::default();
        (0..400)
            .map(|tick| Duration::from_millis(4 * tick))
            .for_each(|now| trace.add(now, sensor(now.as_secs_f64())));
        trace.watts(Duration::from_millis(310)..Duration::from_millis(1390))
    }

    #[test]
    fn a_counter_that_moves_in_steps_is_read_far_more_finely_than_a_step() {
        // Two plain readings at the window's ends would give 278 W.
        let stepping =
            watts_of(|seconds| Ok(Power::Joules(5e6 + 300.0 * (seconds * 10.0).floor() / 10.0)));
        assert!((stepping.unwrap() - 300.0).abs() < 1.5);
        assert!(
            (watts_of(|seconds| Ok(Power::Watts(100.0 * seconds))).unwrap() - 85.0).abs() < 0.01
        );
    }

    #[test]
    fn a_sensor_that_fails_resets_or_reads_zero_gives_no_figure() {
        assert_eq!(
            watts_of(|seconds| if seconds < 1.0 {
                Ok(Power::Joules(seconds))
            } else {
                Err("gone".into())
            }),
            Err("gone".into())
        );
        assert!(watts_of(|seconds| Ok(Power::Joules(seconds.fract()))).is_err());
        assert!(watts_of(|_| Ok(Power::Watts(0.0))).is_err());
    }
}
