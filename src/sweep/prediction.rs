//! Skips a cell whose smaller sizes predict that it would take too long.

use humantime::format_duration;
use itertools::chain;

use super::history::History;
use crate::config::Measure;
use crate::job::Job;
use crate::model::cell::Cell;
use crate::model::units::Nanos;
use crate::model::visit::{Measurement, Status, Unmeasured};

/// Less growth than this may be noise, which a long way to the next size would magnify.
const LEAST_GROWTH: f64 = 1e6;
/// In a launch this long the fixed cost is negligible, so that one size is enough to go by.
const LONG_LAUNCH: f64 = 2e7;

pub fn overlong(
    measure: &Measure,
    history: &History,
    cell: &Cell,
    job: &Job,
) -> Option<Unmeasured> {
    let kernel = predict(history, cell, LONG_LAUNCH, fastest_kernel_phase);
    let total = predict(history, cell, f64::INFINITY, |measured| {
        chain(&measured.first.total_ns, &measured.samples.total_ns).min().copied()
    });
    let sample = total.max(kernel)?;
    if sample > measure.timeout.into() {
        let limit = format_duration(measure.timeout);
        return Some(Status::Skipped.because(format!(
            "smaller sizes predict {sample} for a sample, which outlasts the timeout of {limit}; raise [measure] timeout to measure it"
        )));
    }
    let launch = predict(history, cell, LONG_LAUNCH, |measured| longest_launch(measured, job))?;
    let is_overlong = job.includes_gpu() && launch > measure.max_launch.into();
    is_overlong.then(|| overlong_launch(measure, launch))
}

pub fn overlong_launch(measure: &Measure, launch: Nanos) -> Unmeasured {
    let limit = format_duration(measure.max_launch);
    Status::Skipped.because(format!(
        "smaller sizes predict {launch} for one launch, and one over {limit} can trip a display's watchdog; raise [measure] max_launch to measure it"
    ))
}

/// Without events, the launches of a pass cannot be told apart, and count as one.
pub fn longest_launch(measured: &Measurement, job: &Job) -> Option<Nanos> {
    // Parts on one queue run one after another.
    let parts_in_a_row = (job.shares[0].parts.len() as u32).div_ceil(job.queues);
    let passes = u64::from(job.passes * parts_in_a_row);
    measured.longest_launch_ns.or_else(|| Some(Nanos(fastest_kernel_phase(measured)?.0 / passes)))
}

fn fastest_kernel_phase(measured: &Measurement) -> Option<Nanos> {
    chain(measured.first.kernel_times(), measured.with_events().kernel_times()).min()
}

/// The prediction follows the line through the smallest and the largest size below the cell, by their
/// fastest calls. A single size serves if its time is at least `enough_alone`.
fn predict(
    history: &History,
    cell: &Cell,
    enough_alone: f64,
    fastest: impl Fn(&Measurement) -> Option<Nanos>,
) -> Option<Nanos> {
    let mut known = history.below(cell).filter_map(|visit| {
        let time = fastest(visit.outcome.as_result().ok()?)?;
        Some((visit.cell.size.as_f64(), time.as_f64()))
    });
    let (size, time) = known.next_back()?;
    let origin = (time >= enough_alone).then_some((0.0, 0.0));
    let (first_size, first_time) = known.next().or(origin)?;
    if time - first_time < LEAST_GROWTH {
        return None;
    }
    let slope = ((time - first_time) / (size - first_size)).min(time / size);
    Some(Nanos::from_f64(time + slope * (cell.size.as_f64() - size)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{measured, measurement, plan_on, sample, visit};
    use crate::model::device::Class;
    use crate::model::sample::Phase;

    /// Returns the reason to skip 1 GiB, after 1 MiB and 2 MiB took these many milliseconds.
    fn reason(class: Class, milliseconds: [f64; 2]) -> Option<String> {
        let plan = plan_on(
            class,
            "[[sweep]]\nkernels = 'copy'\nsizes = ['1M', '2M', '1G']\nscope = 'kernel'",
        );
        let mut history = History::default();
        for (planned, time) in plan.cells.iter().zip(milliseconds) {
            history.push(measured(&planned.cell, 0, (1e6 * time) as u64));
        }
        let (cell, job) = plan.jobs().last().unwrap();
        overlong(&plan.measure, &history, cell, job).map(|why| why.reason)
    }

    #[test]
    fn a_long_launch_is_skipped_only_on_a_gpu_and_an_endless_one_anywhere() {
        assert!(reason(Class::Discrete, [5.0, 10.0]).unwrap().contains("max_launch"));
        assert_eq!(reason(Class::Cpu, [5.0, 10.0]), None);
        assert!(reason(Class::Cpu, [500.0, 1000.0]).unwrap().contains("timeout"));
    }

    #[test]
    fn each_launch_of_a_pass_is_judged_by_itself() {
        let plan = plan_on(
            Class::Discrete,
            "[[sweep]]\nkernels = 'fft'\nsizes = ['1M', '32M']\nscope = 'kernel'",
        );
        let is_skipped = |longest_launch: u64| {
            let mut history = History::default();
            let pass = measurement(sample(&[(Phase::Kernel, 60_000_000)]));
            let pass = Measurement { longest_launch_ns: Some(Nanos(longest_launch)), ..pass };
            history.push(visit(&plan.cells[0].cell, 0, pass));
            let (cell, job) = plan.jobs().last().unwrap();
            overlong(&plan.measure, &history, cell, job).is_some()
        };
        assert_eq!([20_000_000, 50_000_000].map(is_skipped), [false, true]);
    }

    #[test]
    fn a_fixed_cost_with_some_noise_predicts_nothing() {
        assert_eq!(reason(Class::Discrete, [100.0, 100.9]), None);
    }
}
