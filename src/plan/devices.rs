//! Which devices each sweep runs on.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::config::{Config, Selector};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;

/// Returns the devices of each sweep, and a warning for each selector that matches none.
pub fn select(config: &Config, available: &[Device]) -> Result<(Vec<Vec<Device>>, Vec<String>)> {
    let matching = |selectors: &[Selector]| {
        let chosen = selectors
            .iter()
            .flat_map(|selector| selector.choose(available))
            .unique_by(|device| device.label.clone());
        chosen.sorted_by_key(|device| place(device, available)).collect_vec()
    };
    let mut selected = config.sweeps.iter().map(|sweep| matching(&sweep.devices)).collect_vec();
    let of_sweeps = config.sweeps.iter().flat_map(|sweep| &sweep.devices).unique();
    if selected.iter().all(Vec::is_empty) {
        let line = |device: &Device| {
            format!(
                "  {}  {} ({}, {})",
                device.indices(),
                device.label,
                device.class,
                device.platform
            )
        };
        bail!(
            "no device matches `{}`. Choose among these by indices, class or part of a name, in `devices` or with --device:\n{}",
            of_sweeps.format("` or `"),
            available.iter().map(line).join("\n")
        );
    }
    for (devices, sweep) in selected.iter_mut().zip(&config.sweeps) {
        devices.retain(|device| {
            let most = device.participants().iter().map(vram).max().unwrap_or_default();
            sweep.vram.contains(&most)
        });
    }
    ensure!(
        !selected.iter().all(Vec::is_empty),
        "`min_vram` or `max_vram` leaves out every device; `clsweep devices` lists their memory"
    );
    let unmatched = of_sweeps.filter(|selector| selector.choose(available).is_empty());
    Ok((selected, unmatched.map(Selector::unmatched_warning).collect()))
}

fn vram(device: &Device) -> Bytes {
    if device.class == Class::Discrete { device.global_memory } else { Bytes(0) }
}

/// Devices keep the machine's order, and splits follow them.
pub fn place(device: &Device, available: &[Device]) -> usize {
    available.iter().position(|known| known == device).unwrap_or(usize::MAX)
}
