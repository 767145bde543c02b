//! The kernels that clsweep ships. Each has a file here, one in `cl/`, a formula in
//! [`crate::job::formula`], and a row of [`KERNELS`].
//!
//! None of them branches on its data, so none needs its data restored between samples.

mod affine;
mod atomic_rate;
mod convolution;
mod copy;
mod cut;
mod fft;
mod fold;
mod form;
mod gather;
mod pointer_chase;
mod quirks;
mod reduction;
mod saxpy;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, LazyLock};

pub use self::pointer_chase::KERNEL as POINTER_CHASE;
use super::{Draft, ELEMENT_BYTES};
use crate::job::check::Check;
use crate::job::formula::Formula;
use crate::job::inputs::{Contents, Noise};
use crate::job::{Command, Element, Part, Resource};
use crate::model::buffer::Role;
use crate::model::cell::{Axis, Cell, ParamValue};
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::model::work::Character;

pub(super) const KERNELS: [&BuiltIn; 14] = [
    &saxpy::KERNEL,
    &convolution::KERNEL,
    &copy::KERNEL,
    &copy::DRIVER_COPY,
    &reduction::KERNEL,
    &fft::KERNEL,
    &affine::NORMALIZE,
    &gather::KERNEL,
    &affine::FLOPS,
    &gather::EMPTY,
    &POINTER_CHASE,
    &fold::LOCAL,
    &fold::IMAGE,
    &atomic_rate::KERNEL,
];

const ACCESS_SOURCE: &str = include_str!("../../../cl/access.cl");
const USUAL_FORMS: &[Axis] = &[Axis::WorkGroup, Axis::Width];

#[derive(Debug)]
pub struct BuiltIn {
    pub name: &'static str,
    /// Work that the driver does itself has no source.
    source: Option<&'static str>,
    pub(super) params: &'static [Param],
    /// A sweep may choose these of its work group, width, layout and storage.
    pub(super) forms: &'static [Axis],
    /// The error says why the kernel has no such form.
    draft: fn(&Problem) -> Result<Draft, String>,
}

/// No two built-in kernels have the same name.
impl PartialEq for BuiltIn {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl BuiltIn {
    /// All the OpenCL C that the driver is given. Every job shares the one copy.
    pub(super) fn text(&self) -> Option<Arc<str>> {
        static TEXTS: LazyLock<HashMap<&str, Arc<str>>> = LazyLock::new(|| {
            let text = |kernel: &BuiltIn| {
                Some((kernel.name, [ACCESS_SOURCE, kernel.source?].concat().into()))
            };
            KERNELS.into_iter().filter_map(text).collect()
        });
        TEXTS.get(self.name).cloned()
    }
}

#[derive(Debug)]
pub struct Param {
    pub name: &'static str,
    /// Without a default, a cell has the param only if its sweep gives it.
    pub default: Option<&'static str>,
    /// It is given lower-case text.
    pub parse: fn(&str) -> Option<ParamValue>,
    pub valid_values: &'static str,
}

fn whole(text: &str, range: RangeInclusive<u64>) -> Option<u64> {
    text.parse().ok().filter(|number| range.contains(number))
}

fn word(text: &str, words: &[&str]) -> Option<ParamValue> {
    words.contains(&text).then(|| ParamValue::Text(text.into()))
}

/// A cell or a part of one, and what its kernel must know about where it runs.
struct Problem<'a> {
    cell: &'a Cell,
    device: &'a Device,
    /// The address of every buffer is a multiple of this.
    buffer_alignment: Bytes,
    /// A kernel that chooses its own work group gives it at most this many items.
    group_limit: u64,
    /// The part has these of the floats that the cell's size makes.
    window: Range<u64>,
}

impl Problem<'_> {
    fn elements(&self) -> u64 {
        self.window.end - self.window.start
    }

    fn size(&self) -> Bytes {
        Bytes(self.elements() * ELEMENT_BYTES)
    }

    fn param(&self, param: &Param) -> Option<&ParamValue> {
        self.cell.series.params.get(param.name)
    }

    fn number(&self, param: &Param) -> Result<u64, String> {
        let number = self.param(param).and_then(ParamValue::as_f64);
        number.map(|number| number as u64).ok_or_else(|| format!("`{}` is no number", param.name))
    }

    fn is(&self, param: &Param, word: &str) -> bool {
        matches!(self.param(param), Some(ParamValue::Text(text)) if text == word)
    }

    /// Returns a buffer of the part's size.
    fn floats(&self, name: &str, role: Role) -> Resource {
        floats(name, role, self.window.clone())
    }

    fn input_and_output(&self) -> Vec<Resource> {
        vec![self.floats("in", Role::Input), self.floats("out", Role::Output)]
    }
}

/// A buffer that gets positive noise if it is read, and is checked by the formula if it is written.
fn floats(name: &str, role: Role, window: Range<u64>) -> Resource {
    Resource {
        contents: role.is_uploaded().then_some(Contents::Noise(Noise::Positive)),
        check: role.is_downloaded().then_some(Check::BY_FORMULA),
        ..Resource::new(name, role, Element::FLOAT, window)
    }
}

/// The draft can be cut at any page, moves each byte as its role says, and computes nothing.
fn draft(
    resources: Vec<Resource>,
    commands: Vec<Command>,
    formula: Formula,
    character: Character,
) -> Draft {
    let moved =
        |resource: &Resource| Bytes(resource.role.accesses() * resource.interior().len() as u64);
    Draft {
        bytes: resources.iter().map(moved).sum(),
        flops: 0,
        items: None,
        character,
        grain: Some(Bytes::PAGE),
        duration: None,
        part: Part {
            resources,
            fixtures: Vec::new(),
            commands,
            formula: Some(formula),
            depends_on_data: false,
        },
    }
}
