//! Charts. [`catalog`] decides which there are and fills a [`model::Chart`] for each; [`draw`]
//! turns that into SVG, and [`raster`] turns the SVG into PNG, so the two never differ.

mod axis;
mod catalog;
mod curves;
mod draw;
mod model;
mod others;
mod palette;
mod panels;
pub mod programs;
mod raster;
mod studies;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

pub use self::catalog::of_run;
use self::draw::DrawnPanel;
pub use self::model::Chart;
use self::model::Panel;
pub use self::others::{of_comparison, of_table};
use super::headlines::Headline;
use super::write_file;
use crate::store::numbered;

/// More would make a browser slow to open the page.
const MOST_IN_PAGE: usize = 60;

/// A copy of the first headline's chart has this name, which sorts before the others.
const OVERVIEW: &str = "0-overview";

/// A chart as the page takes it.
#[derive(Serialize)]
pub struct Drawn {
    name: String,
    caption: String,
    conditions: String,
    /// There are none where the page has no room, and links to the files instead.
    panels: Vec<DrawnPanel>,
}

/// Returns for each headline the indices of the chart and the panel that show it best. Where there is a
/// choice, no two get the same.
pub fn of_headlines(headlines: &[Headline], charts: &[Chart]) -> Vec<Option<(usize, usize)>> {
    let mut chosen = Vec::new();
    for headline in headlines {
        let is_about_it = |chart: &Chart| chart.about.is_none() || chart.about == headline.about;
        let panels = charts
            .iter()
            .positions(is_about_it)
            .flat_map(|chart| (0..charts[chart].panels.len()).map(move |panel| (chart, panel)));
        let has_its_choices = |panel: &Panel| {
            let is_named =
                |part: &str| part.is_empty() || headline.choices.split(", ").contains(&part);
            headline.choices.is_empty() || panel.title.split(", ").all(is_named)
        };
        let flaws = |&(chart, panel): &(usize, usize)| {
            (
                headline.is_about_cost && !charts[chart].shows_cost(),
                !has_its_choices(&charts[chart].panels[panel]),
                chosen.contains(&Some((chart, panel))),
            )
        };
        chosen.push(panels.min_by_key(flaws));
    }
    chosen
}

/// Writes every chart's files. The page gets those that are `featured`, and others while it has room.
pub fn write(mut charts: Vec<Chart>, featured: &[usize], folder: &Path) -> Result<Vec<Drawn>> {
    // Pages of one chart share a name, and different names can come to the same file name.
    let mut taken = HashSet::from([OVERVIEW.to_owned()]);
    for pages in charts.chunk_by_mut(|a, b| a.name == b.name) {
        let stem = pages[0].name.clone();
        let free = numbered(&stem).filter(|name| taken.insert(name.clone()));
        pages.iter_mut().zip(free).for_each(|(page, name)| page.name = name);
    }
    let by_prominence = (0..charts.len()).sorted_by_key(|&index| !charts[index].is_prominent);
    let ranked = featured.iter().copied().chain(by_prominence).unique().collect_vec();
    let draw = |(index, chart): (usize, &Chart)| {
        let cannot_draw = || format!("cannot draw {}", chart.name);
        let svg = draw::svg(chart).with_context(cannot_draw)?;
        let png = raster::png(&svg).with_context(cannot_draw)?;
        let is_overview = charts.len() > 1 && ranked[0] == index;
        for name in [chart.name.as_str()].into_iter().chain(is_overview.then_some(OVERVIEW)) {
            write_file(folder, &format!("{name}.png"), &png)?;
            write_file(folder, &format!("{name}.svg"), &svg)?;
        }
        let is_in_page = ranked.iter().take(MOST_IN_PAGE).contains(&index);
        let panels = chart.panels.iter().filter(|_| is_in_page);
        Ok(Drawn {
            name: chart.name.clone(),
            caption: chart.title.clone(),
            conditions: chart.subtitle.join(" · "),
            panels: panels.map(|panel| draw::for_page(panel, chart)).try_collect()?,
        })
    };
    charts.par_iter().enumerate().map(draw).collect()
}
