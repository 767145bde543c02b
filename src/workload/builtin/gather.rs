//! Kernels that use little of their input: one element in every `stride`, or only the first.

use super::form::{Form, operands};
use super::{BuiltIn, Param, Problem, draft, floats, whole};
use crate::job::formula::{Formula, Gather};
use crate::job::{Command, Element, Launch, Operand};
use crate::model::buffer::Role;
use crate::model::cell::{Axis, ParamValue};
use crate::model::units::Bytes;
use crate::model::work::Character;
use crate::workload::{Draft, ELEMENT_BYTES};

const STRIDE: Param = Param {
    name: "stride",
    default: Some("16"),
    parse: |text| whole(text, 1..=1 << 30).map(ParamValue::Whole),
    valid_values: "1 to 1073741824 elements",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "gather",
    source: Some(include_str!("../../../cl/gather.cl")),
    params: &[STRIDE],
    forms: &[Axis::WorkGroup],
    draft: gather,
};

pub(super) const EMPTY: BuiltIn = BuiltIn {
    name: "empty",
    source: Some(include_str!("../../../cl/empty.cl")),
    params: &[],
    forms: &[],
    draft: empty,
};

fn gather(problem: &Problem) -> Result<Draft, String> {
    problem.linear_group()?;
    let stride = problem.number(&STRIDE)?;
    let count = problem.elements().div_ceil(stride);
    let mut form = Form::of_floats(problem)?;
    form.vectors = if problem.is_tuned_for_cpu() { 64 } else { 1 };
    let operands = operands(2, count, &[Operand::value(Element::ULONG, stride)]);
    let launch = form.launch(&KERNEL, problem, [count.div_ceil(form.vectors), 1], operands);
    Ok(with_stride(problem, stride, launch))
}

fn empty(problem: &Problem) -> Result<Draft, String> {
    let operands = vec![Operand::Resource(0), Operand::Resource(1)];
    let launch = Form::of_floats(problem)?.launch_groups(&EMPTY, 1, 1, operands);
    Ok(Draft {
        bytes: Bytes(0),
        grain: None,
        character: Character::Launch,
        ..with_stride(problem, problem.elements(), launch)
    })
}

fn with_stride(problem: &Problem, stride: u64, launch: Launch) -> Draft {
    let window = &problem.window;
    let output = floats("out", Role::Output, window.start / stride..window.end.div_ceil(stride));
    let bytes = Bytes(2 * output.size().0);
    let resources = vec![problem.floats("in", Role::Input), output];
    let formula = Formula::Gather(Gather { stride: stride as usize });
    let character = if stride > 1 { Character::Sparse } else { Character::Dense };
    Draft {
        bytes,
        grain: Some(Bytes(stride * ELEMENT_BYTES)),
        ..draft(resources, vec![Command::Launch(launch)], formula, character)
    }
}
