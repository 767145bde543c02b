//! The report on runs side by side.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::{Itertools, chain};

use super::narrative::{device_facts, run_facts};
use super::page::Page;
use super::section::{Section, Table};
use super::summary::Summary;
use super::table::{axis_columns, size_column};
use super::words::{count, gap, size_range, slower_or_faster};
use super::{card, charts, conclusion, terms, write_file};
use crate::analysis::card::cards;
use crate::analysis::cliffs::Cliff;
use crate::analysis::compare::{Comparison, Gate, Loss, Lost, Side, Verdict, odd_ones_out};
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Series, varying};
use crate::model::units::significant;
use crate::stats;
use crate::store::Header;

const HEADING: &str = "What has changed?";
/// More cards than this fit on no screen.
const MOST_CARDS: usize = 6;
const TABLE_FILE: &str = "comparison.csv";

pub struct Compared {
    pub name: String,
    pub header: Header,
    pub results: Results,
}

impl Compared {
    fn side(&self) -> Side<'_> {
        Side { devices: &self.header.devices, results: &self.results }
    }
}

pub struct ComparisonReport<'a> {
    pub baseline: &'a Compared,
    pub others: Vec<(&'a Compared, Comparison<'a>)>,
    threshold: f64,
    /// These axes tell the baseline's series apart.
    axes: Vec<Axis>,
}

impl<'a> ComparisonReport<'a> {
    pub fn new(baseline: &'a Compared, others: &'a [Compared], threshold: f64) -> Result<Self> {
        let compare = |other: &'a Compared| {
            let comparison =
                Comparison::new(baseline.side(), other.side(), threshold, others.len());
            // Runs of one config share nothing only if something was lost, which is a finding.
            let was_tried = |lost: &Lost| matches!(lost.loss, Loss::Unmeasured(_));
            let has_same_config = baseline.header.config == other.header.config;
            let is_related = !comparison.cells.is_empty()
                || comparison.lost.iter().any(|lost| has_same_config || was_tried(lost));
            ensure!(
                is_related,
                "{} and {} share no measured cell; compare runs of the same config",
                baseline.name,
                other.name
            );
            Ok((other, comparison))
        };
        let swept = baseline.results.swept().map(|result| &result.series);
        Ok(Self {
            baseline,
            others: others.iter().map(compare).try_collect()?,
            threshold,
            axes: varying(Axis::all(), swept),
        })
    }

    pub fn gate(&self, fails_on_doubt: bool) -> Gate<'a> {
        let comparisons = self.others.iter().map(|(_, comparison)| comparison);
        Gate::new(&comparisons.collect_vec(), fails_on_doubt)
    }

    /// Writes the files, and returns the short account for the terminal.
    pub fn write(&self, folder: &Path, gate: Option<&Gate>, with_charts: bool) -> Result<Summary> {
        let cells = self.cells();
        write_file(folder, TABLE_FILE, cells.to_csv()?)?;
        let title = format!("Runs against {}", self.baseline.name);
        let conclusions = self.others.iter().map(|(run, comparison)| {
            conclusion::of_run(&run.name, &self.baseline.name, comparison, self.threshold)
        });
        let headlines =
            chain(gate.map(|gate| conclusion::of_gate(gate, self.threshold)), conclusions)
                .collect_vec();
        let sections = self.sections();
        let summary = Summary {
            card: self.cards(),
            ..Summary::new(HEADING, &headlines, &[], sections.clone())
        };
        let devices = self.runs().flat_map(|run| {
            let devices = run.header.devices.iter();
            devices.map(|device| {
                [run.name.clone(), device.label.clone(), device.driver_version.clone()]
            })
        });
        summary.write(
            folder,
            &title,
            &[Section::of_table("Devices", Table::new(["run", "device", "driver"], devices))],
        )?;

        let page = Page {
            title,
            subtitle: format!(
                "A cell is one kernel, choice and size. A change below {}% counts as none.",
                significant(100.0 * self.threshold, 3)
            ),
            card: summary.card.clone(),
            heading: HEADING.into(),
            headlines,
            warnings: Vec::new(),
            maps: Vec::new(),
            details: sections,
            cells: cells.without_empty_columns(),
            terms: terms::of(&self.baseline.header.strategies),
            aliases: Default::default(),
        };
        page.write(if with_charts { charts::of_comparison(self) } else { Vec::new() }, folder)?;
        Ok(summary)
    }

    fn runs(&self) -> impl Iterator<Item = &'a Compared> {
        chain([self.baseline], self.others.iter().map(|(run, _)| *run))
    }

    fn cards(&self) -> Option<Section> {
        let of_runs = self
            .runs()
            .map(|run| (run, cards(&run.results, &run.header.devices, &run.header.strategies)))
            .collect_vec();
        let titled = of_runs.iter().flat_map(|(run, cards)| {
            cards.iter().map(|card| (format!("{}: {}", run.name, card.device), card))
        });
        let titled = titled.collect_vec();
        card::section(card::HEADING, &titled, titled.len() == 2)
            .filter(|_| titled.len() <= MOST_CARDS)
    }

    fn sections(&self) -> Vec<Section> {
        let each = self.others.iter().flat_map(|(run, comparison)| {
            let heading = format!("{} against {}", run.name, self.baseline.name);
            let lines = chain!(
                verdict_lines(comparison),
                self.control_line(run),
                self.cliff_lines(comparison),
                self.unpaired_lines(run, comparison)
            );
            let changes = Section {
                table: self.changed_cells(comparison),
                ..Section::of_items(&heading, lines)
            };
            [changes, self.differences(run, comparison)]
        });
        chain(self.odd_ones_out(), each).collect()
    }

    fn name(&self, series: &Series) -> String {
        series.label_or_kernel(&self.axes)
    }

    /// Says so where the machine itself was faster or slower by as much as counts as a change.
    fn control_line(&self, run: &Compared) -> Option<String> {
        let factor = run.results.control_time()? / self.baseline.results.control_time()?;
        (factor.ln().abs() > self.threshold.ln_1p()).then(|| {
            format!(
                "The machine itself has changed: a fixed piece of work on the host was {} than in {}.",
                slower_or_faster(factor),
                self.baseline.name
            )
        })
    }

    fn odd_ones_out(&self) -> Option<Section> {
        let runs = self.runs().collect_vec();
        let factors = chain(
            [1.0],
            self.others
                .iter()
                .map(|(_, comparison)| comparison.typical_factor().unwrap_or(f64::MAX)),
        );
        if runs.len() < 3 {
            return None;
        }
        let odd = odd_ones_out(
            &runs.iter().map(|run| run.side()).collect_vec(),
            &factors.collect_vec(),
            self.threshold,
        );
        let line = |(run, comparison): &(usize, Comparison)| {
            format!(
                "{} differs from the rest. {}",
                runs[*run].name,
                verdict_lines(comparison).into_iter().take(2).join(" ")
            )
        };
        let none =
            odd.is_empty().then(|| "No run stands apart from a majority that agree.".to_owned());
        Some(Section::of_items("The odd one out", chain(odd.iter().map(line), none)))
    }

    fn changed_cells(&self, comparison: &Comparison) -> Table {
        let alike = group_by(&comparison.lost, |lost| (lost.series, lost.loss));
        let lost = alike.iter().map(|cells| {
            let (status, reason) = loss_in_words(cells[0].loss);
            let sizes = size_range(cells[0].size, cells[cells.len() - 1].size);
            [
                self.name(cells[0].series),
                sizes,
                String::new(),
                String::new(),
                format!("{status}: {reason}"),
            ]
        });
        let changed = comparison
            .cells
            .iter()
            .filter(|(_, change)| matches!(change.verdict, Verdict::Slower | Verdict::Faster));
        let changed =
            changed.sorted_by(|a, b| b.1.factor.total_cmp(&a.1.factor)).map(|(cell, change)| {
                let [before, after] =
                    [cell.before, cell.after].map(|figures| figures.total.median.to_string());
                [
                    self.name(cell.series),
                    cell.size.to_string(),
                    before,
                    after,
                    slower_or_faster(change.factor),
                ]
            });
        Table::new(["series", "size", "before", "after", "change"], chain(lost, changed))
            .without_empty_columns()
    }

    fn cliff_lines(&self, comparison: &Comparison) -> Vec<String> {
        let place = |cliff: &Cliff| gap(cliff.below, cliff.above);
        let changes = comparison.moved_cliffs().into_iter().flat_map(|moved| {
            let changes = match (&moved.before[..], &moved.after[..]) {
                ([before], [after]) => vec![format!(
                    "The cliff {} has moved, and lies {}",
                    place(before),
                    place(after)
                )],
                (before, after) => chain(
                    before.iter().map(|cliff| format!("The cliff {} is gone", place(cliff))),
                    after.iter().map(|cliff| format!("A cliff appeared {}", place(cliff))),
                )
                .collect(),
            };
            changes.into_iter().map(move |change| (change, self.name(moved.series)))
        });
        let line = |same: Vec<(String, String)>| match &same[..] {
            [(change, series)] => format!("{change}, in {series}."),
            many => format!("{}, in {} series.", many[0].0, many.len()),
        };
        group_by(changes, |(change, _)| change.clone()).into_iter().map(line).collect()
    }

    fn unpaired_lines(&self, run: &Compared, comparison: &Comparison) -> Vec<String> {
        let pairing = &comparison.pairing;
        let unlike = pairing.devices.iter().filter(|(before, after)| before.label != after.label);
        let mut lines = unlike
            .map(|(before, after)| format!("{} is compared with {}.", after.label, before.label))
            .collect_vec();
        for (side, name) in [&self.baseline.name, &run.name].into_iter().enumerate() {
            lines.extend(
                pairing.lone_devices[side]
                    .iter()
                    .map(|device| format!("Not paired: {} of {name}.", device.label)),
            );
        }
        if pairing.new_cells > 0 {
            let cells = count(pairing.new_cells, "cell");
            lines.push(format!("Not paired: {cells} that only {} measured.", run.name));
        }
        lines
    }

    fn differences(&self, run: &Compared, comparison: &Comparison) -> Section {
        let of_devices = comparison.pairing.devices.iter().flat_map(|(before, after)| {
            let facts = device_facts(before).into_iter().zip(device_facts(after));
            facts.map(|((name, old), (_, new))| [format!("{name} of {}", before.label), old, new])
        });
        let old = run_facts(&self.baseline.header);
        let new = run_facts(&run.header);
        let names = chain(&old, &new).map(|(name, _)| name.clone()).unique().collect_vec();
        let [old, new] = [old, new].map(HashMap::<String, String>::from_iter);
        let of_runs = names.into_iter().map(|name| {
            let [old, new] =
                [&old, &new].map(|facts| facts.get(&name).cloned().unwrap_or("none".into()));
            [name, old, new]
        });
        let rows = chain(of_devices, of_runs).filter(|[_, old, new]| old != new);
        Section::of_table(
            "What differs between the runs",
            Table::new(["", &self.baseline.name, &run.name], rows),
        )
    }

    fn cells(&self) -> Table {
        let figures = [
            "size_bytes",
            "before_ms",
            "after_ms",
            "factor",
            "verdict",
            "visible_percent",
            "reason",
        ];
        let axes = axis_columns().collect_vec();
        let header =
            chain!(["run".to_owned()], axes.iter().map(Axis::to_string), figures.map(String::from));
        let mut rows = Vec::new();
        for (run, comparison) in &self.others {
            let mut push = |series: &Series, figures: [String; 7]| {
                rows.push(
                    chain!(
                        [run.name.clone()],
                        axes.iter().map(|&axis| series.tabulated(axis)),
                        figures
                    )
                    .collect(),
                );
            };
            for (cell, change) in &comparison.cells {
                let [before, after] = [cell.before, cell.after]
                    .map(|figures| significant(figures.total.median.as_millis(), 6));
                let visible =
                    change.visible.map(|change| significant(100.0 * change, 2)).unwrap_or_default();
                push(
                    cell.series,
                    [
                        size_column(cell.size),
                        before,
                        after,
                        significant(change.factor, 4),
                        change.verdict.to_string(),
                        visible,
                        String::new(),
                    ],
                );
            }
            for Lost { series, size, loss } in &comparison.lost {
                let mut figures: [String; 7] = Default::default();
                figures[0] = size_column(*size);
                (figures[4], figures[6]) = loss_in_words(*loss);
                push(series, figures);
            }
        }
        Table { header: header.collect(), rows }
    }
}

fn verdict_lines(comparison: &Comparison) -> Vec<String> {
    let verdicts = [Verdict::Slower, Verdict::Faster, Verdict::Same, Verdict::Unclear];
    let counts = verdicts
        .iter()
        .map(|&verdict| format!("{} {verdict}", comparison.count(verdict)))
        .join(", ");
    let mut tally = format!("Of {}: {counts}.", count(comparison.cells.len(), "shared cell"));
    if !comparison.lost.is_empty() {
        tally += &format!(
            " No figure is left for {} of the baseline.",
            count(comparison.lost.len(), "cell")
        );
    }
    let shifts = comparison.shifts.iter().map(|shift| {
        format!(
            "As a group, {} is {} ({}).",
            shift.label,
            slower_or_faster(shift.factor),
            count(shift.cells, "cell")
        )
    });
    let unclear = comparison.cells.iter().filter(|(_, change)| change.verdict == Verdict::Unclear);
    let hidden = stats::median(unclear.map(|(_, change)| change.visible.unwrap_or(f64::MAX))).map(
        |visible| {
            let change = match visible {
                ..1.0 => format!("a change below {}%", significant(100.0 * visible, 2)),
                ..9.0 => format!("a change below {}×", significant(1.0 + visible, 2)),
                _ => "almost any change".into(),
            };
            format!(
                "In a typical unclear cell, noise hides {change}; more rounds show smaller ones."
            )
        },
    );
    chain!([tally], shifts, hidden).collect()
}

/// Returns a status and a reason.
fn loss_in_words(loss: Loss) -> (String, String) {
    match loss {
        Loss::Unmeasured(why) => (why.status.to_string(), why.reason.clone()),
        Loss::NotVisited => {
            ("missing".into(), "the run stopped early, or its config lacks the cell".into())
        }
        Loss::DeviceGone => ("missing".into(), "the run has no such device".into()),
    }
}
