//! Kernels and their launches.
//!
//! A launch takes its arguments along, so no buffer can be freed between being bound and being used.
//! The kernel remembers what it was last given, so that a repeated launch sets nothing.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use opencl3::error_codes::{
    CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES,
};
use opencl3::kernel::Kernel as ClKernel;
use opencl3::types::cl_mem;

use super::extensions::required;
use super::{
    Buffer, Context, During, Error, Event, ImageSampler, Queue, Result, amd, checked, require,
};
use crate::model::buffer::Memory;
use crate::model::units::Bytes;

pub struct Kernel {
    pub(super) handle: ClKernel,
    pub(super) context: Arc<Context>,
    /// There is one entry for each parameter.
    bound: Vec<Option<Bound>>,
}

/// An argument of a launch.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Buffer(&'a Buffer),
    /// These bytes of the buffer are all that the kernel gets.
    SubBuffer(&'a Buffer, &'a Range<u64>),
    Null,
    Sampler(&'a ImageSampler),
    Scalar(&'a [u8]),
    Local(Bytes),
}

enum Bound {
    Buffer { id: u64 },
    SubBuffer { id: u64, bytes: Range<u64> },
    Null,
    Sampler(usize),
    Scalar(Vec<u8>),
    Local(Bytes),
}

/// The work items of a launch.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    pub global: &'a [u64],
    pub local: Option<&'a [u64]>,
    pub offset: Option<&'a [u64]>,
}

impl<'a> Grid<'a> {
    pub fn new(global: &'a [u64], local: Option<&'a [u64]>) -> Self {
        Self { global, local, offset: None }
    }
}

impl Binding<'_> {
    fn buffer(&self) -> Option<&Buffer> {
        match self {
            Self::Buffer(buffer) | Self::SubBuffer(buffer, _) => Some(buffer),
            _ => None,
        }
    }
}

impl Kernel {
    pub(super) fn new(handle: ClKernel, context: &Arc<Context>) -> Result<Self> {
        let count = handle.num_args().during("clGetKernelInfo")?;
        Ok(Self { handle, context: context.clone(), bound: (0..count).map(|_| None).collect() })
    }

    pub(super) fn parameter_count(&self) -> u32 {
        self.bound.len() as u32
    }

    /// # Safety
    /// The argument must be of the kind that the parameter takes.
    unsafe fn bind(&mut self, index: usize, argument: Binding) -> Result<()> {
        let is_bound = match (&self.bound[index], argument) {
            (Some(Bound::Buffer { id }), Binding::Buffer(buffer)) => *id == buffer.id,
            (Some(Bound::Scalar(old)), Binding::Scalar(new)) => old == new,
            (Some(Bound::Local(old)), Binding::Local(new)) => *old == new,
            (Some(Bound::SubBuffer { id, bytes }), Binding::SubBuffer(buffer, new)) => {
                *id == buffer.id && bytes == new
            }
            (Some(Bound::Null), Binding::Null) => true,
            (Some(Bound::Sampler(old)), Binding::Sampler(new)) => *old == new.handle.addr(),
            _ => false,
        };
        if is_bound {
            return Ok(());
        }
        self.bound[index] = None;
        // SAFETY: the caller vouches for the argument's kind.
        unsafe { self.set(index as u32, argument) }?;
        self.bound[index] = Some(match argument {
            Binding::Buffer(buffer) => Bound::Buffer { id: buffer.id },
            Binding::SubBuffer(buffer, bytes) => {
                Bound::SubBuffer { id: buffer.id, bytes: bytes.clone() }
            }
            Binding::Null => Bound::Null,
            Binding::Sampler(sampler) => Bound::Sampler(sampler.handle.addr()),
            Binding::Scalar(bytes) => Bound::Scalar(bytes.into()),
            Binding::Local(size) => Bound::Local(size),
        });
        Ok(())
    }

    /// # Safety
    /// The argument must be of the kind that the parameter takes.
    unsafe fn set(&self, index: u32, argument: Binding) -> Result<()> {
        let kernel = self.handle.get();
        let by_value = |size: usize, value: *const c_void| {
            // SAFETY: each caller passes `size` readable bytes, which the driver copies, or null.
            unsafe { cl3::kernel::set_kernel_arg(kernel, index, size, value) }
                .during("clSetKernelArg")
        };
        let by_handle = |handle: cl_mem| by_value(size_of::<cl_mem>(), (&raw const handle).cast());
        let (buffer, bytes) = match argument {
            Binding::Null => return by_handle(null_mut()),
            Binding::Sampler(sampler) => return by_handle(sampler.handle),
            Binding::Local(size) => return by_value(size.as_usize(), null()),
            Binding::Scalar(bytes) => return by_value(bytes.len(), bytes.as_ptr().cast()),
            Binding::Buffer(buffer) => (buffer, None),
            Binding::SubBuffer(buffer, bytes) => {
                (buffer, Some(bytes.start as usize..bytes.end as usize))
            }
        };
        let handle = buffer.handle_for_kernels(bytes)?;
        match buffer.memory {
            Memory::Buffer => by_handle(handle),
            Memory::SvmCoarse | Memory::SvmFine => {
                // SAFETY: the address is a live allocation.
                unsafe { cl3::kernel::set_kernel_arg_svm_pointer(kernel, index, handle) }
                    .during("clSetKernelArgSVMPointer")
            }
            Memory::UsmHost | Memory::UsmShared | Memory::UsmDevice => {
                let set = required(self.context.extensions.usm_argument)?;
                // SAFETY: the address is a live allocation.
                let code = unsafe { set(kernel, index, handle) };
                checked(code, "clSetKernelArgMemPointerINTEL")
            }
        }
    }

    /// The error for a failed launch, if the failure was the driver's refusal of the work group.
    fn refusal(&self, code: i32, local: &[u64]) -> Option<Error> {
        // NVIDIA reports a group that needs too many registers as out of resources.
        if ![CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES]
            .contains(&code)
        {
            return None;
        }
        let device = self.context.device.id();
        let required = self.handle.get_compile_work_group_size(device).ok()?;
        if required.iter().all(|&side| side > 0) && required != three_sides(local) {
            return Some(Error::RequiredWorkGroup(required.iter().join("x")));
        }
        // NVIDIA and rusticl run larger groups than they state, so this only explains a refusal.
        let limit = self.handle.get_work_group_size(device).ok()?;
        let asked = local.iter().product();
        if asked <= limit as u64 {
            return None;
        }
        let if_declared = amd::max_required_work_group(&self.context.device);
        if if_declared.is_some_and(|most| asked <= most) && required.contains(&0) {
            return Some(Error::UndeclaredWorkGroup { asked });
        }
        Some(Error::WorkGroup { asked, limit })
    }
}

pub(super) fn three_sides(sides: &[u64]) -> [usize; 3] {
    std::array::from_fn(|axis| sides.get(axis).map_or(1, |&side| side as usize))
}

impl Queue {
    /// Enqueues the kernel. Its buffers must belong to this queue, and not be mapped.
    ///
    /// # Safety
    /// Each argument must be of the kind that its parameter takes. The kernel must stay within its
    /// buffers, and write all of any buffer that nothing else has written before the host reads it.
    pub unsafe fn launch<'a>(
        &self,
        kernel: &mut Kernel,
        arguments: impl ExactSizeIterator<Item = Binding<'a>> + Clone,
        Grid { global, local, offset }: Grid,
    ) -> Result<Event> {
        require(arguments.len() == kernel.bound.len(), "it takes another number of arguments")?;
        require(global.len() <= 3, "a launch has at most 3 dimensions")?;
        for (index, argument) in arguments.clone().enumerate() {
            if let Some(buffer) = argument.buffer() {
                buffer.check_usable_on(self)?;
            }
            // SAFETY: the caller vouches for the argument's kind.
            unsafe { kernel.bind(index, argument) }?;
        }
        let global_sides = three_sides(global);
        let local_sides = local.map(three_sides);
        let offsets = offset.map(three_sides);
        let enqueued = self.enqueue("clEnqueueNDRangeKernel", |library, queue, event| {
            library.clEnqueueNDRangeKernel(
                queue,
                kernel.handle.get(),
                global.len() as u32,
                offsets.as_ref().map_or(null(), |sides| sides.as_ptr()),
                global_sides.as_ptr(),
                local_sides.as_ref().map_or(null(), |sides| sides.as_ptr()),
                0,
                null(),
                event,
            )
        });
        let event = enqueued.map_err(|error| match error {
            Error::Call { code, .. } => {
                kernel.refusal(code, local.unwrap_or_default()).unwrap_or(error)
            }
            _ => error,
        })?;
        for argument in arguments {
            if let Some(buffer) = argument.buffer() {
                buffer.note_command(&event);
                buffer.is_written.store(true, Ordering::SeqCst);
            }
        }
        Ok(event)
    }
}
