//! The latency of loads that depend on each other, in a working set of the cell's size.

use super::form::{Form, operands};
use super::{BuiltIn, Problem, draft};
use crate::job::check::Check;
use crate::job::formula::{Chase, Formula};
use crate::job::inputs::Contents;
use crate::job::inputs::chain::{LINE_BYTES, WALKERS};
use crate::job::{Command, Element, Number, Operand, Resource};
use crate::model::buffer::Role;
use crate::model::cell::{Cache, Scope};
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::model::work::{Character, Items};
use crate::workload::{Draft, ELEMENT_BYTES};

pub const KERNEL: BuiltIn = BuiltIn {
    name: "pointer_chase",
    source: Some(include_str!("../../../cl/pointer_chase.cl")),
    params: &[],
    forms: &[],
    draft: pointer_chase,
};

/// The kernel makes this many hops in one round of its loop.
const BURST: u32 = 31;
/// A CPU's first cache may hold this much.
const TINY_CHAIN: Bytes = Bytes(48 * Bytes::KIB);
/// No cache that belongs to one compute unit is much larger.
const SMALL_CHAIN: Bytes = Bytes(2 * Bytes::MIB);
/// A place is a 32-bit index of a word.
const LONGEST_CHAIN: Bytes = Bytes(ELEMENT_BYTES << 32);

fn pointer_chase(problem: &Problem) -> Result<Draft, String> {
    let size = problem.size();
    let series = &problem.cell.series;
    if series.scope != Scope::Kernel || series.cache == Some(Cache::Cold) {
        return Err("pointer_chase needs scope kernel and a warm cache".into());
    }
    if !size.0.is_multiple_of(LINE_BYTES as u64) || size > LONGEST_CHAIN {
        return Err(format!(
            "pointer_chase needs a multiple of {LINE_BYTES} bytes, up to {LONGEST_CHAIN}"
        ));
    }
    let lines = size.0 / LINE_BYTES as u64;
    let is_small = size <= SMALL_CHAIN;
    // A launch must far outlast its fixed cost, even in the fastest cache that can hold the chain.
    let rough_hops: u32 = match problem.device.class {
        Class::Cpu if size <= TINY_CHAIN => 1 << 20,
        Class::Cpu if is_small => 1 << 17,
        Class::Cpu => 1 << 14,
        _ if is_small => 1 << 14,
        _ => 1 << 12,
    };
    // An odd number of hops is no whole number of laps of a usual chain, so standing still fails the check.
    let bursts = (rough_hops / BURST) | 1;
    let hops = bursts * BURST;

    let mut form = Form::of_floats(problem)?;
    form.defines = vec![
        ("WALKERS", WALKERS as u64),
        ("BURST", BURST.into()),
        ("LINE", LINE_BYTES as u64 / ELEMENT_BYTES),
    ];
    let lines_to_touch = if is_small { lines as u32 } else { 0 };
    let scalars = [bursts, lines_to_touch].map(|value| Operand::value(Element::UINT, value));
    let launch = form.launch_groups(&KERNEL, 1, WALKERS as u64, operands(2, lines, &scalars));

    let mut chain = Resource::new("chain", Role::Input, Element::UINT, problem.window.clone());
    chain.contents = Some(Contents::Chain);
    let mut state = Resource::new("the place reached", Role::InOut, Element::UINT, 0..2);
    state.contents = Some(Contents::Between([Number::Whole(0); 2]));
    state.check = Some(Check::BY_FORMULA);
    let formula = Formula::Chase(Chase { hops });
    Ok(Draft {
        bytes: Bytes(0),
        items: Some(Items::new(hops.into(), "loads")),
        grain: None,
        ..draft(vec![chain, state], vec![Command::Launch(launch)], formula, Character::Latency)
    })
}
