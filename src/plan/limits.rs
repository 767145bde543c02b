//! The limits that rule a cell out before it is tried.

use opencl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};

use crate::model::cell::{Cache, Cell, Scope};
use crate::model::device::Device;
use crate::model::strategy::{Route, Strategy};
use crate::model::units::Bytes;
use crate::workload::{Command, Job, Launch};

/// What a driver and its compiler take for themselves.
const DRIVER_MEMORY: u64 = 256 * Bytes::MIB;

/// What the plan must know of the machine itself.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub has_glibc: bool,
    /// What a worker can take without swapping or being killed.
    pub free_memory: Bytes,
}

pub fn check(cell: &Cell, device: &Device, strategy: &Strategy, host: Host) -> Result<(), String> {
    if let Some(obstacle) = strategy.obstacle(device) {
        return Err(obstacle.into());
    }
    let scope = cell.series.scope;
    if strategy.sets(CL_MEM_COPY_HOST_PTR) && matches!(scope, Scope::Roundtrip | Scope::Transfer) {
        return Err(format!(
            "CL_MEM_COPY_HOST_PTR uploads only by creating a buffer, and scope {scope} keeps its buffers"
        ));
    }
    if cell.size > device.max_allocation {
        let limit = device.max_allocation;
        return Err(format!(
            "the device's largest buffer is {limit} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)"
        ));
    }
    let job = Job::new(cell, device, strategy)?;
    if job.size_of(|_| true) > device.global_memory {
        let limit = device.global_memory;
        return Err(format!(
            "the buffers do not fit in the device's {limit} (CL_DEVICE_GLOBAL_MEM_SIZE)"
        ));
    }
    if host_memory(cell, &job, device, strategy) > host.free_memory {
        return Err(format!(
            "the buffers do not fit in the host's free memory of {}",
            host.free_memory
        ));
    }
    match &job.command {
        Command::Launch(launch) => check_launch(launch, device),
        Command::DriverCopy => Ok(()),
    }
}

/// What a worker takes from the host to measure the cell.
pub fn host_memory(cell: &Cell, job: &Job, device: &Device, strategy: &Strategy) -> Bytes {
    // A discrete device's driver keeps a host copy of a buffer that is mapped or host-backed.
    let buffers_on_host = device.unified_memory
        || strategy.route == Route::Map
        || strategy.sets(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    let has_arrays = strategy.route != Route::Map || strategy.sets(CL_MEM_COPY_HOST_PTR);
    let copies = u64::from(buffers_on_host) + u64::from(has_arrays);
    let evicts_on_host = cell.series.cache == Some(Cache::Cold) && device.unified_memory;
    let besides = DRIVER_MEMORY + if evicts_on_host { device.eviction_size().0 } else { 0 };
    Bytes(job.size_of(|_| true).0.saturating_mul(copies).saturating_add(besides))
}

fn check_launch(launch: &Launch, device: &Device) -> Result<(), String> {
    let local = launch.local.as_deref().unwrap_or_default();
    if local.iter().product::<u64>() > device.max_work_group {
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
