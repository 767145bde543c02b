//! What a driver says about a device.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::buffer::Memory;
use super::energy::Sensors;
use super::units::Bytes;

/// The label of the device that is native code.
const HOST: &str = "host";

/// Charts set devices side by side in this order.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Integrated,
    Discrete,
    Cpu,
    Accelerator,
    /// The host runs native code, with no driver.
    #[default]
    Host,
    /// Several devices share each job.
    Split,
}

impl Class {
    pub const OF_DRIVERS: [Self; 4] =
        [Self::Integrated, Self::Discrete, Self::Cpu, Self::Accelerator];

    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Integrated | Self::Discrete)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Integrated => "integrated GPU",
            Self::Discrete => "discrete GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "accelerator",
            Self::Host => "native code",
            Self::Split => "split",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// Cells and charts use this name, which is unique on the machine.
    pub label: String,
    pub platform_index: usize,
    pub device_index: usize,
    pub class: Class,
    pub name: String,
    /// AMD names a device like `gfx1035`, and gives the name on the box here.
    pub board: Option<String>,
    pub vendor: String,
    pub platform: String,
    pub platform_version: String,
    pub driver_version: String,
    pub opencl_version: String,
    pub extensions: Vec<String>,
    pub compute_units: u32,
    pub address_bits: u32,
    pub unified_memory: bool,
    pub global_memory: Bytes,
    pub max_allocation: Bytes,
    pub global_cache: Bytes,
    pub buffer_alignment: Bytes,
    pub max_work_group: u64,
    /// On AMD, a kernel that declares its `reqd_work_group_size` may have this many items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_required_work_group: Option<u64>,
    pub max_work_items: Vec<u64>,
    /// It offers these kinds of shared memory.
    #[serde(default)]
    pub shared_memory: Vec<Memory>,
    #[serde(default)]
    pub local_memory: Bytes,
    #[serde(default)]
    pub max_constant_buffer: Bytes,
    /// A device without images has no limits for them.
    #[serde(default)]
    pub image_limits: Option<ImageLimits>,
    #[serde(default)]
    pub sensors: Sensors,
    /// A split consists of these devices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Device>,
}

/// The most pixels along each side of an image. One of 1-D may be as wide as one of 2-D.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageLimits {
    pub planar: [u64; 2],
    pub solid: [u64; 3],
}

impl Device {
    pub fn host(threads: usize, memory: Bytes, sensors: Sensors) -> Self {
        Self {
            sensors,
            label: HOST.into(),
            name: HOST.into(),
            platform: "Rust on rayon".into(),
            driver_version: env!("CARGO_PKG_VERSION").into(),
            compute_units: threads as u32,
            unified_memory: true,
            global_memory: memory,
            max_allocation: memory,
            buffer_alignment: Bytes::PAGE,
            ..Self::default()
        }
    }

    pub fn split(members: Vec<Self>) -> Self {
        let label = members.iter().map(|member| &member.label).join(" + ");
        Self {
            name: label.clone(),
            label,
            class: Class::Split,
            members,
            sensors: Sensors {
                lack: Some("a split has no sensor of its own".into()),
                ..Sensors::default()
            },
            ..Self::default()
        }
    }

    /// The devices that do the work: a split's members, or else this one.
    pub fn participants(&self) -> &[Self] {
        if self.members.is_empty() { std::slice::from_ref(self) } else { &self.members }
    }

    /// Returns what selects this device alone, such as `PLATFORM:DEVICE`.
    pub fn indices(&self) -> String {
        match self.class {
            Class::Host => self.label.clone(),
            _ => format!("{}:{}", self.platform_index, self.device_index),
        }
    }

    /// Gives the device another class, and with it that class's kind of memory.
    pub fn reclassify(&mut self, class: Class) {
        self.class = class;
        match class {
            Class::Integrated | Class::Cpu => self.unified_memory = true,
            Class::Discrete => self.unified_memory = false,
            Class::Accelerator | Class::Host | Class::Split => {}
        }
    }

    /// Returns the most items that any kernel's work group can have.
    pub fn largest_work_group(&self) -> u64 {
        self.max_work_group.max(self.max_required_work_group.unwrap_or(0))
    }

    pub fn lacks_opencl_1_2(&self) -> bool {
        is_before_1_2(&self.opencl_version)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
    }

    /// How much to read so that nothing else is left in the caches. Drivers understate those
    /// (NVIDIA says 4 MiB for 60 MB), so it is never little.
    pub fn eviction_size(&self) -> Bytes {
        let wanted = (256 * Bytes::MIB).max(2 * self.global_cache.0);
        let fitting = wanted.min(self.max_allocation.0).min(self.global_memory.0 / 4);
        Bytes(fitting - fitting % Bytes::PAGE.0)
    }

    pub fn is_of_pocl(&self) -> bool {
        self.platform == "Portable Computing Language"
    }

    /// Whether the same driver presents the same hardware, wherever it is listed.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.platform, &self.name, &self.driver_version)
            == (&other.platform, &other.name, &other.driver_version)
    }
}

/// The specification has a device spell its version like `OpenCL 1.1 Mesa 22.3`.
pub fn is_before_1_2(opencl_version: &str) -> bool {
    ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| opencl_version.starts_with(old))
}

/// Adds the indices to labels that several devices share.
pub fn make_labels_unique(devices: &mut [Device]) {
    let counts = devices.iter().map(|device| device.label.clone()).counts();
    for device in devices.iter_mut().filter(|device| counts[&device.label] > 1) {
        device.label = format!("{} ({})", device.label, device.indices());
    }
}

#[cfg(test)]
pub fn example(name: &str, class: Class) -> Device {
    Device {
        label: name.into(),
        platform_index: 0,
        device_index: 0,
        class,
        name: name.into(),
        board: None,
        vendor: "Example".into(),
        platform: "Example OpenCL".into(),
        platform_version: "OpenCL 1.2".into(),
        driver_version: "1.0".into(),
        opencl_version: "OpenCL 1.2".into(),
        extensions: Vec::new(),
        compute_units: 8,
        address_bits: 64,
        unified_memory: class != Class::Discrete,
        global_memory: Bytes(4 << 30),
        max_allocation: Bytes(3 << 30),
        global_cache: Bytes(4 << 20),
        buffer_alignment: Bytes(128),
        max_work_group: 256,
        max_work_items: vec![256, 128, 64],
        ..Device::default()
    }
}
