//! Kernels that solve one problem, each held against the first of them.

use super::figures::Figures;
use super::ratio::Ratio;
use super::results::{Results, SeriesResult};
use crate::grouping::group_by;
use crate::model::cell::Series;
use crate::model::size::Size;

/// Both kernels are taken with their fastest choices.
pub struct Challenge<'a> {
    pub baseline: &'a Series,
    pub challenger: &'a Series,
    pub size: Size,
    /// This is the challenger's time over the baseline's. It is `None` where the challenger has no figure.
    pub ratio: Option<Ratio>,
}

/// There is a challenge at each size where the baseline has a figure.
pub fn challenges(results: &Results) -> Vec<Challenge<'_>> {
    let with_rivals = results.swept().filter(|result| result.series.solver.is_some());
    let mut challenges = Vec::new();
    for rivals in group_by(with_rivals, |result| result.series.rivalry()) {
        let kernels = group_by(rivals, |result| &result.series.solver);
        for size in super::results::sizes_of(&kernels[0]) {
            let Some((baseline, base)) = fastest(&kernels[0], size) else { continue };
            for kernel in &kernels[1..] {
                let best = fastest(kernel, size);
                challenges.push(Challenge {
                    baseline,
                    challenger: best.map_or(&kernel[0].series, |(series, _)| series),
                    size,
                    ratio: best.map(|(_, figures)| figures.over(base)),
                });
            }
        }
    }
    challenges
}

fn fastest<'a>(variants: &[&'a SeriesResult], size: Size) -> Option<(&'a Series, &'a Figures)> {
    let measured = variants.iter().filter_map(|result| Some((&result.series, result.at(size)?)));
    measured.min_by(|a, b| a.1.over(b.1).log.total_cmp(&0.0))
}
