//! The report of `try`.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};
use serde_json::json;

use super::{Account, millis};
use crate::analysis::ratio::{Ratio, Verdict};
use crate::model::units::significant;
use crate::report::charts::programs::{self as charts, TimeBar};
use crate::report::headlines::Headline;
use crate::report::section::{Section, Table};
use crate::report::words::{code, listed};
use crate::report::{json, write_file};
use crate::trace::trial::{COMMANDS, Row, TOTAL, Trial};

/// Writes the table, and returns the rest.
pub fn account<'a>(folder: &Path, trial: &'a Trial) -> Result<Account<'a>> {
    let header = [
        "change",
        "status",
        "reason",
        "total_ms",
        "commands_ms",
        "runs",
        "speedup",
        "speedup_low",
        "speedup_high",
        "commands_speedup",
        "verdict",
        "edit",
    ];
    let cells = Table::new(header, trial.rows.iter().map(|row| fields(trial, row)));
    write_file(folder, "results.csv", cells.to_csv()?)?;

    let timed = trial
        .rows
        .iter()
        .filter_map(|row| Some((row, row.median(TOTAL)?)))
        .sorted_by_key(|&(_, time)| time)
        .collect_vec();
    let outcome = |row: &Row| match trial.gain(row, TOTAL).filter(|_| !is_baseline(trial, row)) {
        Some(gain) => format!("{}: {}", verdict(trial, row), gain_in_words(gain)),
        None => String::new(),
    };
    let ranking =
        timed.iter().map(|&(row, time)| [row.change.name.clone(), time.to_string(), outcome(row)]);
    let left_out = trial.rows.iter().filter_map(|row| {
        let why = row.unmeasured.as_ref()?;
        Some(format!("{}: {}: {}", code(&row.change.name), why.status, why.reason))
    });
    let bars = timed.iter().map(|&(row, time)| TimeBar {
        label: row.change.name.clone(),
        time,
        note: outcome(row),
    });
    let program = &trial.header.program;
    Ok(Account {
        header: &trial.header,
        devices: trial.devices.clone(),
        heading: "Which change makes it faster?",
        headlines: headlines(trial),
        sections: vec![
            Section::of_table(
                "Each change",
                Table::new(["change", "whole run", "against none"], ranking),
            ),
            Section::of_items("Skipped or failed", left_out),
        ],
        details: Vec::new(),
        warnings: Vec::new(),
        facts: json!({ "program": program, "unchecked": trial.unchecked, "changes": json::of_table(&cells) }),
        cells,
        charts: charts::of_times(
            "changes",
            format!("{program} under each change"),
            "The whole run; medians",
            bars,
        ),
    })
}

fn is_baseline(trial: &Trial, row: &Row) -> bool {
    std::ptr::eq(row, &trial.rows[0])
}

fn verdict(trial: &Trial, row: &Row) -> Verdict {
    // The ratio is the unchanged program's time over the changed one's.
    match trial.gain(row, TOTAL).map(Ratio::verdict) {
        _ if trial.is_gain(row) => Verdict::Faster,
        Some(Verdict::Faster) => Verdict::Slower,
        Some(Verdict::Tie) => Verdict::Tie,
        _ => Verdict::Unclear,
    }
}

fn gain_in_words(gain: Ratio) -> String {
    let interval = gain.interval().map(|[low, high]| format!(" ({low:.2} to {high:.2})"));
    format!("{:.2} times as fast{}", gain.factor(), interval.unwrap_or_default())
}

fn fields(trial: &Trial, row: &Row) -> [String; 12] {
    let is_change = !is_baseline(trial, row);
    let (status, reason) = match (&row.unmeasured, &trial.unchecked) {
        (Some(why), _) => (why.status.to_string(), why.reason.clone()),
        (None, _) if row.runs.is_empty() => ("skipped".into(), "interrupted".into()),
        (None, Some(reason)) if is_change => ("unchecked".into(), reason.clone()),
        _ => ("ok".into(), String::new()),
    };
    let gain = trial.gain(row, TOTAL).filter(|_| is_change);
    let number =
        |factor: Option<f64>| factor.map(|factor| significant(factor, 4)).unwrap_or_default();
    let interval = gain.and_then(Ratio::interval);
    [
        row.change.name.clone(),
        status,
        reason,
        millis(row.median(TOTAL)),
        millis(row.median(COMMANDS)),
        row.runs.len().to_string(),
        number(gain.map(Ratio::factor)),
        number(interval.map(|[low, _]| low)),
        number(interval.map(|[_, high]| high)),
        number(trial.gain(row, COMMANDS).filter(|_| is_change).map(Ratio::factor)),
        gain.map(|_| verdict(trial, row).to_string()).unwrap_or_default(),
        row.change.edit.clone(),
    ]
}

fn headlines(trial: &Trial) -> Vec<Headline> {
    let program = code(&trial.header.program);
    let of_gain = |row: &Row| {
        let finding = format!(
            "With {}, {program} is {}: {} instead of {}. From its first command to its last, it is {:.2} times as fast.",
            code(&row.change.name),
            gain_in_words(trial.gain(row, TOTAL)?),
            row.median(TOTAL)?,
            trial.rows[0].median(TOTAL)?,
            trial.gain(row, COMMANDS)?.factor()
        );
        Some(Headline::new(finding, row.change.edit.clone()))
    };
    let mut gains = trial.winners().into_iter().filter_map(of_gain).collect_vec();
    if gains.is_empty() {
        let measured = trial.rows[1..].iter().filter(|row| row.unmeasured.is_none());
        let open = measured
            .filter(|row| verdict(trial, row) == Verdict::Unclear)
            .map(|row| code(&row.change.name))
            .collect_vec();
        let doubt = if open.is_empty() {
            String::new()
        } else {
            format!(" Noise could hide a small gain from {}.", listed(&open))
        };
        gains.push(Headline::new(
            format!("No change makes {program} clearly faster.{doubt}"),
            "Keep it as it is.".into(),
        ));
    }
    let unchecked = trial.unchecked.as_ref().map(|reason| {
        Headline::new(
            format!("The results are unchecked, since {reason}."),
            "See for yourself that the output is right before you keep a change.".into(),
        )
    });
    chain(unchecked, gains).collect()
}
