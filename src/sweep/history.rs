//! The visits so far, by cell.

use std::collections::HashMap;

use crate::model::cell::Cell;
use crate::model::visit::{Visit, VisitKey};

#[derive(Default)]
pub struct History {
    visits: Vec<Visit>,
    by_cell: HashMap<Cell, Vec<usize>>,
}

impl History {
    pub fn push(&mut self, visit: Visit) {
        self.by_cell.entry(visit.cell.clone()).or_default().push(self.visits.len());
        self.visits.push(visit);
    }

    pub fn of(&self, cell: &Cell) -> impl Iterator<Item = &Visit> + Clone {
        self.by_cell.get(cell).into_iter().flatten().map(|&index| &self.visits[index])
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
