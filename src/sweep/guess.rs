//! Guesses how long a visit will take, before anything has run on the device.
//!
//! Most of a large job's time goes to page faults, whose cost differs most between machines, so that
//! is measured. The other costs are those of a usual machine. All are in seconds.

use std::time::Instant;

use memmap2::MmapMut;

use crate::job::Job;
use crate::model::cell::{HostAllocator, Scope};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::model::visit::Quota;
use crate::model::work::Character;
use crate::opencl::Route;
use crate::os::MMAP_THRESHOLD;
use crate::stats;

/// These are for each byte of a job's buffers.
const FILL_AND_CONSUME: f64 = 0.09e-9;
const COPY: f64 = 0.13e-9;
const CHECK: f64 = 0.15e-9;
const COMMAND: f64 = 15e-6;
/// A visit's short samples usually reach their precision after this many calls, those with events included.
const USUAL_CALLS: f64 = 100.0;
const COLD_BUILD: f64 = 0.9;
/// An untimed set-up has all threads and cheaper pages, and is about this many times as fast.
const UNTIMED_SPEED_UP: f64 = 1.5;
/// Turns begin with untimed calls, and samples with events take further ones.
const EXTRA_CALLS: f64 = 2.0;
/// A custom kernel's work is unknown, so its launch is taken to last at least this long.
const CUSTOM_LAUNCH: f64 = 1e-3;
/// A CPU has no hardware for images, and takes about this many times as long over them.
const IMAGES_ON_CPU: f64 = 150.0;

pub struct Guesser {
    /// This is for each byte of fresh pages.
    page_faults: f64,
}

impl Guesser {
    pub fn new() -> Self {
        const PROBE: usize = 1 << 20;
        let touch = |_| {
            let start = Instant::now();
            let mut pages = MmapMut::map_anon(PROBE).ok()?;
            pages.iter_mut().step_by(Bytes::PAGE.as_usize()).for_each(|byte| *byte = 1);
            drop(std::hint::black_box(pages));
            Some(start.elapsed().as_secs_f64() / PROBE as f64)
        };
        Self { page_faults: stats::median((0..5).filter_map(touch)).unwrap_or_default() }
    }

    /// Returns how long a worker takes to start on the job's devices.
    pub fn worker(job: &Job) -> f64 {
        if job.includes_gpu() { 0.5 } else { 0.1 }
    }

    /// Returns how long a worker takes to get one of the job's programs from the driver's cache.
    pub fn program(job: &Job) -> f64 {
        if job.includes_gpu() { 0.003 } else { 0.04 }
    }

    /// Returns the time of a later visit, and what the first one takes beyond that. A visit may find
    /// its buffers made and filled by another cell.
    pub fn visit(&self, job: &Job, quota: Quota, inherits_buffers: bool) -> (f64, f64) {
        let bytes = job.work.buffer_bytes.as_f64();
        let device = &job.shares[0].device;
        let is_zero_copy = device.unified_memory && job.strategy.route == Route::Map;
        let transfers = if is_zero_copy { 0.0 } else { COPY * bytes };
        let kernel = kernel(job, device);
        let route = FILL_AND_CONSUME * bytes + transfers + kernel;
        let first_touch = self.page_faults * bytes * blocks_on_host(job, device);
        let is_mapped =
            job.largest_buffer() >= MMAP_THRESHOLD && job.host_allocator != HostAllocator::Retain;
        let pins = !device.unified_memory && !job.strategy.copies_arrays();
        let whole_job = route + if is_mapped || pins { first_touch } else { 0.0 };

        let (set_up, sample) = match job.scope {
            Scope::Process if job.is_cold => {
                (0.0, Self::worker(job) + COLD_BUILD + route + first_touch)
            }
            Scope::Process => {
                (0.0, Self::worker(job) + 2.0 * Self::program(job) + route + first_touch)
            }
            Scope::Full => (0.0, whole_job),
            Scope::Roundtrip if job.stages > 0 => {
                let frames = f64::from(job.frames());
                let frame = f64::from(job.stages) * transfers + kernel;
                (frames * (first_touch + frame / 2.0), frame)
            }
            Scope::Roundtrip | Scope::Transfer => (first_touch, route),
            Scope::Kernel if inherits_buffers => (0.0, kernel),
            Scope::Kernel => ((first_touch + route - kernel) / UNTIMED_SPEED_UP, kernel),
        };
        let sampling = match quota {
            Quota::Exactly(count) => (count as f64 + 1.0) * sample,
            Quota::Adaptive { at_least, time, least_time, .. } => {
                let is_long = job.scope == Scope::Full && is_mapped;
                // With a single long sample, the first call usually serves as that.
                let first_call = if at_least == 1 && is_long { 0.0 } else { 1.0 };
                let short = (USUAL_CALLS * sample).min(1.5 * time.as_secs_f64());
                let extra = if is_long { 0.0 } else { EXTRA_CALLS };
                (short + extra * sample)
                    .max(1.25 * least_time.as_secs_f64())
                    .max((at_least as f64 + first_call) * sample)
            }
        };
        let check = if job.scope == Scope::Full { 2.0 * whole_job } else { route };
        (set_up + sampling, check + CHECK * bytes)
    }
}

fn kernel(job: &Job, device: &Device) -> f64 {
    let units = f64::from(device.compute_units);
    let (bandwidth, arithmetic) =
        if device.unified_memory { (35e9, units * 100e9) } else { (units * 15e9, units * 200e9) };
    let commands =
        job.parts().map(|part| part.commands.len()).sum::<usize>() as f64 * f64::from(job.passes);
    let asked =
        job.calibration.as_ref().map_or(0.0, |calibration| calibration.duration.as_secs_f64());
    let bandwidth =
        if job.work.character == Character::LocalMemory { 4.0 * bandwidth } else { bandwidth };
    let work = (job.work.kernel_bytes.as_f64() / bandwidth).max(job.work.flops as f64 / arithmetic);
    let has_images = job.first_part().has_images();
    let work = if has_images && device.class == Class::Cpu { IMAGES_ON_CPU * work } else { work };
    let least = if job.screening.is_some() { CUSTOM_LAUNCH } else { asked };
    COMMAND * commands + work.max(least)
}

/// Counts the blocks of the host's memory that each of the job's buffers needs anew.
fn blocks_on_host(job: &Job, device: &Device) -> f64 {
    let strategy = &job.strategy;
    let is_in_host_memory = device.unified_memory || strategy.route == Route::Map;
    let blocks = [
        is_in_host_memory && !strategy.wraps_arrays(),
        strategy.route == Route::Pinned,
        job.has_fresh_arrays && strategy.has_arrays(),
    ];
    blocks.into_iter().filter(|&is_needed| is_needed).count() as f64
}
