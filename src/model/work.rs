//! What a job does in one sample. Rates and advice rest on this, and never on a kernel's name.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The amounts cover all of a sample's passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Each byte that the algorithm must read or write counts once.
    pub kernel_bytes: Bytes,
    pub flops: u64,
    /// This is the size of all the buffers together.
    pub buffer_bytes: Bytes,
    /// Transfers count only where the route copies explicitly.
    pub upload_bytes: Bytes,
    pub download_bytes: Bytes,
    #[serde(default)]
    pub character: Character,
}

/// What is known of how a kernel uses the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Character {
    /// It copies one buffer to another.
    Copy,
    /// The driver copies one buffer to another, with no kernel of ours.
    DriverCopy,
    /// It streams through memory with next to no arithmetic.
    Stream,
    /// It uses every byte of the cache lines that it touches.
    Dense,
    /// It uses a small part of each cache line that it touches.
    Sparse,
    /// It does as much arithmetic as it is told to, which finds the device's peak.
    Arithmetic,
    #[default]
    Unknown,
}

impl Character {
    /// Whether the kernel's rate is the memory's bandwidth.
    pub fn measures_bandwidth(self) -> bool {
        matches!(self, Self::Copy | Self::DriverCopy | Self::Stream)
    }
}
