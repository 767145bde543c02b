//! Kernels that touch little of their input: one element in every `stride`, or only the first.

use super::form::{Form, operands};
use super::verify::Elementwise;
use super::{
    Argument, BuiltIn, Command, ELEMENT_BYTES, Job, Launch, Operand, Param, Pattern, Problem,
    native, whole,
};
use crate::model::cell::{Axis, Value};
use crate::model::strategy::Role;
use crate::model::units::Bytes;

const STRIDE: Param = Param {
    name: "stride",
    default: Some("16"),
    parse: |text| whole(text, 1..=1 << 30).map(Value::Whole),
    valid_values: "1 to 1073741824 elements",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "gather",
    source: Some(include_str!("../../cl/gather.cl")),
    params: &[STRIDE],
    forms: &[Axis::WorkGroup],
    job: |problem| {
        let stride = problem.number(&STRIDE).ok_or("a param is missing")?;
        let (count, mut form) = (problem.elements().div_ceil(stride), Form::of_floats(problem)?);
        problem.linear_group()?;
        form.vectors = if problem.is_tuned_for_cpu() { 64 } else { 1 };
        let launch = form.launch(
            &KERNEL,
            problem,
            [count.div_ceil(form.vectors), 1],
            operands(2, count, &[Operand::scalar(stride)]),
        );
        Ok(job(problem, stride, launch))
    },
};

pub(super) const EMPTY: BuiltIn = BuiltIn {
    name: "empty",
    source: Some(include_str!("../../cl/empty.cl")),
    params: &[],
    forms: &[],
    job: |problem| {
        let launch = Form::of_floats(problem)?.launch_groups(
            &EMPTY,
            1,
            1,
            [0, 1].map(Operand::Buffer).into(),
        );
        Ok(Job { bytes: Bytes(0), grain: None, ..job(problem, problem.elements(), launch) })
    },
};

fn job(problem: &Problem, stride: u64, launch: Launch) -> Job {
    let (window, step) = (&problem.window, stride as usize);
    let output = Argument::new(Role::Output, window.start / stride..window.end.div_ceil(stride));
    let gather = move |input: &[f32], output: &mut [f32]| {
        native::share(output, 16, step.min(16), |first, output| {
            output
                .iter_mut()
                .zip(input[first * step..].iter().step_by(step))
                .for_each(|(to, from)| *to = *from);
        });
    };
    Job {
        bytes: Bytes(2 * output.size.0),
        buffers: vec![Argument::new(Role::Input, window.clone()), output],
        grain: Some(Bytes(stride * ELEMENT_BYTES)),
        native: native::in_to_out(gather),
        ..problem.job([], Command::Launches(vec![launch]), Gather(step))
    }
}

struct Gather(usize);

impl Elementwise for Gather {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        for (index, element) in (first..).zip(expected.chunks_mut(1)) {
            inputs[0].fill(index * self.0, element);
        }
    }

    fn roundings(&self) -> f32 {
        0.0
    }
}
