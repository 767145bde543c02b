//! A square filter over an image with a ragged last row, and zeros outside it.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::{Native, Predictor, native};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convolution {
    /// The filter is this many pixels wide and high.
    pub side: usize,
    /// The image has this many pixels to a row.
    pub row: i64,
    /// The uncut image has this many pixels.
    pub all_pixels: i64,
    /// The part has this many, halo included, and is an image of its own to whatever computes it.
    pub part_pixels: i64,
}

impl Convolution {
    /// They all differ, so that a mirrored or transposed filter gives another result.
    pub fn weights(self) -> Vec<f32> {
        let taps = self.side * self.side;
        (0..taps).map(|tap| (taps + tap + 1) as f32 / (taps * taps) as f32).collect()
    }

    fn over(self, pixels: i64) -> Filter {
        Filter { side: self.side, weights: self.weights(), row: self.row, pixels }
    }
}

impl Convolution {
    pub(super) fn native(&self) -> Native {
        let filter = self.over(self.part_pixels);
        native::in_to_out(move |image, output| {
            let read = |first: usize, line: &mut [f32]| {
                line.copy_from_slice(&image[first..][..line.len()])
            };
            native::share(output, 16, filter.weights.len(), |first, sums| {
                filter.convolve(&read, first, sums)
            });
        })
    }

    pub(super) fn predictor(&self) -> Predictor {
        let filter = self.over(self.all_pixels);
        Predictor::of_floats(filter.weights.len() as u32 + 1, move |inputs, first, output| {
            filter.convolve(&|first, line| inputs.of(0).read(first, line), first, output);
        })
    }
}

/// Fills a slice with the pixels from an index on.
type Image<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

struct Filter {
    side: usize,
    weights: Vec<f32>,
    row: i64,
    pixels: i64,
}

impl Filter {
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
}

#[multiversion(targets = "simd")]
fn add_taps(weights: &[f32], line: &[f32], sums: &mut [f32]) {
    for (tap, weight) in weights.iter().enumerate() {
        for (sum, pixel) in sums.iter_mut().zip(&line[tap..]) {
            *sum += weight * pixel;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::inputs::{Filler, Noise, Pattern};

    #[test]
    fn the_filter_agrees_with_the_definition_on_ragged_images() {
        for (side, row, pixels) in [(3, 7, 40), (9, 5, 23), (5, 64, 3), (1, 1, 4), (3, 1, 9)] {
            let filter =
                Convolution { side, row, all_pixels: pixels, part_pixels: pixels }.over(pixels);
            let image = Filler::Pattern(Pattern::new(Noise::Positive, 1).into());
            let input = image.floats(0, pixels as usize);
            let mut output = input.clone();
            let (head, tail) = output.split_at_mut(2);
            filter.convolve(&|first, line| image.read(first, line), 0, head);
            filter.convolve(&|first, line| image.read(first, line), 2, tail);

            let side = side as i64;
            for (index, &found) in (0..).zip(&output) {
                let term = |(tap, weight): (i64, &f32)| {
                    let x = index % row + tap % side - side / 2;
                    let y = index / row + tap / side - side / 2;
                    let inside = (0..row).contains(&x) && (0..pixels).contains(&(y * row + x));
                    inside.then(|| weight * input[(y * row + x) as usize])
                };
                let defined: f32 = (0..).zip(&filter.weights).filter_map(term).sum();
                assert!((found / defined - 1.0).abs() < 1e-5, "{side} {row} {index}");
            }
        }
    }
}
