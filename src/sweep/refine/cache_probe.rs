//! Measures a device's latency against the working set, where a cliff's cause needs the size of its cache.

use super::Knowledge;
use super::bisection::is_tight;
use crate::analysis::caches::BEYOND_CACHES;
use crate::analysis::causes::uses_cache;
use crate::model::cell::{Cache, Cell, Scope, Series};
use crate::model::device::Class;
use crate::model::sample::Phase;
use crate::model::size::Size;
use crate::model::units::Bytes;
use crate::model::visit::Purpose;
use crate::sweep::schedule::{Batch, Contest, Stage};
use crate::workload::builtin::POINTER_CHASE;

/// Only the largest cache matters, and these sizes in MiB reach from within most to beyond them.
const WORKING_SETS: [u64; 15] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40, 48, 64, 128, 256];
/// Smaller buffers outgrow no device's largest cache.
const SMALLEST_BUFFER: Bytes = Bytes(256 * Bytes::KIB);

/// Returns the visits that are still needed, for a rise in `phase` of `series` over this gap.
pub fn batch(
    Knowledge { plan, history }: Knowledge,
    series: &Series,
    gap: [Size; 2],
    phase: Option<Phase>,
) -> Option<Batch> {
    if is_tight(gap) || gap[1].bytes().is_some_and(|size| size < SMALLEST_BUFFER) {
        return None;
    }
    let device = plan.devices.iter().find(|device| device.label == series.device)?;
    if !Class::OF_DRIVERS.contains(&device.class) || !uses_cache(phase, device.class == Class::Cpu)
    {
        return None;
    }
    let reaches_far = |cell: &Cell| {
        let is_chase =
            cell.series.device == series.device && cell.series.kernel == POINTER_CHASE.name;
        is_chase && cell.size.bytes() >= Some(BEYOND_CACHES)
    };
    if history.visits().iter().any(|visit| reaches_far(&visit.cell)) {
        return None;
    }
    let chase = Series {
        sweep: series.sweep.clone(),
        device: series.device.clone(),
        kernel: POINTER_CHASE.name.into(),
        scope: Scope::Kernel,
        cache: Some(Cache::Warm),
        host_allocator: series.host_allocator,
        ..Series::default()
    };
    let cells = WORKING_SETS.into_iter().map(|mib| chase.at(Bytes(mib * Bytes::MIB)));
    let due = cells.filter(|cell| history.is_new(cell)).filter_map(|cell| plan.measurable(&cell));
    Batch::new(Stage::Refining, due.map(|cell| Contest::of_one(cell, (Purpose::Experiment, 0))))
}
