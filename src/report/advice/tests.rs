use super::*;
use crate::fixtures::{findings, measurement, plan, results, sample};
use crate::model::cell::{Cell, HostAllocator, HostArrays};
use crate::model::sample::{Phase, Sample};
use crate::model::units::Bytes;

fn texts(advice: Vec<Advice>) -> String {
    advice.into_iter().map(|advice| advice.text).join("\n")
}

/// The advice on a sweep in which the cells that `wins` admits are twice as fast as the others.
fn on_winner(lines: &str, wins: impl Fn(&Cell) -> bool) -> String {
    let plan = plan(&format!("[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\n{lines}"));
    let time = |cell: &Cell| if wins(cell) { 1000 } else { 2000 };
    let findings = findings(&plan, |cell| measurement(sample(&[(Phase::Kernel, time(cell))])));
    texts(on_winners(&findings, &plan.strategies))
}

fn on_strategy(name: &str, definition: &str) -> String {
    let lines = format!("buffers = ['pinned', '{name}']\n{definition}");
    on_winner(&lines, |cell| cell.series.buffer.as_deref() == Some(name))
}

#[test]
fn a_buffer_that_is_copied_at_creation_is_not_uploaded_again() {
    assert!(on_strategy("default", "").contains("clEnqueueWriteBuffer"));
    let renamed = "[buffer.mine]\nflags = 'COPY_HOST_PTR'\nroute = 'copy'";
    for advice in [on_strategy("copy_host_ptr", ""), on_strategy("mine", renamed)] {
        assert!(advice.contains("CL_MEM_COPY_HOST_PTR"), "{advice}");
        assert!(advice.contains("clEnqueueReadBuffer"), "{advice}");
        assert!(!advice.contains("clEnqueueWriteBuffer"), "{advice}");
    }
}

#[test]
fn only_the_choices_that_were_swept_are_spelled_out() {
    let advice =
        on_winner("work_groups = [16, 64]", |cell| cell.series.work_group.to_string() == "64");
    assert!(
        advice.ends_with("That is: clEnqueueNDRangeKernel with a local_work_size of {64}."),
        "{advice}"
    );
}

#[test]
fn a_tie_recommends_nothing() {
    let advice = on_winner("work_groups = [16, 64]", |_| true);
    assert!(advice.ends_with("every choice is within 3% of the fastest."), "{advice}");
}

#[test]
fn a_change_that_only_ties_with_the_default_is_never_advised() {
    let plan = plan(
        "[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\nbuffers = ['pinned', 'use_host_ptr', 'default']",
    );
    let time = |cell: &Cell| match cell.series.buffer.as_deref() {
        Some("use_host_ptr") => 990,
        Some("default") => 1000,
        _ => 2000,
    };
    let findings = findings(&plan, |cell| measurement(sample(&[(Phase::Kernel, time(cell))])));
    let advice = texts(on_winners(&findings, &plan.strategies));
    assert!(advice.ends_with("use default: no choice is clearly faster."), "{advice}");
}

/// The advice on a kernel that takes `factor` times as long as `copy`.
fn beside_copy(kernel: &str, factor: u64) -> String {
    let definition = "[kernel.mine]\nsource = 'stencil.cl'\nargs = ['input float', 'output float']";
    let plan = plan(&format!(
        "{definition}\n[[sweep]]\nkernels = ['copy', '{kernel}']\nsizes = '64M'\nscope = 'kernel'"
    ));
    let time = |cell: &Cell| if cell.series.kernel == "copy" { 100_000 } else { factor * 100_000 };
    let results = results(&plan, |cell, _| measurement(sample(&[(Phase::Kernel, time(cell))])));
    texts(on_slow_kernels(&results, &Findings::of_run(&results, &plan.devices, &plan.strategies)))
}

#[test]
fn memory_is_ruled_out_only_for_a_kernel_that_uses_all_it_fetches() {
    assert!(beside_copy("convolution", 10).contains("Memory bandwidth is not what limits it"));
    assert!(beside_copy("gather", 10).contains("Memory limits it all the same"));
    assert!(beside_copy("mine", 10).contains("memory may still limit it"));
}

#[test]
fn a_kernel_that_is_fast_or_meant_to_be_slow_gets_no_advice() {
    assert_eq!(beside_copy("convolution", 1), "");
    assert_eq!(beside_copy("flops", 10), "");
}

/// Returns the advice on a cliff at 32 MiB that `retain` removes, in the cells that `faults`
/// admits.
fn on_cliff(faults: impl Fn(&Cell) -> bool) -> String {
    let plan = plan(
        "[[sweep]]\nkernels = 'copy'\nsizes = { from = '1M', to = '256M' }\n\
         host_arrays = ['kept', 'fresh']\nhost_allocator = ['settled', 'retain']",
    );
    let measure = |cell: &Cell| {
        let is_mapped = cell.size.amount >= 32 * Bytes::MIB
            && cell.series.host_allocator == HostAllocator::Settled;
        let faulted = if is_mapped && faults(cell) { cell.size.amount } else { 0 };
        let sample = sample(&[(Phase::Fill, cell.size.amount + 2 * faulted)]);
        measurement(Sample { page_faults: faulted / Bytes::PAGE.0, ..sample })
    };
    texts(on_cliffs(&findings(&plan, measure)))
}

#[test]
fn advice_on_a_cliff_names_what_to_keep() {
    let of_driver = on_cliff(|_| true);
    assert!(of_driver.contains("at 32 MiB") && of_driver.contains("Reuse buffers"), "{of_driver}");
    let of_program = on_cliff(|cell| cell.series.host_arrays == Some(HostArrays::Fresh));
    assert!(of_program.contains("Keep the arrays"), "{of_program}");
}
