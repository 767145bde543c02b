//! Buffer strategies: those that a config defines, and the names that a sweep uses for them.

use super::keys;
use super::node::{Fault, Node, check_name, nearest, pick};
use crate::model::buffer::Role;
use crate::opencl::{MemFlags, Strategy};

/// Returns the presets, followed by the `[buffer.NAME]` tables.
pub fn read_definitions(node: Option<Node>) -> Result<Vec<Strategy>, Fault> {
    let mut strategies = Strategy::presets();
    for (key, definition) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        check_name(key.text).map_err(|message| key.fault(message))?;
        if find(key.text, &Strategy::presets()).is_ok() {
            return Err(
                key.fault(format!("`{}` is a built-in strategy; choose another name", key.text))
            );
        }
        strategies.push(read_definition(key.text, definition)?);
    }
    Ok(strategies)
}

/// Returns the strategy that `text` names, by its own name or as OpenCL spells its flag.
pub fn find(text: &str, strategies: &[Strategy]) -> Result<Strategy, String> {
    let by_name = |name: &str| pick(name, strategies, |strategy| strategy.name.clone());
    if let Ok(strategy) = by_name(text) {
        return Ok(strategy);
    }
    let flag = MemFlags::named(text);
    if flag.is_some_and(MemFlags::restricts_kernel) {
        return Err(format!(
            "`{text}` suits only some of a kernel's buffers; `access_flags = true` gives it to those"
        ));
    }
    match flag.and_then(Strategy::preset_for) {
        Some(preset) => Ok(preset),
        None => by_name(&MemFlags::bare_name(text).to_lowercase()),
    }
}

fn read_definition(name: &str, node: Node) -> Result<Strategy, Fault> {
    let table = node.table(keys::BUFFER)?;
    let flags = |key: &str| table.get(key).map_or(Ok(MemFlags::NONE), read_flags);
    let mut strategy = Strategy::uniform(name, flags("flags")?, table.require("route")?.variant()?);
    for role in Role::TRANSFERRED {
        let key = role.to_string();
        strategy.add_flags(role, flags(&key)?);
        if let Some(conflict) = strategy.conflict(role) {
            let place = table.get(&key).or(table.get("flags")).unwrap_or(node);
            return Err(place.fault(conflict));
        }
    }
    Ok(strategy)
}

/// Reads a list of names and numbers, each of which may be several joined by `|`.
fn read_flags(node: Node) -> Result<MemFlags, Fault> {
    let mut flags = MemFlags::NONE;
    for item in node.items()? {
        for text in item.text()?.split('|') {
            let Some(flag) = MemFlags::parse(text) else {
                let name = MemFlags::bare_name(text);
                let known = MemFlags::NAMED.map(|(known, _)| known);
                return Err(item.fault(format!("`{name}` is unknown{}", nearest(&name, &known))));
            };
            flags = flags | flag;
        }
    }
    Ok(flags)
}
