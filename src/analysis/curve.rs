//! Time against size: all that cliffs and winners are judged on, whichever tool measured it.

use std::collections::HashMap;

use itertools::Itertools;
use statrs::statistics::Statistics;

use super::figures::{Estimate, Figures};
use super::ratio::Ratio;
use super::results::SeriesResult;
use super::trend;
use super::visits::{VisitTime, Visits};
use crate::model::size::Size;
use crate::model::work::Work;
use crate::stats;

/// Even on a quiet machine, real times stray this far from a fixed cost plus a cost per byte.
const LEAST_NOISE: f64 = 0.03;
/// A table's noise may also be one of these.
const TABLE_NOISES: [f64; 4] = [0.06, 0.1, 0.16, 0.25];
/// This many points, spread over a long curve, are enough to choose among those.
const MOST_FITTED: usize = 200;
/// Noise differs along a curve, so a point's is judged from this many neighbours on each side.
const NOISE_WINDOW: usize = 2;

#[derive(Clone, Debug)]
pub struct Curve {
    /// The points ascend in size.
    pub points: Vec<Point>,
    /// This is false where the work does not grow with size, as in a measurement of latency.
    pub can_have_cliffs: bool,
}

#[derive(Clone, Debug)]
pub struct Point {
    pub size: Size,
    /// Time should be linear in this: bytes, or operations where those grow faster.
    pub work: f64,
    pub total: Estimate,
    pub visits: Visits,
    /// This is false for a size that refinement added, which rival series lack.
    pub is_swept: bool,
    /// This is the median in nanoseconds. For an added size, it is as it would have been in the
    /// sweep.
    pub time: f64,
    /// This is the standard deviation of the logarithm of `time`.
    pub noise: f64,
}

impl Point {
    pub fn new(size: Size, total: Estimate, visits: Visits) -> Self {
        let is_swept = visits.all().is_empty() || visits.is_swept();
        let time = total.time();
        Self { size, work: size.as_f64(), total, visits, is_swept, time, noise: LEAST_NOISE }
    }

    /// Returns the time for each unit of work.
    pub fn cost(&self) -> f64 {
        self.time / self.work
    }

    /// Returns half the width of the 95% interval, as a logarithm. A table's values get theirs from
    /// its noise; a cell with too few samples for one could be anywhere.
    pub fn margin(&self) -> f64 {
        let is_from_table = self.visits.all().is_empty();
        self.total.margin().unwrap_or(if is_from_table { 1.96 * self.noise } else { f64::INFINITY })
    }

    /// Returns this point's time over the other's.
    pub fn over(&self, other: &Self) -> Ratio {
        self.visits.paired_with(&other.visits).unwrap_or_else(|| {
            Ratio::of_separate([self.time, other.time], [self.margin(), other.margin()])
        })
    }
}

impl Curve {
    pub fn new(mut points: Vec<Point>) -> Self {
        anchor_added_sizes(&mut points);
        if points.iter().any(|point| point.visits.counted().count() > 1) {
            take_noise_from_visits(&mut points);
        } else {
            take_noise_from_fit(&mut points);
        }
        Self::of_points(points)
    }

    /// The points have their times and their noise already.
    pub(super) fn of_points(points: Vec<Point>) -> Self {
        Self { points, can_have_cliffs: true }
    }

    pub fn of_series(result: &SeriesResult) -> Self {
        let intensity =
            |(size, figures): (Size, &Figures)| figures.work.flops as f64 / size.as_f64();
        let ends = result.measured().next().zip(result.measured().next_back());
        let grows_faster = ends.is_some_and(|(first, last)| {
            intensity(first) > 0.0 && intensity(last) > 1.01 * intensity(first)
        });
        let work = |size: Size, work: Work| match size.bytes() {
            Some(bytes) if !grows_faster => bytes.as_f64(),
            Some(_) => work.flops as f64,
            None => work.own_amount().max(1) as f64,
        };
        let point = |(size, figures): (Size, &Figures)| Point {
            work: work(size, figures.work),
            ..Point::new(size, figures.total, figures.visits.clone())
        };
        let can_have_cliffs = ends.is_none_or(|((_, first), _)| first.latency().is_none());
        Self { can_have_cliffs, ..Self::new(result.measured().map(point).collect()) }
    }

    /// Follows whichever of `curves` is fastest at each swept size.
    pub fn fastest_of<'a>(curves: impl IntoIterator<Item = &'a Curve>) -> Self {
        let all = curves.into_iter().flat_map(|curve| &curve.points).filter(|point| point.is_swept);
        let sorted = all.sorted_by_key(|point| (point.size, point.total.median));
        Self::of_points(sorted.dedup_by(|a, b| a.size == b.size).cloned().collect())
    }

    pub fn swept_within(&self, from: Size, to: Size) -> impl Iterator<Item = &Point> {
        let start = self.points.partition_point(|point| point.size < from);
        let within = self.points[start..].iter().take_while(move |point| point.size <= to);
        within.filter(|point| point.is_swept)
    }

    pub fn at(&self, size: Size) -> Option<&Point> {
        self.points
            .binary_search_by_key(&size, |point| point.size)
            .ok()
            .map(|index| &self.points[index])
    }
}

/// The machine may have been faster or slower by the time that a size was added. Its visits are
/// therefore scaled by how the sizes already known fared in the same passes.
fn anchor_added_sizes(points: &mut [Point]) {
    let mut is_known = points.iter().map(|point| point.is_swept).collect_vec();
    let added = (0..points.len()).filter(|&index| !is_known[index]);
    for index in
        added.sorted_by_key(|&index| points[index].visits.all().first().map(|visit| visit.key.1))
    {
        let scaled = |visit: &VisitTime| {
            let known = points.iter().zip(&is_known).filter(|(_, is_known)| **is_known);
            let by_each = known.filter_map(|(point, _)| {
                Some(point.time.ln() + visit.log_over(point.visits.with_key(visit.key)?))
            });
            stats::median(by_each).map(f64::exp)
        };
        if let Some(time) = stats::median(points[index].visits.all().iter().filter_map(scaled)) {
            points[index].time = time;
            is_known[index] = true;
        }
    }
}

/// The noise is how much the visits to each size differ, less what a whole pass's drift explains.
fn take_noise_from_visits(points: &mut [Point]) {
    let offsets = |point: &'_ Point| {
        let offset = |visit: &VisitTime| (visit.key, (visit.median / point.total.time()).ln());
        point.visits.counted().map(offset).collect_vec()
    };
    let by_pass = points.iter().flat_map(offsets).into_group_map();
    // A few sizes cannot tell a pass's drift from their own noise.
    let drifts: HashMap<_, _> = by_pass
        .into_iter()
        .filter(|(_, all)| all.len() >= 6)
        .filter_map(|(key, all)| Some((key, stats::median(all)?)))
        .collect();
    let error = |point: &Point| {
        let residuals = offsets(point)
            .into_iter()
            .map(|(key, offset)| offset - drifts.get(&key).unwrap_or(&0.0));
        let count = residuals.len() as f64;
        (count > 1.0).then(|| residuals.std_dev() / count.sqrt())
    };
    let errors = points.iter().map(error).collect_vec();
    let overall = stats::median(errors.iter().flatten().copied()).unwrap_or(0.0);
    for (index, point) in points.iter_mut().enumerate() {
        let near = errors[index.saturating_sub(NOISE_WINDOW)..]
            .iter()
            .take(index.min(NOISE_WINDOW) + 1 + NOISE_WINDOW);
        let local = stats::median(near.flatten().copied()).unwrap_or(0.0);
        // A median errs more than a mean, and the median of small samples' deviations runs low.
        point.noise = (1.4 * local.max(overall)).max(LEAST_NOISE);
    }
}

/// Single values get the noise under which the curve is likeliest, with cliffs and spikes paid for.
fn take_noise_from_fit(points: &mut [Point]) {
    let stride = points.len().div_ceil(MOST_FITTED).max(1);
    let mut fitted = points.iter().step_by(stride).cloned().collect_vec();
    let mut unlikeliness = |noise: f64| {
        fitted.iter_mut().for_each(|point| point.noise = noise);
        // Counting two points more than there are is a prior for little noise.
        trend::cut(&fitted).price + 2.0 * (fitted.len() + 2) as f64 * noise.ln()
    };
    let tried =
        [LEAST_NOISE].into_iter().chain(TABLE_NOISES).map(|noise| (unlikeliness(noise), noise));
    let noise = tried.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(LEAST_NOISE, |(_, noise)| noise);
    points.iter_mut().for_each(|point| point.noise = noise);
}
