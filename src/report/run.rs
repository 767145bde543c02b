//! The report of one run.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::advice::{self, Advice};
use super::answers::Answer;
use super::headlines::{self, Headline};
use super::map::{self, Map};
use super::page::Page;
use super::section::{Section, Table};
use super::summary::Summary;
use super::words::{count, join_non_empty, listed, size_range, some_of};
use super::{
    answers, card, charts, conclusion, energy, json, kernels, narrative, searches, table, terms,
    write_file,
};
use crate::analysis::caches::{self, Level};
use crate::analysis::cases::Case;
use crate::analysis::challenges::challenges;
use crate::analysis::compare::Gate;
use crate::analysis::findings::Findings;
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, HostAllocator, Series, varying};
use crate::model::device::Device;
use crate::model::size::Size;
use crate::model::visit::Unmeasured;
use crate::store::Header;

const FINDINGS: &str = "What was found";
/// A busy machine gets a note from this percentage of the visits on.
const NOTABLY_BUSY: usize = 10;

pub struct RunReport<'a> {
    pub header: &'a Header,
    pub results: Results,
    pub findings: Findings,
    advice: Vec<Advice>,
    answers: Vec<Answer>,
    headlines: Vec<Headline>,
    maps: Vec<Map>,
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
        let mut report = Self {
            header,
            advice: advice.collect(),
            results,
            findings,
            answers: Vec::new(),
            headlines: Vec::new(),
            maps: Vec::new(),
        };
        report.answers = answers::all(&report);
        report.headlines = headlines::of_run(&report, &report.answers);
        let title = |label: &str| report.device_title(label);
        report.maps = map::maps(&report.findings, Some(&report.results), &header.strategies, title);
        report
    }

    /// Writes the files, and returns the short account for the terminal.
    pub fn write(&self, folder: &Path, with_charts: bool) -> Result<Summary> {
        let cells = table::of_results(&self.results);
        write_file(folder, "results.csv", cells.to_csv()?)?;
        write_file(folder, "findings.json", json::to_text(&self.findings_as_json()))?;

        let title = |label: &str| self.device_title(label);
        let summary = self.summary();
        summary.write(folder, &self.header.name, &[self.machine()])?;

        let devices = self.header.devices.iter().map(|device| &device.label);
        let details = chain!(
            [narrative::cliffs_in_words(&self.findings), advice::section(&self.advice)],
            [Section::of_items("At the largest size", self.answer_texts())],
            self.of_custom_kernels(),
            self.of_search(),
            [kernels::usage(&self.results, &Case::all(&self.results, &self.findings))],
            narrative::winners(&self.findings, Some(&self.results), title),
            [
                narrative::spikes(&self.findings),
                self.unmeasured(|_| true),
                self.notes(true),
                self.machine()
            ],
        );
        let page = Page {
            title: self.header.name.clone(),
            subtitle: devices
                .clone()
                .map(|label| title(label))
                .chain([self.header.started.clone()])
                .join(" · "),
            card: summary.card.clone(),
            heading: summary.heading.clone(),
            headlines: self.headlines.clone(),
            warnings: self.header.warnings.clone(),
            maps: self.maps.clone(),
            details: details.collect(),
            cells: cells.without_empty_columns(),
            terms: terms::of(&self.header.strategies),
            aliases: devices.map(|label| (label.clone(), title(label))).collect(),
        };
        page.write(if with_charts { charts::of_run(self) } else { Vec::new() }, folder)?;
        Ok(summary)
    }

    pub fn summary(&self) -> Summary {
        let cards = self.findings.cards.iter().map(|card| (self.device_title(&card.device), card));
        let card =
            card::section(self.question().unwrap_or(card::HEADING), &cards.collect_vec(), false);
        // A card asks for much that a device may lack, and says more than a map of its few sizes.
        let unmeasured = self.unmeasured(|why| card.is_none() || why.status.is_failure());
        let maps = if card.is_some() { &[][..] } else { &self.maps };
        let sections =
            chain!(self.of_custom_kernels(), self.of_search(), [unmeasured, self.notes(false)]);
        let mut headlines = self.headlines.clone();
        // Failures and the gate are about no one problem, and are all that the card leaves to say.
        headlines.retain(|headline| card.is_none() || headline.about.is_none());
        let heading = self.question().filter(|_| card.is_none()).unwrap_or(FINDINGS);
        Summary { card, ..Summary::new(heading, &headlines, maps, sections) }
    }

    /// Holds each rival kernel against the first, and makes the verdict the first headline.
    pub fn gate(&mut self, threshold: f64, fails_on_doubt: bool) -> Gate<'static> {
        let gate = Gate::of_challenges(&challenges(&self.results), threshold, fails_on_doubt);
        let headline = conclusion::of_gate(&gate, threshold);
        let action = if gate.fails() {
            "See \"Against the first kernel\".".into()
        } else {
            headline.action.clone()
        };
        self.headlines.insert(0, Headline { action, ..headline });
        gate
    }

    /// Returns the findings, with the folder and every row of `results.csv`.
    pub fn as_json(&self, folder: &Path) -> String {
        let mut document = self.findings_as_json();
        document["folder"] = folder.to_string_lossy().into();
        document["cells"] = json::of_table(&table::of_results(&self.results));
        json::to_text(&document)
    }

    fn findings_as_json(&self) -> serde_json::Value {
        json::of_findings(&self.findings, &self.headlines, &self.advice, &self.answer_texts())
    }

    fn answer_texts(&self) -> Vec<String> {
        self.answers.iter().map(|answer| answer.text.clone()).collect()
    }

    fn of_search(&self) -> Vec<Section> {
        if self.header.searched_cells.is_none() {
            return Vec::new();
        }
        let cases = Case::all(&self.results, &self.findings);
        cases.iter().flat_map(|case| searches::sections(&self.results, case)).collect()
    }

    fn of_custom_kernels(&self) -> Vec<Section> {
        if self.header.checks.is_empty() {
            return Vec::new();
        }
        let cases = Case::all(&self.results, &self.findings);
        vec![
            kernels::best_settings(&self.results, &cases),
            kernels::challenges(&self.results, &challenges(&self.results)),
            kernels::launch_times(&self.results, &cases),
        ]
    }

    /// Returns the question in the config's first line, if that is a comment that asks one.
    pub fn question(&self) -> Option<&str> {
        let comment = self.header.config.lines().next()?.trim().strip_prefix('#')?;
        Some(comment.trim()).filter(|text| text.ends_with('?') && !text.contains(char::is_control))
    }

    pub fn cache_levels(&self, series: &Series) -> Vec<Level> {
        let known = self.results.of(series).zip(self.header.device(&series.device));
        known.map(|(result, device)| caches::levels(result, device.class)).unwrap_or_default()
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
        if let Some(cells) = self.header.searched_cells {
            notes.push(searches::share_seen(&self.results, cells));
        } else if finished < planned {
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
        let has_card = !self.findings.cards.is_empty();
        if has_card && !is_for_page {
            notes.extend(self.left_off_card());
        } else if self.header.rounds == 1 {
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

    /// Names what was skipped, in one line.
    fn left_off_card(&self) -> Option<String> {
        let skipped = self.results.unmeasured().filter(|(_, _, why)| !why.status.is_failure());
        let name = |series: &Series| match self.results.choices(series) {
            [] => {
                format!("{} {}", series.kernel, series.label(&[Axis::Params])).trim_end().to_owned()
            }
            choices => series.name_among(choices),
        };
        let names = skipped.map(|(series, _, _)| name(series)).unique().join("; ");
        (!names.is_empty()).then(|| format!("Skipped, with the reasons in report.html: {names}."))
    }

    fn unmeasured(&self, is_shown: impl Fn(&Unmeasured) -> bool) -> Section {
        let shown = self.results.unmeasured().filter(|&(_, _, why)| is_shown(why));
        let groups = group_by(shown, |&(_, _, why)| why);
        let axes = varying(
            chain!([Axis::Kernel], Axis::choices()),
            self.results.series.iter().map(|result| &result.series),
        );
        let line = |cells: &Vec<(&Series, Size, &Unmeasured)>| {
            let (_, _, why) = cells[0];
            let devices =
                cells.iter().map(|(series, _, _)| series.device.clone()).unique().collect_vec();
            let is_everywhere = devices.len() == self.header.devices.len();
            let device =
                if is_everywhere { String::new() } else { format!(" on {}", listed(&devices)) };
            format!("{}{device}: {}: {}", why.status, which_cells(cells, &axes), why.reason)
        };
        let lines = groups.iter().sorted_by_key(|cells| !cells[0].2.status.is_failure()).map(line);
        Section::of_items("Skipped or failed", lines)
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
        format!(
            "The machine, or a host that it shares, was busy in {percent}% of the visits. {effect}."
        )
    })
}

/// Names some cells by their number, the values that they share, those that they do not, and their
/// sizes.
fn which_cells(cells: &[(&Series, Size, &Unmeasured)], axes: &[Axis]) -> String {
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
    join_non_empty(&parts, ", ")
}
