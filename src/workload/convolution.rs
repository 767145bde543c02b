//! A square filter over an image with `row` pixels to a row, a ragged last row, and zeros outside.

use multiversion::multiversion;

use super::form::{Form, operands};
use super::verify::Elementwise;
use super::{
    Argument, BuiltIn, Command, ELEMENT_BYTES, Job, Operand, Param, Pattern, Problem, USUAL_FORMS,
    native, whole,
};
use crate::model::cell::{Value, Width};
use crate::model::strategy::Role;
use crate::model::units::Bytes;

const FILTER: Param = Param {
    name: "filter",
    default: Some("3"),
    parse: |text| whole(text, 1..=9).filter(|side| side % 2 == 1).map(Value::Whole),
    valid_values: "1, 3, 5, 7 or 9",
};

const ROW: Param = Param {
    name: "row",
    default: Some("1024"),
    parse: |text| whole(text, 1..=1 << 30).map(Value::Whole),
    valid_values: "1 to 1073741824 pixels",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "convolution",
    source: Some(include_str!("../../cl/convolution.cl")),
    params: &[FILTER, ROW],
    forms: USUAL_FORMS,
    job,
};

fn job(problem: &Problem) -> Result<Job, String> {
    let (filter, row) =
        problem.number(&FILTER).zip(problem.number(&ROW)).ok_or("a param is missing")?;
    let mut form = Form::of_floats(problem)?;
    let runs = problem.is_tuned_for_cpu();
    let rows_start_aligned = row.is_multiple_of(form.lanes);
    let tile_rows = match problem.cell.series.width {
        Width::Fixed(_) => 1,
        Width::Auto if runs => {
            form.vectors = 64;
            1
        }
        // Unaligned vectors are scalar loads with gaps between them; a single column has no gaps.
        Width::Auto if !(rows_start_aligned && form.aligned) => {
            (form.lanes, form.aligned) = (1, true);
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

    // A part is an image of its own, with the rows of its neighbours that the filter reaches.
    let (own, all, halo) = (&problem.window, problem.cell.size.0 / ELEMENT_BYTES, filter / 2 * row);
    let image = own.start.saturating_sub(halo)..(own.end + halo).min(all);
    let (pixels, skipped) = (image.end - image.start, (own.start - image.start) as usize);
    let buffer = |role| Argument {
        own: skipped..skipped + problem.elements() as usize,
        ..Argument::new(role, image.clone())
    };

    let tiles = [row.div_ceil(form.span()), pixels.div_ceil(row).div_ceil(tile_rows)];
    let [reference, of_part] =
        [all, pixels].map(|pixels| Convolution::new(filter as usize, row as i64, pixels as i64));
    let mut packed = [[0f32; 16]; 6];
    packed.as_flattened_mut()[..reference.weights.len()].copy_from_slice(&reference.weights);
    let launch =
        form.launch(&KERNEL, problem, tiles, operands(2, pixels, &packed.map(Operand::scalar)));
    let convolve = move |image: &[f32], output: &mut [f32]| {
        let read =
            |first: usize, line: &mut [f32]| line.copy_from_slice(&image[first..][..line.len()]);
        native::share(output, 16, of_part.weights.len(), |first, sums| {
            of_part.convolve(&read, first, sums)
        });
    };
    Ok(Job {
        buffers: [Role::Input, Role::Output].map(buffer).into(),
        flops: 2 * filter * filter * problem.elements(),
        grain: Some(Bytes(row * ELEMENT_BYTES)),
        native: native::in_to_out(convolve),
        ..problem.job([Role::Input, Role::Output], Command::Launches(vec![launch]), reference)
    })
}

/// Fills a slice with the pixels from an index on.
type Image<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

#[multiversion(targets = "simd")]
fn add_taps(weights: &[f32], line: &[f32], sums: &mut [f32]) {
    for (tap, weight) in weights.iter().enumerate() {
        for (sum, pixel) in sums.iter_mut().zip(&line[tap..]) {
            *sum += weight * pixel;
        }
    }
}

struct Convolution {
    side: usize,
    /// All different, so that a mirrored or transposed filter gives another result.
    weights: Vec<f32>,
    row: i64,
    pixels: i64,
}

impl Convolution {
    fn new(side: usize, row: i64, pixels: i64) -> Self {
        let taps = side * side;
        let weights = (0..taps).map(|tap| (taps + tap + 1) as f32 / (taps * taps) as f32);
        Self { side, weights: weights.collect(), row, pixels }
    }

    /// Adds up the taps for `sums.len()` pixels of one row, from pixel `first` on.
    fn sum_run(&self, image: Image, first: i64, sums: &mut [f32]) {
        let radius = self.side as i64 / 2;
        let left = first % self.row - radius;
        sums.fill(0.0);
        let mut line = vec![0.0; sums.len() + self.side - 1];
        for (dy, weights) in (-radius..).zip(self.weights.chunks(self.side)) {
            let row_start = (first / self.row + dy) * self.row;
            let from = left.max(0);
            let to = (left + line.len() as i64).min(self.row).min(self.pixels - row_start);
            if row_start < 0 || to <= from {
                continue;
            }
            line.fill(0.0);
            let inside = (from - left) as usize..(to - left) as usize;
            image((row_start + from) as usize, &mut line[inside]);
            add_taps(weights, &line, sums);
        }
    }

    /// Writes the output from pixel `first` on.
    fn convolve(&self, image: Image, first: usize, mut output: &mut [f32]) {
        let mut first = first as i64;
        while !output.is_empty() {
            let rest_of_row = (self.row - first % self.row) as usize;
            let (run, rest) = output.split_at_mut(rest_of_row.min(output.len()));
            self.sum_run(image, first, run);
            first += run.len() as i64;
            output = rest;
        }
    }
}

impl Elementwise for Convolution {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        self.convolve(&|first, line| inputs[0].fill(first, line), first, expected);
    }

    fn roundings(&self) -> f32 {
        self.weights.len() as f32 + 1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reference_agrees_with_the_definition_on_ragged_images() {
        for (side, row, pixels) in [(3, 7, 40), (9, 5, 23), (5, 64, 3), (1, 1, 4), (3, 1, 9)] {
            let (convolution, image) = (
                Convolution::new(side, row, pixels),
                Pattern::new(crate::workload::Values::Positive, 1),
            );
            let mut input = vec![0.0; pixels as usize];
            image.fill(0, &mut input);
            let mut output = input.clone();
            let (head, tail) = output.split_at_mut(2);
            let inputs = [image];
            convolution.expect(&inputs, 0, head);
            convolution.expect(&inputs, 2, tail);

            let side = side as i64;
            for (index, &found) in (0..).zip(&output) {
                let term = |(tap, weight): (i64, &f32)| {
                    let x = index % row + tap % side - side / 2;
                    let y = index / row + tap / side - side / 2;
                    let inside = (0..row).contains(&x) && (0..pixels).contains(&(y * row + x));
                    inside.then(|| weight * input[(y * row + x) as usize])
                };
                let defined: f32 = (0..).zip(&convolution.weights).filter_map(term).sum();
                assert!((found / defined - 1.0).abs() < 1e-5, "{side} {row} {index}");
            }
        }
    }
}
