//! How a cell has moved against the rival that it took turns with. The machine's drift between two
//! runs moves both alike, so this shows a smaller change than the cell's own times do.

use super::Shared;
use crate::grouping::group_by;

/// All quantities are logarithms.
#[derive(Clone, Copy)]
pub struct BesideRival {
    /// This is the change in the ratio of the two, and its standard error.
    pub difference: f64,
    pub error: f64,
    pub freedom: f64,
    /// The rival's own time has changed by this much.
    pub rivals_difference: f64,
}

/// Each cell is held against the rival that is nearest to it in time, in the baseline.
pub fn beside_rivals(cells: &[Shared]) -> Vec<Option<BesideRival>> {
    let mut found = vec![None; cells.len()];
    for mut rivals in
        group_by(0..cells.len(), |&cell| (cells[cell].series.rivalry(), cells[cell].size))
    {
        let log_time = |cell: usize| cells[cell].before.total.time().ln();
        rivals.sort_by(|&a, &b| log_time(a).total_cmp(&log_time(b)));
        for (place, &cell) in rivals.iter().enumerate() {
            let neighbours = [place.wrapping_sub(1), place + 1].map(|place| rivals.get(place));
            let distance = |other: usize| (log_time(other) - log_time(cell)).abs();
            let nearest = neighbours
                .into_iter()
                .flatten()
                .min_by(|&&a, &&b| distance(a).total_cmp(&distance(b)));
            found[cell] = nearest.and_then(|&rival| beside(&cells[cell], &cells[rival]));
        }
    }
    found
}

fn beside(cell: &Shared, rival: &Shared) -> Option<BesideRival> {
    let before = cell.before.visits.paired_with(&rival.before.visits)?;
    let after = cell.after.visits.paired_with(&rival.after.visits)?;
    Some(BesideRival {
        difference: after.log - before.log,
        error: before.error.hypot(after.error),
        freedom: before.freedom + after.freedom,
        rivals_difference: rival.difference(),
    })
}
