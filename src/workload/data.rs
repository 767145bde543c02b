//! The host's side of a sample: writing inputs and reading outputs, both at memory speed.

use std::hint::black_box;

const BLOCK: usize = 1024;

/// Floats from 2⁻⁷ up to 2, with 26 random bits. All are positive, so sums never cancel and a
/// relative tolerance is sound, and none is zero, so untouched memory never passes for a result.
const FIXED_BITS: u32 = 0x3c00_0000;
const RANDOM_BITS: u32 = 0x03ff_ffff;

/// An endless array of random floats, any part of which can be made again from its position.
/// Each block is one random table XORed with the block's own key, which costs no more than a store.
#[derive(Clone)]
pub struct Pattern {
    table: [u32; BLOCK],
    seed: u64,
}

impl Pattern {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            table: std::array::from_fn(|_| FIXED_BITS | random.u32(..) & RANDOM_BITS),
            seed: random.u64(..),
        }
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
        let key = random.u32(..) & RANDOM_BITS;
        for (value, bits) in values.iter_mut().zip(&self.table[skip..]) {
            *value = f32::from_bits(bits ^ key);
        }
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
        let mut values = vec![0.0; count];
        Pattern::new(seed).fill(first, &mut values);
        values
    }

    #[test]
    fn any_part_can_be_made_again() {
        assert_eq!(values(7, 1000, 3000), values(7, 0, 5000)[1000..4000]);
    }

    #[test]
    fn values_are_in_range_and_repeat_neither_along_the_array_nor_between_seeds() {
        let all = [values(1, 0, 50_000), values(2, 0, 50_000)].concat();
        assert!(all.iter().all(|value| (1.0 / 128.0..2.0).contains(value)));
        assert!(all.iter().map(|value| value.to_bits()).unique().count() > 99_800);
    }
}
