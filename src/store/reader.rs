//! Reads the visits of a stored run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::SAMPLES_FILE;
use crate::grouping::group_by;
use crate::model::cell::Cell;
use crate::model::visit::Visit;

/// The lines of `samples.jsonl`.
pub struct Lines {
    path: PathBuf,
    text: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a [u8],
}

impl Lines {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(SAMPLES_FILE);
        let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self::new(path, text))
    }

    /// A last line that stops short is a write that was cut off, and is left out.
    pub(super) fn new(path: PathBuf, mut text: Vec<u8>) -> Self {
        let last = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        if serde_json::from_slice::<Visit>(&text[last..]).is_err() {
            text.truncate(last);
        }
        Self { path, text }
    }

    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    /// In the order in which they were made.
    pub fn visits(&self) -> Result<Vec<Visit>> {
        self.each(self.lines(), Line::visit)
    }

    /// What `summarise` makes of each cell's visits. Parsed, they take several times the room of
    /// their text, so only a few cells' are held at once.
    pub fn by_cell<T: Send>(&self, summarise: impl Fn(&[&Visit]) -> T + Sync) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Place {
            cell: Cell,
        }
        let placed = self.each(self.lines(), |line| Ok((line.parse::<Place>()?.cell, line)))?;
        self.each(group_by(&placed, |(cell, _)| cell), |lines| {
            let visits: Vec<_> = lines.iter().map(|(_, line)| line.visit()).try_collect()?;
            Ok(summarise(&visits.iter().collect_vec()))
        })
    }

    fn lines(&self) -> Vec<Line<'_>> {
        let numbered = (1..).zip(self.text.split(|&byte| byte == b'\n'));
        numbered
            .filter(|(_, text)| !text.trim_ascii().is_empty())
            .map(|(number, text)| Line { number, text })
            .collect()
    }

    /// On all threads, and with the first error whichever thread meets it.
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

impl Line<'_> {
    fn parse<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(self.text)
            .with_context(|| format!("line {} is damaged", self.number))
    }

    fn visit(self) -> Result<Visit> {
        let visit: Visit = self.parse()?;
        ensure!(
            visit.cell.size.0 > 0 && visit.cell.series.passes > 0,
            "line {} is damaged: its cell is empty",
            self.number
        );
        Ok(visit)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::analysis::results::Results;
    use crate::report::run::Report;
    use crate::store::header::parse_header;

    const HEADER: &str = include_str!("../../tests/runs/format-1/run.json");
    const SAMPLES: &str = include_str!("../../tests/runs/format-1/samples.jsonl");

    fn lines(text: &str) -> Lines {
        Lines::new(PathBuf::new(), text.into())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_cut_anywhere_keeps_every_whole_line(length in 0..SAMPLES.len()) {
            let cut = lines(&SAMPLES[..length]);
            let (visits, whole) = (cut.visits().unwrap(), cut.text().len());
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
            prop_assert!(!Report::new(&header, Results::new(&header.sweeps, &visits)).summary().is_empty());
        }
    }
}
