//! `clsweep compare`.

use std::path::PathBuf;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::args::CompareOptions;
use super::{Exit, output};
use crate::report::comparison::{Compared, ComparisonReport, TABLE_FILE};
use crate::store::output_folder;

/// Without `--fail-slower`, a change below this counts as none.
const DEFAULT_THRESHOLD: f64 = 0.1;

pub fn compare(options: &CompareOptions) -> Result<Exit> {
    let open = |(folder, name): (&PathBuf, String)| -> Result<Compared> {
        let (header, results) = super::open(folder)?;
        Ok(Compared { name, header, results })
    };
    let runs: Vec<_> =
        options.folders.iter().zip(names(&options.folders)).map(open).try_collect()?;
    let report = ComparisonReport::new(
        &runs[0],
        &runs[1..],
        options.fail_slower.unwrap_or(DEFAULT_THRESHOLD),
    )?;
    let folder = output_folder(options.out.as_deref(), "compare", Some(TABLE_FILE))?;
    report.write(&folder, !options.no_charts)?;
    let gate = options.fail_slower.map(|_| report.gate());
    output::print_summary(chain(report.summary(), gate).collect(), &folder)?;
    Ok(if options.fail_slower.is_some() && report.is_worse() { Exit::Failed } else { Exit::Done })
}

/// Returns the shortest endings of the paths that tell them apart. Whole paths may hold a user's
/// name.
fn names(folders: &[PathBuf]) -> Vec<String> {
    let ending = |folder: &PathBuf, depth| {
        folder.iter().tail(depth).map(|part| part.to_string_lossy()).join("/")
    };
    let endings = |depth| folders.iter().map(|folder| ending(folder, depth)).collect_vec();
    let numbered =
        || (1..).zip(endings(1)).map(|(number, name)| format!("{name} ({number})")).collect();
    (1..=4).map(endings).find(|names| names.iter().all_unique()).unwrap_or_else(numbered)
}
