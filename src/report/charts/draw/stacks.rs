//! Each size's phases as a bar of shares, with its total time on top.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::text::Text;
use super::{Area, Spot, frame, legend, pixel, size_ticks, slot_width};
use crate::report::charts::axis::Scale;
use crate::report::charts::model::Stack;
use crate::report::charts::palette::{INK, Look};

/// Pixels that a total such as `12.3 ms` needs.
const TOTAL_WIDTH: i32 = 54;

pub fn draw(area: &Area, stacks: &[Stack], spots: &mut Vec<Spot>) -> Result<()> {
    let phases = stacks
        .iter()
        .flat_map(|stack| stack.phases.iter().map(|(phase, _)| phase))
        .sorted()
        .dedup();
    let names = phases.map(|phase| (phase.to_string(), Look::of_phase(phase))).collect_vec();
    let area =
        legend::draw(area, &names.iter().map(|(name, look)| (name.as_str(), *look)).collect_vec())?;
    let sizes = Scale::of_slots(
        stacks.iter().map(|stack| stack.size.abbreviated()).collect(),
        size_ticks(&area),
    );
    let label = stacks.first().and_then(|stack| stack.size.axis_label());
    let frame = frame(
        &area,
        (sizes, label.as_deref()),
        Scale::of_percent(),
        "share of the time (%)",
        false,
    )?;
    let slots_per_total = (TOTAL_WIDTH - 1) / slot_width(&frame, stacks.len()).max(1) + 1;

    for (slot, stack) in stacks.iter().enumerate() {
        let x = slot as f64;
        let whole = stack.phases.sum().as_f64().max(1.0);
        let mut bottom = 0.0;
        for (phase, time) in stack.phases.iter() {
            let top = bottom + 100.0 * time.as_f64() / whole;
            let bar = Rectangle::new(
                [(x - 0.42, bottom), (x + 0.42, top)],
                Look::of_phase(phase).colour.filled(),
            );
            frame.plotting_area().draw(&bar)?;
            bottom = top;
        }
        let phases = stack.phases.iter().map(|(phase, time)| format!("\n{phase}: {time}")).join("");
        spots.push(Spot::new(
            &frame,
            (x, 50.0),
            INK,
            format!("{}: {}{phases}", stack.size, stack.total),
        ));
        if (stacks.len() - 1 - slot).is_multiple_of(slots_per_total as usize) {
            Text::new(&stack.total.to_string(), 12, INK).draw(
                &area,
                pixel(&area, &frame, (x, 104.0)),
                HPos::Center,
            )?;
        }
    }
    Ok(())
}
