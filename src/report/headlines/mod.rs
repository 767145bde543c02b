//! The findings that matter most, each as a sentence with what to do about it.
//!
//! Names that a reader could type stand in backticks, as in Markdown.

mod choices;
mod cliffs;

use std::collections::HashSet;

use itertools::{Itertools, chain};
use serde::Serialize;

pub use self::choices::gain_in_words;
use super::answers::Answer;
use super::narrative::figures_in_words;
use super::run::RunReport;
use super::words::{at_size, count};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::findings::Findings;
use crate::model::cell::Series;
use crate::opencl::Strategy;

#[derive(Clone, Default, Serialize)]
pub struct Headline {
    pub finding: String,
    /// This is empty where there is nothing to do.
    pub action: String,
    /// Its chart is of this problem, on this device unless that is empty.
    #[serde(skip)]
    pub about: Option<Series>,
    /// Its chart's panel is the one with these choices, such as `pinned, work_group 64`.
    #[serde(skip)]
    pub choices: String,
    /// Whether its chart should show the cost per byte.
    #[serde(skip)]
    pub is_about_cost: bool,
}

impl Headline {
    pub fn new(finding: String, action: String) -> Self {
        Self { finding, action, ..Self::default() }
    }
}

/// Failures come first, and then what a study asked. Each device's chief cliff and chief choice follow,
/// a GPU's before the others', and then the rest.
pub fn of_run(report: &RunReport, answers: &[Answer]) -> Vec<Headline> {
    let of_study = answers.iter().filter(|answer| answer.is_of_study).collect_vec();
    let answered = of_study.iter().map(|answer| Headline {
        about: answer.about.clone(),
        ..Headline::new(answer.text.clone(), String::new())
    });
    let topics: HashSet<_> = of_study.iter().map(|answer| &answer.about).collect();
    let mut chief = HashSet::new();
    let mut place = |headline: &Headline| {
        let label = headline.about.as_ref().map(|about| &about.device);
        let device = report.header.devices.iter().position(|device| Some(&device.label) == label);
        let is_repeated = !headline.is_about_cost && topics.contains(&headline.about);
        let is_chief = !is_repeated && chief.insert((device, headline.is_about_cost));
        let rank = device.map(|device| (!report.header.devices[device].class.is_gpu(), device));
        (is_repeated, !is_chief, is_chief.then_some((rank.is_none(), rank)))
    };
    let placed = of_findings(&report.findings, &report.header.strategies)
        .into_iter()
        .map(|headline| (place(&headline), headline));
    let found = placed.sorted_by_key(|(place, _)| *place).map(|(_, headline)| headline);
    let mut news = chain(answered, found).collect_vec();
    if news.is_empty() {
        news = plain_figures(report);
    }
    chain(failures(report), news).collect()
}

pub fn of_findings(findings: &Findings, strategies: &[Strategy]) -> Vec<Headline> {
    chain(cliffs::headlines(findings), choices::headlines(findings, strategies)).collect()
}

/// Where nothing competes and nothing jumps, the figures themselves are the news.
fn plain_figures(report: &RunReport) -> Vec<Headline> {
    let headline = |case: &Case| {
        let Entry { series, figures } = case.fastest();
        let finding = format!(
            "On {}, {}{} takes {}.",
            series.device,
            report.results.problem_label(series),
            at_size(case.size),
            figures_in_words(series.scope, figures)
        );
        Headline { about: Some(series.rivalry()), ..Headline::new(finding, String::new()) }
    };
    Case::all(&report.results, &report.findings).iter().map(headline).collect()
}

fn failures(report: &RunReport) -> Option<Headline> {
    let failed =
        report.results.unmeasured().filter(|(_, _, why)| why.status.is_failure()).collect_vec();
    let statuses = failed.iter().map(|(_, _, why)| why.status).unique().join(", ");
    (!failed.is_empty()).then(|| {
        Headline::new(
            format!(
                "{} failed ({statuses}), and took no part in any ranking.",
                count(failed.len(), "cell")
            ),
            "See the reasons under \"Skipped or failed\".".into(),
        )
    })
}
