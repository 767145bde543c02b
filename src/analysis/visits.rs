//! A cell's visits as times, and how they pair with those of a cell that was measured beside it.

use std::sync::Arc;

use super::noise::{Noise, Scatter};
use super::ratio::Ratio;
use crate::model::visit::{Conditions, Measurement, Purpose, VisitKey};
use crate::stats;

/// Visits on a busy machine are left out of a cell's figures only where this many others remain.
const FEWEST_QUIET: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct VisitTime {
    pub key: VisitKey,
    pub median: f64,
    /// Each turn has its median here. A visit that was not made in turns has none.
    pub turns: Vec<f64>,
    pub conditions: Option<Conditions>,
    /// Whether the cell's figures rest on it.
    pub is_counted: bool,
}

impl VisitTime {
    pub fn new(key: VisitKey, measured: &Measurement) -> Option<Self> {
        Some(Self {
            key,
            median: measured.median()?.max(1.0),
            turns: measured.turn_medians(),
            conditions: measured.conditions,
            is_counted: true,
        })
    }

    pub fn purpose(&self) -> Purpose {
        self.key.0
    }

    /// Whether it was made for the cell's own figures, even if a busy machine then spoiled it.
    pub fn is_own(&self) -> bool {
        self.is_counted || self.purpose() == Purpose::Sweep
    }

    pub fn was_busy(&self) -> bool {
        self.conditions.is_some_and(|conditions| conditions.is_busy)
    }

    /// Returns the logarithm of this time over the other's, from the turns that were side by side.
    pub fn log_over(&self, other: &Self) -> f64 {
        let laps = self.turns.iter().zip(&other.turns).map(|(own, others)| (own / others).ln());
        stats::median(laps).unwrap_or_else(|| (self.median / other.median).ln())
    }
}

/// A table's value has no visits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Visits {
    all: Option<Arc<[VisitTime]>>,
    /// [`Results`](super::results::Results) sets this for a cell that the config asked for.
    pub(super) contest: Option<Contest>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Contest {
    /// Only rivals at one size have the same number.
    pub number: usize,
    /// This is the noise in one round's ratio of two rivals.
    pub noise: Noise,
}

impl Visits {
    /// Refinement's visits follow each other in one process, and only where a cliff is suspected. So
    /// they count only for a cell that the sweep did not visit.
    pub fn new(mut all: Vec<VisitTime>) -> Self {
        let is_swept = all.iter().any(|visit| visit.purpose() == Purpose::Sweep);
        let is_eligible = |visit: &VisitTime| !is_swept || visit.purpose() == Purpose::Sweep;
        let quiet = all.iter().filter(|visit| is_eligible(visit) && !visit.was_busy()).count();
        for visit in &mut all {
            visit.is_counted = is_eligible(visit) && !(visit.was_busy() && quiet >= FEWEST_QUIET);
        }
        Self { all: Some(all.into()), contest: None }
    }

    pub fn all(&self) -> &[VisitTime] {
        self.all.as_deref().unwrap_or_default()
    }

    pub fn counted(&self) -> impl Iterator<Item = &VisitTime> + Clone {
        self.all().iter().filter(|visit| visit.is_counted)
    }

    pub fn swept(&self) -> impl Iterator<Item = &VisitTime> + Clone {
        self.all().iter().filter(|visit| visit.purpose() == Purpose::Sweep)
    }

    pub fn is_swept(&self) -> bool {
        self.swept().next().is_some()
    }

    pub fn with_key(&self, key: VisitKey) -> Option<&VisitTime> {
        self.all().iter().find(|visit| visit.key == key)
    }

    /// Returns the visits that both cells had for this purpose, each pair with this cell's first.
    pub fn beside<'a>(
        &'a self,
        other: &'a Self,
        purpose: Purpose,
    ) -> impl Iterator<Item = (&'a VisitTime, &'a VisitTime)> + Clone {
        let own = self.all().iter().filter(move |visit| visit.purpose() == purpose);
        own.filter_map(|own| Some((own, other.with_key(own.key)?)))
    }

    /// Returns how the counted visits' medians scatter.
    pub fn scatter(&self) -> Option<Scatter> {
        Scatter::of(self.counted().map(|visit| visit.median.ln()))
    }

    /// Rounds on a busy machine count here, since it slowed both rivals.
    pub(super) fn scatter_over(&self, rival: &Self) -> Option<Scatter> {
        let rounds = self.beside(rival, Purpose::Sweep).map(|(own, rivals)| own.log_over(rivals));
        Scatter::of(rounds)
    }

    /// Returns this cell's time over a rival's, if the two met in enough rounds to tell the noise.
    pub fn paired_with(&self, other: &Self) -> Option<Ratio> {
        let contest =
            self.contest.filter(|own| Some(own.number) == other.contest.map(|c| c.number))?;
        Ratio::of_rounds(self.scatter_over(other)?, contest.noise)
    }
}
