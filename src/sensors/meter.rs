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

/// For clocks and power to settle, and for a counter's first step.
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
        let Ok(power) = reading.map_err(|fault| self.fault = Some(fault)) else { return };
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

    /// Over as much of `window` as the counter's steps cover.
    pub fn watts(&self, window: Range<Duration>) -> Result<f64, String> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let at = |time: Duration| {
            let (a, b) = self
                .points
                .iter()
                .tuple_windows()
                .find(|(_, next): &(_, &(Duration, f64))| next.0 >= time)?;
            Some(a.1 + (b.1 - a.1) * (time - a.0).div_duration_f64(b.0 - a.0))
        };
        let watts = || {
            let (start, end) =
                (window.start.max(self.points.first()?.0), window.end.min(self.points.last()?.0));
            (end.checked_sub(start)? >= (window.end - window.start) / 2).then_some(())?;
            Some((at(end)? - at(start)?) / (end - start).as_secs_f64()).filter(|&watts| watts > 0.0)
        };
        watts().ok_or_else(|| "the energy sensor does not move, or too rarely; in a virtual machine it may be a dummy".into())
    }
}

type Readings = (Trace, Vec<(Duration, Gauges)>);

pub struct Meter {
    probes: Arc<Probes>,
    start: Instant,
    lead_in: Duration,
    is_over: Arc<AtomicBool>,
    reader: Option<JoinHandle<Readings>>,
    /// Its start and its end, each at the end of a run.
    window: [Option<Duration>; 2],
    count: Option<Count>,

    energy: Energy,
}

impl Meter {
    pub fn start(probes: &Arc<Probes>) -> Self {
        let (start, is_over) = (Instant::now(), Arc::new(AtomicBool::new(false)));
        let reading = probes.power.as_ref().map_err(String::clone).and_then(|sensor| sensor.read());
        let has_sensors = reading.is_ok() || probes.gpu.is_some();
        let reader = has_sensors.then(|| {
            let (probes, is_over) = (probes.clone(), is_over.clone());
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
            window: [None; 2],
            count: None,

            energy,
        }
    }

    /// To be called after each run of the job.
    pub fn wants_more(&mut self) -> bool {
        let now = self.start.elapsed();
        match self.window {
            _ if self.reader.is_none() => return false,
            [None, _] if now >= self.lead_in => {
                self.count = self.probes.gpu.as_ref().and_then(|gpu| gpu.start_count());
                self.window[0] = Some(self.start.elapsed());
            }
            [None, _] => {}
            [Some(start), None] if now - start >= WINDOW => {
                self.window[1] = Some(now);
                self.energy.counters = self.count.take().map(|end| end()).unwrap_or_default();
            }
            [_, None] => {}
            [_, Some(end)] => return now - end < LEAD_OUT,
        }
        true
    }

    pub fn finish(mut self) -> Energy {
        self.is_over.store(true, Ordering::Relaxed);
        let mut energy = std::mem::take(&mut self.energy);
        let (Some(reader), [Some(start), Some(end)]) = (self.reader.take(), self.window) else {
            return energy;
        };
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

/// With the device open and nothing to do.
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
    let (mut trace, mut gauges) = (Trace::default(), Vec::<(Duration, Gauges)>::new());
    while !is_over.load(Ordering::Relaxed) {
        if let Ok(sensor) = &probes.power {
            let reading = sensor.read();
            trace.add(start.elapsed(), reading);
        }
        let is_due =
            gauges.last().is_none_or(|(then, _)| start.elapsed() - *then >= GAUGE_INTERVAL);
        gauges.extend(
            probes.gpu.as_ref().filter(|_| is_due).map(|gpu| (start.elapsed(), gpu.gauges())),
        );
        thread::sleep(POWER_INTERVAL);
    }
    (trace, gauges)
}

/// The mean of the busy counter, the median clocks, and the highest of the rest.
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
