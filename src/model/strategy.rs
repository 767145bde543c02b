//! Buffer strategies: how buffers are allocated, and by which route data reaches them.

use itertools::Itertools;
use opencl3::memory::{
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY,
    CL_MEM_HOST_WRITE_ONLY, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR,
    CL_MEM_WRITE_ONLY,
};
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::device::Device;

pub const CL_MEM_USE_PERSISTENT_MEM_AMD: u64 = 1 << 6;
const CL_MEM_LOCATION_HOST_NV: u64 = 1;
const CL_MEM_PINNED_NV: u64 = 2;

/// At most one flag of each group may be set.
pub const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
pub const HOST_ACCESS: u64 = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;

/// `cl_mem_flags` by name, without their `CL_MEM_`.
pub const FLAG_NAMES: [(&str, u64); 10] = [
    ("READ_WRITE", CL_MEM_READ_WRITE),
    ("WRITE_ONLY", CL_MEM_WRITE_ONLY),
    ("READ_ONLY", CL_MEM_READ_ONLY),
    ("USE_HOST_PTR", CL_MEM_USE_HOST_PTR),
    ("ALLOC_HOST_PTR", CL_MEM_ALLOC_HOST_PTR),
    ("COPY_HOST_PTR", CL_MEM_COPY_HOST_PTR),
    ("USE_PERSISTENT_MEM_AMD", CL_MEM_USE_PERSISTENT_MEM_AMD),
    ("HOST_WRITE_ONLY", CL_MEM_HOST_WRITE_ONLY),
    ("HOST_READ_ONLY", CL_MEM_HOST_READ_ONLY),
    ("HOST_NO_ACCESS", CL_MEM_HOST_NO_ACCESS),
];

/// `flags` as C spells them.
pub fn flag_names(flags: u64) -> String {
    let named = FLAG_NAMES.iter().filter(|(_, flag)| flags & flag != 0);
    let unnamed = FLAG_NAMES.iter().fold(flags, |rest, (_, flag)| rest & !flag);
    let names = named.map(|(name, _)| format!("CL_MEM_{name}"));
    names.chain((unnamed != 0).then(|| format!("{unnamed:#x}"))).join(" | ")
}

/// What a kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Input,
    Output,
    InOut,
}

impl Role {
    pub fn is_uploaded(self) -> bool {
        self != Self::Output
    }

    pub fn is_downloaded(self) -> bool {
        self != Self::Input
    }

    /// The narrowest access flags that the role allows.
    pub fn access_flags(self) -> u64 {
        match self {
            Self::Input => CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY,
            Self::Output => CL_MEM_WRITE_ONLY | CL_MEM_HOST_READ_ONLY,
            Self::InOut => CL_MEM_READ_WRITE,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Write and read, from ordinary host memory.
    Copy,
    /// The host works in the mapped buffer.
    Map,
    /// Write and read, from a mapped ALLOC_HOST_PTR buffer that the host works in.
    Pinned,
    /// Threads feed ordinary host memory through reused pinned chunks.
    Staged,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Strategy {
    pub name: String,
    pub input: u64,
    pub output: u64,
    pub inout: u64,
    /// Set for buffers from `clCreateBufferNV`.
    pub nv_flags: Option<u64>,
    pub route: Route,
    #[serde(default)]
    pub memory: Memory,
}

/// What holds a job's data.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    #[default]
    Buffer,
    SvmCoarse,
    SvmFine,
    UsmHost,
    UsmShared,
    UsmDevice,
}

impl Memory {
    /// Whether host and device use the same pointer.
    pub fn has_one_pointer(self) -> bool {
        !matches!(self, Self::Buffer | Self::UsmDevice)
    }
}

const PRESETS: [(&str, u64, Option<u64>, Route); 10] = [
    ("default", 0, None, Route::Copy),
    ("alloc_host_ptr", CL_MEM_ALLOC_HOST_PTR, None, Route::Map),
    ("use_host_ptr", CL_MEM_USE_HOST_PTR, None, Route::Map),
    ("persistent", CL_MEM_USE_PERSISTENT_MEM_AMD, None, Route::Map),
    ("pinned", 0, None, Route::Pinned),
    ("staged", 0, None, Route::Staged),
    ("default_map", 0, None, Route::Map),
    ("copy_host_ptr", CL_MEM_COPY_HOST_PTR, None, Route::Copy),
    ("nv_host", 0, Some(CL_MEM_LOCATION_HOST_NV), Route::Map),
    ("nv_pinned", 0, Some(CL_MEM_PINNED_NV), Route::Map),
];

impl Strategy {
    /// The same flags for every role, except that an output has nothing to copy at creation.
    pub fn uniform(name: &str, flags: u64, route: Route) -> Self {
        Self {
            name: name.into(),
            input: flags,
            output: flags & !CL_MEM_COPY_HOST_PTR,
            inout: flags,
            nv_flags: None,
            route,
            memory: Memory::Buffer,
        }
    }

    pub fn presets() -> Vec<Self> {
        let preset =
            |(name, flags, nv_flags, route)| Self { nv_flags, ..Self::uniform(name, flags, route) };
        let shared = Memory::VARIANTS[1..].iter().map(|&memory| {
            let route = if memory.has_one_pointer() { Route::Map } else { Route::Copy };
            Self { memory, ..Self::uniform(&memory.to_string(), 0, route) }
        });
        PRESETS.map(preset).into_iter().chain(shared).collect()
    }

    pub fn flags(&self, role: Role) -> u64 {
        match role {
            Role::Input => self.input,
            Role::Output => self.output,
            Role::InOut => self.inout,
        }
    }

    /// The role's flags; `with_access` adds its access flags wherever the strategy sets none.
    pub fn flags_for(&self, role: Role, with_access: bool) -> u64 {
        let own = self.flags(role);
        let unset = [KERNEL_ACCESS, HOST_ACCESS]
            .into_iter()
            .filter(|group| with_access && own & group == 0);
        unset.fold(own, |flags, group| flags | role.access_flags() & group)
    }

    pub fn sets(&self, flag: u64) -> bool {
        (self.input | self.output | self.inout) & flag != 0
    }

    /// Whether it copies to and from buffers that have no flags.
    pub fn is_plain(&self) -> bool {
        *self == Self::uniform(&self.name, 0, Route::Copy)
    }

    /// Whether the application keeps ordinary arrays beside the buffers.
    pub fn has_host_arrays(&self) -> bool {
        matches!(self.route, Route::Copy | Route::Staged) || self.sets(CL_MEM_COPY_HOST_PTR)
    }

    /// Whether the driver is handed memory that the application allocated.
    pub fn passes_host_pointer(&self) -> bool {
        self.route == Route::Copy || self.sets(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)
    }

    /// Why `device` cannot honour this strategy, if it cannot.
    pub fn obstacle(&self, device: &Device) -> Option<&'static str> {
        // Other drivers accept the bit and ignore it, and no extension announces it, so only the
        // driver's identity tells.
        let is_amd_pal = device.platform == "AMD Accelerated Parallel Processing"
            && device.driver_version.contains("(PAL");
        if self.sets(CL_MEM_USE_PERSISTENT_MEM_AMD) && !is_amd_pal {
            Some(
                "only AMD's PAL driver honours CL_MEM_USE_PERSISTENT_MEM_AMD; others ignore or refuse it",
            )
        } else if self.nv_flags.is_some() && !device.has_extension("cl_nv_create_buffer") {
            Some("needs the cl_nv_create_buffer extension of NVIDIA's driver")
        } else if device.shared_memory.contains(&self.memory) {
            None
        } else {
            match self.memory {
                Memory::Buffer => None,
                Memory::SvmCoarse => {
                    Some("the device has no shared virtual memory (CL_DEVICE_SVM_CAPABILITIES)")
                }
                Memory::SvmFine => Some(
                    "the device has no fine-grained shared virtual memory (CL_DEVICE_SVM_CAPABILITIES)",
                ),
                _ => {
                    Some("the device lacks this kind of memory from cl_intel_unified_shared_memory")
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::device::{Class, example};

    #[test]
    fn persistent_needs_both_the_platform_and_the_pal_back_end() {
        let persistent = Strategy::uniform("p", CL_MEM_USE_PERSISTENT_MEM_AMD, Route::Map);
        let is_usable = |platform: &str, driver: &str| {
            let mut device = example("gfx1035", Class::Integrated);
            (device.platform, device.driver_version) = (platform.into(), driver.into());
            persistent.obstacle(&device).is_none()
        };
        let amd = "AMD Accelerated Parallel Processing";
        assert!(is_usable(amd, "3617.0 (PAL,LC)"));
        assert!(!is_usable(amd, "3614.0 (HSA1.1,LC)"));
        assert!(!is_usable("rusticl", "24.0 (PAL)"));
    }

    #[test]
    fn access_flags_never_contradict_a_strategys_own() {
        let strategy = Strategy::uniform("s", CL_MEM_READ_WRITE, Route::Copy);
        let flags = strategy.flags_for(Role::Input, true);
        assert_eq!(flags, CL_MEM_READ_WRITE | CL_MEM_HOST_WRITE_ONLY);
    }
}
