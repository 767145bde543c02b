//! A `[[sweep]]` table: the values of every axis.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::kernels::check_params;
use super::node::{Fault, Node, TomlTable};
use super::{Selector, axes, buffers, keys, params, sizes};
use crate::model::cell::{Axis, Setting};
use crate::model::size::Size;
use crate::model::units::Bytes;
use crate::opencl::Strategy;
use crate::workload::Workload;
use crate::workload::custom::{CustomKernel, SweptParams};

/// No list has a value twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub name: String,
    pub devices: Vec<Selector>,
    /// Devices with less or more memory of their own are left out.
    pub vram: RangeInclusive<Bytes>,
    pub kernels: Vec<Workload>,
    pub buffers: Vec<Strategy>,
    pub sizes: Vec<Size>,
    /// Whether each size is multiplied by the device's compute units.
    pub is_per_compute_unit: bool,
    pub built_in_params: SweptParams,
    pub custom_params: SweptParams,
    /// The other axes have their values here, unless the plan is to derive them.
    pub settings: HashMap<Axis, Vec<Setting>>,
}

impl Sweep {
    pub(super) fn read(
        node: Node,
        default_name: String,
        strategies: &[Strategy],
        known: &[Workload],
    ) -> Result<Self, Fault> {
        let table = node.table(&keys::sweep())?;
        let buffer = |node: Node| {
            buffers::find(&node.text()?, strategies).map_err(|message| node.fault(message))
        };
        let listed = table.require("kernels")?;
        let mut kernels: Vec<Workload> = Vec::new();
        for node in listed.items()? {
            let kernel = node.one_of(known, |kernel| kernel.name().into())?;
            if kernels.iter().all(|earlier| earlier.name() != kernel.name()) {
                kernels.push(kernel);
            }
        }
        let (built_in_params, mut custom_params) = params::read(table.get("params"), &kernels)?;
        let sizes = sizes::read(&table, &kernels, &mut custom_params)?;
        let kernels =
            kernels.iter().map(|kernel| adapted(kernel, &kernels, &custom_params, sizes[0]));
        let kernels = kernels.try_collect().map_err(|message| listed.fault(message))?;
        let min_vram = table.get("min_vram").map_or(Ok(Bytes(0)), Node::parse)?;
        let max_vram = table.get("max_vram").map_or(Ok(Bytes(u64::MAX)), Node::parse)?;
        let per_compute_unit = table.get("per_compute_unit");
        if let Some(node) = per_compute_unit.filter(|_| sizes[0].is_in_params()) {
            return Err(node.fault("only `sizes` can be per compute unit"));
        }
        Ok(Self {
            is_per_compute_unit: per_compute_unit.map_or(Ok(false), Node::boolean)?,
            name: table.get("name").map_or(Ok(default_name), Node::name)?,
            devices: match table.get("devices") {
                Some(node) => values(node, Node::parse)?,
                None => vec![Selector::All],
            },
            vram: min_vram..=max_vram,
            buffers: match table.get("buffers") {
                Some(node) => values(node, buffer)?,
                None => strategies[..1].to_vec(),
            },
            sizes,
            settings: settings(&table)?,
            built_in_params,
            custom_params,
            kernels,
        })
    }

    /// Returns the greatest number that divides every size.
    pub fn grain(&self) -> u64 {
        self.sizes.iter().map(|size| size.amount).fold(0, num_integer::gcd)
    }
}

/// Returns the kernel as this sweep runs it. Rivals must have one problem, so they share what defines it.
fn adapted(
    kernel: &Workload,
    all: &[Workload],
    params: &SweptParams,
    size: Size,
) -> Result<Workload, String> {
    let is_solved = all.iter().any(|other| other.solves() == Some(kernel.name()));
    let Some(original) = kernel.custom() else {
        if is_solved {
            return Err(format!(
                "`solves` names the built-in kernel {}, which can have no rival",
                kernel.name()
            ));
        }
        return Ok(kernel.clone());
    };
    let terms = size.terms().iter().map(|(name, _)| name);
    let names =
        chain(params.keys(), terms).map(String::as_str).filter(|name| original.mentions(name));
    let names = names.collect_vec();
    check_params(original, &names)?;

    let mut custom = original.clone();
    custom.adapt_to(&names, params)?;
    custom.solves = custom.solves.or(is_solved.then(|| original.name.clone()));
    let problem = custom.solves.clone().unwrap_or_else(|| original.name.clone());
    let is_rival = |other: &&CustomKernel| *other.solves.as_ref().unwrap_or(&other.name) == problem;
    for rival in all.iter().filter_map(Workload::custom).filter(is_rival) {
        custom
            .problem
            .extend(chain(rival.problem.iter().cloned(), rival.file_params().map(String::from)));
        custom.changes_its_data |= rival.changes_its_data;
    }
    Ok(Workload::Custom(Arc::new(custom)))
}

fn settings(table: &TomlTable) -> Result<HashMap<Axis, Vec<Setting>>, Fault> {
    let mut settings = HashMap::new();
    for axis in Axis::all() {
        let Some(key) = axes::key_of(axis) else { continue };
        if let Some(node) = table.get(key.field.name) {
            settings.insert(axis, values(node, key.read)?);
        } else if let Some(usual) = key.usual {
            settings.insert(axis, vec![usual]);
        }
    }
    Ok(settings)
}

fn values<'a, T: Clone + Eq + Hash>(
    node: Node<'a>,
    read: impl Fn(Node<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    node.items()?.into_iter().map(read).process_results(|values| values.unique().collect())
}
