//! The values that axes take.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, VariantArray};

use super::sample::Phase;
use super::units::Bytes;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Process,
    #[default]
    Full,
    Roundtrip,
    Transfer,
    Kernel,
}

impl Scope {
    /// Whether each sample allocates and releases its buffers.
    pub fn allocates(self) -> bool {
        self.times(Phase::Alloc)
    }

    pub fn times(self, phase: Phase) -> bool {
        match self {
            Self::Process => true,
            Self::Full => phase >= Phase::Alloc,
            Self::Roundtrip => (Phase::Fill..=Phase::Consume).contains(&phase),
            Self::Transfer => matches!(phase, Phase::Upload | Phase::Kernel | Phase::Download),
            Self::Kernel => phase == Phase::Kernel,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    #[default]
    Warm,
    Cold,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum HostAllocator {
    #[default]
    Settled,
    Retain,
    System,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub enum WorkGroup {
    #[default]
    Auto,
    Linear(u32),
    Planar(u32, u32),
}

impl WorkGroup {
    /// Returns the local size of a launch. `None` leaves it to the driver.
    pub fn local_size(self) -> Option<Vec<u64>> {
        match self {
            Self::Auto => None,
            Self::Linear(items) => Some(vec![items.into()]),
            Self::Planar(across, down) => Some(vec![across.into(), down.into()]),
        }
    }
}

impl fmt::Display for WorkGroup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.local_size() {
            None => f.pad("auto"),
            Some(sides) => f.pad(&sides.iter().join("x")),
        }
    }
}

impl FromStr for WorkGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let side = |side: &str| side.trim().parse().ok().filter(|&items: &u32| items > 0);
        match lower.split(['x', '×']).map(side).collect_vec()[..] {
            _ if lower == "auto" => Ok(Self::Auto),
            [Some(items)] => Ok(Self::Linear(items)),
            [Some(across), Some(down)] => Ok(Self::Planar(across, down)),
            _ => Err(format!(
                "`{text}` is not a work group; write \"auto\", a number from 1 up, or \"16x16\""
            )),
        }
    }
}

/// Bytes that a work item moves in one access.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub enum Width {
    #[default]
    Auto,
    Fixed(u64),
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Fixed(bytes) => bytes.fmt(f),
        }
    }
}

impl FromStr for Width {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            _ if text.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Ok(Bytes(bytes @ ..=128)) if bytes.is_power_of_two() => Ok(Self::Fixed(bytes)),
            _ => Err(format!(
                "`{text}` is not a width; write \"auto\" or 1, 2, 4, 8, 16, 32, 64 or 128 (bytes)"
            )),
        }
    }
}

/// Which elements a work item of `copy` takes.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// Neighbouring items take neighbouring accesses.
    #[default]
    Interleaved,
    /// Each item walks through a block of its own.
    Blocks,
}

/// What holds the pixels of `convolution`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    Buffer,
    Image,
}

/// How long a program's ordinary arrays live.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum HostArrays {
    /// They outlive the job.
    Kept,
    /// The program allocates and frees them for each job.
    Fresh,
    /// Only the arrays behind the buffers are fresh. Runs of format 1 measured this, for a strategy
    /// that also copies from other arrays.
    Mixed,
}

impl HostArrays {
    pub const CONFIGURABLE: [Self; 2] = [Self::Kept, Self::Fresh];
}

/// The order in which the parts' commands are enqueued.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Enqueue {
    /// One part's upload, kernel and download come first, and then the next part's.
    #[default]
    Interleaved,
    /// All uploads come first, then all kernels, and then all downloads.
    ByPhase,
}

/// How the host waits for the device.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub enum Wait {
    #[default]
    Finish,
    Event,
    Spin,
    Sleep(Duration),
    Callback,
}

impl Wait {
    const USUAL_SLEEP: Duration = Duration::from_millis(1);
    pub const USUAL: [Self; 5] =
        [Self::Finish, Self::Event, Self::Spin, Self::Callback, Self::Sleep(Self::USUAL_SLEEP)];
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finish => f.pad("finish"),
            Self::Event => f.pad("event"),
            Self::Spin => f.pad("spin"),
            Self::Sleep(interval) => write!(f, "sleep {}", humantime::format_duration(*interval)),
            Self::Callback => f.pad("callback"),
        }
    }
}

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let sleep = |interval: &str| match interval.trim_start_matches([' ', ':']) {
            "" => Some(Self::USUAL_SLEEP),
            interval => humantime::parse_duration(interval)
                .ok()
                .filter(|time| (Duration::from_micros(1)..=Duration::from_secs(1)).contains(time)),
        };
        let plain = Self::USUAL.into_iter().find(|wait| wait.to_string() == lower);
        plain.or_else(|| sleep(lower.strip_prefix("sleep")?).map(Self::Sleep)).ok_or_else(|| {
            format!("`{text}` is not a way to wait; write finish, event, spin, callback, or sleep with an interval from 1us to 1s, such as \"sleep 100us\"")
        })
    }
}

pub type Params = BTreeMap<String, ParamValue>;

/// The value of a kernel's param, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ParamValue {
    Whole(u64),
    Text(String),
}

impl ParamValue {
    /// The number that the value stands for, which may be a fraction such as `1/16`.
    pub fn as_f64(&self) -> Option<f64> {
        let text = self.to_string();
        let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
        Some(above.trim().parse::<f64>().ok()? / below.trim().parse::<f64>().ok()?)
            .filter(|number| number.is_finite())
    }
}

impl fmt::Display for ParamValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
