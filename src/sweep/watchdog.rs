//! Short trials of a built-in kernel on a GPU, where no smaller size shows that its launch is safe.
//!
//! Time grows at most in proportion to size, so a launch at a small size bounds that at a large one.
//! The trials grow until that bound is safe, or until fixed costs no longer inflate it.

use std::sync::Arc;

use anyhow::Result;

use super::history::History;
use super::prediction::{longest_launch, overlong_launch};
use crate::job::Job;
use crate::model::cell::{Cell, Scope, Series};
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::{Measurement, Status, Unmeasured};
use crate::plan::{Plan, PlannedCell};
use crate::worker::Attempt;

const FIRST_TRIAL: Bytes = Bytes(16 * Bytes::KIB);
/// A launch that lasts this share of the limit fills the GPU, and its fixed costs are negligible.
const TELLING_SHARE: f64 = 1.0 / 8.0;

/// Returns why the cell must not be launched, if it must not. `time` measures a trial.
pub fn try_out(
    plan: &Plan,
    history: &History,
    cell: &Cell,
    job: &Job,
    mut time: impl FnMut(&Cell, &Arc<Job>) -> Attempt<Measurement>,
) -> Result<Option<Unmeasured>> {
    // A custom kernel's time need not follow its size, and a calibrated one's is known.
    if !job.includes_gpu() || job.screening.is_some() || job.calibration.is_some() {
        return Ok(None);
    }
    let limit = Nanos::from(plan.measure.max_launch).as_f64();
    let telling = TELLING_SHARE * limit;
    let series = launch_alone(&cell.series);
    let mut known = history.below(cell).rev().find_map(|visit| {
        Some((visit.cell.size, longest_launch(visit.outcome.as_result().ok()?, job)?))
    });
    loop {
        let mut next = FIRST_TRIAL.0;
        if let Some((size, launch)) = known {
            let bound = launch.as_f64() * cell.size.as_f64() / size.as_f64();
            if bound <= limit {
                return Ok(None);
            }
            if launch.as_f64() >= telling {
                return Ok(Some(overlong_launch(&plan.measure, Nanos::from_f64(bound))));
            }
            next = size.amount * ((telling / launch.as_f64()).ceil() as u64).next_power_of_two();
        }
        // The kernel may need more, as a long transform does.
        let sizes = std::iter::successors(Some(next), |size| size.checked_mul(2));
        let mut smaller = sizes.take_while(|&size| size < cell.size.amount);
        let trial = smaller.find_map(|size| plan.measurable(&series.at(Bytes(size))));
        let Some(PlannedCell { cell: trial, job: Ok(trial_job) }) = trial else { return Ok(None) };
        let launch = match time(&trial, &trial_job)? {
            Ok(measured) => longest_launch(&measured, &trial_job),
            Err(why) if why.status == Status::Timeout => return Ok(Some(why)),
            // Any other failure is for the cell itself to show.
            Err(_) => None,
        };
        let Some(launch) = launch else { return Ok(None) };
        known = Some((trial.size, launch));
    }
}

/// The trial has the same kernel on the same kind of memory, and nothing else.
fn launch_alone(series: &Series) -> Series {
    Series {
        scope: Scope::Kernel,
        cache: None,
        host_arrays: None,
        passes: 1,
        stages: 0,
        blocking: None,
        ..series.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{measured, plan_on};
    use crate::model::device::Class;

    /// Returns the longest trial and whether 1 GiB is skipped, where a launch takes 10 µs and this
    /// many nanoseconds a byte.
    fn outcome(class: Class, cost: f64, smaller: Option<Bytes>) -> (Option<u64>, bool) {
        let plan = plan_on(class, "[[sweep]]\nkernels = 'copy'\nsizes = '1G'");
        let (cell, job) = plan.jobs().next().unwrap();
        let launch = |cell: &Cell| 10_000 + (cost * cell.size.as_f64()) as u64;
        let mut history = History::default();
        if let Some(size) = smaller {
            let cell = cell.series.at(size);
            history.push(measured(&cell, 0, launch(&cell)));
        }
        let mut longest = None;
        let time = |trial: &Cell, _: &Arc<Job>| {
            longest = longest.max(Some(launch(trial)));
            Ok(Ok(measured(trial, 0, launch(trial)).outcome.as_result().unwrap().clone()))
        };
        let is_skipped = try_out(&plan, &history, cell, job, time).unwrap().is_some();
        (longest, is_skipped)
    }

    #[test]
    fn a_launch_is_skipped_just_where_it_is_too_long_and_no_trial_is() {
        for cost in [0.001, 0.1, 0.9, 1.0, 30.0, 5000.0] {
            for smaller in [None, Some(Bytes(4096))] {
                let (longest, is_skipped) = outcome(Class::Integrated, cost, smaller);
                assert_eq!(is_skipped, cost >= 1.0, "{cost}");
                assert!(longest.unwrap() <= 250_000_000, "{cost}");
            }
        }
    }

    #[test]
    fn there_is_no_trial_on_a_cpu_or_after_a_size_that_vouches_for_the_cell() {
        assert_eq!(outcome(Class::Cpu, 30.0, None), (None, false));
        assert_eq!(outcome(Class::Discrete, 0.1, Some(Bytes(1 << 20))), (None, false));
    }
}
