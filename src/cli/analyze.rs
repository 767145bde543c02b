//! `clsweep analyze`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::output;
use crate::analysis::findings::Findings;
use crate::report::timings::{self as report, FINDINGS_FILE};
use crate::store::{holds_run, output_folder};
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
    let folder = output_folder(out, &name, Some(FINDINGS_FILE))?;
    output::print_summary(
        report::write(&name, &Findings::of_table(timings.columns), &folder)?,
        &folder,
    )
}
