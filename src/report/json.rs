//! `findings.json`.

use anyhow::Result;
use itertools::chain;
use serde_json::{Value, json};

use super::advice::Advice;
use crate::analysis::findings::{Findings, Subject};
use crate::model::cell::Axis;

pub fn of_findings(findings: &Findings, advice: &[Advice]) -> Result<String> {
    let cliffs = findings.cliffs.iter().enumerate().flat_map(|(number, shared)| {
        shared.0.iter().map(move |found| {
            json!({
                "finding": number,
                "series": series(&found.subject),
                "shape": found.cliff.shape,
                "below_bytes": found.cliff.below,
                "above_bytes": found.cliff.above,
                "factor": found.cliff.factor,
                "rise": found.cliff.rise,
                "confirmed": found.cliff.confirmed,
                "phase": found.explanation.phase,
                "cause": found.explanation.cause,
                "allocation": found.explanation.owner,
                "evidence": found.explanation.evidence,
            })
        })
    });
    let spikes = findings.spikes.iter().map(|(subject, spike)| {
        json!({ "series": series(subject), "size_bytes": spike.size, "factor": spike.factor })
    });
    let crossovers = findings.rankings.iter().flat_map(|ranking| {
        ranking.crossovers().map(|(below, above)| {
            let winner = ranking.subject(below.winner);
            json!({
                "problem": winner.problem,
                "device": winner.series.as_ref().map(|series| &series.device),
                "below_bytes": below.to,
                "above_bytes": above.from,
                "winner_below": winner.name,
                "winner_above": ranking.subject(above.winner).name,
            })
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

/// Returns the axis values as `results.csv` spells them, or a table column's name.
fn series(subject: &Subject) -> Value {
    let axes = subject
        .series
        .iter()
        .flat_map(|series| Axis::all().map(|axis| (axis.to_string(), series.coordinate(axis))));
    let name = subject.series.is_none().then(|| ("name".to_owned(), subject.name.clone()));
    Value::from_iter(chain(axes, name).filter(|(_, value)| !value.is_empty()))
}
