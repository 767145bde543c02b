//! What a kernel is: its buffers, its launches, the work it does and the result it must give.
//! A new kernel is one file here, one in `cl/`, and a row of [`KERNELS`].

mod affine;
mod convolution;
mod copy;
mod cut;
mod data;
mod fft;
mod form;
mod gather;
mod job;
mod native;
pub mod own;
mod reduction;
mod saxpy;
mod verify;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

pub use self::affine::{MOST_STEPS, duration};
pub use self::cut::jobs;
pub use self::data::{Pattern, Values, consume};
pub use self::job::{Argument, Check, Command, Fixture, Job, Launch, Operand, Source};
use self::own::OwnKernel;
pub use self::verify::Reference;
use crate::model::cell::{Axis, Cell, Value};
use crate::model::device::Device;
use crate::model::strategy::Role;
use crate::model::units::Bytes;

/// Every buffer holds 4-byte elements, or pairs of them.
pub const ELEMENT_BYTES: u64 = 4;

const ACCESS_SOURCE: &str = include_str!("../../cl/access.cl");

const KERNELS: [&BuiltIn; 10] = [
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
];

#[derive(Clone, Debug, PartialEq)]
pub enum Kernel {
    BuiltIn(&'static BuiltIn),
    Own(Arc<OwnKernel>),
}

#[derive(Debug)]
pub struct BuiltIn {
    name: &'static str,
    /// `None` for work that the driver does itself.
    source: Option<&'static str>,
    params: &'static [Param],
    /// Those of work group, width and layout that it lets a sweep choose.
    forms: &'static [Axis],
    job: fn(&Problem) -> Result<Job, String>,
}

const USUAL_FORMS: &[Axis] = &[Axis::WorkGroup, Axis::Width];

/// A built-in kernel is known by its name.
impl PartialEq for BuiltIn {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Debug)]
pub struct Param {
    pub name: &'static str,
    /// Without one, a cell has the param only if its sweep gives it.
    pub default: Option<&'static str>,
    /// From lower-case text.
    pub parse: fn(&str) -> Option<Value>,
    pub valid_values: &'static str,
}

fn whole(text: &str, range: RangeInclusive<u64>) -> Option<u64> {
    text.parse().ok().filter(|number| range.contains(number))
}

fn word(text: &str, words: &[&str]) -> Option<Value> {
    words.contains(&text).then(|| Value::Text(text.into()))
}

impl Kernel {
    pub fn built_in() -> Vec<Self> {
        KERNELS.map(Self::BuiltIn).into()
    }

    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(kernel) => kernel.name,
            Self::Own(kernel) => &kernel.name,
        }
    }

    pub fn own(&self) -> Option<&Arc<OwnKernel>> {
        if let Self::Own(kernel) = self { Some(kernel) } else { None }
    }

    /// An own kernel has none of this kind: it takes whichever its text mentions.
    pub fn params(&self) -> &'static [Param] {
        if let Self::BuiltIn(kernel) = self { kernel.params } else { &[] }
    }

    pub fn lets_choose(&self, axis: Axis) -> bool {
        match self {
            Self::BuiltIn(kernel) => kernel.forms.contains(&axis),
            Self::Own(kernel) => axis == Axis::WorkGroup && kernel.takes_work_group(),
        }
    }

    /// All that decides what it computes, beyond the config's own text.
    pub fn fingerprint(&self) -> Option<String> {
        match self {
            Self::BuiltIn(kernel) => Some(kernel.source()?.concat()),
            Self::Own(kernel) => Some(kernel.fingerprint()),
        }
    }
}

impl BuiltIn {
    /// All the OpenCL C that the driver is given.
    fn source(&self) -> Option<[&'static str; 2]> {
        self.source.map(|own| [ACCESS_SOURCE, own])
    }
}

/// A cell or a part of one, and what its kernel must know about where it runs.
struct Problem<'a> {
    cell: &'a Cell,
    device: &'a Device,
    /// What the address of every buffer is a multiple of.
    buffer_alignment: Bytes,
    /// This part's share of the elements that the cell's size makes.
    window: Range<u64>,
    /// For a kernel that is calibrated to a duration.
    steps: u32,
}

impl Problem<'_> {
    fn elements(&self) -> u64 {
        self.window.end - self.window.start
    }

    /// The bytes of as many buffers as `count`.
    fn bytes(&self, count: u64) -> Bytes {
        Bytes(count * self.elements() * ELEMENT_BYTES)
    }

    fn param(&self, param: &Param) -> Option<&Value> {
        self.cell.series.params.get(param.name)
    }

    fn number(&self, param: &Param) -> Option<u64> {
        Some(self.param(param)?.as_f64()? as u64)
    }

    fn is(&self, param: &Param, word: &str) -> bool {
        matches!(self.param(param), Some(Value::Text(text)) if text == word)
    }

    /// A job with a buffer of the part's size for each role, which can be cut at any page, moves
    /// each byte as its role says, and computes nothing.
    fn job<const N: usize>(
        &self,
        roles: [Role; N],
        command: Command,
        reference: impl Reference + 'static,
    ) -> Job {
        let accesses = roles
            .iter()
            .map(|role| u64::from(role.is_uploaded()) + u64::from(role.is_downloaded()));
        Job {
            buffers: roles.map(|role| Argument::new(role, self.window.clone())).into(),
            fixtures: Vec::new(),
            command,
            bytes: self.bytes(accesses.sum()),
            flops: 0,
            grain: Some(Bytes::PAGE),
            check: Check::OnHost(Box::new(reference)),
            inputs_last: true,
            native: None,
        }
    }
}
