//! A `[[sweep]]` table: the values of every axis.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::kernels::{check_variables, is_identifier};
use super::keys;
use super::node::{Fault, Node, Table, pick};
use super::{Selector, buffers, sizes};
use crate::model::cell::{
    Cache, Enqueue, HostAllocator, Layout, Scope, Value, Wait, Width, WorkGroup,
};
use crate::model::strategy::Strategy;
use crate::model::units::Bytes;
use crate::workload::own::VARIABLES;
use crate::workload::{ELEMENT_BYTES, Kernel};

const MAX_PASSES: u64 = 10_000;
const MAX_PARTS: u64 = 256;
const MAX_QUEUES: u64 = 64;
const MAX_ALIGNMENT: u64 = 1 << 30;

pub type Params = BTreeMap<String, Vec<Value>>;

/// No list is empty, and none has a value twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    pub name: String,
    pub devices: Vec<Selector>,
    /// Devices with less memory of their own are left out.
    pub min_vram: Bytes,
    pub kernels: Vec<Kernel>,
    pub buffers: Vec<Strategy>,
    pub sizes: Vec<Bytes>,
    pub work_groups: Vec<WorkGroup>,
    pub scopes: Vec<Scope>,
    pub widths: Vec<Width>,
    pub access_flags: Vec<bool>,
    pub alignments: Vec<Bytes>,
    pub caches: Vec<Cache>,
    pub host_allocators: Vec<HostAllocator>,
    pub passes: Vec<u32>,
    /// Of the built-in kernels.
    pub params: Params,
    /// Of the config's own kernels.
    pub defines: Params,
    pub layouts: Vec<Layout>,
    /// Percentages; an empty one stands for equal shares.
    pub shares: Vec<Vec<u32>>,
    /// `None` for as many as there are queues.
    pub parts: Vec<Option<u32>>,
    pub queues: Vec<u32>,
    pub enqueues: Vec<Enqueue>,
    pub stages: Vec<u32>,
    pub waits: Vec<Wait>,
}

impl Sweep {
    pub(super) fn read(
        node: Node,
        default_name: String,
        strategies: &[Strategy],
        known: &[Kernel],
    ) -> Result<Self, Fault> {
        let table = node.table(keys::SWEEP)?;
        let kernel = |node: Node| node.one_of(known, |kernel| kernel.name().into());
        let buffer = |node: Node| {
            buffers::find(&node.text()?, strategies).map_err(|message| node.fault(message))
        };
        let count =
            |range: RangeInclusive<u64>| move |node: Node| Ok(node.integer(range.clone())? as u32);
        let listed = table.require("kernels")?;
        let kernels = listed.items()?.into_iter().map(kernel).process_results(|all| {
            all.unique_by(|kernel| kernel.name().to_owned()).collect_vec()
        })?;
        let (params, defines) = params(table.get("params"), &kernels)?;
        for own in kernels.iter().filter_map(Kernel::own) {
            check_variables(own, &defines.keys().map(String::as_str).collect_vec())
                .map_err(|message| listed.fault(message))?;
        }
        Ok(Self {
            name: table.get("name").map_or(Ok(default_name), Node::name)?,
            devices: axis(&table, "devices", Selector::All, Node::parse)?,
            min_vram: table.get("min_vram").map_or(Ok(Bytes(0)), Node::parse)?,
            buffers: axis(&table, "buffers", strategies[0].clone(), buffer)?,
            sizes: sizes::read(table.require("sizes")?)?,
            work_groups: axis(&table, "work_groups", WorkGroup::Auto, work_group)?,
            scopes: axis(&table, "scope", Scope::Full, Node::variant)?,
            widths: axis(&table, "width", Width::Auto, Node::parse)?,
            access_flags: axis(&table, "access_flags", false, Node::boolean)?,
            alignments: axis(&table, "alignment", Bytes::PAGE, alignment)?,
            caches: axis(&table, "cache", Cache::Warm, Node::variant)?,
            host_allocators: axis(&table, "host_allocator", HostAllocator::Settled, Node::variant)?,
            passes: axis(&table, "passes", 1, count(1..=MAX_PASSES))?,
            layouts: axis(&table, "layout", Layout::Interleaved, Node::variant)?,
            shares: axis(&table, "shares", Vec::new(), shares)?,
            parts: axis(&table, "parts", None, |node| count(1..=MAX_PARTS)(node).map(Some))?,
            queues: axis(&table, "queues", 1, count(1..=MAX_QUEUES))?,
            enqueues: axis(&table, "enqueue", Enqueue::Interleaved, Node::variant)?,
            stages: axis(&table, "stages", 0, count(0..=MAX_QUEUES))?,
            waits: axis(&table, "wait", Wait::Finish, Node::parse)?,
            params,
            defines,
            kernels,
        })
    }
}

fn axis<'a, T: Clone + Eq + Hash>(
    table: &Table<'a>,
    key: &str,
    default: T,
    read: impl Fn(Node<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    table.get(key).map_or(Ok(vec![default]), |node| values(node, read))
}

fn values<'a, T: Clone + Eq + Hash>(
    node: Node<'a>,
    read: impl Fn(Node<'a>) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    node.items()?.into_iter().map(read).process_results(|values| values.unique().collect())
}

fn work_group(node: Node) -> Result<WorkGroup, Fault> {
    match node.is_list() {
        true => Err(node.fault("write a 2-D work group as text, such as \"16x16\"")),
        false => node.parse(),
    }
}

fn alignment(node: Node) -> Result<Bytes, Fault> {
    match node.parse()? {
        Bytes(bytes @ ELEMENT_BYTES..=MAX_ALIGNMENT) if bytes.is_power_of_two() => Ok(Bytes(bytes)),
        other => Err(node.fault(format!("{other} is not a power of two from 4 B to 1 GiB"))),
    }
}

/// The first device's percentage, or every device's joined by colons.
fn shares(node: Node) -> Result<Vec<u32>, Fault> {
    let text = node.text()?;
    let percent = |part: &str| {
        part.trim()
            .trim_end_matches('%')
            .trim()
            .parse()
            .ok()
            .filter(|share| (1..100).contains(share))
    };
    match text.split(':').map(percent).collect::<Option<Vec<u32>>>() {
        Some(first) if first.len() == 1 => Ok(vec![first[0], 100 - first[0]]),
        Some(all) if all.iter().sum::<u32>() == 100 => Ok(all),
        _ => Err(node.fault(format!("`{text}` is not a share; write the first device's, such as \"25%\", or percentages that add up to 100, such as \"50:30:20\""))),
    }
}

/// Those of built-in kernels, and those of own kernels. Each must belong to one of the sweep's.
fn params(node: Option<Node>, kernels: &[Kernel]) -> Result<(Params, Params), Fault> {
    let known = kernels.iter().flat_map(Kernel::params).collect_vec();
    let own = kernels.iter().filter_map(Kernel::own).collect_vec();
    let (mut params, mut defines) = (Params::new(), Params::new());
    for (key, node) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        let is_own = is_identifier(key.text)
            && !VARIABLES.contains(&key.text)
            && own.iter().any(|kernel| kernel.mentions(key.text));
        if is_own {
            defines.insert(key.text.into(), values(node, define)?);
        }
        let param = match pick(key.text, &known, |param| param.name.into()) {
            Ok(param) => param,
            Err(_) if is_own => continue,
            Err(_) if !own.is_empty() => return Err(key.fault(format!("param `{}` is unknown: no kernel of this sweep mentions it, in that letter case, or its name is taken", key.text))),
            Err(_) if known.is_empty() => return Err(key.fault(format!("param `{}` is unknown: this sweep's kernels have none", key.text))),
            Err(message) => return Err(key.fault(format!("param {message}"))),
        };
        let value = |node: Node| {
            let text = node.text()?;
            (param.parse)(&text.to_lowercase())
                .ok_or_else(|| node.fault(format!("`{text}` is not {}", param.valid_values)))
        };
        params.insert(param.name.into(), values(node, value)?);
    }
    Ok((params, defines))
}

/// One word, since it goes into the build options.
fn define(node: Node) -> Result<Value, Fault> {
    let text = node.text()?;
    let is_word =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c));
    match text.as_str() {
        "false" | "true" => Ok(Value::Whole((text == "true").into())),
        _ if is_word => Ok(text.parse().map_or(Value::Text(text), Value::Whole)),
        _ => Err(node.fault(format!("`{text}` is not a number or a name"))),
    }
}
