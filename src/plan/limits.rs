//! The limits of devices and of the host's memory, which rule a job out before it is tried.

use crate::job::{Call, Command, Job, Operand, Part, Share};
use crate::model::cell::Scope;
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::opencl::Route;

/// A driver and its compiler take about this much for themselves.
const DRIVER_MEMORY: Bytes = Bytes(256 * Bytes::MIB);
/// Screening keeps the inputs, buffers with guards, and the outputs to check against.
const COPIES_FOR_SCREENING: u64 = 3;

/// What the plan must know of the machine itself.
#[derive(Clone, Copy, Debug)]
pub struct HostLimits {
    pub has_glibc: bool,
    /// A worker can take this much without swapping or being killed.
    pub free_memory: Bytes,
}

/// The host's memory that a worker takes for the job, or the limit that the job exceeds.
pub fn check(job: &Job, host: HostLimits) -> Result<Bytes, String> {
    let needed: Bytes =
        job.shares.iter().map(|share| check_share(job, share)).sum::<Result<_, _>>()?;
    if needed > host.free_memory {
        return Err(format!(
            "the buffers do not fit in the host's free memory of {}",
            host.free_memory
        ));
    }
    Ok(needed)
}

/// Returns what one device's share takes from the host.
fn check_share(job: &Job, share: &Share) -> Result<Bytes, String> {
    let device = &share.device;
    let total = |bytes: fn(&Part) -> Bytes| {
        let of_one_frame: Bytes = share.parts.iter().map(|part| bytes(part)).sum();
        Bytes(of_one_frame.0.saturating_mul(job.frames().into()))
    };
    let buffers = total(Part::buffer_bytes);
    if device.class == Class::Host {
        let part = &share.parts[0];
        let needs_driver =
            part.commands.iter().any(|command| matches!(command, Command::DriverCopy { .. }));
        if needs_driver || part.formula.is_none() {
            return Err("this kernel needs an OpenCL device".into());
        }
        return Ok(buffers);
    }

    let mut resources = share.parts.iter().flat_map(|part| &part.resources);
    if resources.any(|resource| resource.size() > device.max_allocation) {
        let limit = device.max_allocation;
        return Err(format!(
            "the device's largest buffer is {limit} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)"
        ));
    }
    let mut beside_buffers = vec![total(Part::fixture_bytes)];
    if job.scope == Scope::Kernel {
        beside_buffers.push(total(Part::restored_bytes));
    }
    if beside_buffers.iter().copied().chain([buffers]).sum::<Bytes>() > device.global_memory {
        let limit = device.global_memory;
        return Err(format!(
            "the buffers do not fit in the device's {limit} (CL_DEVICE_GLOBAL_MEM_SIZE)"
        ));
    }
    for part in &share.parts {
        part.calls().try_for_each(|(_, call)| check_call(call, device))?;
        let images = part.resources.iter().filter_map(|resource| resource.image);
        if let Some(obstacle) = images.filter_map(|image| image.obstacle(device)).next() {
            return Err(obstacle);
        }
    }

    if job.scope == Scope::Kernel && job.is_cold {
        beside_buffers.push(device.eviction_size());
    }
    let mut on_host =
        vec![DRIVER_MEMORY, Bytes(buffers.0.saturating_mul(copies_on_host(job, device)))];
    if device.unified_memory {
        on_host.extend(beside_buffers);
    }
    Ok(on_host.into_iter().sum())
}

/// Returns how many times over the host's memory holds the job's buffers.
fn copies_on_host(job: &Job, device: &Device) -> u64 {
    let strategy = &job.strategy;
    let has_buffers = device.unified_memory || strategy.has_host_copy();
    let has_arrays = strategy.copies_arrays() || strategy.route == Route::Pinned;
    let for_screening = if job.screening.is_some() { COPIES_FOR_SCREENING } else { 0 };
    u64::from(has_buffers) + u64::from(has_arrays) + for_screening
}

fn check_call(call: &Call, device: &Device) -> Result<(), String> {
    let alignment = device.buffer_alignment;
    let is_misaligned = |operand: &Operand| match operand {
        Operand::SubBuffer { bytes, .. } => !bytes.start.is_multiple_of(alignment.0.max(1)),
        _ => false,
    };
    if call.operands.iter().any(is_misaligned) {
        return Err(format!(
            "the device starts a sub-buffer only at a multiple of {alignment} (CL_DEVICE_MEM_BASE_ADDR_ALIGN)"
        ));
    }
    let local_memory = call.operands.iter().filter_map(|operand| match operand {
        Operand::Local { size, .. } => Some(*size),
        _ => None,
    });
    if local_memory.sum::<Bytes>() > device.local_memory {
        let limit = device.local_memory;
        return Err(format!("the device's local memory is {limit} (CL_DEVICE_LOCAL_MEM_SIZE)"));
    }
    let local = call.local.as_deref().unwrap_or_default();
    let limit = device.largest_work_group();
    if call.group_items() > limit {
        let suffix = if limit > device.max_work_group { "_AMD" } else { "" };
        return Err(format!(
            "the device's largest work group has {limit} items (CL_DEVICE_MAX_WORK_GROUP_SIZE{suffix})"
        ));
    }
    for (dimension, (side, limit)) in local.iter().zip(&device.max_work_items).enumerate() {
        if side > limit {
            return Err(format!(
                "the device allows {limit} items in dimension {dimension} of a work group (CL_DEVICE_MAX_WORK_ITEM_SIZES)"
            ));
        }
    }
    let bits = device.address_bits;
    let overflows = |&items: &u64| items.checked_shr(bits).is_some_and(|high| high > 0);
    if call.global.iter().any(overflows) {
        return Err(format!(
            "the device counts work items in {bits} bits (CL_DEVICE_ADDRESS_BITS)"
        ));
    }
    Ok(())
}
