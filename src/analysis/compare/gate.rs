//! Whether runs pass in CI.

use itertools::Itertools;

use super::{Comparison, Verdict};
use crate::analysis::challenges::Challenge;
use crate::model::device::Device;

/// All that the runs have against them, summed over their comparisons with the baseline.
pub struct Gate<'a> {
    pub slower: usize,
    pub lost: usize,
    /// Each pair is a baseline's device, and one of another kind that took its place.
    pub stand_ins: Vec<(&'a Device, &'a Device)>,
    pub in_doubt: usize,
    pub fails_on_doubt: bool,
}

impl<'a> Gate<'a> {
    pub fn new(comparisons: &[&Comparison<'a>], fails_on_doubt: bool) -> Self {
        let sum = |count: fn(&Comparison) -> usize| comparisons.iter().map(|one| count(one)).sum();
        let stand_ins = comparisons.iter().flat_map(|one| one.pairing.stand_ins());
        Self {
            slower: sum(|one| one.count(Verdict::Slower)),
            lost: sum(|one| one.lost.len()),
            stand_ins: stand_ins.unique_by(|(old, new)| (&old.label, &new.label)).collect(),
            in_doubt: sum(|one| one.in_doubt()),
            fails_on_doubt,
        }
    }

    /// Judges rival kernels within one run. `threshold` is a fraction.
    pub fn of_challenges(challenges: &[Challenge], threshold: f64, fails_on_doubt: bool) -> Self {
        let ratios = challenges.iter().filter_map(|challenge| challenge.ratio);
        let verdicts = ratios.map(|ratio| ratio.exceeds(1.0 + threshold)).collect_vec();
        Self {
            slower: verdicts.iter().filter(|&&verdict| verdict == Some(true)).count(),
            lost: challenges.len() - verdicts.len(),
            stand_ins: Vec::new(),
            in_doubt: verdicts.iter().filter(|verdict| verdict.is_none()).count(),
            fails_on_doubt,
        }
    }

    pub fn fails(&self) -> bool {
        let is_worse = self.slower > 0 || self.lost > 0 || !self.stand_ins.is_empty();
        is_worse || (self.fails_on_doubt && self.in_doubt > 0)
    }
}
