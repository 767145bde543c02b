//! The order of a round's visits.

use std::hash::Hash;

use itertools::Itertools;
use opencl3::memory::CL_MEM_COPY_HOST_PTR;

use super::Plan;
use crate::grouping::group_by;
use crate::model::cell::{Cell, Scope};
use crate::workload::{self, Job};

impl Plan {
    /// Cells that one worker can serve stay together, and so do those that share buffers. The first
    /// round ascends in size; each later one has a shuffle of its own, so that drift widens
    /// intervals instead of favouring cells.
    pub fn order(&self, round: u32) -> Vec<&Cell> {
        let worker = |cell: &'_ Cell| (cell.series.device.clone(), cell.series.host_allocator);
        let workers = self.cells.iter().map(worker).unique().collect_vec();
        let mut cells = self.cells.iter().collect_vec();
        match round {
            0 => cells.sort_by_key(|cell| cell.size),
            _ => fastrand::Rng::with_seed(round.into()).shuffle(&mut cells),
        }
        cells.sort_by_cached_key(|cell| workers.iter().position(|known| *known == worker(cell)));
        group_by(cells, |&cell| self.kept_buffers(cell).ok_or(cell)).concat()
    }

    /// Whether `next` can take over the buffers of `cell`.
    pub fn share_buffers(&self, cell: &Cell, next: &Cell) -> bool {
        self.kept_buffers(cell).is_some_and(|own| Some(own) == self.kept_buffers(next))
    }

    /// All that decides the cell's buffers; `None` where their first use is part of what is timed.
    fn kept_buffers<'a>(&self, cell: &'a Cell) -> Option<impl Eq + Hash + use<'a>> {
        let series = &cell.series;
        let (device, strategy) = (self.device(series), self.strategy(series));
        let is_kept = series.scope == Scope::Kernel
            && !device.includes_host()
            && !strategy.sets(CL_MEM_COPY_HOST_PTR);
        (is_kept && self.obstacle(cell).is_none()).then_some(())?;
        let jobs = workload::jobs(cell, self.own_kernel(series), device, strategy, 1).ok()?;
        let allocations = |job: &Job| {
            job.buffers
                .iter()
                .map(|buffer| (buffer.size, strategy.flags_for(buffer.role, series.access_flags)))
                .collect_vec()
        };
        let place =
            (&series.device, series.host_allocator, &series.buffer, series.alignment, &series.cut);
        Some((place, cell.size, jobs.iter().flatten().map(allocations).collect_vec()))
    }
}
