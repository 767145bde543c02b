//! What the command line makes of a config: fewer sweeps and kernels, other sizes and buffers, and a budget.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::measure::parse_duration;
use super::node::pick;
use super::{Config, ConfigFile, buffers, sizes};
use crate::model::size::Size;

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Narrowing {
    /// Keep only this sweep. Like the next three, it takes several with commas between them
    #[arg(long = "sweep", value_name = "NAME", value_delimiter = ',')]
    sweeps: Vec<String>,
    /// Keep only this kernel
    #[arg(long = "kernel", value_name = "NAME", value_delimiter = ',')]
    kernels: Vec<String>,
    /// Replace the sizes: bytes such as 32MB, a param's value, or one of the shapes such as 64x32
    #[arg(long = "size", value_name = "SIZE", value_delimiter = ',')]
    sizes: Vec<String>,
    /// Replace the buffer strategies
    #[arg(long = "buffer", value_name = "STRATEGY", value_delimiter = ',')]
    buffers: Vec<String>,
    /// Search the choices for this long, such as 60s, instead of measuring them all
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
}

impl Narrowing {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the config that these options narrow where the user gives none, if they ask for one.
    pub fn one_off(&self) -> Option<ConfigFile> {
        if self.is_empty() || !self.sweeps.is_empty() {
            return None;
        }
        let kernels =
            if self.kernels.is_empty() { vec!["saxpy".into()] } else { self.kernels.clone() };
        let kernels = toml::Value::from(kernels);
        Some(ConfigFile {
            path: "the command line".into(),
            stem: "one-off".into(),
            folder: None,
            text: format!(
                "[[sweep]]\nkernels = {kernels}\nsizes = {{ from = \"64KB\", to = \"64MB\", factor = 4 }}\n"
            ),
        })
    }

    pub fn apply(&self, config: &mut Config) -> Result<()> {
        config.measure.budget = self.budget.or(config.measure.budget);
        let sweeps = config.sweeps.iter().map(|sweep| sweep.name.clone()).collect_vec();
        let wanted = chosen("--sweep", &self.sweeps, sweeps)?;
        config.sweeps.retain(|sweep| wanted.contains(&sweep.name));

        let kernels = config.kernels().map(|kernel| kernel.name().to_owned()).collect_vec();
        let wanted = chosen("--kernel", &self.kernels, kernels)?;
        for sweep in &mut config.sweeps {
            sweep.kernels.retain(|kernel| wanted.iter().any(|name| name == kernel.name()));
        }
        config.sweeps.retain(|sweep| !sweep.kernels.is_empty());

        if !self.buffers.is_empty() {
            let find = |name: &String| buffers::find(name.trim(), &config.strategies);
            let buffers: Vec<_> = self
                .buffers
                .iter()
                .map(find)
                .try_collect()
                .map_err(|why| anyhow!("--buffer: {why}"))?;
            for sweep in &mut config.sweeps {
                sweep.buffers = buffers.iter().unique().cloned().collect();
            }
        }
        self.replace_sizes(config)
    }

    /// A sweep that can have none of the sizes is left out.
    fn replace_sizes(&self, config: &mut Config) -> Result<()> {
        if self.sizes.is_empty() {
            return Ok(());
        }
        for text in &self.sizes {
            let tries = config.sweeps.iter().map(|sweep| size_among(text, &sweep.sizes));
            if let Some(Err(why)) = tries.reduce(Result::or) {
                bail!("--size: {why}");
            }
        }
        for sweep in &mut config.sweeps {
            let sizes = self.sizes.iter().filter_map(|text| size_among(text, &sweep.sizes).ok());
            sweep.sizes = sizes.sorted().dedup().collect();
        }
        config.sweeps.retain(|sweep| !sweep.sizes.is_empty());
        ensure!(!config.sweeps.is_empty(), "--size leaves no sweep");
        Ok(())
    }

    /// Returns the options that a resumed run must keep, as they were typed. The budget may change.
    pub fn describe(&self) -> String {
        let lists = [
            ("sweep", &self.sweeps),
            ("kernel", &self.kernels),
            ("size", &self.sizes),
            ("buffer", &self.buffers),
        ];
        let given = lists.into_iter().filter(|(_, values)| !values.is_empty());
        given.map(|(name, values)| format!("--{name} {}", values.join(","))).join(" ")
    }
}

fn chosen(option: &str, asked: &[String], known: Vec<String>) -> Result<Vec<String>> {
    if asked.is_empty() {
        return Ok(known);
    }
    let find = |name: &String| {
        pick(name.trim(), &known, String::clone).map_err(|why| anyhow!("{option}: {why}"))
    };
    asked.iter().map(find).collect()
}

/// Reads a size in the terms of the `known` ones, of which there must be one at least.
pub fn size_among(text: &str, known: &[Size]) -> Result<Size, String> {
    if !known[0].is_in_params() {
        return sizes::parse_bytes(text.trim()).map(Size::of_bytes);
    }
    let bare = text.rsplit('=').next().unwrap_or(text).replace(['x', 'X'], "×").replace(' ', "");
    let other = || known[0].with_amount(bare.parse().ok().filter(|&amount| amount > 0)?);
    known
        .iter()
        .copied()
        .find(|size| size.abbreviated() == bare)
        .or_else(other)
        .ok_or_else(|| format!("`{text}` is none of the sizes here, which are like {}", known[0]))
}
