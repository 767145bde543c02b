//! `clsweep compare`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::args::CompareOptions;
use super::{Exit, output};
use crate::report::comparison::{Compared, ComparisonReport};
use crate::report::programs::{self, comparison::NamedTrace};
use crate::store::ReportFolder;
use crate::trace::TraceHeader;
use crate::trace::profile::Profile;

/// Without `--fail-slower`, a change below this counts as none.
const DEFAULT_THRESHOLD: f64 = 0.1;

pub fn compare(options: &CompareOptions) -> Result<Exit> {
    if options.folders.iter().any(|folder| TraceHeader::is_in(folder)) {
        return compare_traces(options).map(|()| Exit::Done);
    }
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
    let folder = ReportFolder::open(options.out.as_deref(), "compare", "compare")?;
    let is_gate = options.fail_slower.is_some() || options.fail_unclear;
    let gate = is_gate.then(|| report.gate(options.fail_unclear));
    let summary = folder.write(|folder| report.write(folder, gate.as_ref(), !options.no_charts))?;
    output::print_summary(summary, folder.path())?;
    Ok(if gate.is_some_and(|gate| gate.fails()) { Exit::Failed } else { Exit::Done })
}

fn compare_traces(options: &CompareOptions) -> Result<()> {
    ensure!(
        options.folders.iter().all(|folder| TraceHeader::is_in(folder)),
        "a trace can be compared only with other traces"
    );
    ensure!(
        options.fail_slower.is_none() && !options.fail_unclear,
        "a trace is one run, which cannot tell a slowdown from noise; capture the kernel, and gate runs of its config"
    );
    let open = |(folder, name): (&PathBuf, String)| -> Result<NamedTrace> {
        let header = TraceHeader::open(folder)?;
        Ok(NamedTrace { name, profile: Profile::read(folder, &header)?, header })
    };
    let traces: Vec<_> =
        options.folders.iter().zip(names(&options.folders)).map(open).try_collect()?;
    let folder = ReportFolder::open(options.out.as_deref(), "compare", "compare")?;
    let summary = folder.write(|folder| {
        programs::comparison::account(folder, &traces)?.write(folder, !options.no_charts)
    })?;
    output::print_summary(summary, folder.path())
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
