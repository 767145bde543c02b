//! Text in the embedded font.

use std::sync::Once;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::register_font as register;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Area, MARGIN};

/// The embedded font comes first. A browser without it should use Verdana, which is as wide.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides a font's size by this when it writes SVG.
const SVG_SHRINKAGE: f64 = 1.24;

pub fn register_font() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let registered = register(FAMILY, FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the embedded font is valid");
    });
}

pub fn font(pixels: u32, colour: RGBColor) -> TextStyle<'static> {
    (FAMILY, f64::from(pixels) * SVG_SHRINKAGE).into_font().color(&colour)
}

#[derive(Clone)]
pub struct Text {
    text: String,
    pixels: u32,
    colour: RGBColor,
}

impl Text {
    pub fn new(text: &str, pixels: u32, colour: RGBColor) -> Self {
        // XML has no way to write these.
        let text =
            text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
        Self { text, pixels, colour }
    }

    pub fn width(&self) -> i32 {
        let size = font(self.pixels, self.colour).font.box_size(&self.text);
        size.map_or(0, |(width, _)| width as i32)
    }

    /// Shrunk by up to a quarter, and then cut short, until it is no wider than `width`.
    pub fn fitted(mut self, width: i32) -> Self {
        let smallest = self.pixels * 3 / 4;
        while self.width() > width && self.pixels > smallest {
            self.pixels -= 1;
        }
        while self.width() > width && self.text.chars().count() > 1 {
            let keep = self.text.chars().count() * 19 / 20;
            self.text = self.text.chars().take(keep.saturating_sub(1)).chain(['…']).collect();
        }
        self
    }

    /// Draws it with its middle at the height of `at`.
    pub fn draw(&self, area: &Area, at: (i32, i32), anchor: HPos) -> Result<()> {
        if !self.text.is_empty() {
            let style = font(self.pixels, self.colour).pos(Pos::new(anchor, VPos::Center));
            area.draw_text(&self.text, &style, at)?;
        }
        Ok(())
    }

    /// Draws it as a line across the area.
    pub fn draw_fitted(self, area: &Area, y: i32) -> Result<()> {
        self.fitted(area.dim_in_pixel().0 as i32 - 2 * MARGIN).draw(area, (MARGIN, y), HPos::Left)
    }
}
