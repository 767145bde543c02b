//! Phrases that the terminal and the charts share.

use itertools::Itertools;

use crate::analysis::ratio::Verdict;
use crate::grouping::group_by;
use crate::model::cell::Params;
use crate::model::size::Size;

pub fn size_range(from: Size, to: Size) -> String {
    [from, to].iter().filter(|size| !size.is_nameless()).dedup().join(" to ")
}

/// The phrase reads like ` at 4 MiB`. It is empty where the problem has no other size.
pub fn at_size(size: Size) -> String {
    if size.is_nameless() { String::new() } else { format!(" at {size}") }
}

/// With one decimal, the range reads like `1.9×` or `1.6–2.4×`.
pub fn factor_range(factors: impl Iterator<Item = f64>, decimals: usize) -> String {
    let (least, most) = factors.minmax().into_option().unwrap_or((1.0, 1.0));
    [least, most].iter().map(|factor| format!("{factor:.decimals$}")).dedup().join("–") + "×"
}

pub fn gap(below: Size, above: Size) -> String {
    format!("between {below} and {above}")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the rivals that a winner does not clearly beat, like `tie with a; unclear against b and c`.
pub fn close_rivals(rivals: impl Iterator<Item = (String, Verdict)>) -> Option<String> {
    let rivals = rivals.collect_vec();
    let phrase = |(verdict, words): (Verdict, &str)| {
        let names = rivals.iter().filter(|rival| rival.1 == verdict).map(|rival| rival.0.clone());
        let names = names.collect_vec();
        (!names.is_empty()).then(|| format!("{words} {}", listed(&names)))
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

/// Marks a name that a reader could type.
pub fn code(name: impl std::fmt::Display) -> String {
    format!("`{name}`")
}

/// The list reads like `a, b and c`. A long one ends with a count.
pub fn listed(names: &[String]) -> String {
    const MOST_NAMED: usize = 4;
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > MOST_NAMED => {
            format!(
                "{} and {} more",
                names[..MOST_NAMED - 1].join(", "),
                names.len() + 1 - MOST_NAMED
            )
        }
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// The range reads like `1.04 times` or `1.6 to 12 times`.
pub fn times_range(factors: impl Iterator<Item = f64>) -> String {
    let (least, most) = factors.minmax().into_option().unwrap_or((1.0, 1.0));
    let decimals = if least < 1.15 && most < 2.0 { 2 } else { 1 };
    let spell = |factor: f64| {
        if factor < 10.0 { format!("{factor:.decimals$}") } else { format!("{factor:.0}") }
    };
    [least, most].map(spell).iter().dedup().join(" to ") + " times"
}

/// Lists problems by their labels. Kernels share what follows their names, as in `saxpy and copy (a)`.
pub fn problems<'a>(labels: impl Iterator<Item = &'a String>) -> String {
    let split = |label: &'a String| {
        let end = [", ", " ("].iter().filter_map(|mark| label.find(mark)).min();
        label.split_at(end.unwrap_or(label.len()))
    };
    let alike =
        group_by(labels.filter(|label| !label.is_empty()).unique().map(split), |&(_, rest)| rest);
    let phrase = |group: &Vec<(&str, &str)>| {
        listed(&group.iter().map(|(kernel, _)| kernel.to_string()).collect_vec()) + group[0].1
    };
    listed(&alike.iter().map(phrase).collect_vec())
}

/// Returns the params as a compiler takes them.
pub fn defines(params: &Params) -> String {
    params.iter().map(|(name, value)| format!("-D{name}={value}")).join(" ")
}

/// `factor` is the time after over the time before.
pub fn slower_or_faster(factor: f64) -> String {
    if factor >= 1.0 {
        format!("{factor:.2}× slower")
    } else {
        format!("{:.2}× faster", 1.0 / factor)
    }
}

pub fn join_non_empty(parts: &[impl AsRef<str>], separator: &str) -> String {
    parts.iter().map(AsRef::as_ref).filter(|part| !part.is_empty()).join(separator)
}
