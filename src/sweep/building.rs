//! Builds custom kernels ahead of their visits. Each is tried before the run, so that a mistake in it is
//! named before any measuring.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::history::History;
use super::schedule::Schedule;
use super::{reason_not_to_try, screening};
use crate::grouping::group_by;
use crate::job::{Job, ProgramSource};
use crate::model::cell::{Axis, Cell};
use crate::model::visit::Status;
use crate::plan::{Plan, PlannedCell};
use crate::worker::Supervisor;

/// On each device, at most this many sets of params are tried. Any of them may fail by itself, as
/// when local memory runs out.
const MOST_BUILDS: usize = 100;

/// Starts to build the programs of the cells that are new, in the order in which they are screened.
pub(super) fn start(
    plan: &Plan,
    history: &History,
    supervisor: &mut Supervisor,
    cells: &[PlannedCell],
) -> Result<()> {
    let is_due = |planned: &&PlannedCell| {
        history.is_new(&planned.cell) && reason_not_to_try(plan, history, planned).is_none()
    };
    let due = cells.iter().filter(is_due);
    let ordered = due.sorted_by_cached_key(|planned| screening::order(&planned.cell.series));
    supervisor.build_ahead(ordered.filter_map(|planned| planned.job.as_ref().ok()))
}

/// Starts the builds of a new run's first contest, so that its builders start up during the trials.
pub fn start_first_builds(plan: &Plan, supervisor: &mut Supervisor) -> Result<()> {
    // Only custom kernels have builders, and ordering a large round takes time.
    if plan.jobs().all(|(_, job)| job.screening.is_none()) {
        return Ok(());
    }
    let history = History::default();
    let Some(batch) = Schedule::new(plan).next_batch(&history) else { return Ok(()) };
    start(plan, &history, supervisor, &batch.contests[0].cells)
}

/// Fails for a kernel that builds with no params on any device, or never takes its arguments.
pub fn try_custom_kernels(plan: &Plan, supervisor: &mut Supervisor) -> Result<()> {
    let custom = plan.jobs().filter(|(_, job)| job.screening.is_some());
    let distinct = custom.unique_by(|&(cell, job)| {
        (
            &cell.series.device,
            cell.series.kernel_name(),
            &cell.series.sweep,
            program(job).map(|program| &program.options),
        )
    });
    // The text differs between sweeps only where it overrides the params of one.
    let kernels = group_by(distinct, |&(cell, job)| {
        (cell.series.kernel_name(), program(job).map(|program| &program.text))
    });
    for jobs in kernels {
        try_until_one_builds(jobs, supervisor)?;
    }
    Ok(())
}

fn program(job: &Job) -> Option<&ProgramSource> {
    job.first_part().launches().next().map(|launch| &launch.program)
}

fn try_until_one_builds(jobs: Vec<(&Cell, &Arc<Job>)>, supervisor: &mut Supervisor) -> Result<()> {
    let mut mistakes = Vec::new();
    for mut jobs in group_by(jobs, |(cell, _)| &cell.series.device) {
        // The builders take the first one first. The others are a sample of the whole space.
        jobs.sort_by_cached_key(|&(cell, job)| {
            (screening::order(&cell.series), program(job).map(|program| &program.options))
        });
        fastrand::Rng::with_seed(0).shuffle(&mut jobs[1..]);
        for (cell, job) in jobs.into_iter().take(MOST_BUILDS) {
            match supervisor.build(job)? {
                Err(why) if why.status == Status::Error => mistakes.push((cell, why.reason)),
                // A compiler that crashes or hangs is no mistake of the config's.
                _ => return Ok(()),
            }
        }
    }
    let Some((cell, reason)) = mistakes.first() else { return Ok(()) };
    let series = &cell.series;
    let mut place = format!("kernel {} on {}", series.kernel_name(), series.device);
    if series.has(Axis::Params) || series.has(Axis::Tuning) {
        place += &format!(", with {}", series.label(&[Axis::Params, Axis::Tuning]));
    }
    if mistakes.len() > 1 {
        place += &format!(" (all {} builds that were tried fail)", mistakes.len());
    }
    bail!("{place}: {reason}")
}
