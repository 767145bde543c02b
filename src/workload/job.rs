//! What one part of a cell asks of a device, whatever the strategy.

use std::borrow::Cow;
use std::ops::Range;

use super::Reference;
use super::native::Native;
use super::own::Shaped;
use crate::model::strategy::Role;
use crate::model::units::Bytes;

pub struct Job {
    /// What the strategy allocates and moves.
    pub buffers: Vec<Argument>,
    /// Made once, outside the samples, as a library's plan is.
    pub fixtures: Vec<Fixture>,
    pub command: Command,
    /// Bytes that one pass must read or write.
    pub bytes: Bytes,
    /// Floating-point operations in one pass.
    pub flops: u64,
    /// The multiples of the size at which it can be cut; `None` if it cannot.
    pub grain: Option<Bytes>,
    pub check: Check,
    /// Whether its inputs are as fit to be timed on after any number of launches, and a check.
    pub inputs_last: bool,
    /// The same work for the `host` device.
    pub native: Option<Native>,
}

pub enum Check {
    OnHost(Box<dyn Reference>),
    /// Against files, or what another launch gives.
    Own(Shaped),
}

#[derive(Clone)]
pub struct Argument {
    pub role: Role,
    pub size: Bytes,
    /// Where its first element lies in the uncut job's buffer.
    pub first: usize,
    /// Its elements less any halo, which belongs to a neighbouring part.
    pub own: Range<usize>,
}

impl Argument {
    /// The given elements of the uncut job's buffer.
    pub fn new(role: Role, elements: Range<u64>) -> Self {
        let count = elements.end - elements.start;
        Self {
            role,
            size: Bytes(count * super::ELEMENT_BYTES),
            first: elements.start as usize,
            own: 0..count as usize,
        }
    }
}

pub type Filler = Box<dyn Fn(&mut [f32]) + Send + Sync>;

/// A plain buffer: a table if it has contents, and otherwise room to work in.
pub struct Fixture {
    pub size: Bytes,
    pub contents: Option<Filler>,
}

pub enum Command {
    /// One pass, in order.
    Launches(Vec<Launch>),
    /// The driver's own copy from the first buffer to the second.
    DriverCopy,
}

#[derive(Clone, PartialEq)]
pub struct Launch {
    pub source: Source,
    pub entry: String,
    pub arguments: Vec<Operand>,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
}

#[derive(Clone, PartialEq)]
pub enum Operand {
    Buffer(usize),
    Fixture(usize),
    Scalar(Vec<u8>),
    Local(Bytes),
}

impl Operand {
    pub fn scalar(value: impl bytemuck::Pod) -> Self {
        Self::Scalar(bytemuck::bytes_of(&value).into())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub texts: Vec<Cow<'static, str>>,
    pub options: String,
}

impl Job {
    pub fn launches(&self) -> &[Launch] {
        match &self.command {
            Command::Launches(launches) => launches,
            Command::DriverCopy => &[],
        }
    }

    pub fn buffer_bytes(&self) -> Bytes {
        self.buffers.iter().map(|buffer| buffer.size).sum()
    }

    pub fn fixture_bytes(&self) -> Bytes {
        self.fixtures.iter().map(|fixture| fixture.size).sum()
    }
}
