//! The launch that an own kernel's outputs are checked against.

use itertools::Itertools;

use super::Order;
use super::part::{Data, DevicePart, Part, Result, Step};
use super::session::Session;
use crate::model::cell::{Axis, Series};
use crate::model::strategy::{Route, Strategy};
use crate::model::visit::Status;
use crate::workload::Job;
use crate::workload::own::POISONS;

/// `None` unless the visit needs one.
pub fn job(order: &Order) -> Result<Option<Job>> {
    let job = order
        .own
        .as_ref()
        .zip(order.baseline.as_ref())
        .map(|(own, baseline)| own.checking_job(baseline));
    job.transpose().map_err(|unfit| Status::Skipped.because(unfit.to_string()))
}

/// Runs it with default buffers on the inputs of `data`, and leaves its outputs there.
pub fn launch(session: &Session, order: &Order, job: &Job, data: &mut Data) -> Result<()> {
    let plain = Order {
        cell: Series { passes: order.cell.series.passes, ..Series::default() }.at(order.cell.size),
        strategy: Strategy::uniform("default", 0, Route::Copy),
        ..order.clone()
    };
    let mut arrays = job.buffers.iter().map(|buffer| vec![0.0; buffer.own.len()]).collect_vec();
    let mut part = DevicePart::new(
        session,
        &session.queues[0],
        &plain,
        job,
        arrays.iter_mut().map(Vec::as_mut_slice).collect(),
    )?;
    let poison = data.poison.replace(POISONS[1]);
    [Step::Allocate, Step::Fill, Step::Upload, Step::Kernel, Step::Download, Step::Release]
        .into_iter()
        .try_for_each(|step| part.take(step, data))?;
    drop(part);

    let form = order
        .baseline
        .iter()
        .map(|cell| cell.series.label(&[Axis::Tuning, Axis::WorkGroup]))
        .join("");
    let source = match order.own.as_ref().and_then(|own| own.reference.as_ref()) {
        Some(reference) => reference.entry.clone(),
        None => format!("the baseline ({form})"),
    };
    (data.poison, data.launched) = (poison, (arrays, source));
    Ok(())
}
