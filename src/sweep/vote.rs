//! Where a kernel has no reference, the output that most of its variants give counts as right.
//!
//! Boyer and Moore's majority vote finds that output with a few launches of each variant, and with
//! only one leader's output kept at a time.

use std::collections::HashMap;

use anyhow::Result;

use crate::measure::Agreement;
use crate::model::visit::{Status, Unmeasured};

/// Launches the first variant, and checks its outputs against a launch of the second.
pub trait Compare: FnMut(usize, usize) -> Result<Result<Agreement, Unmeasured>> {}

impl<F: FnMut(usize, usize) -> Result<Result<Agreement, Unmeasured>>> Compare for F {}

/// Gives each variant the one whose outputs it shares with the majority, or the reason that it gets
/// no figure.
pub fn vote(names: &[&str], compare: impl Compare) -> Result<Vec<Result<usize, Unmeasured>>> {
    let mut poll = Poll { compare, answers: HashMap::new(), failures: vec![None; names.len()] };
    let leader = poll.find_leader()?;
    let mut agreements = Vec::new();
    for variant in 0..names.len() {
        agreements.push(poll.ask(variant, leader)?);
    }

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
            let reason = format!("two launches on the same inputs differ: {text}");
            self.failures[variant] = Some(Status::Unverified.because(reason));
        }
        Ok(self.failures[variant].is_none())
    }

    /// A variant that has failed gives no answer.
    fn ask(&mut self, variant: usize, against: usize) -> Result<Option<Agreement>> {
        if self.failures[variant].is_some() {
            return Ok(None);
        }
        if !self.answers.contains_key(&(variant, against)) {
            match (self.compare)(variant, against)? {
                Ok(agreement) => drop(self.answers.insert((variant, against), agreement)),
                Err(failure) => self.failures[variant] = Some(failure),
            }
        }
        Ok(self.answers.get(&(variant, against)).cloned())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// Each letter is a variant's output. `!` crashes, and `?` never gives the same output twice.
    /// A verdict is shown as its status's first letter, with `o` for a figure.
    fn verdicts(outputs: &[char]) -> (String, usize) {
        let mut launches = 0;
        let compare = |variant: usize, against: usize| {
            launches += 1;
            assert!(variant == against || outputs[against].is_alphabetic());
            Ok(match outputs[variant] {
                '!' => Err(Status::Crashed.because("")),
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
