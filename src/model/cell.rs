//! Cells and series: how they are grouped, and how they are named.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use super::axis::{Axis, AxisKind, Series, Setting};
use super::size::Size;
pub use super::values::{
    Cache, Enqueue, HostAllocator, HostArrays, Layout, ParamValue, Params, Scope, Storage, Wait,
    Width, WorkGroup,
};

/// One combination of every axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub series: Arc<Series>,
    pub size: Size,
}

impl Cell {
    /// What the cell has in common with its rivals.
    pub fn contest(&self) -> (Series, Size) {
        (self.series.rivalry(), self.size)
    }
}

impl Series {
    /// Series with the same value here can share a worker process.
    pub fn worker(&self) -> (&str, HostAllocator) {
        (&self.device, self.host_allocator)
    }

    pub fn at(&self, size: impl Into<Size>) -> Cell {
        Cell { series: Arc::new(self.clone()), size: size.into() }
    }

    /// Returns a key to group by: the series with every other axis at its default.
    pub fn only(&self, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut key = Self::default();
        for axis in axes {
            key.set(self.get(axis));
        }
        key
    }

    /// Returns a key that all series of one problem share, on any device.
    pub fn problem(&self) -> Self {
        self.only(Axis::problem())
    }

    /// Returns a key that rivals share: the problem and the device.
    pub fn rivalry(&self) -> Self {
        self.only(Axis::problem().chain([Axis::Device]))
    }

    /// Returns the values on `axes` as a phrase, such as `pinned, work_group 64`.
    pub fn label(&self, axes: &[Axis]) -> String {
        let parts_follow_queues = axes.contains(&Axis::Queues) && self.parts == self.queues;
        let phrase = |&axis: &Axis| match axis {
            _ if !self.has(axis) => None,
            Axis::Parts if parts_follow_queues => None,
            Axis::Sweep | Axis::Device | Axis::Kernel => Some(self.coordinate(axis)),
            Axis::Options if self.options.as_deref() == Some("") => Some("no options".into()),
            Axis::Solves | Axis::Buffer | Axis::Options => Some(self.coordinate(axis)),
            Axis::Params | Axis::Tuning => Some(self.coordinate(axis)),
            _ => Some(format!("{axis} {}", self.coordinate(axis))),
        };
        axes.iter().filter_map(phrase).join(", ")
    }

    /// Names the series among those that differ in `axes`. Without any, it names the kernel.
    pub fn label_or_kernel(&self, axes: &[Axis]) -> String {
        self.label(if axes.is_empty() { &[Axis::Kernel] } else { axes })
    }

    /// Names the series among rivals that differ in `choices`. Without any, it names the strategy.
    pub fn name_among(&self, choices: &[Axis]) -> String {
        if choices.is_empty() {
            return self.buffer.clone().unwrap_or_else(|| "native code".into());
        }
        self.label(choices)
    }

    /// Returns the name that the config knows the kernel by.
    pub fn kernel_name(&self) -> &str {
        self.solver.as_ref().unwrap_or(&self.kernel)
    }

    /// Returns the axis's column in a table, where `kernel` is always the kernel's own name.
    pub fn tabulated(&self, axis: Axis) -> String {
        match axis {
            Axis::Kernel => self.kernel_name().into(),
            Axis::Solves if self.solver.is_some() => self.kernel.clone(),
            _ => self.coordinate(axis),
        }
    }

    /// Whether the job is one piece on one device.
    pub fn is_whole(&self) -> bool {
        self.shares.is_empty() && self.parts == 1
    }
}

/// Returns those of `axes` on which the series take more than one value.
pub fn varying<'a>(
    axes: impl IntoIterator<Item = Axis>,
    series: impl Iterator<Item = &'a Series> + Clone,
) -> Vec<Axis> {
    let varies = |&axis: &Axis| {
        let mut with_value = series.clone().filter(|one| one.has(axis));
        let first = with_value.next();
        first.is_some_and(|first| with_value.any(|other| !other.agrees_on(axis, first)))
    };
    axes.into_iter().filter(varies).collect()
}
