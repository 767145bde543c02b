//! Linux's files for AMD's and Intel's GPUs, and for RAPL. Other systems have none of them.

mod card;
mod link;
mod rapl;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;

use self::card::Card;
use super::{PciAddress, PowerSensor, Probes};
use crate::model::device::Class;

pub fn find(root: &Path, class: Class, address: Option<PciAddress>) -> Probes {
    let packages =
        || rapl::Packages::find(root).map(|sensor| Box::new(sensor) as Box<dyn PowerSensor>);
    if matches!(class, Class::Cpu | Class::Host) {
        return Probes { power: packages(), gpu: None };
    }
    let unplaced =
        "its driver gives no PCI address (cl_khr_pci_bus_info), so no sensor can be matched to it";
    let card = address.ok_or(unplaced.into()).and_then(|address| Card::find(root, address, class));
    // Intel's integrated GPUs have no sensor of their own. On AMD's, hwmon is off by anything from a
    // fraction of a watt to a factor of thousands, and on some it includes a discrete GPU.
    let power = match class {
        Class::Integrated => packages(),
        _ => card.as_ref().map_err(String::clone).and_then(Card::power),
    };
    Probes { power, gpu: card.ok().map(|card| Box::new(card) as _) }
}

pub fn is_apu(root: &Path, address: PciAddress) -> bool {
    Card::find(root, address, Class::Discrete).is_ok_and(|card| card.has_metrics_of_apu())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .sorted()
        .collect()
}

fn has_name(path: &Path, test: impl Fn(&str) -> bool) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(test)
}

fn text(file: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(file)?.trim().into())
}

/// The error says why, and what to do about it.
fn number(file: &Path) -> Result<f64, String> {
    let text = text(file).map_err(|error| explain(file, &error))?;
    let number = text.parse::<i64>().map_err(|_| format!("{} holds no number", name_of(file)))?;
    Ok(number as f64)
}

fn explain(file: &Path, error: &io::Error) -> String {
    let name = name_of(file);
    if error.kind() != ErrorKind::PermissionDenied {
        return format!("{name} cannot be read ({error})");
    }
    let path = file.display();
    format!(
        "only root may read {name}, because fine power readings can betray other users' secrets; \
         to allow a group that you trust until the next boot, run `sudo chgrp GROUP {path} && sudo chmod g+r {path}`"
    )
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into()
}

// PCI addresses have colons, which Windows allows in no file name.
#[cfg(all(test, unix))]
mod tests;
