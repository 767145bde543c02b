//! A cross-vendor OpenCL profiler. The command line is the supported interface; the library exists
//! for the binary, the tests and the benchmark.
//!
//! Data and imports go one way, [`config`] → [`plan`] → [`job`] → [`measure`] → [`store`] → [`analysis`] →
//! [`report`], driven by the loop in [`sweep`]. `docs/architecture.md` has the map.

pub mod analysis;
pub mod cli;
pub mod config;
#[cfg(test)]
mod fixtures;
mod grouping;
pub mod job;
pub mod measure;
pub mod model;
pub mod opencl;
pub mod os;
pub mod overwrite;
pub mod plan;
pub mod report;
pub mod search;
pub mod sensors;
pub mod stats;
pub mod store;
pub mod sweep;
pub mod text_file;
pub mod timings;
pub mod trace;
pub mod worker;
pub mod workload;

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(32),
        failure_persistence: None,
        ..Default::default()
    }
}
