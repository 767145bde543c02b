//! Reads the visits of a stored run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::{Itertools, chain};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::format_1::{self, Migration};
use super::{Header, SAMPLES_FILE};
use crate::grouping::group_by;
use crate::model::cell::Cell;
use crate::model::visit::Visit;

/// The lines of `samples.jsonl`.
pub struct Lines {
    text: Vec<u8>,
    /// A run of format 1 is read through this.
    migration: Option<Migration>,
}

/// What could be read. A damaged line costs its own visit and no other.
pub struct Salvage<T> {
    pub intact: Vec<T>,
    damaged_lines: Vec<usize>,
}

impl<T> Salvage<T> {
    pub fn warning(&self) -> Option<String> {
        const MOST_NAMED: usize = 10;
        let named = self.damaged_lines.iter().take(MOST_NAMED).join(", ");
        match self.damaged_lines.len() {
            0 => None,
            1 => Some(format!(
                "line {named} of {SAMPLES_FILE} is damaged, and its visit is left out"
            )),
            many => Some(format!(
                "{many} lines of {SAMPLES_FILE} are damaged ({named}{}), and their visits are left out",
                if many > MOST_NAMED { " and more" } else { "" }
            )),
        }
    }
}

#[derive(Clone, Copy)]
struct NumberedLine<'a> {
    number: usize,
    text: &'a [u8],
}

impl Lines {
    pub fn open(folder: &Path, header: &Header) -> Result<Self> {
        let path = folder.join(SAMPLES_FILE);
        let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::new(text, header))
    }

    /// A last line that stops short is a write that was cut off, and is left out.
    pub(super) fn new(mut text: Vec<u8>, header: &Header) -> Self {
        let last = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        if serde_json::from_slice::<IgnoredAny>(&text[last..]).is_err() {
            text.truncate(last);
        }
        Self { text, migration: (header.format == 1).then(|| Migration::new(header)) }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// The visits come in the order in which they were made.
    pub fn visits(&self) -> Salvage<Visit> {
        read_each(self.lines(), |line| self.visit(line))
    }

    /// What `summarise` makes of each cell's visits. Parsed, they take several times the room of
    /// their text, so only a few cells' are held at once.
    pub fn by_cell<T: Send>(&self, summarise: impl Fn(&[&Visit]) -> T + Sync) -> Salvage<T> {
        let placed = read_each(self.lines(), |line| Some((self.cell(line)?, line)));
        let summarise_lines = |lines: Vec<&(Cell, NumberedLine)>| {
            let visits =
                read_each(lines.iter().map(|(_, line)| *line).collect(), |line| self.visit(line));
            let intact = visits.intact.iter().collect_vec();
            ((!intact.is_empty()).then(|| summarise(&intact)), visits.damaged_lines)
        };
        let by_cell = group_by(&placed.intact, |(cell, _)| cell);
        let (summaries, damaged): (Vec<_>, Vec<_>) =
            by_cell.into_par_iter().map(summarise_lines).unzip();
        Salvage {
            intact: summaries.into_iter().flatten().collect(),
            damaged_lines: chain(placed.damaged_lines, damaged.concat()).sorted().collect(),
        }
    }

    fn cell(&self, line: NumberedLine) -> Option<Cell> {
        #[derive(Deserialize)]
        struct Place<C> {
            cell: C,
        }
        Some(match &self.migration {
            Some(migration) => migration.cell(line.parse::<Place<format_1::OldCell>>()?.cell),
            None => line.parse::<Place<Cell>>()?.cell,
        })
    }

    fn visit(&self, line: NumberedLine) -> Option<Visit> {
        let visit = match &self.migration {
            Some(migration) => migration.visit(line.parse()?),
            None => line.parse()?,
        };
        let is_empty = visit.cell.size.amount == 0 || visit.cell.series.passes == 0;
        (!is_empty).then_some(visit)
    }

    fn lines(&self) -> Vec<NumberedLine<'_>> {
        let numbered = (1..).zip(self.text.split(|&byte| byte == b'\n'));
        numbered
            .filter(|(_, text)| !text.trim_ascii().is_empty())
            .map(|(number, text)| NumberedLine { number, text })
            .collect()
    }
}

/// Reads the lines on all threads, and keeps their order.
fn read_each<'a, T: Send>(
    lines: Vec<NumberedLine<'a>>,
    read: impl Fn(NumberedLine<'a>) -> Option<T> + Sync,
) -> Salvage<T> {
    let read: Vec<_> = lines.into_par_iter().map(|line| read(line).ok_or(line.number)).collect();
    let (intact, damaged_lines) = read.into_iter().partition_result();
    Salvage { intact, damaged_lines }
}

impl NumberedLine<'_> {
    fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_slice(self.text).ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::results::Results;
    use crate::report::run::RunReport;
    use crate::store::header::parse_header;

    const HEADER: &str = include_str!("../../tests/runs/format-1/run.json");
    const SAMPLES: &str = include_str!("../../tests/runs/format-1/samples.jsonl");

    fn lines(text: &str) -> Lines {
        Lines::new(text.into(), &parse_header(HEADER).unwrap())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_cut_anywhere_keeps_every_whole_line(length in 0..SAMPLES.len()) {
            let cut = lines(&SAMPLES[..length]);
            let visits = cut.visits().intact;
            let ends = SAMPLES.match_indices('\n').filter(|&(end, _)| end <= length);
            prop_assert_eq!(visits.len(), ends.count());
            prop_assert_eq!(SAMPLES[..cut.text().len()].lines().count(), visits.len());
            prop_assert_eq!(cut.by_cell(|visits| visits.len()).intact.iter().sum::<usize>(), visits.len());
        }

        #[test]
        fn damage_anywhere_costs_only_its_line(place in 0..SAMPLES.trim_end().rfind('\n').unwrap()) {
            let damaged = lines(&format!("{}\0{}", &SAMPLES[..place], &SAMPLES[place..]));
            let by_cell = damaged.by_cell(|visits| visits.len());
            prop_assert_eq!(by_cell.intact.iter().sum::<usize>(), SAMPLES.lines().count() - 1);
            prop_assert_eq!(&by_cell.damaged_lines, &[1 + SAMPLES[..place].matches('\n').count()]);
            prop_assert_eq!(damaged.visits().damaged_lines, by_cell.damaged_lines);
        }

        #[test]
        fn no_stored_number_panics_the_reader_or_the_findings(seed: u64, odds in 1..3000u32) {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut damage = |part: &str| {
                let is_hit = part.starts_with(|c: char| c.is_ascii_digit()) && part.ends_with(',') && random.u32(..odds) == 0;
                let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
                if is_hit { format!("{}{rest}", [0, 1, u64::from(u32::MAX), u64::MAX][random.usize(..4)]) } else { part.into() }
            };
            let text: String = SAMPLES.split_inclusive([':', ',', '[']).map(&mut damage).collect();
            let visits = lines(&text).visits().intact;
            let header = parse_header(HEADER).unwrap();
            let report = RunReport::new(&header, Results::new(&header.sweeps, &visits));
            let cells = report.results.series.iter().map(|result| result.cells.len());
            prop_assert_eq!(cells.sum::<usize>(), visits.iter().map(|visit| &visit.cell).unique().count());
            let summary = serde_json::to_string(&report.summary()).unwrap();
            prop_assert!(!summary.contains("NaN") && !summary.contains("inf×"), "{summary}");
        }
    }
}
