//! Linux's files for AMD's and Intel's GPUs, and for RAPL. Other systems have none of them.

mod card;
mod rapl;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;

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
    let card = address.ok_or(unplaced.into()).and_then(|address| card::Card::find(root, address));
    let of_card = card.as_ref().map_err(String::clone).and_then(|card| card.power(class));
    Probes {
        // Intel's integrated GPUs have no sensor apart from the package's.
        power: of_card
            .or_else(|lack| if class == Class::Integrated { packages() } else { Err(lack) }),
        gpu: card.ok().map(|card| Box::new(card) as _),
    }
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
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    match text(file) {
        Ok(text) => text
            .parse::<i64>()
            .map(|number| number as f64)
            .map_err(|_| format!("{name} holds no number")),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(format!(
            "only root may read {name}; `sudo chmod a+r {}` allows it until the next boot",
            file.display()
        )),
        Err(error) => Err(format!("{name} cannot be read ({error})")),
    }
}

// PCI addresses have colons, which Windows allows in no file name.
#[cfg(all(test, unix))]
mod tests;
