//! Combinations of axes that cannot be measured as what they say.

use crate::job::Job;
use crate::model::buffer::Role;
use crate::model::cell::{Scope, Series};
use crate::model::device::Device;
use crate::opencl::{Route, Strategy};

fn first_broken<const N: usize>(rules: [(bool, &str); N]) -> Result<(), String> {
    match rules.into_iter().find(|(is_broken, _)| *is_broken) {
        Some((_, reason)) => Err(reason.into()),
        None => Ok(()),
    }
}

/// These rules must hold before the job can be cut into parts.
pub fn check_axes(series: &Series, device: &Device, strategy: &Strategy) -> Result<(), String> {
    let is_pipeline = series.stages > 0;
    first_broken([
        (
            strategy.copies_at_creation()
                && matches!(series.scope, Scope::Roundtrip | Scope::Transfer),
            "CL_MEM_COPY_HOST_PTR uploads only by creating a buffer, and this scope keeps its buffers",
        ),
        (
            series.shares.len() != device.members.len(),
            "the shares are not one for each device of the split",
        ),
        (
            series.access_flags && device.participants().iter().any(Device::lacks_opencl_1_2),
            "the CL_MEM_HOST_* flags need OpenCL 1.2",
        ),
        (series.parts < series.queues, "there are fewer parts than queues"),
        (
            series.parts > 1 && strategy.route == Route::Staged,
            "the staged route cuts and overlaps its transfers itself, so it takes no parts",
        ),
        (is_pipeline && !series.is_whole(), "stages take whole frames on one device"),
    ])
}

/// These rules depend on what the kernel is like.
pub fn check_job(job: &Job) -> Result<(), String> {
    let part = job.first_part();
    let is_pipeline = job.stages > 0;
    let works_in_place = matches!(&part.resources[..], [only] if only.role == Role::InOut);
    let has_images = part.has_images();
    first_broken([
        (
            has_images && !job.strategy.can_make_images(),
            "images come only from clCreateImage, and cannot be staged",
        ),
        (
            is_pipeline && !(works_in_place && part.formula.is_some()),
            "stages need a built-in kernel that works in place on one buffer, such as normalize",
        ),
        (
            is_pipeline && job.scope != Scope::Roundtrip,
            "stages keep their frames and time them from fill to consume, which is scope roundtrip",
        ),
        (
            job.includes_host()
                && part.formula.as_ref().is_some_and(|formula| formula.native().is_none()),
            "the host has no code for this form of the kernel",
        ),
        (is_pipeline && job.includes_host(), "stages run on an OpenCL device"),
        (
            job.includes_host() && job.scope == Scope::Kernel && job.is_cold,
            "the host's cache cannot be flushed",
        ),
        (
            job.scope == Scope::Process && job.calibration.is_some(),
            "calibrating a duration would warm the process",
        ),
    ])
}
