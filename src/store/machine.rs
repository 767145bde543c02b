//! The host, as a stored run describes it. Runs get shared, so nothing here names a user or a host.

use std::collections::BTreeMap;
use std::{env, process};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, Pid, Process, ProcessRefreshKind, ProcessesToUpdate,
    RefreshKind, System,
};

use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::sensors::Probes;

/// Settings whose values are words or paths.
const SETTINGS: [&str; 11] = [
    "GLIBC_TUNABLES",
    "LD_PRELOAD",
    "OCL_ICD_FILENAMES",
    "OCL_ICD_VENDORS",
    "OPENCL_DYLIB_PATH",
    "OPENCL_LAYERS",
    "OPENCL_VENDOR_PATH",
    "POCL_DEVICES",
    "POCL_WORK_GROUP_METHOD",
    "RUSTICL_ENABLE",
    "HSA_OVERRIDE_GFX_VERSION",
];

/// These families of variables steer drivers or malloc. Other programs use the prefixes too, so of
/// their values only numbers and switches are kept.
const FAMILIES: [&str; 14] = [
    "AMD_",
    "CL_CONFIG_",
    "CUDA_",
    "GPU_",
    "HSA_",
    "MALLOC_",
    "NEO",
    "OCLGRIND_",
    "OCL_",
    "PAL_",
    "POCL_",
    "ROCR_",
    "ROC_",
    "RUSTICL_",
];
const UNREADABLE: &str = "cannot read this machine's description";
const WITHHELD: &str = "(set)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub os: String,
    pub os_kernel: String,
    pub architecture: String,
    pub cpu: String,
    pub cpu_threads: usize,
    pub memory: Bytes,
    pub environment: BTreeMap<String, String>,
}

impl Machine {
    pub fn this() -> Result<Self> {
        let cpus = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system =
            System::new_with_specifics(cpus.with_memory(MemoryRefreshKind::nothing().with_ram()))
                .context(UNREADABLE)?;
        let variables = env::vars_os().map(|(name, value)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        });
        Ok(Self {
            os: System::long_os_version().unwrap_or_else(|_| env::consts::OS.into()),
            os_kernel: System::kernel_version().unwrap_or_default(),
            architecture: env::consts::ARCH.into(),
            cpu: system.cpus().first().map(|cpu| cpu.brand().trim().into()).unwrap_or_default(),
            cpu_threads: std::thread::available_parallelism().map_or(1, usize::from),
            memory: Bytes(system.total_memory()),
            environment: variables
                .filter_map(|(name, value)| Some((name.clone(), recorded(&name, &value)?)))
                .collect(),
        })
    }

    pub fn as_device(&self) -> Device {
        Device::host(self.cpu_threads, self.memory, Probes::find(Class::Host, "", None).survey())
    }

    /// The memory that can be had now, within the control group's limit if there is one.
    pub fn free_memory() -> Result<Bytes> {
        let mut system = System::new().context(UNREADABLE)?;
        system.refresh_memory();
        let this_process = Pid::from_u32(process::id());
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[this_process]),
            false,
            ProcessRefreshKind::nothing(),
        );
        let limits = system.process(this_process).and_then(Process::cgroup_limits);
        // The group's free memory is no use, since it counts the page cache as taken.
        let in_group = limits.map(|limits| limits.total_memory.saturating_sub(limits.rss));
        let on_machine =
            unclaimed(system.total_memory(), system.used_memory(), system.available_memory());
        Ok(Bytes(on_machine.min(in_group.unwrap_or(u64::MAX))))
    }
}

/// On macOS, the memory that is called available includes the pages that other programs are using.
fn unclaimed(total: u64, used: u64, available: u64) -> u64 {
    available.min(total.saturating_sub(used))
}

/// What is stored of a variable, if anything.
fn recorded(name: &str, value: &str) -> Option<String> {
    if SETTINGS.contains(&name) {
        // Folders often hold the user's name.
        let parts = value
            .split([':', ';'])
            .map(|part| part.rsplit(['/', '\\']).find(|name| !name.is_empty()));
        return Some(parts.flatten().join(":"));
    }
    let is_number =
        value.len() <= 20 && value.chars().all(|c| c.is_ascii_digit() || c == ',' || c == '-');
    let is_switch = ["true", "false", "on", "off"].contains(&value.to_lowercase().as_str());
    let is_steering = FAMILIES.iter().any(|family| name.starts_with(family));
    is_steering.then(|| if is_number || is_switch { value } else { WITHHELD }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_that_other_programs_use_is_not_free_even_if_it_is_called_available() {
        assert_eq!(unclaimed(16, 12, 13), 4);
    }

    #[test]
    fn settings_are_kept_and_whatever_may_be_private_is_not() {
        let kept = |name, value| recorded(name, value).unwrap();
        assert_eq!(kept("GPU_PINNED_XFER_SIZE", "128"), "128");
        assert_eq!(
            kept("GLIBC_TUNABLES", "glibc.malloc.mxfast=0:a=1"),
            "glibc.malloc.mxfast=0:a=1"
        );
        assert_eq!(kept("OPENCL_LAYERS", "/home/me/a.so:/home/me/b.so"), "a.so:b.so");
        assert_eq!(kept("POCL_CACHE_DIR", "/home/me/cache"), WITHHELD);
        assert_eq!(kept("GPU_CLOUD_TOKEN", "s3cret"), WITHHELD);
        assert_eq!(recorded("HOME", "/home/me"), None);
    }
}
