//! Checks an output, element by element, against what the host computes.

use rayon::prelude::*;

use super::{Pattern, Values};

/// Elements checked at a time; small enough to stay in a core's cache.
const CHUNK: usize = 16 * 1024;

/// What a kernel must give. `inputs` has one pattern for each of the uncut job's buffers.
pub trait Reference: Send + Sync {
    /// Describes the first element that is wrong, if one is. `output` starts at element `first`.
    fn verify(&self, inputs: &[Pattern], first: usize, output: &[f32]) -> Result<(), String>;

    /// The inputs of timed samples, or of the one that is verified.
    fn values(&self, _is_verified: bool) -> Values {
        Values::Positive
    }
}

/// A reference whose every element is known to within some roundings.
pub trait Elementwise: Send + Sync {
    /// Writes the output from element `first` on.
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]);

    /// How many roundings lie between the inputs and one element. Each may cost the device, and
    /// the host, half a unit in the last place.
    fn roundings(&self) -> f32;
}

impl<T: Elementwise> Reference for T {
    fn verify(&self, inputs: &[Pattern], first: usize, output: &[f32]) -> Result<(), String> {
        let tolerance = self.roundings() * f32::EPSILON;
        let is_right = |(found, due): (&f32, &f32)| (found - due).abs() <= tolerance * due.abs();
        let check = |(chunk, found): (usize, &[f32])| {
            let mut expected = vec![0.0; found.len()];
            self.expect(inputs, first + chunk * CHUNK, &mut expected);
            let pairs = || found.iter().zip(&expected);
            // Without an early exit, so that the usual case is vectorised.
            if pairs().fold(true, |all, pair| all & is_right(pair)) {
                return None;
            }
            let at = pairs().position(|pair| !is_right(pair))?;
            let (index, count) = (first + chunk * CHUNK + at, first + output.len());
            Some(format!("element {index} of {count} is {:?}, not {:?}", found[at], expected[at]))
        };
        output.par_chunks(CHUNK).enumerate().find_map_first(check).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Rounded;

    impl Elementwise for Rounded {
        fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
            inputs[0].fill(first, expected);
        }

        fn roundings(&self) -> f32 {
            82.0
        }
    }

    #[test]
    fn one_bad_element_fails_wherever_it_is_and_rounding_does_not() {
        let inputs = [Pattern::new(Values::Positive, 3)];
        let mut right = vec![0.0; 2 * CHUNK + 5];
        inputs[0].fill(0, &mut right);
        right[9] = right[9].next_up();
        assert_eq!(Rounded.verify(&inputs, 0, &right), Ok(()));
        for index in [0, CHUNK, right.len() - 1] {
            for bad in [0.0, f32::NAN, f32::INFINITY, right[index] * 1.0001] {
                let mut output = right.clone();
                output[index] = bad;
                let reason = Rounded.verify(&inputs, 0, &output).unwrap_err();
                assert!(reason.starts_with(&format!("element {index} of")), "{reason}");
            }
        }
    }
}
