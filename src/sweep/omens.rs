//! What earlier visits say against trying a cell: that it would fail again, or take too long.

use humantime::format_duration;
use itertools::Itertools;
use strum::VariantArray;

use super::history::History;
use crate::model::cell::{Axis, Cell};
use crate::model::sample::Samples;
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::Visit;
use crate::plan::Plan;

const TRIES: usize = 4;
/// Less growth than this may be noise, which a long way to the next size would magnify.
const LEAST_GROWTH: f64 = 1e6;
/// In a launch this long the fixed cost is negligible, so that one size is enough to go by.
const LONG_LAUNCH: f64 = 2e7;

/// Why to skip `cell`, if there is a reason.
pub fn against(plan: &Plan, history: &History, cell: &Cell) -> Option<String> {
    let is_new = history.of(cell).next().is_none();
    given_up(history, cell, is_new).or_else(|| is_new.then(|| overlong(plan, history, cell))?)
}

/// A run of failures speaks only against cells that have all that the failures have in common, so
/// a driver that fails at one size, or with one flag, loses nothing else.
fn given_up(history: &History, cell: &Cell, is_new: bool) -> Option<String> {
    let has_failed = |visit: &&Visit| visit.outcome.has_failed();
    let was_tried = |visit: &&Visit| visit.outcome.as_result().is_ok() || has_failed(visit);
    let in_series = history.below(cell).rev().filter(was_tried).take_while(has_failed).take(TRIES);
    let in_series = is_new.then(|| in_series.collect_vec());
    let speaks_against = |failures: &Vec<&Visit>| {
        let is_alike = |value: &dyn Fn(&Cell) -> String| {
            let common = failures.iter().map(|visit| value(&visit.cell)).all_equal_value();
            common.ok().is_none_or(|common| common == value(cell))
        };
        failures.len() >= TRIES
            && is_alike(&|cell| cell.size.0.to_string())
            && Axis::VARIANTS.iter().all(|&axis| is_alike(&|cell| cell.series.coordinate(axis)))
    };
    let failures =
        in_series.into_iter().chain([history.streak(&cell.series)]).find(speaks_against)?;
    let statuses =
        failures.iter().filter_map(|visit| Some(visit.outcome.as_result().err()?.status));
    Some(format!(
        "{} is given up on this device, after at least {TRIES} cells like this one failed in a row ({})",
        cell.series.kernel,
        statuses.unique().join(", ")
    ))
}

fn overlong(plan: &Plan, history: &History, cell: &Cell) -> Option<String> {
    let measure = &plan.measure;
    let kernel = predict(history, cell, LONG_LAUNCH, |samples| samples.kernel_times().min());
    let total =
        predict(history, cell, f64::INFINITY, |samples| samples.total_ns.iter().min().copied());
    if let Some(time) = total.max(kernel).filter(|&time| time > measure.timeout.into()) {
        let limit = format_duration(measure.timeout);
        return Some(format!(
            "smaller sizes predict {time} for a sample, which outlasts the timeout of {limit}; raise [measure] timeout to measure it"
        ));
    }
    // Parts on one queue run one after another. A pass of several launches counts as one.
    let (passes, cut) = (cell.series.passes, &cell.series.cut);
    let launch = Nanos(kernel?.0 / u64::from(passes * cut.parts.div_ceil(cut.queues)));
    (plan.device(&cell.series).class.is_gpu() && launch > measure.max_launch.into()).then(|| {
        let limit = format_duration(measure.max_launch);
        format!(
            "smaller sizes predict {launch} for one launch, and one over {limit} can trip a display's watchdog; raise [measure] max_launch to measure it"
        )
    })
}

/// Along the line through the smallest and the largest size below the cell, by their fastest
/// calls. A single size serves if its time is at least `enough_alone`.
fn predict(
    history: &History,
    cell: &Cell,
    enough_alone: f64,
    fastest: fn(&Samples) -> Option<Nanos>,
) -> Option<Nanos> {
    let mut known = history.below(cell).filter_map(|visit| {
        let measured = visit.outcome.as_result().ok()?;
        let time = [&measured.first, &measured.samples].into_iter().filter_map(fastest).min()?;
        Some((visit.cell.size, time.as_f64()))
    });
    let (size, time) = known.next_back()?;
    let (first_size, first_time) =
        known.next().or((time >= enough_alone).then_some((Bytes(0), 0.0)))?;
    let slope = ((time - first_time) / (size.0 - first_size.0) as f64).min(time / size.as_f64());
    (time - first_time >= LEAST_GROWTH)
        .then(|| Nanos::from_f64(time + slope * (cell.size.0 - size.0) as f64))
}
