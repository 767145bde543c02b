//! Built programs, and their kernels.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use opencl3::error_codes::CL_INVALID_KERNEL_NAME;
use opencl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_LOCAL,
    Kernel as ClKernel,
};
use opencl3::program::Program as ClProgram;
use opencl3::types::cl_mem;

use super::extensions::required;
use super::{Buffer, Context, During, Error, Result, checked};
use crate::model::strategy::Memory;
use crate::model::units::{Bytes, Nanos};
use crate::workload::Source;
use crate::workload::own::{Parameter, Space};

pub struct Program {
    handle: ClProgram,
    context: Arc<Context>,
    pub build_time: Nanos,
}

impl Program {
    pub fn build(context: &Arc<Context>, source: &Source) -> Result<Self> {
        let (start, device) = (Instant::now(), context.device.id());
        // As one string: given several, cl3 0.13 takes the first one's length for the next address.
        let mut handle = ClProgram::create_from_source(&context.handle, &source.texts.concat())
            .during("clCreateProgramWithSource")?;
        if let Err(error) = handle.build(&[device], &source.options) {
            let log = handle.get_build_log(device).unwrap_or_default();
            return Err(Error::Build(format!("{error}: {}", log.trim())));
        }
        Ok(Self { handle, context: context.clone(), build_time: start.elapsed().into() })
    }

    pub fn kernel(&self, entry: &str) -> Result<Kernel> {
        let handle = ClKernel::create(&self.handle, entry).or_else(|error| match error.0 {
            CL_INVALID_KERNEL_NAME => Err(Error::Build(format!(
                "its source has no kernel `{entry}`, only: {}",
                self.handle.kernel_names().replace(';', ", ")
            ))),
            code => Err(code).during("clCreateKernel"),
        })?;
        let stated_group_limit = handle
            .get_work_group_size(self.context.device.id())
            .during("clGetKernelWorkGroupInfo")?;
        Ok(Kernel { handle, context: self.context.clone(), stated_group_limit })
    }
}

pub struct Kernel {
    pub(super) handle: ClKernel,
    context: Arc<Context>,
    /// NVIDIA and rusticl run larger groups than they state, so this only explains a refusal.
    pub(super) stated_group_limit: usize,
}

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Buffer(&'a Buffer),
    Scalar(&'a [u8]),
    Local(Bytes),
}

impl Kernel {
    /// `None` for one that the driver does not describe.
    pub fn parameters(&self) -> Result<Vec<Option<Parameter>>> {
        let describe = |index| {
            let space = match self.handle.get_arg_address_qualifier(index).ok()? {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => Space::Global,
                CL_KERNEL_ARG_ADDRESS_CONSTANT => Space::Constant,
                CL_KERNEL_ARG_ADDRESS_LOCAL => Space::Local,
                _ => Space::Private,
            };
            Some(Parameter {
                name: self.handle.get_arg_name(index).ok()?,
                space,
                type_name: self.handle.get_arg_type_name(index).ok()?,
            })
        };
        Ok((0..self.handle.num_args().during("clGetKernelInfo")?).map(describe).collect())
    }

    /// Sets the arguments. The kernel does not keep a buffer alive.
    pub fn bind<'a>(&self, arguments: impl IntoIterator<Item = Binding<'a>>) -> Result<()> {
        (0..).zip(arguments).try_for_each(|(index, argument)| self.set(index, argument))
    }

    fn set(&self, index: u32, argument: Binding) -> Result<()> {
        let kernel = self.handle.get();
        let by_value = |size: usize, value: *const c_void| {
            // SAFETY: each caller passes `size` readable bytes, which the driver copies, or null.
            unsafe { cl3::kernel::set_kernel_arg(kernel, index, size, value) }
                .during("clSetKernelArg")
        };
        match argument {
            Binding::Local(size) => by_value(size.as_usize(), std::ptr::null()),
            Binding::Scalar(bytes) => by_value(bytes.len(), bytes.as_ptr().cast()),
            Binding::Buffer(buffer) => match buffer.memory {
                Memory::Buffer => by_value(size_of::<cl_mem>(), (&raw const buffer.handle).cast()),
                Memory::SvmCoarse | Memory::SvmFine => {
                    // SAFETY: the address is a live allocation of this context.
                    unsafe { cl3::kernel::set_kernel_arg_svm_pointer(kernel, index, buffer.handle) }
                        .during("clSetKernelArgSVMPointer")
                }
                _ => {
                    let set = required(self.context.extensions.usm_argument)?;
                    // SAFETY: as for SVM.
                    checked(
                        unsafe { set(kernel, index, buffer.handle) },
                        "clSetKernelArgMemPointerINTEL",
                    )
                }
            },
        }
    }
}
