//! Endless arrays of random floats, any part of which can be made again from its position.

use serde::{Deserialize, Serialize};

use crate::overwrite::Writer;

const BLOCK: usize = 1024;
/// A float holds every whole number up to this.
const LARGEST_EXACT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
/// A random sum strays this many standard deviations from zero about once in 10¹¹ times.
const FURTHEST_STRAY: f64 = 7.0;
/// A sum that lost some terms passes all its checks at most this often.
const RISK_OF_CANCELLING: f64 = 1e-5;

/// No kind has a zero among its values, so untouched memory never passes for a result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Noise {
    /// These are floats from 2⁻⁷ up to 2. Their sums never cancel, so a relative tolerance is
    /// sound.
    Positive,
    /// These are floats from 1 up to 2, of either sign.
    Signed,
    /// These are doubles from 1 up to 2, of either sign.
    SignedDoubles,
    /// These are doubles from 1 up to 2.
    Doubles,
    /// These are halves from 1 up to 2.
    Halves,
    /// Whole numbers of either sign, so small that a sum of this many is exact in any order.
    Summable { count: u64 },
}

pub struct Pattern {
    blocks: Blocks,
    seed: u64,
}

enum Blocks {
    /// Each block is this table XORed with the block's own key.
    Keyed { table: Box<[u32; BLOCK]>, key_bits: u32 },
    /// Each value is drawn by itself, since in a sum two blocks of one table could cancel exactly.
    Drawn { largest: u32 },
}

impl Pattern {
    pub fn new(noise: Noise, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed).fork();
        // The fixed bits and the random bits are given for two words in a row.
        let mut keyed = |fixed: [u32; 2], free: [u32; 2]| {
            let word = |index: usize| fixed[index % 2] | random.u32(..) & free[index % 2];
            Blocks::Keyed {
                table: Box::new(std::array::from_fn(word)),
                key_bits: free[0] & free[1],
            }
        };
        let blocks = match noise {
            Noise::Positive => keyed([0x3c00_0000; 2], [0x03ff_ffff; 2]),
            Noise::Signed => keyed([0x3f80_0000; 2], [0x807f_ffff; 2]),
            Noise::SignedDoubles => {
                keyed(bytemuck::cast(1f64), bytemuck::cast(0x800f_ffff_ffff_ffff_u64))
            }
            Noise::Doubles => {
                keyed(bytemuck::cast(1f64), bytemuck::cast(0x000f_ffff_ffff_ffff_u64))
            }
            Noise::Halves => keyed([0x3c00_3c00; 2], [0x03ff_03ff; 2]),
            Noise::Summable { count } => Blocks::Drawn { largest: largest_term(count) },
        };
        Self { blocks, seed: random.u64(..) }
    }

    /// Fills the writer with the words from index `first` on.
    pub fn write(&self, first: usize, writer: &mut Writer) {
        let mut block = first / BLOCK;
        let mut skipped = first % BLOCK;
        while writer.room() > 0 {
            let mut random = fastrand::Rng::with_seed(self.seed.wrapping_add(block as u64));
            match &self.blocks {
                Blocks::Keyed { table, key_bits } => {
                    writer.write_xored(&table[skipped..], random.u32(..) & key_bits);
                }
                Blocks::Drawn { largest } => {
                    let terms = draw_terms(*largest, &mut random);
                    writer.write(bytemuck::cast_slice(&terms[skipped..]));
                }
            }
            block += 1;
            skipped = 0;
        }
    }
}

fn draw_terms(largest: u32, random: &mut fastrand::Rng) -> [f32; BLOCK] {
    let pairs: [u64; BLOCK / 2] = std::array::from_fn(|_| random.u64(..));
    let words: [u32; BLOCK] = bytemuck::cast(pairs);
    // The high bits choose the size, and the lowest one the sign.
    words.map(|word| {
        let size = ((u64::from(word) * u64::from(largest)) >> 32) as i32 + 1;
        f32::from_bits((size as f32).to_bits() | word << 31)
    })
}

/// Terms that are uniform up to m have a standard deviation of m/√3, and their sum √count times that.
fn largest_term(count: u64) -> u32 {
    let deviation_per_unit = (count as f64 / 3.0).sqrt();
    ((LARGEST_EXACT / (FURTHEST_STRAY * deviation_per_unit)) as u32).max(1)
}

/// Lost terms cancel only if the last has one particular value. A long sum has few values to choose
/// from, so it is checked on several draws.
pub(super) fn checks_of_sum(count: u64) -> u32 {
    let values = 2.0 * f64::from(largest_term(count));
    (1.0 / RISK_OF_CANCELLING).log(values).ceil() as u32
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::job::inputs::Filler;

    fn floats(noise: Noise, seed: u64, first: usize, count: usize) -> Vec<f32> {
        Filler::Pattern(Pattern::new(noise, seed).into()).floats(first, count)
    }

    #[test]
    fn any_part_can_be_made_again() {
        for noise in [Noise::Positive, Noise::Summable { count: 5000 }] {
            assert_eq!(floats(noise, 7, 1000, 3000), floats(noise, 7, 0, 5000)[1000..4000]);
        }
    }

    #[test]
    fn values_are_in_range_and_repeat_neither_along_the_array_nor_between_seeds() {
        let all = [1, 2].map(|seed| floats(Noise::Positive, seed, 0, 50_000)).concat();
        assert!(all.iter().all(|value| (1.0 / 128.0..2.0).contains(value)));
        assert!(all.iter().map(|value| value.to_bits()).unique().count() > 99_800);
    }

    #[test]
    fn two_terms_lost_from_a_gibibyte_pass_all_checks_less_than_once_in_100_000() {
        let count = 1 << 28;
        let pairs = 2_000_000;
        let draws = (0..checks_of_sum(count))
            .map(|seed| floats(Noise::Summable { count }, seed.into(), 0, 2 * pairs))
            .collect_vec();
        let cancels =
            |&pair: &usize| draws.iter().all(|terms| terms[2 * pair] + terms[2 * pair + 1] == 0.0);
        let passed = (0..pairs).filter(cancels).count();
        assert!(passed < pairs / 100_000, "{passed}");
    }
}
