//! Finds the sizes at which a series' cost per byte jumps.

use itertools::Itertools;

use super::figures::Figures;
use super::results::SeriesResult;
use crate::model::sample::Phase;
use crate::model::units::Bytes;

/// The least rise in the cost per byte that is a cliff.
const LEAST_RISE: f64 = 1.25;

#[derive(Clone, Debug, PartialEq)]
pub struct Cliff {
    pub below: Bytes,
    pub above: Bytes,
    /// The cost per byte above, over that below.
    pub factor: f64,
    /// Whether a larger size shows that the rise lasts.
    pub confirmed: bool,
    /// The phase that takes most of the added time.
    pub phase: Option<Phase>,
}

/// A cliff is a rise that every visit shows, and that the next size keeps.
pub fn find(result: &SeriesResult) -> Vec<Cliff> {
    let points = result.measured().collect_vec();
    let cost = |(size, figures): (Bytes, &Figures)| figures.total.median.as_f64() / size.as_f64();
    let cliff_after = |index: usize| {
        let (below, above, next) = (points[index], points[index + 1], points.get(index + 2));
        let mut visits = below.1.visit_medians.iter().zip(&above.1.visit_medians);
        let growth = above.0.as_f64() / below.0.as_f64();
        let is_in_every_visit = visits.all(|(below, above)| above / below / growth >= LEAST_RISE);
        let lasts = next.is_none_or(|&next| cost(next) >= LEAST_RISE * cost(below));
        let factor = cost(above) / cost(below);
        (is_in_every_visit && lasts && factor >= LEAST_RISE).then(|| Cliff {
            below: below.0,
            above: above.0,
            factor,
            confirmed: next.is_some(),
            phase: slowed_phase(below.1, above.1, growth),
        })
    };
    (0..points.len().saturating_sub(1)).filter_map(cliff_after).collect()
}

fn slowed_phase(below: &Figures, above: &Figures, growth: f64) -> Option<Phase> {
    let added = above.wall.iter().map(|(phase, time)| {
        (phase, time.as_f64() - growth * below.wall[phase].unwrap_or_default().as_f64())
    });
    added.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(phase, _)| phase)
}
