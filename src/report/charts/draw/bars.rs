//! Labelled rows along one axis: stacked bars, and timelines.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::text::Text;
use super::{Area, MARGIN, Spot, Y_AXIS_WIDTH, frame, legend, pixel};
use crate::report::charts::axis::Scale;
use crate::report::charts::model::{Bar, Bars, Panel, Plot};
use crate::report::charts::palette::INK;

/// Fewer rows would be drawn too thick.
const FEWEST_SLOTS: usize = 4;
/// With more, only every so many rows are labelled.
const MOST_LABELS: usize = 24;

/// A chart's panels share their axis of time.
pub fn draw(area: &Area, bars: &Bars, panels: &[Panel], spots: &mut Vec<Spot>) -> Result<()> {
    let all = panels
        .iter()
        .filter_map(
            |panel| if let Plot::Bars(bars) = &panel.plot { Some(&bars.rows) } else { None },
        )
        .flatten();
    let widest = |text: fn(&Bar) -> &String| {
        all.clone().map(|bar| Text::new(text(bar), 14, INK).width()).max().unwrap_or(0)
    };
    let area = legend::draw(
        area,
        &bars.key.iter().map(|(name, look)| (name.as_str(), *look)).collect_vec(),
    )?;
    let width = area.dim_in_pixel().0 as i32;
    let labels = widest(|bar| &bar.label).min(width * 2 / 5);
    let notes = widest(|bar| &bar.note).min(width * 2 / 3 - labels);
    let (_, plot) = area.split_horizontally((labels + 14 - Y_AXIS_WIDTH).max(0));
    let room = f64::from(plot.dim_in_pixel().0 as i32 - Y_AXIS_WIDTH - 2 * MARGIN);
    let x = Scale::from_zero(
        all.clone().map(end).fold(0.0, f64::max) * room
            / (room - f64::from(notes + 14)).max(room / 4.0),
    );
    let slots = bars.rows.len().max(FEWEST_SLOTS);
    let frame = frame(
        &plot,
        (x, Some(bars.x_label)),
        Scale::of_slots(vec![String::new(); slots], 1),
        "",
        false,
    )?;

    for (row, bar) in bars.rows.iter().enumerate() {
        let at = |x: f64, offset: f64| pixel(&area, &frame, (x, (slots - 1 - row) as f64 + offset));
        for (stretch, look) in &bar.stretches {
            let (left, top) = at(stretch.start, 0.36);
            let (right, bottom) = at(stretch.end, -0.36);
            area.draw(&Rectangle::new(
                [(left, top), (right.max(left + 1), bottom)],
                look.colour.filled(),
            ))?;
        }
        let middle = (end(bar) / 2.0, (slots - 1 - row) as f64);
        spots.push(Spot::new(&frame, middle, INK, format!("{}\n{}", bar.label, bar.note)));
        if row.is_multiple_of(bars.rows.len().div_ceil(MOST_LABELS)) {
            let (left, middle) = at(0.0, 0.0);
            let (right, _) = at(end(bar), 0.0);
            Text::new(&bar.label, 14, INK).fitted(labels).draw(
                &area,
                (left - 10, middle),
                HPos::Right,
            )?;
            Text::new(&bar.note, 14, INK).fitted(notes).draw(
                &area,
                (right + 8, middle),
                HPos::Left,
            )?;
        }
    }
    Ok(())
}

fn end(bar: &Bar) -> f64 {
    bar.stretches.iter().map(|(stretch, _)| stretch.end).fold(0.0, f64::max)
}
