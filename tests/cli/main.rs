//! The real binary on real OpenCL runtimes: PoCL, PoCL beneath the layer in `tests/layer`, and
//! Oclgrind. `scripts/test` installs them.
#![cfg(target_os = "linux")]

mod allocator;
mod analyze;
mod charts;
mod commands;
mod compare;
mod energy;
mod faults;
mod own_kernels;
mod studies;
mod folder;
mod kernels;
mod limits;
mod measuring;
mod page;
mod refinement;
mod resume;
mod stored;
mod strategies;
mod support;
mod verification;
