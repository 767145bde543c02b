//! Ranges of sizes or of a param's values.

use super::node::{Fault, Node};
use super::{MAX_CELLS, keys};

/// What a range is of.
pub struct Quantity {
    pub noun: &'static str,
    /// Each value is a multiple of this.
    pub grain: u64,
    pub read: fn(Node) -> Result<u64, Fault>,
    pub spell: fn(u64) -> String,
}

pub fn read(node: Node, quantity: &Quantity) -> Result<Vec<u64>, Fault> {
    let table = node.table(keys::RANGE)?;
    let from = (quantity.read)(table.require("from")?)?;
    let to = (quantity.read)(table.require("to")?)?;
    if from > to {
        let [from, to] = [from, to].map(quantity.spell);
        return Err(node.fault(format!("the range is reversed: `from` is {from} and `to` is {to}")));
    }
    let checked = |count: f64| {
        (count <= MAX_CELLS as f64)
            .then_some(count as u64)
            .ok_or_else(|| too_many(node, count, quantity.noun))
    };
    match (table.get("factor"), table.get("step")) {
        (Some(_), Some(step)) => Err(step.fault("give `factor` or `step`, not both")),
        (None, Some(node)) => {
            let step = (quantity.read)(node)?;
            let steps =
                (to - from).checked_div(step).ok_or_else(|| node.fault("a step cannot be 0"))?;
            Ok((0..checked(steps as f64 + 1.0)?).map(|index| from + index * step).collect())
        }
        (_, None) if from == 0 => Err(node.fault("a range from 0 needs a `step`")),
        (factor, None) => {
            let factor = factor.map_or(Ok(2.0), read_factor)?;
            // One to spare, as rounding may bring the last value back within the range.
            let count = checked((to as f64 / from as f64).log(factor).floor() + 1.0)? + 1;
            let grains = |index| (from / quantity.grain) as f64 * factor.powi(index as i32);
            let values = (0..count)
                .map(|index| (grains(index).round() as u64).saturating_mul(quantity.grain));
            Ok(values.filter(|&value| value <= to).collect())
        }
    }
}

fn read_factor(node: Node) -> Result<f64, Fault> {
    let text = node.text()?;
    let factor = text.parse().ok().filter(|factor: &f64| *factor > 1.0 && factor.is_finite());
    factor.ok_or_else(|| node.fault(format!("`{text}` is not a number above 1")))
}

pub fn too_many(node: Node, count: f64, noun: &str) -> Fault {
    node.fault(format!("this makes {count:.0} {noun}, and a run has at most {MAX_CELLS} cells"))
}
