//! The sum of a buffer. A job in parts leaves one sum for each.

use super::form::Form;
use super::{BuiltIn, Problem, USUAL_FORMS, draft, floats};
use crate::job::formula::{Formula, Sum};
use crate::job::inputs::Contents;
use crate::job::{Command, Element, Operand, Resource};
use crate::model::buffer::Role;
use crate::model::work::Character;
use crate::workload::{Draft, ELEMENT_BYTES};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "reduction",
    source: Some(include_str!("../../../cl/reduction.cl")),
    params: &[],
    forms: USUAL_FORMS,
    draft: reduction,
};

/// An item takes this many spans, which keeps the memory bus full and buries the tree's cost.
const STEPS: u64 = 16;

fn reduction(problem: &Problem) -> Result<Draft, String> {
    let mut form = Form::of_floats(problem)?;
    let runs = problem.is_tuned_for_cpu();
    // The kernel must know its group's size, so `auto` cannot leave that to the driver.
    let tuned = problem.group_limit.min(if runs { 4 } else { 256 });
    let group = problem.linear_group()?.unwrap_or(tuned);
    form.defines = vec![("GROUP", group), ("STEPS", STEPS), ("RUNS", runs.into())];

    let mut commands = Vec::new();
    let mut fixtures = Vec::new();
    let mut from = Operand::Resource(0);
    let mut count = problem.elements();
    while commands.is_empty() || count > 1 {
        let sums = count.div_ceil(group * STEPS * form.span());
        let mut to = Operand::Resource(1);
        if sums > 1 {
            to = Operand::Fixture(fixtures.len());
            fixtures.push(Resource::new("partial sums", Role::Output, Element::FLOAT, 0..sums));
        }
        let operands = vec![from, to.clone(), Operand::value(Element::ULONG, count)];
        commands.push(Command::Launch(form.launch_groups(&KERNEL, sums, group, operands)));
        from = to;
        count = sums;
    }

    let mut input = problem.floats("in", Role::Input);
    input.contents = Some(Contents::Terms { count: problem.cell.size.amount / ELEMENT_BYTES });
    let resources = vec![input, floats("the sum", Role::Output, 0..1)];
    let terms = problem.window.start as usize..problem.window.end as usize;
    let mut draft = draft(resources, commands, Formula::Sum(Sum { terms }), Character::Stream);
    draft.part.fixtures = fixtures;
    draft.bytes = problem.size();
    draft.flops = problem.elements();
    Ok(draft)
}
