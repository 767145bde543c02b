//! The report on runs side by side.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::{Itertools, chain};

use super::narrative::{device_facts, run_facts};
use super::page::Page;
use super::section::{Section, Table};
use super::table::axis_columns;
use super::words::{count, gap};
use super::{charts, write_file};
use crate::analysis::cliffs::Cliff;
use crate::analysis::compare::{Comparison, Side, Verdict, odd_ones_out};
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Series, varying};
use crate::model::units::significant;
use crate::stats;
use crate::store::Header;

pub const TABLE_FILE: &str = "comparison.csv";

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
            let shares_cells = !comparison.cells.is_empty() || !comparison.newly_failing.is_empty();
            ensure!(
                shares_cells,
                "{} and {} share no measured cell; compare runs of the same config",
                baseline.name,
                other.name
            );
            Ok((other, comparison))
        };
        let swept = baseline
            .results
            .series
            .iter()
            .filter(|result| result.is_swept())
            .map(|result| &result.series);
        Ok(Self {
            baseline,
            others: others.iter().map(compare).try_collect()?,
            threshold,
            axes: varying(Axis::all(), swept),
        })
    }

    pub fn is_worse(&self) -> bool {
        self.others.iter().any(|(_, comparison)| comparison.is_worse())
    }

    pub fn gate(&self) -> Section {
        let unclear =
            self.others.iter().map(|(_, comparison)| comparison.count(Verdict::Unclear)).sum();
        let percent = significant(100.0 * self.threshold, 3);
        let verdict = match (self.is_worse(), unclear) {
            (true, _) => format!("It fails: a cell is over {percent}% slower, or newly fails."),
            (false, 0) => format!("It passes: no cell is {percent}% slower."),
            (false, _) => format!(
                "It passes, but noise could hide a slowdown of {percent}% in {}.",
                count(unclear, "cell")
            ),
        };
        Section::of_items("The gate", [verdict])
    }

    pub fn write(&self, folder: &Path, with_charts: bool) -> Result<()> {
        let cells = self.cells();
        write_file(folder, TABLE_FILE, cells.to_csv()?)?;
        let page = Page {
            title: format!("Runs against {}", self.baseline.name),
            subtitle: format!(
                "A change below {}% counts as none.",
                significant(100.0 * self.threshold, 3)
            ),
            findings: self.summary(),
            charts: charts::write(
                if with_charts { charts::of_comparison(self) } else { Vec::new() },
                folder,
            )?,
            cells: cells.without_empty_columns(),
            appendix: Vec::new(),
        };
        page.write(folder)
    }

    pub fn summary(&self) -> Vec<Section> {
        let each = self.others.iter().flat_map(|(run, comparison)| {
            let heading = format!("{} against {}", run.name, self.baseline.name);
            let lines = chain!(
                verdict_lines(comparison),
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

    fn odd_ones_out(&self) -> Option<Section> {
        let runs = chain([self.baseline], self.others.iter().map(|(run, _)| *run)).collect_vec();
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
        let failing = comparison.newly_failing.iter().map(|(series, size, why)| {
            [
                self.name(series),
                size.to_string(),
                String::new(),
                String::new(),
                format!("{}: {}", why.status, why.reason),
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
                [self.name(cell.series), cell.size.to_string(), before, after, times(change.factor)]
            });
        Table::new(["series", "size", "before", "after", "change"], chain(failing, changed))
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
            let cells = pairing.lone_cells[side];
            lines.extend((cells > 0).then(|| {
                format!("Not paired: {} that only {name} measured.", count(cells, "cell"))
            }));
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
                        axes.iter().map(|&axis| series.coordinate(axis)),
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
                        cell.size.0.to_string(),
                        before,
                        after,
                        significant(change.factor, 4),
                        change.verdict.to_string(),
                        visible,
                        String::new(),
                    ],
                );
            }
            for (series, size, why) in &comparison.newly_failing {
                let mut figures: [String; 7] = Default::default();
                figures[0] = size.0.to_string();
                figures[4] = why.status.to_string();
                figures[6] = why.reason.clone();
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
    let total = comparison.cells.len() + comparison.newly_failing.len();
    let tally = format!(
        "Of {}: {counts}, {} newly failing.",
        count(total, "shared cell"),
        comparison.newly_failing.len()
    );
    let shifts = comparison.shifts.iter().map(|shift| {
        format!(
            "As a group, {} is {} ({}).",
            shift.label,
            times(shift.factor),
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

fn times(factor: f64) -> String {
    if factor >= 1.0 {
        format!("{factor:.2}× slower")
    } else {
        format!("{:.2}× faster", 1.0 / factor)
    }
}
