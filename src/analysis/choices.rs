//! What a program should choose at each size, and what it gains over changing nothing.

use itertools::Itertools;

use super::ranking::Ranking;
use super::ratio::Verdict;
use crate::model::size::Size;
use crate::opencl::Strategy;

/// The entrant to use over a range of sizes. Entrants are named by their index in the ranking.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub from: Size,
    pub to: Size,
    pub entrant: usize,
    /// There is no gain for a choice that changes nothing, or that clearly beats no rival.
    pub gain: Option<Gain>,
    /// These rivals are not clearly slower than the range's winner.
    pub close: Vec<(usize, Verdict)>,
}

/// A rival's time over the chosen entrant's, from the least to the most over some sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gain {
    pub over: usize,
    pub least: f64,
    pub most: f64,
}

impl Ranking {
    /// The choices ascend in size. A change starts at the first size at which it clearly pays, and
    /// ends at the last. Its gain is over the default, or else over the closest rival that it beats.
    pub fn choices(&self, strategies: &[Strategy]) -> Vec<Choice> {
        let default = self.default_entrant(strategies);
        let mut choices = Vec::new();
        for range in &self.ranges {
            let entrant = self.advised(range, strategies);
            let sizes = self.entrants[range.winner].1.swept_within(range.from, range.to);
            let sizes = sizes.map(|point| point.size).collect_vec();
            let pays = |size: &Size| {
                let verdict = default
                    .and_then(|default| Some(self.ratio(default, entrant, *size)?.verdict()));
                verdict.is_none_or(|verdict| verdict == Verdict::Slower)
            };
            let start = sizes.iter().position(pays).unwrap_or(0);
            let end = sizes.iter().rposition(pays).map_or(sizes.len(), |last| last + 1);
            let unchanged = default.unwrap_or(entrant);
            for (sizes, entrant) in [
                (&sizes[..start], unchanged),
                (&sizes[start..end], entrant),
                (&sizes[end..], unchanged),
            ] {
                let Some((&from, &to)) = sizes.first().zip(sizes.last()) else { continue };
                let beaten = range.with_verdict(Verdict::Slower).next().map(|rival| rival.curve);
                let foil = default.or(beaten).filter(|&foil| foil != entrant);
                let close = range.unbeaten().map(|rival| {
                    (if rival.curve == entrant { range.winner } else { rival.curve }, rival.verdict)
                });
                let gain = foil.and_then(|foil| self.gain(entrant, foil, from, to));
                choices.push(Choice { from, to, entrant, gain, close: close.collect() });
            }
        }
        choices.chunk_by(|a, b| a.entrant == b.entrant).map(|same| self.join(same)).collect()
    }

    pub fn gain(&self, entrant: usize, over: usize, from: Size, to: Size) -> Option<Gain> {
        let sizes = self.entrants[entrant].1.swept_within(from, to);
        let factors =
            sizes.filter_map(|point| Some(self.ratio(over, entrant, point.size)?.factor()));
        let (least, most) = factors.minmax().into_option()?;
        Some(Gain { over, least, most })
    }

    /// Makes one choice of neighbours that name the same entrant.
    fn join(&self, same: &[Choice]) -> Choice {
        let Choice { from, entrant, .. } = same[0];
        let to = same[same.len() - 1].to;
        let foil = same.iter().rev().find_map(|choice| choice.gain).map(|gain| gain.over);
        let is_close =
            |choice: &Choice, rival: usize| choice.close.iter().any(|close| close.0 == rival);
        let mut close = same[0].close.clone();
        close.retain(|&(rival, _)| same.iter().all(|choice| is_close(choice, rival)));
        Choice {
            from,
            to,
            entrant,
            gain: foil.and_then(|foil| self.gain(entrant, foil, from, to)),
            close,
        }
    }
}
