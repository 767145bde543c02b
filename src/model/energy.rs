//! What sensors say of a cell.

use serde::{Deserialize, Serialize};

use super::units::Bytes;

/// From a cell's energy pass. Whatever no sensor gave is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    pub watts: Option<f64>,
    pub idle_watts: Option<f64>,
    /// Why there are no watts.
    pub lack: Option<String>,
    pub gauges: Gauges,
    pub counters: Counters,
}

/// Readings of a moment, or their summary over a pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauges {
    pub busy_percent: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub memory_clock_mhz: Option<f64>,
    pub temperature_c: Option<f64>,
    pub device_memory: Option<Bytes>,
    /// Such as `5.0 x16`.
    pub pcie_link: Option<String>,
}

/// Means over a pass, from a GPU's performance counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub occupancy_percent: Option<f64>,
    pub dram_percent: Option<f64>,
    /// Both ways together.
    pub pcie_gbps: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub mhz: f64,
    /// What the driver says is holding it down, if anything.
    pub limit: Option<String>,
}

/// A device's sensors, as they were when it was listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    /// The energy sensor, and the parts of the machine that it covers.
    pub energy: Option<String>,
    /// Why there is none, and how to get one.
    pub lack: Option<String>,
    /// The other figures that can be read.
    pub others: Vec<String>,
    /// About the state that the device is in.
    pub warnings: Vec<String>,
}
