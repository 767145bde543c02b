//! An open device, and the kernels built for it.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use opencl3::context::Context as ClContext;
use opencl3::device::Device as ClDevice;
use opencl3::kernel::Kernel as ClKernel;
use opencl3::program::Program as ClProgram;
use opencl3::types::{cl_context, cl_int, cl_mem};

use super::{Buffer, During, Error, Queue, Result, discovery};
use crate::model::device::Device;
use crate::model::units::Nanos;
use crate::workload::Program;

pub(super) type CreateBufferNv =
    unsafe extern "system" fn(cl_context, u64, u64, usize, *mut c_void, *mut cl_int) -> cl_mem;

pub struct Context {
    pub(super) handle: ClContext,
    pub(super) create_buffer_nv: Option<CreateBufferNv>,
    device: ClDevice,
    pub queue: Arc<Queue>,
    pub platform_time: Nanos,
    pub creation_time: Nanos,
}

impl Context {
    pub fn open(wanted: &Device) -> Result<Self> {
        let start = Instant::now();
        let (platform, device) = discovery::find(wanted)?;
        let loaded = Instant::now();
        let handle = ClContext::from_device(&device).during("clCreateContext")?;
        let queue = Arc::new(Queue::new(&handle, &device)?);
        let creation_time = loaded.elapsed().into();

        let library = cl3::load_library().as_ref().ok();
        let address = library.and_then(|library| {
            library.clGetExtensionFunctionAddressForPlatform(
                platform.id(),
                c"clCreateBufferNV".as_ptr(),
            )
        });
        let create_buffer_nv = address.filter(|address| !address.is_null()).map(|address| {
            // SAFETY: this is the signature that cl_nv_create_buffer gives the function.
            unsafe { std::mem::transmute::<*mut c_void, CreateBufferNv>(address) }
        });
        Ok(Self {
            handle,
            create_buffer_nv,
            device,
            queue,
            platform_time: (loaded - start).into(),
            creation_time,
        })
    }

    pub fn build(&self, source: &Program) -> Result<Kernel> {
        let start = Instant::now();
        // As one string: given several, cl3 0.13 takes the first one's length for the next address.
        let mut program = ClProgram::create_from_source(&self.handle, &source.sources.concat())
            .during("clCreateProgramWithSource")?;
        if let Err(error) = program.build(&[self.device.id()], &source.options) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(Error::Build(format!("{error}: {}", log.trim())));
        }
        let handle = ClKernel::create(&program, source.entry).during("clCreateKernel")?;
        let build_time = start.elapsed().into();
        let stated_group_limit =
            handle.get_work_group_size(self.device.id()).during("clGetKernelWorkGroupInfo")?;
        Ok(Kernel { handle, stated_group_limit, build_time })
    }
}

pub struct Kernel {
    pub(super) handle: ClKernel,
    /// NVIDIA and rusticl run larger groups than they state, so this only explains a refusal.
    pub(super) stated_group_limit: usize,
    pub build_time: Nanos,
}

impl Kernel {
    /// Sets the arguments: the buffers, then the scalars.
    pub fn bind<'a>(
        &self,
        buffers: impl IntoIterator<Item = &'a Buffer>,
        scalars: &[Vec<u8>],
    ) -> Result<()> {
        let mut index = 0;
        let mut set = |size: usize, value: *const c_void| {
            index += 1;
            // SAFETY: both callers pass `size` readable bytes, which the driver copies.
            unsafe { cl3::kernel::set_kernel_arg(self.handle.get(), index - 1, size, value) }
                .during("clSetKernelArg")
        };
        for buffer in buffers {
            set(size_of::<cl_mem>(), (&raw const buffer.handle).cast())?;
        }
        scalars.iter().try_for_each(|scalar| set(scalar.len(), scalar.as_ptr().cast()))
    }
}
