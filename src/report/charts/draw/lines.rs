//! Lines against size, with their intervals and their marks.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::text::Text;
use super::{Area, PlotFrame, Spot, frame, legend, pixel, size_ticks};
use crate::model::units::significant;
use crate::report::charts::axis::{Places, Scale};
use crate::report::charts::model::{Across, Line, LinePlot, Mark, Panel, Place, Plot, PlotPoint};
use crate::report::charts::palette::{ALARM, FAINT_INK};
use crate::report::words::join_non_empty;

/// With more points than this, markers would hide the line.
const MOST_MARKERS: usize = 40;
const LABEL_HEIGHT: i32 = 22;
/// Further marks are shaded and ringed, but have no label.
const MOST_LABELS: usize = 5;

/// Panels that show the same quantity share their axes, so that they can be compared by eye.
pub fn draw(area: &Area, plot: &LinePlot, panels: &[Panel], spots: &mut Vec<Spot>) -> Result<()> {
    let peers = panels.iter().filter_map(|panel| match &panel.plot {
        Plot::Lines(other) if other.quantity == plot.quantity => Some(other),
        _ => None,
    });
    let points = peers.clone().flat_map(|peer| &peer.lines).flat_map(|line| &line.points);
    let labels = peers.map(|peer| peer.marks.len().min(MOST_LABELS)).max().unwrap_or(0);

    let entries = plot.lines.iter().map(|line| (line.label.as_str(), line.look)).collect_vec();
    let area = legend::draw(area, &entries)?;
    let places = &Places::new(points.clone().map(|point| point.place));
    let (x, x_label) = match &plot.across {
        Across::Size => places.size_axis(size_ticks(&area)),
        Across::Other(label) => {
            let xs = points.clone().map(|point| places.x(point.place));
            (Scale::of_values(xs, 0.0), Some(label.clone()))
        }
    };
    let values = points.map(|point| point.value);
    let headroom = 0.055 * labels as f64;
    let y = if plot.quantity.can_be_zero() {
        Scale::from_zero(1.05 * values.fold(1.0, f64::max) / (1.0 - headroom))
    } else {
        Scale::of_values(values, headroom)
    };
    let frame = frame(&area, (x, x_label.as_deref()), y, &plot.quantity.label(), true)?;

    plot.marks.iter().try_for_each(|mark| shade(&frame, places, mark))?;
    for line in &plot.lines {
        // Several bands on top of each other cannot be told apart.
        if plot.lines.len() > 1 && line.points.len() <= MOST_MARKERS {
            whiskers(&frame, places, line)?;
        } else {
            band(&frame, places, line)?;
        }
        let points = line.points.iter().step_by(line.points.len().div_ceil(MOST_MARKERS).max(1));
        spots.extend(points.map(|point| {
            Spot::new(
                &frame,
                (places.x(point.place), point.value),
                line.look.colour,
                describe(plot, line, point),
            )
        }));
    }
    plot.lines.iter().try_for_each(|line| trace(&area, &frame, places, line))?;
    for (row, mark) in plot.marks.iter().enumerate() {
        for ring in &mark.rings {
            frame.plotting_area().draw(&Circle::new(
                (places.x(ring.place), ring.value),
                9,
                colour(mark).stroke_width(2),
            ))?;
        }
        if row < MOST_LABELS {
            label(&area, &frame, places, mark, row as i32)?;
        }
    }
    Ok(())
}

fn describe(plot: &LinePlot, line: &Line, point: &PlotPoint) -> String {
    let place = match (point.place, &plot.across) {
        (Place::Size(size), _) => size.to_string(),
        (Place::Number(number), Across::Other(label)) => {
            format!("{label} {}", significant(number, 4))
        }
        (Place::Number(number), Across::Size) => significant(number, 4),
    };
    let interval = point
        .band
        .map(|(low, high)| format!(" ({} to {})", significant(low, 4), significant(high, 4)));
    let name = join_non_empty(&[&line.label, &place], ", ");
    format!(
        "{name}\n{}: {}{}",
        plot.quantity.label(),
        significant(point.value, 4),
        interval.unwrap_or_default()
    )
}

fn whiskers(frame: &PlotFrame, places: &Places, line: &Line) -> Result<()> {
    for point in &line.points {
        let Some((low, high)) = point.band else { continue };
        let whisker = PathElement::new(
            [(places.x(point.place), low), (places.x(point.place), high)],
            line.look.colour.mix(0.6).stroke_width(2),
        );
        frame.plotting_area().draw(&whisker)?;
    }
    Ok(())
}

fn colour(mark: &Mark) -> RGBColor {
    if mark.is_gradual { FAINT_INK } else { ALARM }
}

fn shade(frame: &PlotFrame, places: &Places, mark: &Mark) -> Result<()> {
    let y = frame.y_range();
    let to = places.x(Place::Size(mark.to));
    let canvas = frame.plotting_area();
    canvas.draw(&Rectangle::new(
        [(places.x(Place::Size(mark.from)), y.start), (to, y.end)],
        colour(mark).mix(0.07).filled(),
    ))?;
    Ok(canvas.draw(&PathElement::new(
        [(to, y.start), (to, y.end)],
        colour(mark).mix(if mark.is_gradual { 0.2 } else { 0.7 }),
    ))?)
}

/// The label stands beside its mark, on the side with more room.
fn label(area: &Area, frame: &PlotFrame, places: &Places, mark: &Mark, row: i32) -> Result<()> {
    let x = frame.x_range();
    let y = frame.y_range();
    let [(left, top), (at, _), (right, _)] =
        [x.start, places.x(Place::Size(mark.to)), x.end].map(|x| pixel(area, frame, (x, y.end)));
    let room = (at - left).max(right - at) - 12;
    let mut text = Text::new(&mark.label, 15, colour(mark));
    // In a narrow panel, the place alone is better than small print.
    if text.width() * 4 > room * 5 {
        text = Text::new(mark.label.split(':').next().unwrap_or_default(), 15, colour(mark));
    }
    let text = text.fitted(room);
    let start = if at - left > right - at { at - 6 - text.width() } else { at + 6 };
    let middle = top + 14 + row * LABEL_HEIGHT;
    area.draw(&Rectangle::new(
        [(start - 2, middle - 10), (start + text.width() + 2, middle + 10)],
        WHITE.mix(0.85).filled(),
    ))?;
    text.draw(area, (start + text.width() / 2, middle), HPos::Center)
}

fn band(frame: &PlotFrame, places: &Places, line: &Line) -> Result<()> {
    let bounds = line.points.iter().filter_map(|point| Some((places.x(point.place), point.band?)));
    let lower = thinned(frame, bounds.clone().map(|(size, (low, _))| (size, low)));
    let upper = thinned(frame, bounds.rev().map(|(size, (_, high))| (size, high)));
    let outline = [lower, upper].concat();
    let canvas = frame.plotting_area();
    match outline.len() {
        0 => Ok(()),
        // One size has no area to fill.
        2 => Ok(canvas.draw(&PathElement::new(outline, line.look.colour.mix(0.4).stroke_width(5)))?),
        _ => Ok(canvas.draw(&Polygon::new(outline, line.look.colour.mix(0.12)))?),
    }
}

fn trace(area: &Area, frame: &PlotFrame, places: &Places, line: &Line) -> Result<()> {
    let points =
        thinned(frame, line.points.iter().map(|point| (places.x(point.place), point.value)));
    let path = points.into_iter().map(|point| pixel(area, frame, point)).collect_vec();
    area.draw(&PathElement::new(path.clone(), line.look.colour.stroke_width(2)))?;
    let mut marked = path.iter().step_by(path.len().div_ceil(MOST_MARKERS).max(1));
    marked.try_for_each(|&at| legend::marker(area, line.look, at))
}

/// Keeps the lowest and the highest point in each column of pixels, since no others can be seen.
fn thinned(frame: &PlotFrame, points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let columns = points.enumerate().chunk_by(|(_, point)| frame.backend_coord(point).0);
    let mut kept = Vec::new();
    for (_, column) in &columns {
        let extremes = column.minmax_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)).into_option();
        kept.extend(extremes.into_iter().flat_map(<[_; 2]>::from));
    }
    kept.sort_by_key(|&(index, _)| index);
    kept.into_iter().dedup_by(|a, b| a.0 == b.0).map(|(_, point)| point).collect()
}
