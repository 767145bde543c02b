//! `run.json`: what was measured, and on what.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{HEADER_FILE, Machine};
use crate::config::{Config, Narrowing, Selector};
use crate::model::cell::Series;
use crate::model::device::Device;
use crate::opencl::Strategy;
use crate::plan::Plan;
use crate::workload::Workload;

/// Raised whenever a released clsweep could misread what a newer one stores.
pub(super) const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub clsweep: String,
    pub name: String,
    /// This is in UTC, as RFC 3339 writes it.
    pub started: String,
    /// This is the config file's text.
    pub config: String,
    /// These `--device` selectors replaced the config's.
    pub device_override: Vec<String>,
    #[serde(default, skip_serializing_if = "Narrowing::is_empty")]
    pub narrowing: Narrowing,
    /// The sweeps' names are in the config's order.
    pub sweeps: Vec<String>,
    pub planned_cells: usize,
    /// A search chose among this many cells. Its `planned_cells` are those that it started with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searched_cells: Option<f64>,
    pub rounds: u32,
    pub strategies: Vec<Strategy>,
    /// Each kernel has the SHA-256 of its OpenCL C here.
    pub kernels: BTreeMap<String, String>,
    /// This says what each custom kernel's outputs are checked against.
    #[serde(default)]
    pub checks: BTreeMap<String, String>,
    pub devices: Vec<Device>,
    pub machine: Machine,
    pub warnings: Vec<String>,
}

impl Header {
    pub fn new(
        text: &str,
        device_override: &[Selector],
        config: &Config,
        plan: &Plan,
        warnings: Vec<String>,
    ) -> Result<Self> {
        // Sweeps may give one kernel different files.
        let hash = |kernel: &Workload| {
            let in_sweeps = config.sweeps.iter().flat_map(|sweep| &sweep.kernels);
            let same = in_sweeps.filter(|other| other.name() == kernel.name());
            let fingerprint =
                same.filter_map(Workload::fingerprint).unique().reduce(|a, b| a + &b)?;
            Some((kernel.name().to_owned(), hex::encode(Sha256::digest(fingerprint))))
        };
        Ok(Self {
            format: FORMAT,
            clsweep: env!("CARGO_PKG_VERSION").into(),
            name: config.name.clone(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            config: text.into(),
            device_override: device_override.iter().map(Selector::to_string).collect_vec(),
            narrowing: Narrowing::default(),
            sweeps: config.sweeps.iter().map(|sweep| sweep.name.clone()).collect(),
            planned_cells: plan.cells.len(),
            searched_cells: plan.cells_in_spaces(),
            rounds: plan.measure.rounds,
            strategies: plan.strategies.clone(),
            kernels: config.kernels().filter_map(hash).collect(),
            checks: config
                .kernels()
                .filter_map(Workload::custom)
                .map(|custom| (custom.name.clone(), custom.describe_check()))
                .collect(),
            devices: plan.devices.clone(),
            machine: Machine::this()?,
            warnings,
        })
    }

    pub fn device(&self, label: &str) -> Option<&Device> {
        self.devices.iter().find(|device| device.label == label)
    }

    pub fn strategy(&self, series: &Series) -> Option<&Strategy> {
        Strategy::of(series, &self.strategies)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(HEADER_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("{} holds no run: cannot read {HEADER_FILE}", folder.display())
        })?;
        parse_header(&text).with_context(|| format!("cannot use {}", path.display()))
    }
}

pub(super) fn parse_header(text: &str) -> Result<Header> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = serde_json::from_str(text)?;
    if format > FORMAT {
        bail!(
            "it has format {format}, and this clsweep reads up to format {FORMAT}; install a newer clsweep"
        );
    }
    Ok(serde_json::from_str(text)?)
}
