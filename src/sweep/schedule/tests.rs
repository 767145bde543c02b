use super::*;
use crate::analysis::cliffs::Evidence;
use crate::analysis::findings::Findings;
use crate::analysis::ratio::Verdict;
use crate::analysis::results::Results;
use crate::fixtures::{failed, measured, normal, plan};
use crate::model::cell::{HostAllocator, HostArrays};
use crate::model::units::Bytes;
use crate::model::visit::{Conditions, Outcome, Status, Visit};

const MIB: u64 = 1 << 20;

/// Runs the schedule to its end, with `visit` in place of a worker. It returns each batch's stage.
fn run(
    plan: &Plan,
    history: &mut History,
    mut visit: impl FnMut(&Cell, u32) -> Visit,
) -> Vec<Stage> {
    let mut schedule = Schedule::new(plan);
    let mut stages = Vec::new();
    while let Some(batch) = schedule.next_batch(history) {
        stages.push(batch.stage);
        for Contest { cells, key: (purpose, round) } in batch.contests {
            assert!(cells.iter().map(|planned| planned.cell.series.rivalry()).all_equal());
            for planned in cells {
                assert!(history.visit(&planned.cell, (purpose, round)).is_none());
                history.push(Visit { purpose, ..visit(&planned.cell, round) });
            }
        }
    }
    stages.dedup();
    stages
}

fn linear(cell: &Cell, round: u32) -> Visit {
    measured(cell, round, cell.size.amount)
}

/// From 5 MiB on, each byte takes three times as long and page faults set in.
fn with_cliff(cell: &Cell, round: u32) -> Visit {
    let is_slow = cell.size.amount >= 5 * MIB;
    let mut visit =
        measured(cell, round, if is_slow { 3 * cell.size.amount } else { cell.size.amount });
    if let Outcome::Measured(measurement) = &mut visit.outcome {
        measurement.samples.page_faults.fill(if is_slow { cell.size.amount / 4096 } else { 0 });
    }
    visit
}

fn added(history: &History, purpose: Purpose) -> Vec<&Cell> {
    let visits = history.visits().iter().filter(|visit| visit.purpose == purpose);
    visits.map(|visit| &visit.cell).unique().collect()
}

const COPIES: &str = "[[sweep]]\nkernels = 'copy'\nsizes = { from = '1M', to = '32M' }\n";

#[test]
fn rounds_come_first_then_refinement_then_the_sensors() {
    let plan = plan(&format!("[measure]\nrounds = 2\nenergy = true\n{COPIES}"));
    let stages = run(&plan, &mut History::default(), with_cliff);
    let rounds = [0, 1].map(|round| Stage::Round { round, rounds: 2 });
    assert_eq!(stages, [rounds[0], rounds[1], Stage::Refining, Stage::ReadingSensors]);
}

#[test]
fn a_failed_cell_is_visited_no_more_and_a_resumed_run_visits_only_the_rest() {
    let plan = plan(&format!("{COPIES}buffers = ['default', 'pinned']"));
    let mut history = History::default();
    history.push(failed(&plan.cells[0].cell, Status::Crashed));
    history.push(linear(&plan.cells[1].cell, 0));
    run(&plan, &mut history, linear);
    assert_eq!(history.of(&plan.cells[0].cell).count(), 1);
    assert_eq!(history.visits().len(), 1 + 11 * 3);
    assert_eq!(run(&plan, &mut history, linear), []);
}

#[test]
fn refinement_brackets_a_cliff_and_tests_both_the_allocator_and_the_arrays() {
    let plan = plan(&format!("{COPIES}host_arrays = 'fresh'"));
    let mut history = History::default();
    run(&plan, &mut history, with_cliff);
    let experiments = added(&history, Purpose::Experiment);
    let conditions =
        experiments.iter().map(|cell| (cell.series.host_allocator, cell.series.host_arrays));
    assert_eq!(
        conditions.dedup().collect_vec(),
        [
            (HostAllocator::Retain, Some(HostArrays::Fresh)),
            (HostAllocator::Settled, Some(HostArrays::Kept))
        ]
    );
    let [below, above] = [experiments[0].size, experiments[1].size];
    assert!(
        above.amount == 5 * MIB && below < above && above.amount * 100 <= below.amount * 103,
        "{below} {above}"
    );
}

#[test]
fn refinement_proposes_only_sizes_that_where_admits() {
    let sizes_added = |condition: &str| {
        let plan = plan(&format!(
            "[kernel.stencil]\nsource = 'stencil.cl'\nargs = ['input float', 'output float', 'uint = 1']\n\
             where = '{condition}'\n{}",
            COPIES.replace("copy", "stencil")
        ));
        let mut history = History::default();
        run(&plan, &mut history, with_cliff);
        added(&history, Purpose::Refine)
            .iter()
            .map(|cell| cell.size.amount / MIB)
            .sorted()
            .collect_vec()
    };
    assert_eq!(sizes_added("2 ** floor(log2(n)) == n"), [4, 8]);
    assert_eq!(sizes_added("size % 1048576 == 0 and size != 6291456"), [4, 5, 8]);
}

#[test]
fn a_cliff_at_the_last_admitted_size_is_measured_again_without_going_past_it() {
    let plan = plan(
        "[kernel.stencil]\nsource = 'stencil.cl'\nargs = ['input float', 'output float', 'uint = 1']\n\
         where = 'size <= 8388608'\n[[sweep]]\nkernels = 'stencil'\nsizes = { from = '256K', to = '32M' }",
    );
    let mut history = History::default();
    run(&plan, &mut history, with_cliff);
    let sizes = added(&history, Purpose::Refine).iter().map(|cell| cell.size.amount).collect_vec();
    assert!(sizes.contains(&(5 * MIB)) && sizes.iter().all(|&size| size <= 8 * MIB), "{sizes:?}");
}

#[test]
fn every_series_with_the_cliff_gets_its_bracket_and_only_one_is_bisected() {
    let plan = plan(&format!("{COPIES}buffers = ['default', 'pinned', 'use_host_ptr']"));
    let mut history = History::default();
    run(&plan, &mut history, with_cliff);
    let added = added(&history, Purpose::Refine);
    let counts =
        added.iter().counts_by(|cell| &cell.series.buffer).into_values().sorted().collect_vec();
    assert!(counts[..2] == [3, 3] && counts[2] > 5, "{counts:?}");
    let results = Results::new(&[], history.visits());
    let findings = Findings::of_run(&results, &plan.devices, &plan.strategies);
    let [cliff] = &findings.cliffs[..] else { panic!("{} cliffs", findings.cliffs.len()) };
    let brackets = cliff.0.iter().map(|found| (found.cliff.above.amount, found.cliff.evidence));
    assert_eq!(brackets.collect_vec(), [(5 * MIB, Evidence::InTurns); 3]);
}

#[test]
fn a_step_beside_an_added_size_must_show_in_the_turns_of_its_own_sides() {
    let cliffs = |own_rise: f64| {
        let plan = plan(&format!("[measure]\nrefine = false\n{COPIES}"));
        let mut history = History::default();
        run(&plan, &mut history, with_cliff);
        let series = &plan.cells[0].cell.series;
        // Beside 8 MiB, 5 MiB is three times as dear as 4 MiB.
        let turns = [(0..1, [(4, 1.0), (5, own_rise)]), (1..4, [(5, 3.0), (8, 3.0)])];
        for (rounds, sides) in turns {
            for (round, (mib, cost)) in rounds.cartesian_product(sides) {
                let time = (cost * (mib * MIB) as f64) as u64;
                let visit = measured(&series.at(Bytes(mib * MIB)), round, time);
                history.push(Visit { purpose: Purpose::Refine, ..visit });
            }
        }
        let results = Results::new(&[], history.visits());
        Findings::of_run(&results, &plan.devices, &plan.strategies).cliffs.len()
    };
    assert_eq!([cliffs(2.5), cliffs(1.2)], [1, 0]);
}

const RIVALS: &str = "[[sweep]]\nkernels = 'copy'\nsizes = '1M'\nwork_groups = [16, 32, 64]";

/// Measures three rivals with these times, each round with this much noise. It returns how many visits
/// each had, and the verdicts on the second and the third against the first.
fn contest(times: [f64; 3], noise: f64, random: &mut fastrand::Rng) -> (Vec<usize>, [Verdict; 2]) {
    let plan = plan(RIVALS);
    let mut history = History::default();
    run(&plan, &mut history, |cell, round| {
        let rival = plan.cells.iter().position(|planned| planned.cell == *cell).unwrap();
        measured(cell, round, (1e6 * times[rival] * (noise * normal(random)).exp()) as u64)
    });
    let results = Results::new(&[], history.visits());
    let figures = |rival: usize| results.series[rival].at(Bytes(MIB).into()).unwrap();
    let visits = plan.cells.iter().map(|planned| history.of(&planned.cell).count()).collect();
    (visits, [1, 2].map(|rival| figures(rival).over(figures(0)).verdict()))
}

#[test]
fn overtime_goes_only_to_rivals_whose_verdict_is_open() {
    let random = &mut fastrand::Rng::with_seed(1);
    assert_eq!(
        contest([1.0, 1.0, 3.0], 0.0, random),
        (vec![3; 3], [Verdict::Tie, Verdict::Slower])
    );
    let (visits, verdicts) = contest([1.0, 1.05, 3.0], 0.03, random);
    assert!(visits[0] > 3 && visits[1] == visits[0] && visits[2] == 3, "{visits:?}");
    assert_eq!(verdicts[1], Verdict::Slower);
}

#[test]
fn one_wild_round_does_not_make_overtime_give_up_on_twins() {
    let plan = plan(&RIVALS.replace(", 64]", "]"));
    let mut history = History::default();
    run(&plan, &mut history, |cell, round| {
        let is_wild = *cell == plan.cells[1].cell && round == 1;
        measured(cell, round, if is_wild { 1_500_000 } else { 1_000_000 })
    });
    let results = Results::new(&[], history.visits());
    let [first, second] = [0, 1].map(|twin| results.series[twin].at(Bytes(MIB).into()).unwrap());
    assert_eq!((second.over(first).verdict(), history.visits().len()), (Verdict::Tie, 10));
}

/// Returns how many visits each size had, and overtime's share of the planned rounds' time. The
/// machine is quiet, and a visit takes a quarter of a second for each MiB.
fn visits_with_noise(noise: f64) -> (Vec<usize>, f64) {
    let plan = plan(&format!("[measure]\nrefine = false\n{COPIES}"));
    let random = &mut fastrand::Rng::with_seed(1);
    let mut history = History::default();
    run(&plan, &mut history, |cell, round| {
        let time = cell.size.as_f64() * (noise * normal(random)).exp();
        let mut visit = measured(cell, round, time as u64);
        visit.took_ns = Duration::from_millis(250 * cell.size.amount / MIB).into();
        if let Outcome::Measured(measurement) = &mut visit.outcome {
            measurement.conditions =
                Some(Conditions { control_ns: Nanos(1), load_percent: 0, is_busy: false });
        }
        visit
    });
    let time_in = |is_planned: bool| {
        let visits = history.visits().iter().filter(|visit| (visit.round < 3) == is_planned);
        visits.map(|visit| visit.took_ns.as_f64()).sum::<f64>()
    };
    let visits = plan.cells.iter().map(|planned| history.of(&planned.cell).count()).collect();
    (visits, time_in(false) / time_in(true))
}

#[test]
fn wide_intervals_get_up_to_a_quarter_more_time_where_that_is_cheapest() {
    assert_eq!(visits_with_noise(0.001), (vec![3; 6], 0.0));
    let (visits, share) = visits_with_noise(0.3);
    assert!(visits[..2].iter().all(|&count| count >= 6) && visits[5] == 3, "{visits:?}");
    assert!((0.2..=0.25).contains(&share), "{share}");
}

#[test]
fn stopping_at_the_first_verdict_seldom_gives_a_false_one() {
    const TRIALS: usize = 400;
    let random = &mut fastrand::Rng::with_seed(2);
    for noise in [0.01, 0.03, 0.1] {
        let verdicts =
            (0..TRIALS).map(|_| contest([1.0, 1.0, 1.08], noise, random).1).collect_vec();
        let told_apart = verdicts
            .iter()
            .filter(|[twin, _]| matches!(twin, Verdict::Slower | Verdict::Faster))
            .count();
        let excused = verdicts
            .iter()
            .filter(|[_, loser]| matches!(loser, Verdict::Tie | Verdict::Faster))
            .count();
        println!("{noise}: twins told apart in {told_apart}, a loser excused in {excused}");
        assert!(told_apart <= TRIALS / 40 && excused <= TRIALS / 100, "{noise}");
    }
}

#[test]
fn a_visit_on_a_busy_machine_is_made_again_once_that_is_quiet() {
    let visits = |is_busy: fn(u32) -> bool| {
        let plan = plan("[[sweep]]\nkernels = 'copy'\nsizes = '1M'");
        let mut history = History::default();
        run(&plan, &mut history, |cell, round| {
            let mut visit = linear(cell, round);
            if let Outcome::Measured(measured) = &mut visit.outcome {
                let is_busy = is_busy(round);
                measured.conditions =
                    Some(Conditions { control_ns: Nanos(1), load_percent: 0, is_busy });
            }
            visit
        });
        history.visits().len()
    };
    assert_eq!(
        [visits(|_| false), visits(|round| round < 2), visits(|round| round > 0)],
        [3, 5, 3]
    );
}

#[test]
fn a_stair_that_one_kernel_shows_is_found_in_another_whose_trend_hides_it() {
    let plan = plan("[[sweep]]\nkernels = ['copy', 'saxpy']\nsizes = { from = '64K', to = '32M' }");
    let mut history = History::default();
    // Above 1 MiB, `copy` pays a fixed cost more, and `saxpy` has its size rounded up to 2 MiB.
    run(&plan, &mut history, |cell, round| {
        let size = cell.size.amount;
        let time = match (cell.series.kernel.as_str(), size > MIB) {
            ("copy", true) => size + 4 * MIB,
            ("copy", false) => size + MIB,
            (_, true) => size.next_multiple_of(2 * MIB),
            (_, false) => size,
        };
        measured(cell, round, time)
    });
    let results = Results::new(&[], history.visits());
    let findings = Findings::of_run(&results, &plan.devices, &plan.strategies);
    let brackets = findings.cliffs.iter().map(|shared| {
        shared.0.iter().map(|found| (found.cliff.below.amount, found.cliff.evidence)).collect_vec()
    });
    assert_eq!(brackets.collect_vec(), [[(MIB, Evidence::InTurns); 2]]);
}

/// The driver allocates blocks of 2 MiB, for buffers that are twice the size together.
#[test]
fn the_first_step_of_a_stair_is_found_although_the_sweep_shows_only_a_bend() {
    let plan = plan("[[sweep]]\nkernels = 'copy'\nsizes = { from = '64K', to = '16M' }");
    let mut history = History::default();
    run(&plan, &mut history, |cell, round| {
        let blocks = cell.size.amount.div_ceil(MIB);
        let mut visit = measured(cell, round, 1_500_000 * blocks);
        if let Outcome::Measured(measurement) = &mut visit.outcome {
            measurement.samples.page_faults.fill(512 * blocks);
        }
        visit
    });
    let findings = Findings::of_run(&Results::new(&[], history.visits()), &plan.devices, &[]);
    let cliff = &findings.cliffs.iter().exactly_one().ok().unwrap().lead().cliff;
    assert_eq!((cliff.below.amount, cliff.evidence), (MIB, Evidence::InTurns));
    assert!(cliff.is_narrow());
}

#[test]
fn a_gradual_rise_is_held_against_the_measured_cache() {
    let plan = plan(
        "[[sweep]]\nkernels = 'copy'\nscope = 'kernel'\nsizes = { from = '256K', to = '512M' }",
    );
    let mut history = History::default();
    run(&plan, &mut history, |cell, round| {
        let work = plan.measurable(cell).unwrap().job.unwrap().work;
        let mib = cell.size.as_f64() / MIB as f64;
        let nanos = match work.items {
            Some(loads) => loads.count * if mib <= 24.0 { 150 } else { 350 },
            None => (cell.size.as_f64() * (mib / 8.0).clamp(1.0, 4.0)) as u64,
        };
        let mut visit = measured(cell, round, nanos);
        if let Outcome::Measured(measurement) = &mut visit.outcome {
            measurement.work = work;
        }
        visit
    });
    let findings = Findings::of_run(&Results::new(&[], history.visits()), &plan.devices, &[]);
    let explanation = &findings.cliffs[0].lead().explanation;
    assert!(explanation.evidence.concat().contains("holds 24 MiB, as measured"), "{explanation:?}");
    assert!(findings.cards.is_empty());
}

#[test]
fn many_rivals_meet_in_several_contests_unless_they_must_vote() {
    let lengths = |check: &str| {
        let plan = plan(&format!(
            "[kernel.stencil]\nsource = 'stencil.cl'\nargs = ['input float', 'inout float', 'uint = A']\n{check}
            [[sweep]]\nkernels = 'stencil'\nsizes = 1024\nparams.A = {{ from = 1, to = 300, step = 1 }}"
        ));
        let batch = Schedule::new(&plan).next_batch(&History::default()).unwrap();
        batch.contests.iter().map(|contest| contest.cells.len()).collect_vec()
    };
    assert_eq!(lengths("reference = { entry = 'stencil' }"), [100, 100, 100]);
    assert_eq!(lengths(""), [300]);
}
