//! The report on another tool's timings.

use std::path::Path;

use anyhow::Result;
use itertools::chain;

use super::map;
use super::page::Page;
use super::section::{Section, Table};
use super::summary::Summary;
use super::{advice, charts, headlines, json, narrative, terms, write_file};
use crate::analysis::findings::Findings;
use crate::model::units::significant;

const HEADING: &str = "What was found";
const FINDINGS_FILE: &str = "findings.json";
/// The page does not repeat a table with more times than this, which a browser would be slow to load.
const MOST_REPEATED: usize = 100_000;

/// Writes the files, and returns the short account for the terminal.
pub fn write(
    name: &str,
    findings: &Findings,
    warnings: &[String],
    folder: &Path,
) -> Result<Summary> {
    let advice = advice::on_winners(findings, &[]);
    let mut headlines = headlines::of_findings(findings, &[]);
    if headlines.is_empty() {
        headlines.push(headlines::Headline::new("No cliff stands out.".into(), String::new()));
    }
    write_file(
        folder,
        FINDINGS_FILE,
        json::to_text(&json::of_findings(findings, &headlines, &advice, &[])),
    )?;
    let mut maps = map::maps(findings, None, &[], str::to_owned);
    maps.retain(|_| findings.rankings[0].entrants.len() > 1);
    let cliffs = || narrative::cliffs_in_words(findings);
    let summary = Summary::new(HEADING, &headlines, &maps, [cliffs(), narrative::spikes(findings)]);
    summary.write(folder, name, &[Section::of_items("Warnings", warnings.to_vec())])?;

    let columns = findings.rankings.iter().flat_map(|ranking| &ranking.entrants);
    let mut points = columns.clone().flat_map(|(_, curve)| &curve.points);
    let unit = points.next().map_or("byte", |point| point.size.unit_of_cost());
    let times: usize = columns.clone().map(|(_, curve)| curve.points.len()).sum();
    let rows = columns.filter(|_| times <= MOST_REPEATED).flat_map(|(subject, curve)| {
        curve.points.iter().map(|point| {
            [
                subject.name.clone(),
                point.size.amount.to_string(),
                significant(point.total.median.as_millis(), 6),
            ]
        })
    });
    let page = Page {
        card: None,
        title: name.into(),
        subtitle: "Timings from a table. It has no phases, so no cause can be given.".into(),
        heading: HEADING.into(),
        headlines,
        warnings: warnings.to_vec(),
        maps,
        details: chain!(
            [cliffs()],
            narrative::winners(findings, None, str::to_owned),
            [narrative::spikes(findings)]
        )
        .collect(),
        cells: Table::new(["series", &format!("size_{}s", unit), "time_ms"], rows),
        terms: terms::of(&[]),
        aliases: Default::default(),
    };
    page.write(charts::of_table(name, findings, unit), folder)?;
    Ok(summary)
}
