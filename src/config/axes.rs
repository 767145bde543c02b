//! How a `[[sweep]]` gives each axis its values.

use std::ops::RangeInclusive;

use strum::VariantArray;

use super::keys::ValueType::{Count, Flag, OneOrList, Suggested, Text, Words};
use super::keys::{Field, OR_AUTO, VALUE, ValueType, optional, words};
use super::node::{Fault, Node};
use super::options::BuildOptions;
use crate::model::cell::{
    Axis, Cache, Enqueue, HostAllocator, HostArrays, Layout, Scope, Setting, Storage, Wait,
    WorkGroup,
};
use crate::model::units::Bytes;
use crate::workload::ELEMENT_BYTES;

const MAX_PASSES: u64 = 10_000;
const MAX_PARTS: u64 = 256;
const MAX_QUEUES: u64 = 64;
const MAX_STAGES: u64 = 64;
const MAX_ALIGNMENT: u64 = 1 << 30;

type Read = fn(Node) -> Result<Setting, Fault>;

pub struct AxisKey {
    pub field: Field,
    /// It reads one of the key's values.
    pub read: Read,
    /// A sweep without the key takes this value wherever the axis applies. Without one, the plan
    /// derives the value from other axes.
    pub usual: Option<Setting>,
}

/// An axis whose values name something, or that several keys make up, has no key of this kind.
pub fn key_of(axis: Axis) -> Option<AxisKey> {
    let key = |name, values: &'static ValueType, meaning, read: Read| AxisKey {
        field: optional(name, OneOrList(values), meaning),
        read,
        usual: Some(axis.default_setting()),
    };
    Some(match axis {
        Axis::Sweep | Axis::Device | Axis::Kernel | Axis::Solves | Axis::Buffer => return None,
        Axis::Params | Axis::Tuning => return None,
        Axis::Options => {
            key("options", &Text, "Further build options of custom kernels.", |node| {
                Ok(Setting::Options(Some(BuildOptions::read(Some(node))?.for_driver)))
            })
        }
        Axis::Storage => key(
            "storage",
            &Words(|| words(Storage::VARIANTS)),
            "What holds the pixels of convolution.",
            |node| node.variant().map(Setting::Storage),
        ),
        Axis::Scope => key(
            "scope",
            &Words(|| words(Scope::VARIANTS)),
            "What is timed, from widest to narrowest.",
            |node| node.variant().map(Setting::Scope),
        ),
        Axis::Cache => key(
            "cache",
            &Words(|| words(Cache::VARIANTS)),
            "Cold empties it before each sample.",
            |node| Ok(Setting::Cache(Some(node.variant()?))),
        )
        .usually(Some(Setting::Cache(Some(Cache::Warm)))),
        Axis::HostArrays => key(
            "host_arrays",
            &Words(|| words(HostArrays::CONFIGURABLE)),
            "Whether the program keeps its arrays, or allocates them for each job.",
            |node| {
                let lifetime = node.one_of(&HostArrays::CONFIGURABLE, HostArrays::to_string)?;
                Ok(Setting::HostArrays(Some(lifetime)))
            },
        )
        .usually(Some(Setting::HostArrays(Some(HostArrays::Kept)))),
        Axis::Restore => key(
            "restore",
            &Flag,
            "False times each launch on what the one before left in its inout buffers.",
            |node| Ok(Setting::Restore(Some(node.boolean()?))),
        )
        .usually(Some(Setting::Restore(Some(true)))),
        Axis::HostAllocator => key(
            "host_allocator",
            &Words(|| words(HostAllocator::VARIANTS)),
            "How glibc's malloc is set.",
            |node| node.variant().map(Setting::HostAllocator),
        ),
        Axis::Passes => key("passes", &Count, "Launches for each transfer.", |node| {
            count(node, 1..=MAX_PASSES).map(Setting::Passes)
        }),
        Axis::Stages => key("stages", &Count, "Worker threads in a pipeline.", |node| {
            count(node, 0..=MAX_STAGES).map(Setting::Stages)
        }),
        Axis::WorkGroup => key(
            "work_groups",
            &OR_AUTO,
            "Items in a work group, or \"16x16\" for a 2-D kernel.",
            |node| work_group(node).map(Setting::WorkGroup),
        ),
        Axis::Width => key(
            "width",
            &OR_AUTO,
            "Bytes in each access; auto is the form tuned for the device.",
            |node| node.parse().map(Setting::Width),
        ),
        Axis::AccessFlags => key(
            "access_flags",
            &Flag,
            "Add READ_ONLY, WRITE_ONLY and HOST_* flags by role.",
            |node| node.boolean().map(Setting::AccessFlags),
        ),
        Axis::Alignment => {
            key("alignment", &VALUE, "The alignment of host memory, in bytes.", |node| {
                Ok(Setting::Alignment(Some(alignment(node)?)))
            })
            .usually(Some(Setting::Alignment(Some(Bytes::PAGE))))
        }
        Axis::Layout => key(
            "layout",
            &Words(|| words(Layout::VARIANTS)),
            "Which elements an item of copy takes.",
            |node| node.variant().map(Setting::Layout),
        ),
        Axis::Shares => key(
            "shares",
            &VALUE,
            "The first device's share of a split (\"25%\"), or each one's (\"50:30:20\").",
            |node| shares(node).map(Setting::Shares),
        )
        .usually(None),
        Axis::Queues => key("queues", &Count, "Command queues on each device.", |node| {
            count(node, 1..=MAX_QUEUES).map(Setting::Queues)
        }),
        Axis::Parts => {
            key("parts", &Count, "Pieces with their own buffers, on each device.", |node| {
                count(node, 1..=MAX_PARTS).map(Setting::Parts)
            })
            .usually(None)
        }
        Axis::Enqueue => key(
            "enqueue",
            &Words(|| words(Enqueue::VARIANTS)),
            "The order of the parts' commands.",
            |node| Ok(Setting::Enqueue(Some(node.variant()?))),
        )
        .usually(Some(Setting::Enqueue(Some(Enqueue::Interleaved)))),
        Axis::Blocking => key(
            "blocking",
            &Flag,
            "Whether each write, read and map blocks, or one clFinish follows them all.",
            |node| Ok(Setting::Blocking(Some(node.boolean()?))),
        )
        .usually(Some(Setting::Blocking(Some(true)))),
        Axis::Wait => key(
            "wait",
            &Suggested(|| words(Wait::USUAL)),
            "How the host waits for a kernel.",
            |node| node.parse().map(Setting::Wait),
        ),
    })
}

impl AxisKey {
    fn usually(self, usual: Option<Setting>) -> Self {
        Self { usual, ..self }
    }
}

fn count(node: Node, range: RangeInclusive<u64>) -> Result<u32, Fault> {
    Ok(node.integer(range)? as u32)
}

fn work_group(node: Node) -> Result<WorkGroup, Fault> {
    if node.is_list() {
        return Err(node.fault("write a 2-D work group as text, such as \"16x16\""));
    }
    node.parse()
}

fn alignment(node: Node) -> Result<Bytes, Fault> {
    match node.parse()? {
        Bytes(bytes @ ELEMENT_BYTES..=MAX_ALIGNMENT) if bytes.is_power_of_two() => Ok(Bytes(bytes)),
        other => Err(node.fault(format!("{other} is not a power of two from 4 B to 1 GiB"))),
    }
}

/// Reads the first device's percentage, or every device's joined by colons.
fn shares(node: Node) -> Result<Vec<u32>, Fault> {
    let text = node.text()?;
    let percent = |part: &str| {
        let share = part.trim().trim_end_matches('%').trim().parse().ok()?;
        (1..100).contains(&share).then_some(share)
    };
    match text.split(':').map(percent).collect::<Option<Vec<u32>>>() {
        Some(first) if first.len() == 1 => Ok(vec![first[0], 100 - first[0]]),
        Some(all) if all.iter().sum::<u32>() == 100 => Ok(all),
        _ => Err(node.fault(format!(
            "`{text}` is not a share; write the first device's, such as \"25%\", or percentages that add up to 100, such as \"50:30:20\""
        ))),
    }
}
