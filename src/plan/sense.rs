//! Combinations of axes that cannot be measured as what they say.

use opencl3::memory::CL_MEM_COPY_HOST_PTR;

use crate::model::cell::{Cache, Scope, Series};
use crate::model::device::Device;
use crate::model::strategy::{Route, Strategy};
use crate::workload;

pub fn check(series: &Series, device: &Device, strategy: &Strategy) -> Result<(), String> {
    let (cut, scope, is_pipeline) = (&series.cut, series.scope, series.stages > 0);
    let has_host = device.includes_host();
    let copies_at_creation = strategy.sets(CL_MEM_COPY_HOST_PTR);
    let rules = [
        (
            copies_at_creation && matches!(scope, Scope::Roundtrip | Scope::Transfer),
            "CL_MEM_COPY_HOST_PTR uploads only by creating a buffer, and this scope keeps its buffers",
        ),
        (
            cut.shares.len() != device.members.len(),
            "the shares are not one for each device of the split",
        ),
        (cut.parts < cut.queues, "there are fewer parts than queues"),
        (
            cut.parts > 1 && strategy.route == Route::Staged,
            "the staged route cuts and overlaps its transfers itself, so it takes no parts",
        ),
        (
            is_pipeline && series.kernel != "normalize",
            "stages need a kernel that works in place on one buffer, which is normalize",
        ),
        (
            is_pipeline && scope != Scope::Roundtrip,
            "stages keep their frames and time them from fill to consume, which is scope roundtrip",
        ),
        (is_pipeline && !cut.is_whole(), "stages take whole frames on one device"),
        (is_pipeline && has_host, "stages run on an OpenCL device"),
        (
            has_host && scope == Scope::Kernel && series.cache == Some(Cache::Cold),
            "the host's cache cannot be flushed",
        ),
        (
            scope == Scope::Process && workload::duration(series).is_some(),
            "calibrating a duration would warm the process",
        ),
    ];
    rules
        .iter()
        .find(|(is_broken, _)| *is_broken)
        .map_or(Ok(()), |(_, reason)| Err((*reason).into()))
}
