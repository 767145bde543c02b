//! Which launch an own kernel's cell is checked against, where it has no reference.

use std::collections::HashMap;

use itertools::Itertools;

use super::Plan;
use crate::config::Config;
use crate::model::cell::{Cell, Series};
use crate::workload::{Job, Kernel};

/// For each problem on each device, the first series of each set of params and work group.
pub type Candidates = HashMap<Vec<String>, Vec<Series>>;

pub fn candidates(cells: &[Cell], config: &Config) -> Candidates {
    let own = config.kernels().filter_map(Kernel::own).map(|own| &own.name).collect_vec();
    let series = cells
        .iter()
        .map(|cell| &cell.series)
        .dedup()
        .filter(|series| own.contains(&&series.kernel));
    series
        .unique_by(|series| (series.contest(), &series.tuning, series.work_group))
        .cloned()
        .into_group_map_by(Series::contest)
}

impl Plan {
    /// The first params and work group that can run at the cell's size, have not failed there, and
    /// make buffers as large as the cell's. Failing those, and for a reference kernel, its own.
    pub fn baseline(&self, cell: &Cell, has_failed: impl Fn(&Cell) -> bool) -> Option<Cell> {
        let own = self.own_kernel(&cell.series).filter(|own| own.needs_launch())?;
        let sizes = |job: Job| job.buffers.iter().map(|buffer| buffer.size).collect_vec();
        let with_form_of = |first: &Series| {
            Series {
                tuning: first.tuning.clone(),
                work_group: first.work_group,
                ..cell.series.clone()
            }
            .at(cell.size)
        };
        let is_usable = |first: &&Series| {
            let form = with_form_of(first);
            !has_failed(&first.at(cell.size))
                && own.admits(&form) == Ok(true)
                && self.obstacle(&form).is_none()
                && own.job(&form).ok().map(sizes) == own.job(cell).ok().map(sizes)
        };
        let candidates =
            self.baselines.get(&cell.series.contest()).filter(|_| own.reference.is_none());
        Some(
            candidates
                .into_iter()
                .flatten()
                .find(is_usable)
                .map_or_else(|| cell.clone(), with_form_of),
        )
    }
}
