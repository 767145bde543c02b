//! The form that a built-in kernel takes on a device: its accesses (see `cl/access.cl`) and its
//! launch shape.

use super::{BuiltIn, Problem};
use crate::job::{Call, Element, Launch, Operand, ProgramSource, Scalar};
use crate::model::cell::{Width, WorkGroup};
use crate::model::device::Class;

/// OpenCL C has no longer vector.
const MAX_LANES: u64 = 16;

/// The driver must choose a local size that divides the global one, so a prime global size would
/// force groups of one item. A multiple of this leaves it every usual choice.
const AUTO_GROUP_MULTIPLE: u64 = 256;

/// A virtual machine reports the whole socket's cache, and gets about this much for each core.
const CACHE_PER_CORE: u64 = 16 << 20;

pub(super) struct Form {
    pub scalar: Scalar,
    pub lanes: u64,
    pub vectors: u64,
    pub aligned: bool,
    pub stream: bool,
    /// The kernel is also built with these `-D` definitions.
    pub defines: Vec<(&'static str, u64)>,
}

impl Form {
    /// Returns the form for the cell's width, on elements of this type.
    pub fn new(problem: &Problem, scalar: Scalar) -> Result<Self, String> {
        let element_bytes = scalar.bytes() as u64;
        let (lanes, vectors) = match problem.cell.series.width {
            // An item takes a cache line at a time, and enough of them to bury its own cost.
            Width::Auto if problem.is_tuned_for_cpu() => (MAX_LANES.min(64 / element_bytes), 16),
            // 16 bytes is the widest load that a GPU makes in one instruction.
            Width::Auto => (4, 1),
            Width::Fixed(bytes) if bytes < element_bytes => {
                let kernel = &problem.cell.series.kernel;
                return Err(format!(
                    "width {bytes} is less than one {element_bytes}-byte element of {kernel}"
                ));
            }
            Width::Fixed(bytes) => {
                let span = bytes / element_bytes;
                (span.min(MAX_LANES), span.div_ceil(MAX_LANES))
            }
        };
        Ok(Self {
            scalar,
            lanes,
            vectors,
            aligned: problem.buffer_alignment.0 >= lanes * element_bytes,
            stream: false,
            defines: Vec::new(),
        })
    }

    pub fn of_floats(problem: &Problem) -> Result<Self, String> {
        Self::new(problem, Scalar::Float)
    }

    pub fn access_bytes(&self) -> u64 {
        self.lanes * self.scalar.bytes() as u64
    }

    /// How many elements one work item takes side by side.
    pub fn span(&self) -> u64 {
        self.lanes * self.vectors
    }

    /// Returns a launch over the part's elements, a span to each item.
    pub fn launch_linear(
        &self,
        kernel: &BuiltIn,
        problem: &Problem,
        buffers: usize,
        scalars: &[Operand],
    ) -> Result<Launch, String> {
        let count = problem.size().0 / self.scalar.bytes() as u64;
        problem.linear_group()?;
        Ok(self.launch(
            kernel,
            problem,
            [count.div_ceil(self.span()), 1],
            operands(buffers, count, scalars),
        ))
    }

    /// Returns a launch over a grid of items, rounded up to whole work groups.
    pub fn launch(
        &self,
        kernel: &BuiltIn,
        problem: &Problem,
        [across, down]: [u64; 2],
        operands: Vec<Operand>,
    ) -> Launch {
        let items = across * down;
        let group = problem.cell.series.work_group;
        let global = match group {
            WorkGroup::Auto => vec![items.next_multiple_of(auto_multiple(problem, items))],
            WorkGroup::Linear(size) => vec![items.next_multiple_of(size.into())],
            WorkGroup::Planar(x, y) => {
                vec![across.next_multiple_of(x.into()), down.next_multiple_of(y.into())]
            }
        };
        let mut launch = self.launch_groups(kernel, 1, 1, operands);
        launch.call.global = global;
        launch.call.local = group.local_size();
        launch
    }

    /// Returns a launch of work groups whose size the kernel depends on.
    pub fn launch_groups(
        &self,
        kernel: &BuiltIn,
        groups: u64,
        items: u64,
        operands: Vec<Operand>,
    ) -> Launch {
        Launch {
            program: ProgramSource::of_text(kernel.text().unwrap_or_default(), self.options()),
            entry: kernel.name.into(),
            call: Call {
                operands,
                global: vec![groups * items],
                local: Some(vec![items]),
                offset: None,
            },
            declared_at: None,
        }
    }

    fn options(&self) -> String {
        let access = [
            ("LANES", self.lanes),
            ("VECTORS", self.vectors),
            ("ALIGNED", self.aligned.into()),
            ("STREAM", self.stream.into()),
        ];
        let extension = match self.scalar {
            Scalar::Double => Some(("DOUBLE", 1)),
            Scalar::Half => Some(("HALF", 1)),
            _ => None,
        };
        let defines = access.iter().chain(&extension).chain(&self.defines);
        let numbers: String = defines.map(|(name, value)| format!(" -D{name}={value}")).collect();
        format!("-DELEMENT={}{numbers}", self.scalar)
    }
}

/// Returns the arguments of most kernels: their buffers, a count of elements, and `scalars`.
pub(super) fn operands(buffers: usize, count: u64, scalars: &[Operand]) -> Vec<Operand> {
    (0..buffers)
        .map(Operand::Resource)
        .chain([Operand::value(Element::ULONG, count)])
        .chain(scalars.iter().cloned())
        .collect()
}

/// A CPU gives each group to one core, so there the padding stays a small share of the items, or
/// some cores would get nothing else.
fn auto_multiple(problem: &Problem, items: u64) -> u64 {
    match problem.device.class {
        Class::Cpu => 1 << (items / 16).clamp(1, AUTO_GROUP_MULTIPLE).ilog2(),
        _ => AUTO_GROUP_MULTIPLE,
    }
}

impl Problem<'_> {
    /// Says why the kernel cannot work on this type here, if it cannot.
    pub(super) fn require(&self, scalar: Scalar) -> Result<(), String> {
        let (precision, extension) = match scalar {
            Scalar::Double => ("double", "cl_khr_fp64"),
            Scalar::Half => ("half", "cl_khr_fp16"),
            _ => return Ok(()),
        };
        if self.device.class != Class::Host && !self.device.has_extension(extension) {
            Err(format!("the device has no {precision} precision ({extension})"))
        } else if self.buffer_alignment.0 < scalar.bytes() as u64 {
            Err(format!("{scalar}s need an alignment of {} bytes", scalar.bytes()))
        } else {
            Ok(())
        }
    }

    /// Returns the items in a work group of a 1-D kernel, or `None` for `auto`.
    pub(super) fn linear_group(&self) -> Result<Option<u64>, String> {
        match self.cell.series.work_group {
            WorkGroup::Auto => Ok(None),
            WorkGroup::Linear(items) => Ok(Some(items.into())),
            group => {
                Err(format!("work group {group} is 2-D, and {} is 1-D", self.cell.series.kernel))
            }
        }
    }

    pub(super) fn is_tuned_for_cpu(&self) -> bool {
        self.cell.series.width == Width::Auto && self.device.class == Class::Cpu
    }

    /// Whether to store past the cache, as `memcpy` does once input and output together fill it.
    pub(super) fn should_stream_output(&self) -> bool {
        let within_reach = CACHE_PER_CORE * u64::from(self.device.compute_units);
        self.is_tuned_for_cpu()
            && 2 * self.cell.size.amount >= self.device.global_cache.0.min(within_reach)
    }
}
