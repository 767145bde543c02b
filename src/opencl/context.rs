//! An open device.

use std::sync::Arc;

use opencl3::context::Context as ClContext;
use opencl3::device::Device as ClDevice;

use super::discovery::Located;
use super::extensions::Extensions;
use super::{During, Result};

pub struct Context {
    pub(super) handle: ClContext,
    pub(super) device: ClDevice,
    pub(super) extensions: Extensions,
}

impl Context {
    pub fn new(Located(platform, device): Located) -> Result<Arc<Self>> {
        let handle = ClContext::from_device(&device).during("clCreateContext")?;
        Ok(Arc::new(Self { handle, device, extensions: Extensions::of(&platform) }))
    }
}
