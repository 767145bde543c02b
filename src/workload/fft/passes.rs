//! The launches of `cl/fft.cl` that make up a transform.

use std::f64::consts::TAU;

use super::{KERNEL, Transform};
use crate::model::units::Bytes;
use crate::workload::form::Form;
use crate::workload::{Fixture, Launch, Operand, Problem};

/// What a work group holds in local memory, of which every device has twice as much.
const TILE_BYTES: u64 = 16 * 1024;
/// The least tile, in points, that leaves a pass enough columns for its accesses to merge.
const LEAST_TILE: u64 = 1024;
/// Of a transform that takes several passes.
const LARGEST_RADIX: u64 = 128;
const POINTS_PER_ITEM: u64 = 8;

pub fn plan(
    problem: &Problem,
    transform: Transform,
    batch: u64,
) -> Result<(Vec<Launch>, Vec<Fixture>), String> {
    let (points, group_limit) = (transform.points(), problem.device.max_work_group.max(1));
    let tile = (TILE_BYTES / transform.complex_bytes()).min(POINTS_PER_ITEM << group_limit.ilog2());
    if tile < LEAST_TILE {
        return Err(format!(
            "fft needs work groups of {} items (CL_DEVICE_MAX_WORK_GROUP_SIZE)",
            LEAST_TILE / POINTS_PER_ITEM
        ));
    }
    let passes = if points <= tile { 1 } else { points.ilog2().div_ceil(LARGEST_RADIX.ilog2()) };
    let radices = (0..passes).map(|pass| 1u64 << ((points.ilog2() + pass) / passes));
    let steps = passes as usize + usize::from(transform.is_real);

    // The output may be write-only, so the steps between go through scratch buffers by turns.
    let place = |step: usize| match step {
        0 => Operand::Buffer(0),
        last if last == steps => Operand::Buffer(1),
        _ => Operand::Fixture(1 + (step - 1) % 2),
    };
    let launch = |step: usize, defines: &[(&'static str, u64)], groups: u64, items: u64| {
        let form = Form {
            element: if transform.is_double { "double" } else { "float" },
            element_bytes: transform.complex_bytes() / 2,
            lanes: 2,
            vectors: 1,
            aligned: problem.buffer_alignment.0 >= transform.complex_bytes(),
            stream: false,
            defines: [
                &[
                    ("DOUBLE", transform.is_double.into()),
                    ("POINTS", points),
                    ("ROOTS", transform.length),
                ],
                defines,
            ]
            .concat(),
        };
        form.launch_groups(
            &KERNEL,
            groups,
            items,
            vec![place(step), place(step + 1), Operand::scalar(batch), Operand::Fixture(0)],
        )
    };
    let (mut launches, mut done) = (Vec::new(), 1);
    for radix in radices {
        let columns = if passes == 1 { LEAST_TILE.div_ceil(radix) } else { tile / radix };
        let defines = [("RADIX", radix), ("DONE", done), ("COLUMNS", columns)];
        launches.push(launch(
            launches.len(),
            &defines,
            (batch * points / radix).div_ceil(columns),
            columns * radix / POINTS_PER_ITEM,
        ));
        done *= radix;
    }
    if transform.is_real {
        let items = LEAST_TILE / POINTS_PER_ITEM;
        let last = launch(launches.len(), &[], (batch * (points + 1)).div_ceil(items), items);
        launches.push(Launch { entry: "untangle".into(), ..last });
    }
    let scratch = (1..steps.min(3)).map(|_| Fixture { size: problem.bytes(1), contents: None });
    Ok((launches, [roots(transform)].into_iter().chain(scratch).collect()))
}

fn roots(transform: Transform) -> Fixture {
    let fill = move |table: &mut [f32]| {
        let parts = (0..transform.length).flat_map(|k| {
            let (sine, cosine) = (-TAU * k as f64 / transform.length as f64).sin_cos();
            [cosine, sine]
        });
        match transform.is_double {
            true => bytemuck::cast_slice_mut(table)
                .iter_mut()
                .zip(parts)
                .for_each(|(to, part): (&mut f64, _)| *to = part),
            false => table.iter_mut().zip(parts).for_each(|(to, part)| *to = part as f32),
        }
    };
    Fixture {
        size: Bytes(transform.length * transform.complex_bytes()),
        contents: Some(Box::new(fill)),
    }
}
