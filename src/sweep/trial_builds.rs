//! Builds each custom kernel before the run, so that a mistake in it is named before any measuring.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::grouping::group_by;
use crate::job::{Job, ProgramSource};
use crate::model::cell::{Axis, Cell};
use crate::model::visit::Status;
use crate::plan::Plan;
use crate::worker::Supervisor;

/// On each device, at most this many sets of params are tried. Any of them may fail by itself, as
/// when local memory runs out.
const MOST_BUILDS: usize = 100;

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
        // The sample does not depend on the order of the config's values.
        jobs.sort_by_key(|&(_, job)| program(job).map(|program| &program.options));
        fastrand::Rng::with_seed(0).shuffle(&mut jobs);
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
