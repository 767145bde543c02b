//! The charts of `analyze` and `compare`.

use itertools::{Itertools, chain};

use super::catalog::{paged, subtitle};
use super::curves::{MOST_LINES, Measure, in_panels};
use super::model::Chart;
use super::palette::Look;
use crate::analysis::curve::Curve;
use crate::analysis::findings::Findings;
use crate::analysis::results::{SeriesResult, by_device};
use crate::model::cell::{Axis, varying};
use crate::report::comparison::Report;

pub fn of_table(name: &str, findings: &Findings) -> Vec<Chart> {
    let columns =
        findings.contests.iter().flat_map(|contest| &contest.entrants).enumerate().collect_vec();
    let chart = |(measure, ending, subject): (Measure, &str, &str)| {
        let panels = in_panels(&columns).map(|members| {
            let lines = members.iter().map(|(index, (subject, curve))| {
                measure.line(subject.name.clone(), Look::of_choice(*index), curve)
            });
            let marks =
                measure.marks(findings, &members.iter().map(|&(_, column)| column).collect_vec());
            measure.panel(String::new(), lines.collect(), marks)
        });
        paged(
            &[name, ending],
            format!("{name}: {subject}"),
            "Timings from a table".into(),
            true,
            &panels.collect_vec(),
        )
    };
    [(Measure::Cost, "cost", "cost per byte"), (Measure::Time, "time", "time")]
        .into_iter()
        .flat_map(chart)
        .collect()
}

/// For each problem and device of the baseline: a panel for each choice, and in it a line for each run.
pub fn of_comparison(report: &Report) -> Vec<Chart> {
    let results = &report.baseline.results;
    let chart = |rivals: Vec<&SeriesResult>| {
        let choices = varying(Axis::CHOICES, rivals.iter().map(|rival| &rival.series));
        let panels = rivals.iter().flat_map(|&own| {
            let line = |index, name: &String, result| {
                Measure::Cost.line(name.clone(), Look::of_choice(index), &Curve::of_series(result))
            };
            let twins = (1..).zip(&report.others).filter_map(|(index, (run, comparison))| {
                let &(_, twin) =
                    comparison.pairing.series.iter().find(|(old, _)| std::ptr::eq(*old, own))?;
                Some(line(index, &run.name, twin))
            });
            let panel = |twins: &[_]| {
                let lines = chain([line(0, &report.baseline.name, own)], twins.iter().cloned());
                Measure::Cost.panel(own.series.label(&choices), lines.collect(), Vec::new())
            };
            twins.collect_vec().chunks(MOST_LINES - 1).map(panel).collect_vec()
        });
        let (series, panels) = (&rivals[0].series, panels.collect_vec());
        let name =
            [&series.sweep, &series.kernel, &results.variant_label(series), &series.device, "runs"];
        let title = format!(
            "{} on {}: cost per byte in each run",
            results.problem_label(series),
            series.device
        );
        paged(&name, title, subtitle(series, &panels), true, &panels)
    };
    results.problems().iter().flat_map(|problem| by_device(problem)).flat_map(chart).collect()
}
