//! The build options that some drivers need before a built-in kernel can go beyond their usual limits.

use crate::job::Part;
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::opencl::is_intels_gpu_driver;

/// Intel's compiler reaches into a buffer by offsets of 32 bits, unless it is told not to.
const INTEL_REACH: Bytes = Bytes(1 << 32);

pub(super) fn add_options(part: &mut Part, device: &Device) {
    let is_beyond_reach = is_intels_gpu_driver(device)
        && part.resources.iter().any(|resource| resource.size() >= INTEL_REACH);
    for launch in part.launches_mut() {
        if is_beyond_reach {
            launch.program.options += " -cl-intel-greater-than-4GB-buffer-required";
        }
        if let Some(local) = &launch.call.local
            && device.max_required_work_group.is_some()
            && launch.call.group_items() > device.max_work_group
        {
            let rows = local.get(1).unwrap_or(&1);
            launch.program.options +=
                &format!(" -DREQUIRED_GROUP={} -DREQUIRED_ROWS={rows}", local[0]);
        }
    }
}
