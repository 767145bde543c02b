//! Finds platforms and devices, and reads what they say of themselves.

use std::env::consts::OS;

use cl3::ext::{
    CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
    CL_DEVICE_TOPOLOGY_AMD, CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL,
};
use opencl3::device::{
    CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device as ClDevice,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::{During, Error, Result, amd, loader};
use crate::model::buffer::Memory;
use crate::model::device::{Class, Device, ImageLimits};
use crate::model::pci::PciAddress;
use crate::model::units::Bytes;

pub type Placed = (Device, Option<PciAddress>);

/// Every device, and a warning for each one that could not be read. Finding none is an error that
/// says what to install.
pub fn list_devices() -> Result<(Vec<Placed>, Vec<String>)> {
    let mut devices = Vec::new();
    let mut warnings = Vec::new();
    for (index, platform) in platforms()?.iter().enumerate() {
        let name = platform.name().unwrap_or_default();
        let mut warn = |error: Error| warnings.push(format!("platform {index} ({name}): {error}"));
        let handles = handles(platform).map_err(&mut warn).unwrap_or_default();
        for (device_index, handle) in handles.iter().enumerate() {
            let described = describe(platform, handle, index, device_index).map_err(&mut warn);
            devices.extend(described.map(|device| (device, pci_address(handle))));
        }
    }
    if devices.is_empty() {
        let problem = "the installed OpenCL platforms offer no device.".to_owned();
        let lines = [vec![problem], warnings, vec![loader::advice(OS).into()]].concat();
        return Err(Error::Unavailable(lines.join("\n")));
    }
    Ok((devices, warnings))
}

pub struct Located(pub(super) Platform, pub(super) ClDevice);

impl Located {
    pub fn pci_address(&self) -> Option<PciAddress> {
        pci_address(&self.1)
    }
}

fn pci_address(device: &ClDevice) -> Option<PciAddress> {
    let standard = device
        .get_data(CL_DEVICE_PCI_BUS_INFO_KHR)
        .ok()
        .filter(|bytes| bytes.len() == 16)
        .map(|bytes| {
            let [domain, bus, device, function]: [u32; 4] = bytemuck::pod_read_unaligned(&bytes);
            PciAddress { domain: Some(domain), bus, device, function }
        });
    // cl_device_topology_amd holds a type (1 is PCIe), 17 unused bytes, and these three.
    standard.or_else(|| match device.get_data(CL_DEVICE_TOPOLOGY_AMD).ok()?[..] {
        [1, 0, 0, 0, .., bus, device, function] => Some(PciAddress {
            domain: None,
            bus: bus.into(),
            device: device.into(),
            function: function.into(),
        }),
        _ => None,
    })
}

/// Finds the handles of a device that [`list_devices`] described, perhaps in another process.
pub fn locate(wanted: &Device) -> Result<Located> {
    let is_wanted = |platform: &Platform| {
        let handle = *handles(platform).ok()?.get(wanted.device_index)?;
        let found = describe(platform, &handle, 0, 0).ok()?;
        found.is_same_as(wanted).then_some(Located(*platform, handle))
    };
    let found = platforms()?.get(wanted.platform_index).and_then(is_wanted);
    found.ok_or_else(|| Error::Unavailable(format!("{} is no longer there", wanted.label)))
}

fn platforms() -> Result<Vec<Platform>> {
    match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            Err(Error::Unavailable(loader::explain_missing_library()))
        }
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Err(Error::Unavailable(format!(
            "the OpenCL loader found no platform.\n{}",
            loader::advice(OS)
        ))),
        other => other.during("clGetPlatformIDs"),
    }
}

fn handles(platform: &Platform) -> Result<Vec<ClDevice>> {
    let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs")?;
    Ok(ids.into_iter().map(ClDevice::new).collect())
}

fn describe(
    platform: &Platform,
    device: &ClDevice,
    platform_index: usize,
    device_index: usize,
) -> Result<Device> {
    let read = || -> opencl3::Result<Device> {
        let name = tidy(device.name()?);
        let board = device.board_name_amd().ok().map(tidy).filter(|board| !board.is_empty());
        // Deprecated since OpenCL 2.0, so a driver may refuse it.
        let admits_sharing = device.host_unified_memory().unwrap_or(false);
        let unified_memory = admits_sharing || amd::is_apu(device.vendor_id()?, &name);
        Ok(Device {
            label: board.clone().unwrap_or_else(|| name.clone()),
            platform_index,
            device_index,
            class: classify(device.dev_type()?, unified_memory),
            name,
            board,
            vendor: tidy(device.vendor()?),
            platform: tidy(platform.name()?),
            platform_version: tidy(platform.version()?),
            driver_version: tidy(device.driver_version()?),
            opencl_version: tidy(device.version()?),
            extensions: device.extensions()?.split_whitespace().map(String::from).collect(),
            compute_units: device.max_compute_units()?,
            address_bits: device.address_bits()?,
            unified_memory,
            global_memory: Bytes(device.global_mem_size()?),
            max_allocation: Bytes(device.max_mem_alloc_size()?),
            global_cache: Bytes(device.global_mem_cache_size()?),
            buffer_alignment: Bytes(u64::from(device.mem_base_addr_align()?) / 8),
            max_work_group: device.max_work_group_size()? as u64,
            max_required_work_group: amd::max_required_work_group(device),
            max_work_items: device.max_work_item_sizes()?.iter().map(|&n| n as u64).collect(),
            shared_memory: shared_memory(device),
            local_memory: Bytes(device.local_mem_size()?),
            max_constant_buffer: Bytes(device.max_constant_buffer_size()?),
            image_limits: image_limits(device)?,
            ..Device::default()
        })
    };
    read().during("clGetDeviceInfo")
}

fn image_limits(device: &ClDevice) -> opencl3::Result<Option<ImageLimits>> {
    if !device.image_support()? {
        return Ok(None);
    }
    let planar = [device.image2d_max_width()?, device.image2d_max_height()?];
    let solid =
        [device.image3d_max_width()?, device.image3d_max_height()?, device.image3d_max_depth()?];
    Ok(Some(ImageLimits {
        planar: planar.map(|side| side as u64),
        solid: solid.map(|side| side as u64),
    }))
}

/// A driver without SVM or USM refuses their queries.
fn shared_memory(device: &ClDevice) -> Vec<Memory> {
    let kinds = [
        (Memory::SvmCoarse, CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
        (Memory::SvmFine, CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
        (
            Memory::UsmHost,
            CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
            CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL,
        ),
        (
            Memory::UsmShared,
            CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
            CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL,
        ),
        (
            Memory::UsmDevice,
            CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL,
            CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL,
        ),
    ];
    let bits = |query| Some(u64::from_ne_bytes(device.get_data(query).ok()?.try_into().ok()?));
    kinds
        .into_iter()
        .filter(|&(_, query, bit)| bits(query).is_some_and(|bits| bits & bit != 0))
        .map(|(kind, ..)| kind)
        .collect()
}

/// Oclgrind claims every type at once; it runs on the CPU, so that bit is tested first.
fn classify(device_type: u64, unified_memory: bool) -> Class {
    if device_type & CL_DEVICE_TYPE_CPU != 0 {
        Class::Cpu
    } else if device_type & CL_DEVICE_TYPE_GPU == 0 {
        Class::Accelerator
    } else if unified_memory {
        Class::Integrated
    } else {
        Class::Discrete
    }
}

/// Drivers pad their strings with spaces and NULs.
fn tidy(text: String) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
