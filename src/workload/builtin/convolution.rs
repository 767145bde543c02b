//! A square filter over an image with `row` pixels to a row, a ragged last row, and zeros outside.

use super::form::{Form, operands};
use super::{BuiltIn, Param, Problem, draft, floats, whole};
use crate::job::formula::{Convolution, Formula};
use crate::job::{Command, Element, Operand, Resource, Scalar};
use crate::model::buffer::Role;
use crate::model::cell::{Axis, ParamValue, Storage, Width};
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::model::work::Character;
use crate::opencl::Image;
use crate::workload::{Draft, ELEMENT_BYTES};

const FILTER: Param = Param {
    name: "filter",
    default: Some("3"),
    parse: |text| whole(text, 1..=9).filter(|side| side % 2 == 1).map(ParamValue::Whole),
    valid_values: "1, 3, 5, 7 or 9",
};

const ROW: Param = Param {
    name: "row",
    default: Some("1024"),
    parse: |text| whole(text, 1..=1 << 30).map(ParamValue::Whole),
    valid_values: "1 to 1073741824 pixels",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "convolution",
    source: Some(include_str!("../../../cl/convolution.cl")),
    params: &[FILTER, ROW],
    forms: &[Axis::WorkGroup, Axis::Width, Axis::Storage],
    draft: convolution,
};

fn convolution(problem: &Problem) -> Result<Draft, String> {
    let filter = problem.number(&FILTER)?;
    let row = problem.number(&ROW)?;
    let has_images = problem.cell.series.storage == Storage::Image;
    let (form, tile_rows) = if has_images {
        image_tiling(problem, filter, row)?
    } else {
        tiling(problem, filter, row)?
    };

    // A part is an image of its own, with the rows of its neighbours that the filter reaches.
    let window = &problem.window;
    let all_pixels = problem.cell.size.amount / ELEMENT_BYTES;
    let reach = filter / 2 * row;
    let image = window.start.saturating_sub(reach)..(window.end + reach).min(all_pixels);
    let pixels = image.end - image.start;
    let halo = [window.start - image.start, image.end - window.end];
    let format = "R FLOAT".parse()?;
    let as_image = has_images.then(|| Image::new(format, &[row, pixels / row]));
    let buffer =
        |name, role| Resource { halo, image: as_image, ..floats(name, role, image.clone()) };
    let resources = vec![buffer("in", Role::Input), buffer("out", Role::Output)];

    let formula = Convolution {
        side: filter as usize,
        row: row as i64,
        all_pixels: all_pixels as i64,
        part_pixels: pixels as i64,
    };
    let tiles = [row.div_ceil(form.span()), pixels.div_ceil(row).div_ceil(tile_rows)];
    let launch =
        form.launch(&KERNEL, problem, tiles, operands(2, pixels, &packed(&formula.weights())));
    let commands = vec![Command::Launch(launch)];
    let mut draft = draft(resources, commands, Formula::Convolution(formula), Character::Dense);
    draft.flops = 2 * filter * filter * problem.elements();
    draft.grain = Some(Bytes(row * ELEMENT_BYTES));
    Ok(draft)
}

/// The kernel's form, and how many rows high a work item's tile is.
fn tiling(problem: &Problem, filter: u64, row: u64) -> Result<(Form, u64), String> {
    let mut form = Form::of_floats(problem)?;
    let runs = problem.is_tuned_for_cpu();
    let rows_start_aligned = form.aligned && row.is_multiple_of(form.lanes);
    let tile_rows = match problem.cell.series.width {
        Width::Fixed(_) => 1,
        Width::Auto if runs => {
            form.vectors = 64;
            1
        }
        // Unaligned vectors are scalar loads with gaps between them; a single column has no gaps.
        Width::Auto if !rows_start_aligned => {
            form.lanes = 1;
            form.aligned = true;
            8
        }
        // Taller tiles share more of their halo, and take more registers.
        Width::Auto if filter == 5 || filter == 7 => 8,
        Width::Auto => 4,
    };
    form.aligned &= row.is_multiple_of(form.lanes);
    form.stream = problem.should_stream_output();
    form.defines =
        vec![("FILTER", filter), ("ROW", row), ("ROWS", tile_rows), ("RUNS", runs.into())];
    Ok((form, tile_rows))
}

/// A work item takes a column of pixels, since an image gives them one at a time.
fn image_tiling(problem: &Problem, filter: u64, row: u64) -> Result<(Form, u64), String> {
    if problem.cell.series.width != Width::Auto {
        return Err("an image has no width of access to choose".into());
    }
    if !problem.cell.size.amount.is_multiple_of(row * ELEMENT_BYTES) {
        return Err("an image has whole rows, and this size leaves a ragged one".into());
    }
    if problem.device.class == Class::Host {
        return Err("images need an OpenCL device".into());
    }
    let tile_rows = 8;
    let defines = vec![("FILTER", filter), ("ROW", row), ("ROWS", tile_rows), ("IMAGES", 1)];
    Ok((Form { lanes: 1, vectors: 1, defines, ..Form::of_floats(problem)? }, tile_rows))
}

/// The kernel takes its weights as six `float16`.
fn packed(weights: &[f32]) -> [Operand; 6] {
    let mut vectors = [[0f32; 16]; 6];
    vectors.as_flattened_mut()[..weights.len()].copy_from_slice(weights);
    vectors.map(|vector| Operand::value(Element { scalar: Scalar::Float, lanes: 16 }, vector))
}
