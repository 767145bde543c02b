//! `out = in`, by a kernel, and by the driver's own copy as its yardstick.

use super::form::Form;
use super::{Command, ELEMENT_BYTES, Job, Kernel, Pattern, Problem, Reference};
use crate::model::cell::Width;
use crate::model::strategy::Role;
use crate::model::units::Bytes;

pub(super) const KERNEL: Kernel = Kernel {
    name: "copy",
    source: Some(include_str!("../../cl/copy.cl")),
    params: &[],
    job: kernel_job,
};

pub(super) const DRIVER_COPY: Kernel = Kernel {
    name: "copy_buffer",
    source: None,
    params: &[],
    job: |problem| Ok(job(problem, Command::DriverCopy)),
};

fn kernel_job(problem: &Problem) -> Result<Job, String> {
    let mut form = match problem.cell.series.width {
        Width::Fixed(1) => Form::new(problem, "uchar", 1),
        Width::Fixed(2) => Form::new(problem, "ushort", 2),
        _ => Form::new(problem, "uint", ELEMENT_BYTES),
    }?;
    form.stream = problem.should_stream_output();
    Ok(job(problem, form.launch_linear(&KERNEL, problem, &[])?))
}

fn job(problem: &Problem, command: Command) -> Job {
    Job {
        buffers: problem.buffers([Role::Input, Role::Output]),
        command,
        bytes: Bytes(2 * problem.cell.size.0),
        flops: 0,
        reference: Box::new(Identity),
    }
}

struct Identity;

impl Reference for Identity {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        inputs[0].fill(first, expected);
    }

    fn roundings(&self) -> f32 {
        0.0
    }
}
