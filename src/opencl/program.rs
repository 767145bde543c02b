//! Built programs.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use opencl3::error_codes::{CL_INVALID_KERNEL_NAME, ClError};
use opencl3::kernel::Kernel as ClKernel;
use opencl3::program::Program as ClProgram;
use regex_lite::Regex;

use super::{Context, During, Error, Kernel, Result};
use crate::model::units::Nanos;

/// A program that is built with this option describes its kernels' parameters.
pub const ARGUMENT_INFO: &str = "-cl-kernel-arg-info";

pub struct Program {
    handle: ClProgram,
    context: Arc<Context>,
    pub build_time: Nanos,
    pub(super) log: String,
}

impl Program {
    pub fn build(context: &Arc<Context>, text: &str, options: &str) -> Result<Self> {
        let start = Instant::now();
        let handle = ClProgram::create_from_source(&context.handle, text);
        let built =
            Self::finish(context, handle.during("clCreateProgramWithSource")?, options, start);
        built.map_err(|error| match &error {
            Error::Build(log) => missing_extension(context, text, log).unwrap_or(error),
            _ => error,
        })
    }

    pub fn of_spirv(context: &Arc<Context>, code: &[u8], options: &str) -> Result<Self> {
        let start = Instant::now();
        if !context.device.il_version().is_ok_and(|languages| languages.contains("SPIR-V")) {
            return Err(Error::Lacks("the device takes no SPIR-V (CL_DEVICE_IL_VERSION)".into()));
        }
        let handle = ClProgram::create_from_il(&context.handle, code);
        let handle = handle
            .map_err(|error| Error::Build(format!("{error}: the driver refuses its SPIR-V")))?;
        Self::finish(context, handle, options, start)
    }

    /// # Safety
    /// A driver may trust a binary, which must therefore be one that a driver has made.
    pub unsafe fn of_binary(context: &Arc<Context>, binary: &[u8], options: &str) -> Result<Self> {
        let start = Instant::now();
        let foreign = |error: &dyn Display| {
            Error::Lacks(format!("the binary is not one for this device and driver ({error})"))
        };
        // SAFETY: the device is the context's, and the caller vouches for the binary.
        let handle = unsafe {
            ClProgram::create_from_binary(&context.handle, &[context.device.id()], &[binary])
        };
        let handle = handle.map_err(|error| foreign(&error))?;
        // NVIDIA's driver looks at a binary only when it is built.
        Self::finish(context, handle, options, start).map_err(|error| foreign(&error))
    }

    fn finish(
        context: &Arc<Context>,
        mut handle: ClProgram,
        options: &str,
        start: Instant,
    ) -> Result<Self> {
        let options = match options.strip_prefix(ARGUMENT_INFO) {
            // An older compiler may refuse the option, and cannot describe parameters anyway.
            Some(others) if context.lacks_opencl_1_2 => others.into(),
            Some(_) if context.has_extension("cl_nv_compiler_options") => {
                format!("{options} -cl-nv-verbose")
            }
            _ => options.into(),
        };
        let device = context.device.id();
        let built = handle.build(&[device], &options);
        let build_time = start.elapsed().into();
        let log = handle.get_build_log(device).unwrap_or_default();
        built.map_err(|error| Error::Build(format!("{error}: {}", log.trim())))?;
        Ok(Self { handle, context: context.clone(), build_time, log })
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

/// A build fails for want of an extension if the device lacks it, and the compiler's errors speak of
/// it or of the type that it brings. A mere pragma proves nothing, as it may lie in a dead branch.
fn missing_extension(context: &Context, text: &str, log: &str) -> Option<Error> {
    static PRAGMA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"OPENCL\s+EXTENSION\s+(cl_\w+)\s*:\s*enable").expect("the pattern is valid")
    });
    let error = log.lines().find(|line| line.contains("error"))?;
    let enabled = PRAGMA.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    let is_blamed = |extension: &&str| match *extension {
        "cl_khr_fp16" => error.contains("half") || error.contains("fp16"),
        "cl_khr_fp64" => error.contains("double") || error.contains("fp64"),
        "cl_khr_3d_image_writes" => error.contains("image"),
        _ => {
            log.contains(extension) && (error.contains("undeclared") || error.contains("implicit"))
        }
    };
    let mut blamed = enabled.chain(["cl_khr_fp64"]).filter(is_blamed);
    let lacking = blamed.find(|extension| !context.has_extension(extension))?;
    Some(Error::Lacks(format!(
        "the kernel needs {lacking}, which the device lacks: {}",
        error.trim()
    )))
}
