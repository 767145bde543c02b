//! Finds cliffs, ramps and spikes in a curve.
//!
//! The curve is cut into stretches, with odd points set aside. A point set aside that stands
//! above both its neighbours is a spike. Where the curve climbs from one stretch to the next, that
//! is a step if one gap between sizes takes most of the climb, and otherwise one ramp.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use serde::Serialize;
use strum::Display;

use super::curve::{Curve, Point};
use super::trend::{self, Trend};
use super::visits::VisitTime;
use crate::model::size::Size;
use crate::model::visit::Purpose;
use crate::stats;

/// A cliff or a spike rises at least this far over the trend.
pub const LEAST_RISE: f64 = 1.25;
/// Noisier evidence, such as a single visit, must show half of that, as a logarithm.
pub const HALF_RISE: f64 = 1.118;
/// Less than this is no part of a climb.
const SLIGHT_RISE: f64 = 1.07;
/// Sizes this close leave no room for a ramp between them.
const NARROW_GAP: f64 = 1.1;
/// Sizes are dense where at least this many lie in a narrow gap, and at most this many are looked at.
const DENSE: RangeInclusive<usize> = 4..=64;
/// A climb that goes on over this factor in size, to the end, is work that grows faster than size.
const ENDLESS_CLIMB: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CliffShape {
    #[strum(to_string = "cliff")]
    Step,
    #[strum(to_string = "ramp")]
    Ramp,
}

/// Why a cliff is believed, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// Time rises over its trend, and nothing more is known.
    Unconfirmed,
    /// The cost per byte plainly rises on a quiet machine, and a larger size shows that it lasts.
    CostPerByte,
    /// The jump was measured in turns between close sizes, and a larger size shows that it lasts.
    InTurns,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cliff {
    pub below: Size,
    pub above: Size,
    pub shape: CliffShape,
    /// This is the time per unit of work above, over that below.
    pub factor: f64,
    /// This is the time above, over what the sizes below predict. Unlike `factor`, it allows for
    /// fixed costs.
    pub rise: f64,
    /// It adds this many nanoseconds at the size above.
    pub cost: f64,
    /// Whether a larger size shows that the rise lasts.
    pub is_known_to_last: bool,
    pub evidence: Evidence,
    /// Whether the visits agree on it. A rise that only some show is worth measuring again.
    pub is_steady: bool,
    /// But for the cliff, time follows this power of size around here.
    elasticity: f64,
}

impl Cliff {
    /// Returns a suspect for a gap after which time may be flat again, as on a stair.
    pub(super) fn of_stair(below: &Point, above: &Point) -> Self {
        Self {
            below: below.size,
            above: above.size,
            shape: CliffShape::Step,
            factor: above.cost() / below.cost(),
            rise: above.time / below.time,
            cost: above.time - below.time,
            is_known_to_last: true,
            evidence: Evidence::Unconfirmed,
            is_steady: true,
            elasticity: 0.0,
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.evidence > Evidence::Unconfirmed
    }

    pub fn is_narrow(&self) -> bool {
        self.above.as_f64() <= NARROW_GAP * self.below.as_f64()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.below < other.above && other.below < self.above
    }

    /// Returns the factor by which time would grow from one size to another without the cliff.
    pub fn growth_between(&self, from: Size, to: Size) -> f64 {
        (to.as_f64() / from.as_f64()).powf(self.elasticity)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spike {
    pub size: Size,
    /// This is its time over what its neighbours predict.
    pub factor: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Features {
    /// The suspects include the cliffs that are not steady.
    pub suspects: Vec<Cliff>,
    pub spikes: Vec<Spike>,
}

impl Features {
    pub fn cliffs(&self) -> impl Iterator<Item = &Cliff> {
        self.suspects.iter().filter(|cliff| cliff.is_steady)
    }
}

pub fn find(curve: &Curve) -> Features {
    if !curve.can_have_cliffs {
        return Features::default();
    }
    let points = ascending_in_work(&curve.points);
    let (track, spikes) = Track::new(&points);
    let suspects = track.climbs().into_iter().flat_map(|gaps| track.split(gaps));
    Features { suspects: suspects.filter_map(|gaps| track.cliff(gaps)).collect(), spikes }
}

/// A trend needs more work at each size than at the one before, which shapes need not have.
fn ascending_in_work(points: &[Point]) -> Cow<'_, [Point]> {
    if points.is_sorted_by(|a, b| a.work < b.work) {
        return points.into();
    }
    let mut most = 0.0;
    let is_new_high = |point: &&Point| {
        let is_higher = point.work > most;
        most = point.work.max(most);
        is_higher
    };
    points.iter().filter(is_new_high).cloned().collect()
}

/// The curve without its spikes and dips. Gap `i` lies between nodes `i` and `i + 1`.
struct Track<'a>(Vec<Fitted<'a>>);

#[derive(Clone, Copy)]
struct Fitted<'a> {
    point: &'a Point,
    stretch: usize,
    trend: Trend,
}

impl<'a> Track<'a> {
    fn new(points: &'a [Point]) -> (Self, Vec<Spike>) {
        let stretches = trend::cut(points).stretches;
        let nodes = stretches.iter().enumerate().flat_map(|(number, stretch)| {
            let node = move |index: usize| Fitted {
                point: &points[index],
                stretch: number,
                trend: stretch.trend,
            };
            stretch.range.clone().map(move |index| (node(index), stretch.outliers.contains(&index)))
        });
        let nodes = nodes.collect_vec();
        let mut track = Vec::<Fitted>::new();
        let mut spikes = Vec::new();
        for (index, &(node, is_outlier)) in nodes.iter().enumerate() {
            if !is_outlier
                || track.last().is_some_and(|before| jumps_in_turns(before.point, node.point))
            {
                track.push(node);
                continue;
            }
            let next = nodes[index..].iter().find(|(_, is_outlier)| !is_outlier);
            let Some((before, (after, _))) = track.last().zip(next) else {
                track.push(node);
                continue;
            };
            // Between two stretches, a point that lies between their trends is part of a ramp.
            let expected = [before, after].map(|side| side.trend.at(node.point.work));
            let lower = expected[0].min(expected[1]);
            let upper = expected[0].max(expected[1]);
            let factor = node.point.time / upper;
            if (lower..=upper).contains(&node.point.time) {
                track.push(node);
            } else if factor >= LEAST_RISE
                && node.point.visits.counted().all(|visit| visit.median / upper >= HALF_RISE)
            {
                spikes.push(Spike { size: node.point.size, factor });
            }
        }
        // A first point on its own says nothing of fixed costs, so it takes the next one's shape.
        if let [first, second, ..] = &mut track[..]
            && first.stretch != second.stretch
        {
            first.trend = second.trend.through(first.point);
        }
        (Self(track), spikes)
    }

    /// Returns the time after the gaps over what the trend before each predicts.
    fn rise(&self, gaps: Range<usize>) -> f64 {
        gaps.map(|gap| excess(self.0[gap].trend, self.0[gap].point, self.0[gap + 1].point))
            .product()
    }

    fn size_ratio(&self, gaps: &Range<usize>) -> f64 {
        self.0[gaps.end].point.size.as_f64() / self.0[gaps.start].point.size.as_f64()
    }

    /// Returns the runs of gaps over which the curve climbs.
    fn climbs(&self) -> Vec<Range<usize>> {
        let gaps = self.0.len().saturating_sub(1);
        let steps_up = |gap: usize| {
            let below = self.0[gap];
            let above = self.0[gap + 1];
            above.trend.at(above.point.work) >= SLIGHT_RISE * below.trend.at(above.point.work)
        };
        let cuts = (0..gaps).filter(|&gap| {
            let [below, above] = [self.0[gap], self.0[gap + 1]];
            (below.stretch != above.stretch && steps_up(gap))
                || jumps_in_turns(below.point, above.point)
        });
        let widened = cuts.map(|gap| {
            let is_rising = |gap: &usize| self.rise(*gap..gap + 1) >= SLIGHT_RISE;
            let start = (0..gap).rev().take_while(is_rising).last().unwrap_or(gap);
            start..(gap + 1..gaps).take_while(is_rising).last().unwrap_or(gap) + 1
        });
        // A ramp is cut into short stretches, which join up again here.
        let join = |a: Range<usize>, b: Range<usize>| {
            let are_close = self.size_ratio(&(a.end..b.start)) < 2.0;
            if are_close { Ok(a.start.min(b.start)..a.end.max(b.end)) } else { Err((a, b)) }
        };
        widened.coalesce(join).collect()
    }

    /// Takes the steps out of a climb; what lies around them stays together.
    fn split(&self, gaps: Range<usize>) -> Vec<Range<usize>> {
        let height = |gap: usize| self.rise(gap..gap + 1).ln();
        let Some(steepest) = gaps.clone().max_by(|&a, &b| height(a).total_cmp(&height(b))) else {
            return Vec::new();
        };
        let step = steepest..steepest + 1;
        let mut neighbours = gaps.clone().filter(|gap| gap.abs_diff(steepest) == 1);
        let stands_out = self.size_ratio(&step) <= NARROW_GAP
            || neighbours.all(|gap| height(steepest) >= 2.0 * height(gap));
        if !(stands_out && height(steepest) >= LEAST_RISE.ln()) {
            return vec![gaps];
        }
        [self.split(gaps.start..steepest), vec![step], self.split(steepest + 1..gaps.end)].concat()
    }

    /// Whether the gap seems to rise, though refinement measured its sides again and saw no rise.
    fn is_refuted(&self, gap: usize) -> bool {
        let below = self.0[gap];
        let above = self.0[gap + 1].point;
        let growth = below.trend.growth(below.point.work, above.work);
        self.rise(gap..gap + 1) >= LEAST_RISE
            && rise_in_turns(below.point, above, growth).is_some_and(|rise| rise < SLIGHT_RISE)
    }

    /// A lone first point has a borrowed trend, whose fixed cost may only reflect a gentle bend further
    /// on. Its rise must therefore also show against the growth in the very next gap.
    fn rests_on_a_guess(&self, gaps: &Range<usize>) -> bool {
        let [first, second, third, ..] = &self.0[..] else { return false };
        if *gaps != (0..1) || first.stretch == second.stretch {
            return false;
        }
        let [first, second, third] = [first.point, second.point, third.point];
        let power = (third.time / second.time).log(third.work / second.work).clamp(0.0, 1.0);
        second.time / first.time / (second.work / first.work).powf(power) < LEAST_RISE
    }

    /// Among thousands of noisy sizes, some neighbours are far apart by chance. So where sizes are dense,
    /// this returns the typical time near the first of `nodes`, over that node's own.
    fn local_level(&self, mut nodes: impl Iterator<Item = usize>, trend: Trend) -> f64 {
        let Some(first) = nodes.next().map(|node| self.0[node].point) else { return 1.0 };
        let is_near = |point: &&Point| (point.work / first.work).ln().abs() <= NARROW_GAP.ln();
        let near = nodes.map(|node| self.0[node].point).take_while(is_near).take(*DENSE.end());
        let levels = near.map(|point| excess(trend, first, point)).chain([1.0]).collect_vec();
        stats::median(levels.iter().copied())
            .filter(|_| levels.len() > *DENSE.start())
            .unwrap_or(1.0)
    }

    fn cliff(&self, gaps: Range<usize>) -> Option<Cliff> {
        let below = self.0[gaps.start];
        let above = self.0[gaps.end];
        let next = self.0.get(gaps.end + 1);
        let correction = self.local_level(gaps.end..self.0.len(), below.trend)
            / self.local_level((0..=gaps.start).rev(), below.trend);
        let rise = correction * self.rise(gaps.clone());
        // Where latency stops hiding the transfer, the curve bends without a jump. Seen from above,
        // the size below is then no cheaper than it should be.
        let is_jump = excess(above.trend, below.point, above.point) >= HALF_RISE;
        // Where sizes are rounded up, time climbs like stairs, and a trend passes through the next step.
        let stays_up = |next: &Fitted| {
            jumps_in_turns(below.point, above.point)
                && next.point.time * SLIGHT_RISE >= above.point.time
        };
        let lasts = next.is_none_or(|next| {
            excess(below.trend, below.point, next.point) >= HALF_RISE || stays_up(next)
        });
        let is_endless =
            next.is_none() && gaps.len() > 2 && self.size_ratio(&gaps) >= ENDLESS_CLIMB;
        let factor = correction * above.point.cost() / below.point.cost();
        // Over a wide span the trend is a poor guide, so a ramp must cost more for each byte.
        let is_dearer = gaps.len() == 1 || factor >= HALF_RISE;
        // Just beside a true step, the sizes nearby make any gap look like one.
        let is_own = correction.ln() <= rise.ln() / 2.0;
        let is_cliff = rise >= LEAST_RISE && is_own && is_jump && lasts && is_dearer && !is_endless;
        if !is_cliff || self.rests_on_a_guess(&gaps) {
            return None;
        }

        let growth = correction * above.point.time / below.point.time / rise;
        let in_turns = rise_in_turns(below.point, above.point, growth);
        let is_steady = match in_turns {
            Some(seen) if below.point.is_swept && above.point.is_swept => seen >= HALF_RISE,
            // An added size's time also rests on turns with other sizes, which may have met another machine.
            Some(seen) => seen >= rise.sqrt(),
            None => rounds_agree(below.point, above.point, growth),
        };
        let doubt = doubt(below.point, above.point);
        let shows_in_turns = in_turns.is_some_and(|rise| rise >= HALF_RISE * doubt);
        let is_known_to_last = next.is_some() || self.rise(gaps.start..gaps.end - 1) >= LEAST_RISE;
        let was_quiet = |side: Fitted| !side.point.visits.counted().any(VisitTime::was_busy);
        let evidence = if !is_known_to_last {
            Evidence::Unconfirmed
        } else if shows_in_turns && self.size_ratio(&gaps) <= NARROW_GAP {
            Evidence::InTurns
        } else if factor >= LEAST_RISE * doubt && was_quiet(below) && was_quiet(above) {
            Evidence::CostPerByte
        } else {
            Evidence::Unconfirmed
        };
        Some(Cliff {
            below: below.point.size,
            above: above.point.size,
            shape: if gaps.len() == 1 { CliffShape::Step } else { CliffShape::Ramp },
            factor,
            rise,
            cost: above.point.time * (1.0 - 1.0 / rise),
            is_known_to_last,
            evidence,
            is_steady: is_steady && !gaps.clone().any(|gap| self.is_refuted(gap)),
            elasticity: growth.log(self.size_ratio(&gaps)),
        })
    }
}

/// Returns the time at `to`, over what `trend` makes of the time at `from`.
fn excess(trend: Trend, from: &Point, to: &Point) -> f64 {
    to.time / from.time / trend.growth(from.work, to.work)
}

/// Returns the factor by which the visits' noise could inflate a rise. One visit, or a table, shows no such noise.
fn doubt(below: &Point, above: &Point) -> f64 {
    let has_repeats = below.visits.counted().count() > 1;
    if has_repeats { (2.0 * below.noise.hypot(above.noise)).exp() } else { 1.0 }
}

/// Returns the rise beyond `growth` as refinement saw it, if it measured the two side by side.
fn rise_in_turns(below: &Point, above: &Point, growth: f64) -> Option<f64> {
    let repeats = above.visits.beside(&below.visits, Purpose::Refine);
    stats::median(repeats.map(|(above, below)| above.log_over(below).exp() / growth))
}

/// Whether the two sizes are close, and refinement saw a cliff's whole rise between them.
fn jumps_in_turns(below: &Point, above: &Point) -> bool {
    let growth = above.work / below.work;
    growth <= NARROW_GAP
        && rise_in_turns(below, above, growth).is_some_and(|rise| rise >= LEAST_RISE)
}

/// Whether a rise beyond `growth` shows in every round, or in all but one in five.
fn rounds_agree(below: &Point, above: &Point, growth: f64) -> bool {
    let rounds = above.visits.beside(&below.visits, Purpose::Sweep);
    let counted = rounds.filter(|(above, below)| above.is_counted && below.is_counted);
    let rises = counted.map(|(above, below)| above.median / below.median / growth);
    let (shown, missed): (Vec<f64>, Vec<f64>) = rises.partition(|&rise| rise >= HALF_RISE);
    4 * missed.len() <= shown.len()
}

#[cfg(test)]
mod tests;
