//! A sweep's sizes: bytes, the values of a problem param, or shapes.

use itertools::Itertools;

use super::MAX_CELLS;
use super::kernels::variable_name;
use super::node::{Fault, Node, TomlTable, nearest};
use super::ranges::{self, Quantity, too_many};
use crate::model::cell::ParamValue;
use crate::model::size::{Size, Term};
use crate::model::units::Bytes;
use crate::workload::custom::{CustomKernel, SweptParams};
use crate::workload::{ELEMENT_BYTES, Workload};

const BYTES: Quantity = Quantity {
    noun: "sizes",
    grain: ELEMENT_BYTES,
    read: bytes,
    spell: |size| Bytes(size).to_string(),
};

/// Returns each size once, in ascending order. A param that becomes the size is taken out of `params`.
pub fn read(
    table: &TomlTable,
    kernels: &[Workload],
    params: &mut SweptParams,
) -> Result<Vec<Size>, Fault> {
    let given = ["sizes", "shapes", "along"].into_iter().filter_map(|key| table.get(key));
    if let Some(second) = given.into_iter().nth(1) {
        return Err(second.fault("give only one of `sizes`, `shapes` and `along`"));
    }
    let mut sizes = if let Some(node) = table.get("sizes") {
        in_bytes(node)?
    } else if let Some(kernel) =
        kernels.iter().find(|kernel| kernel.custom().is_none_or(CustomKernel::needs_sizes))
    {
        let name = kernel.name();
        return Err(table.fault(format!(
            "`sizes` is missing from this table, and the buffers of {name} need them"
        )));
    } else if let Some(node) = table.get("shapes") {
        shapes(node, kernels, params)?
    } else {
        along_param(table.get("along"), kernels, params)?
    };
    sizes.sort();
    sizes.dedup();
    Ok(sizes)
}

fn in_bytes(node: Node) -> Result<Vec<Size>, Fault> {
    let mut sizes = Vec::new();
    for item in node.items()? {
        if item.is_table() {
            sizes.extend(ranges::read(item, &BYTES)?);
        } else {
            sizes.push(bytes(item)?);
        }
        if sizes.len() as u64 > MAX_CELLS {
            return Err(too_many(item, sizes.len() as f64, BYTES.noun));
        }
    }
    Ok(sizes.into_iter().map(Size::of_bytes).collect())
}

fn bytes(node: Node) -> Result<u64, Fault> {
    let text = node.text()?;
    if let Some((from, to)) = text.split_once("..") {
        return Err(node.fault(format!("write a range as {{ from = \"{from}\", to = \"{to}\" }}")));
    }
    parse_bytes(&text).map_err(|message| node.fault(message))
}

pub fn parse_bytes(text: &str) -> Result<u64, String> {
    match text.parse()? {
        Bytes(0) => Err("a size cannot be 0".into()),
        Bytes(size) if size.is_multiple_of(ELEMENT_BYTES) => Ok(size),
        Bytes(size) => Err(format!(
            "{size} bytes is not a whole number of {ELEMENT_BYTES}-byte elements; {} is",
            (size - size % ELEMENT_BYTES).max(ELEMENT_BYTES)
        )),
    }
}

fn shapes(node: Node, kernels: &[Workload], params: &SweptParams) -> Result<Vec<Size>, Fault> {
    let mut shapes: Vec<Vec<Term>> = Vec::new();
    for item in node.items()? {
        let mut terms = Vec::new();
        for (key, value) in item.entries()? {
            let name = variable_name(&key)?;
            if params.contains_key(name) {
                return Err(key.fault(format!("`{name}` is in `params` too")));
            }
            if !kernels.iter().filter_map(Workload::custom).any(|kernel| kernel.mentions(name)) {
                return Err(key.fault(format!("no kernel of this sweep mentions `{name}`")));
            }
            terms.push((name.to_owned(), value.integer(1..=u64::MAX)?));
        }
        if let Some(first) = shapes.first() {
            let place = |(name, _): &Term| first.iter().position(|(known, _)| known == name);
            terms.sort_by_key(place);
            if !terms.iter().map(place).eq((0..first.len()).map(Some)) {
                let names = first.iter().map(|(name, _)| name).join(", ");
                return Err(
                    item.fault(format!("each shape must give what the first does: {names}"))
                );
            }
        }
        shapes.push(terms);
    }
    Ok(shapes.into_iter().map(Size::of_params).collect())
}

/// Unless the sweep names one, this takes the first problem param with several values, or else the first.
fn along_param(
    named: Option<Node>,
    kernels: &[Workload],
    params: &mut SweptParams,
) -> Result<Vec<Size>, Fault> {
    let custom = || kernels.iter().filter_map(Workload::custom);
    let counts = |name: &String| -> Option<Vec<u64>> {
        let count = |value: &ParamValue| match *value {
            ParamValue::Whole(count @ 1..) => Some(count),
            _ => None,
        };
        let names_file = custom().any(|kernel| kernel.file_params().contains(&name.as_str()));
        params.get(name).filter(|_| !names_file)?.iter().map(count).collect()
    };
    let chosen = if let Some(node) = named {
        let name = node.text()?;
        let values = counts(&name).ok_or_else(|| {
            let usable = params.keys().filter(|name| counts(name).is_some()).collect_vec();
            node.fault(format!(
                "`{name}` is no param with whole numbers above zero{}",
                nearest(&name, &usable)
            ))
        })?;
        Some((name, values))
    } else {
        let problem = custom().flat_map(|kernel| &kernel.problem);
        let usable = problem.filter_map(|name| Some((name.clone(), counts(name)?)));
        usable.min_by_key(|(_, values)| values.len() == 1)
    };
    let Some((name, values)) = chosen else { return Ok(vec![Size::of_params(Vec::new())]) };
    params.remove(&name);
    Ok(values.into_iter().map(|value| Size::of_params(vec![(name.clone(), value)])).collect())
}
