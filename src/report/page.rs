//! `report.html`: one file that needs no network.

use std::path::Path;

use anyhow::Result;
use minijinja::Environment;
use serde::Serialize;

use super::charts::Drawn;
use super::section::{Section, Table};
use super::write_file;

#[derive(Serialize)]
pub struct Page {
    pub title: String,
    pub subtitle: String,
    pub findings: Vec<Section>,
    pub charts: Vec<Drawn>,
    /// The reader can sort and filter this table.
    pub cells: Table,
    pub appendix: Vec<Section>,
}

impl Page {
    pub fn write(mut self, folder: &Path) -> Result<()> {
        self.findings.retain(|section| !section.is_empty());
        self.appendix.retain(|section| !section.is_empty());
        let mut templates = Environment::new();
        // The name's ending is what turns escaping on.
        templates.add_template("page.html", include_str!("page.html"))?;
        write_file(
            folder,
            "report.html",
            templates.get_template("page.html")?.render(minijinja::value::Serde(&self))?,
        )
    }
}
