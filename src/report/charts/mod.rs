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
mod raster;
mod studies;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

pub use self::catalog::of_run;
use self::model::Chart;
pub use self::others::{of_comparison, of_table};
use super::write_file;
use crate::store::numbered;

/// More would make a browser slow to open the page.
const MOST_IN_PAGE: usize = 60;

/// A chart as the page takes it.
#[derive(Serialize)]
pub struct Drawn {
    name: String,
    caption: String,
    is_prominent: bool,
    /// This is `None` where the page has no room, and links to the file instead.
    svg: Option<String>,
}

pub fn write(mut charts: Vec<Chart>, folder: &Path) -> Result<Vec<Drawn>> {
    // Pages of one chart share a name, and different names can come to the same file name.
    let mut taken = HashSet::new();
    for pages in charts.chunk_by_mut(|a, b| a.name == b.name) {
        let stem = pages[0].name.clone();
        let free = numbered(&stem).filter(|name| taken.insert(name.clone()));
        pages.iter_mut().zip(free).for_each(|(page, name)| page.name = name);
    }
    let by_prominence = charts.iter().sorted_by_key(|chart| !chart.is_prominent);
    let in_page: HashSet<_> = by_prominence.take(MOST_IN_PAGE).map(|chart| &chart.name).collect();
    let draw = |chart: &Chart| {
        let cannot_draw = || format!("cannot draw {}", chart.name);
        let svg = draw::svg(chart).with_context(cannot_draw)?;
        write_file(
            folder,
            &format!("{}.png", chart.name),
            raster::png(&svg).with_context(cannot_draw)?,
        )?;
        write_file(folder, &format!("{}.svg", chart.name), &svg)?;
        let timed = chart.subtitle[0].to_lowercase();
        Ok(Drawn {
            name: chart.name.clone(),
            caption: format!("{} ({timed})", chart.title),
            is_prominent: chart.is_prominent,
            svg: in_page.contains(&chart.name).then_some(svg),
        })
    };
    charts.par_iter().map(draw).collect()
}
