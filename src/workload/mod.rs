//! What a kernel is: its buffers, its launch, the work it does and the result it must give.
//! A new kernel is one file here, one in `cl/`, and a row of [`KERNELS`].

mod convolution;
mod copy;
mod data;
mod form;
mod saxpy;
mod verify;

use std::hash::{Hash, Hasher};

use opencl3::memory::CL_MEM_USE_HOST_PTR;

pub use self::data::{Pattern, consume};
pub use self::verify::Reference;
use crate::model::cell::Cell;
use crate::model::device::Device;
use crate::model::strategy::{Role, Strategy};
use crate::model::units::Bytes;

/// Every buffer holds 4-byte elements.
pub const ELEMENT_BYTES: u64 = 4;

const ACCESS_SOURCE: &str = include_str!("../../cl/access.cl");

pub const KERNELS: [&Kernel; 4] =
    [&saxpy::KERNEL, &convolution::KERNEL, &copy::KERNEL, &copy::DRIVER_COPY];

#[derive(Debug)]
pub struct Kernel {
    pub name: &'static str,
    /// `None` for work that the driver does itself, which has no work group or width.
    source: Option<&'static str>,
    pub params: &'static [Param],
    job: fn(&Problem) -> Result<Job, String>,
}

/// A kernel is known by its name.
impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Debug)]
pub struct Param {
    pub name: &'static str,
    pub default: u64,
    pub is_valid: fn(u64) -> bool,
    pub valid_values: &'static str,
}

impl Kernel {
    pub fn named(name: &str) -> Option<&'static Self> {
        KERNELS.into_iter().find(|kernel| kernel.name == name)
    }

    /// All the OpenCL C that the driver is given.
    pub fn source(&self) -> Option<[&'static str; 2]> {
        self.source.map(|own| [ACCESS_SOURCE, own])
    }
}

/// A cell, and what its kernel must know about where it runs.
struct Problem<'a> {
    cell: &'a Cell,
    device: &'a Device,
    /// What the address of every buffer is a multiple of.
    buffer_alignment: Bytes,
}

impl Problem<'_> {
    fn elements(&self) -> u64 {
        self.cell.size.0 / ELEMENT_BYTES
    }

    fn param(&self, param: &Param) -> u64 {
        let given = self.cell.series.params.get(param.name);
        given.copied().unwrap_or(param.default)
    }

    fn buffers<const N: usize>(&self, roles: [Role; N]) -> Vec<Argument> {
        let size = self.cell.size;
        roles.map(|role| Argument { role, size }).into()
    }
}

/// Everything that one cell asks of a device, whatever the strategy.
pub struct Job {
    /// The kernel's first arguments.
    pub buffers: Vec<Argument>,
    pub command: Command,
    /// Bytes that one pass must read or write.
    pub bytes: Bytes,
    /// Floating-point operations in one pass.
    pub flops: u64,
    pub reference: Box<dyn Reference>,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub role: Role,
    pub size: Bytes,
}

pub enum Command {
    Launch(Launch),
    /// `clEnqueueCopyBuffer` from the first buffer to the second.
    DriverCopy,
}

pub struct Launch {
    pub program: Program,
    /// The arguments after the buffers.
    pub scalars: Vec<Vec<u8>>,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub sources: Vec<&'static str>,
    pub entry: &'static str,
    pub options: String,
}

impl Job {
    /// The job of `cell`, or the reason why its kernel has no such form.
    pub fn new(cell: &Cell, device: &Device, strategy: &Strategy) -> Result<Self, String> {
        let name = &cell.series.kernel;
        let kernel = Kernel::named(name).ok_or_else(|| format!("there is no kernel `{name}`"))?;
        let host_alignment = cell.series.alignment;
        let buffer_alignment = host_alignment
            .filter(|_| strategy.sets(CL_MEM_USE_HOST_PTR))
            .map_or(device.buffer_alignment, |host| host.min(device.buffer_alignment));
        (kernel.job)(&Problem { cell, device, buffer_alignment })
    }

    /// The summed size of the buffers whose role passes `filter`.
    pub fn size_of(&self, filter: impl Fn(Role) -> bool) -> Bytes {
        let chosen = self.buffers.iter().filter(|buffer| filter(buffer.role));
        Bytes(chosen.fold(0, |sum, buffer| buffer.size.0.saturating_add(sum)))
    }
}
