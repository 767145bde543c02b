//! Cuts a curve into stretches, in each of which time is a fixed cost plus a cost per unit of work.
//!
//! Dynamic programming finds the cuts with the least χ², where each cut and each point set aside
//! as an outlier has a price.

use std::ops::Range;

use itertools::Itertools;

use super::curve::Point;

/// A stretch costs more than one spike and less than two: one slow size is a spike, and two at the
/// end are a new stretch. A single point has one parameter fewer to pay for.
const PRICE_OF_STRETCH: f64 = 16.0;
const PRICE_OF_LONE_POINT: f64 = 12.0;
const PRICE_OF_SPIKE: f64 = 11.0;
/// Disturbances slow a machine down, so a size that is too fast is the least likely reading.
const PRICE_OF_DIP: f64 = 24.0;
/// Keeps the search linear in the number of sizes. A cut that this forces shows no rise.
const LONGEST_STRETCH: usize = 32;
/// In a longer stretch, no point can pull the trend so far that it hides in it.
const SHORT_STRETCH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trend {
    fixed: f64,
    slope: f64,
}

impl Trend {
    /// Returns the same shape, scaled to pass through `point`.
    pub fn through(self, point: &Point) -> Self {
        let scale = point.time / self.at(point.work);
        Self { fixed: self.fixed * scale, slope: self.slope * scale }
    }

    pub fn at(self, work: f64) -> f64 {
        self.fixed + self.slope * work
    }

    /// Returns the factor by which time grows from one amount of work to another.
    pub fn growth(self, from: f64, to: f64) -> f64 {
        self.at(to) / self.at(from)
    }
}

#[derive(Clone, Debug)]
pub struct Stretch {
    pub range: Range<usize>,
    pub outliers: Vec<usize>,
    /// Through a single point, it is proportional.
    pub trend: Trend,
}

pub struct Cutting {
    pub stretches: Vec<Stretch>,
    /// This is χ² plus the prices.
    pub price: f64,
}

pub fn cut(points: &[Point]) -> Cutting {
    let terms = points.iter().map(Sums::of).collect_vec();
    // Each count of leading points has the price of its best cutting here, with the last stretch.
    let mut best: Vec<(f64, Option<Stretch>)> = vec![(0.0, None)];
    let mut candidates = Vec::new();
    for end in 1..=points.len() {
        let mut sums = Sums::default();
        for start in (end.saturating_sub(LONGEST_STRETCH)..end).rev() {
            sums = sums.with(terms[start], 1.0);
            candidates.push(Fit::new(start..end, sums, best[start].0));
        }
        // The best fit without outliers sets the price that the others must be able to beat.
        let mut to_beat = candidates.iter().map(Fit::price).fold(f64::INFINITY, f64::min);
        for fit in &mut candidates {
            fit.set_outliers_aside(points, &terms, to_beat);
            to_beat = to_beat.min(fit.price());
        }
        let cheapest = candidates.drain(..).rev().min_by(|a, b| a.price().total_cmp(&b.price()));
        best.extend(cheapest.map(|fit| (fit.price(), Some(fit.stretch))));
    }
    let last_before = |end: usize| best[end].1.clone();
    let backwards =
        std::iter::successors(last_before(points.len()), |next| last_before(next.range.start));
    let mut stretches: Vec<_> = backwards.collect();
    stretches.reverse();
    Cutting { stretches, price: best[points.len()].0 }
}

/// A candidate for the last stretch of a cutting.
struct Fit {
    stretch: Stretch,
    sums: Sums,
    error: f64,
    /// This is the price of the stretch, of its outliers, and of the cutting before it.
    paid: f64,
}

impl Fit {
    fn new(range: Range<usize>, sums: Sums, price_before: f64) -> Self {
        let (trend, error) = sums.solve();
        let price = if range.len() == 1 { PRICE_OF_LONE_POINT } else { PRICE_OF_STRETCH };
        let stretch = Stretch { range, outliers: Vec::new(), trend };
        Self { stretch, sums, error, paid: price_before + price }
    }

    fn price(&self) -> f64 {
        self.paid + self.error
    }

    /// Sets outliers aside one by one, while that pays and most points remain.
    fn set_outliers_aside(&mut self, points: &[Point], terms: &[Sums], to_beat: f64) {
        while 2 * (self.stretch.outliers.len() + 1) < self.stretch.range.len()
            && self.paid + PRICE_OF_SPIKE < to_beat.min(self.price())
        {
            // Nothing beyond the curve's ends shows that they are outliers.
            let inner =
                self.stretch.range.start.max(1)..self.stretch.range.end.min(points.len() - 1);
            let is_short = self.stretch.range.len() <= SHORT_STRETCH;
            let candidates = inner.filter(|index| {
                (is_short || terms[*index].strays_from(self.stretch.trend))
                    && !self.stretch.outliers.contains(index)
            });
            let without = candidates.map(|index| {
                let point = &points[index];
                let (trend, error) = self.sums.with(terms[index], -1.0).solve();
                let is_slow = point.time > trend.at(point.work);
                let price = if is_slow { PRICE_OF_SPIKE } else { PRICE_OF_DIP };
                (index, error + price, price)
            });
            match without.min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((index, error_and_price, price)) if error_and_price < self.error => {
                    self.sums = self.sums.with(terms[index], -1.0);
                    self.paid += price;
                    self.stretch.outliers.push(index);
                    (self.stretch.trend, self.error) = self.sums.solve();
                }
                _ => return,
            }
        }
    }
}

/// Least squares on relative errors: `fixed·u + slope·v ≈ 1`, with `u = 1/time`, `v = work/time`.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    u: f64,
    v: f64,
    uu: f64,
    uv: f64,
    vv: f64,
}

impl Sums {
    fn of(point: &Point) -> Self {
        let u = 1.0 / point.time;
        let v = point.work / point.time;
        let weight = 1.0 / point.noise.powi(2);
        Self {
            weight,
            u: weight * u,
            v: weight * v,
            uu: weight * u * u,
            uv: weight * u * v,
            vv: weight * v * v,
        }
    }

    /// Whether this one point's χ² is at least half the price of setting it aside.
    fn strays_from(&self, trend: Trend) -> bool {
        let weighted_error = self.weight - trend.fixed * self.u - trend.slope * self.v;
        weighted_error.powi(2) >= PRICE_OF_SPIKE / 2.0 * self.weight
    }

    /// Adds other points, or with a negative `sign` takes them away.
    fn with(self, other: Self, sign: f64) -> Self {
        Self {
            weight: self.weight + sign * other.weight,
            u: self.u + sign * other.u,
            v: self.v + sign * other.v,
            uu: self.uu + sign * other.uu,
            uv: self.uv + sign * other.uv,
            vv: self.vv + sign * other.vv,
        }
    }

    /// Returns the best trend with neither cost negative, and its χ².
    fn solve(self) -> (Trend, f64) {
        let determinant = self.uu * self.vv - self.uv * self.uv;
        let fixed = (self.u * self.vv - self.v * self.uv) / determinant;
        let slope = (self.v * self.uu - self.u * self.uv) / determinant;
        let is_degenerate = determinant <= 1e-12 * self.uu * self.vv;
        let trend = if is_degenerate || fixed < 0.0 {
            Trend { fixed: 0.0, slope: self.v / self.vv }
        } else if slope < 0.0 {
            Trend { fixed: self.u / self.uu, slope: 0.0 }
        } else {
            Trend { fixed, slope }
        };
        (trend, (self.weight - trend.fixed * self.u - trend.slope * self.v).max(0.0))
    }
}
