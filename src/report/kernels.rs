//! What a report says of custom kernels: their best settings, their launches, and their rival kernels.

use itertools::{Itertools, chain};
use serde::Serialize;

use super::section::{Section, Table};
use super::words::{at_size, code, defines};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::challenges::Challenge;
use crate::analysis::results::Results;
use crate::model::cell::Axis;
use crate::model::launch::LaunchFigures;
use crate::model::size::Size;
use crate::model::units::significant;

/// All that a program needs to build and launch a winner.
#[derive(Serialize)]
pub struct Settings {
    pub sweep: String,
    pub device: String,
    pub problem: String,
    pub size: String,
    pub kernel: String,
    /// These are the `-D` options of its params, and its swept options.
    pub options: String,
    pub params: crate::model::cell::Params,
    /// This is empty where the driver chooses.
    pub work_group: Vec<u64>,
    pub buffer: Option<String>,
    pub total_ms: f64,
}

impl Settings {
    pub fn new(results: &Results, Entry { series, figures }: Entry, size: Size) -> Self {
        let options = [defines(&series.tuning), series.options.clone().unwrap_or_default()];
        Self {
            sweep: series.sweep.clone(),
            device: series.device.clone(),
            problem: results.problem_label(series),
            size: super::table::size_column(size),
            kernel: series.kernel_name().into(),
            options: options.iter().filter(|part| !part.is_empty()).join(" "),
            params: series.tuning.clone(),
            work_group: figures.work_group.clone(),
            buffer: series.buffer.clone(),
            total_ms: figures.total.median.as_millis(),
        }
    }

    pub fn work_group_in_words(&self) -> String {
        if self.work_group.is_empty() {
            return "work group auto".into();
        }
        format!("work group {}", self.work_group.iter().join("x"))
    }
}

pub(super) fn place(results: &Results, case: &Case) -> String {
    let series = case.series();
    format!("{}{} on {}", results.problem_label(series), at_size(case.size), series.device)
}

pub fn best_settings(results: &Results, cases: &[Case]) -> Section {
    let line = |case: &Case| {
        let settings = Settings::new(results, case.fastest(), case.size);
        let kernel =
            case.fastest().series.solver.iter().map(|name| format!("{name} with ")).join("");
        let group = settings.work_group_in_words();
        (!settings.options.is_empty()).then(|| {
            format!("{}: {kernel}{}, {group}", place(results, case), code(&settings.options))
        })
    };
    Section::of_items("Best build options", cases.iter().filter_map(line))
}

/// Each winner that has several launches gets a line.
pub fn launch_times(results: &Results, cases: &[Case]) -> Section {
    let share = |launch: &LaunchFigures| {
        let repeats =
            if launch.count > 1 { format!(" ({} times)", launch.count) } else { String::new() };
        Some(format!("{}{repeats} {}", code(&launch.entry), launch.time_ns?))
    };
    let line = |case: &Case| {
        let shares = case.fastest().figures.launches.iter().filter_map(share).join(", ");
        (!shares.is_empty()).then(|| format!("{}: {shares}", place(results, case)))
    };
    Section::of_items("Each launch of the winner", cases.iter().filter_map(line))
}

/// This table has a row for each launch of each variant, at the largest size.
pub fn usage(results: &Results, cases: &[Case]) -> Section {
    let mut rows = Vec::new();
    for (case, rival) in
        cases.iter().flat_map(|case| case.rivals.iter().map(move |rival| (case, rival)))
    {
        let variant =
            rival.series.label(&[Axis::Solves, Axis::Tuning, Axis::Options, Axis::WorkGroup]);
        for LaunchFigures { entry, time_ns, usage, .. } in &rival.figures.launches {
            rows.push([
                place(results, case),
                variant.clone(),
                entry.clone(),
                time_ns.iter().join(""),
                usage.local_memory.iter().join(""),
                usage.private_memory.iter().join(""),
                usage.preferred_multiple.iter().join(""),
                usage.registers.iter().join(""),
                usage.spills.iter().join(""),
            ]);
        }
    }
    let header = [
        "problem",
        "variant",
        "launch",
        "time",
        "local memory",
        "private memory",
        "preferred multiple",
        "registers",
        "spills",
    ];
    let rows = rows.into_iter().unique_by(|row| row[..3].to_vec());
    Section::of_table(
        "What the driver tells of each variant",
        Table::new(header, rows).without_empty_columns(),
    )
}

pub fn challenges(results: &Results, challenges: &[Challenge]) -> Section {
    let line = |Challenge { baseline, challenger, size, ratio }: &Challenge| {
        let outcome = match ratio {
            None => "has no figure".into(),
            Some(ratio) => {
                let interval = ratio
                    .interval()
                    .map(|ends| format!(" ({})", ends.map(|end| significant(end, 3)).join(" to ")));
                let factor = chain([significant(ratio.factor(), 3)], interval).join("");
                format!("takes {factor} times as long as {}", code(baseline.kernel_name()))
            }
        };
        let problem = results.problem_label(baseline);
        format!(
            "{problem}{} on {}: {} {outcome}",
            at_size(*size),
            baseline.device,
            code(challenger.kernel_name())
        )
    };
    // The terminal shows only the first few.
    let slowness = |challenge: &Challenge| challenge.ratio.map_or(f64::INFINITY, |ratio| ratio.log);
    let worst_first = challenges.iter().sorted_by(|a, b| slowness(b).total_cmp(&slowness(a)));
    Section::of_items("Against the first kernel", worst_first.map(line))
}
