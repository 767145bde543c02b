//! Buffer strategies: those that a config defines, and the names that a sweep uses for them.

use itertools::Itertools;
use opencl3::memory::{
    CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_READ_ONLY,
    CL_MEM_HOST_WRITE_ONLY, CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR, CL_MEM_WRITE_ONLY,
};
use strum::VariantArray;

use super::keys;
use super::node::{Fault, Node, check_name, pick};
use crate::model::strategy::{
    FLAG_NAMES, HOST_ACCESS, KERNEL_ACCESS, Role, Route, Strategy, flag_names,
};

/// The presets, followed by the `[buffer.NAME]` tables.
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

/// The strategy that `text` names, by its own name or as OpenCL spells its flag.
pub fn find(text: &str, strategies: &[Strategy]) -> Result<Strategy, String> {
    let by_name = |name: &str| pick(name, strategies, |strategy| strategy.name.clone());
    by_name(text).or_else(|_| match without_prefix(text).as_str() {
        "use_persistent_mem_amd" => by_name("persistent"),
        "read_write" => by_name("default"),
        "read_only" | "write_only" => Err(format!("`{text}` suits only some of a kernel's buffers; `access_flags = true` gives it to those")),
name => by_name(name),
    })
}

fn without_prefix(flag: &str) -> String {
    let flag = flag.trim().to_lowercase();
    flag.strip_prefix("cl_mem_").unwrap_or(&flag).into()
}

fn read_definition(name: &str, node: Node) -> Result<Strategy, Fault> {
    let table = node.table(keys::BUFFER)?;
    let flags = |key| table.get(key).map_or(Ok(0), read_flags);
    let mut strategy = Strategy::uniform(name, flags("flags")?, table.require("route")?.variant()?);
    strategy.input |= flags("input")?;
    strategy.output |= flags("output")?;
    strategy.inout |= flags("inout")?;
    for &role in Role::VARIANTS {
        if let Some(conflict) = conflict(strategy.flags(role), role, strategy.route) {
            let place = table.get(&role.to_string()).or(table.get("flags")).unwrap_or(node);
            return Err(place.fault(conflict));
        }
    }
    Ok(strategy)
}

/// A list of names and numbers, each of which may be several joined by `|`.
fn read_flags(node: Node) -> Result<u64, Fault> {
    let flag = |text: &str| {
        let text = without_prefix(text);
        let number = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        number.or_else(|_| {
            pick(&text.to_uppercase(), &FLAG_NAMES, |flag| flag.0.into()).map(|flag| flag.1)
        })
    };
    let item = |item: Node| {
        let flags = item.text()?.split('|').map(flag).fold_ok(0, |all, flag| all | flag);
        flags.map_err(|message| item.fault(message))
    };
    node.items()?.into_iter().map(item).fold_ok(0, |all, flags| all | flags)
}

/// What the OpenCL specification forbids, or what would keep the data from its destination.
fn conflict(flags: u64, role: Role, route: Route) -> Option<String> {
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    if let Some(both) = exclusive.map(|group| group & flags).iter().find(|set| set.count_ones() > 1)
    {
        return Some(format!("{} exclude each other", flag_names(*both)));
    }
    let copies = flags & CL_MEM_COPY_HOST_PTR != 0;
    if copies && matches!(route, Route::Pinned | Route::Staged) {
        return Some(format!(
            "CL_MEM_COPY_HOST_PTR does the upload itself, so route `{route}` cannot"
        ));
    }
    let host_cannot_write = if copies { 0 } else { CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS };
    let barred_for_input = CL_MEM_WRITE_ONLY | host_cannot_write;
    let barred_for_output = CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
    let barred = match role {
        Role::Input => barred_for_input,
        Role::Output => barred_for_output | CL_MEM_COPY_HOST_PTR,
        Role::InOut => barred_for_input | barred_for_output,
    };
    (flags & barred != 0).then(|| {
        let names = flag_names(flags & barred);
        format!("an {role} buffer cannot have {names}; the keys input, output and inout set flags for one role")
    })
}
