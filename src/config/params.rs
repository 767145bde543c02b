//! A sweep's `params`.

use itertools::Itertools;

use super::kernels::is_identifier;
use super::node::{Fault, Key, Node, pick};
use super::ranges::{self, Quantity};
use crate::model::cell::ParamValue;
use crate::workload::Workload;
use crate::workload::builtin::Param;
use crate::workload::custom::{SweptParams, VARIABLES};

const WHOLE_NUMBERS: Quantity = Quantity {
    noun: "values",
    grain: 1,
    read: |node| node.integer(0..=u64::MAX),
    spell: |number| number.to_string(),
};

/// Reads the params of built-in kernels, and those of custom ones. Each must belong to some kernel.
pub fn read(node: Option<Node>, kernels: &[Workload]) -> Result<(SweptParams, SweptParams), Fault> {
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
                    .insert(param.name.into(), values(node, |text| built_in_value(param, text))?);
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

fn values(
    node: Node,
    parse: impl Fn(String) -> Result<ParamValue, String>,
) -> Result<Vec<ParamValue>, Fault> {
    let mut values = Vec::new();
    for item in node.items()? {
        let texts = if item.is_table() {
            ranges::read(item, &WHOLE_NUMBERS)?.iter().map(u64::to_string).collect()
        } else {
            vec![item.text()?]
        };
        for text in texts {
            values.push(parse(text).map_err(|message| item.fault(message))?);
        }
    }
    Ok(values.into_iter().unique().collect())
}

fn unknown(key: &Key, why: &str) -> Fault {
    key.fault(format!("param `{}` is unknown: {why}", key.text))
}

fn built_in_value(param: &Param, text: String) -> Result<ParamValue, String> {
    (param.parse)(&text.to_lowercase())
        .ok_or_else(|| format!("`{text}` is not {}", param.valid_values))
}

/// The value must be one word, since it goes into the build options.
fn custom_value(text: String) -> Result<ParamValue, String> {
    let is_word =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c));
    match text.as_str() {
        "false" | "true" => Ok(ParamValue::Whole((text == "true").into())),
        _ if is_word => Ok(text.parse().map_or(ParamValue::Text(text), ParamValue::Whole)),
        _ => Err(format!("`{text}` is not a number or a name")),
    }
}
