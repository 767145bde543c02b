//! Joules against time, from either kind of sensor.
//!
//! Counters move in steps (NVML's every 100 ms), so a difference of two readings can be a step off.
//! Frequent readings show when each step comes, and the energy in between is interpolated.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;

use super::Power;
use crate::stats;

#[derive(Default)]
pub struct Trace {
    points: Vec<(Duration, f64)>,
    latest: Option<(Duration, Power)>,
    fault: Option<String>,
    pause: Option<Pause>,
}

/// A counter is left unread for a while. Its regular steps still place one value at each end of that.
#[derive(Clone, Copy)]
struct Pause {
    period: Duration,
    has_ended: bool,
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
            (Some((then, Power::Joules(before))), Power::Joules(joules)) => {
                self.add_count(then..now, before, joules)
            }
            (Some((then, Power::Watts(before))), Power::Watts(watts)) => {
                let so_far = self.points.last().map_or(0.0, |point| point.1);
                let joules = f64::midpoint(before, watts) * (now - then).as_secs_f64();
                self.points.push((now, so_far + joules));
            }
            _ => {}
        }
    }

    fn add_count(&mut self, between: Range<Duration>, before: f64, joules: f64) {
        if joules < before {
            self.fault = Some("the energy counter ran backwards".into());
            return;
        }
        let step = (between.start + between.end) / 2;
        match &mut self.pause {
            Some(pause) if !pause.has_ended => pause.has_ended = true,
            _ if joules == before => {}
            Some(pause) => {
                let step_before = step.saturating_sub(pause.period);
                self.pause = None;
                self.add_point(step_before, before);
                self.add_point(step, joules);
            }
            None => self.add_point(step, joules),
        }
    }

    fn add_point(&mut self, time: Duration, joules: f64) {
        if self.points.last().is_none_or(|&(then, before)| time > then && joules > before) {
            self.points.push((time, joules));
        }
    }

    /// Stops the frequent readings of a counter, and returns when its next step is due and how long
    /// steps take. A sensor of watts cannot be paused, and nor can a counter that has hardly moved.
    pub fn pause(&mut self) -> Option<(Duration, Duration)> {
        if !matches!(self.latest, Some((_, Power::Joules(_)))) {
            return None;
        }
        let intervals = self.points.iter().tuple_windows().map(|(a, b)| (b.0 - a.0).as_secs_f64());
        let period = Duration::from_secs_f64(stats::median(intervals)?);
        self.pause = Some(Pause { period, has_ended: false });
        Some((self.points.last()?.0 + period, period))
    }

    /// Takes a reading that was made between the step at `step` and the one after it.
    pub fn add_during_pause(&mut self, step: Duration, reading: Result<Power, String>) {
        if let Ok(Power::Joules(joules)) = reading {
            self.add_point(step, joules);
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
    fn a_pause_gives_the_power_of_the_job_while_nothing_slowed_it() {
        for phase in (0..100).step_by(7) {
            let window = Duration::from_millis(320)..Duration::from_millis(1320);
            // The job draws 300 W in the window, and 260 W while the readings slow it.
            let counter = |now: Duration| {
                let step =
                    ((now.as_millis() + phase) / 100 * 100).saturating_sub(phase) as f64 / 1e3;
                Ok(Power::Joules(260.0 * step + 40.0 * step.clamp(0.32, 1.32)))
            };
            let mut trace = Trace::default();
            let ticks = |range: Range<u64>| range.step_by(4).map(Duration::from_millis);
            ticks(0..320).for_each(|now| trace.add(now, counter(now)));
            let (step, period) = trace.pause().unwrap();
            trace.add_during_pause(step, counter(step + period / 2));
            ticks(1324..1470).for_each(|now| trace.add(now, counter(now)));
            let watts = trace.watts(window).unwrap();
            assert!((watts - 300.0).abs() < 3.5, "{watts} W at phase {phase}");
        }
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
