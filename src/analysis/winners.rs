//! Which of several series is fastest, in which range of sizes.

use itertools::Itertools;

use super::results::{SeriesResult, sizes_of};
use crate::model::units::Bytes;

/// A range of sizes in which nothing clearly beats the winner.
pub struct Reign<'a> {
    pub from: Bytes,
    pub to: Bytes,
    pub winner: &'a SeriesResult,
    /// The others that nothing clearly beats in this range.
    pub ties: Vec<&'a SeriesResult>,
    /// The fastest of the rest, and its time over the winner's as a geometric mean.
    pub runner_up: Option<(&'a SeriesResult, f64)>,
}

/// Each range is as long as some series stays unbeaten, so noise does not split it.
pub fn reigns<'a>(rivals: &[&'a SeriesResult]) -> Vec<Reign<'a>> {
    let mut ranges: Vec<(Vec<Bytes>, Vec<usize>)> = Vec::new();
    for size in sizes_of(rivals) {
        let totals =
            rivals.iter().map(|rival| rival.at(size).map(|figures| figures.total)).collect_vec();
        let is_unbeaten = |index: &usize| {
            totals[*index].is_some_and(|own| {
                !totals.iter().flatten().any(|other| other.is_clearly_below(&own))
            })
        };
        match ranges.last_mut() {
            Some((sizes, unbeaten)) if unbeaten.iter().any(is_unbeaten) => {
                sizes.push(size);
                unbeaten.retain(is_unbeaten);
            }
            _ => ranges.push((vec![size], (0..rivals.len()).filter(is_unbeaten).collect())),
        }
    }
    ranges.iter().filter_map(|(sizes, unbeaten)| reign(rivals, sizes, unbeaten)).collect()
}

fn reign<'a>(
    rivals: &[&'a SeriesResult],
    sizes: &[Bytes],
    unbeaten: &[usize],
) -> Option<Reign<'a>> {
    let mean_log_time = |rival: &SeriesResult| {
        let logs = sizes.iter().map(|&size| Some(rival.at(size)?.total.median.as_f64().ln()));
        Some(logs.sum::<Option<f64>>()? / sizes.len() as f64)
    };
    let ranked = rivals
        .iter()
        .enumerate()
        .filter_map(|(index, &rival)| Some((index, rival, mean_log_time(rival)?)));
    let (best, rest): (Vec<_>, Vec<_>) = ranked
        .sorted_by(|a, b| a.2.total_cmp(&b.2))
        .partition(|(index, ..)| unbeaten.contains(index));
    let &(_, winner, winning_time) = best.first()?;
    Some(Reign {
        from: *sizes.first()?,
        to: *sizes.last()?,
        winner,
        ties: best[1..].iter().map(|&(_, rival, _)| rival).collect(),
        runner_up: rest.first().map(|&(_, rival, time)| (rival, (time - winning_time).exp())),
    })
}
