//! `out = in`, by a kernel, and by the driver's own copy as its yardstick.

use super::form::Form;
use super::{BuiltIn, Problem, draft};
use crate::job::formula::{Formula, Gather};
use crate::job::{Command, Scalar};
use crate::model::cell::{Axis, Layout, Width};
use crate::model::work::Character;
use crate::workload::Draft;

/// One work item walks through this many bytes in the `blocks` layout.
const BLOCK: u64 = 4096;
const IDENTITY: Formula = Formula::Gather(Gather { stride: 1 });

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "copy",
    source: Some(include_str!("../../../cl/copy.cl")),
    params: &[],
    forms: &[Axis::WorkGroup, Axis::Width, Axis::Layout],
    draft: copy,
};

pub(super) const DRIVER_COPY: BuiltIn =
    BuiltIn { name: "copy_buffer", source: None, params: &[], forms: &[], draft: driver_copy };

fn copy(problem: &Problem) -> Result<Draft, String> {
    let scalar = match problem.cell.series.width {
        Width::Fixed(1) => Scalar::Uchar,
        Width::Fixed(2) => Scalar::Ushort,
        _ => Scalar::Uint,
    };
    let mut form = Form::new(problem, scalar)?;
    form.stream = problem.should_stream_output();
    if problem.cell.series.layout == Layout::Blocks {
        form.vectors = BLOCK / form.access_bytes();
    }
    let launch = form.launch_linear(&KERNEL, problem, 2, &[])?;
    Ok(draft(problem.input_and_output(), vec![Command::Launch(launch)], IDENTITY, Character::Copy))
}

fn driver_copy(problem: &Problem) -> Result<Draft, String> {
    let commands = vec![Command::DriverCopy { from: 0, to: 1 }];
    Ok(draft(problem.input_and_output(), commands, IDENTITY, Character::DriverCopy))
}
