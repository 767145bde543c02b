//! Opens a stored run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::Deserialize;

use super::{FORMAT, HEADER_FILE, Header, SAMPLES_FILE};
use crate::model::visit::Visit;

/// Enough for all threads, while a large run's text is never in memory whole.
const LINES_AT_ONCE: usize = 1024;

pub struct Run {
    pub header: Header,
    /// In the order in which they were made.
    pub visits: Vec<Visit>,
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self> {
        let (header, path) = (Header::open(folder)?, folder.join(SAMPLES_FILE));
        let read = File::open(&path).map_err(Into::into).and_then(read_visits);
        let (visits, _) = read.with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { header, visits })
    }
}

impl Header {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(HEADER_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("{} holds no run: cannot read {HEADER_FILE}", folder.display())
        })?;
        parse_header(&text).with_context(|| format!("cannot use {}", path.display()))
    }
}

fn parse_header(text: &str) -> Result<Header> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = serde_json::from_str(text)?;
    if format > FORMAT {
        bail!(
            "it has format {format}, and this clsweep reads up to format {FORMAT}; install a newer clsweep"
        );
    }
    Ok(serde_json::from_str(text)?)
}

/// The visits, and how many of the bytes they take. A last line that stops short is a write that
/// was cut off, and is left out.
pub(super) fn read_visits(file: impl Read) -> Result<(Vec<Visit>, u64)> {
    let (mut file, mut visits, mut whole) = (BufReader::new(file), Vec::new(), 0);
    for first in (1..).step_by(LINES_AT_ONCE) {
        let mut lines = vec![Vec::new(); LINES_AT_ONCE];
        lines.iter_mut().try_for_each(|line| file.read_until(b'\n', line).map(drop))?;
        lines.retain(|line| line.ends_with(b"\n") || parse_visit(line).is_ok());
        let filled = lines.par_iter().enumerate().filter(|(_, line)| !line.trim_ascii().is_empty());
        let parsed: Vec<_> = filled
            .map(|(index, line)| {
                parse_visit(line).with_context(|| format!("line {} is damaged", first + index))
            })
            .collect();
        parsed.into_iter().try_for_each(|visit| visit.map(|visit| visits.push(visit)))?;
        whole += lines.iter().map(|line| line.len() as u64).sum::<u64>();
        if lines.len() < LINES_AT_ONCE {
            break;
        }
    }
    Ok((visits, whole))
}

fn parse_visit(line: &[u8]) -> Result<Visit> {
    let visit: Visit = serde_json::from_slice(line)?;
    ensure!(visit.cell.size.0 > 0 && visit.cell.series.passes > 0, "its cell is empty");
    Ok(visit)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::report::run::Report;

    const HEADER: &str = include_str!("../../tests/runs/format-1/run.json");
    const SAMPLES: &str = include_str!("../../tests/runs/format-1/samples.jsonl");

    #[test]
    fn a_long_file_is_read_whole_and_its_damaged_line_is_named() {
        let line = SAMPLES.split_inclusive('\n').next().unwrap();
        for count in [LINES_AT_ONCE, 2 * LINES_AT_ONCE + 1] {
            let text = line.repeat(count);
            let (visits, whole) = read_visits(text.as_bytes()).unwrap();
            assert_eq!((visits.len(), whole), (count, text.len() as u64));
            let error = read_visits((text + "{\n").as_bytes()).unwrap_err();
            assert_eq!(error.to_string(), format!("line {} is damaged", count + 1));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_cut_anywhere_keeps_every_whole_line(length in 0..SAMPLES.len()) {
            let (visits, whole) = read_visits(&SAMPLES.as_bytes()[..length]).unwrap();
            let ends = SAMPLES.match_indices('\n').filter(|&(end, _)| end <= length);
            prop_assert_eq!(visits.len(), ends.count());
            prop_assert_eq!(SAMPLES[..whole as usize].lines().count(), visits.len());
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
            let visits = text.lines().filter_map(|line| parse_visit(line.as_bytes()).ok()).collect();
            let run = Run { header: parse_header(HEADER).unwrap(), visits };
            prop_assert!(!Report::new(&run.header, run.visits).summary().is_empty());
        }
    }
}
