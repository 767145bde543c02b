//! What a search shows beyond its winner: how it got there, and which choices matter.

use itertools::{Itertools, chain};

use super::cases::{Case, Entry};
use super::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, varying};
use crate::model::units::Nanos;

/// One param, or another axis of choices.
pub struct Influence {
    pub name: String,
    pub best_value: String,
    /// Its values explain this share of the variance of the logarithms of the times.
    pub share: f64,
    /// The best setting with another value takes this many times as long as the winner.
    pub cost_of_other: f64,
}

/// Returns the time spent and the best time so far, at each gain and at the end.
pub fn course(results: &Results, case: &Case) -> Vec<(Nanos, Nanos)> {
    let rivalry = case.series().rivalry();
    let rivals = results.series.iter().filter(|result| result.series.rivalry() == rivalry);
    let mut spent = Nanos(0);
    let mut gains: Vec<(Nanos, Nanos)> = Vec::new();
    for cell in rivals.filter_map(|rival| rival.cells.get(&case.size)) {
        spent.0 = spent.0.saturating_add(cell.first_took.0);
        let Ok(figures) = &cell.figures else { continue };
        if gains.last().is_none_or(|&(_, best)| figures.total.median < best) {
            gains.push((spent, figures.total.median));
        }
    }
    let end = gains.last().map(|&(_, best)| (spent, best));
    chain(gains, end).dedup().collect()
}

/// The choice that explains the most comes first.
pub fn influences(case: &Case) -> Vec<Influence> {
    let axes = varying(Axis::choices(), case.rivals.iter().map(|rival| rival.series));
    let of_axes = axes.into_iter().filter(|&axis| axis != Axis::Tuning).filter_map(|axis| {
        influence(case, axis.to_string(), |rival| rival.series.coordinate(axis))
    });
    let of_params = case.fastest().series.tuning.keys().filter_map(|name| {
        let value = |rival: &Entry| rival.series.tuning.get(name).map(ToString::to_string);
        influence(case, name.clone(), |rival| value(rival).unwrap_or_default())
    });
    chain(of_axes, of_params).sorted_by(|a, b| b.share.total_cmp(&a.share)).collect()
}

fn influence(case: &Case, name: String, value: impl Fn(&Entry) -> String) -> Option<Influence> {
    let log = |rival: &Entry| rival.figures.total.median.as_f64().max(1.0).ln();
    let squares = |rivals: &[&Entry]| {
        let mean = rivals.iter().map(|rival| log(rival)).sum::<f64>() / rivals.len() as f64;
        rivals.iter().map(|rival| (log(rival) - mean).powi(2)).sum::<f64>()
    };
    let best_value = value(&case.fastest());
    let others = case.rivals.iter().filter(|rival| value(rival) != best_value);
    let best_other = others.map(log).min_by(f64::total_cmp)?;
    let within: f64 =
        group_by(&case.rivals, |rival| value(rival)).iter().map(|group| squares(group)).sum();
    let total = squares(&case.rivals.iter().collect_vec());
    Some(Influence {
        name,
        best_value,
        share: if total > 0.0 { 1.0 - within / total } else { 0.0 },
        cost_of_other: (best_other - log(&case.fastest())).exp(),
    })
}
