//! Control of glibc's malloc, which drivers use too.
//!
//! Left alone, malloc raises its mmap threshold and keeps freed memory according to what was freed
//! before, so a cell's page faults would depend on the cells that ran ahead of it.

use std::env;
use std::hint::black_box;
use std::process::Command;

use itertools::Itertools;

use crate::model::cell::HostAllocator;

pub const IS_CONTROLLABLE: bool = true;

const MMAP_THRESHOLD: usize = super::MMAP_THRESHOLD.0 as usize;
const RETAINING: [(&str, usize); 2] = [("mmap_max", 0), ("trim_threshold", isize::MAX as usize)];

fn tunables(allocator: HostAllocator, allocating_threads: usize) -> Vec<(&'static str, usize)> {
    // Small blocks held in these caches would pin the heap above freed buffers.
    let no_caches = [("tcache_count", 0), ("mxfast", 0)];
    let thresholds = match allocator {
        HostAllocator::Settled => [("mmap_threshold", MMAP_THRESHOLD), ("trim_threshold", 1 << 30)],
        HostAllocator::Retain => RETAINING,
        HostAllocator::System => return Vec::new(),
    };
    // A further thread's own arena gives its memory back whatever the thresholds say.
    let one_arena = (allocating_threads > 1).then_some(("arena_max", 1));
    thresholds.into_iter().chain(no_caches).chain(one_arena).collect()
}

/// Sets a worker's allocator, except for what the user's environment already sets.
pub fn configure(worker: &mut Command, allocator: HostAllocator, allocating_threads: usize) {
    set_tunables(worker, tunables(allocator, allocating_threads));
}

/// Makes a program's malloc keep its memory, and changes nothing else about it.
pub fn keep_memory(program: &mut Command) {
    set_tunables(program, RETAINING.into());
}

fn set_tunables(worker: &mut Command, ours: Vec<(&str, usize)>) {
    let users = env::var("GLIBC_TUNABLES").unwrap_or_default();
    let is_free = |name: &str| {
        !users.contains(&format!("glibc.malloc.{name}="))
            && env::var_os(format!("MALLOC_{}_", name.to_uppercase())).is_none()
    };
    let ours = ours.into_iter().filter(|(name, _)| is_free(name));
    let mut all = ours.map(|(name, value)| format!("glibc.malloc.{name}={value}")).collect_vec();
    if !all.is_empty() {
        if !users.is_empty() {
            all.push(users);
        }
        worker.env("GLIBC_TUNABLES", all.join(":"));
    }
}

/// Makes the heap forget earlier visits.
pub fn forget_history(allocator: HostAllocator) {
    if allocator == HostAllocator::System {
        return;
    }
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe { libc::malloc_trim(0) };
    if allocator == HostAllocator::Settled {
        plug_large_holes();
    }
}

/// Trimming cannot remove free space below a live block, such as a kernel that the driver compiled
/// while buffers were allocated. Malloc would serve a large buffer from that hole instead of
/// mapping it, and hide the cliff. So the holes are allocated for good; never touched, they cost
/// only addresses.
fn plug_large_holes() {
    // SAFETY: `mallinfo` has no preconditions.
    let heap = || unsafe { libc::mallinfo() };
    for _ in 0..heap().fordblks.cast_unsigned() as usize / MMAP_THRESHOLD {
        let before = heap();
        let plug = black_box(Vec::<u8>::with_capacity(MMAP_THRESHOLD));
        let after = heap();
        if (after.hblks, after.arena) != (before.hblks, before.arena) {
            return;
        }
        std::mem::forget(plug);
    }
}
