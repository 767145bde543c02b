//! FFTs on the host, by rustfft: in double precision as the reference, and as the `host` device.

use std::sync::OnceLock;

use itertools::Itertools;
use rayon::prelude::*;
use realfft::RealFftPlanner;
use rustfft::num_complex::Complex;
use rustfft::{FftNum, FftPlanner};

use super::Transform;
use crate::workload::native::{self, Native};
use crate::workload::{Pattern, Reference, Values};

/// Units in the last place that each doubling of the length may cost a bin, relative to the
/// spectrum's peak, with which it shares butterflies.
const ROUNDINGS_PER_LEVEL: f64 = 2.0;

/// Takes whole transforms from one slice to another.
type Planned = Box<dyn Fn(&[f32], &mut [f32]) + Send + Sync>;

impl Transform {
    pub fn native(self) -> Option<Native> {
        let planned = OnceLock::new();
        let [inputs, outputs] =
            [self.input_elements(), self.output_elements()].map(|count| count as usize);
        native::in_to_out(move |input, output| {
            let fft = planned.get_or_init(|| {
                if self.is_double { self.plan::<f64>() } else { self.plan::<f32>() }
            });
            native::share(output, outputs, self.length.ilog2() as usize, |first, output| {
                fft(&input[first / outputs * inputs..][..output.len() / outputs * inputs], output);
            });
        })
    }

    fn plan<T: FftNum + bytemuck::Pod>(self) -> Planned {
        let (length, zero) = (self.length as usize, Complex::new(T::zero(), T::zero()));
        if !self.is_real {
            let fft = FftPlanner::<T>::new().plan_fft_forward(length);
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
            let (mut copy, mut scratch) = (fft.make_input_vec(), fft.make_scratch_vec());
            let spectra = bytemuck::cast_slice_mut(output).chunks_mut(length / 2 + 1);
            for (signal, spectrum) in bytemuck::cast_slice(input).chunks(length).zip(spectra) {
                copy.copy_from_slice(signal);
                fft.process_with_scratch(&mut copy, spectrum, &mut scratch)
                    .expect("the lengths fit");
            }
        })
    }

    fn numbers(self, elements: &[f32]) -> Vec<f64> {
        match self.is_double {
            true => {
                elements.as_chunks::<2>().0.iter().map(|&halves| bytemuck::cast(halves)).collect()
            }
            false => elements.iter().map(|&number| number.into()).collect(),
        }
    }

    fn complex(self, elements: &[f32]) -> Vec<Complex<f64>> {
        self.numbers(elements).into_iter().tuples().map(|(re, im)| Complex::new(re, im)).collect()
    }
}

impl Reference for Transform {
    fn verify(&self, inputs: &[Pattern], first: usize, output: &[f32]) -> Result<(), String> {
        let fft = FftPlanner::<f64>::new().plan_fft_forward(self.length as usize);
        let [ins, outs] =
            [self.input_elements(), self.output_elements()].map(|count| count as usize);
        let epsilon = if self.is_double { f64::EPSILON } else { f32::EPSILON.into() };
        let tolerance = ROUNDINGS_PER_LEVEL * f64::from(self.length.ilog2()) * epsilon;
        let check = |(index, found): (usize, &[f32])| {
            let number = first / outs + index;
            let signal = inputs[0].to_vec(number * ins, ins);
            let mut due = match self.is_real {
                true => self.numbers(&signal).into_iter().map(Complex::from).collect(),
                false => self.complex(&signal),
            };
            fft.process(&mut due);
            let peak = due.iter().map(Complex::l1_norm).fold(0.0, f64::max);
            let found = self.complex(found);
            let is_right = |(found, due): (&Complex<f64>, &Complex<f64>)| {
                (found - due).l1_norm() <= tolerance * peak
            };
            let bin = found.iter().zip(&due).position(|pair| !is_right(pair))?;
            Some(format!("bin {bin} of transform {number} is {}, not {}", found[bin], due[bin]))
        };
        output.par_chunks(outs).enumerate().find_map_first(check).map_or(Ok(()), Err)
    }

    /// With a mean of zero, no bin dwarfs the others.
    fn values(&self, _: bool) -> Values {
        if self.is_double { Values::SignedDoubles } else { Values::Signed }
    }
}
