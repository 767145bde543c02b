//! Phrases that the terminal and the charts share.

use itertools::Itertools;

use crate::analysis::ratio::Verdict;
use crate::model::units::{Bytes, SizeUnit};

pub fn size_range(from: Bytes, to: Bytes) -> String {
    range_in(SizeUnit::Bytes, from, to)
}

pub fn range_in(unit: SizeUnit, from: Bytes, to: Bytes) -> String {
    [from, to].iter().dedup().map(|&size| unit.spell(size)).join(" to ")
}

/// With one decimal, the range reads like `1.9×` or `1.6–2.4×`.
pub fn factor_range(factors: impl Iterator<Item = f64>, decimals: usize) -> String {
    let (least, most) = factors.minmax().into_option().unwrap_or((1.0, 1.0));
    [least, most].iter().map(|factor| format!("{factor:.decimals$}")).dedup().join("–") + "×"
}

pub fn gap(unit: SizeUnit, below: Bytes, above: Bytes) -> String {
    format!("between {} and {}", unit.spell(below), unit.spell(above))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the rivals that a winner does not clearly beat, like `tie with a; unclear against 2 others`.
pub fn close_rivals(rivals: impl Iterator<Item = (String, Verdict)>) -> Option<String> {
    let rivals = rivals.collect_vec();
    let phrase = |(verdict, words): (Verdict, &str)| {
        let names = rivals.iter().filter(|rival| rival.1 == verdict).collect_vec();
        match names[..] {
            [] => None,
            [(only, _)] => Some(format!("{words} {only}")),
            _ => Some(format!("{words} {}", count(names.len(), "other"))),
        }
    };
    let kinds = [(Verdict::Tie, "tie with"), (Verdict::Unclear, "unclear against")];
    Some(kinds.into_iter().filter_map(phrase).join("; ")).filter(|text| !text.is_empty())
}

/// Names the first few, and counts the rest.
pub fn some_of(names: &[String]) -> String {
    const MOST_NAMED: usize = 6;
    let named = names.iter().take(MOST_NAMED).filter(|name| !name.is_empty()).join(" or ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} or {more} more"),
    }
}
