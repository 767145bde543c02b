//! Learns noise from the whole run, since a cell's few rounds say little of its own.
//!
//! Cells' variances are taken to scatter about a typical one, as in Smyth's moderated t-test. The
//! closer they lie together, the more weight the typical one gets. All values are logarithms of times.

use std::collections::HashMap;

use itertools::Itertools;
use statrs::distribution::{Continuous, ContinuousCDF, FisherSnedecor};
use statrs::statistics::Statistics;

use crate::model::size::Size;
use crate::stats;

/// Rounds can agree more closely than this only by chance.
const LEAST_DEVIATION: f64 = 0.002;
/// The typical variance weighs as much as one of these numbers of rounds.
const WEIGHTS: [f64; 5] = [2.0, 3.0, 5.0, 8.0, 16.0];
/// The other cells' rounds count for this share: a median wastes some, and rivals' rounds are alike.
const EFFICIENCY: f64 = 0.25;
/// Noise changes with size, so it is learned in at most this many bands of at least this many cells.
const MOST_BANDS: usize = 16;
const FEWEST_IN_BAND: usize = 8;
/// This many cells, spread over a larger run, are enough to learn from.
const MOST_CELLS: usize = 2000;

/// The variance of one round's value, and how many degrees of freedom that rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Variance {
    pub value: f64,
    pub freedom: f64,
}

impl Variance {
    /// Returns what the two say together.
    pub fn pooled_with(self, other: Self) -> Self {
        let freedom = self.freedom + other.freedom;
        let squares = self.value * self.freedom + other.value * other.freedom;
        Self { value: if freedom > 0.0 { squares / freedom } else { 0.0 }, freedom }
    }
}

/// Where the values of some rounds lie.
#[derive(Clone, Copy, Debug)]
pub struct Scatter {
    pub centre: f64,
    pub count: f64,
    pub variance: Variance,
}

impl Scatter {
    /// The outer fifth on each side counts only as the next value within, as in Yuen's test. One wild
    /// round among five then costs little.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let sorted = values.into_iter().sorted_by(f64::total_cmp).collect_vec();
        let inner = stats::without_outer_fifths(&sorted);
        let (&low, &high) = inner.first().zip(inner.last())?;
        let count = sorted.len() as f64;
        let kept = inner.len() as f64;
        let mut variance = Variance::default();
        if kept > 1.0 {
            let squares =
                sorted.iter().map(|value| value.clamp(low, high)).variance() * (count - 1.0);
            let value = count * squares / (kept * (kept - 1.0));
            variance = Variance { value: value.max(LEAST_DEVIATION.powi(2)), freedom: kept - 1.0 };
        }
        Some(Self { centre: inner.mean(), count, variance })
    }
}

/// What a group of like cells says of the noise in any one of them. The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise {
    typical: Variance,
    /// All the cells together had this many degrees of freedom.
    evidence: f64,
}

impl Noise {
    pub fn learn(variances: impl IntoIterator<Item = Variance>) -> Self {
        let all = variances.into_iter().filter(|variance| variance.freedom > 0.0).collect_vec();
        let stride = all.len().div_ceil(MOST_CELLS).max(1);
        let some = all.iter().copied().step_by(stride).collect_vec();
        let fits = WEIGHTS.into_iter().filter_map(|weight| fit(&some, weight));
        let likeliest = fits.max_by(|a, b| a.1.total_cmp(&b.1));
        Self {
            typical: likeliest.map(|(typical, _)| typical).unwrap_or_default(),
            evidence: all.iter().map(|variance| variance.freedom).sum(),
        }
    }

    /// Returns a cell's variance, given its own and that of its like. There is none if neither is known.
    pub fn moderate(self, own: Variance) -> Option<Variance> {
        let lent = (EFFICIENCY * (self.evidence - own.freedom)).clamp(0.0, self.typical.freedom);
        Some(own.pooled_with(Variance { freedom: lent, ..self.typical }))
            .filter(|variance| variance.freedom >= 1.0)
    }
}

/// Each band of sizes has its largest size and its noise here, ascending.
pub struct NoiseBySize(Vec<(Size, Noise)>);

impl NoiseBySize {
    pub fn learn(cells: impl IntoIterator<Item = (Size, Variance)>) -> Self {
        let known = cells.into_iter().filter(|(_, variance)| variance.freedom > 0.0);
        let cells = known.sorted_by_key(|&(size, _)| size).collect_vec();
        let fewest = FEWEST_IN_BAND.max(cells.len() / MOST_BANDS);
        let mut bands = Vec::new();
        let mut rest = &cells[..];
        while !rest.is_empty() {
            let (size, _) = rest[fewest.min(rest.len()) - 1];
            let end = rest.partition_point(|&(other, _)| other <= size);
            let band;
            (band, rest) = rest.split_at(if rest.len() - end < fewest { rest.len() } else { end });
            bands.push((
                band[band.len() - 1].0,
                Noise::learn(band.iter().map(|&(_, variance)| variance)),
            ));
        }
        Self(bands)
    }

    pub fn at(&self, size: Size) -> Noise {
        let band = self.0.iter().find(|&&(largest, _)| size <= largest).or(self.0.last());
        band.map(|&(_, noise)| noise).unwrap_or_default()
    }
}

/// Returns the typical variance if it has this weight, and the logarithm of how likely that makes all.
fn fit(variances: &[Variance], weight: f64) -> Option<(Variance, f64)> {
    let mut laws = HashMap::new();
    for variance in variances {
        laws.entry(variance.freedom.to_bits()).or_insert_with(|| {
            let law = FisherSnedecor::new(variance.freedom, weight).expect("both are positive");
            (law, law.inverse_cdf(0.5))
        });
    }
    let with_laws =
        variances.iter().map(|variance| (variance.value, laws[&variance.freedom.to_bits()]));
    let value = stats::median(with_laws.clone().map(|(own, (_, median))| own / median))?;
    let likelihood = with_laws.map(|(own, (law, _))| law.ln_pdf(own / value) - value.ln()).sum();
    Some((Variance { value, freedom: weight }, likelihood))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normal;

    fn learned(deviation: impl Fn(usize) -> f64) -> Noise {
        let random = &mut fastrand::Rng::with_seed(3);
        let cell = |cell| Scatter::of([0; 3].map(|_| deviation(cell) * normal(random)));
        Noise::learn((0..500).filter_map(cell).map(|scatter| scatter.variance))
    }

    #[test]
    fn cells_that_are_alike_lend_much_and_cells_that_differ_lend_little() {
        let alike = learned(|_| 0.05).typical;
        assert!(alike.freedom >= 8.0 && (0.045..0.055).contains(&alike.value.sqrt()), "{alike:?}");
        assert!(learned(|cell| [0.01, 0.05, 0.25][cell % 3]).typical.freedom <= 2.0);
    }

    #[test]
    fn a_few_wild_cells_hardly_move_the_typical_noise() {
        let typical = learned(|cell| if cell % 20 == 0 { 2.0 } else { 0.05 }).typical;
        assert!((0.035..0.06).contains(&typical.value.sqrt()), "{typical:?}");
    }

    #[test]
    fn quiet_large_sizes_take_no_noise_from_small_ones() {
        let variance =
            |size| Variance { value: if size < 5 { 0.09 } else { 0.0004 }, freedom: 2.0 };
        let noise = NoiseBySize::learn(
            (1..=6).cycle().take(24).map(|size| (Size::of_bytes(size), variance(size))),
        );
        let moderated = noise.at(Size::of_bytes(6)).moderate(variance(6)).unwrap();
        assert!(moderated.value < 0.001 && moderated.freedom > 4.0, "{moderated:?}");
    }

    #[test]
    fn a_lone_cell_borrows_nothing_from_itself() {
        let own = Scatter::of([0.0, 0.1, 0.2]).unwrap().variance;
        assert_eq!(Noise::learn([own]).moderate(own).unwrap().freedom, 2.0);
        assert_eq!(Noise::default().moderate(Variance::default()), None);
    }

    #[test]
    fn one_wild_round_in_five_is_as_good_as_a_tame_one() {
        let [wild, tame] = [9.0, 0.3].map(|last| Scatter::of([0.0, 0.1, 0.2, 0.3, last]).unwrap());
        assert_eq!((wild.centre, wild.variance), (tame.centre, tame.variance));
    }
}
