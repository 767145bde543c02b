//! The axes of a sweep, and the cells and series that they span.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::units::Bytes;
pub use super::values::{
    Cache, Cut, Enqueue, HostAllocator, Layout, Scope, Value, Wait, Width, WorkGroup,
};

/// One combination of every axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub series: Series,
    pub size: Bytes,
}

/// The cells that differ only in size. An axis that does not apply is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Series {
    pub sweep: String,
    /// The [`label`](super::device::Device::label) of one of the run's devices.
    pub device: String,
    pub kernel: String,
    pub params: Params,
    pub scope: Scope,
    pub passes: u32,
    pub cache: Option<Cache>,
    pub host_allocator: HostAllocator,
    pub buffer: String,
    pub work_group: WorkGroup,
    pub width: Width,
    pub access_flags: bool,
    pub alignment: Option<Bytes>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub layout: Layout,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Cut,
    /// Worker threads in a pipeline; 0 where there is none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: Wait,
    /// Those params of an own kernel that are choices.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tuning: Params,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub type Params = BTreeMap<String, Value>;

/// Every axis but size. The name is its column in `results.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Axis {
    Sweep,
    Device,
    Kernel,
    Buffer,
    WorkGroup,
    Scope,
    Width,
    AccessFlags,
    Alignment,
    Cache,
    HostAllocator,
    Passes,
    Params,
    Layout,
    Shares,
    Parts,
    Queues,
    Enqueue,
    Stages,
    Wait,
    Tuning,
}

impl Axis {
    /// What a programmer picks on one device. These are ranked against each other.
    pub const CHOICES: [Self; 12] = [
        Self::Buffer,
        Self::Tuning,
        Self::WorkGroup,
        Self::Width,
        Self::AccessFlags,
        Self::Alignment,
        Self::Layout,
        Self::Shares,
        Self::Queues,
        Self::Parts,
        Self::Enqueue,
        Self::Wait,
    ];

    /// What defines the problem. Cells that differ in these are never ranked.
    pub fn problem() -> impl Iterator<Item = Self> {
        let others = |axis: &Self| *axis != Self::Device && !Self::CHOICES.contains(axis);
        Self::VARIANTS.iter().copied().filter(others)
    }
}

impl Series {
    /// The value on one axis as tables spell it; empty where the axis does not apply.
    pub fn coordinate(&self, axis: Axis) -> String {
        let listed = |params: &Params| {
            params.iter().map(|(name, value)| format!("{name}={value}")).join(" ")
        };
        match axis {
            Axis::Sweep => self.sweep.clone(),
            Axis::Device => self.device.clone(),
            Axis::Kernel => self.kernel.clone(),
            Axis::Buffer => self.buffer.clone(),
            Axis::WorkGroup => self.work_group.to_string(),
            Axis::Scope => self.scope.to_string(),
            Axis::Width => self.width.to_string(),
            Axis::AccessFlags => self.access_flags.to_string(),
            Axis::Alignment => self.alignment.iter().map(|bytes| bytes.0).join(""),
            Axis::Cache => self.cache.iter().join(""),
            Axis::HostAllocator => self.host_allocator.to_string(),
            Axis::Passes => self.passes.to_string(),
            Axis::Params => listed(&self.params),
            Axis::Tuning => listed(&self.tuning),
            Axis::Layout => self.layout.to_string(),
            Axis::Shares => self.cut.shares.iter().join(":"),
            Axis::Parts => self.cut.parts.to_string(),
            Axis::Queues => self.cut.queues.to_string(),
            Axis::Enqueue => self.cut.enqueue.iter().join(""),
            Axis::Stages => self.stages.to_string(),
            Axis::Wait => self.wait.to_string(),
        }
    }

    pub fn coordinates(&self, axes: impl IntoIterator<Item = Axis>) -> Vec<String> {
        axes.into_iter().map(|axis| self.coordinate(axis)).collect()
    }

    /// What the series has in common with its rivals: the problem and the device.
    pub fn contest(&self) -> Vec<String> {
        self.coordinates(Axis::problem().chain([Axis::Device]))
    }

    /// The values on `axes` as a phrase, such as `pinned, work_group 64`.
    pub fn label(&self, axes: &[Axis]) -> String {
        let phrase = |&axis: &Axis| match (axis, self.coordinate(axis)) {
            (_, value) if value.is_empty() => None,
            (
                Axis::Sweep
                | Axis::Device
                | Axis::Kernel
                | Axis::Buffer
                | Axis::Params
                | Axis::Tuning,
                value,
            ) => Some(value),
            (Axis::Parts, _)
                if axes.contains(&Axis::Queues) && self.cut.parts == self.cut.queues =>
            {
                None
            }
            (_, value) => Some(format!("{axis} {value}")),
        };
        axes.iter().filter_map(phrase).join(", ")
    }

    /// What tells it from series that differ in `axes`; without any, its kernel.
    pub fn label_or_kernel(&self, axes: &[Axis]) -> String {
        self.label(if axes.is_empty() { &[Axis::Kernel] } else { axes })
    }

    /// What tells it from rivals that differ in `choices`; without any, its strategy.
    pub fn name_among(&self, choices: &[Axis]) -> String {
        match choices {
            [] if self.buffer.is_empty() => "native code".into(),
            [] => self.buffer.clone(),
            _ => self.label(choices),
        }
    }

    /// How many copies of the job are under way: in a pipeline, one for each of its threads.
    pub fn frames(&self) -> u32 {
        if self.stages > 0 { self.stages + 2 } else { 1 }
    }

    pub fn at(&self, size: Bytes) -> Cell {
        Cell { series: self.clone(), size }
    }
}

/// Those of `axes` on which the series take more than one value.
pub fn varying<'a>(
    axes: impl IntoIterator<Item = Axis>,
    series: impl Iterator<Item = &'a Series> + Clone,
) -> Vec<Axis> {
    let varies = |&axis: &Axis| {
        let values = series.clone().map(|one| one.coordinate(axis));
        !values.filter(|value| !value.is_empty()).all_equal()
    };
    axes.into_iter().filter(varies).collect()
}
