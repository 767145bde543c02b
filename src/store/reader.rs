//! Reads the visits of a stored run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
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
    path: PathBuf,
    text: Vec<u8>,
    /// A run of format 1 is read through this.
    migration: Option<Migration>,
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
        Ok(Self::new(path, text, header))
    }

    /// A last line that stops short is a write that was cut off, and is left out.
    pub(super) fn new(path: PathBuf, mut text: Vec<u8>, header: &Header) -> Self {
        let last = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        if serde_json::from_slice::<IgnoredAny>(&text[last..]).is_err() {
            text.truncate(last);
        }
        Self { path, text, migration: (header.format == 1).then(|| Migration::new(header)) }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// The visits come in the order in which they were made.
    pub fn visits(&self) -> Result<Vec<Visit>> {
        self.each(self.lines(), |line| self.visit(line))
    }

    /// What `summarise` makes of each cell's visits. Parsed, they take several times the room of
    /// their text, so only a few cells' are held at once.
    pub fn by_cell<T: Send>(&self, summarise: impl Fn(&[&Visit]) -> T + Sync) -> Result<Vec<T>> {
        let placed = self.each(self.lines(), |line| Ok((self.cell(line)?, line)))?;
        self.each(group_by(&placed, |(cell, _)| cell), |lines| {
            let visits: Vec<_> = lines.iter().map(|(_, line)| self.visit(*line)).try_collect()?;
            Ok(summarise(&visits.iter().collect_vec()))
        })
    }

    fn cell(&self, line: NumberedLine) -> Result<Cell> {
        #[derive(Deserialize)]
        struct Place<C> {
            cell: C,
        }
        Ok(match &self.migration {
            Some(migration) => migration.cell(line.parse::<Place<format_1::OldCell>>()?.cell),
            None => line.parse::<Place<Cell>>()?.cell,
        })
    }

    fn visit(&self, line: NumberedLine) -> Result<Visit> {
        let visit = match &self.migration {
            Some(migration) => migration.visit(line.parse()?),
            None => line.parse()?,
        };
        let is_empty = visit.cell.size.0 == 0 || visit.cell.series.passes == 0;
        ensure!(!is_empty, "line {} is damaged: its cell is empty", line.number);
        Ok(visit)
    }

    fn lines(&self) -> Vec<NumberedLine<'_>> {
        let numbered = (1..).zip(self.text.split(|&byte| byte == b'\n'));
        numbered
            .filter(|(_, text)| !text.trim_ascii().is_empty())
            .map(|(number, text)| NumberedLine { number, text })
            .collect()
    }

    /// Converts on all threads, and reports the first error whichever thread meets it.
    fn each<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        read: impl Fn(I) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        let read: Vec<_> = items.into_par_iter().map(read).collect();
        read.into_iter()
            .collect::<Result<_>>()
            .with_context(|| format!("cannot use {}", self.path.display()))
    }
}

impl NumberedLine<'_> {
    fn parse<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(self.text)
            .with_context(|| format!("line {} is damaged", self.number))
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
        Lines::new(PathBuf::new(), text.into(), &parse_header(HEADER).unwrap())
    }

    proptest! {
            #![proptest_config(crate::seeded())]

            #[test]
            fn a_file_cut_anywhere_keeps_every_whole_line(length in 0..SAMPLES.len()) {
                let cut = lines(&SAMPLES[..length]);
                let visits = cut.visits().unwrap();
    let whole = cut.text().len();
                let ends = SAMPLES.match_indices('\n').filter(|&(end, _)| end <= length);
                prop_assert_eq!(visits.len(), ends.count());
                prop_assert_eq!(SAMPLES[..whole].lines().count(), visits.len());
                prop_assert_eq!(cut.by_cell(|visits| visits.len()).unwrap().iter().sum::<usize>(), visits.len());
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
                let visits = text.lines().filter_map(|line| lines(line).visits().ok()).concat();
                let header = parse_header(HEADER).unwrap();
                let report = RunReport::new(&header, Results::new(&header.sweeps, &visits));
                let cells = report.results.series.iter().map(|result| result.cells.len());
                prop_assert_eq!(cells.sum::<usize>(), visits.iter().map(|visit| &visit.cell).unique().count());
                let summary = serde_json::to_string(&report.summary()).unwrap();
                prop_assert!(!summary.contains("NaN") && !summary.contains("inf×"), "{summary}");
            }
        }
}
