//! Whether a stored run may be continued: its old and new visits must measure the same thing.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};

use super::Header;
use crate::config::{Config, ConfigFile};
use crate::model::device::Device;

impl Header {
    /// Lists what keeps the run that `now` describes from continuing this one.
    pub fn differences(&self, now: &Self, source: &ConfigFile) -> Vec<String> {
        let before = self.conditions();
        let after = now.conditions();
        let changed = chain(before.keys(), after.keys()).unique().filter_map(|name| {
            let [old, new] = [&before, &after]
                .map(|all| all.get(name).map_or("absent".into(), |value| format!("`{value}`")));
            (old != new).then(|| format!("{name} was {old}, and is now {new}"))
        });
        chain(self.config_differences(now, source), changed).collect()
    }

    pub fn config_file(&self) -> ConfigFile {
        ConfigFile {
            path: "the run's config".into(),
            stem: self.name.clone(),
            text: self.config.clone(),
            folder: None,
        }
    }

    /// Comments, layout and spelling make no difference.
    fn config_differences(&self, now: &Self, source: &ConfigFile) -> Vec<String> {
        let [before, after] = [self, now].map(|header| {
            Config::parse(&ConfigFile { folder: source.folder.clone(), ..header.config_file() })
                .ok()
        });
        if self.config == now.config || (before.is_some() && before == after) {
            return Vec::new();
        }
        let only_in = |header: &Self, other: &Self, verb: &str| {
            let others = settings(&other.config).counts();
            let counts = settings(&header.config).counts();
            let extra = settings(&header.config)
                .unique()
                .filter(|line| counts.get(line) > others.get(line));
            extra.map(|line| format!("the config {verb} `{line:.200}`")).collect_vec()
        };
        let lines = [only_in(self, now, "no longer has"), only_in(now, self, "now has")].concat();
        if lines.is_empty() {
            vec!["the config has its lines in another order".into()]
        } else {
            lines
        }
    }

    fn conditions(&self) -> BTreeMap<String, String> {
        let machine = &self.machine;
        let general = [
            ("the run's name", self.name.clone()),
            ("--device", self.device_override.join(", ")),
            ("the narrowing", self.narrowing.describe()),
            ("clsweep's version", self.clsweep.clone()),
            ("the stored format", self.format.to_string()),
            ("the CPU", format!("{}, {} threads", machine.cpu, machine.cpu_threads)),
            ("the system's kernel", machine.os_kernel.clone()),
        ];
        let drivers = self.devices.iter().flat_map(Device::participants).map(|device| {
            (
                format!("the driver of {}", device.label),
                format!("{} {}", device.platform, device.driver_version),
            )
        });
        chain!(
            general.map(|(name, value)| (name.to_owned(), value)),
            self.kernels
                .iter()
                .map(|(name, hash)| (format!("the source of {name}"), format!("{hash:.12}"))),
            drivers,
            machine.environment.clone(),
        )
        .filter(|(_, value)| !value.is_empty())
        .collect()
    }
}

fn settings(config: &str) -> impl Iterator<Item = &str> {
    config.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}
