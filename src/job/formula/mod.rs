//! What each built-in kernel computes, on the host. A formula predicts a device's output for the
//! check, and does the work of the `host` device.

mod affine;
mod chase;
mod convolution;
mod fft;
mod fold;
mod native;
mod streams;
mod sum;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

pub use self::affine::{Affine, Arithmetic};
pub use self::chase::Chase;
pub use self::convolution::Convolution;
pub use self::fft::Transform;
pub use self::fold::Fold;
pub use self::native::Native;
pub use self::streams::{Gather, Increment, Saxpy};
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
    Fold(Fold),
    Increment(Increment),
    Chase(Chase),
}

impl Formula {
    /// Returns what sets up the `host` device's code, if there is any. The set-up can take long.
    pub fn native(&self) -> Option<Box<dyn FnOnce() -> Native + '_>> {
        Some(match self {
            Self::Saxpy(saxpy) => Box::new(|| saxpy.native()),
            Self::Gather(gather) => Box::new(|| gather.native()),
            Self::Convolution(convolution) => Box::new(|| convolution.native()),
            Self::Affine(affine) if affine.arithmetic == Arithmetic::Float => {
                Box::new(|| affine.native())
            }
            Self::Sum(sum) => Box::new(|| sum.native()),
            Self::Fft(transform) => Box::new(|| transform.native()),
            Self::Affine(_) | Self::Fold(_) | Self::Increment(_) | Self::Chase(_) => return None,
        })
    }

    /// `repeats` is how often the kernel runs on its buffers.
    pub(super) fn predictor(&self, repeats: u32) -> Predictor {
        match self {
            Self::Saxpy(saxpy) => saxpy.predictor(repeats),
            Self::Gather(gather) => gather.predictor(),
            Self::Convolution(convolution) => convolution.predictor(),
            Self::Affine(affine) => affine.predictor(repeats),
            Self::Sum(sum) => sum.predictor(),
            Self::Fft(transform) => transform.predictor(),
            Self::Fold(fold) => fold.predictor(),
            Self::Increment(increment) => increment.predictor(repeats),
            Self::Chase(chase) => chase.predictor(repeats),
        }
    }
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
        Self::within(f64::from(roundings) * f64::from(f32::EPSILON), predict)
    }

    fn exact<T: Pod>(predict: impl Fn(&Inputs, usize, &mut [T]) + Sync + 'static) -> Self {
        Self::within(0.0, predict)
    }

    fn within<T: Pod>(
        relative: f64,
        predict: impl Fn(&Inputs, usize, &mut [T]) + Sync + 'static,
    ) -> Self {
        Self {
            block: USUAL_BLOCK,
            predict: Box::new(move |inputs, first, bytes| {
                predict(inputs, first, bytemuck::cast_slice_mut(bytes));
                Tolerance { relative, absolute: 0.0, steps: 0 }
            }),
        }
    }
}
