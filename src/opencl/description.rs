//! What a driver tells of a built kernel: its parameters, and what it uses of the device.

use std::fmt;
use std::sync::LazyLock;

use opencl3::kernel::{
    CL_KERNEL_ARG_ACCESS_READ_ONLY, CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
    CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_LOCAL,
};
use regex_lite::Regex;

use super::{Kernel, Program};
use crate::model::launch::KernelUsage;
use crate::model::units::Bytes;

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
const CL_KERNEL_REGISTER_COUNT_INTEL: u32 = 0x425b;

pub struct Parameter {
    pub name: String,
    pub space: AddressSpace,
    /// A driver spells this like `float4*`.
    pub type_name: String,
    /// This is `None` where the kernel may both read and write, and for all but images.
    pub access: Option<ImageAccess>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AddressSpace {
    Global,
    Constant,
    Local,
    Private,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let qualifier = match (self.access, self.space) {
            (Some(ImageAccess::ReadOnly), _) => "__read_only ",
            (Some(ImageAccess::WriteOnly), _) => "__write_only ",
            (None, AddressSpace::Global) => "__global ",
            (None, AddressSpace::Constant) => "__constant ",
            (None, AddressSpace::Local) => "__local ",
            (None, AddressSpace::Private) => "",
        };
        write!(f, "{qualifier}{} {}", self.type_name, self.name)
    }
}

impl Kernel {
    /// A parameter that the driver does not describe is `None`.
    pub fn parameters(&self) -> Vec<Option<Parameter>> {
        let describe = |index| {
            if self.context.lacks_opencl_1_2 {
                return None;
            }
            let space = match self.handle.get_arg_address_qualifier(index).ok()? {
                CL_KERNEL_ARG_ADDRESS_GLOBAL => AddressSpace::Global,
                CL_KERNEL_ARG_ADDRESS_CONSTANT => AddressSpace::Constant,
                CL_KERNEL_ARG_ADDRESS_LOCAL => AddressSpace::Local,
                _ => AddressSpace::Private,
            };
            let type_name =
                self.handle.get_arg_type_name(index).ok().filter(|name| !name.is_empty())?;
            let access = match self.handle.get_arg_access_qualifier(index).ok()? {
                _ if !type_name.starts_with("image") => None,
                CL_KERNEL_ARG_ACCESS_READ_ONLY => Some(ImageAccess::ReadOnly),
                CL_KERNEL_ARG_ACCESS_WRITE_ONLY => Some(ImageAccess::WriteOnly),
                _ => None,
            };
            Some(Parameter {
                name: self.handle.get_arg_name(index).ok()?,
                space,
                type_name,
                access,
            })
        };
        (0..self.parameter_count()).map(describe).collect()
    }

    /// The local memory includes that of the arguments which were last set.
    pub fn usage(&self, program: &Program, entry: &str) -> KernelUsage {
        let device = self.context.device.id();
        let of_intel = |query| {
            let bytes = self.handle.get_work_group_data(device, query).ok()?;
            let mut number = [0; 8];
            number.get_mut(..bytes.len()).filter(|room| !room.is_empty())?.copy_from_slice(&bytes);
            Some(u64::from_le_bytes(number))
        };
        let [registers, spills] = if self.context.is_intels_gpu {
            [CL_KERNEL_REGISTER_COUNT_INTEL, CL_KERNEL_SPILL_MEM_SIZE_INTEL].map(of_intel)
        } else {
            registers_and_spills(&program.log, entry)
        };
        KernelUsage {
            local_memory: self.handle.get_local_mem_size(device).ok().map(Bytes),
            private_memory: self.handle.get_private_mem_size(device).ok().map(Bytes),
            preferred_multiple: self
                .handle
                .get_work_group_size_multiple(device)
                .ok()
                .map(|items| items as u64),
            registers,
            spills: spills.map(Bytes),
        }
    }
}

/// NVIDIA's driver tells these only in its build log.
fn registers_and_spills(log: &str, entry: &str) -> [Option<u64>; 2] {
    static FIGURES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"Used (\d+) registers", r"(\d+) bytes spill stores"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let mut sections = log.split("Compiling entry function '").skip(1);
    let section = sections.find(|section| section.split('\'').next() == Some(entry));
    FIGURES.each_ref().map(|figure| figure.captures(section?)?[1].parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_gets_its_own_figures_from_nvidias_log() {
        let section = |entry, spills, registers| {
            format!(
                "ptxas info    : Compiling entry function '{entry}' for 'sm_90'\n\
                 ptxas         .     64 bytes stack frame, {spills} bytes spill stores, 8 bytes spill loads\n\
                 ptxas info    : Used {registers} registers, used 0 barriers\n"
            )
        };
        let log = section("sum_all", 40, 255) + &section("sum", 0, 16);
        assert_eq!(registers_and_spills(&log, "sum"), [Some(16), Some(0)]);
        assert_eq!(registers_and_spills(&log, "sum_all"), [Some(255), Some(40)]);
        assert_eq!(registers_and_spills("", "sum"), [None, None]);
    }
}
