//! Keeps the latest inputs, since a custom kernel's are slow to make and the same for all its rivals.

use std::sync::Arc;

use super::Result;
use crate::job::Part;
use crate::job::inputs::{Draw, Inputs};
use crate::model::visit::Status;

#[derive(Default)]
pub struct InputCache {
    /// There is at most one timed draw and one checked draw, of the same contents.
    made: Vec<(Part, Draw, Arc<Inputs>)>,
}

impl InputCache {
    pub fn timed(&mut self, part: &Part) -> Result<Arc<Inputs>> {
        self.get(part, Draw::Timed)
    }

    /// A formula can predict any draw, so each of its checks gets a new one. Other kernels always get
    /// the same, so that one launch serves the checks of all its rivals.
    pub fn checked(&mut self, part: &Part) -> Result<Arc<Inputs>> {
        let seed = if part.formula.is_some() { fastrand::u64(..) } else { 0 };
        self.get(part, Draw::Checked { seed })
    }

    fn get(&mut self, part: &Part, draw: Draw) -> Result<Arc<Inputs>> {
        let checks = |part: &Part| {
            part.resources.iter().map(|resource| resource.check.clone()).collect::<Vec<_>>()
        };
        self.made.retain(|(known, known_draw, _)| {
            let is_replaced =
                *known_draw != draw && *known_draw != Draw::Timed && draw != Draw::Timed;
            known.has_same_inputs(part) && checks(known) == checks(part) && !is_replaced
        });
        if let Some((.., inputs)) = self.made.iter().find(|(_, known_draw, _)| *known_draw == draw)
        {
            return Ok(inputs.clone());
        }
        let inputs = Arc::new(Inputs::new(part, draw).map_err(|why| Status::Error.because(why))?);
        self.made.push((part.clone(), draw, inputs.clone()));
        Ok(inputs)
    }
}
