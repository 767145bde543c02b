//! The input's slices, added up element by element.

use serde::{Deserialize, Serialize};

use super::Predictor;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fold {
    pub slices: u32,
    /// Each slice has this many floats, and so has the output.
    pub length: usize,
    /// Each slice is added this many times.
    pub laps: u32,
}

impl Fold {
    pub(super) fn predictor(self) -> Predictor {
        // Laps are summed one by one, and each brings a sum of its slices.
        Predictor::of_floats(self.slices + self.laps, move |inputs, first, output| {
            output.fill(0.0);
            for slice in 0..self.slices as usize {
                let terms = inputs.of(0).floats(slice * self.length + first, output.len());
                for (sum, term) in output.iter_mut().zip(terms) {
                    *sum += self.laps as f32 * term;
                }
            }
        })
    }
}
