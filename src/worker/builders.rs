//! Builds many programs at once, each in a worker that measures nothing. The driver's cache then hands
//! them to the worker that does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::Result;
use itertools::Itertools;

use super::Supervisor;
use crate::job::{Job, ProgramSource};
use crate::model::cell::Scope;
use crate::model::launch::{KernelUsage, LaunchFigures};
use crate::model::units::Bytes;
use crate::model::visit::{Status, Unmeasured};

const MOST_BUILDERS: usize = 16;
/// Fewer builds are not worth the start of a driver.
const FEWEST_BUILDS: usize = 6;
/// A builder's context and compiler may take this much of the device's memory, and of the host's.
const MEMORY_OF_BUILDER: Bytes = Bytes(1 << 30);

/// This is a device's label, and the program and entry point of each of a job's launches there.
type Programs = (String, Vec<(ProgramSource, String)>);

#[derive(Default)]
pub struct Builders {
    idle: Vec<Supervisor>,
    /// All that was built is here, with what the compiler said of each launch.
    built: HashMap<Programs, Vec<KernelUsage>>,
    /// These made their compiler crash or hang.
    failures: HashMap<Programs, Unmeasured>,
}

pub fn most_builders() -> usize {
    rayon::current_num_threads().min(MOST_BUILDERS)
}

fn programs(job: &Job) -> Programs {
    let launches = job.first_part().launches();
    let sources = launches.map(|launch| (launch.program.clone(), launch.entry.clone()));
    (job.shares[0].device.label.clone(), sources.collect())
}

impl Builders {
    pub fn dismiss(&mut self) {
        // A driver takes a while to let go, so all end together.
        thread::scope(|scope| {
            for builder in self.idle.drain(..) {
                scope.spawn(move || drop(builder));
            }
        });
    }

    /// NVIDIA's compiler tells of registers only when it runs, and not for a program from its cache.
    pub fn add_usage(&self, job: &Job, launches: &mut [LaunchFigures]) {
        if launches.is_empty() {
            return;
        }
        let told = self.built.get(&programs(job)).into_iter().flatten();
        for (LaunchFigures { usage, .. }, told) in launches.iter_mut().zip(told) {
            usage.registers = usage.registers.or(told.registers);
            usage.spills = usage.spills.or(told.spills);
        }
    }

    pub fn failure(&self, job: &Job) -> Option<&Unmeasured> {
        if self.failures.is_empty() {
            return None;
        }
        self.failures.get(&programs(job))
    }
}

impl Supervisor {
    /// Returns when every build has ended, so that no compiler runs beside a sample.
    pub fn build_ahead<'a>(&mut self, jobs: impl Iterator<Item = &'a Arc<Job>>) -> Result<()> {
        // In a fresh process, the build is part of what is timed.
        let custom = jobs.filter(|job| job.screening.is_some() && job.scope != Scope::Process);
        let new = custom.filter(|job| !self.builders.built.contains_key(&programs(job)));
        let jobs = new.unique_by(|job| programs(job)).collect_vec();
        let count = jobs.iter().map(|job| self.room_for_builders(job)).min().unwrap_or(0);
        let count = count.min(most_builders());
        if count < 2 || (jobs.len() < FEWEST_BUILDS && self.builders.idle.is_empty()) {
            self.builders.dismiss();
            return Ok(());
        }
        let mut builders = std::mem::take(&mut self.builders.idle);
        builders.resize_with(count, || self.twin());
        let waiting = Mutex::new(jobs.into_iter());
        let next = || waiting.lock().expect("no thread panics").next();
        let work = |builder: &mut Supervisor| -> Result<Vec<_>> {
            std::iter::from_fn(next).map(|job| Ok((job, builder.build(job)?))).collect()
        };
        let outcomes: Result<Vec<_>> = thread::scope(|scope| {
            let threads =
                builders.iter_mut().map(|builder| scope.spawn(|| work(builder))).collect_vec();
            threads.into_iter().map(|thread| thread.join().expect("no thread panics")).collect()
        });
        for (job, outcome) in outcomes?.into_iter().flatten() {
            self.builders.built.insert(programs(job), outcome.clone().unwrap_or_default());
            // An error comes again quickly, and may be one cell's alone.
            let fatal =
                outcome.err().filter(|why| matches!(why.status, Status::Crashed | Status::Timeout));
            self.builders.failures.extend(fatal.map(|why| (programs(job), why)));
        }
        for builder in &mut builders {
            self.workers_cpu.0 += std::mem::take(&mut builder.workers_cpu.0);
        }
        self.builders.idle = builders;
        Ok(())
    }

    /// Builders leave room for the job's buffers, their guarded copies and their recordings.
    fn room_for_builders(&self, job: &Job) -> usize {
        let memory = job.shares[0].device.global_memory.min(self.free_memory);
        let spare = memory.0.saturating_sub(job.work.buffer_bytes.0.saturating_mul(4));
        (spare / MEMORY_OF_BUILDER.0) as usize
    }
}
