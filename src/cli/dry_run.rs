//! What `clsweep run --dry-run` prints.

use std::time::Duration;

use indicatif::HumanDuration;
use itertools::Itertools;

use super::output::table;
use crate::model::cell::{Axis, varying};
use crate::model::visit::Purpose;
use crate::plan::Plan;
use crate::report::section::Table;
use crate::report::words::{count, size_range};
use crate::sweep::Forecast;

pub fn describe(plan: &Plan) -> String {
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
    format!(
        "{}\n\n{}: {} to measure in {}, {skipped} skipped. A rough guess at the time, before any refinement: {}.",
        table(Table::new(["sweep", "device", "kernel", "series", "sizes", "cells", ""], rows)),
        count(plan.cells.len(), "cell"),
        plan.cells.len() - skipped,
        count(plan.measure.rounds as usize, "round"),
        HumanDuration(Forecast::new(plan).time_left(Purpose::Sweep, Duration::ZERO)),
    )
}
