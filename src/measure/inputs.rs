//! Makes a visit's inputs, and for an own kernel the outputs that it is checked against.

use std::sync::Arc;

use itertools::Itertools;

use super::Order;
use super::part::{Data, DevicePart, Part, Result, Step};
use super::session::Session;
use crate::model::cell::{Axis, Series};
use crate::model::strategy::{Route, Strategy};
use crate::model::visit::Status;
use crate::workload::own::{Input, Launched, POISONS, Shaped};
use crate::workload::{Check, Job, Launch};

/// An own kernel's inputs are the same in every visit and slow to make, so the cells that hand
/// their buffers on hand these on too.
#[derive(Default)]
pub struct Inputs {
    made_for: Option<Shaped>,
    /// Those that are timed, and those that are verified.
    made: [Option<Arc<[Input]>>; 2],
    /// What a baseline made of the latter.
    launched: Option<(Passes, Arc<Launched>)>,
}

/// The launches of one pass, and the number of passes.
type Passes = (Vec<Launch>, u32);

impl Inputs {
    pub fn timed(&mut self, job: &Job) -> Result<Data> {
        self.data(job, false)
    }

    pub fn verified(&mut self, job: &Job) -> Result<Data> {
        self.data(job, true)
    }

    fn data(&mut self, job: &Job, is_verified: bool) -> Result<Data> {
        let shaped = match &job.check {
            Check::OnHost(reference) => {
                return Ok(Data::random(job, reference.values(is_verified), is_verified));
            }
            Check::Own(shaped) => shaped,
        };
        if self.made_for.as_ref() != Some(shaped) {
            *self = Self { made_for: Some(shaped.clone()), ..Self::default() };
        }
        let inputs = match &mut self.made[usize::from(is_verified)] {
            Some(inputs) => inputs,
            empty => empty.insert(
                shaped.inputs(is_verified).map_err(|why| Status::Error.because(why))?.into(),
            ),
        };
        Ok(Data::own(inputs.clone(), is_verified))
    }

    /// Gives `data` the outputs of the baseline's launch on its inputs.
    pub fn add_baseline(
        &mut self,
        session: &Session,
        order: &Order,
        baseline: &Job,
        data: &mut Data,
    ) -> Result<()> {
        let wanted = (baseline.launches().to_vec(), order.cell.series.passes);
        self.launched.take_if(|(known, _)| *known != wanted);
        let (_, launched) = match &mut self.launched {
            Some(launched) => launched,
            empty => empty.insert((wanted, launch(session, order, baseline, data)?.into())),
        };
        data.launched = launched.clone();
        Ok(())
    }
}

/// The launch that an own kernel's outputs are checked against, if the visit needs one.
pub fn baseline(order: &Order) -> Result<Option<Job>> {
    let job = order
        .own
        .as_ref()
        .zip(order.baseline.as_ref())
        .map(|(own, baseline)| own.checking_job(baseline));
    job.transpose().map_err(|unfit| Status::Skipped.because(unfit.to_string()))
}

/// Runs it with default buffers.
fn launch(session: &Session, order: &Order, job: &Job, data: &Data) -> Result<Launched> {
    let plain = Order {
        cell: Series { passes: order.cell.series.passes, ..Series::default() }.at(order.cell.size),
        strategy: Strategy::uniform("default", 0, Route::Copy),
        ..order.clone()
    };
    let mut buffers = job.buffers.iter().map(|buffer| vec![0.0; buffer.own.len()]).collect_vec();
    let arrays = buffers.iter_mut().map(Vec::as_mut_slice).collect();
    let mut part = DevicePart::new(session, &session.queues[0], &plain, job, arrays)?;
    let mut data = data.clone();
    data.poison = Some(POISONS[1]);
    [Step::Allocate, Step::Fill, Step::Upload, Step::Kernel, Step::Download, Step::Release]
        .into_iter()
        .try_for_each(|step| part.take(step, &data))?;
    drop(part);

    let form = order
        .baseline
        .iter()
        .map(|cell| cell.series.label(&[Axis::Tuning, Axis::WorkGroup]))
        .join("");
    let name = match order.own.as_ref().and_then(|own| own.reference.as_ref()) {
        Some(reference) => reference.entry.clone(),
        None => format!("the baseline ({form})"),
    };
    Ok(Launched { name, buffers })
}
