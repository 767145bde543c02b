//! Which of several curves is fastest, in which range of sizes.

use itertools::Itertools;
use rayon::prelude::*;

use super::curve::{Curve, Point};
use super::ratio::{Ratio, Verdict};
use crate::model::size::Size;
use crate::stats;

/// A change of winner must gain at least this much, as a logarithm summed over sizes.
const LEAST_GAIN: f64 = 0.03;
/// A larger price than this cannot merge any more ranges.
const HIGHEST_PRICE: f64 = 100.0;

/// A range of sizes with one winner, which no rival clearly beats at any of them. Curves are named by
/// their index.
#[derive(Clone, Debug, PartialEq)]
pub struct WinningRange {
    pub from: Size,
    pub to: Size,
    pub winner: usize,
    /// These other curves cover the range, and the fastest comes first.
    pub rivals: Vec<Rival>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rival {
    pub curve: usize,
    /// This is its time over the winner's, as a geometric mean over the range.
    pub factor: f64,
    /// These are the least and the most of that ratio, over the range's sizes.
    pub factors: [f64; 2],
    /// It is slower if it is so on average, or at a quarter of the sizes. It ties if it does so on
    /// average and is slower nowhere.
    pub verdict: Verdict,
}

impl WinningRange {
    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Rival> {
        self.rivals.iter().filter(move |rival| rival.verdict == verdict)
    }

    /// Returns the rivals that are not clearly slower.
    pub fn unbeaten(&self) -> impl Iterator<Item = &Rival> {
        self.rivals.iter().filter(|rival| rival.verdict != Verdict::Slower)
    }

    /// Whether `next` clearly takes over from this winner, by losing here or by winning there.
    pub fn yields_to(&self, next: &Self) -> bool {
        let beats = |range: &Self, curve| {
            range.with_verdict(Verdict::Slower).any(|rival| rival.curve == curve)
        };
        beats(self, next.winner) || beats(next, self.winner)
    }
}

/// Returns the ranges that follow the fastest curve as closely as the noise allows. Each change of
/// winner has a price, which rises until none is left that is in doubt on both its sides.
pub fn winning_ranges(curves: &[&Curve]) -> Vec<WinningRange> {
    let swept = || curves.iter().flat_map(|curve| &curve.points).filter(|point| point.is_swept);
    let sizes = swept().map(|point| point.size).sorted().dedup().collect_vec();
    let losses: Vec<_> = sizes.par_iter().map(|&size| losses_at(curves, size)).collect();
    let margin = stats::median(swept().map(|point| point.margin().min(1.0)));
    let mut price = margin.unwrap_or(0.0).max(LEAST_GAIN);
    loop {
        let path = cheapest_path(&losses, price);
        let runs = sizes.iter().copied().zip(path).chunk_by(|&(_, winner)| winner);
        let runs =
            runs.into_iter().map(|(winner, run)| (winner, run.map(|(size, _)| size).collect_vec()));
        let runs = runs.collect_vec();
        let is_unbeaten = |(winner, sizes): &(usize, Vec<Size>), other: usize| {
            rival(curves, *winner, other, sizes)
                .is_some_and(|rival| rival.verdict != Verdict::Slower)
        };
        let mut changes = runs.iter().tuple_windows();
        let has_noise = changes.any(|(a, b)| is_unbeaten(a, b.0) && is_unbeaten(b, a.0));
        if price > HIGHEST_PRICE || !has_noise {
            return runs
                .par_iter()
                .map(|(winner, sizes)| winning_range(curves, *winner, sizes))
                .collect();
        }
        price *= 1.5;
    }
}

/// Returns the fastest of some rivals at one size. Paired ratios decide, since medians may have met
/// other moments of the machine.
pub fn leader<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> Option<&'a Point> {
    let yardstick = points.clone().min_by(|a, b| a.time.total_cmp(&b.time))?;
    let logs = points.map(|point| (point, point.over(yardstick).log));
    logs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(point, _)| point)
}

/// Returns the logarithm of each curve's time over the leader's. It is infinite for a curve that has
/// no figure or is clearly beaten.
fn losses_at(curves: &[&Curve], size: Size) -> Vec<f64> {
    let points =
        curves.iter().map(|curve| curve.at(size).filter(|point| point.is_swept)).collect_vec();
    let leader = leader(points.iter().flatten().copied());
    let loss = |point: &Option<&Point>| {
        let ratio = (*point)?.over(leader?);
        (ratio.verdict() != Verdict::Slower).then_some(ratio.log)
    };
    points.iter().map(|point| loss(point).unwrap_or(f64::INFINITY)).collect()
}

/// Returns a winner for each size, with the least sum of losses plus `price` for each change.
fn cheapest_path(losses: &[Vec<f64>], price: f64) -> Vec<usize> {
    let cheapest = |costs: &[f64]| costs.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
    let mut costs = vec![0.0; losses.first().map_or(0, Vec::len)];
    let mut origins: Vec<Vec<usize>> = Vec::new();
    for losses in losses {
        let leader = cheapest(&costs);
        let after_change = costs[leader] + price;
        let origin =
            |(curve, &cost): (usize, &f64)| if cost <= after_change { curve } else { leader };
        origins.push(costs.iter().enumerate().map(origin).collect());
        for (cost, loss) in costs.iter_mut().zip(losses) {
            *cost = cost.min(after_change) + loss;
        }
    }
    let mut winner = cheapest(&costs);
    let mut path = origins
        .iter()
        .rev()
        .map(|origins| {
            let previous = origins[winner];
            std::mem::replace(&mut winner, previous)
        })
        .collect_vec();
    path.reverse();
    path
}

fn winning_range(curves: &[&Curve], winner: usize, sizes: &[Size]) -> WinningRange {
    let others = (0..curves.len()).filter(|&curve| curve != winner);
    let rivals = others.filter_map(|curve| rival(curves, winner, curve, sizes));
    WinningRange {
        from: sizes[0],
        to: sizes[sizes.len() - 1],
        winner,
        rivals: rivals.sorted_by(|a, b| a.factor.total_cmp(&b.factor)).collect(),
    }
}

fn rival(curves: &[&Curve], winner: usize, curve: usize, sizes: &[Size]) -> Option<Rival> {
    let ratio = |&size: &Size| Some(curves[curve].at(size)?.over(curves[winner].at(size)?));
    let ratios = sizes.iter().filter_map(ratio).collect_vec();
    let factors = ratios.iter().map(|ratio| ratio.factor()).minmax().into_option()?;
    let losses = ratios.iter().filter(|ratio| ratio.verdict() == Verdict::Slower).count();
    let mean = Ratio::mean(&ratios);
    let verdict = match mean.verdict() {
        _ if 4 * losses >= ratios.len() => Verdict::Slower,
        Verdict::Slower => Verdict::Slower,
        Verdict::Tie if losses == 0 => Verdict::Tie,
        _ => Verdict::Unclear,
    };
    Some(Rival { curve, factor: mean.factor(), factors: factors.into(), verdict })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::figures::Estimate;
    use crate::model::units::Nanos;

    /// Sizes 1, 2, 3…, each known to within `margin`; a time of 0 is a cell without a figure.
    fn curve(times: &[u64], margin: f64) -> Curve {
        let point = |(size, &time): (u64, &u64)| {
            let scaled = |factor: f64| Nanos::from_f64(1000.0 * time as f64 * factor);
            let total = Estimate {
                median: scaled(1.0),
                interval: Some((scaled(1.0 / margin), scaled(margin))),
            };
            (time > 0).then(|| Point::new(Size::of_bytes(size), total, Default::default()))
        };
        Curve::new((1..).zip(times).filter_map(point).collect())
    }

    fn read(a: &[u64], b: &[u64], margin: f64) -> String {
        let describe = |range: &WinningRange| {
            let verdict = range.rivals.first().map(|rival| rival.verdict);
            let tie = verdict.filter(|&verdict| verdict != Verdict::Slower);
            let tie = tie.map(|verdict| format!(" {verdict}")).unwrap_or_default();
            format!("{}-{} {}{tie}", range.from.amount, range.to.amount, ["a", "b"][range.winner])
        };
        winning_ranges(&[&curve(a, margin), &curve(b, margin)]).iter().map(describe).join(", ")
    }

    #[test]
    fn clear_differences_make_ranges_and_noise_makes_one_that_is_unclear() {
        assert_eq!(read(&[10, 10, 30, 30], &[20, 20, 20, 20], 1.05), "1-2 a, 3-4 b");
        assert_eq!(read(&[100, 108, 100, 100], &[106, 100, 106, 100], 1.1), "1-4 a unclear");
        assert_eq!(read(&[100, 102], &[101, 100], 1.001), "1-2 b tie");
        assert_eq!(read(&[100, 104], &[104, 100], 1.001), "1-1 a, 2-2 b");
    }

    #[test]
    fn a_lead_that_many_sizes_share_counts_though_each_interval_overlaps() {
        assert_eq!(read(&[10; 9], &[4, 4, 14, 14, 14, 14, 14, 4, 4], 1.25), "1-2 b, 3-7 a, 8-9 b");
    }

    #[test]
    fn a_curve_does_not_win_where_it_has_no_figure() {
        assert_eq!(read(&[10, 10, 0], &[20, 20, 20], 1.05), "1-2 a, 3-3 b");
    }
}
