//! `clsweep devices`.

use std::env::consts::OS;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::output;
use crate::model::device::Device;
use crate::opencl::{Strategy, loader};
use crate::report::narrative::device_facts;
use crate::worker::{self, Listing};

/// A driver has this long to list its devices. `run` takes the limit from the config.
pub const PATIENCE: Duration = Duration::from_secs(30);

const NO_GPU: &str = "no GPU was found, so only CPU devices can be measured.";
const USUAL_CAUSES_ON_LINUX: &str = "Usually the GPU's OpenCL driver is missing (nvidia-opencl-icd, \
    rocm-opencl-icd or intel-opencl-icd), the user is not in the `render` group, or a container was \
    started without the GPU";

#[derive(Serialize)]
struct Listed<'a> {
    selector: String,
    #[serde(flatten)]
    device: &'a Device,
    strategies: Vec<String>,
}

pub fn list(json: bool) -> Result<()> {
    let listing = worker::list_devices(&[], PATIENCE)?;
    warnings(&listing, true).iter().for_each(|warning| log::warn!("{warning}"));
    let listed = listing.devices.iter().map(|device| {
        let usable =
            Strategy::presets().into_iter().filter(|strategy| strategy.obstacle(device).is_none());
        Listed {
            selector: device.indices(),
            device,
            strategies: usable.map(|strategy| strategy.name).collect(),
        }
    });
    if json {
        return output::print(&serde_json::to_string_pretty(&listed.collect_vec())?);
    }
    output::print(&listed.map(describe).join("\n\n"))
}

/// `wants_gpu` says whether the user would miss one.
pub fn warnings(listing: &Listing, wants_gpu: bool) -> Vec<String> {
    let has_gpu = listing.devices.iter().any(|device| device.class.is_gpu());
    let advice = if OS == "linux" { USUAL_CAUSES_ON_LINUX } else { loader::advice(OS) };
    (wants_gpu && !has_gpu)
        .then(|| format!("{NO_GPU} {advice}"))
        .into_iter()
        .chain(listing.warnings.clone())
        .collect()
}

fn describe(Listed { selector, device, strategies }: Listed) -> String {
    let facts =
        device_facts(device).into_iter().skip(1).chain([("strategies", strategies.join(", "))]);
    let details = facts.map(|(name, value)| format!("     {name:<11}{value}")).join("\n");
    format!("{selector:<4} {}\n{details}", device.label)
}
