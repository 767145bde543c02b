//! A run's visits, gathered into series of cells.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use super::figures::Figures;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Series, varying};
use crate::model::units::Bytes;
use crate::model::visit::{Purpose, Status, Unmeasured, Visit};

/// A clock counts as lowered from this share of the highest that the run saw.
const LOWERED_CLOCK: f64 = 0.97;

pub struct Results {
    /// Sweep by sweep, in the config's order.
    pub series: Vec<SeriesResult>,
    /// The devices whose event times are withheld, each with the evidence.
    pub false_events: BTreeMap<String, String>,
    places: HashMap<Series, usize>,
    /// For each sweep and kernel, the axes that tell its problems apart.
    telling_axes: HashMap<[String; 2], Vec<Axis>>,
    has_many_sweeps: bool,
}

pub struct SeriesResult {
    pub series: Series,
    pub cells: BTreeMap<Bytes, CellResult>,
}

pub struct CellResult {
    /// Of its first visit.
    pub purpose: Purpose,
    pub figures: Result<Figures, Unmeasured>,
}

impl Results {
    pub fn new<'a>(sweeps: &[String], visits: impl IntoIterator<Item = &'a Visit> + Clone) -> Self {
        let evidence = |visit: &Visit| {
            let evidence = visit.outcome.as_result().ok()?.false_events.clone()?;
            Some((visit.cell.series.device.clone(), evidence))
        };
        let false_events: BTreeMap<_, _> =
            visits.clone().into_iter().filter_map(evidence).collect();
        let summarise = |visits: Vec<&Visit>| {
            let series = visits[0].cell.series.clone();
            let trust_events = !false_events.contains_key(&series.device);
            let cells = group_by(visits, |visit| visit.cell.size).into_iter();
            let cells =
                cells.map(|visits| (visits[0].cell.size, cell_result(&visits, trust_events)));
            SeriesResult { series, cells: cells.collect() }
        };
        let mut series: Vec<_> =
            group_by(visits, |visit| &visit.cell.series).into_par_iter().map(summarise).collect();
        forget_harmless_limits(&mut series);
        series.sort_by_key(|result| sweeps.iter().position(|name| *name == result.series.sweep));

        let swept = series.iter().filter(|result| result.is_swept()).map(|result| &result.series);
        let families = group_by(swept, |series| family(series)).into_iter();
        Self {
            telling_axes: families
                .map(|all| (family(all[0]), varying(Axis::problem(), all.iter().copied())))
                .collect(),
            places: series.iter().map(|result| result.series.clone()).zip(0..).collect(),
            has_many_sweeps: sweeps.len() > 1,
            series,
            false_events,
        }
    }

    pub fn of(&self, series: &Series) -> Option<&SeriesResult> {
        self.places.get(series).map(|&place| &self.series[place])
    }

    /// The config's measured series, grouped so that each group is one problem on all its devices.
    pub fn problems(&self) -> Vec<Vec<&SeriesResult>> {
        let measured = self
            .series
            .iter()
            .filter(|result| result.is_swept() && result.measured().next().is_some());
        group_by(measured, |result| result.series.coordinates(Axis::problem()))
    }

    /// What tells the problem of `series` from the others of its sweep and kernel.
    pub fn variant_label(&self, series: &Series) -> String {
        series.label(self.telling_axes.get(&family(series)).map_or(&[], Vec::as_slice))
    }

    /// Such as `buffers: convolution, filter=5 row=1024`.
    pub fn problem_label(&self, series: &Series) -> String {
        let sweep =
            if self.has_many_sweeps { format!("{}: ", series.sweep) } else { String::new() };
        let variant = self.variant_label(series);
        format!("{sweep}{}{}{variant}", series.kernel, if variant.is_empty() { "" } else { ", " })
    }

    /// The label of the problems that differ from this one only in `param`.
    pub fn label_without(&self, series: &Series, param: &str) -> String {
        let mut others = series.clone();
        others.params.remove(param);
        self.problem_label(&others)
    }

    pub fn unmeasured(&self) -> impl Iterator<Item = (&Series, Bytes, &Unmeasured)> {
        self.series.iter().flat_map(|result| {
            let cells = result.cells.iter();
            cells.filter_map(|(&size, cell)| {
                Some((&result.series, size, cell.figures.as_ref().err()?))
            })
        })
    }

    pub fn has_failures(&self) -> bool {
        self.unmeasured().any(|(_, _, why)| why.status.is_failure())
    }
}

/// A GPU can be at a limit and still at its full clock.
fn forget_harmless_limits(series: &mut [SeriesResult]) {
    for on_device in group_by(series, |result| result.series.device.clone()) {
        let mut all = on_device
            .into_iter()
            .flat_map(|result| result.cells.values_mut())
            .filter_map(|cell| cell.figures.as_mut().ok())
            .collect_vec();
        let highest = all.iter().filter_map(|figures| figures.clock_mhz).fold(0.0, f64::max);
        all.iter_mut().for_each(|figures| {
            drop(figures.throttled.take_if(|clock| clock.mhz > LOWERED_CLOCK * highest))
        });
    }
}

fn family(series: &Series) -> [String; 2] {
    [series.sweep.clone(), series.kernel.clone()]
}

impl SeriesResult {
    /// False for a series that only an experiment visited.
    pub fn is_swept(&self) -> bool {
        self.swept().next().is_some()
    }

    /// The cells that the config asked for.
    pub fn swept(&self) -> impl Iterator<Item = (Bytes, &Result<Figures, Unmeasured>)> {
        let swept = self.cells.iter().filter(|(_, cell)| cell.purpose == Purpose::Sweep);
        swept.map(|(&size, cell)| (size, &cell.figures))
    }

    /// The cells that have figures, ascending in size.
    pub fn measured(&self) -> impl DoubleEndedIterator<Item = (Bytes, &Figures)> + Clone {
        self.cells.iter().filter_map(|(&size, cell)| Some((size, cell.figures.as_ref().ok()?)))
    }

    pub fn at(&self, size: Bytes) -> Option<&Figures> {
        self.cells.get(&size)?.figures.as_ref().ok()
    }
}

/// One failed visit takes away the figures of all the cell's others; a skip in a later round does not.
fn cell_result(visits: &[&Visit], trust_events: bool) -> CellResult {
    let is_late_skip = |index: usize, visit: &Visit| {
        index > 0 && visit.outcome.as_result().is_err_and(|why| !why.status.is_failure())
    };
    let counted = visits.iter().enumerate().filter(|(index, visit)| !is_late_skip(*index, visit));
    let measured: Result<Vec<_>, &Unmeasured> =
        counted.map(|(_, visit)| Ok((visit.key(), visit.outcome.as_result()?))).collect();
    let figures = measured.map_err(Unmeasured::clone).and_then(|measured| {
        Figures::new(&measured, trust_events)
            .ok_or_else(|| Status::Error.because("the stored visits hold no samples"))
    });
    CellResult { purpose: visits[0].purpose, figures }
}

pub fn by_device<'a>(problem: &[&'a SeriesResult]) -> Vec<Vec<&'a SeriesResult>> {
    group_by(problem.iter().copied(), |result| &result.series.device)
}

/// Every size of the config at which one of the series has a figure, ascending.
pub fn sizes_of(series: &[&SeriesResult]) -> Vec<Bytes> {
    let sizes = series.iter().flat_map(|result| {
        result.swept().filter(|(_, figures)| figures.is_ok()).map(|(size, _)| size)
    });
    sizes.sorted().dedup().collect()
}
