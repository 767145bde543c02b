//! `x = a·x + b`, some number of times over.

use multiversion::multiversion;
use multiversion::target::{match_target, target_cfg_f};
use serde::{Deserialize, Serialize};

use super::{Computation, Native, Predictor, native};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    pub steps: u32,
    /// One granule in this many gets the steps, and the others are copied.
    pub every: u32,
    /// Whether the one buffer is both input and output, so that each pass goes on from the last.
    pub is_in_place: bool,
}

impl Affine {
    /// It is just above 1, so that every step shows in the result and the input never fades from it.
    pub const A: f32 = 1.0 + 1.0 / 8192.0;
    pub const B: f32 = 1.0 / 64.0;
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
}

impl Computation for Affine {
    fn native(&self) -> Native {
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

    fn predictor(&self, repeats: u32) -> Predictor {
        let affine = *self;
        let steps = if affine.is_in_place { affine.steps * repeats } else { affine.steps };
        let scale = f64::from(Self::A).powf(steps.into());
        let offset = f64::from(Self::B) * (scale - 1.0) / (f64::from(Self::A) - 1.0);
        Predictor::of_floats(steps + 1, move |inputs, first, output| {
            inputs.of(0).read_floats(first, output);
            for (index, x) in (first..).zip(output) {
                if affine.gets_steps(index) {
                    *x = (scale * f64::from(*x) + offset) as f32;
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
