//! NVIDIA's management library, loaded at run time.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock as Domain, TemperatureSensor};
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::gpm_metrics_get;
use nvml_wrapper::{Device, Nvml};

use super::{Count, GpuSensor, PciAddress, Power, PowerSensor};
use crate::model::energy::{Clock, Counters, Gauges};
use crate::model::units::Bytes;

static LIBRARY: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

#[derive(Clone)]
pub struct Gpu(Arc<Device<'static>>);

impl Gpu {
    pub fn find(address: PciAddress) -> Result<Self, String> {
        let library = LIBRARY.as_ref().ok_or("NVML cannot be loaded; install the driver's libnvidia-ml, or start the container with the `utility` capability")?;
        let device = library.device_by_pci_bus_id(
            PciAddress { domain: address.domain.or(Some(0)), ..address }.to_string(),
        );
        device
            .map(|device| Self(device.into()))
            .map_err(|error| format!("NVML does not give access to this GPU ({error})"))
    }
}

impl PowerSensor for Gpu {
    fn describe(&self) -> String {
        "NVML, which covers the GPU's board and not the host".into()
    }

    /// A reading of the counter takes milliseconds, in which the driver lets other calls wait.
    fn slows_the_job(&self) -> bool {
        true
    }

    /// The counter exists from Volta on; older GPUs have only their power.
    fn read(&self) -> Result<Power, String> {
        let energy = self
            .0
            .total_energy_consumption()
            .map(|millijoules| Power::Joules(millijoules as f64 / 1e3));
        let reading = energy.or_else(|_| {
            self.0.power_usage().map(|milliwatts| Power::Watts(f64::from(milliwatts) / 1e3))
        });
        reading
            .map_err(|error| format!("NVML gives neither energy nor power for this GPU ({error})"))
    }
}

impl GpuSensor for Gpu {
    fn gauges(&self) -> Gauges {
        let link = self.0.current_pcie_link_gen().ok().zip(self.0.current_pcie_link_width().ok());
        Gauges {
            busy_percent: self.0.utilization_rates().ok().map(|rates| rates.gpu.into()),
            clock_mhz: self.0.clock_info(Domain::SM).ok().map(f64::from),
            memory_clock_mhz: self.0.clock_info(Domain::Memory).ok().map(f64::from),
            temperature_c: self.0.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            device_memory: self.0.memory_info().ok().map(|memory| Bytes(memory.used)),
            pcie_link: link.map(|(generation, lanes)| format!("{generation}.0 x{lanes}")),
        }
    }

    fn clock(&self) -> Option<Clock> {
        let limits = [
            (ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power"),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat"),
            (ThrottleReasons::HW_SLOWDOWN, "hardware"),
        ];
        let reasons = self.0.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        let limit = limits
            .into_iter()
            .find(|(bits, _)| reasons.intersects(*bits))
            .map(|(_, name)| name.into());
        Some(Clock { mhz: self.0.clock_info(Domain::SM).ok()?.into(), limit })
    }

    fn lanes(&self) -> Option<(u32, u32)> {
        self.0.current_pcie_link_width().ok().zip(self.0.max_pcie_link_width().ok())
    }

    fn other_programs(&self) -> usize {
        self.0.running_compute_processes().map_or(0, |processes| processes.len())
    }

    fn start_count(&self) -> Option<Count> {
        let device = self.0.clone();
        let first = self.0.gpm_sample().ok()?;
        let end = move || {
            let wanted = [
                GpmMetricId::SmOccupancy,
                GpmMetricId::DramBwUtil,
                GpmMetricId::PcieTxPerSec,
                GpmMetricId::PcieRxPerSec,
            ];
            let metrics =
                gpm_metrics_get(device.nvml(), &first, &device.gpm_sample().ok()?, &wanted).ok()?;
            let values = metrics.into_iter().map(|metric| {
                metric.ok().map(|metric| metric.value).filter(|value| value.is_finite())
            });
            let (occupancy_percent, dram_percent, sent, received) = values.collect_tuple()?;
            // NVML gives the link's traffic in MiB/s.
            let pcie_gbps = sent
                .zip(received)
                .map(|(sent, received)| (sent + received) * Bytes::MIB as f64 / 1e9);
            Some(Counters { occupancy_percent, dram_percent, pcie_gbps })
        };
        Some(Box::new(move || end().unwrap_or_default()))
    }
}
