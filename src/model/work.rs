//! What a job does in one sample. Rates and advice rest on this, and never on a kernel's name.

use internment::Intern;
use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// The amounts cover all of a sample's passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Each byte that the algorithm must read or write counts once.
    pub kernel_bytes: Bytes,
    pub flops: u64,
    /// A config may count the work in a unit of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Items>,
    /// This is the size of all the buffers together.
    pub buffer_bytes: Bytes,
    /// Transfers count only where the route copies explicitly.
    pub upload_bytes: Bytes,
    pub download_bytes: Bytes,
    #[serde(default)]
    pub character: Character,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Items {
    pub count: u64,
    /// This is a plural, such as `pixels`.
    pub name: Intern<String>,
}

impl Items {
    pub fn new(count: u64, name: &str) -> Self {
        Self { count, name: Intern::from_ref(name) }
    }
}

/// What a kernel's rate counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkUnit {
    Bytes,
    Flops,
    Items(Intern<String>),
}

impl Work {
    /// Whoever declares a kernel's items or operations wants its rate in those.
    pub fn own_unit(&self) -> WorkUnit {
        let counts_operations =
            matches!(self.character, Character::Unknown | Character::Arithmetic);
        match self.items {
            Some(items) => WorkUnit::Items(items.name),
            None if counts_operations && self.flops > 0 => WorkUnit::Flops,
            None => WorkUnit::Bytes,
        }
    }

    pub fn own_amount(&self) -> u64 {
        match self.own_unit() {
            WorkUnit::Bytes => self.kernel_bytes.0,
            WorkUnit::Flops => self.flops,
            WorkUnit::Items(_) => self.items.map_or(0, |items| items.count),
        }
    }
}

impl WorkUnit {
    /// Returns the unit of a [`Rate`](super::units::Rate) of this.
    pub fn per_second(self) -> String {
        match self {
            Self::Bytes => "GB/s".into(),
            Self::Flops => "GFLOP/s".into(),
            Self::Items(name) => format!("G {name}/s"),
        }
    }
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
    /// It does next to nothing, so its time is that of a launch.
    Launch,
    /// Each of its items is a load that waits for the one before.
    Latency,
    /// Its bytes are read from local memory.
    LocalMemory,
    /// It streams through an image.
    Image,
    /// Each of its items is an atomic operation.
    Atomic,
    #[default]
    Unknown,
}

impl Character {
    /// Whether the kernel serves only to describe a device.
    pub fn is_probe(self) -> bool {
        matches!(self, Self::Latency | Self::LocalMemory | Self::Image | Self::Atomic)
    }

    /// Whether a CPU gets more or less work than a GPU at the same size, so that only rates compare.
    pub fn fits_work_to_device(self) -> bool {
        matches!(self, Self::Latency | Self::Atomic)
    }

    /// Whether the kernel's rate is the memory's bandwidth.
    pub fn measures_bandwidth(self) -> bool {
        matches!(self, Self::Copy | Self::DriverCopy | Self::Stream)
    }
}
