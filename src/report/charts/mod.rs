//! Charts. [`catalog`] decides which there are and fills a [`model::Chart`] for each; [`draw`]
//! turns that into SVG, and [`raster`] turns the SVG into PNG, so the two never differ.

mod axis;
mod catalog;
mod draw;
mod model;
mod palette;
mod panels;
mod raster;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{Report, write_file};

pub fn write_all(report: &Report, folder: &Path) -> Result<()> {
    let mut charts = catalog::charts(report);
    let mut taken = HashSet::new();
    for chart in &mut charts {
        // Different names can come to the same file name.
        let stem = chart.name.clone();
        for copy in 2.. {
            if taken.insert(chart.name.clone()) {
                break;
            }
            chart.name = format!("{stem}-{copy}");
        }
    }
    charts.par_iter().try_for_each(|chart| {
        let cannot_draw = || format!("cannot draw {}", chart.name);
        let svg = draw::svg(chart).with_context(cannot_draw)?;
        write_file(
            &folder.join(format!("{}.png", chart.name)),
            raster::png(&svg).with_context(cannot_draw)?,
        )?;
        write_file(&folder.join(format!("{}.svg", chart.name)), svg)
    })
}
