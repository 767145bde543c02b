//! Which of several curves is fastest, in which range of sizes.

use itertools::Itertools;

use super::curve::{Curve, Point};
use crate::model::units::Bytes;
use crate::stats;

/// A change of winner must gain at least this much, as a logarithm summed over sizes.
const LEAST_GAIN: f64 = 0.03;
/// A larger price than this cannot merge any more ranges.
const HIGHEST_PRICE: f64 = 100.0;

/// A range of sizes with one winner. Curves are named by their index.
#[derive(Clone, Debug, PartialEq)]
pub struct WinningRange {
    pub from: Bytes,
    pub to: Bytes,
    pub winner: usize,
    /// These other curves cover the range, and the fastest comes first.
    pub rivals: Vec<Rival>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rival {
    pub curve: usize,
    /// This is its time over the winner's, as a geometric mean over the range.
    pub factor: f64,
    /// Whether the two intervals overlap: those of the means over the range, and those of more than
    /// three quarters of its sizes.
    pub is_tied: bool,
}

impl WinningRange {
    pub fn ties(&self) -> impl Iterator<Item = usize> {
        self.rivals.iter().filter(|rival| rival.is_tied).map(|rival| rival.curve)
    }

    /// Whether `next` clearly takes over from this winner, by losing here or by winning there.
    pub fn yields_to(&self, next: &Self) -> bool {
        let beats = |range: &Self, curve| {
            range.rivals.iter().any(|rival| rival.curve == curve && !rival.is_tied)
        };
        beats(self, next.winner) || beats(next, self.winner)
    }
}

/// Returns the ranges that follow the fastest curve as closely as the noise allows. Each change of
/// winner has a price, which rises until none is left that is a tie on both its sides.
pub fn winning_ranges(curves: &[&Curve]) -> Vec<WinningRange> {
    let swept = || curves.iter().flat_map(|curve| &curve.points).filter(|point| point.is_swept);
    let sizes = swept().map(|point| point.size).sorted().dedup().collect_vec();
    let margin = stats::median(swept().map(|point| point.margin().min(1.0)));
    let mut price = margin.unwrap_or(0.0).max(LEAST_GAIN);
    loop {
        let path = cheapest_path(curves, &sizes, price);
        let runs = sizes.iter().copied().zip(path).chunk_by(|&(_, winner)| winner);
        let mut ranges = Vec::new();
        for (winner, run) in &runs {
            ranges.push(winning_range(curves, winner, &run.map(|(size, _)| size).collect_vec()));
        }
        let is_noise = |(a, b): (&WinningRange, &WinningRange)| {
            a.ties().contains(&b.winner) && b.ties().contains(&a.winner)
        };
        if price > HIGHEST_PRICE || !ranges.iter().tuple_windows().any(is_noise) {
            return ranges;
        }
        price *= 1.5;
    }
}

/// Returns a winner for each size, with the least time lost to the fastest plus `price` for each
/// change. A curve never wins at a size where it has no figure or is clearly beaten.
fn cheapest_path(curves: &[&Curve], sizes: &[Bytes], price: f64) -> Vec<usize> {
    let cheapest = |costs: &[f64]| costs.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
    let mut costs = vec![0.0; curves.len()];
    let mut origins: Vec<Vec<usize>> = Vec::new();
    for &size in sizes {
        let points = curves
            .iter()
            .map(|curve| curve.at(size).map(|point| (point, point.margin())))
            .collect_vec();
        let ceiling = points
            .iter()
            .flatten()
            .map(|(point, margin)| point.time.ln() + margin)
            .fold(f64::INFINITY, f64::min);
        let leader = cheapest(&costs);
        let before = costs.clone();
        let origin =
            |curve: usize| if before[curve] <= before[leader] + price { curve } else { leader };
        for (curve, point) in points.iter().enumerate() {
            let unbeaten = point.filter(|(point, margin)| point.time.ln() - margin <= ceiling);
            let change = if origin(curve) == curve { 0.0 } else { price };
            costs[curve] = before[origin(curve)]
                + change
                + unbeaten.map_or(f64::INFINITY, |(point, _)| point.time.ln());
        }
        origins.push((0..curves.len()).map(origin).collect());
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

fn winning_range(curves: &[&Curve], winner: usize, sizes: &[Bytes]) -> WinningRange {
    let rival = |curve: usize| {
        let pair = |&size: &Bytes| Some((curves[winner].at(size)?, curves[curve].at(size)?));
        let pairs: Vec<(&Point, &Point)> = sizes.iter().filter_map(pair).collect();
        let count = pairs.len() as f64;
        let leads = pairs
            .iter()
            .map(|(best, other)| ((other.time / best.time).ln(), best.margin() + other.margin()));
        let lead = leads.clone().map(|(lead, _)| lead).sum::<f64>() / count;
        let margin = leads.clone().map(|(_, margin)| margin * margin).sum::<f64>().sqrt() / count;
        let clear_wins = leads.filter(|(lead, margin)| lead > margin).count();
        let is_tied = lead <= margin && 4 * clear_wins < pairs.len();
        (!pairs.is_empty()).then(|| Rival { curve, factor: lead.exp(), is_tied })
    };
    let rivals = (0..curves.len()).filter(|&curve| curve != winner).filter_map(rival);
    WinningRange {
        from: sizes[0],
        to: sizes[sizes.len() - 1],
        winner,
        rivals: rivals.sorted_by(|a, b| a.factor.total_cmp(&b.factor)).collect(),
    }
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
            (time > 0).then(|| Point::new(Bytes(size), total, Vec::new()))
        };
        Curve::new((1..).zip(times).filter_map(point).collect())
    }

    fn read(a: &[u64], b: &[u64], margin: f64) -> String {
        let describe = |range: &WinningRange| {
            let tie = if range.ties().next().is_some() { " tie" } else { "" };
            format!("{}-{} {}{tie}", range.from.0, range.to.0, ["a", "b"][range.winner])
        };
        winning_ranges(&[&curve(a, margin), &curve(b, margin)]).iter().map(describe).join(", ")
    }

    #[test]
    fn clear_differences_make_ranges_and_noise_makes_one_tie() {
        assert_eq!(read(&[10, 10, 30, 30], &[20, 20, 20, 20], 1.05), "1-2 a, 3-4 b");
        assert_eq!(read(&[100, 108, 100, 100], &[106, 100, 106, 100], 1.1), "1-4 a tie");
        assert_eq!(read(&[100, 103], &[103, 100], 1.001), "1-1 a, 2-2 b");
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
