//! Answers in a sentence. Which questions a run can answer follows from the axes that it varies.

mod across;
mod parts;
mod within;

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::narrative::cliff_sentence;
use super::run::RunReport;
use super::section::Section;
use crate::analysis::cases::{Case, Entry, param_sweeps};
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::CliffShape;
use crate::model::cell::{Scope, Series};
use crate::model::device::Class;
use crate::model::units::{Bytes, significant};

pub fn section(report: &RunReport) -> Section {
    let cases = Case::all(&report.results);
    let answers = Answers::new(report, &cases);
    let param_sweeps = param_sweeps(&cases);
    let in_sweeps: HashSet<_> =
        param_sweeps.iter().flat_map(|sweep| &sweep.cases).map(|(_, case)| case.series()).collect();
    let explained = report.findings.cliffs.iter().filter(|shared| {
        let lead = shared.lead();
        lead.cliff.shape == CliffShape::Step
            && lead.cliff.confirmed
            && !matches!(lead.explanation.cause, Cause::Unknown | Cause::Cache)
    });

    let sentences = chain!(
        explained.unique_by(|shared| shared.lead().subject.device()).map(cliff_sentence),
        cases
            .iter()
            .filter(|case| !in_sweeps.contains(case.series()))
            .flat_map(|case| answers.within(case)),
        param_sweeps
            .iter()
            .filter_map(|sweep| answers.roofline(sweep).or_else(|| answers.along(sweep))),
        answers.break_even(),
    );
    Section::of_items(report.question().unwrap_or("In short"), sentences.collect_vec())
}

struct Answers<'a> {
    report: &'a RunReport<'a>,
    cases: &'a [Case<'a>],
    /// Each size and problem has a case for each device here.
    on_devices: HashMap<(Bytes, Series), Vec<&'a Case<'a>>>,
    streams: Vec<&'a Case<'a>>,
}

impl<'a> Answers<'a> {
    fn new(report: &'a RunReport<'a>, cases: &'a [Case<'a>]) -> Self {
        Self {
            report,
            cases,
            on_devices: cases.iter().into_group_map_by(|case| problem(case)),
            streams: cases.iter().filter(|case| is_stream(case)).collect(),
        }
    }

    /// Returns the same problem on every device, this one included.
    fn on_each_device(&self, case: &Case) -> &[&'a Case<'a>] {
        &self.on_devices[&problem(case)]
    }

    fn is_on_host(&self, case: &Case) -> bool {
        self.report
            .header
            .device(&case.series().device)
            .is_some_and(|device| device.class == Class::Host)
    }

    /// The place reads like `On H100, for saxpy at 64 MiB`.
    fn place(&self, case: &Case) -> String {
        format!(
            "On {}, for {} at {}",
            case.series().device,
            self.report.results.problem_label(case.series()),
            case.size
        )
    }
}

/// Whether it times one launch of a kernel that only streams through memory.
fn is_stream(case: &Case) -> bool {
    let series = case.series();
    series.scope == Scope::Kernel && series.passes == 1 && case.character().measures_bandwidth()
}

fn problem(case: &Case) -> (Bytes, Series) {
    (case.size, case.series().problem())
}

/// The phrase reads like `1.4× as fast as`, and stands between the two. Noise may explain a
/// "perhaps".
fn against(subject: Entry, other: Entry) -> String {
    let [subject, other] = [subject, other].map(|rival| rival.figures.total);
    let factor = other.median.as_f64().max(1.0) / subject.median.as_f64().max(1.0);
    let (size, direction) =
        if factor >= 1.0 { (factor, "as fast as") } else { (1.0 / factor, "as slow as") };
    let is_tie = subject.ties_with(&other);
    if is_tie && size < 1.05 {
        return "about as fast as".into();
    }
    let doubt = if is_tie { "perhaps " } else { "" };
    format!("{doubt}{}× {direction}", significant(size, 3))
}

fn gbps(rate: f64) -> String {
    format!("{} GB/s", significant(rate, 3))
}
