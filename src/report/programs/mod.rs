//! The reports on a user's own program: of a trace, of traces side by side, and of `try`.

pub mod comparison;
pub mod trace;
pub mod trial;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::charts::Chart;
use super::headlines::Headline;
use super::page::Page;
use super::section::{Section, Table};
use super::summary::Summary;
use super::{json, write_file};
use crate::model::units::{Nanos, significant};
use crate::trace::TraceHeader;

/// What each of these reports consists of.
pub struct Account<'a> {
    header: &'a TraceHeader,
    devices: Vec<String>,
    heading: &'static str,
    headlines: Vec<Headline>,
    /// The terminal shows these too.
    sections: Vec<Section>,
    /// Only the page shows these.
    details: Vec<Section>,
    warnings: Vec<String>,
    cells: Table,
    charts: Vec<Chart>,
    /// This goes into `findings.json`, with the headlines.
    facts: Value,
}

impl Account<'_> {
    pub fn as_json(&self) -> String {
        let mut facts = self.facts.clone();
        facts["headlines"] = serde_json::json!(self.headlines);
        json::to_text(&facts)
    }

    pub fn write(self, folder: &Path, with_charts: bool) -> Result<Summary> {
        write_file(folder, "findings.json", self.as_json())?;
        let Self { header, heading, headlines, mut sections, warnings, .. } = self;
        let machine = &header.machine;
        let facts = [
            ["devices".into(), self.devices.join(", ")],
            ["CPU".into(), machine.cpu.clone()],
            ["system".into(), machine.os.clone()],
            ["clsweep".into(), header.clsweep.clone()],
        ];
        let machine = Section::of_table("The machine", Table::new(["", ""], facts));
        let noted =
            sections.iter().cloned().chain([Section::of_items("Warnings", warnings.clone())]);
        let summary = Summary::new(heading, &headlines, &[], noted);
        summary.write(folder, &header.program, std::slice::from_ref(&machine))?;
        sections.extend(self.details.into_iter().chain([machine]));
        let page = Page {
            card: None,
            title: header.program.clone(),
            subtitle: [self.devices, vec![header.started()]].concat().join(" · "),
            heading: heading.into(),
            headlines,
            warnings,
            maps: Vec::new(),
            details: sections,
            cells: self.cells.without_empty_columns(),
            terms: Default::default(),
            aliases: Default::default(),
        };
        page.write(if with_charts { self.charts } else { Vec::new() }, folder)?;
        Ok(summary)
    }
}

/// A time that does not exist is an empty field.
fn millis(time: impl Into<Option<Nanos>>) -> String {
    time.into().map(|time| significant(time.as_millis(), 6)).unwrap_or_default()
}
