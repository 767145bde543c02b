//! What a report says of a search.

use itertools::Itertools;

use super::kernels::place;
use super::section::{Section, Table};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::results::Results;
use crate::analysis::searches::{Influence, influences};
use crate::model::units::significant;

const SETTINGS_SHOWN: usize = 5;

pub fn share_seen(results: &Results, cells: f64) -> String {
    let tried: usize = results.series.iter().map(|result| result.cells.len()).sum();
    let percent = significant(100.0 * tried as f64 / cells, 2);
    format!(
        "The search tried {tried} of {cells} cells ({percent}%). The winner is the best of those."
    )
}

pub fn sections(results: &Results, case: &Case) -> [Section; 2] {
    let setting = |rival: &Entry| {
        let total = &rival.figures.total;
        let interval = total.interval.map(|(low, high)| format!("{low} to {high}"));
        let rounds = rival.figures.visits.swept().count().to_string();
        [total.median.to_string(), interval.unwrap_or_default(), rounds, case.name(*rival)]
    };
    let best = case.rivals.iter().k_smallest_by_key(SETTINGS_SHOWN, |rival| {
        (rival.series != case.fastest().series, rival.figures.total.median)
    });
    let choice = |Influence { name, best_value, share, cost_of_other }| {
        [name, best_value, format!("{:.0}%", 100.0 * share), format!("{cost_of_other:.2}×")]
    };
    let place = place(results, case);
    [
        Section::of_table(
            &format!("The best settings of {place}"),
            Table::new(["time", "95% interval", "visits", "setting"], best.map(setting)),
        ),
        Section::of_table(
            &format!("What matters to {place}"),
            Table::new(
                ["choice", "best", "spread explained", "best with another value"],
                influences(case).into_iter().map(choice),
            ),
        ),
    ]
}
