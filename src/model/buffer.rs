//! What a kernel does with a buffer, and what kind of memory holds it.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Input,
    Output,
    InOut,
    /// Launches hand data on in it, and the host never sees it.
    Scratch,
}

impl Role {
    pub const TRANSFERRED: [Self; 3] = [Self::Input, Self::Output, Self::InOut];

    pub fn is_uploaded(self) -> bool {
        matches!(self, Self::Input | Self::InOut)
    }

    pub fn is_downloaded(self) -> bool {
        matches!(self, Self::Output | Self::InOut)
    }

    /// How often one pass must read or write each byte.
    pub fn accesses(self) -> u64 {
        u64::from(self.is_uploaded()) + u64::from(self.is_downloaded())
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    #[default]
    Buffer,
    SvmCoarse,
    SvmFine,
    UsmHost,
    UsmShared,
    UsmDevice,
}

impl Memory {
    /// Whether host and device use the same pointer.
    pub fn has_one_pointer(self) -> bool {
        !matches!(self, Self::Buffer | Self::UsmDevice)
    }
}
