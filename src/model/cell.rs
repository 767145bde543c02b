//! The axes of a sweep, and the cells and series that they span.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, VariantArray};

use super::sample::Phase;
use super::units::Bytes;

/// One combination of every axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    pub series: Series,
    pub size: Bytes,
}

/// The cells that differ only in size. An axis that does not apply is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
}

pub type Params = BTreeMap<String, u64>;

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
}

impl Axis {
    /// What a programmer picks on one device. These are ranked against each other.
    pub const CHOICES: [Self; 5] =
        [Self::Buffer, Self::WorkGroup, Self::Width, Self::AccessFlags, Self::Alignment];

    /// What defines the problem. Cells that differ in these are never ranked.
    pub fn problem() -> impl Iterator<Item = Self> {
        let others = |axis: &Self| *axis != Self::Device && !Self::CHOICES.contains(axis);
        Self::VARIANTS.iter().copied().filter(others)
    }
}

impl Series {
    /// The value on one axis as tables spell it; empty where the axis does not apply.
    pub fn coordinate(&self, axis: Axis) -> String {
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
            Axis::Params => self.params.iter().map(|(k, v)| format!("{k}={v}")).join(" "),
        }
    }

    pub fn coordinates(&self, axes: impl IntoIterator<Item = Axis>) -> Vec<String> {
        axes.into_iter().map(|axis| self.coordinate(axis)).collect()
    }

    /// The values on `axes` as a phrase, such as `pinned, work_group 64`.
    pub fn label(&self, axes: &[Axis]) -> String {
        let phrase = |&axis: &Axis| match (axis, self.coordinate(axis)) {
            (_, value) if value.is_empty() => None,
            (Axis::Sweep | Axis::Device | Axis::Kernel | Axis::Buffer | Axis::Params, value) => {
                Some(value)
            }
            (_, value) => Some(format!("{axis} {value}")),
        };
        axes.iter().filter_map(phrase).join(", ")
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

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Full,
    Roundtrip,
    Transfer,
    Kernel,
}

impl Scope {
    pub fn times(self, phase: Phase) -> bool {
        match self {
            Self::Full => true,
            Self::Roundtrip => !matches!(phase, Phase::Alloc | Phase::Release),
            Self::Transfer => matches!(phase, Phase::Upload | Phase::Kernel | Phase::Download),
            Self::Kernel => phase == Phase::Kernel,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    Warm,
    Cold,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum HostAllocator {
    Settled,
    Retain,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub enum WorkGroup {
    Auto,
    Linear(u32),
    Planar(u32, u32),
}

impl WorkGroup {
    /// The local size of a launch; `None` leaves it to the driver.
    pub fn local_size(self) -> Option<Vec<u64>> {
        match self {
            Self::Auto => None,
            Self::Linear(items) => Some(vec![items.into()]),
            Self::Planar(across, down) => Some(vec![across.into(), down.into()]),
        }
    }
}

impl fmt::Display for WorkGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.local_size() {
            None => f.pad("auto"),
            Some(sides) => f.pad(&sides.iter().join("x")),
        }
    }
}

impl FromStr for WorkGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let side = |side: &str| side.trim().parse().ok().filter(|&items: &u32| items > 0);
        match lower.split(['x', '×']).map(side).collect_vec()[..] {
            _ if lower == "auto" => Ok(Self::Auto),
            [Some(items)] => Ok(Self::Linear(items)),
            [Some(across), Some(down)] => Ok(Self::Planar(across, down)),
            _ => Err(format!(
                "`{text}` is not a work group; write \"auto\", a number from 1 up, or \"16x16\""
            )),
        }
    }
}

/// Bytes that a work item moves in one access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub enum Width {
    Auto,
    Fixed(u64),
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Fixed(bytes) => bytes.fmt(f),
        }
    }
}

impl FromStr for Width {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            _ if text.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Ok(Bytes(bytes @ ..=128)) if bytes.is_power_of_two() => Ok(Self::Fixed(bytes)),
            _ => Err(format!(
                "`{text}` is not a width; write \"auto\" or 1, 2, 4, 8, 16, 32, 64 or 128 (bytes)"
            )),
        }
    }
}
