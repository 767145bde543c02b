//! An open device.

use std::sync::Arc;

use opencl3::context::Context as ClContext;
use opencl3::device::Device as ClDevice;

use super::discovery::Located;
use super::extensions::Extensions;
use super::{During, Result, intel};
use crate::model::device::is_before_1_2;

pub struct Context {
    pub(super) handle: ClContext,
    pub(super) device: ClDevice,
    pub(super) extensions: Extensions,
    /// A call that such a driver lacks would crash in the loader.
    pub(super) lacks_opencl_1_2: bool,
    pub(super) is_intels_gpu: bool,
    extension_names: String,
}

impl Context {
    pub fn new(Located(platform, device): Located) -> Result<Arc<Self>> {
        let handle = ClContext::from_device(&device).during("clCreateContext")?;
        let lacks_opencl_1_2 = is_before_1_2(&device.version().during("clGetDeviceInfo")?);
        let extensions =
            if lacks_opencl_1_2 { Extensions::default() } else { Extensions::of(&platform) };
        let extension_names = device.extensions().during("clGetDeviceInfo")?;
        let is_intels_gpu = extension_names.contains(intel::FORCE_HOST_MEMORY);
        Ok(Arc::new(Self {
            handle,
            device,
            extensions,
            lacks_opencl_1_2,
            is_intels_gpu,
            extension_names,
        }))
    }

    pub(super) fn has_extension(&self, name: &str) -> bool {
        self.extension_names.split_whitespace().any(|known| known == name)
    }
}
