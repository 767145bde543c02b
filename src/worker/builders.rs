//! Builds many programs at once, each in a worker that measures nothing. The driver's cache then hands
//! them to the worker that does, which may screen one while the others are built.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::{Attempt, Supervisor};
use crate::job::{Job, ProgramSource};
use crate::model::cell::Scope;
use crate::model::device::Class;
use crate::model::launch::{KernelUsage, LaunchFigures};
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::Unmeasured;

const MOST_BUILDERS: usize = 16;
/// Fewer builds are not worth the start of a driver.
const FEWEST_BUILDS: usize = 6;
/// A builder's context and compiler may take this much of the device's memory, and of the host's.
const MEMORY_OF_BUILDER: Bytes = Bytes(1 << 30);
/// A GPU's driver starts processes largely one at a time. If all began together, all would be late.
const MOST_STARTING: usize = 3;
/// A launch that takes longer is slow by its own work, and not by its compiling.
const LONGEST_WARM_UP: Duration = Duration::from_secs(3);

/// This is a device's label, and the program and entry point of each of a job's launches there.
type Programs = (String, Vec<(ProgramSource, String)>);
type Built = (Programs, Attempt<Vec<KernelUsage>>);

#[derive(Default)]
pub struct Builders {
    idle: Vec<Supervisor>,
    building: Option<Building>,
    /// All that was built is here, with what the compiler said of each launch.
    built: HashMap<Programs, Vec<KernelUsage>>,
    /// These made their compiler crash or hang.
    failures: HashMap<Programs, Unmeasured>,
}

/// Builds that are under way.
struct Building {
    threads: Vec<JoinHandle<Supervisor>>,
    awaited: HashSet<Programs>,
    results: Receiver<Built>,
}

/// What the builders' threads share.
#[derive(Default)]
struct Backlog {
    jobs: Mutex<VecDeque<Arc<Job>>>,
    /// A builder holds one of these while its driver starts.
    gates: [Mutex<()>; MOST_STARTING],
    /// A launch outlasted any compiler, so further ones would waste time.
    has_slow_launches: AtomicBool,
}

pub fn most_builders() -> usize {
    rayon::current_num_threads().min(MOST_BUILDERS)
}

/// PoCL makes a kernel's machine code only at its first launch, which takes longer than the build.
fn compiles_at_launch(job: &Job) -> bool {
    let device = &job.shares[0].device;
    device.class == Class::Cpu && device.is_of_pocl()
}

fn programs(job: &Job) -> Programs {
    let launches = job.first_part().launches();
    let sources = launches.map(|launch| (launch.program.clone(), launch.entry.clone()));
    (job.shares[0].device.label.clone(), sources.collect())
}

impl Backlog {
    /// A builder takes a job only once its driver has started, so that none waits behind that.
    fn work_off(&self, builder: &mut Supervisor, number: usize, results: &Sender<Built>) {
        let jobs = || self.jobs.lock().expect("no thread panics");
        if !builder.has_worker() {
            let _gate = self.gates[number % MOST_STARTING].lock().expect("no thread panics");
            let Some(any) = jobs().back().cloned() else { return };
            // Whatever goes wrong here does so again in the first build, which reports it.
            let _ = builder.open_device(&any);
        }
        for job in std::iter::from_fn(|| jobs().pop_front()) {
            if results.send((programs(&job), self.build(builder, &job))).is_err() {
                return;
            }
        }
    }

    fn build(&self, builder: &mut Supervisor, job: &Arc<Job>) -> Attempt<Vec<KernelUsage>> {
        let built = builder.build(job)?;
        let is_worth_launch = compiles_at_launch(job) && !self.has_slow_launches.load(Relaxed);
        if built.is_ok() && is_worth_launch && !builder.warm_up(job, LONGEST_WARM_UP)? {
            self.has_slow_launches.store(true, Relaxed);
        }
        Ok(built)
    }
}

impl Builders {
    /// Whether these programs are built, or will be.
    fn knows(&self, programs: &Programs) -> bool {
        self.built.contains_key(programs)
            || self.building.as_ref().is_some_and(|building| building.awaited.contains(programs))
    }

    /// Waits for the job's programs. Returns why they cannot be had, if their compiler crashed or hung.
    pub fn wait_for(&mut self, job: &Job) -> Result<Option<Unmeasured>> {
        if self.building.is_none() && self.failures.is_empty() {
            return Ok(None);
        }
        let wanted = programs(job);
        self.collect_while(|awaited| awaited.contains(&wanted))?;
        Ok(self.failures.get(&wanted).cloned())
    }

    /// Returns once no compiler runs, with the CPU time that the builders have used since the last call.
    pub fn finish(&mut self) -> Result<Nanos> {
        self.collect_while(|awaited| !awaited.is_empty())?;
        let Some(building) = self.building.take() else { return Ok(Nanos(0)) };
        let ended =
            building.threads.into_iter().map(|thread| thread.join().expect("no thread panics"));
        self.idle.extend(ended);
        Ok(self.idle.iter_mut().map(|builder| std::mem::take(&mut builder.workers_cpu)).sum())
    }

    /// A kernel that hangs or resets a GPU takes down the builders beside it, through no fault of their
    /// programs. So this forgets what failed, and the worker that measures finds out for itself.
    pub fn excuse_failures(&mut self) -> Result<()> {
        if self.building.is_some() {
            self.collect_while(|awaited| !awaited.is_empty())?;
            self.failures.clear();
        }
        Ok(())
    }

    fn collect_while(&mut self, goes_on: impl Fn(&HashSet<Programs>) -> bool) -> Result<()> {
        while let Some(building) =
            self.building.as_mut().filter(|building| goes_on(&building.awaited))
        {
            let (programs, outcome) = building.results.recv()?;
            building.awaited.remove(&programs);
            let outcome = outcome?;
            self.built.insert(programs.clone(), outcome.clone().unwrap_or_default());
            // An error comes again quickly, and may be one cell's alone.
            let fatal = outcome.err().filter(|why| why.status.ends_worker());
            self.failures.extend(fatal.map(|why| (programs, why)));
        }
        Ok(())
    }

    /// A driver takes a while to let go, so all end together.
    fn dismiss(&mut self) {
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
}

/// Nothing is measured after this, so nothing need wait for the drivers to let go. They do so one
/// process at a time, and the worker that measures would be last.
impl Drop for Supervisor {
    fn drop(&mut self) {
        if !self.builders.idle.is_empty() {
            self.abandon_worker();
            self.builders.idle.iter_mut().for_each(Supervisor::abandon_worker);
        }
    }
}

impl Supervisor {
    /// Starts the builds, in this order, unless they are under way. A task waits for its own, and one
    /// that is timed waits for all.
    pub fn build_ahead<'a>(&mut self, jobs: impl Iterator<Item = &'a Arc<Job>>) -> Result<()> {
        // In a fresh process, the build is part of what is timed.
        let custom = jobs.filter(|job| job.screening.is_some() && job.scope != Scope::Process);
        let new = custom.filter(|job| !self.builders.knows(&programs(job)));
        let jobs: VecDeque<_> = new.unique_by(|job| programs(job)).cloned().collect();
        if jobs.is_empty() && self.builders.building.is_some() {
            return Ok(());
        }
        self.finish_builds()?;
        let count = jobs.iter().map(|job| self.room_for_builders(job)).min().unwrap_or(0);
        let count = count.min(most_builders());
        if count < 2 || (jobs.len() < FEWEST_BUILDS && self.builders.idle.is_empty()) {
            self.builders.dismiss();
            return Ok(());
        }

        let mut builders = std::mem::take(&mut self.builders.idle);
        builders.resize_with(count, || self.twin());
        let awaited = jobs.iter().map(|job| programs(job)).collect();
        let backlog = Arc::new(Backlog { jobs: jobs.into(), ..Backlog::default() });
        let (sender, results) = mpsc::channel();
        let start = |(number, mut builder): (usize, Supervisor)| {
            let backlog = backlog.clone();
            let sender = sender.clone();
            thread::spawn(move || {
                backlog.work_off(&mut builder, number, &sender);
                builder
            })
        };
        let threads = builders.into_iter().enumerate().map(start).collect();
        self.builders.building = Some(Building { threads, awaited, results });
        Ok(())
    }

    pub(super) fn finish_builds(&mut self) -> Result<()> {
        self.workers_cpu = self.workers_cpu + self.builders.finish()?;
        Ok(())
    }

    /// Builders leave room for the job's buffers, their guarded copies and their recordings.
    fn room_for_builders(&self, job: &Job) -> usize {
        let memory = job.shares[0].device.global_memory.min(self.free_memory);
        let for_launches = job.work.buffer_bytes.0.saturating_mul(4);
        let own_launches = if compiles_at_launch(job) { for_launches } else { 0 };
        let each = MEMORY_OF_BUILDER.0.saturating_add(own_launches);
        (memory.0.saturating_sub(for_launches) / each) as usize
    }
}
