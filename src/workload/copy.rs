//! `out = in`, by a kernel, and by the driver's own copy as its yardstick.

use super::form::Form;
use super::verify::Elementwise;
use super::{BuiltIn, Command, ELEMENT_BYTES, Job, Pattern, Problem, native};
use crate::model::cell::{Axis, Layout, Width};
use crate::model::strategy::Role;

/// The bytes that one work item walks through in the `blocks` layout.
const BLOCK: u64 = 4096;
const ROLES: [Role; 2] = [Role::Input, Role::Output];

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "copy",
    source: Some(include_str!("../../cl/copy.cl")),
    params: &[],
    forms: &[Axis::WorkGroup, Axis::Width, Axis::Layout],
    job,
};

pub(super) const DRIVER_COPY: BuiltIn = BuiltIn {
    name: "copy_buffer",
    source: None,
    params: &[],
    forms: &[],
    job: |problem| Ok(problem.job(ROLES, Command::DriverCopy, Identity)),
};

fn job(problem: &Problem) -> Result<Job, String> {
    let mut form = match problem.cell.series.width {
        Width::Fixed(1) => Form::new(problem, "uchar", 1),
        Width::Fixed(2) => Form::new(problem, "ushort", 2),
        _ => Form::new(problem, "uint", ELEMENT_BYTES),
    }?;
    form.stream = problem.should_stream_output();
    if problem.cell.series.layout == Layout::Blocks {
        form.vectors = BLOCK / (form.lanes * form.element_bytes);
    }
    let copy = |from: &[f32], to: &mut [f32]| {
        native::share(to, 16, 1, |first, to| to.copy_from_slice(&from[first..][..to.len()]))
    };
    let launch = form.launch_linear(&KERNEL, problem, 2, &[])?;
    Ok(Job {
        native: native::in_to_out(copy),
        ..problem.job(ROLES, Command::Launches(vec![launch]), Identity)
    })
}

struct Identity;

impl Elementwise for Identity {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        inputs[0].fill(first, expected);
    }

    fn roundings(&self) -> f32 {
        0.0
    }
}
