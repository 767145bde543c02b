//! Statistics on plain numbers; nothing here knows of benchmarks.

use std::ops::RangeInclusive;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::{Data, Median};

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}

/// Returns the median of all values, with each group weighing the same however many it has.
pub fn median_of_groups(groups: &[Vec<f64>]) -> Option<f64> {
    let weighted: Vec<_> = groups
        .iter()
        .flat_map(|group| group.iter().map(|&value| (value, 1.0 / group.len() as f64)))
        .collect();
    // The quantile is taken from just either side, so that an even split gives the mean of the
    // middle two.
    let [low, high] = weighted_quantiles(&weighted, [0.5 - 1e-9, 0.5 + 1e-9]);
    (!weighted.is_empty()).then_some(f64::midpoint(low, high))
}

/// Returns a 95% interval for the median that assumes no distribution: the two order statistics
/// that the binomial distribution names. Fewer than six values have none.
pub fn median_interval(values: &[f64]) -> Option<RangeInclusive<f64>> {
    let count = values.len();
    let below_median = Binomial::new(0.5, count as u64).ok()?;
    // The normal approximation is within one rank, which spares a search from zero.
    let near = (count as f64 / 2.0 - 0.98 * (count as f64).sqrt()) as u64 + 1;
    let outside = (0..=near).rev().find(|&k| below_median.cdf(k) <= 0.025)? as usize;
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    Some(sorted[outside]..=sorted[count - 1 - outside])
}

/// Fewer values than this have no outer fifths.
pub const FEWEST_TO_TRIM: usize = 5;

pub fn without_outer_fifths(sorted: &[f64]) -> &[f64] {
    let fifth = sorted.len() / FEWEST_TO_TRIM;
    &sorted[fifth..sorted.len() - fifth]
}

/// Returns, for each share, the value below which that much of the weight lies. Each pair is a
/// value and its weight.
pub fn weighted_quantiles<const N: usize>(weighted: &[(f64, f64)], shares: [f64; N]) -> [f64; N] {
    let mut sorted = weighted.to_vec();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let whole: f64 = sorted.iter().map(|(_, weight)| weight).sum();
    shares.map(|share| {
        let mut left = share * whole;
        let reached = sorted.iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        reached.or(sorted.last()).map_or(0.0, |&(value, _)| value)
    })
}

/// Returns the value that Student's t exceeds with probability `risk`.
pub fn student(risk: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| -t.inverse_cdf(risk))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(count: u32) -> Vec<f64> {
        (1..=count).rev().map(f64::from).collect()
    }

    #[test]
    fn a_long_group_does_not_outvote_short_ones() {
        assert_eq!(median_of_groups(&[vec![1.0; 99], vec![5.0], vec![7.0, 8.0]]), Some(5.0));
        assert_eq!(median_of_groups(&[vec![4.0, 1.0, 2.0, 9.0]]), Some(3.0));
        assert_eq!(median_of_groups(&[Vec::new()]), None);
    }

    #[test]
    fn median_interval_takes_the_tabulated_ranks() {
        assert_eq!(median_interval(&[]), None);
        assert_eq!(median_interval(&ranks(5)), None);
        assert_eq!(median_interval(&ranks(6)), Some(1.0..=6.0));
        assert_eq!(median_interval(&ranks(10)), Some(2.0..=9.0));
        assert_eq!(median_interval(&ranks(100)), Some(40.0..=61.0));
    }
}
