//! Fills panels with a run's figures.

use itertools::Itertools;

use super::model::{Heat, Line, Lines, Mark, Panel, Plot, Point, Stack};
use super::palette::Look;
use crate::analysis::figures::Figures;
use crate::analysis::results::{SeriesResult, group_by, sizes_of};
use crate::model::cell::{Axis, Series, varying};
use crate::model::strategy::Strategy;
use crate::model::units::{Bytes, Nanos, Rate};
use crate::report::Report;
use crate::report::words::factor_range;

/// More lines than this go into further panels.
const MOST_LINES: usize = 6;

/// What a line shows against size.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Time,
    Cost,
    Bandwidth,
    Upload,
    Download,
}

impl Quantity {
    fn label(self) -> &'static str {
        match self {
            Self::Time => "time (ms)",
            Self::Cost => "cost per byte of one buffer (ns)",
            Self::Bandwidth => "kernel bandwidth (GB/s)",
            Self::Upload | Self::Download => "transfer rate (GB/s)",
        }
    }

    fn point(self, (size, figures): (Bytes, &Figures)) -> Option<Point> {
        let total = |divisor: f64| {
            let scaled = |time: Nanos| time.as_f64() / divisor;
            let band = figures.total.interval.map(|(low, high)| (scaled(low), scaled(high)));
            Some(Point { size, value: scaled(figures.total.median), band })
        };
        let rate = |rate: Option<Rate>| Some(Point { size, value: rate?.0, band: None });
        match self {
            Self::Time => total(1e6),
            Self::Cost => total(size.as_f64()),
            Self::Bandwidth => rate(figures.kernel_bandwidth()),
            Self::Upload => rate(figures.upload_rate()),
            Self::Download => rate(figures.download_rate()),
        }
    }
}

pub struct Panels<'a> {
    report: &'a Report<'a>,
    /// The values of each choice axis in the whole run, so that a value looks the same everywhere.
    values: Vec<(Axis, Vec<String>)>,
}

impl<'a> Panels<'a> {
    pub fn new(report: &'a Report<'a>) -> Self {
        let values_of = |axis: Axis| {
            let presets = Strategy::presets().into_iter().filter(|_| axis == Axis::Buffer);
            let used = report.results.series.iter().map(|result| result.series.coordinate(axis));
            (axis, presets.map(|preset| preset.name).chain(used).unique().collect())
        };
        Self { report, values: Axis::CHOICES.map(values_of).into() }
    }

    fn look(&self, series: &Series, axis: Axis) -> Look {
        let (value, known) =
            (series.coordinate(axis), self.values.iter().find(|(known, _)| *known == axis));
        Look::of_choice(
            known
                .and_then(|(_, values)| values.iter().position(|known| *known == value))
                .unwrap_or(0),
        )
    }

    /// A line for each value of the first choice that varies, and a panel for each value of the rest.
    pub fn lines(&self, rivals: &[&SeriesResult], quantity: Quantity) -> Vec<Panel> {
        let choices = choices(rivals);
        let (&line_axis, panel_axes) = choices.split_first().unwrap_or((&Axis::Buffer, &[]));
        let line = |result: &&SeriesResult| Line {
            label: result.series.label(&[line_axis]),
            look: self.look(&result.series, line_axis),
            points: result.measured().filter_map(|cell| quantity.point(cell)).collect(),
        };
        let panel = |members: &[&SeriesResult]| {
            let lines =
                members.iter().map(line).filter(|line| !line.points.is_empty()).collect_vec();
            let marks =
                if quantity == Quantity::Cost { self.cliff_marks(members) } else { Vec::new() };
            (!lines.is_empty()).then(|| Panel {
                title: members[0].series.label(panel_axes),
                plot: Plot::Lines(Lines { y_label: quantity.label(), lines, marks }),
            })
        };
        let groups = group_by(rivals.iter().copied(), |result| result.series.label(panel_axes));
        let evenly = |group: &Vec<_>| group.len().div_ceil(group.len().div_ceil(MOST_LINES));
        groups.iter().flat_map(|group| group.chunks(evenly(group))).filter_map(panel).collect()
    }

    fn cliff_marks(&self, members: &[&SeriesResult]) -> Vec<Mark> {
        let cliffs = members.iter().flat_map(|&result| {
            self.report.cliffs(result).into_iter().map(move |cliff| (result, cliff))
        });
        let groups = group_by(cliffs.sorted_by_key(|(_, cliff)| cliff.above), |(_, cliff)| {
            (cliff.below, cliff.above)
        });
        let marks = groups.iter().map(|same| {
            let first = &same[0].1;
            let factors = factor_range(same.iter().map(|(_, cliff)| cliff.factor));
            let doubt = if first.confirmed { "" } else { ", unconfirmed" };
            let points = same.iter().filter_map(|(result, cliff)| {
                Quantity::Cost.point((cliff.above, result.at(cliff.above)?))
            });
            Mark {
                from: first.below,
                to: first.above,
                label: format!("cliff at {}: {factors}{doubt}", first.above),
                rings: points.map(|point| (point.size, point.value)).collect(),
            }
        });
        marks.collect()
    }

    /// A line for each device, which follows whichever of its choices is fastest at each size.
    pub fn fastest_on_each(&self, devices: &[Vec<&SeriesResult>], quantity: Quantity) -> Panel {
        let line = |rivals: &Vec<&SeriesResult>| {
            let device = &rivals[0].series.device;
            let fastest = |size| {
                let all = rivals.iter().filter_map(|rival| rival.at(size));
                quantity.point((size, all.min_by_key(|figures| figures.total.median)?))
            };
            let index = self.report.header.devices.iter().position(|known| known.label == *device);
            Line {
                label: self.report.device_title(device),
                look: Look::of_device(index.unwrap_or(0)),
                points: sizes_of(rivals).into_iter().filter_map(fastest).collect(),
            }
        };
        let lines = devices.iter().map(line).collect();
        Panel {
            title: "the fastest choice on each device".into(),
            plot: Plot::Lines(Lines { y_label: quantity.label(), lines, marks: Vec::new() }),
        }
    }
}

fn choices(rivals: &[&SeriesResult]) -> Vec<Axis> {
    varying(Axis::CHOICES, rivals.iter().map(|result| &result.series))
}

pub fn phases(rivals: &[&SeriesResult]) -> Vec<Panel> {
    let choices = choices(rivals);
    let stack = |(size, figures): (Bytes, &Figures)| Stack {
        size,
        phases: figures.wall,
        total: figures.total.median,
    };
    let panel = |result: &&SeriesResult| Panel {
        title: result.series.label(&choices),
        plot: Plot::Stacks(result.measured().map(stack).collect()),
    };
    rivals.iter().map(panel).collect()
}

/// None unless the work group varies.
pub fn work_groups(rivals: &[&SeriesResult]) -> Vec<Panel> {
    let (group_axis, others): (Vec<_>, Vec<_>) =
        choices(rivals).into_iter().partition(|&axis| axis == Axis::WorkGroup);
    let panel = |members: Vec<&SeriesResult>| {
        let sizes = sizes_of(&members);
        let row = |result: &&SeriesResult| {
            let rates = sizes.iter().map(|&size| Some(result.at(size)?.kernel_bandwidth()?.0));
            (result.series.coordinate(Axis::WorkGroup), rates.collect())
        };
        let rows = members.iter().map(row).collect();
        Panel { title: members[0].series.label(&others), plot: Plot::Heat(Heat { sizes, rows }) }
    };
    let groups = group_by(rivals.iter().copied(), |result| result.series.label(&others));
    groups.into_iter().filter(|_| !group_axis.is_empty()).map(panel).collect()
}
