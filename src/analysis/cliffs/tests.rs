use fastrand::Rng;

use super::*;
use crate::analysis::figures::Estimate;
use crate::analysis::visits::Visits;
use crate::fixtures::normal;
use crate::model::units::Nanos;

fn size(index: usize) -> Size {
    Size::of_bytes(65536 << index)
}

/// Each point's visits, one sample to a visit.
fn curve_of(points: impl IntoIterator<Item = (Size, Vec<f64>)>) -> Curve {
    let point = |(size, times): (Size, Vec<f64>)| {
        let median = Nanos::from_f64(stats::median(times.iter().copied()).unwrap());
        let visit = |(median, round)| VisitTime {
            key: (Purpose::Sweep, round),
            median,
            turns: Vec::new(),
            conditions: None,
            is_counted: true,
        };
        let visits = Visits::new(times.into_iter().zip(0..).map(visit).collect());
        Point::new(size, Estimate { median, interval: None }, visits)
    };
    Curve::new(points.into_iter().map(point).collect())
}

/// The cliffs and spikes, by index, of doubling sizes with these costs per byte.
fn read(costs: &[f64]) -> String {
    let times = costs
        .iter()
        .enumerate()
        .map(|(index, cost)| (size(index), vec![cost * size(index).as_f64()]));
    let features = find(&curve_of(times));
    let index = |size: Size| size.amount.ilog2() - 16;
    let doubt = |cliff: &Cliff| if cliff.is_confirmed() { "" } else { "?" };
    let cliffs = features
        .cliffs()
        .map(|c| format!("{} {}-{}{}", c.shape, index(c.below), index(c.above), doubt(c)));
    cliffs
        .chain(features.spikes.iter().map(|spike| format!("spike {}", index(spike.size))))
        .join(", ")
}

#[test]
fn a_small_rise_is_confirmed_only_where_the_rounds_are_quiet() {
    let is_confirmed = |noise: f64| {
        let times = |index: usize| {
            let time = size(index).as_f64() * if index < 5 { 1.0 } else { 1.45 };
            let swing = |round: usize| [-noise, 0.0, noise][(round + index) % 3];
            (size(index), (0..6).map(|round| time * swing(round).exp()).collect())
        };
        let features = find(&curve_of((0..10).map(times)));
        features.suspects.iter().any(Cliff::is_confirmed)
    };
    assert!(is_confirmed(0.01));
    assert!(!is_confirmed(0.15));
}

#[test]
fn each_shape_gets_its_reading() {
    let cases: [(&[f64], &str); 13] = [
        (&[], ""),
        (&[1.0], ""),
        (&[1.0, 2.0], "cliff 0-1?"),
        (&[9.0, 5.0, 3.0, 2.0, 1.5, 1.25], ""),
        (&[1.0, 1.0, 1.0, 1.2, 1.2, 1.2], ""),
        (&[1.0, 1.0, 1.0, 1.3, 1.3, 1.3], "cliff 2-3"),
        (&[1.0, 1.0, 1.0, 2.0, 1.0, 1.0], "spike 3"),
        (&[1.0, 1.0, 0.5, 1.0, 1.0, 1.0], ""),
        (&[1.0, 1.0, 1.0, 1.0, 1.0, 2.0], "cliff 4-5?"),
        (&[1.0, 1.0, 2.0, 2.0, 2.0, 5.0, 5.0], "cliff 1-2, cliff 4-5"),
        (&[1.0, 1.0, 1.0, 1.3, 1.7, 2.2, 2.2, 2.2], "ramp 2-5"),
        (&[1.0, 1.0, 1.0, 1.15, 1.32, 1.52, 1.52, 1.52], "ramp 2-5"),
        (&[1.0, 1.0, 1.0, 1.3, 1.7, 8.0, 8.0, 8.0], "ramp 2-4, cliff 4-5"),
    ];
    for (costs, reading) in cases {
        assert_eq!(read(costs), reading, "{costs:?}");
    }
}

#[test]
fn a_latency_floor_that_gives_way_to_bandwidth_is_no_cliff() {
    assert_eq!(read(&[20.0, 10.0, 5.0, 2.5, 2.0, 2.0, 2.0, 2.0]), "");
}

#[test]
fn time_that_grows_faster_than_size_throughout_is_no_cliff() {
    for power in [0.5, 1.0] {
        let costs = (0..10).map(|index| 2f64.powf(power * f64::from(index))).collect_vec();
        assert_eq!(read(&costs), "");
    }
}

#[test]
fn a_dense_ramp_is_one_finding() {
    let mut random = Rng::with_seed(5);
    let point = |mib: u64| {
        let cost = 1.0 + (mib as f64 - 20.0).clamp(0.0, 20.0) / 10.0;
        (Size::of_bytes(mib << 20), vec![cost * (mib << 20) as f64 * noise(&mut random, 0.02)])
    };
    let features = find(&curve_of((1..=100).map(point)));
    assert_eq!(features.cliffs().map(|cliff| cliff.shape).collect_vec(), [CliffShape::Ramp]);
}

#[test]
fn a_rise_that_one_round_in_three_lacks_is_only_a_suspect() {
    let visits = |index| {
        [1.0, 2.0, 2.0].map(|slow| size(index).as_f64() * if index >= 3 { slow } else { 1.0 })
    };
    let features = find(&curve_of((0..8).map(|index| (size(index), visits(index).into()))));
    assert_eq!((features.suspects.len(), features.cliffs().count()), (1, 0));
}

fn noise(random: &mut Rng, deviation: f64) -> f64 {
    (deviation * normal(random)).exp()
}

/// How a synthetic machine drifts between three rounds: as a whole, or for each visit apart.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Drift {
    SingleValues,
    Rounds,
    Visits,
}

/// Twelve sizes with 3% noise and a fixed cost worth up to 4 MiB; half have a spike of 1.5 to 3
/// times. A step makes the total 1.5 to 3 times as long, through the cost per byte or as a whole.
fn synthetic(random: &mut Rng, drift: Drift, step: Option<usize>) -> Curve {
    let fixed = size(0).as_f64() * 2f64.powf(9.0 * random.f64() - 3.0);
    let height = 1.5 * 2f64.powf(random.f64());
    let is_whole = random.bool();
    let spike = random.bool().then(|| random.usize(1..11));
    // Beside a step, no one could say which size is the odd one.
    let spike = spike.filter(|&at| step.is_none_or(|step| !(step - 1..=step).contains(&at)));
    let spike_height = 1.5 * 2f64.powf(random.f64());
    let rounds = [0; 3].map(|_| noise(random, 0.12));
    let point = |index: usize| {
        let plain = |index| fixed + size(index).as_f64();
        let time = match step.filter(|&step| index >= step) {
            Some(_) if is_whole => plain(index) * height,
            Some(step) => fixed + (plain(step) * height - fixed) * (1 << (index - step)) as f64,
            None => plain(index),
        } * if spike == Some(index) { spike_height } else { 1.0 };
        let drifts = match drift {
            Drift::SingleValues => vec![1.0],
            Drift::Rounds => rounds.into(),
            Drift::Visits => [0; 3].map(|_| noise(random, 0.12)).into(),
        };
        (size(index), drifts.iter().map(|drift| time * drift * noise(random, 0.03)).collect())
    };
    curve_of((0..12).map(point))
}

/// The shares of steps that are found, and of series without one that get a confirmed cliff.
fn rates(drift: Drift) -> (f64, f64) {
    const TRIALS: usize = 4000;
    let random = &mut Rng::with_seed(2012);
    let share = |count: usize| count as f64 / TRIALS as f64;
    let found = (0..TRIALS).filter(|_| {
        let step = random.usize(1..12);
        let features = find(&synthetic(random, drift, Some(step)));
        features.cliffs().any(|cliff| cliff.below < size(step) && size(step) <= cliff.above)
    });
    let found = share(found.count());
    let alarms = (0..TRIALS).filter(|_| {
        find(&synthetic(random, drift, None)).cliffs().any(|cliff| cliff.is_confirmed())
    });
    let alarms = share(alarms.count());
    println!("{drift:?}: {:.2}% found, {:.2}% false", 100.0 * found, 100.0 * alarms);
    (found, alarms)
}

#[test]
fn synthetic_steps_are_found_and_noise_is_not() {
    for (drift, least_found) in
        [(Drift::SingleValues, 0.98), (Drift::Rounds, 0.98), (Drift::Visits, 0.85)]
    {
        let (found, alarms) = rates(drift);
        assert!(found >= least_found && alarms <= 0.01, "{drift:?}");
    }
}

#[test]
fn a_first_size_that_is_a_little_cheaper_than_the_second_makes_no_cliff() {
    assert_eq!(read(&[1.074, 1.155, 1.028, 0.996, 0.944, 0.925, 0.835, 0.814]), "");
    assert_eq!(read(&[1.0, 1.5, 1.4, 1.35, 1.3, 1.3]), "cliff 0-1");
}

#[test]
fn a_rise_over_the_trend_alone_is_not_confirmed_and_makes_no_ramp() {
    assert_eq!(read(&[16.0, 8.0, 4.0, 2.0, 2.0, 1.0, 0.5, 0.25]), "cliff 3-4?");
    assert_eq!(read(&[64.0, 32.0, 16.0, 8.0, 4.0, 2.6, 1.7, 1.1, 0.55, 0.275, 0.138]), "");
}

#[test]
fn thousands_of_noisy_sizes_give_their_one_cliff_at_its_true_height() {
    let mut random = Rng::with_seed(7);
    let point = |pages: u64| {
        let cost = if pages > 3000 { 3.0 } else { 1.0 };
        (Size::of_bytes(4096 * pages), vec![1e3 * cost * pages as f64 * noise(&mut random, 0.12)])
    };
    let features = find(&curve_of((500..=5000).map(point)));
    let found =
        features.cliffs().map(|cliff| (cliff.below.amount / 4096, cliff.factor)).collect_vec();
    assert!(matches!(found[..], [(3000, 2.7..3.3)]), "{found:?}");
}
