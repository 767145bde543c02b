//! The `sizes` axis: single sizes and ranges.

use itertools::Itertools;

use super::MAX_CELLS;
use super::keys;
use super::node::{Fault, Node};
use crate::model::units::Bytes;
use crate::workload::ELEMENT_BYTES;

/// Returns each size once, in ascending order.
pub fn read(node: Node) -> Result<Vec<Bytes>, Fault> {
    let mut sizes = Vec::new();
    for item in node.items()? {
        if item.is_table() {
            sizes.extend(range(item)?);
        } else {
            sizes.push(size(item)?);
        }
        if sizes.len() as u64 > MAX_CELLS {
            return Err(too_many(item, sizes.len() as f64));
        }
    }
    Ok(sizes.into_iter().sorted().dedup().map(Bytes).collect())
}

fn size(node: Node) -> Result<u64, Fault> {
    if let Some((from, to)) = node.text()?.split_once("..") {
        return Err(node.fault(format!("write a range as {{ from = \"{from}\", to = \"{to}\" }}")));
    }

    match node.parse()? {
        Bytes(0) => Err(node.fault("a size cannot be 0")),
        Bytes(size) if size.is_multiple_of(ELEMENT_BYTES) => Ok(size),
        Bytes(size) => Err(node.fault(format!(
            "{size} bytes is not a whole number of {ELEMENT_BYTES}-byte elements; {} is",
            (size - size % ELEMENT_BYTES).max(ELEMENT_BYTES)
        ))),
    }
}

fn range(node: Node) -> Result<Vec<u64>, Fault> {
    let table = node.table(keys::RANGE)?;
    let from = size(table.require("from")?)?;
    let to = size(table.require("to")?)?;
    if from > to {
        let from = Bytes(from);
        let to = Bytes(to);
        return Err(node.fault(format!("the range is reversed: `from` is {from} and `to` is {to}")));
    }
    let checked = |count: f64| {
        (count <= MAX_CELLS as f64).then_some(count as u64).ok_or_else(|| too_many(node, count))
    };
    match (table.get("factor"), table.get("step")) {
        (Some(_), Some(step)) => Err(step.fault("give `factor` or `step`, not both")),
        (None, Some(step)) => {
            let step = size(step)?;
            let count = checked(((to - from) / step + 1) as f64)?;
            Ok((0..count).map(|index| from + index * step).collect())
        }
        (factor, None) => {
            let factor = factor.map_or(Ok(2.0), read_factor)?;
            // One to spare, as rounding may bring the last size back within the range.
            let count = checked((to as f64 / from as f64).log(factor).floor() + 1.0)? + 1;
            let elements = |index| (from / ELEMENT_BYTES) as f64 * factor.powi(index as i32);
            let sizes = (0..count)
                .map(|index| (elements(index).round() as u64).saturating_mul(ELEMENT_BYTES));
            Ok(sizes.filter(|&size| size <= to).collect())
        }
    }
}

fn read_factor(node: Node) -> Result<f64, Fault> {
    let text = node.text()?;
    let factor = text.parse().ok().filter(|factor: &f64| *factor > 1.0 && factor.is_finite());
    factor.ok_or_else(|| node.fault(format!("`{text}` is not a number above 1")))
}

fn too_many(node: Node, count: f64) -> Fault {
    node.fault(format!("this makes {count:.0} sizes, and a run has at most {MAX_CELLS} cells"))
}
