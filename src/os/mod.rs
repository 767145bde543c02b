//! All that differs between operating systems and C libraries. `allocator` and `process` each have
//! two versions with the same interface.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "glibc.rs")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "other_libc.rs")]
pub mod allocator;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub mod process;

mod unsupported;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::model::units::{Bytes, Nanos};

/// A long-running program's malloc maps fresh pages for blocks from this size on. It is glibc's
/// `DEFAULT_MMAP_THRESHOLD_MAX`.
pub const MMAP_THRESHOLD: Bytes = Bytes(32 * Bytes::MIB);

/// What this process has used so far, over all its threads.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub page_faults: u64,
    pub cpu: Nanos,
}

/// Ends the process without running exit handlers, in which drivers hang and crash.
pub fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

pub fn resident_memory() -> Option<Bytes> {
    let mut system = System::new().ok()?;
    let this_process = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[this_process]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    Some(Bytes(system.process(this_process)?.memory()))
}

/// Advice, which only Linux takes.
pub fn prefer_huge_pages(_pages: &memmap2::MmapMut) {
    #[cfg(target_os = "linux")]
    let _ = _pages.advise(memmap2::Advice::HugePage);
}
