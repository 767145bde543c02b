//! The library that `clsweep trace` and `clsweep try` put into a program. It records and forwards, and
//! leaves all analysis to clsweep. It needs only the standard library, so that `build.rs` can make it.
//!
//! # Safety
//! Nearly every function here is unsafe for one reason: it passes on a program's arguments, or makes
//! calls of its own with the program's handles. They are sound where the program's own call was.
#![allow(unsafe_op_in_unsafe_fn, non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod dispatch;

mod capture;
mod cl;
mod commands;
mod device_times;
mod digest;
#[cfg(unix)]
mod icd;
#[cfg(windows)]
mod layer;
mod log;
mod memory;
mod programs;
#[allow(dead_code, reason = "clsweep reads what the hook writes")]
mod protocol;
mod queues;
mod recorder;
#[path = "../src/opencl/relay.rs"]
mod relay;
mod reuse;
mod sampling;
mod settings;
mod staging;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Returns every function that the hook takes over.
fn all_intercepts() -> impl Iterator<Item = dispatch::Intercept> {
    let modules = [
        capture::intercepts,
        commands::intercepts,
        dispatch::intercepts,
        memory::intercepts,
        programs::intercepts,
        queues::intercepts,
    ];
    modules.into_iter().flat_map(|intercepts| intercepts())
}

/// No driver is called while a lock is held, since its callbacks may call the hook from another thread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
