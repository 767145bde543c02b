//! Lays a chart's panels out and draws them as SVG.

mod bars;
mod heat;
mod legend;
mod lines;
mod stacks;
mod text;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use serde::Serialize;

use self::text::{Text, font};
use super::axis::Scale;
use super::model::{Chart, Panel, Plot};
use super::palette::{FAINT_INK, GRID, INK};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type PlotFrame<'a, 'b> = ChartContext<'b, SVGBackend<'a>, Cartesian2d<Scale, Scale>>;

const MARGIN: i32 = 20;
const Y_AXIS_WIDTH: i32 = 84;
const HEADING_HEIGHT: u32 = 80;
const PANEL_TITLE_HEIGHT: u32 = 32;
const LONE_PANEL: (u32, u32) = (1160, 600);
const SMALL_PANEL: (u32, u32) = (800, 540);
const PAGE_PANEL: (u32, u32) = (520, 420);
const SIZE_LABEL: &str = "size of each buffer";
/// Pixels that a label such as `128 KiB` needs on the size axis.
const SIZE_TICK_WIDTH: u32 = 80;

#[derive(Serialize)]
pub struct DrawnPanel {
    svg: String,
    spots: Vec<Spot>,
    /// Each line has its label and its colour here. The page hides a line by its colour.
    lines: Vec<(String, String)>,
}

/// A place in the SVG, the colour drawn there, and the exact value that it stands for.
#[derive(Serialize)]
struct Spot((i32, i32), String, String);

impl Spot {
    fn new(frame: &PlotFrame, point: (f64, f64), colour: RGBColor, text: String) -> Self {
        Self(frame.backend_coord(&point), hex(colour), text)
    }
}

pub fn svg(chart: &Chart) -> Result<String> {
    text::register_font();
    let count = chart.panels.len().max(1) as u32;
    let columns = match count {
        1..=3 => count,
        4 => 2,
        _ => 3,
    };
    let rows = count.div_ceil(columns);
    let (width, height) = if count == 1 { LONE_PANEL } else { SMALL_PANEL };

    let mut svg = String::new();
    {
        let size = (columns * width, HEADING_HEIGHT + rows * height);
        let root = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let (heading, body) = root.split_vertically(HEADING_HEIGHT);
        Text::new(&chart.title, 24, INK).draw_fitted(&heading, 28)?;
        Text::new(&chart.subtitle.join("  ·  "), 16, FAINT_INK).draw_fitted(&heading, 60)?;
        for (panel, area) in
            chart.panels.iter().zip(body.split_evenly((rows as usize, columns as usize)))
        {
            draw_panel(&area, panel, chart, &mut Vec::new())?;
        }
        root.present()?;
    }
    Ok(svg)
}

/// Draws one panel by itself, so that the page can give each the width that it has.
pub fn for_page(panel: &Panel, chart: &Chart) -> Result<DrawnPanel> {
    text::register_font();
    let mut svg = String::new();
    let mut spots = Vec::new();
    {
        let root = SVGBackend::with_string(&mut svg, PAGE_PANEL).into_drawing_area();
        draw_panel(&root, panel, chart, &mut spots)?;
        root.present()?;
    }
    let lines = if let Plot::Lines(plot) = &panel.plot { &plot.lines[..] } else { &[] };
    let lines = lines.iter().map(|line| (line.label.clone(), hex(line.look.colour))).collect();
    Ok(DrawnPanel { svg, spots, lines })
}

fn draw_panel(area: &Area, panel: &Panel, chart: &Chart, spots: &mut Vec<Spot>) -> Result<()> {
    let (title, area) =
        area.split_vertically(if panel.title.is_empty() { 0 } else { PANEL_TITLE_HEIGHT });
    Text::new(&panel.title, 19, INK).draw_fitted(&title, 18)?;
    match &panel.plot {
        Plot::Lines(plot) => lines::draw(&area, plot, &chart.panels, spots),
        Plot::Stacks(stacks) => stacks::draw(&area, stacks, spots),
        Plot::Bars(plot) => bars::draw(&area, plot, &chart.panels, spots),
        Plot::Heat(plot) => heat::draw(&area, plot, spots),
    }
}

/// Spells a colour as plotters does in SVG.
fn hex(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02X}{green:02X}{blue:02X}")
}

/// Returns how many labels fit along the size axis of a frame in `area`.
fn size_ticks(area: &Area) -> usize {
    (area.dim_in_pixel().0.saturating_sub(130) / SIZE_TICK_WIDTH).max(2) as usize
}

/// Draws the axes, with sizes along the bottom unless that has a label.
fn frame<'a, 'b>(
    area: &'b Area<'a>,
    (x, x_label): (Scale, Option<&str>),
    y: Scale,
    y_label: &str,
    has_grid: bool,
) -> Result<PlotFrame<'a, 'b>> {
    let mut frame = ChartBuilder::on(area)
        .margin_top(8)
        .margin_left(MARGIN - 6)
        .margin_right(MARGIN + 10)
        .x_label_area_size(54)
        .y_label_area_size(Y_AXIS_WIDTH)
        .build_cartesian_2d(x, y)?;
    let mut mesh = frame.configure_mesh();
    if !has_grid {
        mesh.disable_mesh();
    }
    mesh.bold_line_style(GRID)
        .axis_style(FAINT_INK)
        .label_style(font(15, INK))
        .axis_desc_style(font(16, INK))
        .x_desc(x_label.unwrap_or(SIZE_LABEL))
        .y_desc(y_label)
        .draw()?;
    Ok(frame)
}

/// Returns where a point of the frame lies within `area`.
fn pixel(area: &Area, frame: &PlotFrame, point: (f64, f64)) -> (i32, i32) {
    let (x, y) = frame.backend_coord(&point);
    let (left, top) = area.get_base_pixel();
    (x - left, y - top)
}

/// Returns the width of one slot along the bottom of the frame.
fn slot_width(frame: &PlotFrame, slots: usize) -> i32 {
    frame.plotting_area().dim_in_pixel().0 as i32 / slots.max(1) as i32
}
