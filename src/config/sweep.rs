//! A `[[sweep]]` table: the values of every axis.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;

use super::kernels::{check_params, is_identifier};
use super::node::{Fault, Key, Node, TomlTable, pick};
use super::{Selector, axes, buffers, keys, sizes};
use crate::model::cell::{Axis, ParamValue, Setting};
use crate::model::units::Bytes;
use crate::opencl::Strategy;
use crate::workload::Workload;
use crate::workload::builtin::Param;
use crate::workload::custom::VARIABLES;

pub type SweptParams = BTreeMap<String, Vec<ParamValue>>;

/// No list has a value twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub name: String,
    pub devices: Vec<Selector>,
    /// Devices with less memory of their own are left out.
    pub min_vram: Bytes,
    pub kernels: Vec<Workload>,
    pub buffers: Vec<Strategy>,
    pub sizes: Vec<Bytes>,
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
        let (built_in_params, custom_params) = params(table.get("params"), &kernels)?;
        for kernel in &mut kernels {
            let Workload::Custom(custom) = kernel else { continue };
            let names =
                custom_params.keys().map(String::as_str).filter(|name| custom.mentions(name));
            let names = names.collect_vec();
            check_params(custom, &names).map_err(|message| listed.fault(message))?;
            *custom = Arc::new(custom.for_params(&names));
        }
        Ok(Self {
            name: table.get("name").map_or(Ok(default_name), Node::name)?,
            devices: match table.get("devices") {
                Some(node) => values(node, Node::parse)?,
                None => vec![Selector::All],
            },
            min_vram: table.get("min_vram").map_or(Ok(Bytes(0)), Node::parse)?,
            buffers: match table.get("buffers") {
                Some(node) => values(node, buffer)?,
                None => strategies[..1].to_vec(),
            },
            sizes: sizes::read(table.require("sizes")?)?,
            settings: settings(&table)?,
            built_in_params,
            custom_params,
            kernels,
        })
    }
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

/// Reads the params of built-in kernels, and those of custom ones. Each must belong to some kernel.
fn params(node: Option<Node>, kernels: &[Workload]) -> Result<(SweptParams, SweptParams), Fault> {
    let declared = kernels.iter().flat_map(Workload::params).collect_vec();
    let custom = kernels.iter().filter_map(Workload::custom).collect_vec();
    let mut built_in_params = SweptParams::new();
    let mut custom_params = SweptParams::new();
    for (key, node) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        let is_custom = is_identifier(key.text)
            && !VARIABLES.contains(&key.text)
            && custom.iter().any(|kernel| kernel.mentions(key.text));
        if is_custom {
            custom_params.insert(key.text.into(), values(node, custom_value)?);
        }
        match pick(key.text, &declared, |param| param.name.into()) {
            Ok(param) => {
                built_in_params
                    .insert(param.name.into(), values(node, |node| built_in_value(param, node))?);
            }
            Err(_) if is_custom => {}
            Err(_) if !custom.is_empty() => {
                return Err(unknown(
                    &key,
                    "no kernel of this sweep mentions it, in that letter case, or its name is taken",
                ));
            }
            Err(_) if declared.is_empty() => {
                return Err(unknown(&key, "this sweep's kernels have none"));
            }
            Err(message) => return Err(key.fault(format!("param {message}"))),
        }
    }
    Ok((built_in_params, custom_params))
}

fn unknown(key: &Key, why: &str) -> Fault {
    key.fault(format!("param `{}` is unknown: {why}", key.text))
}

fn built_in_value(param: &Param, node: Node) -> Result<ParamValue, Fault> {
    let text = node.text()?;
    (param.parse)(&text.to_lowercase())
        .ok_or_else(|| node.fault(format!("`{text}` is not {}", param.valid_values)))
}

/// The value must be one word, since it goes into the build options.
fn custom_value(node: Node) -> Result<ParamValue, Fault> {
    let text = node.text()?;
    let is_word =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c));
    match text.as_str() {
        "false" | "true" => Ok(ParamValue::Whole((text == "true").into())),
        _ if is_word => Ok(text.parse().map_or(ParamValue::Text(text), ParamValue::Whole)),
        _ => Err(node.fault(format!("`{text}` is not a number or a name"))),
    }
}
