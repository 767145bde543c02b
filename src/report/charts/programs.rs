//! The charts of `trace` and `try`.

use itertools::Itertools;
use strum::VariantArray;

use super::catalog::paged;
use super::model::{Bar, Chart};
use super::palette::Look;
use super::studies::panels_of;
use crate::model::units::Nanos;
use crate::trace::coverage::{Breakdown, Share};

/// The timeline has this many columns, and shows a share in those where it has this much.
const COLUMNS: usize = 400;
const LEAST_SHOWN: f64 = 0.02;

/// One bar of a chart of times.
pub struct TimeBar {
    pub label: String,
    pub time: Nanos,
    pub note: String,
}

pub fn of_times(
    name: &str,
    title: String,
    subtitle: &str,
    bars: impl Iterator<Item = TimeBar>,
) -> Vec<Chart> {
    let bar = |TimeBar { label, time, note }| Bar {
        label,
        stretches: vec![(0.0..time.as_millis(), Look::of_choice(0))],
        note,
    };
    let panels = panels_of(bars.map(bar).collect(), "time (ms)", Vec::new());
    paged(&[name], title, vec![subtitle.into()], true, &panels)
}

pub fn timeline(program: &str, breakdown: &Breakdown, wall: Nanos) -> Vec<Chart> {
    let width = wall.as_millis() / COLUMNS as f64;
    let row = |(index, &share): (usize, &Share)| {
        let shown = breakdown
            .course(share, COLUMNS)
            .enumerate()
            .filter(|&(_, fraction)| fraction >= LEAST_SHOWN);
        let stretches = shown
            .map(|(column, fraction)| column as f64 * width..(column as f64 + fraction) * width);
        let joined = stretches.coalesce(|a, b| {
            if b.start - a.end < LEAST_SHOWN * width { Ok(a.start..b.end) } else { Err((a, b)) }
        });
        Bar {
            label: format!("{share}: {:.0}%", 100.0 * breakdown.fraction(share)),
            stretches: joined.map(|stretch| (stretch, Look::of_choice(index))).collect(),
            note: String::new(),
        }
    };
    let rows = Share::VARIANTS.iter().enumerate().map(row).collect();
    let panels = panels_of(rows, "time since the program started (ms)", Vec::new());
    paged(
        &["timeline"],
        format!("{program}: where the wall time went"),
        vec!["Each moment counts for one row".into()],
        true,
        &panels,
    )
}
