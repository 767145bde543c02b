//! Batched forward FFTs, by rustfft. The prediction is made in double precision.

use itertools::Itertools;
use realfft::RealFftPlanner;
use rustfft::num_complex::Complex;
use rustfft::{FftNum, FftPlanner};
use serde::{Deserialize, Serialize};

use super::{Native, Predictor, native};
use crate::job::Scalar;
use crate::job::check::Tolerance;
use crate::job::inputs::Inputs;
use crate::overwrite;

/// Each doubling of the length may cost either part of a bin this many units in the last place,
/// relative to the spectrum's peak, with which it shares butterflies.
const ROUNDINGS_PER_LEVEL: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transform {
    pub length: u64,
    pub is_double: bool,
    pub is_real: bool,
}

/// Takes whole transforms from one slice to another.
type PlannedFft = Box<dyn Fn(&[f32], &mut [f32]) + Send + Sync>;

impl Transform {
    pub fn scalar(self) -> Scalar {
        if self.is_double { Scalar::Double } else { Scalar::Float }
    }

    pub fn complex_bytes(self) -> u64 {
        2 * self.scalar().bytes() as u64
    }

    /// How many complex numbers the input is taken as.
    pub fn points(self) -> u64 {
        if self.is_real { self.length / 2 } else { self.length }
    }

    /// Real input has a spectrum whose upper half is the mirror of the lower, and is left out.
    pub fn bins(self) -> u64 {
        self.points() + u64::from(self.is_real)
    }

    fn plan<T: FftNum + bytemuck::Pod>(self) -> PlannedFft {
        let length = self.length as usize;
        if !self.is_real {
            let fft = FftPlanner::<T>::new().plan_fft_forward(length);
            let zero = Complex::new(T::zero(), T::zero());
            return Box::new(move |input, output| {
                let mut scratch = vec![zero; fft.get_immutable_scratch_len()];
                fft.process_immutable_with_scratch(
                    bytemuck::cast_slice(input),
                    bytemuck::cast_slice_mut(output),
                    &mut scratch,
                );
            });
        }
        let fft = RealFftPlanner::<T>::new().plan_fft_forward(length);
        Box::new(move |input, output| {
            let mut copy = fft.make_input_vec();
            let mut scratch = fft.make_scratch_vec();
            let spectra = bytemuck::cast_slice_mut(output).chunks_mut(length / 2 + 1);
            for (signal, spectrum) in bytemuck::cast_slice(input).chunks(length).zip(spectra) {
                copy.copy_from_slice(signal);
                fft.process_with_scratch(&mut copy, spectrum, &mut scratch)
                    .expect("the lengths fit");
            }
        })
    }

    /// Returns the input of the transform with this number.
    fn signal(self, inputs: &Inputs, number: usize) -> Vec<Complex<f64>> {
        let scalar = self.scalar();
        let size = (self.points() * self.complex_bytes()) as usize;
        let mut bytes = vec![0; size];
        overwrite::slice(&mut bytes, |writer| inputs.of(0).write(number * size, writer));
        let values = bytes.chunks(scalar.bytes()).map(|bytes| scalar.decode(bytes).as_f64());
        if self.is_real {
            return values.map(Complex::from).collect();
        }
        values.tuples().map(|(re, im)| Complex::new(re, im)).collect()
    }

    fn store(self, spectrum: &[Complex<f64>], bytes: &mut [u8]) {
        let values: &[f64] = bytemuck::cast_slice(&spectrum[..self.bins() as usize]);
        if self.is_double {
            return bytes.copy_from_slice(bytemuck::cast_slice(values));
        }
        for (slot, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            *slot = (value as f32).to_ne_bytes();
        }
    }
}

impl Transform {
    pub(super) fn native(&self) -> Native {
        let fft = if self.is_double { self.plan::<f64>() } else { self.plan::<f32>() };
        let floats_in = |numbers: u64| (numbers * self.complex_bytes()) as usize / size_of::<f32>();
        let input_floats = floats_in(self.points());
        let output_floats = floats_in(self.bins());
        let cost = self.length.ilog2() as usize;
        native::in_to_out(move |input, output| {
            native::share(output, output_floats, cost, |first, output| {
                let skipped = first / output_floats;
                let count = output.len() / output_floats;
                fft(&input[skipped * input_floats..][..count * input_floats], output);
            });
        })
    }

    pub(super) fn predictor(&self) -> Predictor {
        let transform = *self;
        let fft = FftPlanner::<f64>::new().plan_fft_forward(self.length as usize);
        let epsilon = if self.is_double { f64::EPSILON } else { f32::EPSILON.into() };
        let error = ROUNDINGS_PER_LEVEL * f64::from(self.length.ilog2()) * epsilon;
        let block = 2 * self.bins() as usize;
        let predict = move |inputs: &Inputs, first: usize, bytes: &mut [u8]| {
            let mut spectrum = transform.signal(inputs, first / block);
            fft.process(&mut spectrum);
            transform.store(&spectrum, bytes);
            let peak = spectrum.iter().map(Complex::l1_norm).fold(0.0, f64::max);
            Tolerance { relative: 0.0, absolute: error * peak, steps: 0 }
        };
        Predictor { block, predict: Box::new(predict) }
    }
}
