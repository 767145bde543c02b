//! The real binary on real OpenCL runtimes: PoCL, PoCL beneath the layer in `tests/layer`, and
//! Oclgrind. `scripts/test` installs them.
#![cfg(target_os = "linux")]

mod allocator;
mod analyze;
mod arguments;
mod card;
mod charts;
mod commands;
mod compare;
mod contests;
mod custom_checks;
mod custom_kernels;
mod docs;
mod energy;
mod faults;
mod folder;
mod gate;
mod host_arrays;
mod kernels;
mod limits;
mod loaders;
mod measuring;
mod other_hardware;
mod page;
mod refinement;
mod restoring;
mod resume;
mod rival_kernels;
mod scripting;
mod searching;
mod stored;
mod strategies;
mod studies;
mod support;
mod tracing;
mod variants;
mod verification;
