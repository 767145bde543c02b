//! Kernel definitions, which turn a cell into the parts of a job.

pub mod builtin;
pub mod custom;

use std::sync::Arc;
use std::time::Duration;

use self::builtin::{BuiltIn, Param};
use self::custom::CustomKernel;
use crate::job::Part;
use crate::model::cell::Axis;
use crate::model::units::Bytes;
use crate::model::work::{Character, Items};

/// Every size is a multiple of this, which is the size of a float.
pub const ELEMENT_BYTES: u64 = 4;

/// A kernel that a sweep can name.
#[derive(Clone, Debug, PartialEq)]
pub enum Workload {
    BuiltIn(&'static BuiltIn),
    Custom(Arc<CustomKernel>),
}

/// A part, with what the plan must know of it to make a job.
pub struct Draft {
    pub part: Part,
    /// One pass must read or write this many bytes.
    pub bytes: Bytes,
    /// One pass makes this many floating-point operations.
    pub flops: u64,
    pub items: Option<Items>,
    pub character: Character,
    /// The job can be cut at multiples of this size, if it can be cut at all.
    pub grain: Option<Bytes>,
    /// The kernel is to be calibrated to this duration.
    pub duration: Option<Duration>,
}

/// Why a cell has no job.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfit {
    /// The kernel's `where` drops the cell.
    Excluded,
    /// The cell cannot be measured, for this reason.
    Impossible(String),
    /// The config has a mistake.
    Mistake(String),
}

impl Unfit {
    pub fn unless(is_possible: bool, reason: impl FnOnce() -> String) -> Result<(), Self> {
        if is_possible { Ok(()) } else { Err(Self::Impossible(reason())) }
    }
}

impl Workload {
    pub fn built_in() -> Vec<Self> {
        builtin::KERNELS.map(Self::BuiltIn).into()
    }

    pub fn is_built_in(name: &str) -> bool {
        builtin::KERNELS.iter().any(|kernel| kernel.name.eq_ignore_ascii_case(name))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(kernel) => kernel.name,
            Self::Custom(kernel) => &kernel.name,
        }
    }

    pub fn custom(&self) -> Option<&CustomKernel> {
        match self {
            Self::BuiltIn(_) => None,
            Self::Custom(kernel) => Some(kernel),
        }
    }

    /// Returns the problem that it shares with rival kernels, if it names one.
    pub fn solves(&self) -> Option<&str> {
        self.custom()?.solves.as_deref()
    }

    /// A custom kernel declares no params. It takes whichever its text mentions.
    pub fn params(&self) -> &'static [Param] {
        match self {
            Self::BuiltIn(kernel) => kernel.params,
            Self::Custom(_) => &[],
        }
    }

    /// Whether a sweep may choose this part of its form.
    pub fn lets_choose(&self, axis: Axis) -> bool {
        match self {
            Self::BuiltIn(kernel) => kernel.forms.contains(&axis),
            Self::Custom(kernel) => {
                axis == Axis::Options || (axis == Axis::WorkGroup && kernel.takes_work_group())
            }
        }
    }

    /// Whether a launch changes data that may steer the next launch.
    pub fn changes_its_data(&self) -> bool {
        self.custom().is_some_and(|kernel| kernel.changes_its_data)
    }

    /// Returns all that decides what the kernel computes, beyond the config's text.
    pub fn fingerprint(&self) -> Option<String> {
        match self {
            Self::BuiltIn(kernel) => kernel.text().map(|text| text.to_string()),
            Self::Custom(kernel) => Some(kernel.fingerprint()),
        }
    }
}
