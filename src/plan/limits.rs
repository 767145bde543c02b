//! The limits that rule a cell out before it is tried.

use opencl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};

use super::{Plan, sense};
use crate::model::cell::{Cache, Cell, Scope};
use crate::model::device::{Class, Device};
use crate::model::strategy::{Route, Strategy};
use crate::model::units::Bytes;
use crate::workload::{self, Check, Job, Launch, Operand};

/// What a driver and its compiler take for themselves.
const DRIVER_MEMORY: u64 = 256 * Bytes::MIB;

/// Far beyond any device, and small enough that no count of bytes or operations overflows.
const LARGEST_SIZE: Bytes = Bytes(1 << 46);

/// What the plan must know of the machine itself.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub has_glibc: bool,
    /// What a worker can take without swapping or being killed.
    pub free_memory: Bytes,
}

/// The host's memory that a worker takes to measure the cell, or why it cannot.
pub fn check(plan: &Plan, cell: &Cell) -> Result<Bytes, String> {
    let (device, strategy, own, host) = (
        plan.device(&cell.series),
        plan.strategy(&cell.series),
        plan.own_kernel(&cell.series),
        plan.host,
    );
    let drivers = || device.workers().iter().filter(|device| device.class != Class::Host);
    if let Some(obstacle) = drivers().find_map(|device| strategy.obstacle(device)) {
        return Err(obstacle.into());
    }
    sense::check(&cell.series, device, strategy)?;
    if cell.size > LARGEST_SIZE {
        return Err(format!("no device has buffers over {LARGEST_SIZE}"));
    }
    let jobs = workload::jobs(cell, own, device, strategy, 1)?;
    own.map(|own| own.checking_job(cell)).transpose().map_err(|unfit| unfit.to_string())?;
    let on_host = device
        .workers()
        .iter()
        .zip(&jobs)
        .map(|(device, jobs)| check_device(cell, device, strategy, jobs));
    let needed: Bytes = on_host.sum::<Result<_, _>>()?;
    (needed <= host.free_memory).then_some(needed).ok_or_else(|| {
        format!("the buffers do not fit in the host's free memory of {}", host.free_memory)
    })
}

/// Returns what the device's share takes from the host.
fn check_device(
    cell: &Cell,
    device: &Device,
    strategy: &Strategy,
    jobs: &[Job],
) -> Result<Bytes, String> {
    let series = &cell.series;
    let total = |bytes: fn(&Job) -> Bytes| {
        jobs.iter().map(bytes).sum::<Bytes>().0 * u64::from(series.frames())
    };
    let (buffers, fixtures) = (total(Job::buffer_bytes), total(Job::fixture_bytes));
    if device.class == Class::Host {
        return jobs[0]
            .native
            .as_ref()
            .map(|_| Bytes(buffers))
            .ok_or_else(|| format!("{} needs an OpenCL device", series.kernel));
    }
    if jobs.iter().flat_map(|job| &job.buffers).any(|buffer| buffer.size > device.max_allocation) {
        let limit = device.max_allocation;
        return Err(format!(
            "the device's largest buffer is {limit} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)"
        ));
    }
    if buffers + fixtures > device.global_memory.0 {
        let limit = device.global_memory;
        return Err(format!(
            "the buffers do not fit in the device's {limit} (CL_DEVICE_GLOBAL_MEM_SIZE)"
        ));
    }
    jobs.iter().flat_map(Job::launches).try_for_each(|launch| check_launch(launch, device))?;

    // A discrete device's driver keeps a host copy of a buffer that is mapped or host-backed.
    let buffers_on_host = device.unified_memory
        || strategy.route == Route::Map
        || strategy.sets(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    let copies = u64::from(buffers_on_host)
        + u64::from(strategy.has_host_arrays() || strategy.route == Route::Pinned);
    // An own kernel's inputs are kept, and its check takes buffers and arrays of its own.
    let copies = copies + if matches!(jobs[0].check, Check::Own(_)) { 3 } else { 0 };
    let evicts = series.cache == Some(Cache::Cold) && series.scope == Scope::Kernel;
    let of_device = fixtures + if evicts { device.eviction_size().0 } else { 0 };
    Ok(Bytes(DRIVER_MEMORY + copies * buffers + if device.unified_memory { of_device } else { 0 }))
}

fn check_launch(launch: &Launch, device: &Device) -> Result<(), String> {
    let local = launch.local.as_deref().unwrap_or_default();
    let local_memory = launch.arguments.iter().filter_map(|operand| {
        if let Operand::Local(bytes) = operand { Some(*bytes) } else { None }
    });
    if local_memory.sum::<Bytes>() > device.local_memory {
        return Err(format!(
            "the device's local memory is {} (CL_DEVICE_LOCAL_MEM_SIZE)",
            device.local_memory
        ));
    }
    if local.iter().copied().fold(1, u64::saturating_mul) > device.max_work_group {
        let limit = device.max_work_group;
        return Err(format!(
            "the device's largest work group has {limit} items (CL_DEVICE_MAX_WORK_GROUP_SIZE)"
        ));
    }
    for (dimension, (side, limit)) in local.iter().zip(&device.max_work_items).enumerate() {
        if side > limit {
            return Err(format!(
                "the device allows {limit} items in dimension {dimension} of a work group (CL_DEVICE_MAX_WORK_ITEM_SIZES)"
            ));
        }
    }
    if launch
        .global
        .iter()
        .any(|&items| items.checked_shr(device.address_bits).is_some_and(|high| high > 0))
    {
        let bits = device.address_bits;
        return Err(format!(
            "the device counts work items in {bits} bits (CL_DEVICE_ADDRESS_BITS)"
        ));
    }
    Ok(())
}
