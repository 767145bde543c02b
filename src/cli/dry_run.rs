//! What `clsweep run --dry-run` prints.

use std::time::Duration;

use itertools::Itertools;

use super::output::table;
use crate::model::cell::{Axis, varying};
use crate::plan::Plan;
use crate::report::section::Table;
use crate::report::words::{count, size_range};
use crate::search::BATCH;
use crate::sweep::Forecast;

/// A longer sweep of many choices gets the advice to search them.
const LONG_SWEEP: Duration = Duration::from_secs(600);

pub fn advice_to_search(plan: &Plan) -> Option<String> {
    let has_many_choices = !plan.spaces.is_empty()
        || plan.cells.iter().any(|planned| plan.rivals(&planned.cell.series).len() > 2 * BATCH);
    if plan.measure.is_search() || !has_many_choices {
        return None;
    }
    let (time, _) = Forecast::of_plan(plan);
    (time > LONG_SWEEP).then(|| {
        format!("measuring every cell should take about {}; `--budget 60s` searches the choices instead", in_seconds(time))
    })
}

pub fn describe(plan: &Plan) -> String {
    match plan.cells_in_spaces() {
        Some(cells) => summarise(plan, cells),
        None => list(plan),
    }
}

fn summarise(plan: &Plan, cells: f64) -> String {
    let mut rows = Vec::new();
    for space in &plan.spaces {
        let Some(point) = space.landscape.grid.points().next() else { continue };
        let cell = space.cell(point);
        let [sweep, device] = [Axis::Sweep, Axis::Device].map(|axis| cell.series.coordinate(axis));
        let kernel =
            format!("{} {}", cell.series.kernel_name(), cell.series.label(&[Axis::Params]));
        let settings = space.landscape.grid.count().to_string();
        rows.push([sweep, device, kernel, cell.size.to_string(), settings]);
    }
    let what = if plan.measure.is_search() { "Searching them" } else { "Measuring them all" };
    format!(
        "{}\n\nThere are up to {cells} cells. {what} should take about {}.",
        table(Table::new(["sweep", "device", "kernel", "size", "settings"], rows)),
        in_seconds(Forecast::of_plan(plan).0),
    )
}

fn list(plan: &Plan) -> String {
    let named = [Axis::Sweep, Axis::Device, Axis::Kernel];
    let others = Axis::choices().chain(Axis::problem()).filter(|axis| !named.contains(axis));
    let others = varying(others, plan.cells.iter().map(|planned| &*planned.cell.series));
    let mut rows = Vec::new();
    let mut skipped = 0;
    for ((series, obstacle), cells) in
        &plan.cells.iter().chunk_by(|planned| (&planned.cell.series, planned.job.as_ref().err()))
    {
        let sizes = cells.map(|planned| planned.cell.size).collect_vec();
        skipped += if obstacle.is_some() { sizes.len() } else { 0 };
        let [sweep, device, kernel] = named.map(|axis| series.coordinate(axis));
        let range = size_range(sizes[0], sizes[sizes.len() - 1]);
        let note =
            obstacle.map(|why| format!("{}: {}", why.status, why.reason)).unwrap_or_default();
        rows.push([
            sweep,
            device,
            kernel,
            series.label(&others),
            range,
            sizes.len().to_string(),
            note,
        ]);
    }
    let (time, refinement) = Forecast::of_plan(plan);
    let refinement = if refinement.is_zero() {
        String::new()
    } else {
        format!(" Refining cliffs can add {}.", in_seconds(refinement))
    };
    format!(
        "{}\n\n{}: {} to measure in {}, {skipped} skipped.\nThat should take about {}, once the driver has compiled the kernels.{refinement}",
        table(Table::new(["sweep", "device", "kernel", "series", "sizes", "cells", ""], rows)),
        count(plan.cells.len(), "cell"),
        plan.cells.len() - skipped,
        count(plan.measure.rounds as usize, "round"),
        in_seconds(time),
    )
}

fn in_seconds(time: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.as_secs() + 1))
}
