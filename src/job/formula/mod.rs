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
    /// Whether the `host` device has code for it.
    pub fn has_native(&self) -> bool {
        match self {
            Self::Affine(affine) => affine.arithmetic == Arithmetic::Float,
            Self::Saxpy(_)
            | Self::Gather(_)
            | Self::Convolution(_)
            | Self::Sum(_)
            | Self::Fft(_) => true,
            Self::Fold(_) | Self::Increment(_) | Self::Chase(_) => false,
        }
    }

    pub fn native(&self) -> Native {
        match self {
            Self::Saxpy(saxpy) => saxpy.native(),
            Self::Gather(gather) => gather.native(),
            Self::Convolution(convolution) => convolution.native(),
            Self::Affine(affine) => affine.native(),
            Self::Sum(sum) => sum.native(),
            Self::Fft(transform) => transform.native(),
            Self::Fold(_) | Self::Increment(_) | Self::Chase(_) => {
                unreachable!("the plan gives the host only what it has code for")
            }
        }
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
