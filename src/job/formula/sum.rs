//! The sum of a buffer.

use std::ops::Range;

use multiversion::multiversion;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Native, Predictor, USUAL_BLOCK, native};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    /// A job in parts leaves one sum for each, of these elements of the uncut input.
    pub terms: Range<usize>,
}

impl Sum {
    pub(super) fn native(&self) -> Native {
        native::in_to_out(|input, output| {
            let mut sums = vec![0.0; input.len().div_ceil(USUAL_BLOCK)];
            native::share(&mut sums, 1, USUAL_BLOCK / 2, |first, sums| {
                let blocks = input[first * USUAL_BLOCK..].chunks(USUAL_BLOCK);
                for (to, block) in sums.iter_mut().zip(blocks) {
                    *to = sum(block);
                }
            });
            output[0] = sum(&sums);
        })
    }

    /// A tolerance for rounding would let a large sum lose terms unseen, so a check's terms sum exactly.
    pub(super) fn predictor(&self) -> Predictor {
        let terms = self.terms.clone();
        Predictor::of_floats(0, move |inputs, _, output| {
            let of_block = |first: usize| {
                let block = inputs.of(0).floats(first, USUAL_BLOCK.min(terms.end - first));
                f64::from(sum(&block))
            };
            let total: f64 = terms.clone().into_par_iter().step_by(USUAL_BLOCK).map(of_block).sum();
            output[0] = total as f32;
        })
    }
}

#[multiversion(targets = "simd")]
fn sum(values: &[f32]) -> f32 {
    let (blocks, rest) = values.as_chunks::<64>();
    let mut sums = [0f32; 64];
    for block in blocks {
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum += value;
        }
    }
    sums.iter().chain(rest).sum()
}
