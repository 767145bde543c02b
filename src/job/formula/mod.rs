//! What each built-in kernel computes, on the host. A formula predicts a device's output for the
//! check, and does the work of the `host` device.

mod affine;
mod convolution;
mod fft;
mod native;
mod streams;
mod sum;

use serde::{Deserialize, Serialize};

pub use self::affine::Affine;
pub use self::convolution::Convolution;
pub use self::fft::Transform;
pub use self::native::Native;
pub use self::streams::{Gather, Saxpy};
pub use self::sum::Sum;
use super::check::Tolerance;
use super::inputs::Inputs;

/// This many floats stay in a core's cache.
const USUAL_BLOCK: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Formula {
    Saxpy(Saxpy),
    Gather(Gather),
    Convolution(Convolution),
    Affine(Affine),
    Sum(Sum),
    Fft(Transform),
}

impl Formula {
    pub fn native(&self) -> Native {
        self.computation().native()
    }

    /// `repeats` is how often the kernel runs on its buffers.
    pub(super) fn predictor(&self, repeats: u32) -> Predictor {
        self.computation().predictor(repeats)
    }

    fn computation(&self) -> &dyn Computation {
        match self {
            Self::Saxpy(saxpy) => saxpy,
            Self::Gather(gather) => gather,
            Self::Convolution(convolution) => convolution,
            Self::Affine(affine) => affine,
            Self::Sum(sum) => sum,
            Self::Fft(transform) => transform,
        }
    }
}

trait Computation {
    fn native(&self) -> Native;
    fn predictor(&self, repeats: u32) -> Predictor;
}

/// Writes the uncut job's output from a scalar's index on, and says how far a device may be off.
type Predict = Box<dyn Fn(&Inputs, usize, &mut [u8]) -> Tolerance + Sync>;

pub(super) struct Predictor {
    /// It predicts this many scalars at a time.
    pub block: usize,
    pub predict: Predict,
}

impl Predictor {
    /// Each rounding may cost the device, and the host, half a unit in the last place.
    fn of_floats(
        roundings: u32,
        predict: impl Fn(&Inputs, usize, &mut [f32]) + Sync + 'static,
    ) -> Self {
        let relative = f64::from(roundings) * f64::from(f32::EPSILON);
        Self {
            block: USUAL_BLOCK,
            predict: Box::new(move |inputs, first, bytes| {
                predict(inputs, first, bytemuck::cast_slice_mut(bytes));
                Tolerance { relative, absolute: 0.0, steps: 0 }
            }),
        }
    }
}
