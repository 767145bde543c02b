//! Where a kernel has no reference, the output that most of its variants give counts as right.
//!
//! Boyer and Moore's majority vote finds that output with a few launches of each variant, and with
//! only one leader's output kept at a time.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use crate::measure::Agreement;
use crate::model::visit::{Status, Unmeasured};

/// Launches the first variant, and checks its outputs against a launch of the second.
pub trait Compare: FnMut(usize, usize) -> Result<Result<Agreement, Unmeasured>> {}

impl<F: FnMut(usize, usize) -> Result<Result<Agreement, Unmeasured>>> Compare for F {}

/// Gives each variant the one whose outputs it shares with the majority, or the reason that it gets
/// no figure.
pub fn vote(names: &[&str], compare: impl Compare) -> Result<Vec<Result<usize, Unmeasured>>> {
    let mut poll = Poll { compare, answers: HashMap::new(), failures: vec![None; names.len()] };
    let (leader, agreements) = poll.count_votes()?;

    let voters = agreements.iter().flatten().count();
    let supporters =
        agreements.iter().flatten().filter(|agreement| **agreement == Agreement::Agrees).count();
    let dissent = names.iter().zip(&agreements).find_map(|(name, agreement)| match agreement {
        Some(Agreement::Differs(text)) => Some(format!("with {name}, {text}")),
        _ => None,
    });
    let verdict = |(failure, agreement): (Option<Unmeasured>, Option<Agreement>)| match (
        failure, agreement,
    ) {
        (Some(failure), _) => Err(failure),
        _ if 2 * supporters <= voters => Err(Status::Unverified.because(format!(
            "no majority of the {voters} variants agree, so give the kernel a `reference`: {}",
            dissent.as_deref().unwrap_or_default()
        ))),
        (None, Some(Agreement::Differs(text))) => Err(Status::Wrong
            .because(format!("it differs from {supporters} of the {voters} variants: {text}"))),
        _ => Ok(leader),
    };
    Ok(poll.failures.into_iter().zip(agreements).map(verdict).collect())
}

struct Poll<C> {
    compare: C,
    answers: HashMap<(usize, usize), Agreement>,
    /// A variant that fails by itself has no vote.
    failures: Vec<Option<Unmeasured>>,
}

impl<C: Compare> Poll<C> {
    /// Returns the leader, and whether each variant agrees with it.
    fn count_votes(&mut self) -> Result<(usize, Vec<Option<Agreement>>)> {
        loop {
            let failed_before = self.failures.iter().flatten().count();
            let leader = self.find_leader()?;
            let variants = 0..self.failures.len();
            let agreements = variants.map(|variant| self.ask(variant, leader)).try_collect()?;
            // A variant may have led or voted before it failed. Answers are kept, so a recount is cheap.
            if self.failures.iter().flatten().count() == failed_before {
                return Ok((leader, agreements));
            }
        }
    }

    /// If any output has a majority, the leader gives it.
    fn find_leader(&mut self) -> Result<usize> {
        let mut leader = 0;
        let mut lead = 0;
        for variant in 0..self.failures.len() {
            if lead > 0 && self.ask(variant, leader)? == Some(Agreement::Agrees) {
                lead += 1;
            } else if !self.is_repeatable(variant)? {
                continue;
            } else if lead > 0 {
                lead -= 1;
            } else {
                leader = variant;
                lead = 1;
            }
        }
        Ok(leader)
    }

    /// Only a variant that gives the same output twice may lead, or vote against the leader.
    fn is_repeatable(&mut self, variant: usize) -> Result<bool> {
        if let Some(Agreement::Differs(text)) = self.ask(variant, variant)? {
            let reason = format!(
                "two launches on the same inputs differ, as after a race, or a read of an `output` or past a buffer's end: {text}"
            );
            self.failures[variant] = Some(Status::Unverified.because(reason));
        }
        Ok(self.failures[variant].is_none())
    }

    /// There is no answer once either variant has failed.
    fn ask(&mut self, variant: usize, against: usize) -> Result<Option<Agreement>> {
        let pair = (variant, against);
        if self.failures[variant].is_some() || self.failures[against].is_some() {
            return Ok(None);
        }
        if let Some(known) = self.answers.get(&pair) {
            return Ok(Some(known.clone()));
        }
        let agreement = match (self.compare)(variant, against)? {
            Ok(agreement) => Some(agreement),
            Err(failure) => self.lay_blame(variant, against, failure)?,
        };
        self.answers.extend(agreement.clone().map(|agreement| (pair, agreement)));
        Ok(agreement)
    }

    /// A comparison launches both variants, so either may have made it fail.
    fn lay_blame(
        &mut self,
        variant: usize,
        against: usize,
        failure: Unmeasured,
    ) -> Result<Option<Agreement>> {
        if variant != against && self.fails_alone(against)? {
            return Ok(None);
        }
        if variant == against || failure.status != Status::Crashed {
            self.failures[variant] = Some(failure);
            return Ok(None);
        }
        if self.fails_alone(variant)? {
            return Ok(None);
        }
        // One of the two damages the other's memory, and the majority tells which.
        Ok(Some(Agreement::Differs(format!("when it follows another, {}", failure.reason))))
    }

    fn fails_alone(&mut self, variant: usize) -> Result<bool> {
        self.failures[variant] = (self.compare)(variant, variant)?.err();
        Ok(self.failures[variant].is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a variant's output. `!` crashes, and `?` never gives the same output twice.
    /// `*` crashes any other that follows it, and `~` crashes in all but its first comparison.
    /// A verdict is shown as its status's first letter, with `o` for a figure.
    fn verdicts(outputs: &[char]) -> (String, usize) {
        let mut launches = 0;
        let mut has_been_lucky = false;
        let compare = |variant: usize, against: usize| {
            launches += 1;
            assert!(variant == against || !"!?".contains(outputs[against]));
            let pair = [outputs[variant], outputs[against]];
            let is_unlucky = pair.contains(&'~') && std::mem::replace(&mut has_been_lucky, true);
            let is_damaged = variant != against && outputs[against] == '*';
            Ok(match outputs[variant] {
                output if output == '!' || is_unlucky || is_damaged => {
                    Err(Status::Crashed.because(""))
                }
                output if output != '?' && output == outputs[against] => Ok(Agreement::Agrees),
                _ => Ok(Agreement::Differs("text".into())),
            })
        };
        let show = |verdict: Result<usize, Unmeasured>| match verdict {
            Ok(_) => 'o',
            Err(why) => why.status.to_string().remove(0),
        };
        let verdicts = vote(&vec!["name"; outputs.len()], compare).unwrap();
        (verdicts.into_iter().map(show).collect(), launches)
    }

    #[test]
    fn the_majority_decides_in_every_order() {
        let cases = [
            ("a", "o"),
            ("abb", "woo"),
            ("ab", "uu"),
            ("aabb", "uuuu"),
            ("aabc", "uuuu"),
            ("aaabc", "oooww"),
            ("!!a", "cco"),
            ("??a", "uuo"),
            ("!?", "cu"),
            ("!?abb", "cuwoo"),
            ("*aa", "woo"),
            ("*ab", "uuu"),
            ("~a", "co"),
            ("~abb", "cwoo"),
        ];
        for (outputs, expected) in cases {
            let pairs = outputs.chars().zip(expected.chars()).collect_vec();
            for order in pairs.iter().copied().permutations(pairs.len()) {
                let (outputs, expected): (Vec<char>, String) = order.into_iter().unzip();
                assert_eq!(verdicts(&outputs).0, expected, "{outputs:?}");
            }
        }
    }

    #[test]
    fn the_launches_grow_only_in_proportion_to_the_variants() {
        assert_eq!(verdicts(&['a'; 20]).1, 20);
        assert!(verdicts(&('a'..='t').collect_vec()).1 <= 3 * 20);
    }
}
