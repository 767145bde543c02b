//! The order of a round's visits.

use itertools::Itertools;

use super::{Plan, PlannedCell};
use crate::grouping::group_by;
use crate::job::BufferKey;

impl Plan {
    /// Returns the round's contests, each as its cells.
    ///
    /// Contests that one worker can serve stay together, and so do cells that can share buffers.
    /// The first round ascends in size. Each later one has a shuffle of its own, so that drift widens
    /// intervals instead of favouring cells.
    pub fn contests(&self, round: u32) -> Vec<Vec<&PlannedCell>> {
        let mut cells = self.cells.iter().collect_vec();
        match round {
            0 => cells.sort_by_key(|planned| planned.cell.size),
            _ => fastrand::Rng::with_seed(round.into()).shuffle(&mut cells),
        }
        let workers = self.cells.iter().map(worker).unique().collect_vec();
        cells.sort_by_cached_key(|planned| {
            workers.iter().position(|known| *known == worker(planned))
        });

        let contests = group_by(cells, |planned| planned.cell.contest());
        let contests =
            contests.into_iter().map(|cells| together(cells, |planned| buffers(planned)));
        together(contests, |cells| Some((worker(cells[0]), cells[0].cell.size, buffers(cells[0])?)))
    }
}

fn worker(planned: &PlannedCell) -> impl Eq + std::hash::Hash + Clone + '_ {
    planned.cell.series.worker()
}

fn buffers(planned: &PlannedCell) -> Option<BufferKey> {
    planned.job.as_ref().ok()?.buffer_key()
}

/// Moves each item that has a key up to the first item with that key.
fn together<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Option<K>,
) -> Vec<T> {
    let groups = group_by(items.into_iter().enumerate(), |(index, item)| key(item).ok_or(*index));
    groups.into_iter().flatten().map(|(_, item)| item).collect()
}
