//! A chart as data, with no pixels in it.

use super::palette::Look;
use crate::model::cell::Series;
use crate::model::sample::PhaseTimes;
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::model::work::WorkUnit;

pub struct Chart {
    /// This is the file's name, without an extension.
    pub name: String,
    pub title: String,
    /// Its first part says what was timed.
    pub subtitle: Vec<String>,
    /// Whether the page shows it without being asked.
    pub is_prominent: bool,
    /// It shows this problem, on this device unless that is empty.
    pub about: Option<Series>,
    pub panels: Vec<Panel>,
}

impl Chart {
    pub fn shows_cost(&self) -> bool {
        let is_cost = |panel: &Panel| matches!(&panel.plot, Plot::Lines(plot) if matches!(plot.quantity, Quantity::Cost(_)));
        self.panels.first().is_some_and(is_cost)
    }
}

#[derive(Clone)]
pub struct Panel {
    pub title: String,
    pub plot: Plot,
}

#[derive(Clone)]
pub enum Plot {
    Lines(LinePlot),
    /// Each size's phases are shown as shares of its time.
    Stacks(Vec<Stack>),
    Heat(Heat),
    Bars(Bars),
}

#[derive(Clone)]
pub struct LinePlot {
    pub across: Across,
    pub quantity: Quantity,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
}

/// What a panel of lines shows along its bottom.
#[derive(Clone)]
pub enum Across {
    Size,
    /// The text is the axis's label.
    Other(String),
}

/// What a panel of lines shows on its upright axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Time,
    /// This is the time for each of some unit.
    Cost(&'static str),
    Latency,
    TransferRate,
    KernelRate(WorkUnit),
    Power,
    EnergyPerByte,
    Busy,
    DramUse,
    Occupancy,
}

impl Quantity {
    pub fn label(self) -> String {
        let label = match self {
            Self::Time => "time (ms)",
            Self::Cost("byte") => "cost per byte of one buffer (ns)",
            Self::Cost(unit) => return format!("cost per {unit} (ns)"),
            Self::Latency => "latency of a load (ns)",
            Self::TransferRate => "transfer rate (GB/s)",
            Self::KernelRate(WorkUnit::Bytes) => "kernel bandwidth (GB/s)",
            Self::KernelRate(WorkUnit::Flops) => "arithmetic rate (GFLOP/s)",
            Self::KernelRate(unit) => return format!("rate ({})", unit.per_second()),
            Self::Power => "power (W)",
            Self::EnergyPerByte => "energy per byte of one buffer (nJ)",
            Self::Busy => "busy (%)",
            Self::DramUse => "DRAM use (%)",
            Self::Occupancy => "occupancy (%)",
        };
        label.into()
    }

    /// A counter may well be zero, which no logarithmic axis can show.
    pub fn can_be_zero(self) -> bool {
        matches!(self, Self::Busy | Self::DramUse | Self::Occupancy)
    }
}

#[derive(Clone)]
pub struct Line {
    pub label: String,
    pub look: Look,
    pub points: Vec<PlotPoint>,
}

#[derive(Clone, Copy)]
pub struct PlotPoint {
    pub place: Place,
    pub value: f64,
    pub band: Option<(f64, f64)>,
}

/// Where a point lies along the bottom of its panel.
#[derive(Clone, Copy)]
pub enum Place {
    Size(Size),
    Number(f64),
}

/// A labelled stretch of the size axis, with rings on the points that it is about.
#[derive(Clone)]
pub struct Mark {
    pub from: Size,
    pub to: Size,
    pub is_gradual: bool,
    pub label: String,
    pub rings: Vec<PlotPoint>,
}

#[derive(Clone)]
pub struct Stack {
    pub size: Size,
    pub phases: PhaseTimes,
    pub total: Nanos,
}

#[derive(Clone)]
pub struct Heat {
    /// There is no label where the columns are sizes, each of which has its own best.
    pub x_label: Option<String>,
    pub columns: Vec<String>,
    /// Each row has a label, and a value in each column. Larger is better.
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
    /// The note stands after the last stretch.
    pub note: String,
}
