//! Work groups against sizes. Each size has its own best, or the large sizes would take all the
//! colour.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::text::Text;
use super::{Area, Spot, frame, legend, pixel, size_ticks, slot_width};
use crate::model::units::significant;
use crate::report::charts::axis::Scale;
use crate::report::charts::model::Heat;
use crate::report::charts::palette::{self, FAINT_INK, Look};

/// Beyond these, a cell has no room for its number.
const MOST_LABELLED_ROWS: usize = 20;
const NARROWEST_LABELLED_CELL: i32 = 44;

pub fn draw(area: &Area, heat: &Heat, spots: &mut Vec<Spot>) -> Result<()> {
    let key = [
        (1.0, if heat.x_label.is_some() { "the best" } else { "the best at that size" }),
        (0.75, "75% of it"),
        (0.5, "50%"),
        (0.25, "25%"),
    ];
    let area = legend::draw(
        area,
        &key.map(|(share, label)| (label, Look::swatch(palette::heat(share).0))),
    )?;
    let sizes = Scale::of_slots(heat.columns.clone(), size_ticks(&area));
    let rows = Scale::of_slots(
        heat.rows.iter().map(|(label, _)| label.clone()).collect(),
        MOST_LABELLED_ROWS,
    );
    let frame = frame(&area, (sizes, heat.x_label.as_deref()), rows, "work group (items)", false)?;
    let has_room = heat.rows.len() <= MOST_LABELLED_ROWS
        && slot_width(&frame, heat.columns.len()) >= NARROWEST_LABELLED_CELL;

    for column in 0..heat.columns.len() {
        let values = heat.rows.iter().map(|(_, values)| values[column]);
        let best = match heat.x_label {
            None => values.clone().flatten().fold(0.0, f64::max),
            Some(_) => heat
                .rows
                .iter()
                .flat_map(|(_, values)| values)
                .flatten()
                .copied()
                .fold(0.0, f64::max),
        };
        for (row, value) in values.enumerate() {
            let x = column as f64;
            let y = row as f64;
            let (fill, ink) = value.map_or((WHITE, FAINT_INK), |value| palette::heat(value / best));
            let cell = Rectangle::new([(x - 0.49, y - 0.48), (x + 0.49, y + 0.48)], fill.filled());
            frame.plotting_area().draw(&cell)?;
            if let Some(value) = value.filter(|_| heat.rows.len() <= MOST_LABELLED_ROWS) {
                let text = format!(
                    "{}, work group {}\n{}",
                    heat.columns[column],
                    heat.rows[row].0,
                    significant(value, 4)
                );
                spots.push(Spot::new(&frame, (x, y), fill, text));
            }
            if has_room {
                let number = value.map_or("–".into(), |value| significant(value, 3));
                Text::new(&number, 15, ink).draw(
                    &area,
                    pixel(&area, &frame, (x, y)),
                    HPos::Center,
                )?;
            }
        }
    }
    Ok(())
}
