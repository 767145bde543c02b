//! `clsweep analyze`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::output;
use crate::analysis::findings::Findings;
use crate::report::timings as report;
use crate::store::{ReportFolder, holds_run};
use crate::{text_file, timings};

pub fn analyze(table: &Path, out: Option<&Path>) -> Result<()> {
    let is_of_a_run = table.ends_with("results.csv") && table.parent().is_some_and(holds_run);
    ensure!(
        !is_of_a_run,
        "{} is clsweep's own table; `clsweep report` reads its folder",
        table.display()
    );
    let text = text_file::read(table, timings::MAX_FILE)?;
    let timings = timings::parse(&text).with_context(|| table.display().to_string())?;
    timings.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let name = table.file_stem().unwrap_or_default().to_string_lossy();
    let folder = ReportFolder::open(out, &name, "analyze")?;
    let findings = Findings::of_table(timings.series);
    let summary =
        folder.write(|folder| report::write(&name, &findings, &timings.warnings, folder))?;
    output::print_summary(summary, folder.path())
}
