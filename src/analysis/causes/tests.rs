use itertools::Itertools;

use super::*;
use crate::fixtures::{findings, measurement, plan_on, sample};
use crate::model::cell::{Cell, HostAllocator, HostArrays, Series};
use crate::model::device::Class;
use crate::model::energy::Clock;
use crate::model::visit::{Measurement, Purpose};

const EDGE: Bytes = Bytes(32 * Bytes::MIB);
const SWEEP: &str = "[[sweep]]\nkernels = 'copy'\nsizes = { from = '1M', to = '512M' }\n";

/// The explanation of each series' cliff.
fn explanations(
    class: Class,
    lines: &str,
    measure: impl Fn(&Cell) -> Measurement,
) -> Vec<(Series, Explanation)> {
    let findings = findings(&plan_on(class, &format!("{SWEEP}{lines}")), measure);
    let found = findings.cliffs.into_iter().flat_map(|shared| shared.0);
    found.map(|found| (found.subject.series.unwrap(), found.explanation)).collect()
}

fn only_explanation(
    class: Class,
    lines: &str,
    measure: impl Fn(&Cell) -> Measurement,
) -> Explanation {
    explanations(class, lines, measure).into_iter().exactly_one().unwrap().1
}

/// From `edge` on, the phase takes four times as long for each byte.
fn slowed(cell: &Cell, phase: Phase, edge: Bytes) -> Measurement {
    let added = if cell.size >= edge.into() { 3 * cell.size.amount } else { 0 };
    measurement(sample(&[
        (Phase::Upload, cell.size.amount),
        (Phase::Kernel, cell.size.amount),
        (phase, added),
    ]))
}

/// From the edge on, this many arrays or buffers fault their pages in while they are filled.
fn faulting(cell: &Cell, blocks: u64) -> Measurement {
    let faulted = if cell.size >= EDGE.into() { blocks * cell.size.amount } else { 0 };
    let sample = sample(&[(Phase::Fill, cell.size.amount + 2 * faulted)]);
    measurement(crate::model::sample::Sample { page_faults: faulted / Bytes::PAGE.0, ..sample })
}

#[test]
fn a_cliff_without_evidence_has_a_phase_and_no_cause() {
    let found = only_explanation(Class::Discrete, "", |cell| slowed(cell, Phase::Upload, EDGE));
    assert_eq!(
        (found.phase, found.cause, found.owner),
        (Some(Phase::Upload), Cause::Unknown, None)
    );
}

#[test]
fn time_that_the_events_do_not_show_is_the_drivers() {
    let found = only_explanation(Class::Discrete, "", |cell| {
        let mut measured = slowed(cell, Phase::Upload, EDGE);
        measured.samples.event_ns = slowed(cell, Phase::Upload, Bytes(u64::MAX)).samples.event_ns;
        measured
    });
    assert_eq!(found.cause, Cause::Driver);
}

#[test]
fn events_whose_samples_met_no_cliff_blame_no_driver() {
    let found = only_explanation(Class::Discrete, "", |cell| Measurement {
        event_samples: slowed(cell, Phase::Upload, Bytes(u64::MAX)).samples,
        ..slowed(cell, Phase::Upload, EDGE)
    });
    assert_eq!(found.cause, Cause::Unknown);
}

#[test]
fn a_side_that_met_a_slower_machine_still_shows_the_slowed_phase() {
    let plan = plan_on(Class::Discrete, SWEEP);
    let cliffs = findings(&plan, |cell| slowed(cell, Phase::Upload, EDGE)).cliffs;
    let cliff = &cliffs[0].lead().cliff;
    let figures = |size: Size, slowdown: u64| {
        let amount = slowdown * size.amount;
        let upload = if size == cliff.above { 4 * amount } else { amount };
        let measured = measurement(sample(&[(Phase::Upload, upload), (Phase::Kernel, amount)]));
        Figures::new(&[((Purpose::Refine, 0), &measured)]).unwrap()
    };
    let added = |slowdown| {
        let [below, above] = [figures(cliff.below, slowdown), figures(cliff.above, 1)];
        let (phase, added) = Sides { cliff, below: &below, above: &above }.slowed_phase().unwrap();
        (phase, added.round())
    };
    assert_eq!(added(5), added(1));
    assert_eq!(added(5).0, Phase::Upload);
}

#[test]
fn the_cache_is_blamed_only_on_a_cpu_and_near_its_size() {
    let cause = |class, edge| {
        only_explanation(class, "scope = 'roundtrip'", |cell| slowed(cell, Phase::Kernel, edge))
            .cause
    };
    let near_the_cache = Bytes(4 * Bytes::MIB);
    assert_eq!(cause(Class::Cpu, near_the_cache), Cause::Cache);
    assert_eq!(cause(Class::Cpu, EDGE), Cause::Unknown);
    assert_eq!(cause(Class::Discrete, near_the_cache), Cause::Unknown);
}

#[test]
fn a_change_of_build_options_is_named() {
    let slowing = |phase| {
        only_explanation(Class::Discrete, "", |cell| Measurement {
            form: if cell.size >= EDGE.into() { "-DA -DSTREAM" } else { "-DA" }.into(),
            ..slowed(cell, phase, EDGE)
        })
    };
    assert_eq!(slowing(Phase::Upload).cause, Cause::Unknown);
    let found = slowing(Phase::Kernel);
    assert_eq!(found.cause, Cause::KernelForm);
    assert!(found.evidence.iter().any(|line| line.ends_with("with -DSTREAM")));
}

#[test]
fn a_lowered_clock_removes_only_a_cliff_that_it_explains() {
    let cliffs = |lowered_mhz| {
        let throttled = |cell: &Cell| {
            let mhz = if cell.size >= EDGE.into() { lowered_mhz } else { 2000.0 };
            let clock = Some(Clock { mhz, limit: Some("power".into()) });
            Measurement { clock, ..slowed(cell, Phase::Kernel, EDGE) }
        };
        explanations(Class::Discrete, "", throttled).len()
    };
    assert_eq!(cliffs(800.0), 0);
    assert_eq!(cliffs(1800.0), 1);
}

#[test]
fn the_allocator_is_blamed_only_if_another_one_removes_the_cliff() {
    let cause = |lines, blocks_if_retained| {
        let all = explanations(Class::Cpu, lines, |cell| {
            let is_retained = cell.series.host_allocator == HostAllocator::Retain;
            faulting(cell, if is_retained { blocks_if_retained } else { 1 })
        });
        all.iter()
            .find(|(series, _)| series.host_allocator == HostAllocator::Settled)
            .unwrap()
            .1
            .cause
    };
    let with_experiment = "host_allocator = ['settled', 'retain']";
    assert_eq!(cause(with_experiment, 0), Cause::HostAllocator);
    assert_eq!(cause(with_experiment, 1), Cause::PageFaults);
    assert_eq!(cause("", 0), Cause::PageFaults);
}

#[test]
fn kept_arrays_show_whose_allocation_faults() {
    let owner_if_fresh = |of_driver, of_program| {
        let all = explanations(Class::Cpu, "host_arrays = ['kept', 'fresh']", |cell| {
            let is_fresh = cell.series.host_arrays == Some(HostArrays::Fresh);
            faulting(cell, if is_fresh { of_driver + of_program } else { of_driver })
        });
        all.iter()
            .find(|(series, _)| series.host_arrays == Some(HostArrays::Fresh))
            .unwrap()
            .1
            .owner
    };
    assert_eq!(owner_if_fresh(2, 0), Some(AllocatedBy::Driver));
    assert_eq!(owner_if_fresh(0, 2), Some(AllocatedBy::Program));
    assert_eq!(owner_if_fresh(2, 2), Some(AllocatedBy::Both));
}

#[test]
fn without_a_twin_an_owner_is_named_only_where_there_can_be_no_other() {
    let owner = |lines| only_explanation(Class::Cpu, lines, |cell| faulting(cell, 2)).owner;
    assert_eq!(owner(""), Some(AllocatedBy::Driver));
    assert_eq!(
        owner("host_arrays = 'fresh'\nbuffers = 'alloc_host_ptr'"),
        Some(AllocatedBy::Driver)
    );
    assert_eq!(
        owner("host_arrays = 'fresh'\nbuffers = 'use_host_ptr'"),
        Some(AllocatedBy::Program)
    );
    assert_eq!(owner("host_arrays = 'fresh'"), None);
}
