//! What a comparison comes to, and what to do next.

use itertools::{Itertools, chain};

use super::headlines::Headline;
use super::words::{count, listed, times_range};
use crate::analysis::compare::{Change, Comparison, Gate, Verdict};
use crate::model::cell::Axis;
use crate::model::units::significant;

pub fn of_run(name: &str, baseline: &str, comparison: &Comparison, threshold: f64) -> Headline {
    let percent = significant(100.0 * threshold, 3);
    let all = count(comparison.cells.len(), "cell");
    let with =
        |verdict| comparison.cells.iter().filter(move |(_, change)| change.verdict == verdict);
    let slower = with(Verdict::Slower).map(|(_, change)| change.factor).collect_vec();
    let faster = with(Verdict::Faster).map(|(_, change)| 1.0 / change.factor).collect_vec();
    let changed = |factors: &[f64], how: &str| {
        let range = times_range(factors.iter().copied());
        (!factors.is_empty()).then(|| format!("{} of {all} ran {range} as {how}", factors.len()))
    };
    let lost = comparison.lost.len();
    let lost = (lost > 0).then(|| format!("{} lost the figure", count(lost, "cell")));
    let changes = chain!(changed(&slower, "slowly"), lost, changed(&faster, "fast")).join("; ");
    let in_doubt = comparison.in_doubt();

    let finding = if changes.is_empty() {
        format!(
            "In `{name}`, none of {all} is clearly slower or faster than in the baseline `{baseline}`."
        )
    } else {
        let groups =
            listed(&comparison.shifts.iter().map(|shift| shift.label.clone()).collect_vec());
        let groups = if groups.is_empty() { groups } else { format!(" That is mostly {groups}.") };
        format!("In `{name}`, against the baseline `{baseline}`, {changes}.{groups}")
    };
    let action = if comparison.is_worse() {
        "Look at the cells that changed, and at what differs between the two machines.".into()
    } else if in_doubt > 0 {
        format!(
            "Noise could still hide a slowdown of {percent}% in {in_doubt} of them. To rule that out, measure more rounds."
        )
    } else {
        format!("Nothing needs doing: {name} can serve as the new baseline.")
    };
    let weight = |change: &Change| {
        (
            change.verdict == Verdict::Slower,
            change.verdict == Verdict::Faster,
            change.factor.ln().abs(),
        )
    };
    let worst = comparison
        .cells
        .iter()
        .max_by(|a, b| weight(&a.1).partial_cmp(&weight(&b.1)).expect("factors are numbers"));
    let choices = worst.map(|(cell, _)| cell.series.label(&Axis::choices().collect_vec()));
    Headline {
        about: worst.map(|(cell, _)| cell.series.rivalry()),
        choices: choices.unwrap_or_default(),
        ..Headline::new(finding, action)
    }
}

pub fn of_gate(gate: &Gate, threshold: f64) -> Headline {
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
    let (finding, action) = if gate.fails() {
        (
            format!("The gate fails: {}.", faults.join("; ")),
            "If that is intended, record a new baseline.",
        )
    } else if gate.in_doubt > 0 {
        (
            format!("The gate is undecided: {doubt}."),
            "More rounds may settle it, and `--fail-unclear` makes it a failure.",
        )
    } else {
        (format!("The gate passes: no cell is {percent}% slower."), "")
    };
    Headline::new(finding, action.into())
}
