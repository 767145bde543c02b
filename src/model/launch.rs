//! What is known of one of a custom kernel's launches.

use serde::{Deserialize, Serialize};

use super::units::{Bytes, Nanos};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchFigures {
    pub entry: String,
    /// A pass makes the launch this many times.
    pub count: usize,
    /// All of those take this long in a sample, by events. A lone launch has no time of its own.
    pub time_ns: Option<Nanos>,
    pub usage: KernelUsage,
}

/// What a driver tells of a built kernel. Whatever it does not tell is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelUsage {
    /// This is for each work group, with the local memory of its arguments.
    pub local_memory: Option<Bytes>,
    /// This is for each work item.
    pub private_memory: Option<Bytes>,
    pub preferred_multiple: Option<u64>,
    pub registers: Option<u64>,
    pub spills: Option<Bytes>,
}
