//! A GPU under the amdgpu, i915 or xe kernel driver.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::link::Link;
use super::{entries, has_name, name_of, number, text};
use crate::model::device::Class;
use crate::model::energy::{Clock, Gauges};
use crate::model::units::Bytes;
use crate::sensors::{GpuSensor, PciAddress, Power, PowerSensor};

/// Counters come first. xe's second channel is the package, for cards that do not measure the
/// board.
const POWER_FILES: [&str; 4] = ["energy1_input", "energy2_input", "power1_average", "power1_input"];

pub struct Card {
    folder: PathBuf,
    hwmon: Option<PathBuf>,
    is_integrated: bool,
    /// An integrated GPU has no link, whatever its files say.
    link: Option<Link>,
}

impl Card {
    pub fn find(root: &Path, address: PciAddress, class: Class) -> Result<Self, String> {
        let matching = entries(&root.join("bus/pci/devices"))
            .into_iter()
            .filter(|folder| has_name(folder, |name| name.ends_with(&address.to_string())));
        let folder = matching.exactly_one().map_err(|_| "sysfs has no one device at its PCI address; sensors need Linux, and /sys within a container")?;
        // i915 also has a folder for each of a card's tiles, named like `i915_gt0`.
        let is_of_card = |hwmon: &PathBuf| {
            text(&hwmon.join("name"))
                .is_ok_and(|name| ["amdgpu", "i915", "xe"].contains(&name.as_str()))
        };
        let is_integrated = class == Class::Integrated;
        Ok(Self {
            hwmon: entries(&folder.join("hwmon")).into_iter().find(is_of_card),
            is_integrated,
            link: (!is_integrated).then(|| Link::of(&folder)),
            folder,
        })
    }

    /// amdgpu's table starts with two bytes of length and then its format, which is 1 for a card.
    pub fn has_metrics_of_apu(&self) -> bool {
        let table = fs::read(self.folder.join("gpu_metrics")).unwrap_or_default();
        matches!(table[..], [_, _, 2 | 3, ..])
    }

    pub fn power(&self) -> Result<Box<dyn PowerSensor>, String> {
        let files = self.hwmon.iter().flat_map(|hwmon| POWER_FILES.map(|name| hwmon.join(name)));
        // amdgpu has files that fail when read, on cards without that sensor.
        let file = files.filter(|file| file.exists()).find_or_first(|file| number(file).is_ok());
        let file =
            file.ok_or("its kernel driver offers no power sensor (hwmon); a newer kernel may")?;
        Ok(Box::new(PowerFile(file)))
    }

    /// An APU's buffers count as VRAM or as system memory, depending on the version of Linux.
    fn memory_in_use(&self) -> Option<Bytes> {
        let mut bytes = self.attribute("mem_info_vram_used")?;
        if self.is_integrated {
            bytes += self.attribute("mem_info_gtt_used")?;
        }
        Some(Bytes(bytes as u64))
    }

    fn attribute(&self, file: &str) -> Option<f64> {
        number(&self.folder.join(file)).ok()
    }

    fn monitored(&self, file: &str) -> Option<f64> {
        number(&self.hwmon.as_ref()?.join(file)).ok()
    }

    /// Returns Intel's files of the actual clock and of whether it is throttled: xe's, or else
    /// i915's.
    fn intel_files(&self) -> Option<[PathBuf; 2]> {
        let xe = ["act_freq", "throttle/status"]
            .map(|file| self.folder.join("tile0/gt0/freq0").join(file));
        let cards = entries(&self.folder.join("drm"))
            .into_iter()
            .filter(|card| has_name(card, |name| name.starts_with("card")));
        let i915 = cards.map(|card| {
            ["rps_act_freq_mhz", "throttle_reason_status"]
                .map(|file| card.join("gt/gt0").join(file))
        });
        [xe].into_iter().chain(i915).find(|[clock, _]| clock.exists())
    }
}

impl GpuSensor for Card {
    fn gauges(&self) -> Gauges {
        Gauges {
            busy_percent: self.attribute("gpu_busy_percent"),
            clock_mhz: self
                .clock()
                .map(|clock| clock.mhz)
                .or_else(|| Some(self.monitored("freq1_input")? / 1e6)),
            memory_clock_mhz: self.monitored("freq2_input").map(|hertz| hertz / 1e6),
            temperature_c: self
                .monitored("temp1_input")
                .or_else(|| self.monitored("temp2_input"))
                .map(|millidegrees| millidegrees / 1e3),
            device_memory: self.memory_in_use(),
            pcie_link: self.link.as_ref().and_then(Link::describe),
        }
    }

    /// amdgpu gives a clock without a reason, which after a sample is mostly the idle one.
    fn clock(&self) -> Option<Clock> {
        let [clock, throttled] = self.intel_files()?;
        let limit = (number(&throttled) == Ok(1.0)).then(|| "power or heat".into());
        Some(Clock { mhz: number(&clock).ok().filter(|&mhz| mhz > 0.0)?, limit })
    }

    fn lanes(&self) -> Option<(u32, u32)> {
        self.link.as_ref()?.lanes()
    }
}

struct PowerFile(PathBuf);

impl PowerSensor for PowerFile {
    fn describe(&self) -> String {
        format!("hwmon's {}, which covers the GPU and not the host", name_of(&self.0))
    }

    fn read(&self) -> Result<Power, String> {
        let whole_units = number(&self.0)? / 1e6;
        Ok(if has_name(&self.0, |name| name.starts_with("energy")) {
            Power::Joules(whole_units)
        } else {
            Power::Watts(whole_units)
        })
    }
}
