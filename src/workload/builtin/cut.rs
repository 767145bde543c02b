//! Cuts a cell into parts, for each device that does the work.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::{BuiltIn, Problem, quirks};
use crate::model::cell::Cell;
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::workload::{Draft, ELEMENT_BYTES};

impl BuiltIn {
    /// Each participant's parts, or the reason why the kernel has no such form. Buffers that live in
    /// the program's arrays have no better alignment than `array_alignment`. A work group that the
    /// kernel chooses itself has at most `group_limit` items.
    pub fn drafts(
        &self,
        cell: &Cell,
        participants: &[Arc<Device>],
        array_alignment: Option<Bytes>,
        group_limit: u64,
    ) -> Result<Vec<Vec<Draft>>, String> {
        let series = &cell.series;
        let draft = |device: &Device, window: Range<u64>| {
            let usual = device.buffer_alignment;
            let buffer_alignment = array_alignment.map_or(usual, |of_array| of_array.min(usual));
            let group_limit = group_limit.min(device.max_work_group).max(1);
            let mut draft =
                (self.draft)(&Problem { cell, device, buffer_alignment, group_limit, window })?;
            quirks::add_options(&mut draft.part, device);
            Ok::<_, String>(draft)
        };
        let elements = cell.size.amount / ELEMENT_BYTES;
        let whole = draft(&participants[0], 0..elements)?;
        if series.is_whole() {
            return Ok(vec![vec![whole]]);
        }

        let name = self.name;
        let grain =
            whole.grain.ok_or_else(|| format!("this form of {name} cannot be cut into parts"))?;
        let first_element = |grains: u64| (grains * (grain.0 / ELEMENT_BYTES)).min(elements);
        let part = |device: &Device, grains: Range<u64>| {
            let window = first_element(grains.start)..first_element(grains.end);
            if window.is_empty() {
                return Err(format!(
                    "{name} is cut at multiples of {grain}, which leaves a part empty"
                ));
            }
            draft(device, window)
        };
        let equal_parts = vec![1; series.parts as usize];
        let share = |(device, grains): (&Arc<Device>, _)| {
            divide(grains, &equal_parts).into_iter().map(|grains| part(device, grains)).collect()
        };
        let weights = if series.shares.is_empty() { &[1][..] } else { &series.shares };
        let shares = divide(0..cell.size.amount.div_ceil(grain.0), weights);
        participants.iter().zip(shares).map(share).collect()
    }
}

fn divide(whole: Range<u64>, weights: &[u32]) -> Vec<Range<u64>> {
    let sum =
        |count: usize| weights[..count].iter().map(|&weight| u128::from(weight)).sum::<u128>();
    let length = u128::from(whole.end - whole.start);
    let total = sum(weights.len());
    let edge = |count| whole.start + ((length * sum(count) + total / 2) / total) as u64;
    (0..=weights.len()).map(edge).tuple_windows().map(|(start, end)| start..end).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_the_whole_in_proportion() {
        assert_eq!(divide(0..1000, &[25, 75]), [0..250, 250..1000]);
        assert_eq!(divide(5..15, &[1, 1, 1]), [5..8, 8..12, 12..15]);
    }
}
