//! The energy of the CPU packages, from the powercap framework. It serves AMD's CPUs too.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{entries, has_name, number, text};
use crate::sensors::{Power, PowerSensor};

pub struct Packages(Mutex<Vec<Zone>>);

struct Zone {
    folder: PathBuf,
    /// These are the latest reading and what the counter's wraps have hidden, in microjoules.
    latest: f64,
    wrapped: f64,
}

impl Packages {
    /// Zones overlap: a package holds its cores, `psys` holds the packages, and `intel-rapl-mmio`
    /// shows a package a second time.
    pub fn find(root: &Path) -> Result<Self, String> {
        let is_package = |zone: &PathBuf| {
            has_name(zone, |name| name.starts_with("intel-rapl:"))
                && text(&zone.join("name")).is_ok_and(|name| name.starts_with("package-"))
        };
        let zones = entries(&root.join("class/powercap")).into_iter().filter(is_package);
        let zones: Vec<_> =
            zones.map(|folder| Zone { folder, latest: 0.0, wrapped: 0.0 }).collect();
        if zones.is_empty() {
            return Err("this system offers no RAPL counter, which takes Linux on real Intel or AMD hardware, with the intel_rapl_msr module".into());
        }
        Ok(Self(zones.into()))
    }
}

impl PowerSensor for Packages {
    fn describe(&self) -> String {
        "RAPL, which covers the CPU packages with any integrated GPU, and not the memory".into()
    }

    fn read(&self) -> Result<Power, String> {
        let mut microjoules = 0.0;
        for zone in self.0.lock().expect("no thread panics").iter_mut() {
            let now = number(&zone.folder.join("energy_uj"))?;
            if now < zone.latest {
                zone.wrapped += number(&zone.folder.join("max_energy_range_uj"))?;
            }
            zone.latest = now;
            microjoules += zone.wrapped + now;
        }
        Ok(Power::Joules(microjoules / 1e6))
    }
}
