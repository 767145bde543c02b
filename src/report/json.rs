//! `findings.json`.

use itertools::{Itertools, chain};
use serde_json::{Map, Number, Value, json};

use super::advice::Advice;
use super::headlines::Headline;
use super::section::Table;
use crate::analysis::findings::{Findings, Subject};
use crate::analysis::ranking::{Arena, Ranking};
use crate::model::cell::Axis;
use crate::model::size::Size;

const MOST_RIVALS: usize = 16;

pub fn of_findings(
    findings: &Findings,
    headlines: &[Headline],
    advice: &[Advice],
    answers: &[String],
) -> Value {
    let cliffs = findings.cliffs.iter().enumerate().flat_map(|(number, shared)| {
        shared.0.iter().map(move |found| {
            let facts = json!({
                "finding": number,
                "series": series(&found.subject),
                "shape": found.cliff.shape,
                "factor": found.cliff.factor,
                "rise": found.cliff.rise,
                "cost_ms": found.cliff.cost / 1e6,
                "confirmed": found.cliff.is_confirmed(),
                "confirmed_by": found.cliff.is_confirmed().then_some(found.cliff.evidence),
                "phase": found.explanation.phase,
                "cause": found.explanation.cause,
                "allocation": found.explanation.owner,
                "evidence": found.explanation.evidence,
            });
            with_sizes(facts, [("below", found.cliff.below), ("above", found.cliff.above)])
        })
    });
    let spikes = findings.spikes.iter().map(|(subject, spike)| {
        let facts = json!({ "series": series(subject), "factor": spike.factor });
        with_sizes(facts, [("size", spike.size)])
    });
    let crossovers = findings.rankings.iter().flat_map(|ranking| {
        ranking.crossovers().map(|(below, above)| {
            let winner = ranking.subject(below.winner);
            let facts = json!({
                "problem": winner.problem,
                "device": winner.series.as_ref().map(|series| &series.device),
                "winner_below": winner.name,
                "winner_above": ranking.subject(above.winner).name,
            });
            with_sizes(facts, [("below", below.to), ("above", above.from)])
        })
    });
    json!({
        "cards": findings.cards,
        "cliffs": Value::from_iter(cliffs),
        "spikes": Value::from_iter(spikes),
        "crossovers": Value::from_iter(crossovers),
        "winners": Value::from_iter(findings.rankings.iter().flat_map(winners)),
        "contests": Value::from_iter(findings.rankings.iter().flat_map(contests)),
        "headlines": headlines,
        "answers": answers,
        "advice": advice,
    })
}

pub fn to_text(document: &Value) -> String {
    format!("{document:#}\n")
}

/// Each row becomes an object without its empty fields, and with numbers as numbers.
pub fn of_table(table: &Table) -> Value {
    let names = Axis::all().map(|axis| axis.to_string()).collect_vec();
    let field = |(name, text): (&String, &String)| {
        let number = text.parse::<Number>().ok().filter(|_| !names.contains(name));
        (name.clone(), number.map_or_else(|| text.as_str().into(), Value::Number))
    };
    let row = |row: &Vec<String>| {
        Value::from_iter(
            table.header.iter().zip(row).filter(|(_, text)| !text.is_empty()).map(field),
        )
    };
    table.rows.iter().map(row).collect()
}

/// Only a range's closest rivals are listed, since a large table has many ranges and many columns.
fn winners(ranking: &Ranking) -> impl Iterator<Item = Value> {
    ranking.ranges.iter().map(|range| {
        let rivals = range.rivals.iter().take(MOST_RIVALS).map(|rival| {
            json!({
                "name": ranking.subject(rival.curve).name,
                "verdict": rival.verdict,
                "factor": rival.factor,
                "least_factor": rival.factors[0],
                "most_factor": rival.factors[1],
            })
        });
        let winner = ranking.subject(range.winner);
        with_sizes(standing(winner, rivals), [("from", range.from), ("to", range.to)])
    })
}

/// A table's columns were not measured against each other, and a lone series has no contest.
fn contests(ranking: &Ranking) -> impl Iterator<Item = Value> {
    let is_contested = ranking.arena != Arena::Table && ranking.entrants.len() > 1;
    is_contested.then(|| ranking.contests()).into_iter().flatten().map(|contest| {
        let rivals = contest.rivals.iter().map(|&(entrant, ratio)| {
            json!({
                "name": ranking.subject(entrant).name,
                "verdict": ratio.verdict(),
                "factor": ratio.factor(),
                "interval": ratio.interval(),
            })
        });
        let winner = ranking.subject(contest.winner);
        with_sizes(standing(winner, rivals), [("size", contest.size)])
    })
}

fn standing(winner: &Subject, rivals: impl Iterator<Item = Value>) -> Value {
    json!({
        "problem": winner.problem,
        "device": winner.series.as_ref().map(|series| &series.device),
        "winner": winner.name,
        "rivals": Value::from_iter(rivals),
    })
}

/// Each size's field ends in its terms, like `below_bytes` or `below_params`.
pub fn sizes_as_fields<const N: usize>(sizes: [(&str, Size); N]) -> Map<String, Value> {
    let field = |(name, size): (&str, Size)| {
        if size.is_in_params() {
            (format!("{name}_params"), Value::from_iter(size.terms().iter().cloned()))
        } else {
            (format!("{name}_{}s", size.unit_of_cost()), size.amount.into())
        }
    };
    Map::from_iter(sizes.map(field))
}

fn with_sizes<const N: usize>(mut facts: Value, sizes: [(&str, Size); N]) -> Value {
    for (name, size) in sizes_as_fields(sizes) {
        facts[name] = size;
    }
    facts
}

/// Returns the axis values as `results.csv` spells them, or a table column's name.
fn series(subject: &Subject) -> Value {
    let axes = subject
        .series
        .iter()
        .flat_map(|series| Axis::all().map(|axis| (axis.to_string(), series.tabulated(axis))));
    let name = subject.series.is_none().then(|| ("name".to_owned(), subject.name.clone()));
    Value::from_iter(chain(axes, name).filter(|(_, value)| !value.is_empty()))
}
