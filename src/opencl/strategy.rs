//! Buffer strategies: how buffers are allocated, and by which route data reaches them.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::{Allocation, MemFlags};
use crate::model::buffer::{Memory, Role};
use crate::model::cell::{Scope, Series};
use crate::model::device::Device;
use crate::model::units::Bytes;

const CL_MEM_LOCATION_HOST_NV: u64 = 1;
const CL_MEM_PINNED_NV: u64 = 2;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Data is written and read from ordinary host memory.
    Copy,
    /// The host works in the mapped buffer.
    Map,
    /// Data is written and read from a mapped ALLOC_HOST_PTR buffer that the host works in.
    Pinned,
    /// Threads feed ordinary host memory through reused pinned chunks.
    Staged,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Strategy {
    pub name: String,
    input: MemFlags,
    output: MemFlags,
    inout: MemFlags,
    /// Buffers come from `clCreateBufferNV` where this is set.
    pub(super) nv_flags: Option<u64>,
    pub route: Route,
    #[serde(default)]
    pub memory: Memory,
}

const PRESETS: [(&str, MemFlags, Option<u64>, Route); 11] = [
    ("default", MemFlags::NONE, None, Route::Copy),
    ("alloc_host_ptr", MemFlags::ALLOC_HOST_PTR, None, Route::Map),
    ("use_host_ptr", MemFlags::USE_HOST_PTR, None, Route::Map),
    ("persistent", MemFlags::USE_PERSISTENT_MEM_AMD, None, Route::Map),
    ("pinned", MemFlags::NONE, None, Route::Pinned),
    ("staged", MemFlags::NONE, None, Route::Staged),
    ("default_map", MemFlags::NONE, None, Route::Map),
    ("copy_host_ptr", MemFlags::COPY_HOST_PTR, None, Route::Copy),
    ("nv_host", MemFlags::NONE, Some(CL_MEM_LOCATION_HOST_NV), Route::Map),
    ("nv_pinned", MemFlags::NONE, Some(CL_MEM_PINNED_NV), Route::Map),
    ("intel_host", MemFlags::FORCE_HOST_MEMORY_INTEL, None, Route::Map),
];

impl Strategy {
    /// Every role gets the same flags, except that an output has nothing to copy at creation.
    pub fn uniform(name: &str, flags: MemFlags, route: Route) -> Self {
        Self {
            name: name.into(),
            input: flags,
            output: flags.without(MemFlags::COPY_HOST_PTR),
            inout: flags,
            nv_flags: None,
            route,
            memory: Memory::Buffer,
        }
    }

    /// The first preset is the default.
    pub fn presets() -> Vec<Self> {
        let of_buffers =
            |(name, flags, nv_flags, route)| Self { nv_flags, ..Self::uniform(name, flags, route) };
        let of_shared_memory = |&memory: &Memory| {
            let route = if memory.has_one_pointer() { Route::Map } else { Route::Copy };
            Self { memory, ..Self::uniform(&memory.to_string(), MemFlags::NONE, route) }
        };
        let shared = Memory::VARIANTS.iter().filter(|&&memory| memory != Memory::Buffer);
        PRESETS.into_iter().map(of_buffers).chain(shared.map(of_shared_memory)).collect()
    }

    /// Finds the strategy that the series uses. The host's series use none.
    pub fn of<'a>(series: &Series, strategies: &'a [Self]) -> Option<&'a Self> {
        strategies.iter().find(|strategy| series.buffer.as_ref() == Some(&strategy.name))
    }

    /// Returns the preset that a programmer means by naming one flag.
    pub fn preset_for(flag: MemFlags) -> Option<Self> {
        let flag = flag.without(MemFlags::READ_WRITE);
        Self::presets().into_iter().find(|preset| preset.input == flag)
    }

    pub fn add_flags(&mut self, role: Role, flags: MemFlags) {
        let of_role = match role {
            Role::Input => &mut self.input,
            Role::Output => &mut self.output,
            Role::InOut => &mut self.inout,
            Role::Scratch => return,
        };
        *of_role = *of_role | flags;
    }

    pub(super) fn flags(&self, role: Role) -> MemFlags {
        match role {
            Role::Input => self.input,
            Role::Output => self.output,
            Role::InOut => self.inout,
            Role::Scratch => MemFlags::NONE,
        }
    }

    /// With `access_flags`, the role's access flags are added wherever the strategy sets none.
    pub fn allocation(&self, role: Role, size: Bytes, access_flags: bool) -> Allocation {
        if role == Role::Scratch {
            return Allocation::plain(size);
        }
        let flags = self.flags(role);
        Allocation {
            image: None,
            size,
            memory: self.memory,
            flags: if access_flags { flags.with_access_of(role) } else { flags },
            nv_flags: self.nv_flags,
        }
    }

    fn sets(&self, flags: MemFlags) -> bool {
        (self.input | self.output | self.inout).has_any(flags)
    }

    /// Whether its buffers are ordinary ones with no flags, whatever the route.
    pub fn has_plain_buffers(&self) -> bool {
        *self == Self::uniform(&self.name, MemFlags::NONE, self.route)
    }

    /// Whether it writes to and reads from buffers that have no flags.
    pub fn is_plain(&self) -> bool {
        self.has_plain_buffers() && self.route == Route::Copy
    }

    /// Returns the flags and NVIDIA's flags by which it places a buffer, if nothing else about the
    /// buffer's creation would have to change.
    pub fn placement(&self) -> Option<(MemFlags, Option<u64>)> {
        let is_placed = self.memory == Memory::Buffer && !self.has_plain_buffers();
        let needs_array = self.wraps_arrays() || self.copies_at_creation();
        (is_placed && !needs_array).then_some((self.inout, self.nv_flags))
    }

    pub fn can_make_images(&self) -> bool {
        self.memory == Memory::Buffer && self.nv_flags.is_none() && self.route != Route::Staged
    }

    /// Whether creating a buffer is what uploads it.
    pub fn copies_at_creation(&self) -> bool {
        self.sets(MemFlags::COPY_HOST_PTR)
    }

    /// Whether a buffer lives in an array that the program allocated.
    pub fn wraps_arrays(&self) -> bool {
        self.sets(MemFlags::USE_HOST_PTR)
    }

    /// Whether the program has ordinary arrays beside the buffers, and data is copied between them.
    pub fn copies_arrays(&self) -> bool {
        matches!(self.route, Route::Copy | Route::Staged) || self.copies_at_creation()
    }

    /// Whether the program allocates any ordinary arrays at all.
    pub fn has_arrays(&self) -> bool {
        self.wraps_arrays() || self.copies_arrays()
    }

    /// Whether the driver is handed memory that the program allocated.
    pub fn passes_host_pointer(&self) -> bool {
        self.route == Route::Copy || self.wraps_arrays() || self.copies_at_creation()
    }

    /// Whether the program makes the series' timed transfers one by one, and so may block in each
    /// call or not. Parts and staging overlap their transfers, and directly used memory has none.
    pub fn may_block_in(&self, series: &Series) -> bool {
        let has_calls =
            matches!(self.memory, Memory::Buffer | Memory::SvmCoarse | Memory::UsmDevice);
        has_calls
            && self.route != Route::Staged
            && series.is_whole()
            && series.scope != Scope::Kernel
    }

    /// Whether even a discrete GPU's driver keeps each buffer in the host's memory too.
    pub fn has_host_copy(&self) -> bool {
        let on_host = MemFlags::USE_HOST_PTR
            | MemFlags::ALLOC_HOST_PTR
            | MemFlags::COPY_HOST_PTR
            | MemFlags::FORCE_HOST_MEMORY_INTEL;
        self.route == Route::Map || self.sets(on_host)
    }

    /// What the specification forbids for the role, or what would keep its data from arriving.
    pub fn conflict(&self, role: Role) -> Option<String> {
        let flags = self.flags(role);
        if let Some(both) = flags.contradiction() {
            return Some(format!("{both} exclude each other"));
        }
        let copies = flags.has_any(MemFlags::COPY_HOST_PTR);
        if copies && matches!(self.route, Route::Pinned | Route::Staged) {
            return Some(format!(
                "CL_MEM_COPY_HOST_PTR does the upload itself, so route `{}` cannot",
                self.route
            ));
        }
        let mut barred = MemFlags::NONE;
        if role.is_uploaded() {
            barred = barred | MemFlags::WRITE_ONLY;
        } else {
            barred = barred | MemFlags::COPY_HOST_PTR;
        }
        if role.is_uploaded() && !copies {
            barred = barred | MemFlags::HOST_READ_ONLY | MemFlags::HOST_NO_ACCESS;
        }
        if role.is_downloaded() {
            barred =
                barred | MemFlags::READ_ONLY | MemFlags::HOST_WRITE_ONLY | MemFlags::HOST_NO_ACCESS;
        }
        flags.has_any(barred).then(|| {
            format!(
                "an {role} buffer cannot have {}; the keys input, output and inout set flags for one role",
                flags & barred
            )
        })
    }

    /// Why `device` cannot honour this strategy, if it cannot.
    pub fn obstacle(&self, device: &Device) -> Option<&'static str> {
        if let Some(obstacle) = (self.input | self.output | self.inout).obstacle(device) {
            return Some(obstacle);
        }
        if self.nv_flags.is_some() && !device.has_extension("cl_nv_create_buffer") {
            return Some("needs the cl_nv_create_buffer extension of NVIDIA's driver");
        }
        match self.memory {
            Memory::Buffer => None,
            offered if device.shared_memory.contains(&offered) => None,
            Memory::SvmCoarse => {
                Some("the device has no shared virtual memory (CL_DEVICE_SVM_CAPABILITIES)")
            }
            Memory::SvmFine => Some(
                "the device has no fine-grained shared virtual memory (CL_DEVICE_SVM_CAPABILITIES)",
            ),
            Memory::UsmHost | Memory::UsmShared | Memory::UsmDevice => {
                Some("the device lacks this kind of memory from cl_intel_unified_shared_memory")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn access_flags_never_contradict_a_strategys_own() {
        let strategy = Strategy::uniform("s", MemFlags::READ_WRITE, Route::Copy);
        let flags = strategy.allocation(Role::Input, Bytes(4), true).flags;
        assert_eq!(flags, MemFlags::READ_WRITE | MemFlags::HOST_WRITE_ONLY);
    }
}
