//! Lines and marks from curves and findings, whichever tool measured them.

use super::model::{Across, Line, LinePlot, Mark, Panel, Place, Plot, PlotPoint, Quantity};
use super::palette::Look;
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::CliffShape;
use crate::analysis::curve::{self, Curve};
use crate::analysis::findings::{Findings, Subject};
use crate::model::units::Nanos;
use crate::report::narrative::CliffText;

/// More lines than this go into further panels.
pub const MOST_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum TimeAxis {
    Time,
    Cost,
}

impl TimeAxis {
    pub fn line(self, label: String, look: Look, curve: &Curve) -> Line {
        Line { label, look, points: curve.points.iter().map(|point| self.point(point)).collect() }
    }

    pub fn panel(self, title: String, lines: Vec<Line>, marks: Vec<Mark>) -> Panel {
        let mut points = lines.iter().flat_map(|line| &line.points);
        let unit = match points.next().map(|point| point.place) {
            Some(Place::Size(size)) => size.unit_of_cost(),
            _ => "byte",
        };
        let quantity = match self {
            Self::Time => Quantity::Time,
            Self::Cost => Quantity::Cost(unit),
        };
        Panel {
            title,
            plot: Plot::Lines(LinePlot { across: Across::Size, quantity, lines, marks }),
        }
    }

    fn point(self, point: &curve::Point) -> PlotPoint {
        let divisor = match self {
            Self::Time => 1e6,
            Self::Cost if point.size.is_in_params() => point.work,
            Self::Cost => point.size.as_f64(),
        };
        let scaled = |time: Nanos| time.as_f64() / divisor;
        PlotPoint {
            place: Place::Size(point.size),
            value: scaled(point.total.median),
            band: point.total.interval.map(|(low, high)| (scaled(low), scaled(high))),
        }
    }

    /// Returns one mark for each cliff that shows in any of `members`, in the findings' order.
    pub fn marks(self, findings: &Findings, members: &[&(Subject, Curve)]) -> Vec<Mark> {
        let curve_of = |subject: &Subject| {
            members.iter().find(|(member, _)| member == subject).map(|(_, curve)| curve)
        };
        let here = findings.cliffs_of(members.iter().map(|(subject, _)| subject));
        let mark = |text: CliffText| {
            let (from, to) = text.sizes();
            let place = match text.shape() {
                CliffShape::Step => format!("cliff at {to}"),
                CliffShape::Ramp => format!("ramp up to {to}"),
            };
            let cause = match text.cause() {
                Cause::HostAllocator => " (malloc)",
                Cause::PageFaults => " (page faults)",
                Cause::Driver => " (driver)",
                Cause::Cache => " (cache)",
                Cause::KernelForm => " (kernel form)",
                Cause::Throttling | Cause::Unknown => "",
            };
            let tops = text.0.iter().filter_map(|found| {
                Some(self.point(curve_of(&found.subject)?.at(found.cliff.above)?))
            });
            Mark {
                from,
                to,
                is_gradual: text.shape() == CliffShape::Ramp,
                label: format!("{place}: {}{}{cause}", text.height(), text.doubt()),
                rings: tops.collect(),
            }
        };
        here.into_iter().map(CliffText).map(mark).collect()
    }
}

/// Splits members evenly among as few panels as hold `most` each.
pub fn in_panels<T>(members: &[T], most: usize) -> impl Iterator<Item = &[T]> {
    members.chunks(members.len().div_ceil(members.len().div_ceil(most).max(1)).max(1))
}
