//! `y = a·x + y`, in place.

use super::form::Form;
use super::{BuiltIn, Problem, USUAL_FORMS, draft};
use crate::job::formula::{Formula, Saxpy};
use crate::job::{Command, Element, Operand};
use crate::model::buffer::Role;
use crate::model::work::Character;
use crate::workload::Draft;

const A: f32 = 0.75;

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "saxpy",
    source: Some(include_str!("../../../cl/saxpy.cl")),
    params: &[],
    forms: USUAL_FORMS,
    draft: saxpy,
};

fn saxpy(problem: &Problem) -> Result<Draft, String> {
    let scalars = [Operand::value(Element::FLOAT, A)];
    let launch = Form::of_floats(problem)?.launch_linear(&KERNEL, problem, 2, &scalars)?;
    let resources = vec![problem.floats("x", Role::Input), problem.floats("y", Role::InOut)];
    let formula = Formula::Saxpy(Saxpy { a: A });
    let mut draft = draft(resources, vec![Command::Launch(launch)], formula, Character::Stream);
    draft.flops = 2 * problem.elements();
    Ok(draft)
}
