//! The charts of `analyze` and `compare`.

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::catalog::{all_about, paged, subtitle};
use super::curves::{MOST_LINES, TimeAxis, in_panels};
use super::model::{Bar, Chart};
use super::palette::Look;
use super::studies::panels_of;
use crate::analysis::compare::{Change, Shared, Verdict};
use crate::analysis::curve::Curve;
use crate::analysis::findings::Findings;
use crate::analysis::results::{SeriesResult, sizes_of};
use crate::grouping::group_by;
use crate::model::cell::{Axis, Series, varying};
use crate::report::comparison::ComparisonReport;

pub fn of_table(name: &str, findings: &Findings, unit: &str) -> Vec<Chart> {
    let columns =
        findings.rankings.iter().flat_map(|ranking| &ranking.entrants).enumerate().collect_vec();
    let has_spreads = columns
        .iter()
        .flat_map(|(_, (_, curve))| &curve.points)
        .any(|point| point.total.interval.is_some());
    let bands = has_spreads.then_some("bands show its spreads");
    let subtitle = chain(["Timings from a table"], bands).map(String::from).collect_vec();
    let cost = format!("cost per {unit}");
    let chart = |(time_axis, ending, subject): (TimeAxis, &str, &str)| {
        let panels = in_panels(&columns, MOST_LINES).map(|members| {
            let lines = members.iter().map(|(index, (subject, curve))| {
                time_axis.line(subject.name.clone(), Look::of_choice(*index), curve)
            });
            let marks =
                time_axis.marks(findings, &members.iter().map(|&(_, column)| column).collect_vec());
            time_axis.panel(String::new(), lines.collect(), marks)
        });
        paged(
            &[name, ending],
            format!("{name}: {subject}"),
            subtitle.clone(),
            true,
            &panels.collect_vec(),
        )
    };
    [(TimeAxis::Cost, "cost", cost.as_str()), (TimeAxis::Time, "time", "time")]
        .into_iter()
        .flat_map(chart)
        .collect()
}

pub fn of_comparison(report: &ComparisonReport) -> Vec<Chart> {
    let rankings = report.baseline.results.rivalries();
    let (curves, points): (Vec<_>, Vec<_>) =
        rankings.into_iter().partition(|rivals| sizes_of(rivals).len() > 1);
    let points = points.iter().flatten().map(|result| &result.series).collect();
    chain(overlays(report, curves), changes(report, &points)).collect()
}

/// Draws a bar for each cell of the series that have only one size.
fn changes(report: &ComparisonReport, wanted: &HashSet<&Series>) -> Vec<Chart> {
    let verdicts = [Verdict::Faster, Verdict::Unclear, Verdict::Same, Verdict::Slower];
    let key = verdicts.map(|verdict| (verdict.to_string(), Look::of_verdict(verdict)));
    let mut charts = Vec::new();
    for (run, comparison) in &report.others {
        let cells = comparison.cells.iter().filter(|(cell, _)| wanted.contains(cell.series));
        for cells in group_by(cells, |(cell, _)| &cell.series.device) {
            let axes = varying(Axis::all(), cells.iter().map(|(cell, _)| cell.series));
            let bar = |(cell, change): &&(Shared, Change)| Bar {
                label: cell.series.label_or_kernel(&axes),
                stretches: vec![(0.0..change.factor, Look::of_verdict(change.verdict))],
                note: format!("{:.2}", change.factor),
            };
            let panels = panels_of(
                cells.iter().map(bar).collect(),
                "time over the baseline's",
                key.to_vec(),
            );
            let device = &cells[0].0.series.device;
            let title = format!("{} against {}, on {device}", run.name, report.baseline.name);
            charts.extend(paged(
                &[device, &run.name, "changes"],
                title,
                vec!["Medians".into()],
                true,
                &panels,
            ));
        }
    }
    charts
}

/// Each problem and device gets a panel for each choice, and in it a line for each run.
fn overlays(report: &ComparisonReport, rankings: Vec<Vec<&SeriesResult>>) -> Vec<Chart> {
    let results = &report.baseline.results;
    let twins_in = report
        .others
        .iter()
        .map(|(run, comparison)| {
            let pairs = comparison.pairing.series.iter().map(|&(old, new)| (&old.series, new));
            (&run.name, pairs.collect::<HashMap<_, _>>())
        })
        .collect_vec();
    let chart = |rivals: Vec<&SeriesResult>| {
        let choices = varying(Axis::choices(), rivals.iter().map(|rival| &rival.series));
        let panels = rivals.iter().flat_map(|&baseline| {
            let line = |index, name: &String, result| {
                TimeAxis::Cost.line(name.clone(), Look::of_choice(index), &Curve::of_series(result))
            };
            let twins = (1..).zip(&twins_in).filter_map(|(index, (name, twins))| {
                Some(line(index, name, twins.get(&baseline.series)?))
            });
            let panel = |twins: &[_]| {
                let lines =
                    chain([line(0, &report.baseline.name, baseline)], twins.iter().cloned());
                TimeAxis::Cost.panel(baseline.series.label(&choices), lines.collect(), Vec::new())
            };
            twins.collect_vec().chunks(MOST_LINES - 1).map(panel).collect_vec()
        });
        let series = &rivals[0].series;
        let panels = panels.collect_vec();
        let name =
            [&series.sweep, &series.kernel, &results.variant_label(series), &series.device, "runs"];
        let title = format!(
            "{} on {}: cost per {} in each run",
            results.problem_label(series),
            series.device,
            sizes_of(&rivals)[0].unit_of_cost()
        );
        all_about(series.rivalry(), paged(&name, title, subtitle(series, &panels), true, &panels))
    };
    rankings.into_iter().flat_map(chart).collect()
}
