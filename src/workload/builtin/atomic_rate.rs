//! Atomic additions to counters that no two work items share.

use super::form::{Form, operands};
use super::{BuiltIn, Param, Problem, draft, word};
use crate::job::formula::{Formula, Increment};
use crate::job::{Command, Element, Operand, Resource};
use crate::model::buffer::Role;
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::model::work::{Character, Items};
use crate::workload::Draft;

const MEMORY: Param = Param {
    name: "memory",
    default: Some("global"),
    parse: |text| word(text, &["global", "local"]),
    valid_values: "global or local",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "atomic_rate",
    source: Some(include_str!("../../../cl/atomic_rate.cl")),
    params: &[MEMORY],
    forms: &[],
    draft: atomic_rate,
};

fn atomic_rate(problem: &Problem) -> Result<Draft, String> {
    // A CPU's core makes one atomic at a time, and a GPU's compute unit dozens.
    let laps: u32 = if problem.device.class == Class::Cpu { 32 } else { 512 };
    let group = problem.group_limit.min(256);
    let count = problem.elements();
    let mut form = Form::of_floats(problem)?;
    form.defines = vec![("GROUP", group), ("IN_LOCAL", problem.is(&MEMORY, "local").into())];
    let scalars = [laps, 1].map(|value| Operand::value(Element::UINT, value));
    let launch =
        form.launch_groups(&KERNEL, count.div_ceil(group), group, operands(1, count, &scalars));
    let counters =
        Resource { data_type: Element::UINT.into(), ..problem.floats("counters", Role::InOut) };
    let formula = Formula::Increment(Increment { by: laps });
    Ok(Draft {
        bytes: Bytes(0),
        items: Some(Items::new(count * u64::from(laps), "atomics")),
        grain: None,
        ..draft(vec![counters], vec![Command::Launch(launch)], formula, Character::Atomic)
    })
}
