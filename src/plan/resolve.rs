//! Turns a cell into its job. This is the last place where a name decides anything.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use itertools::{Itertools, chain};

use super::{HostLimits, combinations, limits};
use crate::config::Sweep;
use crate::job::{Calibration, Job, Part, Screening, Share, Variant};
use crate::model::buffer::Role;
use crate::model::cell::{Axis, Cache, Cell, HostArrays, Scope, Series, Wait, WorkGroup};
use crate::model::device::{Class, Device};
use crate::model::size::Size;
use crate::model::units::Bytes;
use crate::model::work::{Items, Work};
use crate::opencl::{Route, Strategy};
use crate::workload::builtin::POINTER_CHASE;
use crate::workload::{Draft, Unfit, Workload};

/// This is far beyond any device, and small enough that no count of bytes or operations overflows.
const LARGEST_SIZE: Bytes = Bytes(1 << 46);
/// Guard bytes this long take a whole stray work group, or a stray row of an image.
const MARGIN: Bytes = Bytes(64 * Bytes::KIB);

/// A custom kernel's variants differ in these.
pub const VARIANT_AXES: [Axis; 4] = [Axis::Solves, Axis::Tuning, Axis::Options, Axis::WorkGroup];

/// All that the names in a series can stand for.
pub struct Resolver {
    /// Each sweep has its kernels here, by the names of both.
    kernels: HashMap<String, HashMap<String, Workload>>,
    /// Each device is here by its label, with the devices that do its work.
    devices: HashMap<String, (Device, Vec<Arc<Device>>)>,
    strategies: HashMap<String, Arc<Strategy>>,
    /// The host's job carries this, and takes no notice of it.
    plain_strategy: Arc<Strategy>,
    /// Where a param is a sweep's size, all its values are multiples of this.
    grains: HashMap<String, u64>,
    host: HostLimits,
    /// Each size has its latest reference here. Rivals' are mostly equal, and half of a job's memory.
    references: Mutex<HashMap<Size, Arc<Part>>>,
}

impl Resolver {
    pub fn new(sweeps: &[Sweep], devices: &[Device], host: HostLimits) -> Self {
        let kernels_of = |sweep: &Sweep| {
            // Refinement may measure the caches on behalf of any sweep.
            let kernels = chain(sweep.kernels.clone(), [Workload::BuiltIn(&POINTER_CHASE)]);
            let by_name = kernels.map(|kernel| (kernel.name().into(), kernel));
            (sweep.name.clone(), by_name.collect())
        };
        let with_participants = |device: &Device| {
            let participants = device.participants().iter().cloned().map(Arc::new).collect();
            (device.label.clone(), (device.clone(), participants))
        };
        let strategies = sweeps.iter().flat_map(|sweep| &sweep.buffers);
        Self {
            kernels: sweeps.iter().map(kernels_of).collect(),
            devices: devices.iter().map(with_participants).collect(),
            strategies: strategies
                .map(|strategy| (strategy.name.clone(), Arc::new(strategy.clone())))
                .collect(),
            plain_strategy: Arc::new(Strategy::presets().remove(0)),
            grains: sweeps.iter().map(|sweep| (sweep.name.clone(), sweep.grain())).collect(),
            host,
            references: Mutex::default(),
        }
    }

    pub fn resolve(&self, cell: &Cell) -> Result<Job, Unfit> {
        self.resolve_within(cell, u64::MAX)
    }

    /// Returns the cell's job with work groups half as large as those of `job`, if its kernel chose
    /// them itself and can do with smaller ones.
    pub fn with_smaller_groups(&self, cell: &Cell, job: &Job) -> Option<Job> {
        let largest_group = |job: &Job| {
            let launches = job.parts().flat_map(|part| part.launches());
            launches.map(|launch| launch.call.group_items()).max()
        };
        let group_limit = largest_group(job)? / 2;
        let is_kernels_choice =
            cell.series.work_group == WorkGroup::Auto && job.screening.is_none();
        if !is_kernels_choice || group_limit == 0 {
            return None;
        }
        let smaller = self.resolve_within(cell, group_limit).ok()?;
        (largest_group(&smaller)? <= group_limit).then_some(smaller)
    }

    fn resolve_within(&self, cell: &Cell, group_limit: u64) -> Result<Job, Unfit> {
        let series = &cell.series;
        // A kernel may count on what all the config's sizes have in common, such as whole tiles.
        if cell.size.is_in_params() && !cell.size.amount.is_multiple_of(self.grains[&series.sweep])
        {
            return Err(Unfit::Excluded);
        }
        let (device, participants) = &self.devices[&series.device];
        let strategy =
            series.buffer.as_ref().map_or(&self.plain_strategy, |name| &self.strategies[name]);
        let check_axes = || {
            let mut drivers = participants.iter().filter(|device| device.class != Class::Host);
            if let Some(obstacle) = drivers.find_map(|device| strategy.obstacle(device)) {
                return Err(Unfit::Impossible(obstacle.into()));
            }
            Unfit::unless(cell.size.bytes() <= Some(LARGEST_SIZE), || {
                format!("no device has buffers over {LARGEST_SIZE}")
            })?;
            combinations::check_axes(series, device, strategy).map_err(Unfit::Impossible)
        };
        let (drafts, reference) = match &self.kernels[&series.sweep][series.kernel_name()] {
            Workload::BuiltIn(kernel) => {
                check_axes()?;
                let array_alignment = series.alignment.filter(|_| strategy.wraps_arrays());
                let drafts = kernel.drafts(cell, participants, array_alignment, group_limit);
                (drafts.map_err(Unfit::Impossible)?, None)
            }
            Workload::Custom(kernel) => {
                // A cell that `where` drops is no cell at all, whatever else is wrong with it.
                let evaluation = kernel.at(cell)?;
                check_axes()?;
                Unfit::unless(series.is_whole(), || {
                    "a custom kernel cannot be cut into parts".into()
                })?;
                (vec![vec![evaluation.draft()?]], evaluation.reference()?)
            }
        };

        let duration = drafts[0][0].duration;
        let mut job = assemble(series, participants, strategy, drafts);
        if job.first_part().formula.is_none() {
            let reference = reference.map(|(name, part)| (name, self.shared(cell.size, part)));
            job.screening = Some(screening(series, &job, reference));
        }
        if let Some(duration) = duration {
            let trial = launch_alone(&job);
            job.calibration = Some(Box::new(Calibration { duration, trial }));
        }
        combinations::check_job(&job).map_err(Unfit::Impossible)?;
        job.host_memory = limits::check(&job, self.host).map_err(Unfit::Impossible)?;
        Ok(job)
    }

    fn shared(&self, size: Size, reference: Part) -> Arc<Part> {
        let mut references = self.references.lock().expect("no thread panics");
        if references.get(&size).is_none_or(|latest| **latest != reference) {
            references.insert(size, Arc::new(reference));
        }
        references[&size].clone()
    }
}

fn assemble(
    series: &Series,
    participants: &[Arc<Device>],
    strategy: &Arc<Strategy>,
    drafts: Vec<Vec<Draft>>,
) -> Job {
    // Every axis is named here, so that a new one cannot be forgotten.
    let &Series {
        scope,
        cache,
        host_arrays,
        host_allocator,
        passes,
        stages,
        access_flags,
        alignment,
        queues,
        enqueue,
        blocking,
        wait,
        // These chose the devices, the kernel and the strategy.
        sweep: _,
        device: _,
        kernel: _,
        solver: _,
        buffer: _,
        // These shaped the parts.
        params: _,
        tuning: _,
        options: _,
        storage: _,
        restore: _,
        work_group: _,
        width: _,
        layout: _,
        shares: _,
        parts: _,
    } = series;
    let has_timed_transfers = series.is_whole() && participants[0].class != Class::Host;
    let work = work(series, strategy, &drafts, has_timed_transfers);
    let share = |(device, drafts): (&Arc<Device>, Vec<Draft>)| Share {
        device: device.clone(),
        parts: drafts.into_iter().map(|draft| Arc::new(draft.part)).collect(),
    };
    Job {
        shares: participants.iter().zip(drafts).map(share).collect(),
        strategy: strategy.clone(),
        access_flags,
        alignment: alignment.unwrap_or(Bytes::PAGE),
        has_fresh_arrays: host_arrays == Some(HostArrays::Fresh),
        host_allocator,
        scope,
        is_cold: cache == Some(Cache::Cold),
        passes,
        stages,
        queues,
        enqueue: enqueue.unwrap_or_default(),
        blocks_in_transfers: blocking.unwrap_or(series.is_whole()),
        wait,
        calibration: None,
        screening: None,
        work,
        host_memory: Bytes(0),
    }
}

/// Transfers that overlap have no time of their own, and so no rate.
fn work(
    series: &Series,
    strategy: &Strategy,
    drafts: &[Vec<Draft>],
    has_timed_transfers: bool,
) -> Work {
    let drafts = drafts.iter().flatten().collect_vec();
    // A pipeline's phases are summed over its stages, so its work is too.
    let stages = u64::from(series.stages.max(1));
    let launches = stages * u64::from(series.passes);
    let bytes_where = |is_counted: fn(Role) -> bool| {
        let resources = drafts.iter().flat_map(|draft| &draft.part.resources);
        let counted = resources.filter(|resource| is_counted(resource.role));
        Bytes(counted.map(|resource| resource.size()).sum::<Bytes>().0.saturating_mul(stages))
    };
    let kernel_bytes: Bytes = drafts.iter().map(|draft| draft.bytes).sum();
    let flops = drafts.iter().map(|draft| draft.flops).fold(0, u64::saturating_add);
    let items = drafts.iter().filter_map(|draft| draft.items).map(|items| items.count);
    let item_count = items.fold(0, u64::saturating_add);
    let mut work = Work {
        kernel_bytes: Bytes(kernel_bytes.0.saturating_mul(launches)),
        flops: flops.saturating_mul(launches),
        items: drafts[0]
            .items
            .map(|items| Items { count: item_count.saturating_mul(launches), ..items }),
        buffer_bytes: bytes_where(|_| true),
        character: drafts[0].character,
        ..Work::default()
    };
    if has_timed_transfers && strategy.route != Route::Map {
        work.download_bytes = bytes_where(Role::is_downloaded);
        // A driver may put off the copy that it owes at creation, so no rate can include one.
        if !strategy.copies_at_creation() {
            work.upload_bytes = bytes_where(Role::is_uploaded);
        }
    }
    work
}

fn screening(series: &Series, job: &Job, reference: Option<(String, Arc<Part>)>) -> Screening {
    let Share { device, parts } = &job.shares[0];
    let margin = MARGIN.max(device.buffer_alignment);
    // A buffer at the device's very limit leaves no room for guards.
    let has_room =
        [margin, job.largest_buffer(), margin].into_iter().sum::<Bytes>() <= device.max_allocation;
    let variant = |name, part| Variant {
        name,
        part,
        passes: job.passes,
        margin: if has_room { margin } else { Bytes(0) },
    };
    Screening {
        variant: variant(variant_name(series), parts[0].clone()),
        reference: reference.map(|(name, part)| variant(name, part)),
    }
}

fn variant_name(series: &Series) -> String {
    let has_other_name =
        [Axis::Solves, Axis::Tuning, Axis::Options].iter().any(|&axis| series.has(axis));
    let needs_no_work_group = has_other_name && series.work_group == WorkGroup::Auto;
    let axes =
        VARIANT_AXES.into_iter().filter(|&axis| axis != Axis::WorkGroup || !needs_no_work_group);
    series.label(&axes.collect_vec())
}

/// Returns the job that times one launch of the kernel. Cells that differ only in what this leaves
/// out are calibrated once, and so run the very same kernel.
fn launch_alone(job: &Job) -> Job {
    Job {
        scope: Scope::Kernel,
        has_fresh_arrays: false,
        passes: 1,
        blocks_in_transfers: true,
        wait: Wait::Finish,
        work: Work::default(),
        ..job.clone()
    }
}
