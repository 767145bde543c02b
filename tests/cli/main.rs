//! The real binary on real OpenCL runtimes: PoCL, PoCL beneath the layer in `tests/layer`, and
//! Oclgrind. `scripts/test` installs them.
#![cfg(target_os = "linux")]

mod allocator;
mod analyze;
mod charts;
mod commands;
mod compare;
mod docs;
mod energy;
mod faults;
mod folder;
mod kernels;
mod limits;
mod measuring;
mod own_kernels;
mod page;
mod refinement;
mod resume;
mod stored;
mod strategies;
mod studies;
mod support;
mod verification;
