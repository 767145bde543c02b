//! A legend below its panel, clear of the data.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::text::Text;
use super::{Area, MARGIN};
use crate::report::charts::palette::{INK, Look};

const ROW_HEIGHT: i32 = 24;
const KEY_WIDTH: i32 = 26;
const GAP: i32 = 22;
/// Room for this many rows is always left, so that neighbouring panels line up.
const FEWEST_ROWS: i32 = 2;

/// Draws the legend at the bottom of `area`, and returns the rest.
pub fn draw<'a>(area: &Area<'a>, entries: &[(&str, Look)]) -> Result<Area<'a>> {
    let (width, height) = area.dim_in_pixel();
    let left = MARGIN + 78;
    let right = width as i32 - MARGIN;
    let mut x = left;
    let mut row = 0;
    let mut place = |&(label, look): &(&str, Look)| {
        let text = Text::new(label, 15, INK).fitted(right - left - KEY_WIDTH);
        if x > left && x + KEY_WIDTH + text.width() > right {
            x = left;
            row += 1;
        }
        let at = (x, row * ROW_HEIGHT + 20);
        x += KEY_WIDTH + text.width() + GAP;
        (text, look, at)
    };
    let placed =
        entries.iter().filter(|(label, _)| !label.is_empty()).map(&mut place).collect_vec();
    let (rest, legend) =
        area.split_vertically(height as i32 - (row + 1).max(FEWEST_ROWS) * ROW_HEIGHT - 12);
    for (text, look, (x, y)) in placed {
        marker(&legend, look, (x + 9, y))?;
        text.draw(&legend, (x + KEY_WIDTH, y), HPos::Left)?;
    }
    Ok(rest)
}

pub fn marker(area: &Area, look: Look, (x, y): (i32, i32)) -> Result<()> {
    let corners = look.marker.iter().map(|(dx, dy)| (x + dx, y + dy)).collect_vec();
    Ok(area.draw(&Polygon::new(corners, look.colour))?)
}
