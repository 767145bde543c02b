//! What a worker is told to do, and the trial build that comes before a run.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::history::History;
use crate::measure::{Aim, Order};
use crate::model::cell::{Cell, Scope};
use crate::plan::Plan;
use crate::worker::Supervisor;

/// Sets of params to try on each device, since some may not build, as when local memory runs out.
const TRIAL_BUILDS: usize = 3;

pub fn order(plan: &Plan, history: &History, cell: &Cell, round: u32, aim: Aim) -> Order {
    let verify = history.of(cell).next().is_none();
    Order {
        cell: cell.clone(),
        device: plan.device(&cell.series).clone(),
        strategy: plan.strategy(&cell.series).clone(),
        own: plan.own_kernel(&cell.series).cloned(),
        baseline: verify
            .then(|| {
                plan.baseline(cell, |first| {
                    history.of(first).any(|visit| visit.outcome.has_failed())
                })
            })
            .flatten(),
        aim,
        quota: plan.measure.quota(round),
        verify,
        spare_memory: plan.spare_memory(cell),
        heir: None,
    }
}

/// Fails for an own kernel that builds nowhere, or takes other arguments than the config gives it.
pub fn try_own_kernels(plan: &Plan, supervisor: &mut Supervisor) -> Result<()> {
    'kernels: for own in &plan.own_kernels {
        let mut faults = Vec::new();
        for device in &plan.devices {
            let cells = plan.cells.iter().filter(|cell| {
                cell.series.kernel == own.name
                    && cell.series.device == device.label
                    && plan.obstacle(cell).is_none()
            });
            for cell in cells
                .unique_by(|cell| (&cell.series.params, &cell.series.tuning))
                .take(TRIAL_BUILDS)
            {
                let mut order = order(plan, &History::default(), cell, 0, Aim::Build);
                order.baseline = order.baseline.map(|_| cell.clone());
                order.cell.series.scope = Scope::Full;
                match supervisor.visit(order)?.as_ref().map(|outcome| outcome.as_result()) {
                    Some(Err(why)) => faults
                        .push(format!("kernel {} on {}: {}", own.name, device.label, why.reason)),
                    _ => continue 'kernels,
                }
            }
        }
        if let Some(fault) = faults.first() {
            bail!("{fault}");
        }
    }
    Ok(())
}
