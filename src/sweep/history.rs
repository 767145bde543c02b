//! The visits so far, by series and size.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::model::cell::{Axis, Cell, Series};
use crate::model::size::Size;
use crate::model::visit::{Unmeasured, Visit, VisitKey};

#[derive(Default)]
pub struct History {
    visits: Vec<Visit>,
    by_series: HashMap<Arc<Series>, BTreeMap<Size, Vec<usize>>>,
    by_kernel_on_device: HashMap<Series, BTreeMap<Size, OutcomeCounts>>,
}

#[derive(Clone, Copy, Default)]
pub struct OutcomeCounts {
    pub measured: usize,
    pub failed: usize,
}

impl History {
    pub fn push(&mut self, visit: Visit) {
        let Cell { series, size } = &visit.cell;
        let sizes = self.by_series.entry(series.clone()).or_default();
        sizes.entry(*size).or_default().push(self.visits.len());
        let was_measured = visit.outcome.as_result().is_ok();
        if was_measured || visit.outcome.has_failed() {
            let sizes = self.by_kernel_on_device.entry(kernel_on_device(series)).or_default();
            let counts = sizes.entry(*size).or_default();
            counts.measured += usize::from(was_measured);
            counts.failed += usize::from(!was_measured);
        }
        self.visits.push(visit);
    }

    /// Keeps the visit for the report, and lets its cell be measured as if it had never been made.
    pub fn set_aside(&mut self, visit: Visit) {
        self.visits.push(visit);
    }

    pub fn of(&self, cell: &Cell) -> impl Iterator<Item = &Visit> + Clone {
        let indices = self.by_series.get(&cell.series).and_then(|sizes| sizes.get(&cell.size));
        indices.into_iter().flatten().map(|&index| &self.visits[index])
    }

    pub fn is_new(&self, cell: &Cell) -> bool {
        self.of(cell).next().is_none()
    }

    /// Returns the latest visit to each smaller size of the cell's series, ascending in size.
    pub fn below(&self, cell: &Cell) -> impl DoubleEndedIterator<Item = &Visit> + Clone {
        let size = cell.size;
        let smaller =
            self.by_series.get(&cell.series).into_iter().flat_map(move |sizes| sizes.range(..size));
        smaller.filter_map(|(_, indices)| Some(&self.visits[*indices.last()?]))
    }

    /// Returns how the cell's kernel fared on its device, in any series, at each smaller size that
    /// was tried.
    pub fn kernel_below(&self, cell: &Cell) -> impl Iterator<Item = OutcomeCounts> {
        let size = cell.size;
        let sizes = self.by_kernel_on_device.get(&kernel_on_device(&cell.series));
        sizes.into_iter().flat_map(move |sizes| sizes.range(..size)).map(|(_, counts)| *counts)
    }

    /// Returns why the cell gets no more visits, if it gets none.
    pub fn closed_by(&self, cell: &Cell) -> Option<&Unmeasured> {
        self.of(cell).find_map(|visit| visit.outcome.as_result().err())
    }

    pub fn is_closed(&self, cell: &Cell) -> bool {
        self.closed_by(cell).is_some()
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

fn kernel_on_device(series: &Series) -> Series {
    series.only([Axis::Device, Axis::Kernel, Axis::Solves])
}
