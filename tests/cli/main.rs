//! The real binary on real OpenCL runtimes: PoCL, PoCL beneath the layer in `tests/layer`, and
//! Oclgrind. `scripts/test` installs them.
#![cfg(target_os = "linux")]

mod allocator;
mod charts;
mod commands;
mod folder;
mod kernels;
mod limits;
mod measuring;
mod strategies;
mod support;
mod verification;
