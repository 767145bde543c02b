//! Answers in a sentence. Which questions a run can answer follows from the axes that it varies.

mod across;
mod parts;
mod within;

use itertools::{Itertools, chain};

use super::narrative::cliff_sentence;
use super::run::Report;
use super::section::Section;
use crate::analysis::cases::{Case, Rival, trends};
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::Shape;
use crate::model::units::significant;

pub fn section(report: &Report) -> Section {
    let cases = Case::all(&report.results);
    let (answers, trends) = (Answers { report, cases: &cases }, trends(&cases));
    let is_in_trend = |case: &Case| {
        trends.iter().flat_map(|trend| &trend.cases).any(|(_, member)| std::ptr::eq(*member, case))
    };
    let explained = report.findings.cliffs.iter().filter(|shared| {
        let lead = shared.lead();
        lead.cliff.shape == Shape::Step
            && lead.cliff.confirmed
            && !matches!(lead.explanation.cause, Cause::Unknown | Cause::Cache)
    });

    let sentences = chain!(
        cases.iter().filter(|case| !is_in_trend(case)).flat_map(|case| answers.within(case)),
        trends.iter().filter_map(|trend| answers.roofline(trend).or_else(|| answers.along(trend))),
        answers.break_even(),
        explained.unique_by(|shared| shared.lead().subject.device()).map(cliff_sentence),
    );
    Section::of_items(report.question().unwrap_or("In short"), sentences.collect_vec())
}

struct Answers<'a> {
    report: &'a Report<'a>,
    cases: &'a [Case<'a>],
}

impl Answers<'_> {
    /// Such as `On H100, for saxpy at 64 MiB`.
    fn place(&self, case: &Case) -> String {
        format!(
            "On {}, for {} at {}",
            case.series().device,
            self.report.results.problem_label(case.series()),
            case.size
        )
    }
}

/// Such as `1.4× as fast as`, to stand between the two.
fn against(own: Rival, other: Rival) -> String {
    let [own, other] = [own, other].map(|rival| rival.figures.total);
    let factor = other.median.as_f64().max(1.0) / own.median.as_f64().max(1.0);
    let (size, direction) =
        if factor >= 1.0 { (factor, "as fast as") } else { (1.0 / factor, "as slow as") };
    let doubt = match own.interval.and(other.interval) {
        None => " (by few samples)",
        Some(_) if own.ties_with(&other) => " (within the noise)",
        Some(_) => "",
    };
    format!("{}×{doubt} {direction}", significant(size, 3))
}

fn gbps(rate: f64) -> String {
    format!("{} GB/s", significant(rate, 3))
}
