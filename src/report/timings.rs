//! The report on another tool's timings.

use std::path::Path;

use anyhow::Result;
use itertools::chain;

use super::page::Page;
use super::section::{Section, Table};
use super::{advice, charts, json, narrative, write_file};
use crate::analysis::findings::Findings;
use crate::model::units::{SizeUnit, significant};

const FINDINGS_FILE: &str = "findings.json";
/// The page does not repeat a table with more times than this, which a browser would be slow to load.
const MOST_REPEATED: usize = 100_000;

/// Writes the files, and returns the short account for the terminal.
pub fn write(
    name: &str,
    findings: &Findings,
    size_unit: SizeUnit,
    warnings: &[String],
    folder: &Path,
) -> Result<Vec<Section>> {
    let advice = advice::on_winners(findings, &[]);
    write_file(folder, FINDINGS_FILE, json::of_findings(findings, &advice, &[])?)?;
    let rest =
        || chain(narrative::winners(findings, None, str::to_owned), [narrative::spikes(findings)]);
    let columns = findings.rankings.iter().flat_map(|ranking| &ranking.entrants);
    let times: usize = columns.clone().map(|(_, curve)| curve.points.len()).sum();
    let rows = columns.filter(|_| times <= MOST_REPEATED).flat_map(|(subject, curve)| {
        curve.points.iter().map(|point| {
            [
                subject.name.clone(),
                point.size.0.to_string(),
                significant(point.total.median.as_millis(), 6),
            ]
        })
    });
    let page = Page {
        title: name.into(),
        subtitle: "Timings from a table. It has no phases, so no cause can be given.".into(),
        findings: chain(
            [
                Section::of_items("Warnings", warnings.to_vec()),
                narrative::cliffs_in_words(findings),
            ],
            rest(),
        )
        .collect(),
        charts: charts::write(charts::of_table(name, findings, size_unit), folder)?,
        cells: Table::new(["series", &format!("size_{}s", size_unit.noun()), "time_ms"], rows),
        appendix: Vec::new(),
    };
    page.write(folder)?;
    Ok(chain([narrative::cliffs_as_table(findings)], rest()).collect())
}
