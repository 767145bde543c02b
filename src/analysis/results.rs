//! A run's visits, gathered into series of cells.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

use super::figures::Figures;
use super::noise::NoiseBySize;
use super::visits::{Contest, VisitTime};
use crate::grouping::group_by;
use crate::model::cell::{Axis, Cell, HostArrays, Series, varying};
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::model::visit::{Purpose, Status, Unmeasured, Visit};
use crate::stats;

/// A clock counts as lowered from this share of the highest that the run saw.
const LOWERED_CLOCK: f64 = 0.97;

pub struct Results {
    /// The series come sweep by sweep, in the config's order.
    pub series: Vec<SeriesResult>,
    /// These devices' event times are withheld, each with the evidence.
    pub false_events: BTreeMap<String, String>,
    places: HashMap<Series, usize>,
    /// Each sweep and kernel has the axes that tell its problems apart here.
    telling_axes: HashMap<Series, Vec<Axis>>,
    /// Each rivalry has the choices that its series differ in here, those without a figure included.
    choices: HashMap<Series, Vec<Axis>>,
    has_many_sweeps: bool,
}

pub struct SeriesResult {
    pub series: Series,
    pub cells: BTreeMap<Size, CellResult>,
}

pub struct CellResult {
    /// This is the purpose of its first visit.
    pub purpose: Purpose,
    pub figures: Result<Figures, Unmeasured>,
    /// It has had this many of the sweep's rounds. This is `None` once it gets no more.
    pub rounds: Option<usize>,
    /// Its first visit took this long, building and checking included.
    pub first_took: Nanos,
    false_events: Option<String>,
}

impl CellResult {
    /// One failed visit takes away the figures of all the cell's others, unless a resumed run tried it
    /// again. A skip in a later round takes nothing away.
    pub fn of(visits: &[&Visit]) -> (Cell, Self) {
        let is_replaced =
            |index: usize| index + 1 < visits.len() && visits[index].is_retried_on_resume();
        let visits = (0..visits.len())
            .filter(|&index| !is_replaced(index))
            .map(|index| visits[index])
            .collect_vec();
        let outcomes = || visits.iter().map(|visit| (visit.key(), visit.outcome.as_result()));
        let counted = outcomes().enumerate().filter(|(index, (_, outcome))| {
            *index == 0 || outcome.err().is_none_or(|why| why.status.is_failure())
        });
        let measured: Result<Vec<_>, &Unmeasured> =
            counted.map(|(_, (key, outcome))| Ok((key, outcome?))).collect();
        let figures = measured.map_err(Unmeasured::clone).and_then(|measured| {
            Figures::new(&measured)
                .ok_or_else(|| Status::Error.because("the stored visits hold no samples"))
        });
        let mut swept = outcomes().filter(|((purpose, _), _)| *purpose == Purpose::Sweep);
        let result = Self {
            purpose: visits[0].purpose,
            figures,
            first_took: visits[0].took_ns,
            rounds: swept.try_fold(0, |rounds, (_, outcome)| outcome.ok().map(|_| rounds + 1)),
            false_events: outcomes().find_map(|(_, outcome)| outcome.ok()?.false_events.clone()),
        };
        (visits[0].cell.clone(), result)
    }
}

impl Results {
    pub fn new<'a>(sweeps: &[String], visits: impl IntoIterator<Item = &'a Visit>) -> Self {
        let by_cell = group_by(visits, |visit| &visit.cell);
        Self::of_cells(sweeps, by_cell.par_iter().map(|visits| CellResult::of(visits)).collect())
    }

    pub fn of_cells(sweeps: &[String], mut cells: Vec<(Cell, CellResult)>) -> Self {
        let evidence = |(cell, result): &(Cell, CellResult)| {
            Some((cell.series.device.clone(), result.false_events.clone()?))
        };
        let false_events: BTreeMap<_, _> = cells.iter().filter_map(evidence).collect();
        for (cell, result) in &mut cells {
            let is_trusted = !false_events.contains_key(&cell.series.device);
            result.figures.iter_mut().for_each(|figures| figures.settle_events(is_trusted));
        }
        let gather = |cells: Vec<(Cell, CellResult)>| SeriesResult {
            series: Series::clone(&cells[0].0.series),
            cells: cells.into_iter().map(|(cell, result)| (cell.size, result)).collect(),
        };
        let mut series =
            group_by(cells, |(cell, _)| cell.series.clone()).into_iter().map(gather).collect_vec();
        forget_harmless_limits(&mut series);
        learn_noise(&mut series);
        series.sort_by_key(|result| sweeps.iter().position(|name| *name == result.series.sweep));

        let swept = series.iter().filter(|result| result.is_swept()).map(|result| &result.series);
        let families = group_by(swept.clone(), |series| family(series)).into_iter();
        let rivalries = group_by(swept, |series| series.rivalry()).into_iter();
        Self {
            telling_axes: families
                .map(|all| (family(all[0]), varying(Axis::problem(), all.iter().copied())))
                .collect(),
            choices: rivalries
                .map(|all| (all[0].rivalry(), varying(Axis::choices(), all.iter().copied())))
                .collect(),
            places: series.iter().map(|result| result.series.clone()).zip(0..).collect(),
            has_many_sweeps: sweeps.len() > 1,
            series,
            false_events,
        }
    }

    /// Returns the series that the config asked for.
    pub fn swept(&self) -> impl Iterator<Item = &SeriesResult> + Clone {
        self.series.iter().filter(|result| result.is_swept())
    }

    pub fn of(&self, series: &Series) -> Option<&SeriesResult> {
        self.places.get(series).map(|&place| &self.series[place])
    }

    /// Returns the config's measured series, grouped so that each group is one problem on all its
    /// devices.
    pub fn problems(&self) -> Vec<Vec<&SeriesResult>> {
        let measured = self.swept().filter(|result| result.measured().next().is_some());
        group_by(measured, |result| result.series.problem())
    }

    /// Returns the same series, grouped so that each group is one problem on one device.
    pub fn rivalries(&self) -> Vec<Vec<&SeriesResult>> {
        self.problems().iter().flat_map(|problem| by_device(problem)).collect()
    }

    /// Returns the axes that tell the series from its rivals. A rival that has no figure counts
    /// too, so that a lone survivor keeps its name.
    pub fn choices(&self, series: &Series) -> &[Axis] {
        self.choices.get(&series.rivalry()).map_or(&[], Vec::as_slice)
    }

    /// Returns the series that differ from this one only in keeping their arrays, in any sweep.
    pub fn with_kept_arrays<'a>(
        &'a self,
        series: &'a Series,
    ) -> impl Iterator<Item = &'a SeriesResult> {
        let shared = Axis::all().filter(|axis| ![Axis::Sweep, Axis::HostArrays].contains(axis));
        self.series.iter().filter(move |other| {
            other.series.host_arrays == Some(HostArrays::Kept)
                && shared.clone().all(|axis| other.series.agrees_on(axis, series))
        })
    }

    /// Returns what tells the problem of `series` from the others of its sweep and kernel.
    pub fn variant_label(&self, series: &Series) -> String {
        series.label(self.telling_axes.get(&family(series)).map_or(&[], Vec::as_slice))
    }

    /// The label reads like `convolution, filter=5 row=1024 (buffers)`.
    pub fn problem_label(&self, series: &Series) -> String {
        let sweep =
            if self.has_many_sweeps { format!(" ({})", series.sweep) } else { String::new() };
        let variant = self.variant_label(series);
        format!("{}{}{variant}{sweep}", series.kernel, if variant.is_empty() { "" } else { ", " })
    }

    /// Returns the label of the problems that differ from this one only in `param`.
    pub fn label_without(&self, series: &Series, param: &str) -> String {
        let mut others = series.clone();
        others.params.remove(param);
        self.problem_label(&others)
    }

    pub fn unmeasured(&self) -> impl Iterator<Item = (&Series, Size, &Unmeasured)> {
        self.series.iter().flat_map(|result| {
            let cells = result.cells.iter();
            cells.filter_map(|(&size, cell)| {
                Some((&result.series, size, cell.figures.as_ref().err()?))
            })
        })
    }

    /// Returns the sweep's visits to the cells that have figures.
    pub fn sweep_visits(&self) -> impl Iterator<Item = &VisitTime> + Clone {
        let cells = self.series.iter().flat_map(SeriesResult::measured);
        cells.flat_map(|(_, figures)| figures.visits.swept())
    }

    /// Returns the usual time of the fixed work that was timed all through the run.
    pub fn control_time(&self) -> Option<f64> {
        let readings = self.sweep_visits().filter_map(|visit| visit.conditions);
        stats::median(readings.map(|conditions| conditions.control_ns.as_f64()))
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
        for figures in &mut all {
            figures.throttled.take_if(|clock| clock.mhz > LOWERED_CLOCK * highest);
        }
    }
}

/// Cells of one device and scope are about as noisy as each other, so they learn it together.
fn learn_noise(series: &mut [SeriesResult]) {
    let mut numbers = 0..;
    for alike in group_by(series, |result| (result.series.device.clone(), result.series.scope)) {
        let mut swept = Vec::new();
        let mut added = Vec::new();
        for (rivalry, rivals) in
            group_by(alike, |result| result.series.rivalry()).into_iter().enumerate()
        {
            for (&size, cell) in rivals.into_iter().flat_map(|result| &mut result.cells) {
                let Ok(figures) = &mut cell.figures else { continue };
                if figures.is_swept() {
                    swept.push(((rivalry, size), figures));
                } else {
                    added.push((size, figures));
                }
            }
        }
        let of_times =
            NoiseBySize::learn(swept.iter().filter_map(|((_, size), figures)| {
                Some((*size, figures.visits.scatter()?.variance))
            }));
        let contests = group_by(swept, |(contest, _)| *contest);
        let neighbours = contests.iter().flat_map(|cells| cells.iter().tuple_windows());
        let of_ratios = NoiseBySize::learn(neighbours.filter_map(|(((_, size), a), (_, b))| {
            Some((*size, a.visits.scatter_over(&b.visits)?.variance))
        }));
        for (cells, number) in contests.into_iter().zip(&mut numbers) {
            for ((_, size), figures) in cells {
                figures.visits.contest = Some(Contest { number, noise: of_ratios.at(size) });
                figures.settle_interval(of_times.at(size));
            }
        }
        for (size, figures) in added {
            figures.settle_interval(of_times.at(size));
        }
    }
}

fn family(series: &Series) -> Series {
    series.only([Axis::Sweep, Axis::Kernel])
}

impl SeriesResult {
    /// This is false for a series that only an experiment visited.
    pub fn is_swept(&self) -> bool {
        self.swept().next().is_some()
    }

    /// Returns the cells that the config asked for.
    pub fn swept(&self) -> impl Iterator<Item = (Size, &Result<Figures, Unmeasured>)> {
        let swept = self.cells.iter().filter(|(_, cell)| cell.purpose == Purpose::Sweep);
        swept.map(|(&size, cell)| (size, &cell.figures))
    }

    /// Returns the cells that have figures, ascending in size.
    pub fn measured(&self) -> impl DoubleEndedIterator<Item = (Size, &Figures)> + Clone {
        self.cells.iter().filter_map(|(&size, cell)| Some((size, cell.figures.as_ref().ok()?)))
    }

    /// Returns the nearest figures at or below one size, and at or above another.
    pub fn bracket(&self, below: Size, above: Size) -> Option<[(Size, &Figures); 2]> {
        let lower = self.measured().rfind(|&(size, _)| size <= below)?;
        let upper = self.measured().find(|&(size, _)| size >= above)?;
        Some([lower, upper])
    }

    pub fn at(&self, size: Size) -> Option<&Figures> {
        self.cells.get(&size)?.figures.as_ref().ok()
    }
}

pub fn by_device<'a>(problem: &[&'a SeriesResult]) -> Vec<Vec<&'a SeriesResult>> {
    group_by(problem.iter().copied(), |result| &result.series.device)
}

/// Returns every size of the config at which one of the series has a figure, ascending.
pub fn sizes_of(series: &[&SeriesResult]) -> Vec<Size> {
    let sizes = series.iter().flat_map(|result| {
        result.swept().filter(|(_, figures)| figures.is_ok()).map(|(size, _)| size)
    });
    sizes.sorted().dedup().collect()
}
