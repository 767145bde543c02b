//! Formulas that only stream through memory.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::{Native, Predictor, native};

/// `y = a·x + y`, in place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saxpy {
    pub a: f32,
}

impl Saxpy {
    pub(super) fn native(&self) -> Native {
        let a = self.a;
        native::in_to_out(move |x, y| native::share(y, 16, 1, |first, y| saxpy(a, &x[first..], y)))
    }

    pub(super) fn predictor(&self, repeats: u32) -> Predictor {
        let a = repeats as f32 * self.a;
        Predictor::of_floats(repeats + 3, move |inputs, first, y| {
            inputs.of(1).read(first, y);
            saxpy(a, &inputs.of(0).floats(first, y.len()), y);
        })
    }
}

#[multiversion(targets = "simd")]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

/// The output is one element of the input in every `stride`. A stride of 1 makes a copy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gather {
    pub stride: usize,
}

impl Gather {
    pub(super) fn native(&self) -> Native {
        let stride = self.stride;
        let gather = move |input: &[f32], output: &mut [f32]| {
            if stride == 1 {
                return output.copy_from_slice(&input[..output.len()]);
            }
            for (to, from) in output.iter_mut().zip(input.iter().step_by(stride)) {
                *to = *from;
            }
        };
        native::in_to_out(move |input, output| {
            native::share(output, 16, stride.min(16), |first, output| {
                gather(&input[first * stride..], output)
            });
        })
    }

    pub(super) fn predictor(&self) -> Predictor {
        let stride = self.stride;
        Predictor::of_floats(0, move |inputs, first, output| {
            if stride == 1 {
                return inputs.of(0).read(first, output);
            }
            for (index, element) in (first..).zip(output.chunks_mut(1)) {
                inputs.of(0).read(index * stride, element);
            }
        })
    }
}

/// Each 32-bit counter grows by this much, in place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Increment {
    pub by: u32,
}

impl Increment {
    pub(super) fn predictor(self, repeats: u32) -> Predictor {
        let total = self.by.wrapping_mul(repeats);
        Predictor::exact(move |inputs, first, counters: &mut [u32]| {
            inputs.of(0).read(first, counters);
            for counter in counters {
                *counter = counter.wrapping_add(total);
            }
        })
    }
}
