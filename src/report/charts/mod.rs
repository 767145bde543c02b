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
use rayon::prelude::*;
use serde::Serialize;

pub use self::catalog::of_run;
use self::model::Chart;
pub use self::others::{of_comparison, of_table};
use super::write_file;
use crate::store::numbered;

/// A chart as the page takes it.
#[derive(Serialize)]
pub struct Drawn {
    caption: String,
    is_prominent: bool,
    svg: String,
}

pub fn write(mut charts: Vec<Chart>, folder: &Path) -> Result<Vec<Drawn>> {
    // Pages of one chart share a name, and different names can come to the same file name.
    let mut taken = HashSet::new();
    for chart in &mut charts {
        let free = numbered(&chart.name).find(|name| taken.insert(name.clone()));
        chart.name = free.expect("the names never end");
    }
    let draw = |chart: &Chart| {
        let cannot_draw = || format!("cannot draw {}", chart.name);
        let svg = draw::svg(chart).with_context(cannot_draw)?;
        write_file(
            folder,
            &format!("{}.png", chart.name),
            raster::png(&svg).with_context(cannot_draw)?,
        )?;
        write_file(folder, &format!("{}.svg", chart.name), &svg)?;
        let timed = chart.subtitle.split('·').next().unwrap_or_default().trim().to_lowercase();
        Ok(Drawn {
            caption: format!("{} ({timed})", chart.title),
            is_prominent: chart.is_prominent,
            svg,
        })
    };
    charts.par_iter().map(draw).collect()
}
