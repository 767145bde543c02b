//! The host's side of a sample: writing inputs and reading outputs, both at memory speed.

use std::hint::black_box;
use std::iter;

const BLOCK: usize = 1024;

/// The kinds of random input. None is zero, so untouched memory never passes for a result.
#[derive(Clone, Copy)]
pub enum Values {
    /// Floats from 2⁻⁷ up to 2. Their sums never cancel, so a relative tolerance is sound.
    Positive,
    /// Floats from 1 up to 2, of either sign.
    Signed,
    /// The same as doubles, each in two elements.
    SignedDoubles,
    /// Floats from 1 up to 2, of either sign, with so few bits that a sum of this many is exact in
    /// any order.
    Summable(usize),
}

impl Values {
    /// The fixed and the random bits of two elements in a row.
    fn bits(self) -> [[u32; 2]; 2] {
        match self {
            Self::Positive => [[0x3c00_0000; 2], [0x03ff_ffff; 2]],
            Self::Signed => [[0x3f80_0000; 2], [0x807f_ffff; 2]],
            Self::SignedDoubles => [1f64.to_bits(), 0x800f_ffff_ffff_ffff].map(bytemuck::cast),
            Self::Summable(count) => {
                // A sum wanders 1.5·√count from zero, so ten times that fits in a float's 24 bits.
                let kept = 20u32.saturating_sub(count.next_power_of_two().ilog2().div_ceil(2));
                [[0x3f80_0000; 2], [0x807f_ffff & !(0x007f_ffff >> kept); 2]]
            }
        }
    }
}

/// An endless array of random floats, any part of which can be made again from its position.
/// Each block is one random table XORed with the block's own key, which costs no more than a store.
#[derive(Clone)]
pub struct Pattern {
    table: [u32; BLOCK],
    key_bits: u32,
    /// In a sum, two blocks of one table could cancel exactly. Then each element has its own key.
    has_key_for_each: bool,
    seed: u64,
}

impl Pattern {
    pub fn new(values: Values, seed: u64) -> Self {
        let (mut random, [fixed, free]) = (fastrand::Rng::with_seed(seed), values.bits());
        Self {
            table: std::array::from_fn(|index| fixed[index % 2] | random.u32(..) & free[index % 2]),
            key_bits: free[0] & free[1],
            has_key_for_each: matches!(values, Values::Summable(_)),
            seed: random.u64(..),
        }
    }

    pub fn to_vec(&self, first: usize, count: usize) -> Vec<f32> {
        let mut values = vec![0.0; count];
        self.fill(first, &mut values);
        values
    }

    /// Writes the elements from index `first` on.
    pub fn fill(&self, first: usize, values: &mut [f32]) {
        let (head, rest) = values.split_at_mut((BLOCK - first % BLOCK).min(values.len()));
        self.fill_block(first / BLOCK, first % BLOCK, head);
        for (block, values) in (first / BLOCK + 1..).zip(rest.chunks_mut(BLOCK)) {
            self.fill_block(block, 0, values);
        }
    }

    fn fill_block(&self, block: usize, skip: usize, values: &mut [f32]) {
        let mut random = fastrand::Rng::with_seed(self.seed.wrapping_add(block as u64));
        let mut keys = iter::repeat_with(|| random.u32(..) & self.key_bits);
        match self.has_key_for_each {
            true => xor(&self.table[skip..], keys.skip(skip), values),
            false => xor(&self.table[skip..], iter::repeat(keys.next().unwrap_or(0)), values),
        }
    }
}

fn xor(table: &[u32], keys: impl Iterator<Item = u32>, values: &mut [f32]) {
    for ((value, bits), key) in values.iter_mut().zip(table).zip(keys) {
        *value = f32::from_bits(bits ^ key);
    }
}

/// Reads every byte.
pub fn consume(values: &[f32]) {
    // Independent sums, so that the loads set the pace and not the additions.
    let mut sums = [0u32; 32];
    let (blocks, rest) = values.as_chunks::<32>();
    let mut add = |block: &[f32]| {
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum ^= value.to_bits();
        }
    };
    blocks.iter().for_each(|block| add(block));
    add(rest);
    black_box(sums);
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn values(seed: u64, first: usize, count: usize) -> Vec<f32> {
        Pattern::new(Values::Positive, seed).to_vec(first, count)
    }

    #[test]
    fn any_part_can_be_made_again() {
        for kind in [Values::Positive, Values::Summable(5000)] {
            let pattern = Pattern::new(kind, 7);
            assert_eq!(pattern.to_vec(1000, 3000), pattern.to_vec(0, 5000)[1000..4000]);
        }
    }

    #[test]
    fn values_are_in_range_and_repeat_neither_along_the_array_nor_between_seeds() {
        let all = [values(1, 0, 50_000), values(2, 0, 50_000)].concat();
        assert!(all.iter().all(|value| (1.0 / 128.0..2.0).contains(value)));
        assert!(all.iter().map(|value| value.to_bits()).unique().count() > 99_800);
    }
}
