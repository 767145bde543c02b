//! Built programs.

use std::sync::Arc;
use std::time::Instant;

use opencl3::error_codes::{CL_INVALID_KERNEL_NAME, ClError};
use opencl3::kernel::Kernel as ClKernel;
use opencl3::program::Program as ClProgram;

use super::{Context, During, Error, Kernel, Result};
use crate::model::units::Nanos;

/// A program that is built with this option describes its kernels' parameters.
pub const ARGUMENT_INFO: &str = "-cl-kernel-arg-info";

pub struct Program {
    handle: ClProgram,
    context: Arc<Context>,
    pub build_time: Nanos,
}

impl Program {
    pub fn build(context: &Arc<Context>, text: &str, options: &str) -> Result<Self> {
        // An older compiler may refuse the option, and cannot describe parameters anyway.
        let without_info = options.strip_prefix(ARGUMENT_INFO).filter(|_| context.lacks_opencl_1_2);
        let options = without_info.unwrap_or(options);
        let start = Instant::now();
        let device = context.device.id();
        let mut handle = ClProgram::create_from_source(&context.handle, text)
            .during("clCreateProgramWithSource")?;
        if let Err(error) = handle.build(&[device], options) {
            let log = handle.get_build_log(device).unwrap_or_default();
            return Err(Error::Build(format!("{error}: {}", log.trim())));
        }
        Ok(Self { handle, context: context.clone(), build_time: start.elapsed().into() })
    }

    pub fn kernel(&self, entry: &str) -> Result<Kernel> {
        let created = ClKernel::create(&self.handle, entry);
        if let Err(ClError(CL_INVALID_KERNEL_NAME)) = created {
            let others = self.handle.kernel_names().replace(';', ", ");
            return Err(Error::Build(format!(
                "its source has no kernel `{entry}`, only: {others}"
            )));
        }
        Kernel::new(created.during("clCreateKernel")?, &self.context)
    }
}
