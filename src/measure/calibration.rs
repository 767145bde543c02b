//! Finds how many steps make a kernel last a given time.

use std::time::Duration;

use super::{Failure, Result};
use crate::job::formula::Affine;
use crate::model::units::Nanos;
use crate::model::visit::{Measurement, Quota, Status};
use crate::stats;

pub const QUOTA: Quota = Quota::Exactly(15);
const ATTEMPTS: usize = 16;
const CLOSE_ENOUGH: f64 = 0.03;
/// A noisy machine, or a kernel's least time, may leave this factor between the wanted and the found.
const FAR_OFF: f64 = 1.5;
/// While fixed costs dominate, a launch says little about longer ones.
const LARGEST_LEAP: f64 = 16.0;

/// `measure` times the kernel with a number of steps.
pub fn steps_for(
    duration: Duration,
    mut measure: impl FnMut(u32) -> Result<Measurement>,
) -> Result<u32> {
    let wanted = Nanos::from(duration);
    let mut steps = 1;
    let mut tried: Vec<(u32, f64)> = Vec::new();
    while tried.len() < ATTEMPTS && tried.iter().all(|&(known, _)| known != steps) {
        let measured = measure(steps)?;
        let times = measured.with_events().kernel_times().map(Nanos::as_f64);
        let time = stats::median(times).unwrap_or(1.0);
        let shortfall = wanted.as_f64() / time;
        tried.push((steps, shortfall));
        if shortfall.ln().abs() > CLOSE_ENOUGH {
            let scaled = f64::from(steps) * shortfall.min(LARGEST_LEAP);
            steps = (scaled.round() as u32).clamp(1, Affine::MOST_STEPS);
        }
    }
    let nearest = tried.into_iter().min_by(|a, b| a.1.ln().abs().total_cmp(&b.1.ln().abs()));
    let (steps, shortfall) = nearest.expect("one was tried");
    if shortfall.ln().abs() <= FAR_OFF.ln() {
        return Ok(steps);
    }
    let advice = if shortfall > 1.0 { "larger" } else { "smaller" };
    let reason =
        format!("the kernel cannot be made to last {wanted} at this size; choose a {advice} one");
    Err(Failure::harmless(Status::Skipped.because(reason)))
}
