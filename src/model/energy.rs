//! What sensors say of a cell.

use serde::{Deserialize, Serialize};

use super::units::{Bytes, Nanos};

/// Where a job has less of a pass's time, the sensors' noise would outweigh it.
const LEAST_SHARE: f64 = 0.1;

/// What a cell's energy pass read. Whatever no sensor gave is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    pub watts: Option<f64>,
    pub idle_watts: Option<f64>,
    /// Why there are no watts.
    pub lack: Option<String>,
    /// A run of the job took this long on average while the sensors were read.
    #[serde(default)]
    pub run_ns: Option<Nanos>,
    pub gauges: Gauges,
    pub counters: Counters,
}

impl Energy {
    /// Takes other work out of the means. `other` is a pass of that work alone, and the job itself
    /// had `share` of this pass's time.
    pub fn remove(&mut self, other: &Self, share: f64) {
        let of_job = |mean: Option<f64>, of_other: Option<f64>| {
            Some(((mean? - (1.0 - share) * of_other?) / share).max(0.0))
        };
        let percent_of_job =
            |mean, of_other| of_job(mean, of_other).map(|percent| percent.min(100.0));
        self.watts = of_job(self.watts, other.watts).filter(|&watts| watts > 0.0);
        self.gauges.busy_percent =
            percent_of_job(self.gauges.busy_percent, other.gauges.busy_percent);
        self.counters = Counters {
            occupancy_percent: percent_of_job(
                self.counters.occupancy_percent,
                other.counters.occupancy_percent,
            ),
            dram_percent: percent_of_job(self.counters.dram_percent, other.counters.dram_percent),
            pcie_gbps: of_job(self.counters.pcie_gbps, other.counters.pcie_gbps),
        };
        if share < LEAST_SHARE {
            self.watts = None;
            self.gauges.busy_percent = None;
            self.counters = Counters::default();
            self.lack.get_or_insert_with(|| {
                "restoring the kernel's data takes nearly all of the pass".into()
            });
        }
        self.lack = self.lack.take().or(other.lack.clone());
    }
}

/// Readings of a moment, or their summary over a pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauges {
    pub busy_percent: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub memory_clock_mhz: Option<f64>,
    pub temperature_c: Option<f64>,
    pub device_memory: Option<Bytes>,
    /// This is spelled like `5.0 x16`.
    pub pcie_link: Option<String>,
}

/// Means over a pass, from a GPU's performance counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub occupancy_percent: Option<f64>,
    pub dram_percent: Option<f64>,
    /// This counts both ways together.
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
    /// This names the energy sensor, and the parts of the machine that it covers.
    pub energy: Option<String>,
    /// Why there is none, and how to get one.
    pub lack: Option<String>,
    /// The other figures that can be read.
    pub others: Vec<String>,
    /// About the state that the device is in.
    pub warnings: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pass(watts: f64, busy: f64) -> Energy {
        let gauges = Gauges { busy_percent: Some(busy), ..Gauges::default() };
        Energy { watts: Some(watts), gauges, ..Energy::default() }
    }

    #[test]
    fn restoring_is_taken_out_of_the_means_unless_it_drowns_the_job() {
        let mut mixed = pass(0.25 * 400.0 + 0.75 * 200.0, 0.25 * 90.0 + 0.75 * 10.0);
        mixed.remove(&pass(200.0, 10.0), 0.25);
        assert_eq!(mixed, pass(400.0, 90.0));

        let mut drowned = pass(202.0, 11.0);
        drowned.remove(&pass(200.0, 10.0), 0.01);
        assert_eq!((drowned.watts, drowned.gauges.busy_percent), (None, None));
        assert!(drowned.lack.is_some());
    }
}
