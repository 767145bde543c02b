//! What tells Intel's driver for its GPUs from others.

use crate::model::device::Device;

pub(super) const FORCE_HOST_MEMORY: &str = "cl_intel_mem_force_host_memory";

/// No extension announces this driver's private flags and options. It alone has this one, though.
pub fn is_intels_gpu_driver(device: &Device) -> bool {
    device.has_extension(FORCE_HOST_MEMORY)
}
