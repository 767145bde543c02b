//! Fills panels with a run's figures.

use std::collections::HashMap;

use itertools::Itertools;

use super::curves::{MOST_LINES, TimeAxis, in_panels};
use super::model::{
    Across, Heat, Line, LinePlot, Mark, Panel, Place, Plot, PlotPoint, Quantity, Stack,
};
use super::palette::Look;
use crate::analysis::caches::Level;
use crate::analysis::curve::Curve;
use crate::analysis::figures::Figures;
use crate::analysis::findings::Subject;
use crate::analysis::ranking::Ranking;
use crate::analysis::results::{SeriesResult, sizes_of};
use crate::grouping::group_by;
use crate::model::cell::{Axis, Series, Setting, varying};
use crate::model::size::Size;
use crate::model::units::Rate;
use crate::opencl::Strategy;
use crate::report::run::RunReport;

/// With more, bars and a heat map's cells would be too narrow to see.
const MOST_COLUMNS: usize = 120;

type Entrant = (Subject, Curve);
/// An entrant with the label and look of its line.
type Member<'a> = (&'a Entrant, &'a Series, String, Look);

pub struct Panels<'a> {
    report: &'a RunReport<'a>,
    /// The values of each choice are numbered over the whole run, so that one looks the same
    /// everywhere.
    values: HashMap<Axis, HashMap<Setting, usize>>,
}

impl<'a> Panels<'a> {
    pub fn new(report: &'a RunReport<'a>) -> Self {
        let values_of = |axis: Axis| {
            let presets = Strategy::presets().into_iter().filter(|_| axis == Axis::Buffer);
            let used = report.results.series.iter().map(|result| result.series.get(axis));
            (
                axis,
                presets
                    .map(|preset| Setting::Buffer(Some(preset.name)))
                    .chain(used)
                    .unique()
                    .zip(0..)
                    .collect(),
            )
        };
        Self { report, values: Axis::choices().map(values_of).collect() }
    }

    pub fn look(&self, series: &Series, axis: Axis) -> Look {
        let index = self.values.get(&axis).and_then(|values| values.get(&series.get(axis)));
        Look::of_choice(index.copied().unwrap_or(0))
    }

    /// Returns the series that compete on one device.
    pub fn rivals(&self, ranking: &Ranking) -> Vec<&'a SeriesResult> {
        ranking
            .entrants
            .iter()
            .filter_map(|(subject, _)| self.report.results.of(subject.series.as_ref()?))
            .collect()
    }

    /// Returns each panel's title and lines. The first choice that varies makes the lines, and the
    /// others make the panels.
    fn layout<'c>(&self, ranking: &'c Ranking) -> Vec<(String, Vec<Member<'c>>)> {
        let entrants = ranking
            .entrants
            .iter()
            .filter_map(|entrant| Some((entrant, entrant.0.series.as_ref()?)));
        let choices = varying(Axis::choices(), entrants.clone().map(|(_, series)| series));
        let (&line_axis, panel_axes) = choices.split_first().unwrap_or((&Axis::Buffer, &[]));
        let line = |&(entrant, series): &(&'c Entrant, &'c Series)| {
            (entrant, series, series.label(&[line_axis]), self.look(series, line_axis))
        };
        let groups = group_by(entrants, |(_, series)| series.only(panel_axes.iter().copied()));
        let panels = groups.iter().flat_map(|group| in_panels(group, MOST_LINES));
        panels
            .map(|members| (members[0].1.label(panel_axes), members.iter().map(line).collect()))
            .collect()
    }

    pub fn times(&self, ranking: &Ranking, time_axis: TimeAxis) -> Vec<Panel> {
        let panels = self.layout(ranking).into_iter().map(|(title, members)| {
            let marks = time_axis
                .marks(&self.report.findings, &members.iter().map(|member| member.0).collect_vec());
            let lines = members
                .into_iter()
                .map(|((_, curve), _, label, look)| time_axis.line(label, look, curve));
            time_axis.panel(title, lines.collect(), marks)
        });
        panels.collect()
    }

    pub fn rates(
        &self,
        ranking: &Ranking,
        quantity: Quantity,
        rate: fn(&Figures) -> Option<Rate>,
    ) -> Vec<Panel> {
        self.values(ranking, quantity, false, &|_, figures| Some(rate(figures)?.0))
    }

    /// Each level that the first series shows is marked where it ends.
    pub fn latencies(&self, ranking: &Ranking) -> Vec<Panel> {
        let mut panels =
            self.values(ranking, Quantity::Latency, false, &|_, figures| figures.latency());
        let levels = self.report.cache_levels(&self.rivals(ranking)[0].series);
        let mark = |level: &Level| Mark {
            from: level.size.into(),
            to: level.size.into(),
            is_gradual: true,
            label: level.to_string(),
            rings: Vec::new(),
        };
        if let Some(Panel { plot: Plot::Lines(plot), .. }) = panels.first_mut() {
            plot.marks = levels.iter().dropping_back(1).map(mark).collect();
        }
        panels
    }

    /// Draws any figure against size, with the cliffs of the times marked or not. Panels without a
    /// value are left out.
    pub fn values(
        &self,
        ranking: &Ranking,
        quantity: Quantity,
        has_marks: bool,
        value: &dyn Fn(Size, &Figures) -> Option<f64>,
    ) -> Vec<Panel> {
        let point = |(size, figures): (Size, &Figures)| {
            Some(PlotPoint { place: Place::Size(size), value: value(size, figures)?, band: None })
        };
        let panels = self.layout(ranking).into_iter().filter_map(|(title, members)| {
            let entrants =
                members.iter().filter(|_| has_marks).map(|member| member.0).collect_vec();
            let marks = TimeAxis::Time
                .marks(&self.report.findings, &entrants)
                .into_iter()
                .map(|mark| Mark { rings: Vec::new(), ..mark })
                .collect();
            let lines = members.into_iter().filter_map(|(_, series, label, look)| {
                let points =
                    self.report.results.of(series)?.measured().filter_map(point).collect_vec();
                (!points.is_empty()).then_some(Line { label, look, points })
            });
            let lines = Some(lines.collect_vec()).filter(|lines| !lines.is_empty())?;
            Some(Panel {
                title,
                plot: Plot::Lines(LinePlot { across: Across::Size, quantity, lines, marks }),
            })
        });
        panels.collect()
    }

    /// Each device gets a line, which follows whichever of its choices is fastest at each size.
    pub fn fastest_on_each(&self, devices: &Ranking, time_axis: TimeAxis) -> Vec<Panel> {
        let line = |(subject, curve): &Entrant| {
            let index =
                self.report.header.devices.iter().position(|known| known.label == subject.name);
            time_axis.line(
                self.report.device_title(&subject.name),
                Look::of_device(index.unwrap_or(0)),
                curve,
            )
        };
        let panel = |members: &[Entrant]| {
            time_axis.panel(
                "the fastest choice on each device".into(),
                members.iter().map(line).collect(),
                Vec::new(),
            )
        };
        in_panels(&devices.entrants, MOST_LINES).map(panel).collect()
    }
}

fn choices(rivals: &[&SeriesResult]) -> Vec<Axis> {
    varying(Axis::choices(), rivals.iter().map(|result| &result.series))
}

/// Keeps every so many of the columns, ending with the last.
fn thinned<T>(columns: Vec<T>) -> Vec<T> {
    let step = columns.len().div_ceil(MOST_COLUMNS).max(1);
    columns.into_iter().rev().step_by(step).rev().collect()
}

pub fn phases(rivals: &[&SeriesResult]) -> Vec<Panel> {
    let choices = choices(rivals);
    let stack = |(size, figures): (Size, &Figures)| {
        figures.is_swept().then_some(Stack {
            size,
            phases: figures.wall,
            total: figures.total.median,
        })
    };
    let panel = |result: &&SeriesResult| Panel {
        title: result.series.label(&choices),
        plot: Plot::Stacks(thinned(result.measured().filter_map(stack).collect())),
    };
    rivals.iter().map(panel).collect()
}

/// There is no panel unless the work group varies.
pub fn work_groups(rivals: &[&SeriesResult]) -> Vec<Panel> {
    let (group_axis, others): (Vec<_>, Vec<_>) =
        choices(rivals).into_iter().partition(|&axis| axis == Axis::WorkGroup);
    let panel = |members: Vec<&SeriesResult>| {
        let sizes = thinned(sizes_of(&members));
        let row = |result: &&SeriesResult| {
            let rates = sizes.iter().map(|&size| Some(result.at(size)?.own_rate()?.0));
            (result.series.coordinate(Axis::WorkGroup), rates.collect())
        };
        let rows = members.iter().map(row).collect();
        Panel {
            title: members[0].series.label(&others),
            plot: Plot::Heat(Heat {
                x_label: None,
                columns: sizes.iter().map(|size| size.abbreviated()).collect(),
                rows,
            }),
        }
    };
    let groups =
        group_by(rivals.iter().copied(), |result| result.series.only(others.iter().copied()));
    groups.into_iter().filter(|_| !group_axis.is_empty()).map(panel).collect()
}
