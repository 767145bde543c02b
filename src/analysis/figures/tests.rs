use super::*;
use crate::analysis::results::Results;
use crate::fixtures::{measured, measurement, normal, plan, results, sample};
use crate::model::visit::{Conditions, Outcome, Visit};

const ONE_CELL: &str = "[[sweep]]\nkernels = 'copy'\nsizes = '1M'";

/// Returns the figures of one cell. Each visit has a purpose, a time and whether the machine was busy.
fn of_visits(visits: &[(Purpose, u64, bool)]) -> Figures {
    let cell = &plan(ONE_CELL).cells[0].cell;
    let visit = |(&(purpose, time, is_busy), round)| {
        let mut visit = Visit { purpose, ..measured(cell, round, time) };
        if let Outcome::Measured(measured) = &mut visit.outcome {
            measured.conditions =
                Some(Conditions { control_ns: Nanos(1), load_percent: 0, is_busy });
        }
        visit
    };
    let results = Results::new(&[], &visits.iter().zip(0..).map(visit).collect_vec());
    results.series[0].at(cell.size).unwrap().clone()
}

#[test]
fn drift_between_a_lone_cells_rounds_widens_its_interval_to_cover_them() {
    let total = of_visits(&[1000, 1300, 900].map(|time| (Purpose::Sweep, time, false))).total;
    let (low, high) = total.interval.unwrap();
    assert!(total.median == Nanos(1000) && low < Nanos(900) && high > Nanos(1300));
}

#[test]
fn a_few_samples_of_one_round_have_no_interval() {
    assert_eq!(of_visits(&[(Purpose::Sweep, 1000, false)]).total.interval, None);
}

#[test]
fn refinement_changes_neither_the_time_nor_the_interval_of_a_swept_cell() {
    let swept = [1000, 1100, 900].map(|time| (Purpose::Sweep, time, false));
    let refined = [swept.to_vec(), vec![(Purpose::Refine, 2000, false); 9]].concat();
    assert_eq!(of_visits(&refined).total, of_visits(&swept).total);
}

#[test]
fn visits_on_a_busy_machine_are_left_out_only_where_two_others_remain() {
    let median = |quiet: usize| {
        let visits =
            [vec![(Purpose::Sweep, 2000, true); 3], vec![(Purpose::Sweep, 1000, false); quiet]];
        of_visits(&visits.concat()).total.median.0
    };
    assert_eq!([median(1), median(2)], [2000, 1000]);
}

#[test]
fn intervals_hold_the_true_time_about_19_times_in_20_though_cells_differ_in_noise() {
    for rounds in [3, 6] {
        let sweep = "kernels = 'copy'\nsizes = { from = '4K', to = '8000K', step = '4K' }";
        let plan = plan(&format!("[measure]\nrounds = {rounds}\n[[sweep]]\n{sweep}"));
        let random = &mut fastrand::Rng::with_seed(1);
        let results = results(&plan, |cell, _| {
            let deviation = [0.03, 0.05, 0.1][cell.size.amount as usize / 4096 % 3];
            let time = 1e6 * (deviation * normal(random)).exp();
            measurement(sample(&[(Phase::Kernel, time as u64)]))
        });
        let intervals = results.series[0].measured().filter_map(|(_, cell)| cell.total.interval);
        let covered =
            intervals.filter(|&(low, high)| (low..=high).contains(&Nanos(1_000_000))).count();
        assert!((1860..=1980).contains(&covered), "{covered} of 2000 in {rounds} rounds");
    }
}
