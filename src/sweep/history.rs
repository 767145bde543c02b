//! The visits so far, by series and size.

use std::collections::{BTreeMap, HashMap};

use crate::model::cell::{Cell, Series};
use crate::model::units::Bytes;
use crate::model::visit::{Visit, VisitKey};

#[derive(Default)]
pub struct History {
    visits: Vec<Visit>,
    by_series: HashMap<Series, BTreeMap<Bytes, Vec<usize>>>,
    /// For each device and kernel, its failures since it last worked.
    streaks: HashMap<[String; 2], Vec<usize>>,
}

impl History {
    pub fn push(&mut self, visit: Visit) {
        let (Cell { series, size }, index) = (&visit.cell, self.visits.len());
        self.by_series.entry(series.clone()).or_default().entry(*size).or_default().push(index);
        let streak = self.streaks.entry(kernel_on_device(series)).or_default();
        match visit.outcome.as_result() {
            Ok(_) => streak.clear(),
            Err(why) => streak.extend(why.status.is_failure().then_some(index)),
        }
        self.visits.push(visit);
    }

    pub fn of(&self, cell: &Cell) -> impl Iterator<Item = &Visit> + Clone {
        let indices = self.by_series.get(&cell.series).and_then(|sizes| sizes.get(&cell.size));
        indices.into_iter().flatten().map(|&index| &self.visits[index])
    }

    /// The latest visit to each smaller size of the cell's series, ascending in size.
    pub fn below(&self, cell: &Cell) -> impl DoubleEndedIterator<Item = &Visit> + Clone {
        let (sizes, size) = (self.by_series.get(&cell.series), cell.size);
        let smaller = sizes.into_iter().flat_map(move |sizes| sizes.range(..size));
        smaller.filter_map(|(_, indices)| Some(&self.visits[*indices.last()?]))
    }

    /// The failures of the series' kernel on its device since it last worked there.
    pub fn streak(&self, series: &Series) -> Vec<&Visit> {
        let indices = self.streaks.get(&kernel_on_device(series));
        indices.into_iter().flatten().map(|&index| &self.visits[index]).collect()
    }

    /// Whether the cell was skipped or has failed, so that it is visited no more.
    pub fn is_closed(&self, cell: &Cell) -> bool {
        self.of(cell).any(|visit| visit.outcome.as_result().is_err())
    }

    pub fn visit(&self, cell: &Cell, key: VisitKey) -> Option<&Visit> {
        self.of(cell).find(|visit| visit.key() == key)
    }

    pub fn visits(&self) -> &[Visit] {
        &self.visits
    }

    pub fn into_visits(self) -> Vec<Visit> {
        self.visits
    }
}

fn kernel_on_device(series: &Series) -> [String; 2] {
    [series.device.clone(), series.kernel.clone()]
}
