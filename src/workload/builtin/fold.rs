//! Kernels that add up slices of their input, which they read from local memory or from an image.

use super::form::{Form, operands};
use super::{BuiltIn, Problem, draft, floats};
use crate::job::formula::{Fold, Formula};
use crate::job::{Command, Element, Launch, Operand, Resource, Scalar};
use crate::model::buffer::Role;
use crate::model::units::Bytes;
use crate::model::work::Character;
use crate::opencl::Image;
use crate::workload::Draft;

pub(super) const LOCAL: BuiltIn = BuiltIn {
    name: "local_bandwidth",
    source: Some(include_str!("../../../cl/local_bandwidth.cl")),
    params: &[],
    forms: &[],
    draft: local_bandwidth,
};

pub(super) const IMAGE: BuiltIn = BuiltIn {
    name: "image_bandwidth",
    source: Some(include_str!("../../../cl/image_bandwidth.cl")),
    params: &[],
    forms: &[],
    draft: image_bandwidth,
};

/// Every device has twice as much local memory, and a CPU's first cache holds it.
const TILE: Bytes = Bytes(16 * Bytes::KIB);
const LOCAL_SLICES: u32 = 8;
const LAPS: u32 = 2048;
const IMAGE_SLICES: u32 = 16;
const PIXEL: Element = Element { scalar: Scalar::Float, lanes: 4 };
/// Images lie in memory in tiles, so a work group reads a patch of this width.
const PATCH_WIDTH: u64 = 16;

fn local_bandwidth(problem: &Problem) -> Result<Draft, String> {
    require_whole_tiles(problem)?;
    let mut form = Form::of_floats(problem)?;
    let item_bytes = u64::from(LOCAL_SLICES) * form.access_bytes();
    let group = (TILE.0 / item_bytes).min(1 << problem.group_limit.ilog2());
    form.defines = vec![("GROUP", group), ("SLICES", LOCAL_SLICES.into())];
    let items = problem.size().0 / item_bytes;
    let operands = operands(2, items, &[Operand::value(Element::UINT, LAPS)]);
    let launch = form.launch_groups(&LOCAL, items / group, group, operands);
    let input = problem.floats("in", Role::Input);
    Ok(Draft {
        bytes: Bytes(u64::from(LAPS) * problem.size().0),
        ..folded(input, LOCAL_SLICES, LAPS, launch, Character::LocalMemory)
    })
}

fn image_bandwidth(problem: &Problem) -> Result<Draft, String> {
    require_whole_tiles(problem)?;
    let pixels = problem.size().0 / PIXEL.bytes();
    let in_band = pixels / u64::from(IMAGE_SLICES);
    // The image is as nearly square as a width that is a power of two allows.
    let width = 1 << pixels.isqrt().ilog2().min(in_band.trailing_zeros());
    let rows = in_band / width;

    let mut form = Form::of_floats(problem)?;
    form.lanes = PIXEL.lanes;
    form.defines = vec![("SLICES", IMAGE_SLICES.into())];
    let operands = vec![
        Operand::Resource(0),
        Operand::Resource(1),
        Operand::value(Element::UINT, rows as u32),
    ];
    let mut launch = form.launch_groups(&IMAGE, 1, 1, operands);
    let patch_rows = (problem.group_limit / PATCH_WIDTH).clamp(1, 8);
    launch.call.global = vec![width, rows.next_multiple_of(patch_rows)];
    launch.call.local = Some(vec![PATCH_WIDTH, patch_rows]);

    let format = "RGBA FLOAT".parse()?;
    let input = Resource {
        data_type: PIXEL.into(),
        window: 0..pixels,
        image: Some(Image::new(format, &[width, pixels / width])),
        ..problem.floats("in", Role::Input)
    };
    Ok(folded(input, IMAGE_SLICES, 1, launch, Character::Image))
}

fn require_whole_tiles(problem: &Problem) -> Result<(), String> {
    if problem.size().0.is_multiple_of(TILE.0) {
        return Ok(());
    }
    Err(format!("{} needs a multiple of {TILE}", problem.cell.series.kernel))
}

fn folded(input: Resource, slices: u32, laps: u32, launch: Launch, character: Character) -> Draft {
    let length = input.size().0 / Element::FLOAT.bytes() / u64::from(slices);
    let resources = vec![input, floats("out", Role::Output, 0..length)];
    let formula = Formula::Fold(Fold { slices, length: length as usize, laps });
    Draft { grain: None, ..draft(resources, vec![Command::Launch(launch)], formula, character) }
}
