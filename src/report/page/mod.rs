//! `report.html`: one file that needs no network.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;

use super::charts::{self, Chart, Drawn};
use super::headlines::Headline;
use super::map::Map;
use super::section::{Section, Table};
use super::write_file;

/// The page opens with this many headlines and their charts, and lists the others after the maps.
const FEATURED: usize = 3;
const MOST_HEADLINES: usize = 40;

#[derive(Serialize)]
pub struct Page {
    pub title: String,
    pub subtitle: String,
    /// Device cards stand at the top.
    pub card: Option<Section>,
    /// This stands above the headlines.
    pub heading: String,
    pub headlines: Vec<Headline>,
    pub warnings: Vec<String>,
    pub maps: Vec<Map>,
    /// Each of these is folded away.
    pub details: Vec<Section>,
    /// The reader can sort and filter this table.
    pub cells: Table,
    /// Each term has its meaning here.
    pub terms: BTreeMap<String, String>,
    /// The table shows these values under longer names, which its filter then finds too.
    pub aliases: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Contents<'a> {
    page: &'a Page,
    charts: Vec<Drawn>,
    /// Each headline has the indices of its chart and its panel here.
    chart_of: Vec<Option<(usize, usize)>>,
    featured: usize,
}

impl Page {
    /// Writes the charts' own files too.
    pub fn write(mut self, charts: Vec<Chart>, folder: &Path) -> Result<()> {
        self.details.retain(|section| !section.is_empty());
        self.headlines.truncate(MOST_HEADLINES);
        let chart_of = charts::of_headlines(&self.headlines, &charts);
        let charts = charts::write(
            charts,
            &chart_of.iter().flatten().map(|&(chart, _)| chart).collect_vec(),
            folder,
        )?;

        let mut templates = Environment::new();
        // A name's ending is what turns escaping on.
        templates.add_template("page.html", include_str!("page.html"))?;
        templates.add_global("style", include_str!("page.css"));
        templates.add_global(
            "script",
            concat!(include_str!("charts.js"), include_str!("table.js"), include_str!("terms.js")),
        );
        let contents = Contents { page: &self, charts, chart_of, featured: FEATURED };
        write_file(
            folder,
            "report.html",
            templates.get_template("page.html")?.render(Serde(&contents))?,
        )
    }
}
