//! A chart as data, with no pixels in it.

use super::palette::Look;
use crate::model::sample::PhaseTimes;
use crate::model::units::{Bytes, Nanos};

pub struct Chart {
    /// The file's name, without an extension.
    pub name: String,
    pub title: String,
    pub subtitle: String,
    /// Whether the page shows it without being asked.
    pub is_prominent: bool,
    pub panels: Vec<Panel>,
}

#[derive(Clone)]
pub struct Panel {
    pub title: String,
    pub plot: Plot,
}

#[derive(Clone)]
pub enum Plot {
    Lines(Lines),
    /// Each size's phases, as shares of its time.
    Stacks(Vec<Stack>),
    Heat(Heat),
    Bars(Bars),
}

#[derive(Clone)]
pub struct Lines {
    /// `None` where it is the size.
    pub x_label: Option<String>,
    pub y_label: &'static str,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
}

#[derive(Clone)]
pub struct Line {
    pub label: String,
    pub look: Look,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub value: f64,
    pub band: Option<(f64, f64)>,
}

/// A labelled stretch of the size axis, with rings on the points that it is about.
#[derive(Clone)]
pub struct Mark {
    pub from: Bytes,
    pub to: Bytes,
    pub is_gradual: bool,
    pub label: String,
    pub rings: Vec<(f64, f64)>,
}

#[derive(Clone)]
pub struct Stack {
    pub size: Bytes,
    pub phases: PhaseTimes,
    pub total: Nanos,
}

#[derive(Clone)]
pub struct Heat {
    /// `None` where the columns are sizes, each of which has its own best.
    pub x_label: Option<String>,
    pub columns: Vec<String>,
    /// Each row's label, and its value in each column. Larger is better.
    pub rows: Vec<(String, Vec<Option<f64>>)>,
}

/// Rows of coloured stretches along one axis.
#[derive(Clone)]
pub struct Bars {
    pub x_label: &'static str,
    pub key: Vec<(String, Look)>,
    pub rows: Vec<Bar>,
}

#[derive(Clone)]
pub struct Bar {
    pub label: String,
    pub stretches: Vec<(std::ops::Range<f64>, Look)>,
    /// Stands after the last stretch.
    pub note: String,
}
