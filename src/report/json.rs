//! `findings.json`.

use anyhow::Result;
use itertools::chain;
use serde_json::{Map, Value, json};

use super::advice::Advice;
use crate::analysis::findings::{Findings, Subject};
use crate::model::cell::Axis;
use crate::model::units::{Bytes, SizeUnit};

pub fn of_findings(findings: &Findings, advice: &[Advice]) -> Result<String> {
    let cliffs = findings.cliffs.iter().enumerate().flat_map(|(number, shared)| {
        shared.0.iter().map(move |found| {
            let facts = json!({
                "finding": number,
                "series": series(&found.subject),
                "shape": found.cliff.shape,
                "factor": found.cliff.factor,
                "rise": found.cliff.rise,
                "confirmed": found.cliff.confirmed,
                "phase": found.explanation.phase,
                "cause": found.explanation.cause,
                "allocation": found.explanation.owner,
                "evidence": found.explanation.evidence,
            });
            with_sizes(
                facts,
                &found.subject,
                [("below", found.cliff.below), ("above", found.cliff.above)],
            )
        })
    });
    let spikes = findings.spikes.iter().map(|(subject, spike)| {
        let facts = json!({ "series": series(subject), "factor": spike.factor });
        with_sizes(facts, subject, [("size", spike.size)])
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
            with_sizes(facts, winner, [("below", below.to), ("above", above.from)])
        })
    });
    let document = json!({
        "cliffs": Value::from_iter(cliffs),
        "spikes": Value::from_iter(spikes),
        "crossovers": Value::from_iter(crossovers),
        "advice": advice,
    });
    Ok(serde_json::to_string_pretty(&document)? + "\n")
}

/// Each size's field ends in its unit, like `below_bytes`.
pub fn sizes_as_fields<const N: usize>(
    unit: SizeUnit,
    sizes: [(&str, Bytes); N],
) -> Map<String, Value> {
    Map::from_iter(sizes.map(|(name, size)| (format!("{name}_{}s", unit.noun()), size.0.into())))
}

fn with_sizes<const N: usize>(
    mut facts: Value,
    subject: &Subject,
    sizes: [(&str, Bytes); N],
) -> Value {
    for (name, size) in sizes_as_fields(subject.size_unit, sizes) {
        facts[name] = size;
    }
    facts
}

/// Returns the axis values as `results.csv` spells them, or a table column's name.
fn series(subject: &Subject) -> Value {
    let axes = subject
        .series
        .iter()
        .flat_map(|series| Axis::all().map(|axis| (axis.to_string(), series.coordinate(axis))));
    let name = subject.series.is_none().then(|| ("name".to_owned(), subject.name.clone()));
    Value::from_iter(chain(axes, name).filter(|(_, value)| !value.is_empty()))
}
