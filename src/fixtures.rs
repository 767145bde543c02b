//! Plans, visits and findings for the tests of the pure parts.

use itertools::{Itertools, iproduct};

use crate::analysis::findings::Findings;
use crate::analysis::results::Results;
use crate::config::parse_text;
use crate::model::cell::Cell;
use crate::model::device::{Class, example};
use crate::model::sample::{Phase, Sample};
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::{Measurement, Purpose, Status, Visit};
use crate::plan::{HostLimits, Plan};

pub const HOST: HostLimits = HostLimits { has_glibc: true, free_memory: Bytes(64 << 30) };

pub fn plan(config: &str) -> Plan {
    plan_on(Class::Discrete, config)
}

pub fn plan_on(class: Class, config: &str) -> Plan {
    Plan::new(&parse_text(config).unwrap(), &[example("device", class)], HOST).unwrap()
}

/// A sample whose phases take these many nanoseconds, by the wall clock and by events.
pub fn sample(phases: &[(Phase, u64)]) -> Sample {
    let mut sample = Sample::default();
    for &(phase, nanos) in phases {
        sample.wall_ns.charge(phase, Nanos(nanos));
        if Phase::WITH_COMMANDS.contains(&phase) {
            sample.event_ns.charge(phase, Nanos(nanos));
        }
    }
    Sample { total_ns: sample.wall_ns.sum(), ..sample }
}

pub fn measurement(sample: Sample) -> Measurement {
    Measurement { samples: [sample; 3][..].into(), turns: vec![3], ..Measurement::default() }
}

pub fn visit(cell: &Cell, round: u32, measurement: Measurement) -> Visit {
    Visit {
        cell: cell.clone(),
        round,
        purpose: Purpose::Sweep,
        took_ns: Nanos(1),
        outcome: Ok(measurement).into(),
    }
}

pub fn measured(cell: &Cell, round: u32, kernel_ns: u64) -> Visit {
    visit(cell, round, measurement(sample(&[(Phase::Kernel, kernel_ns)])))
}

pub fn failed(cell: &Cell, status: Status) -> Visit {
    Visit { outcome: Err(status.because("planted")).into(), ..measured(cell, 0, 0) }
}

/// Returns the results of the plan, with `measure` in place of a worker. It is given the cell and
/// the round.
pub fn results(plan: &Plan, mut measure: impl FnMut(&Cell, u32) -> Measurement) -> Results {
    let visits = iproduct!(0..plan.measure.rounds, plan.jobs())
        .map(|(round, (cell, job))| {
            visit(cell, round, Measurement { work: job.work, ..measure(cell, round) })
        })
        .collect_vec();
    Results::new(&[], &visits)
}

pub fn findings(plan: &Plan, measure: impl Fn(&Cell) -> Measurement) -> Findings {
    Findings::of_run(&results(plan, |cell, _| measure(cell)), &plan.devices, &plan.strategies)
}

/// Draws from about the standard normal distribution.
pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}
