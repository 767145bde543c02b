//! Gives a series up once its smaller sizes have failed again and again.
//!
//! Only smaller sizes count, and only where the series itself has failed. So the order of an axis's
//! values changes nothing, and no variant pays for another's failures.

use itertools::Itertools;

use super::history::History;
use crate::model::cell::Cell;
use crate::model::visit::{Status, Unmeasured, Visit};

const TRIES: usize = 4;
/// A driver that fails at one size alone loses nothing else.
const FEWEST_SIZES: usize = 2;

pub fn reason(history: &History, cell: &Cell) -> Option<Unmeasured> {
    let has_failed = |visit: &&Visit| visit.outcome.has_failed();
    let was_tried = |visit: &&Visit| visit.outcome.as_result().is_ok() || has_failed(visit);
    let in_series = history
        .below(cell)
        .rev()
        .filter(was_tried)
        .take_while(has_failed)
        .take(TRIES)
        .collect_vec();
    if in_series.is_empty() {
        return None;
    }
    let kernel = cell.series.kernel_name();
    let what = if in_series.len() == TRIES {
        format!("this series of {kernel} is given up, after {TRIES} sizes in a row failed")
    } else if never_works(history, cell) {
        format!("{kernel} is given up on this device, where all its cells of smaller sizes failed")
    } else {
        return None;
    };
    let statuses =
        in_series.iter().filter_map(|visit| Some(visit.outcome.as_result().err()?.status));
    Some(Status::GivenUp.because(format!("{what} ({})", statuses.unique().join(", "))))
}

/// Whether the kernel has failed on the device in every form, often enough to rule out chance.
fn never_works(history: &History, cell: &Cell) -> bool {
    let sizes = history.kernel_below(cell).collect_vec();
    sizes.iter().all(|counts| counts.measured == 0)
        && sizes.len() >= FEWEST_SIZES
        && sizes.iter().map(|counts| counts.failed).sum::<usize>() >= TRIES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{failed, measured};
    use crate::model::cell::{Series, WorkGroup};
    use crate::model::units::Bytes;

    /// Sweeps sizes 1 to 6 of some work groups, and shows each series as `.` for a figure, `x` for a
    /// failure and `-` for a cell given up.
    fn sweep(groups: &[u32], fails: impl Fn(u32, u64) -> bool) -> Vec<String> {
        let mut history = History::default();
        let mut shown = vec![String::new(); groups.len()];
        for size in 1..=6 {
            for (&group, shown) in groups.iter().zip(&mut shown) {
                let cell = Series { work_group: WorkGroup::Linear(group), ..Series::default() }
                    .at(Bytes(size));
                let (visit, mark) = match reason(&history, &cell) {
                    Some(why) => (failed(&cell, why.status), '-'),
                    None if fails(group, size) => (failed(&cell, Status::Crashed), 'x'),
                    None => (measured(&cell, 0, 1000), '.'),
                };
                history.push(visit);
                shown.push(mark);
            }
        }
        shown
    }

    #[test]
    fn bad_variants_never_cost_a_good_one_wherever_it_stands() {
        for good in 1..=6 {
            let shown = sweep(&[1, 2, 3, 4, 5, 6], |group, _| group != good);
            for (group, shown) in (1..).zip(shown) {
                assert_eq!(shown, if group == good { "......" } else { "xxxx--" });
            }
        }
    }

    #[test]
    fn a_kernel_that_never_works_is_given_up_sooner_but_not_for_one_size() {
        assert_eq!(sweep(&[1, 2, 3], |_, _| true), ["xx----"; 3]);
        assert_eq!(sweep(&[1, 2, 3, 4, 5], |_, size| size == 1), ["x....."; 5]);
    }

    #[test]
    fn a_success_starts_the_count_again() {
        assert_eq!(sweep(&[1], |_, size| size != 3), ["xx.xxx"]);
    }
}
