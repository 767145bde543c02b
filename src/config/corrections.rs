//! The `[device.SELECTOR]` tables, which correct what drivers report.

use serde::{Deserialize, Serialize};

use super::node::{Fault, Key, Node};
use super::{Selector, keys};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub selector: Selector,
    class: Option<Class>,
    max_allocation: Option<Bytes>,
    global_memory: Option<Bytes>,
}

impl Correction {
    pub(super) fn read_all(node: Option<Node>) -> Result<Vec<Self>, Fault> {
        let entries = node.map(Node::entries).transpose()?.unwrap_or_default();
        entries.into_iter().map(|(key, table)| Self::read(key, table)).collect()
    }

    fn read(key: Key, node: Node) -> Result<Self, Fault> {
        let table = node.table(keys::DEVICE)?;
        let class = |node: Node| node.one_of(&Class::OF_DRIVERS, Class::to_string);
        Ok(Self {
            selector: key.text.parse().map_err(|message: String| key.fault(message))?,
            class: table.get("class").map(class).transpose()?,
            max_allocation: table.get("max_allocation").map(Node::parse).transpose()?,
            global_memory: table.get("global_memory").map(Node::parse).transpose()?,
        })
    }

    /// Returns whether its selector matched the device.
    pub fn apply(&self, device: &mut Device) -> bool {
        if !self.selector.matches(device) {
            return false;
        }
        if let Some(class) = self.class {
            device.reclassify(class);
        }
        device.max_allocation = self.max_allocation.unwrap_or(device.max_allocation);
        device.global_memory = self.global_memory.unwrap_or(device.global_memory);
        true
    }
}
