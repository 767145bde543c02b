//! Energy, counters and clocks. Sensors are only read, and only by the worker, since NVML is a driver.

mod meter;
mod nvml;
mod reader;
mod sysfs;
mod trace;

use std::path::Path;
use std::thread;
use std::time::Duration;

use itertools::{Itertools, chain};

pub use self::meter::{Meter, idle_watts};
use crate::model::device::Class;
use crate::model::energy::{Clock, Counters, Gauges, Sensors};
use crate::model::pci::PciAddress;

const SYSFS: &str = "/sys";
/// A desktop alone keeps a GPU less busy than this.
const BUSY_PERCENT: f64 = 20.0;
/// A busy counter may still show the last second of an earlier run.
const BUSY_MEMORY: Duration = Duration::from_millis(1100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    /// The count runs from some fixed moment.
    Joules(f64),
    Watts(f64),
}

pub trait PowerSensor: Send + Sync {
    /// Returns its name, and the parts of the machine that it covers.
    fn describe(&self) -> String;
    /// The error says why, and what to do about it.
    fn read(&self) -> Result<Power, String>;

    /// Whether a reading holds up the calls that the job makes.
    fn slows_the_job(&self) -> bool {
        false
    }
}

/// Ends a count, and gives its means.
pub type Count = Box<dyn FnOnce() -> Counters + Send>;

pub trait GpuSensor: Send + Sync {
    fn gauges(&self) -> Gauges;
    /// This is cheap enough for every visit.
    fn clock(&self) -> Option<Clock>;
    /// Returns the link's width, and the width that it could have.
    fn lanes(&self) -> Option<(u32, u32)>;

    fn other_programs(&self) -> usize {
        0
    }

    fn start_count(&self) -> Option<Count> {
        None
    }
}

/// Whether the system's kernel knows the GPU as part of an APU. That holds even where ROCm is told to
/// give it a discrete chip's name, as many APUs need.
pub fn is_apu(address: PciAddress) -> bool {
    sysfs::is_apu(Path::new(SYSFS), address)
}

/// All that can be read of one device.
pub struct Probes {
    power: Result<Box<dyn PowerSensor>, String>,
    gpu: Option<Box<dyn GpuSensor>>,
}

impl Probes {
    pub fn find(class: Class, vendor: &str, address: Option<PciAddress>) -> Self {
        match address.filter(|_| class.is_gpu() && vendor.contains("NVIDIA")).map(nvml::Gpu::find) {
            Some(Ok(gpu)) => Self { power: Ok(Box::new(gpu.clone())), gpu: Some(Box::new(gpu)) },
            Some(Err(lack)) => Self { power: Err(lack), gpu: None },
            None => sysfs::find(Path::new(SYSFS), class, address),
        }
    }

    pub fn clock(&self) -> Option<Clock> {
        self.gpu.as_ref()?.clock()
    }

    /// This runs before clsweep has a context on the device, so whatever uses it is another
    /// program.
    pub fn survey(&self) -> Sensors {
        let energy = self
            .power
            .as_ref()
            .map_err(String::clone)
            .and_then(|sensor| sensor.read().map(|_| sensor.describe()));
        let mut sensors =
            Sensors { energy: energy.clone().ok(), lack: energy.err(), ..Sensors::default() };
        let Some(gpu) = &self.gpu else { return sensors };
        let gauges = gpu.gauges();
        let others = [
            ("busy", gauges.busy_percent.is_some()),
            ("clock", gauges.clock_mhz.is_some()),
            ("temperature", gauges.temperature_c.is_some()),
            ("memory in use", gauges.device_memory.is_some()),
            ("PCIe link", gauges.pcie_link.is_some()),
            ("occupancy, DRAM and PCIe use", gpu.start_count().is_some()),
        ];
        sensors.others = others
            .iter()
            .filter(|(_, is_there)| *is_there)
            .map(|(name, _)| name.to_string())
            .collect();

        let is_busy =
            |gauges: &Gauges| gauges.busy_percent.is_some_and(|percent| percent >= BUSY_PERCENT);
        let stays_busy = || {
            thread::sleep(BUSY_MEMORY);
            is_busy(&gpu.gauges())
        };
        let is_shared = gpu.other_programs() > 0 || (is_busy(&gauges) && stays_busy());
        let narrow = gpu.lanes().filter(|(lanes, most)| lanes < most);
        sensors.warnings = chain(
            is_shared.then(|| "is in use by another program, which slows it and adds to its power; stop that program for true figures".to_owned()),
            narrow.map(|(lanes, most)| format!("has a PCIe link of {lanes} lanes out of {most}, which slows transfers; check its slot and riser")),
        )
        .collect_vec();
        sensors
    }
}
