//! TOML to a checked [`Config`]. Every error names its file, line and cause.

mod arguments;
mod axes;
mod buffers;
mod corrections;
mod includes;
mod kernels;
mod keys;
mod launches;
mod measure;
mod narrowing;
mod node;
mod options;
mod params;
mod ranges;
mod schema;
mod selector;
pub mod shipped;
mod sizes;
pub mod suggestion;
mod sweep;
mod types;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use toml::de::DeTable;

pub use self::corrections::Correction;
pub use self::kernels::is_identifier;
pub use self::measure::{Measure, parse_percent};
pub use self::narrowing::{Narrowing, size_among};
pub use self::node::nearest;
use self::node::{Fault, Node, TomlTable};
pub use self::options::split_options;
pub use self::schema::schema;
pub use self::selector::Selector;
pub use self::sweep::Sweep;
use crate::model::units::Bytes;
use crate::opencl::Strategy;
use crate::workload::Workload;

/// The most cells that one run may plan.
pub const MAX_CELLS: u64 = 1_000_000;
pub const MAX_FILE: Bytes = Bytes(Bytes::MIB);

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub name: String,
    pub measure: Measure,
    pub corrections: Vec<Correction>,
    /// These are the presets, and the config's own.
    strategies: Vec<Strategy>,
    pub sweeps: Vec<Sweep>,
}

/// A config's text, and where it came from.
#[derive(Clone, Debug)]
pub struct ConfigFile {
    /// Errors name the file like this.
    pub path: String,
    /// The run's name, unless the text gives one.
    pub stem: String,
    /// Its kernels' files are relative to this. Text that came from no file has none.
    pub folder: Option<PathBuf>,
    pub text: String,
}

impl Config {
    pub fn parse(source: &ConfigFile) -> Result<Self> {
        Self::read(source).map_err(|fault| anyhow!(fault.describe(&source.path, &source.text)))
    }

    /// Returns each kernel that some sweep uses, once.
    pub fn kernels(&self) -> impl Iterator<Item = &Workload> {
        self.sweeps.iter().flat_map(|sweep| &sweep.kernels).unique_by(|kernel| kernel.name())
    }

    fn read(source: &ConfigFile) -> Result<Self, Fault> {
        let document = DeTable::parse(&source.text).map_err(Fault::from)?;
        let root = TomlTable::root(&document, keys::ROOT)?;
        let name =
            root.get("name").map(Node::name).transpose()?.unwrap_or_else(|| source.stem.clone());
        let strategies = buffers::read_definitions(root.get("buffer"))?;

        let kernels = kernels::read_definitions(root.get("kernel"), source)?;

        let mut sweeps: Vec<Sweep> = Vec::new();
        let nodes = root.get("sweep").map(Node::items).transpose()?.unwrap_or_default();
        for (index, &node) in nodes.iter().enumerate() {
            let default_name = match nodes.len() {
                1 => name.clone(),
                _ => format!("sweep{}", index + 1),
            };
            let sweep = Sweep::read(node, default_name, &strategies, &kernels)?;
            if sweeps.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&sweep.name)) {
                return Err(node.fault(format!("two sweeps are named `{}`", sweep.name)));
            }
            sweeps.push(sweep);
            let sizes: usize = sweeps.iter().map(|sweep| sweep.sizes.len()).sum();
            if sizes as u64 > MAX_CELLS {
                return Err(node.fault(format!("the sweeps up to here make {sizes} cells or more, and a run has at most {MAX_CELLS}")));
            }
        }
        if sweeps.is_empty() {
            return Err(root.fault("there is no [[sweep]]; `clsweep init apu` writes an example"));
        }
        Ok(Self {
            name,
            measure: Measure::read(root.get("measure"))?,
            corrections: Correction::read_all(root.get("device"))?,
            strategies,
            sweeps,
        })
    }
}

#[cfg(test)]
pub fn parse_text(text: &str) -> Result<Config> {
    Config::parse(&ConfigFile {
        path: "test.toml".into(),
        stem: "test".into(),
        folder: Some(concat!(env!("CARGO_MANIFEST_DIR"), "/configs").into()),
        text: text.into(),
    })
}

#[cfg(test)]
mod tests;
