//! The PCIe link between a card and its slot.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{number, text};

/// Each generation makes this many billion transfers a second.
const SPEEDS: [f64; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];

/// This is the folder of the PCI function that faces the slot.
pub struct Link(PathBuf);

impl Link {
    /// Arc and recent Radeons sit behind a switch on the card, so the GPU's own link is an inner one.
    /// Such a switch is two bridges by the GPU's maker, with the slot's port above them.
    pub fn of(gpu: &Path) -> Self {
        let gpu = gpu.canonicalize().unwrap_or_else(|_| gpu.into());
        let with_vendor =
            |folder: &Path| Some((folder.to_owned(), text(&folder.join("vendor")).ok()?));
        match &gpu.ancestors().map_while(with_vendor).collect_vec()[..] {
            [(_, maker), (_, inner), (outer_port, outer), _slot, ..]
                if inner == maker && outer == maker =>
            {
                Self(outer_port.clone())
            }
            _ => Self(gpu),
        }
    }

    /// The link is spelled like `4.0 x16`.
    pub fn describe(&self) -> Option<String> {
        let speed = text(&self.0.join("current_link_speed")).ok()?;
        let transfers: f64 = speed.split(' ').next()?.parse().ok()?;
        let generation = 1 + SPEEDS.iter().position(|&known| known == transfers)?;
        let (lanes, _) = self.lanes()?;
        Some(format!("{generation}.0 x{lanes}"))
    }

    /// Returns the link's width, and the width that it could have.
    pub fn lanes(&self) -> Option<(u32, u32)> {
        let lanes = number(&self.0.join("current_link_width")).ok()? as u32;
        let most = number(&self.0.join("max_link_width")).ok()? as u32;
        // A function without a link says 0 of 255.
        (lanes > 0).then_some((lanes, most))
    }
}
