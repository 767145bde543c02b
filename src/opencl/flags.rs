//! `cl_mem_flags`: their bits, their names, and which drivers honour them.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use itertools::Itertools;
use opencl3::memory as cl;
use serde::{Deserialize, Serialize};

use super::{amd, intel};
use crate::model::buffer::Role;
use crate::model::device::Device;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MemFlags(pub u64);

impl MemFlags {
    pub const NONE: Self = Self(0);
    pub(super) const READ_WRITE: Self = Self(cl::CL_MEM_READ_WRITE);
    pub(super) const WRITE_ONLY: Self = Self(cl::CL_MEM_WRITE_ONLY);
    pub(super) const READ_ONLY: Self = Self(cl::CL_MEM_READ_ONLY);
    pub const USE_HOST_PTR: Self = Self(cl::CL_MEM_USE_HOST_PTR);
    pub const ALLOC_HOST_PTR: Self = Self(cl::CL_MEM_ALLOC_HOST_PTR);
    pub(super) const COPY_HOST_PTR: Self = Self(cl::CL_MEM_COPY_HOST_PTR);
    pub(super) const USE_PERSISTENT_MEM_AMD: Self = Self(1 << 6);
    pub(super) const HOST_WRITE_ONLY: Self = Self(cl::CL_MEM_HOST_WRITE_ONLY);
    pub(super) const HOST_READ_ONLY: Self = Self(cl::CL_MEM_HOST_READ_ONLY);
    pub(super) const HOST_NO_ACCESS: Self = Self(cl::CL_MEM_HOST_NO_ACCESS);
    pub(super) const FORCE_HOST_MEMORY_INTEL: Self = Self(1 << 20);
    const COMPRESSED_HINT_INTEL: Self = Self(1 << 21);
    const UNCOMPRESSED_HINT_INTEL: Self = Self(1 << 22);
    const ALLOW_UNRESTRICTED_SIZE_INTEL: Self = Self(1 << 23);
    const USE_UNCACHED_CPU_MEMORY_IMG: Self = Self(1 << 26);
    const USE_CACHED_CPU_MEMORY_IMG: Self = Self(1 << 27);

    const KERNEL_ACCESS: Self = Self(Self::READ_WRITE.0 | Self::READ_ONLY.0 | Self::WRITE_ONLY.0);
    const HOST_ACCESS: Self =
        Self(Self::HOST_READ_ONLY.0 | Self::HOST_WRITE_ONLY.0 | Self::HOST_NO_ACCESS.0);

    /// Each flag has its name here without the prefix `CL_MEM_`.
    pub const NAMED: [(&str, Self); 16] = [
        ("READ_WRITE", Self::READ_WRITE),
        ("WRITE_ONLY", Self::WRITE_ONLY),
        ("READ_ONLY", Self::READ_ONLY),
        ("USE_HOST_PTR", Self::USE_HOST_PTR),
        ("ALLOC_HOST_PTR", Self::ALLOC_HOST_PTR),
        ("COPY_HOST_PTR", Self::COPY_HOST_PTR),
        ("USE_PERSISTENT_MEM_AMD", Self::USE_PERSISTENT_MEM_AMD),
        ("HOST_WRITE_ONLY", Self::HOST_WRITE_ONLY),
        ("HOST_READ_ONLY", Self::HOST_READ_ONLY),
        ("HOST_NO_ACCESS", Self::HOST_NO_ACCESS),
        ("FORCE_HOST_MEMORY_INTEL", Self::FORCE_HOST_MEMORY_INTEL),
        ("COMPRESSED_HINT_INTEL", Self::COMPRESSED_HINT_INTEL),
        ("UNCOMPRESSED_HINT_INTEL", Self::UNCOMPRESSED_HINT_INTEL),
        ("ALLOW_UNRESTRICTED_SIZE_INTEL", Self::ALLOW_UNRESTRICTED_SIZE_INTEL),
        ("USE_UNCACHED_CPU_MEMORY_IMG", Self::USE_UNCACHED_CPU_MEMORY_IMG),
        ("USE_CACHED_CPU_MEMORY_IMG", Self::USE_CACHED_CPU_MEMORY_IMG),
    ];

    /// Returns a flag's name as [`Self::NAMED`] spells it.
    pub fn bare_name(text: &str) -> String {
        let name = text.trim().to_uppercase();
        name.strip_prefix("CL_MEM_").unwrap_or(&name).into()
    }

    /// Reads a flag's name in any letter case, or a number.
    pub fn parse(text: &str) -> Option<Self> {
        let name = Self::bare_name(text);
        let number = match name.strip_prefix("0X") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => name.parse(),
        };
        number.ok().map(Self).or(Self::named(text))
    }

    pub fn named(text: &str) -> Option<Self> {
        let name = Self::bare_name(text);
        Self::NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, flag)| flag)
    }

    /// Returns the narrowest access that the role allows.
    pub fn access_of(role: Role) -> Self {
        match role {
            Role::Input => Self::READ_ONLY | Self::HOST_WRITE_ONLY,
            Role::Output => Self::WRITE_ONLY | Self::HOST_READ_ONLY,
            Role::InOut | Role::Scratch => Self::READ_WRITE,
        }
    }

    /// Adds the role's access flags, wherever these flags say nothing of access.
    pub(super) fn with_access_of(self, role: Role) -> Self {
        let mut flags = self;
        for group in [Self::KERNEL_ACCESS, Self::HOST_ACCESS] {
            if !self.has_any(group) {
                flags = flags | Self::access_of(role) & group;
            }
        }
        flags
    }

    pub fn has_any(self, flags: Self) -> bool {
        self & flags != Self::NONE
    }

    pub(super) fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

    /// Whether they restrict what a kernel may do with the buffer.
    pub fn restricts_kernel(self) -> bool {
        self.has_any(Self::READ_ONLY | Self::WRITE_ONLY)
    }

    /// Says why the device would ignore or refuse one of the flags, if it would. A buffer that is
    /// created proves nothing, since drivers accept bits that they do not know.
    pub(super) fn obstacle(self, device: &Device) -> Option<&'static str> {
        let private_to_intel = Self::COMPRESSED_HINT_INTEL
            | Self::UNCOMPRESSED_HINT_INTEL
            | Self::ALLOW_UNRESTRICTED_SIZE_INTEL;
        let demands = [
            (
                Self::HOST_ACCESS,
                !device.lacks_opencl_1_2(),
                "the CL_MEM_HOST_* flags need OpenCL 1.2",
            ),
            (
                Self::USE_PERSISTENT_MEM_AMD,
                amd::honours_persistent_flag(device),
                "only AMD's PAL and GSL drivers honour CL_MEM_USE_PERSISTENT_MEM_AMD; ROCm and others ignore or refuse it",
            ),
            (
                Self::FORCE_HOST_MEMORY_INTEL,
                device.has_extension(intel::FORCE_HOST_MEMORY),
                "needs the cl_intel_mem_force_host_memory extension of Intel's GPU driver",
            ),
            (
                private_to_intel,
                intel::is_intels_gpu_driver(device),
                "only Intel's GPU driver knows these flags",
            ),
            (
                Self::USE_UNCACHED_CPU_MEMORY_IMG | Self::USE_CACHED_CPU_MEMORY_IMG,
                device.has_extension("cl_img_cached_allocations"),
                "needs the cl_img_cached_allocations extension of Imagination's driver",
            ),
        ];
        let unmet = demands.into_iter().find(|&(flags, is_met, _)| self.has_any(flags) && !is_met);
        unmet.map(|(_, _, reason)| reason)
    }

    /// Returns the flags that the OpenCL specification or their vendor forbids together, if there are any.
    pub(super) fn contradiction(self) -> Option<Self> {
        let exclusive = [
            Self::KERNEL_ACCESS,
            Self::HOST_ACCESS,
            Self::USE_HOST_PTR | Self::ALLOC_HOST_PTR,
            Self::USE_HOST_PTR | Self::COPY_HOST_PTR,
            Self::USE_PERSISTENT_MEM_AMD | Self::USE_HOST_PTR,
            Self::USE_PERSISTENT_MEM_AMD | Self::ALLOC_HOST_PTR,
            Self::COMPRESSED_HINT_INTEL | Self::UNCOMPRESSED_HINT_INTEL,
            Self::USE_UNCACHED_CPU_MEMORY_IMG | Self::USE_CACHED_CPU_MEMORY_IMG,
        ];
        exclusive.into_iter().map(|group| group & self).find(|set| set.0.count_ones() > 1)
    }
}

impl BitOr for MemFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for MemFlags {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Flags are shown as C spells them.
impl fmt::Display for MemFlags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::NONE {
            return f.write_str("no flags");
        }
        let mut names = Vec::new();
        let mut unnamed = *self;
        for (name, flag) in Self::NAMED.into_iter().filter(|&(_, flag)| self.has_any(flag)) {
            names.push(format!("CL_MEM_{name}"));
            unnamed = unnamed.without(flag);
        }
        if unnamed != Self::NONE {
            names.push(format!("{:#x}", unnamed.0));
        }
        names.iter().format(" | ").fmt(f)
    }
}
