//! A run's visits, gathered into series of cells.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use itertools::Itertools;
use rayon::prelude::*;

use super::figures::Figures;
use crate::model::cell::{Axis, Series};
use crate::model::units::Bytes;
use crate::model::visit::{Status, Unmeasured, Visit};

pub struct Results {
    /// Sweep by sweep, in the config's order.
    pub series: Vec<SeriesResult>,
    /// The devices whose event times are withheld, each with the evidence.
    pub false_events: BTreeMap<String, String>,
}

pub struct SeriesResult {
    pub series: Series,
    pub cells: BTreeMap<Bytes, Result<Figures, Unmeasured>>,
}

impl Results {
    pub fn new(sweeps: &[String], visits: &[Visit]) -> Self {
        let evidence = |visit: &Visit| {
            let evidence = visit.outcome.as_result().ok()?.false_events.clone()?;
            Some((visit.cell.series.device.clone(), evidence))
        };
        let false_events: BTreeMap<_, _> = visits.iter().filter_map(evidence).collect();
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
        series.sort_by_key(|result| sweeps.iter().position(|name| *name == result.series.sweep));
        Self { series, false_events }
    }

    /// The measured series, grouped so that each group is one problem on any of its devices.
    pub fn problems(&self) -> Vec<Vec<&SeriesResult>> {
        let measured = self.series.iter().filter(|result| result.measured().next().is_some());
        group_by(measured, |result| result.series.coordinates(Axis::problem()))
    }

    pub fn unmeasured(&self) -> impl Iterator<Item = (&Series, Bytes, &Unmeasured)> {
        self.series.iter().flat_map(|result| {
            let cells = result.cells.iter();
            cells.filter_map(|(&size, cell)| Some((&result.series, size, cell.as_ref().err()?)))
        })
    }

    pub fn cell_count(&self) -> usize {
        self.series.iter().map(|result| result.cells.len()).sum()
    }

    pub fn has_failures(&self) -> bool {
        self.unmeasured().any(|(_, _, why)| why.status.is_failure())
    }
}

impl SeriesResult {
    /// The cells that have figures, ascending in size.
    pub fn measured(&self) -> impl DoubleEndedIterator<Item = (Bytes, &Figures)> + Clone {
        self.cells.iter().filter_map(|(&size, cell)| Some((size, cell.as_ref().ok()?)))
    }

    pub fn at(&self, size: Bytes) -> Option<&Figures> {
        self.cells.get(&size)?.as_ref().ok()
    }
}

/// One failed visit takes away the figures of all the cell's others.
fn cell_result(visits: &[&Visit], trust_events: bool) -> Result<Figures, Unmeasured> {
    let measurements: Vec<_> = visits
        .iter()
        .map(|visit| visit.outcome.as_result())
        .try_collect()
        .map_err(Unmeasured::clone)?;
    Figures::new(&measurements, trust_events)
        .ok_or_else(|| Status::Error.because("the stored visits hold no samples"))
}

pub fn by_device<'a>(problem: &[&'a SeriesResult]) -> Vec<Vec<&'a SeriesResult>> {
    group_by(problem.iter().copied(), |result| &result.series.device)
}

/// Every size at which one of the series has a figure, ascending.
pub fn sizes_of(series: &[&SeriesResult]) -> Vec<Bytes> {
    let sizes = series.iter().flat_map(|result| result.measured().map(|(size, _)| size));
    sizes.sorted().dedup().collect()
}

/// Groups with equal keys, in the order of their first members. No group is empty.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(item);
    }
    groups
}
