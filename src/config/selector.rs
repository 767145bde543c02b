//! Ways to name devices.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::device::{Class, Device};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    All,
    Gpu,
    Class(Class),
    Indices(usize, usize),
    /// This is part of a device's, board's or platform's name, in lower case.
    Name(String),
    /// Each selector names one device, and those share every job.
    Split(Vec<Selector>),
}

impl Selector {
    /// Whether it would take in GPUs that the machine lacks.
    pub fn asks_for_gpus(&self) -> bool {
        match self {
            Self::All | Self::Gpu => true,
            Self::Class(class) => class.is_gpu(),
            Self::Split(members) => members.iter().any(Self::asks_for_gpus),
            Self::Indices(..) | Self::Name(_) => false,
        }
    }

    /// The devices that it names, or the split that it makes of them.
    pub fn choose(&self, available: &[Device]) -> Vec<Device> {
        let Self::Split(selectors) = self else {
            return available.iter().filter(|device| self.matches(device)).cloned().collect();
        };
        let mut members: Vec<Device> = Vec::new();
        for selector in selectors {
            members.extend(
                available
                    .iter()
                    .find(|device| selector.matches(device) && !members.contains(device))
                    .cloned(),
            );
        }
        Vec::from_iter((members.len() == selectors.len()).then(|| Device::split(members)))
    }

    pub fn unmatched_warning(&self) -> String {
        format!("no device matches `{self}`; `clsweep devices` lists them")
    }

    pub fn matches(&self, device: &Device) -> bool {
        match self {
            Self::Class(class) => device.class == *class,
            // The host is chosen only by its name, and a split is no device of the machine.
            _ if device.class == Class::Host => false,
            Self::Split(_) => false,
            Self::All => true,
            Self::Gpu => device.class.is_gpu(),
            Self::Indices(platform, index) => {
                (device.platform_index, device.device_index) == (*platform, *index)
            }
            Self::Name(part) => {
                let names = [&device.label, &device.name, &device.platform];
                // PoCL's platform is spelled out in full, and only its version says "PoCL".
                let is_pocl = part == "pocl" && device.is_of_pocl();
                is_pocl || names.iter().any(|name| name.to_lowercase().contains(part))
            }
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let indices = || {
            let (platform, device) = text.split_once(':')?;
            Some(Self::Indices(platform.trim().parse().ok()?, device.trim().parse().ok()?))
        };
        Ok(match text.as_str() {
            "" => return Err("a device selector cannot be empty".into()),
            "all" => Self::All,
            "gpu" => Self::Gpu,
            "host" => Self::Class(Class::Host),
            split if split.contains('+') => {
                Self::Split(split.split('+').map(str::parse).try_collect()?)
            }
            "cpu" => Self::Class(Class::Cpu),
            "integrated" => Self::Class(Class::Integrated),
            "discrete" => Self::Class(Class::Discrete),
            "accelerator" => Self::Class(Class::Accelerator),
            // As part of a name, a lone digit would pick some other device than the one meant.
            digit if digit.len() == 1 && digit.parse::<u8>().is_ok() => {
                return Err(format!(
                    "`{digit}` is ambiguous; write PLATFORM:DEVICE, such as \"0:{digit}\""
                ));
            }
            _ => indices().unwrap_or_else(|| Self::Name(text.clone())),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Gpu => f.write_str("gpu"),
            Self::Class(class) => class.fmt(f),
            Self::Indices(platform, device) => write!(f, "{platform}:{device}"),
            Self::Name(part) => f.write_str(part),
            Self::Split(members) => members.iter().format("+").fmt(f),
        }
    }
}
