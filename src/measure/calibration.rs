//! Finds how many steps make a kernel last a given time.

use std::time::Duration;

use super::part::Result;
use super::{Aim, Order};
use crate::model::cell::{Scope, Wait};
use crate::model::units::Nanos;
use crate::model::visit::{Measurement, Quota, Status};
use crate::stats;
use crate::workload::MOST_STEPS;

const ATTEMPTS: usize = 16;
const SAMPLES: usize = 15;
const CLOSE_ENOUGH: f64 = 0.03;
/// What a noisy machine, or a kernel's least time, may leave between the wanted and the found.
const FAR_OFF: f64 = 1.5;
/// While fixed costs dominate, a launch says little about longer ones.
const LARGEST_LEAP: f64 = 16.0;

pub fn steps_for(
    duration: Duration,
    order: &Order,
    mut measure: impl FnMut(&Order, u32) -> Result<Measurement>,
) -> Result<u32> {
    let mut trial = Order {
        quota: Quota::Exactly(SAMPLES),
        verify: false,
        aim: Aim::Time,
        heir: None,
        ..order.clone()
    };
    let series = &mut trial.cell.series;
    (series.scope, series.wait, series.passes) = (Scope::Kernel, Wait::Finish, 1);

    let (wanted, mut steps, mut tried) = (Nanos::from(duration), 1, Vec::new());
    while tried.len() < ATTEMPTS && tried.iter().all(|&(known, _)| known != steps) {
        let samples = measure(&trial, steps)?.samples;
        let time = stats::median(samples.kernel_times().map(Nanos::as_f64)).unwrap_or(1.0);
        let shortfall = wanted.as_f64() / time;
        tried.push((steps, shortfall));
        if shortfall.ln().abs() > CLOSE_ENOUGH {
            steps = ((f64::from(steps) * shortfall.min(LARGEST_LEAP)).round() as u32)
                .clamp(1, MOST_STEPS);
        }
    }
    let (steps, shortfall) = tried
        .into_iter()
        .min_by(|a, b| a.1.ln().abs().total_cmp(&b.1.ln().abs()))
        .expect("one was tried");
    let advice = if shortfall > 1.0 { "larger" } else { "smaller" };
    (shortfall.ln().abs() <= FAR_OFF.ln()).then_some(steps).ok_or_else(|| {
        Status::Skipped.because(format!(
            "the kernel cannot be made to last {wanted} at this size; choose a {advice} one"
        ))
    })
}
