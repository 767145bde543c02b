//! The launches of `cl/fft.cl` that make up a transform.

use super::{KERNEL, complex};
use crate::job::formula::Transform;
use crate::job::inputs::Contents;
use crate::job::{Command, Element, Operand, Part, Resource};
use crate::model::buffer::Role;
use crate::model::units::Bytes;
use crate::workload::builtin::Problem;
use crate::workload::builtin::form::Form;

/// A work group holds this much in local memory, of which every device has twice as much.
const TILE_BYTES: u64 = 16 * 1024;
/// A tile of fewer points leaves a pass too few columns for its accesses to merge. It is used only
/// where work groups must be small, as on a Mali.
const GOOD_TILE: u64 = 1024;
const LEAST_TILE: u64 = 512;
/// A transform that takes several passes uses no larger radix.
const LARGEST_RADIX: u64 = 128;
const POINTS_PER_ITEM: u64 = 8;
/// A GPU's work group can hold this many points in its registers, and trades them through a tile of floats.
const IN_REGISTERS: [u64; 3] = [4096, 8192, 16384];
const POINTS_IN_REGISTERS_PER_ITEM: u64 = 32;
const TRADED_FLOATS: u64 = 8192;
const LOCAL_MEMORY_FOR_TRADING: Bytes = Bytes(33 * Bytes::KIB);

/// Adds the launches and fixtures for `batch` transforms.
pub fn add_to(
    part: &mut Part,
    problem: &Problem,
    transform: Transform,
    batch: u64,
) -> Result<(), String> {
    let points = transform.points();
    let tile = (TILE_BYTES / transform.complex_bytes())
        .min(POINTS_PER_ITEM << problem.group_limit.ilog2());
    if tile < LEAST_TILE {
        return Err(format!(
            "fft needs work groups of {} items (CL_DEVICE_MAX_WORK_GROUP_SIZE)",
            LEAST_TILE / POINTS_PER_ITEM
        ));
    }
    let small_tile = tile.min(GOOD_TILE);
    let in_registers = fits_in_registers(problem, transform);
    let passes = if points <= tile || in_registers {
        1
    } else {
        points.ilog2().div_ceil(LARGEST_RADIX.ilog2())
    };
    let steps = passes as usize + usize::from(transform.is_real);

    // The output may be write-only, so the steps between go through scratch buffers by turns.
    let place = |step: usize| match step {
        0 => Operand::Resource(0),
        last if last == steps => Operand::Resource(1),
        _ => Operand::Fixture(1 + (step - 1) % 2),
    };
    let operands = |step: usize| {
        vec![
            place(step),
            place(step + 1),
            Operand::value(Element::ULONG, batch),
            Operand::Fixture(0),
        ]
    };
    if in_registers {
        let mut form = form(problem, transform);
        form.defines.push(("TILE", TRADED_FLOATS.min(points)));
        let items = points / POINTS_IN_REGISTERS_PER_ITEM;
        let mut launch = form.launch_groups(&KERNEL, batch, items, operands(0));
        launch.entry = "fft_in_registers".into();
        part.commands.push(Command::Launch(launch));
    } else {
        let mut done = 1;
        for pass in 0..passes {
            let radix = 1u64 << ((points.ilog2() + pass) / passes);
            let columns = if passes == 1 { small_tile.div_ceil(radix) } else { tile / radix };
            let mut form = form(problem, transform);
            form.defines.extend([("RADIX", radix), ("DONE", done), ("COLUMNS", columns)]);
            let groups = (batch * points / radix).div_ceil(columns);
            let items = columns * radix / POINTS_PER_ITEM;
            let launch = form.launch_groups(&KERNEL, groups, items, operands(pass as usize));
            part.commands.push(Command::Launch(launch));
            done *= radix;
        }
    }
    if transform.is_real {
        let items = small_tile / POINTS_PER_ITEM;
        let groups = (batch * transform.bins()).div_ceil(items);
        let mut launch =
            form(problem, transform).launch_groups(&KERNEL, groups, items, operands(steps - 1));
        launch.entry = "untangle".into();
        part.commands.push(Command::Launch(launch));
    }

    let mut roots = Resource::new("roots", Role::Input, complex(transform), 0..transform.length);
    roots.contents = Some(Contents::Roots);
    part.fixtures.push(roots);
    for _ in 1..steps.min(3) {
        part.fixtures.push(Resource::new(
            "scratch",
            Role::Output,
            complex(transform),
            0..batch * points,
        ));
    }
    Ok(())
}

fn fits_in_registers(problem: &Problem, transform: Transform) -> bool {
    let points = transform.points();
    problem.device.class.is_gpu()
        && !transform.is_double
        && IN_REGISTERS.contains(&points)
        && points / POINTS_IN_REGISTERS_PER_ITEM <= problem.group_limit
        && problem.device.local_memory >= LOCAL_MEMORY_FOR_TRADING
}

fn form(problem: &Problem, transform: Transform) -> Form {
    Form {
        scalar: transform.scalar(),
        lanes: 2,
        vectors: 1,
        aligned: problem.buffer_alignment.0 >= transform.complex_bytes(),
        stream: false,
        defines: vec![("POINTS", transform.points()), ("ROOTS", transform.length)],
    }
}
