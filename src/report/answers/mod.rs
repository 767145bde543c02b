//! Answers in a sentence. Which questions a run can answer follows from the axes that it varies.

mod across;
mod parts;
mod within;

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::run::RunReport;
use super::words::at_size;
use crate::analysis::cases::{Case, Entry, param_sweeps};
use crate::analysis::ratio::Verdict;
use crate::model::cell::{Scope, Series};
use crate::model::device::Class;
use crate::model::size::Size;
use crate::model::units::significant;

pub struct Answer {
    pub text: String,
    /// It is about this problem, on this device unless that is empty.
    pub about: Option<Series>,
    /// Whether it says more than which choice is fastest, as a study's answer does.
    pub is_of_study: bool,
}

impl Answer {
    fn of_study(text: String, about: Series) -> Self {
        Self { text, about: Some(about), is_of_study: true }
    }
}

pub fn all(report: &RunReport) -> Vec<Answer> {
    let cases = Case::all(&report.results, &report.findings);
    let answers = Answers::new(report, &cases);
    let param_sweeps = param_sweeps(&cases);
    let in_sweeps: HashSet<_> =
        param_sweeps.iter().flat_map(|sweep| &sweep.cases).map(|(_, case)| case.series()).collect();
    let alone = cases.iter().filter(|case| !in_sweeps.contains(case.series()));
    let along_params = param_sweeps.iter().filter_map(|sweep| {
        let text = answers.roofline(sweep).or_else(|| answers.along(sweep))?;
        Some(Answer::of_study(text, sweep.cases[0].1.series().rivalry()))
    });
    let levels = cases.iter().filter_map(|case| answers.levels(case));
    chain!(levels, alone.flat_map(|case| answers.within(case)), along_params, answers.break_even())
        .collect()
}

struct Answers<'a> {
    report: &'a RunReport<'a>,
    cases: &'a [Case<'a>],
    /// Each size and problem has a case for each device here.
    on_devices: HashMap<(Size, Series), Vec<&'a Case<'a>>>,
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

    fn levels(&self, case: &Case) -> Option<Answer> {
        let series = case.series();
        let levels = self.report.cache_levels(series);
        let levels = levels.iter().join(", ");
        let text = format!("On {}, a load takes {levels} of working set.", series.device);
        (!levels.is_empty()).then(|| Answer::of_study(text, series.rivalry()))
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
            "On {}, for {}{}",
            case.series().device,
            self.report.results.problem_label(case.series()),
            at_size(case.size)
        )
    }
}

/// Whether it times one launch of a kernel that only streams through memory.
fn is_stream(case: &Case) -> bool {
    let series = case.series();
    series.scope == Scope::Kernel && series.passes == 1 && case.character().measures_bandwidth()
}

fn problem(case: &Case) -> (Size, Series) {
    (case.size, case.series().problem())
}

/// The phrase reads like `1.4× as fast as`, and stands between the two. Noise may explain a
/// "perhaps".
fn against(subject: Entry, other: Entry) -> String {
    let ratio = other.over(subject);
    let direction = if ratio.log >= 0.0 { "as fast as" } else { "as slow as" };
    let claim = format!("{}× {direction}", significant(ratio.log.abs().exp(), 3));
    match ratio.verdict() {
        Verdict::Tie => "about as fast as".into(),
        Verdict::Unclear => format!("perhaps {claim}"),
        Verdict::Slower | Verdict::Faster => claim,
    }
}

fn gbps(rate: f64) -> String {
    format!("{} GB/s", significant(rate, 3))
}
