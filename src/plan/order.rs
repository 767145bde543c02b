//! The order of a round's visits.

use itertools::Itertools;

use super::Plan;
use crate::model::cell::Cell;

impl Plan {
    /// Cells that one worker can serve stay together. The first round ascends in size; each later
    /// one has a shuffle of its own, so that drift widens intervals instead of favouring cells.
    pub fn order(&self, round: u32) -> Vec<&Cell> {
        let worker = |cell: &'_ Cell| (cell.series.device.clone(), cell.series.host_allocator);
        let workers = self.cells.iter().map(worker).unique().collect_vec();
        let mut cells = self.cells.iter().collect_vec();
        match round {
            0 => cells.sort_by_key(|cell| cell.size),
            _ => fastrand::Rng::with_seed(round.into()).shuffle(&mut cells),
        }
        cells.sort_by_cached_key(|cell| workers.iter().position(|known| *known == worker(cell)));
        cells
    }
}
