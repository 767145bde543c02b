//! The gate's verdict in words.

use itertools::{Itertools, chain};

use super::section::Section;
use super::words::count;
use crate::analysis::compare::Gate;
use crate::model::units::significant;

pub fn section(gate: &Gate, threshold: f64) -> Section {
    let percent = significant(100.0 * threshold, 3);
    let doubt =
        format!("noise could hide a slowdown of {percent}% in {}", count(gate.in_doubt, "cell"));
    let stand_ins = gate.stand_ins.iter().map(|(old, new)| {
        format!(
            "the {} {} is gone, and the {} {} is no stand-in",
            old.class.noun(),
            old.label,
            new.class.noun(),
            new.label
        )
    });
    let mut faults = chain!(
        (gate.slower > 0)
            .then(|| format!("{} got over {percent}% slower", count(gate.slower, "cell"))),
        (gate.lost > 0).then(|| format!("no figure is left for {}", count(gate.lost, "cell"))),
        stand_ins,
        (gate.fails_on_doubt && gate.in_doubt > 0).then(|| doubt.clone()),
    );
    let verdict = if gate.fails() {
        format!("It fails: {}.", faults.join("; "))
    } else if gate.in_doubt > 0 {
        format!(
            "It is undecided: {doubt}. More rounds may settle it, and --fail-unclear makes it a failure."
        )
    } else {
        format!("It passes: no cell is {percent}% slower.")
    };
    Section::of_items("The gate", [verdict])
}
