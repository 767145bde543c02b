//! Where the C library is not glibc, every `host_allocator` is `system`.

use std::process::Command;

use crate::model::cell::HostAllocator;

pub const IS_CONTROLLABLE: bool = false;

pub fn configure(_worker: &mut Command, _allocator: HostAllocator, _allocating_threads: usize) {}

pub fn forget_history(_allocator: HostAllocator) {}

pub fn keep_memory(_program: &mut Command) {}
