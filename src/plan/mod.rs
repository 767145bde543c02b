//! A config and a machine's devices to cells, skips and their order. Pure.

mod baselines;
mod devices;
mod expand;
mod limits;
mod order;
mod sense;

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

pub use self::devices::correct_classes;
use self::expand::Expansion;
pub use self::limits::Host;
use crate::config::{Config, MAX_CELLS, Measure};
use crate::model::cell::{Cell, Series};
use crate::model::device::Device;
use crate::model::strategy::{Route, Strategy};
use crate::model::units::Bytes;
use crate::workload::Kernel;
use crate::workload::own::OwnKernel;

pub struct Plan {
    pub measure: Measure,
    pub host: Host,
    /// Those that some sweep selects.
    pub devices: Vec<Device>,
    pub strategies: Vec<Strategy>,
    /// Series by series, each ascending in size.
    pub cells: Vec<Cell>,
    pub warnings: Vec<String>,
    pub own_kernels: Vec<Arc<OwnKernel>>,
    baselines: baselines::Candidates,
}

impl Plan {
    pub fn new(config: &Config, available: &[Device], host: Host) -> Result<Self> {
        let (selected, warnings) = devices::select(config, available)?;
        let expansions = config.sweeps.iter().zip(&selected);
        let expansions =
            expansions.map(|(sweep, devices)| Expansion { sweep, devices, host }).collect_vec();
        let count: f64 = expansions.iter().map(Expansion::count).sum();
        if count > MAX_CELLS as f64 {
            bail!(
                "the config makes {count:.0} cells, and a run has at most {MAX_CELLS}; shorten an axis"
            );
        }
        let cells: Vec<_> = expansions.iter().map(Expansion::cells).flatten_ok().try_collect()?;
        ensure!(!cells.is_empty(), "`where` drops every cell");
        let devices = selected.iter().flatten().unique_by(|device| &device.label);
        Ok(Self {
            measure: config.measure.clone(),
            host,
            devices: devices
                .sorted_by_key(|device| devices::place(device, available))
                .cloned()
                .collect(),
            strategies: config
                .sweeps
                .iter()
                .flat_map(|sweep| &sweep.buffers)
                .unique()
                .cloned()
                .collect(),
            own_kernels: config.kernels().filter_map(Kernel::own).cloned().collect(),
            baselines: baselines::candidates(&cells, config),
            cells,
            warnings,
        })
    }

    pub fn device(&self, series: &Series) -> &Device {
        let device = self.devices.iter().find(|device| device.label == series.device);
        device.expect("a planned series has a planned device")
    }

    pub fn strategy(&self, series: &Series) -> &Strategy {
        static OF_HOST: LazyLock<Strategy> =
            LazyLock::new(|| Strategy::uniform("", 0, Route::Copy));
        self.strategies.iter().find(|strategy| strategy.name == series.buffer).unwrap_or(&OF_HOST)
    }

    pub fn own_kernel(&self, series: &Series) -> Option<&Arc<OwnKernel>> {
        self.own_kernels.iter().find(|own| own.name == series.kernel)
    }

    /// The host's memory that is left while `cell` is measured.
    pub fn spare_memory(&self, cell: &Cell) -> Bytes {
        Bytes(
            self.host.free_memory.0.saturating_sub(limits::check(self, cell).unwrap_or_default().0),
        )
    }

    /// Why `cell` cannot be measured, if that is known in advance.
    pub fn obstacle(&self, cell: &Cell) -> Option<String> {
        limits::check(self, cell).err()
    }
}

#[cfg(test)]
mod tests;
