use super::*;
use crate::fixtures::{measurement, plan, results, sample};
use crate::model::cell::Cell;
use crate::model::sample::Phase;
use crate::model::units::Bytes;
use crate::plan::Plan;

const SWEEP: &str = "[[sweep]]\nkernels = ['copy', 'saxpy']\nsizes = { from = '1M', to = '32M' }\n";
const THRESHOLD: f64 = 0.05;

/// A run whose visits stray by up to `noise`, and whose cells take `factor` times their usual time.
fn run(plan: &Plan, seed: u64, noise: f64, factor: impl Fn(&Cell) -> f64) -> Results {
    let mut random = fastrand::Rng::with_seed(seed);
    results(plan, |cell, _| {
        let stray = 1.0 + noise * (2.0 * random.f64() - 1.0);
        measurement(sample(&[(Phase::Kernel, (cell.size.as_f64() * factor(cell) * stray) as u64)]))
    })
}

fn compare<'a>(plan: &'a Plan, before: &'a Results, after: &'a Results) -> Comparison<'a> {
    let side = |results| Side { devices: &plan.devices, results };
    Comparison::new(side(before), side(after), THRESHOLD, 1)
}

/// How many cells are slower, faster, the same and unclear.
fn verdicts(noise: f64, factor: impl Fn(&Cell) -> f64) -> [usize; 4] {
    let plan = plan(SWEEP);
    let before = run(&plan, 1, noise, |_| 1.0);
    let after = run(&plan, 2, noise, factor);
    let comparison = compare(&plan, &before, &after);
    [Verdict::Slower, Verdict::Faster, Verdict::Same, Verdict::Unclear]
        .map(|verdict| comparison.count(verdict))
}

fn in_one_cell(factor: f64) -> impl Fn(&Cell) -> f64 {
    move |cell| {
        let is_chosen = cell.series.kernel == "copy" && cell.size.amount == 4 * Bytes::MIB;
        if is_chosen { factor } else { 1.0 }
    }
}

#[test]
fn on_a_quiet_machine_one_cell_shows_its_change() {
    assert_eq!(verdicts(0.005, in_one_cell(1.2)), [1, 0, 11, 0]);
    assert_eq!(verdicts(0.005, in_one_cell(0.8)), [0, 1, 11, 0]);
    assert_eq!(verdicts(0.005, in_one_cell(1.02)), [0, 0, 12, 0]);
}

#[test]
fn on_a_noisy_machine_the_same_change_is_unclear_and_nothing_is_called_the_same() {
    assert_eq!(verdicts(0.3, in_one_cell(1.2)), [0, 0, 0, 12]);
}

#[test]
fn cells_that_move_together_are_named_by_what_they_share() {
    let plan = plan(SWEEP);
    let before = run(&plan, 1, 0.05, |_| 1.0);
    let after = run(&plan, 2, 0.05, |cell| if cell.series.kernel == "saxpy" { 1.3 } else { 1.0 });
    let comparison = compare(&plan, &before, &after);
    assert_eq!(comparison.count(Verdict::Slower), 6);
    assert_eq!(
        comparison.shifts.iter().map(|shift| &shift.label).collect_vec(),
        ["saxpy on device"]
    );
}

#[test]
fn noise_alone_seldom_raises_an_alarm() {
    let plan = plan(SWEEP);
    let runs = (0..200).map(|seed| run(&plan, seed, 0.2, |_| 1.0)).collect_vec();
    let alarms = runs
        .iter()
        .tuple_windows()
        .filter(|(before, after)| compare(&plan, before, after).is_worse());
    // One in a hundred is allowed, and seven in 199 would be too many to be chance.
    let alarms = alarms.count();
    assert!(alarms < 7, "{alarms}");
}

#[test]
fn kept_arrays_are_never_paired_with_fresh_ones() {
    let kept = plan(SWEEP);
    let fresh = plan(&format!("{SWEEP}host_arrays = 'fresh'"));
    let before = run(&fresh, 1, 0.0, |_| 1.0);
    let after = run(&kept, 2, 0.0, |_| 1.0);
    let comparison = compare(&kept, &before, &after);
    assert_eq!(
        [comparison.cells.len(), comparison.lost.len(), comparison.pairing.new_cells],
        [0, 12, 12]
    );
}

#[test]
fn noise_leaves_a_cell_in_doubt_only_if_it_could_be_slower() {
    let plan = plan(SWEEP);
    let before = run(&plan, 1, 0.03, |_| 1.0);
    let after =
        run(&plan, 2, 0.03, |cell| if cell.size.amount == Bytes::MIB { 0.94 } else { 1.04 });
    let comparison = compare(&plan, &before, &after);
    let improved =
        comparison.cells.iter().filter(|(cell, _)| cell.size.amount == Bytes::MIB).collect_vec();
    assert!(improved.iter().any(|(_, change)| change.verdict == Verdict::Unclear));
    assert!(improved.iter().all(|(_, change)| !change.may_be_slower));
    assert!((1..=10).contains(&comparison.in_doubt()));
}

/// Counts the slower and the faster of many rivals, on a machine whose speed differs from round to round.
/// In the second run, one of them takes `factor` times as long.
fn beside_rivals(factor: f64) -> [usize; 2] {
    let plan = plan(&format!("[measure]\nrounds = 6\n{SWEEP}work_groups = [16, 32, 64]"));
    let run = |seed: u64, factor: f64| {
        let mut random = fastrand::Rng::with_seed(seed);
        results(&plan, |cell, round| {
            let drift = 0.1
                * fastrand::Rng::with_seed(seed + 7 * (cell.size.amount + u64::from(round))).f64();
            let own = if cell.series.work_group.to_string() == "32" {
                in_one_cell(factor)(cell)
            } else {
                1.0
            };
            let time = cell.size.as_f64() * own * (1.0 + drift + 0.01 * random.f64());
            measurement(sample(&[(Phase::Kernel, time as u64)]))
        })
    };
    let [before, after] = [run(1, 1.0), run(2, factor)];
    let comparison = compare(&plan, &before, &after);
    [Verdict::Slower, Verdict::Faster].map(|verdict| comparison.count(verdict))
}

#[test]
fn a_change_shows_beside_a_rival_through_drift_and_is_not_blamed_on_the_rival() {
    assert_eq!([1.0, 1.13, 0.87].map(beside_rivals), [[0, 0], [1, 0], [0, 1]]);
}
