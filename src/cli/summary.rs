//! The short account that ends a run: winners, cliffs, what has no figure, and the folder.

use std::path::Path;

use itertools::Itertools;

use super::output::{count, table};
use crate::analysis::figures::Figures;
use crate::analysis::results::{SeriesResult, by_device, group_by};
use crate::analysis::winners::{Reign, reigns};
use crate::model::cell::{Axis, Scope, varying};
use crate::model::units::{Rate, significant};
use crate::report::Report;
use crate::report::words::{factor_range, size_range};

/// A longer table is cut, since the folder has everything.
const MOST_ROWS: usize = 20;

pub fn describe(report: &Report, folder: &Path) -> String {
    let problems = report.results.problems();
    let on_one_device = problems.iter().flat_map(|problem| by_device(problem));
    let devices = group_by(on_one_device, |rivals| rivals[0].series.device.clone());
    let mut parts = devices.iter().map(|problems| describe_device(report, problems)).collect_vec();
    parts.extend(unmeasured(report));
    parts.extend(report.notes().iter().map(|note| format!("Note: {note}.")));
    parts.push(format!("Results are in {}", folder.display()));
    parts.join("\n\n")
}

fn describe_device(report: &Report, problems: &[Vec<&SeriesResult>]) -> String {
    let (mut winners, mut cliffs) = (Vec::new(), Vec::new());
    for rivals in problems {
        let problem = report.problem_label(&rivals[0].series);
        let choices = varying(Axis::CHOICES, rivals.iter().map(|rival| &rival.series));
        winners.extend(reigns(rivals).iter().map(|reign| winner_row(&problem, reign, &choices)));
        cliffs.extend(cliff_rows(report, &problem, rivals, &choices));
    }
    let cliffs = match cliffs.is_empty() {
        true => " No cliff was found.".into(),
        false => short_table(["problem", "cliff between", "cost per byte", "phase", "for"], cliffs),
    };
    let winners = short_table(["problem", "sizes", "fastest", "lead", "at the last size"], winners);
    format!("{}\n{winners}\n\n{cliffs}", report.device_title(&problems[0][0].series.device))
}

fn winner_row(problem: &str, reign: &Reign, choices: &[Axis]) -> [String; 5] {
    let name = |result: &SeriesResult| result.series.label(choices);
    let lead = match (&reign.ties[..], reign.runner_up) {
        ([], Some((next, factor))) => format!("{factor:.2}× over {}", name(next)),
        ([], None) => String::new(),
        ([tie], _) => format!("tie with {}", name(tie)),
        (ties, _) => format!("tie with {} others", ties.len()),
    };
    let last =
        reign.winner.at(reign.to).map(|figures| headline(reign.winner.series.scope, figures));
    [
        problem.into(),
        size_range(reign.from, reign.to),
        name(reign.winner),
        lead,
        last.unwrap_or_default(),
    ]
}

/// The time, and the rates that the scope is about.
fn headline(scope: Scope, figures: &Figures) -> String {
    let rates = match scope {
        Scope::Kernel => vec![("", figures.kernel_bandwidth())],
        Scope::Transfer => vec![(" up", figures.upload_rate()), (" down", figures.download_rate())],
        _ => Vec::new(),
    };
    let shown = |(way, rate): (&str, Option<Rate>)| {
        Some(format!(", {} GB/s{way}", significant(rate?.0, 3)))
    };
    format!("{}{}", figures.total.median, rates.into_iter().filter_map(shown).join(""))
}

fn cliff_rows(
    report: &Report,
    problem: &str,
    rivals: &[&SeriesResult],
    choices: &[Axis],
) -> Vec<[String; 5]> {
    let all = rivals
        .iter()
        .flat_map(|rival| report.cliffs(rival).into_iter().map(move |cliff| (rival, cliff)));
    let row = |same: Vec<(&&SeriesResult, crate::analysis::cliffs::Cliff)>| {
        let first = &same[0].1;
        let doubt = if first.confirmed { "" } else { " (unconfirmed)" };
        let series = match same.len() == rivals.len() {
            true => "all".into(),
            false => same.iter().map(|(rival, _)| rival.series.label(choices)).join("; "),
        };
        [
            problem.into(),
            format!("{} and {}{doubt}", first.below, first.above),
            factor_range(same.iter().map(|(_, cliff)| cliff.factor)),
            same.iter().filter_map(|(_, cliff)| cliff.phase).unique().join(", "),
            series,
        ]
    };
    let by_size = all.sorted_by_key(|(_, cliff)| cliff.above);
    group_by(by_size, |(_, cliff)| (cliff.below, cliff.above)).into_iter().map(row).collect()
}

fn unmeasured(report: &Report) -> Option<String> {
    let groups = group_by(report.results.unmeasured(), |&(series, _, why)| (&series.device, why));
    let failures_first = groups.iter().sorted_by_key(|cells| !cells[0].2.status.is_failure());
    let rows = failures_first.map(|cells| {
        let (series, _, why) = cells[0];
        [
            why.status.to_string(),
            count(cells.len(), "cell"),
            series.device.clone(),
            why.reason.clone(),
        ]
    });
    let table = short_table(["status", "", "device", "reason"], rows.collect());
    (!groups.is_empty()).then(|| format!("Cells without a figure\n{table}"))
}

fn short_table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    let rest = match rows.len().saturating_sub(MOST_ROWS) {
        0 => String::new(),
        more => format!("\n and {}", count(more, "more row")),
    };
    table(header, rows.into_iter().take(MOST_ROWS)) + &rest
}
