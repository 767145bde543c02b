//! `x = a·x + b`, some number of times over.

use bytemuck::Pod;
use half::f16;
use multiversion::multiversion;
use multiversion::target::{match_target, target_cfg_f};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::{Native, Predictor, native};
use crate::job::Scalar;

/// The kind of number that a step works on.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Arithmetic {
    Float,
    Double,
    Half,
    Int,
    /// This is `mad24` on 32-bit integers.
    Int24,
    Short,
    Char,
}

impl Arithmetic {
    /// Integers are unsigned, since only then is an overflow defined.
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Float => Scalar::Float,
            Self::Double => Scalar::Double,
            Self::Half => Scalar::Half,
            Self::Int | Self::Int24 => Scalar::Uint,
            Self::Short => Scalar::Ushort,
            Self::Char => Scalar::Uchar,
        }
    }

    /// Returns `a` and `b`. None lets the input fade from the result.
    pub fn coefficients(self) -> [f32; 2] {
        match self {
            Self::Float | Self::Double => [Affine::A, Affine::B],
            // Halves would soon round the input away, but this mirrors those from 1 to 2 exactly.
            Self::Half => [-1.0, 3.0],
            Self::Int | Self::Int24 | Self::Short | Self::Char => [77.0, 11.0],
        }
    }

    /// Whether a round number of steps brings every value back, so that a mere copy would pass the check.
    pub fn has_short_period(self) -> bool {
        matches!(self, Self::Half | Self::Short | Self::Char)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    pub arithmetic: Arithmetic,
    pub steps: u32,
    /// One granule in this many gets the steps, and the others are copied.
    pub every: u32,
    /// Whether the one buffer is both input and output, so that each pass goes on from the last.
    pub is_in_place: bool,
}

impl Affine {
    /// It is just above 1, so that every step shows in the result.
    const A: f32 = 1.0 + 1.0 / 8192.0;
    const B: f32 = 1.0 / 64.0;
    /// Many more steps would overflow a float.
    pub const MOST_STEPS: u32 = 640_000;
    /// This many elements in a row get the same number of steps. It is a multiple of every span.
    pub const GRANULE: usize = 256;

    fn gets_steps(self, element: usize) -> bool {
        self.every == 1 || (element / Self::GRANULE).is_multiple_of(self.every as usize)
    }

    fn copy_and_advance(self, input: &[f32], output: &mut [f32]) {
        let granules = output.chunks_mut(Self::GRANULE).zip(input.chunks(Self::GRANULE));
        for (granule, (to, from)) in granules.enumerate() {
            to.copy_from_slice(from);
            if self.gets_steps(granule * Self::GRANULE) {
                advance(to, self.steps);
            }
        }
    }

    pub(super) fn native(&self) -> Native {
        let affine = *self;
        if affine.is_in_place {
            return Box::new(move |buffers| {
                native::share(buffers[0], 16, 1, |_, values| advance(values, affine.steps));
            });
        }
        let period = Self::GRANULE * affine.every as usize;
        let cost = 1 + affine.steps as usize / 8;
        native::in_to_out(move |input, output| {
            native::share(output, period, cost, |first, output| {
                affine.copy_and_advance(&input[first..], output);
            });
        })
    }

    pub(super) fn predictor(&self, repeats: u32) -> Predictor {
        let steps = if self.is_in_place { self.steps * repeats } else { self.steps };
        let [a, b] = self.arithmetic.coefficients().map(f64::from);
        let real = {
            let scale = a.powf(steps.into());
            let offset = b * (scale - 1.0) / (a - 1.0);
            move |x: f64| scale * x + offset
        };
        let whole = {
            let step = |x: u32| x.wrapping_mul(a as u32).wrapping_add(b as u32);
            let offset = (0..steps).fold(0, |x, _| step(x));
            let scale = (a as u32).wrapping_pow(steps);
            move |x: u32| x.wrapping_mul(scale).wrapping_add(offset)
        };
        // Each step may round twice, by half a unit in the last place.
        let roundings = f64::from(steps + 1);
        match self.arithmetic {
            Arithmetic::Float => {
                self.each(roundings * f64::from(f32::EPSILON), move |x: f32| real(x.into()) as f32)
            }
            // The closed form's own rounding is magnified by the division by a - 1.
            Arithmetic::Double => self.each((roundings + 512.0) * f64::EPSILON, real),
            Arithmetic::Half => self.each(0.0, move |x: f16| f16::from_f64(real(x.into()))),
            Arithmetic::Int => self.each(0.0, whole),
            Arithmetic::Int24 => self.each(0.0, move |x: u32| whole(x) & 0xff_ffff),
            Arithmetic::Short => self.each(0.0, move |x: u16| whole(x.into()) as u16),
            Arithmetic::Char => self.each(0.0, move |x: u8| whole(x.into()) as u8),
        }
    }

    /// `result` gives an element's value after all the steps.
    fn each<T: Pod>(self, tolerance: f64, result: impl Fn(T) -> T + Sync + 'static) -> Predictor {
        Predictor::within(tolerance, move |inputs, first, output: &mut [T]| {
            inputs.of(0).read(first, output);
            for (index, x) in (first..).zip(output) {
                if self.gets_steps(index) {
                    *x = result(*x);
                }
            }
        })
    }
}

#[multiversion(targets = "simd")]
fn advance(values: &mut [f32], steps: u32) {
    // Eight registers of independent values hide an FMA's latency.
    const CHAINS: usize = match_target! {
        "x86_64+avx512f" => 128,
        "x86_64+avx" => 64,
        _ => 32,
    };
    const HAS_FMA: bool = target_cfg_f!(any(target_feature = "fma", target_feature = "neon"));
    let step =
        |x: f32| if HAS_FMA { x.mul_add(Affine::A, Affine::B) } else { Affine::A * x + Affine::B };
    let (blocks, rest) = values.as_chunks_mut::<CHAINS>();
    for block in blocks {
        let mut registers = *block;
        for _ in 0..steps {
            for x in &mut registers {
                *x = step(*x);
            }
        }
        *block = registers;
    }
    for x in rest {
        *x = (0..steps).fold(*x, |x, _| step(x));
    }
}
