//! `clsweep devices`.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::output;
use crate::config::Measure;
use crate::model::device::Device;
use crate::model::strategy::Strategy;
use crate::report::narrative::device_facts;
use crate::worker;

const NO_GPU: &str = "no GPU was found, so only CPU devices can be measured. Usually the GPU's OpenCL \
    driver is missing (nvidia-opencl-icd, rocm-opencl-icd or intel-opencl-icd), the user is not in \
    the `render` group, or a container was started without the GPU";

#[derive(Serialize)]
struct Listed<'a> {
    selector: String,
    #[serde(flatten)]
    device: &'a Device,
    strategies: Vec<String>,
}

pub fn list(json: bool) -> Result<()> {
    let (devices, warnings) = worker::list_devices(Measure::default().timeout)?;
    no_gpu_warning(&devices).iter().chain(&warnings).for_each(|warning| log::warn!("{warning}"));
    let listed = devices.iter().map(|device| {
        let usable =
            Strategy::presets().into_iter().filter(|strategy| strategy.obstacle(device).is_none());
        Listed {
            selector: device.indices(),
            device,
            strategies: usable.map(|strategy| strategy.name).collect(),
        }
    });
    output::print(&match json {
        true => serde_json::to_string_pretty(&listed.collect_vec())?,
        false => listed.map(describe).join("\n\n"),
    })
}

pub fn no_gpu_warning(devices: &[Device]) -> Option<String> {
    (!devices.iter().any(|device| device.class.is_gpu())).then(|| NO_GPU.into())
}

fn describe(Listed { selector, device, strategies }: Listed) -> String {
    let facts =
        device_facts(device).into_iter().skip(1).chain([("strategies", strategies.join(", "))]);
    let details = facts.map(|(name, value)| format!("     {name:<11}{value}")).join("\n");
    format!("{selector:<4} {}\n{details}", device.label)
}
