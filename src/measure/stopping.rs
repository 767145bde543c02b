//! When a visit has enough samples.

use std::time::{Duration, Instant};

use super::turn::Limit;
use crate::model::sample::Sample;
use crate::model::visit::{Measurement, Quota, Stop};
use crate::sensors::Meter;
use crate::stats;

/// A handful of samples can agree by chance, so precision is not judged on fewer.
const FEWEST_FOR_PRECISION: usize = 10;
/// A GPU's first few short launches are about 1% slow, so a visit goes on until it has either this
/// many samples or has lasted this long.
const SETTLING_SAMPLES: usize = 30;
const SETTLING_TIME: Duration = Duration::from_millis(5);
/// More would only lengthen the stored run: the spread between rounds outweighs them.
const MOST_SAMPLES: usize = 100;

/// A turn's samples so far.
pub struct Tally {
    quota: Quota,
    limit: Option<Limit>,
    start: Instant,
    samples: Vec<Sample>,
    totals: Vec<f64>,
    stop: Option<Stop>,
    /// In an energy pass it says when to stop, and no sample is kept.
    meter: Option<Meter>,
}

impl Tally {
    pub fn new(quota: Quota, limit: Option<Limit>) -> Self {
        Self {
            quota,
            limit,
            start: Instant::now(),
            samples: Vec::new(),
            totals: Vec::new(),
            stop: None,
            meter: None,
        }
    }

    pub fn of_sensors(meter: Option<Meter>) -> Self {
        Self { meter, ..Self::new(Quota::Exactly(1), None) }
    }

    /// Counts the time of a sample that was taken before the tally began.
    pub fn backdate(&mut self, sample: &Sample) {
        self.start -= Duration::from_nanos(sample.total_ns.0);
    }

    pub fn wants_more(&mut self, sample: Sample) -> bool {
        if let Some(meter) = &mut self.meter {
            meter.note_run(sample.total_ns);
            return meter.wants_more();
        }
        self.totals.push(sample.total_ns.as_f64());
        self.samples.push(sample);
        let elapsed = self.start.elapsed();
        self.stop = should_stop(self.quota, &self.totals, elapsed);
        let is_over = self.limit.is_some_and(|limit| limit.is_reached(self.totals.len(), elapsed));
        self.stop.is_none() && !is_over
    }

    pub fn record(self, first: Option<Sample>, measurement: &mut Measurement) {
        measurement.first = first.as_slice().into();
        measurement.samples = self.samples[..].into();
        if self.meter.is_none() {
            measurement.turns.push(self.samples.len());
        }
        measurement.stop = self.stop.unwrap_or_default();
        measurement.energy = self.meter.map(Meter::finish);
    }
}

/// Why to stop after samples with these totals, if it is time to.
pub fn should_stop(quota: Quota, totals: &[f64], elapsed: Duration) -> Option<Stop> {
    let count = totals.len();
    let is_settled = count >= SETTLING_SAMPLES || elapsed >= SETTLING_TIME;
    match quota {
        Quota::Exactly(wanted) => (count >= wanted).then_some(Stop::Samples),
        Quota::Adaptive { at_least, least_time, .. }
            if count < at_least || elapsed < least_time =>
        {
            None
        }
        Quota::Adaptive { precision, .. } if is_settled && is_known_within(precision, totals) => {
            Some(Stop::Precision)
        }
        Quota::Adaptive { time, .. } if elapsed >= time => Some(Stop::MaxTime),
        Quota::Adaptive { .. } => (count >= MOST_SAMPLES).then_some(Stop::Samples),
    }
}

fn is_known_within(precision: f64, totals: &[f64]) -> bool {
    let half_width = || {
        let interval = stats::median_interval(totals)?;
        Some((interval.end() - interval.start()) / 2.0 / stats::median(totals.iter().copied())?)
    };
    totals.len() >= FEWEST_FOR_PRECISION && half_width().is_some_and(|width| width <= precision)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUOTA: Quota = Quota::Adaptive {
        at_least: 3,
        precision: 0.02,
        time: Duration::from_millis(30),
        least_time: EARLY,
    };
    const EARLY: Duration = Duration::from_millis(1);
    const LATE: Duration = Duration::from_secs(1);

    #[test]
    fn steady_samples_stop_on_precision_and_noisy_ones_on_time() {
        let noisy: Vec<f64> = (0..20).map(|i| 100.0 + 5.0 * f64::from(i)).collect();
        assert_eq!(should_stop(QUOTA, &[100.0; 9], SETTLING_TIME), None);
        assert_eq!(should_stop(QUOTA, &[100.0; 10], SETTLING_TIME), Some(Stop::Precision));
        assert_eq!(should_stop(QUOTA, &[100.0; 29], EARLY), None);
        assert_eq!(should_stop(QUOTA, &[100.0; 30], EARLY), Some(Stop::Precision));
        assert_eq!(should_stop(QUOTA, &noisy, EARLY), None);
        assert_eq!(should_stop(QUOTA, &noisy, LATE), Some(Stop::MaxTime));
    }

    #[test]
    fn time_never_cuts_a_visit_below_its_count() {
        assert_eq!(should_stop(QUOTA, &[1.0, 2.0], LATE), None);
        assert_eq!(should_stop(QUOTA, &[1.0; 500], EARLY / 2), None);
        assert_eq!(should_stop(Quota::Exactly(300), &[1.0; 299], LATE), None);
        assert_eq!(should_stop(Quota::Exactly(2), &[1.0, 9.0], EARLY), Some(Stop::Samples));
    }
}
