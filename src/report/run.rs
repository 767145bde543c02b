//! The report of one run.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::advice::{self, Advice};
use super::page::Page;
use super::section::{Section, Table};
use super::words::{count, size_range, some_of};
use super::{answers, charts, energy, json, narrative, table, write_file};
use crate::analysis::findings::Findings;
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, HostAllocator, Series, varying};
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::model::visit::Unmeasured;
use crate::store::Header;

/// A busy machine gets a note from this percentage of the visits on.
const NOTABLY_BUSY: usize = 10;

pub struct RunReport<'a> {
    pub header: &'a Header,
    pub results: Results,
    pub findings: Findings,
    advice: Vec<Advice>,
    answers: Vec<String>,
}

impl<'a> RunReport<'a> {
    pub fn new(header: &'a Header, results: Results) -> Self {
        let findings = Findings::of_run(&results, &header.devices, &header.strategies);
        let advice = chain!(
            advice::on_cliffs(&findings),
            advice::on_winners(&findings, &header.strategies),
            advice::on_slow_kernels(&results, &findings),
            energy::advice(&results)
        );
        let mut report =
            Self { header, advice: advice.collect(), results, findings, answers: Vec::new() };
        report.answers = answers::sentences(&report);
        report
    }

    pub fn write(&self, folder: &Path, with_charts: bool) -> Result<()> {
        let cells = table::of_results(&self.results);
        write_file(folder, "results.csv", cells.to_csv()?)?;
        let findings = json::of_findings(&self.findings, &self.advice, &self.answers)?;
        write_file(folder, "findings.json", findings)?;

        let page = Page {
            title: self.header.name.clone(),
            subtitle: format!(
                "{} · {}",
                self.header.devices.iter().map(|device| &device.label).join(" · "),
                self.header.started
            ),
            findings: chain!(
                [
                    self.answers(),
                    Section::of_items("Warnings", self.header.warnings.clone()),
                    narrative::cliffs_in_words(&self.findings)
                ],
                self.winners(),
                [
                    advice::section(&self.advice),
                    narrative::spikes(&self.findings),
                    self.notes(true)
                ],
            )
            .collect(),
            charts: charts::write(
                if with_charts { charts::of_run(self) } else { Vec::new() },
                folder,
            )?,
            cells: cells.without_empty_columns(),
            appendix: vec![self.unmeasured(), self.machine()],
        };
        page.write(folder)
    }

    /// Returns the short account for the terminal.
    pub fn summary(&self) -> Vec<Section> {
        let remedies = Section::of_items(
            "What to do",
            advice::on_cliffs(&self.findings).into_iter().map(|advice| advice.text),
        );
        chain!(
            self.winners(),
            [
                narrative::cliffs_as_table(&self.findings),
                remedies,
                self.unmeasured(),
                self.notes(false),
                self.answers()
            ]
        )
        .collect()
    }

    /// Returns the question in the config's first line, if that is a comment that asks one.
    pub fn question(&self) -> Option<&str> {
        let comment = self.header.config.lines().next()?.trim().strip_prefix('#')?;
        Some(comment.trim()).filter(|text| text.ends_with('?') && !text.contains(char::is_control))
    }

    fn answers(&self) -> Section {
        Section::of_items(self.question().unwrap_or("In short"), self.answers.clone())
    }

    fn winners(&self) -> Vec<Section> {
        narrative::winners(&self.findings, Some(&self.results), |label| self.device_title(label))
    }

    pub fn device_title(&self, label: &str) -> String {
        self.header
            .device(label)
            .map_or(label.into(), |device| format!("{label} ({})", device.class.noun()))
    }

    /// The notes hold what a reader must know to read the figures rightly.
    fn notes(&self, is_for_page: bool) -> Section {
        let mut notes = energy::notes(&self.results, self.header);
        notes.extend(self.header.checks.iter().map(|(kernel, check)| {
            format!("Each output of {kernel} was checked against {check}.")
        }));
        let cells = self.results.series.iter().flat_map(|result| result.cells.values());
        let finished = cells
            .filter(|cell| cell.rounds.is_none_or(|rounds| rounds >= self.header.rounds as usize))
            .count();
        let planned = self.header.planned_cells;
        if finished < planned {
            notes.push(format!(
                "The run is incomplete: {finished} of {planned} cells have had all their rounds; `clsweep run --resume` measures the rest."
            ));
        }
        for (device, evidence) in &self.results.false_events {
            notes.push(format!(
                "The event timer of {device} is false ({evidence}), so its event times are withheld and its rates come from the wall clock."
            ));
        }
        notes.extend(busy_note(&self.results));
        if self.header.rounds == 1 {
            notes.push(
                "With one round, an interval covers only that visit and not the machine's drift."
                    .into(),
            );
        }
        if is_for_page
            && self
                .results
                .series
                .iter()
                .any(|result| result.series.host_allocator == HostAllocator::Settled)
        {
            notes.push("glibc's malloc was held in the state of a long-running program; host_allocator = \"system\" leaves it alone.".into());
        }
        Section::of_items("Notes", notes)
    }

    fn unmeasured(&self) -> Section {
        let groups = group_by(self.results.unmeasured(), |&(series, _, why)| (&series.device, why));
        let axes = varying(
            chain!([Axis::Kernel], Axis::choices()),
            self.results.series.iter().map(|result| &result.series),
        );
        let row = |cells: &Vec<(&Series, Bytes, &Unmeasured)>| {
            let (series, _, why) = cells[0];
            let device = if self.header.devices.len() > 1 { series.device.as_str() } else { "" };
            [why.status.to_string(), device.into(), which_cells(cells, &axes), why.reason.clone()]
        };
        let rows = groups.iter().sorted_by_key(|cells| !cells[0].2.status.is_failure()).map(row);
        Section::of_table(
            "Cells without a figure",
            Table::new(["status", "device", "which", "reason"], rows).without_empty_columns(),
        )
    }

    fn machine(&self) -> Section {
        let devices = self
            .header
            .devices
            .iter()
            .flat_map(Device::participants)
            .unique_by(|device| &device.label)
            .map(|device| {
                let facts = narrative::device_facts(device).into_iter().skip(1);
                (
                    device.label.clone(),
                    facts.map(|(name, value)| format!("{name} {value}")).join("; "),
                )
            });
        let rows =
            chain(devices, narrative::run_facts(self.header)).map(|(name, value)| [name, value]);
        Section::of_table("The machine", Table::new(["", ""], rows))
    }
}

/// Says how much of the run met a busy machine, if that was enough to matter.
fn busy_note(results: &Results) -> Option<String> {
    let visits = results.sweep_visits();
    let busy = visits.clone().filter(|visit| visit.was_busy());
    let percent = 100 * busy.clone().count() / visits.count().max(1);
    let kept = busy.filter(|visit| visit.is_counted).count();
    let effect = match kept {
        0 => "No time rests on them".into(),
        _ => format!(
            "Times rest on {kept} of them, and may be too high; ratios of rivals suffer less"
        ),
    };
    (percent >= NOTABLY_BUSY).then(|| {
        format!("The machine was busy with other work in {percent}% of the visits. {effect}.")
    })
}

/// Names some cells by their number, the values that they share, those that they do not, and their
/// sizes.
fn which_cells(cells: &[(&Series, Bytes, &Unmeasured)], axes: &[Axis]) -> String {
    let all_series = cells.iter().map(|&(series, _, _)| series);
    let differing = varying(axes.iter().copied(), all_series.clone());
    let shared = axes.iter().copied().filter(|axis| !differing.contains(axis)).collect_vec();
    let variants = all_series.map(|series| series.label(&differing)).unique().collect_vec();
    let (series, size, _) = cells[0];
    let sizes = cells.iter().map(|&(_, size, _)| size);
    let (from, to) = sizes.minmax().into_option().unwrap_or((size, size));
    let parts = [
        count(cells.len(), "cell"),
        series.label(&shared),
        some_of(&variants),
        size_range(from, to),
    ];
    parts.iter().filter(|part| !part.is_empty()).join(", ")
}
