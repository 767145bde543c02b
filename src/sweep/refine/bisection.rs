//! The sizes at which a gap is cut.

use itertools::Itertools;

use crate::model::size::Size;
use crate::workload::ELEMENT_BYTES;

/// Bisection looks among this many sizes for one that the series allows.
const MOST_CANDIDATES: usize = 64;
/// No size has more bits.
const MOST_BITS: u32 = 48;
/// Bisection ends when the size above is at most this many times the size below.
const TIGHT_GAP: f64 = 1.03;

pub fn is_tight([below, above]: [Size; 2]) -> bool {
    above.as_f64() <= TIGHT_GAP * below.as_f64()
}

/// Returns sizes in the middle half of a gap on a logarithmic scale, those with the most trailing
/// zero bits first. Limits in drivers are round, and so is what a reader remembers. A tight gap has
/// none.
pub fn round_sizes_between(below: Size, above: Size) -> impl Iterator<Item = Size> {
    let ratio = above.as_f64() / below.as_f64();
    let from = (below.as_f64() * ratio.powf(0.25)).ceil() as u64;
    let to = (below.as_f64() * ratio.powf(0.75)) as u64;
    let multiples = move |bits: u32| (from.next_multiple_of(1 << bits)..=to).step_by(1 << bits);
    let sizes = (ELEMENT_BYTES.ilog2()..MOST_BITS).rev().flat_map(multiples).unique();
    sizes
        .take(if ratio > TIGHT_GAP { MOST_CANDIDATES } else { 0 })
        .filter_map(move |amount| below.with_amount(amount))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn bisection_brackets_any_size_tightly_in_a_few_legal_steps(power in 10..40u32, along in 0.0..1.0) {
            let mut below = Size::of_bytes(1 << power);
            let mut above = Size::of_bytes(2 << power);
            let limit = below.as_f64() * (1.0 + along);
            let mut steps = 0;
            while let Some(middle) = round_sizes_between(below, above).next() {
                prop_assert!(below < middle && middle < above && middle.amount % ELEMENT_BYTES == 0);
                if middle.as_f64() > limit { above = middle } else { below = middle }
                steps += 1;
            }
            prop_assert!(steps <= 6 && above.as_f64() / below.as_f64() <= TIGHT_GAP);
        }
    }

    #[test]
    fn neighbouring_elements_have_nothing_between_them() {
        assert_eq!(round_sizes_between(Size::of_bytes(8), Size::of_bytes(12)).next(), None);
    }
}
