//! Starts and replaces workers, gives them tasks, and turns their deaths and silences into outcomes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::builders::Builders;
use super::child::{Child, Silence};
use super::drivers::Drivers;
use super::interrupt::Interrupted;
use super::oclgrind::OclgrindLog;
use super::{Reply, Request};
use crate::job::{Job, Variant};
use crate::measure::{Action, Agreement, Answer, Failure, RouteCheck, Tally, Task, Turn};
use crate::model::cell::{HostAllocator, Scope};
use crate::model::launch::KernelUsage;
use crate::model::sample::Sample;
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::{Measurement, Quota, Status, Unmeasured};
use crate::os::allocator;

/// Drivers keep compiled programs where these say: PoCL, NVIDIA, Mesa, Intel (two), AMD, and any.
const CACHE_VARIABLES: [&str; 7] = [
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "cl_cache_dir",
    "AMD_COMGR_CACHE_DIR",
    "XDG_CACHE_HOME",
];
const WRONG_ANSWER: &str = "the worker answered another question";

/// The outer error stops the run, and the inner one costs only the cell.
pub type Attempt<T> = Result<Result<T, Unmeasured>>;

/// It keeps at most one worker that measures, so that no other device's driver runs beside a sample.
pub struct Supervisor {
    timeout: Duration,
    pub(super) free_memory: Bytes,
    drivers: Arc<Drivers>,
    pub(super) builders: Builders,
    worker: Option<Worker>,
    /// All its workers together have used this much CPU time.
    pub workers_cpu: Nanos,
}

struct Worker {
    child: Child,
    devices: Vec<String>,
    host_allocator: HostAllocator,
    oclgrind: Option<OclgrindLog>,
    /// A custom kernel can damage the worker's memory in a way that shows only later.
    has_run_custom_kernel: bool,
    cpu: Nanos,
}

impl Supervisor {
    pub fn new(drivers: Drivers, timeout: Duration, free_memory: Bytes) -> Self {
        Self::sharing(drivers.into(), timeout, free_memory)
    }

    fn sharing(drivers: Arc<Drivers>, timeout: Duration, free_memory: Bytes) -> Self {
        let builders = Builders::default();
        Self { timeout, free_memory, drivers, builders, worker: None, workers_cpu: Nanos(0) }
    }

    /// Returns a supervisor like this one, for a worker of its own.
    pub(super) fn twin(&self) -> Self {
        Self::sharing(self.drivers.clone(), self.timeout, self.free_memory)
    }

    /// The next task gets a fresh worker.
    pub fn retire_worker(&mut self) {
        self.worker = None;
    }

    /// Ends the worker without waiting for its memory to be free.
    pub(super) fn abandon_worker(&mut self) {
        if let Some(worker) = self.worker.take() {
            worker.child.abandon();
        }
    }

    pub(super) fn has_worker(&self) -> bool {
        self.worker.is_some()
    }

    pub(super) fn open_device(&mut self, job: &Arc<Job>) -> Attempt<()> {
        Ok(self.assign(job, Action::Open)?.map(drop))
    }

    pub fn build(&mut self, job: &Arc<Job>) -> Attempt<Vec<KernelUsage>> {
        match self.assign(job, Action::Build)? {
            Ok(Answer::Built(usages)) => Ok(Ok(usages)),
            Ok(_) => bail!(WRONG_ANSWER),
            Err(why) => Ok(Err(why)),
        }
    }

    /// Returns whether the launch ended within `patience`. Nothing else about it counts.
    pub(super) fn warm_up(&mut self, job: &Arc<Job>, patience: Duration) -> Result<bool> {
        let task = self.task(job, Action::WarmUp);
        let answer = self.ask_current_worker(&task, patience.min(self.timeout))?;
        Ok(!answer.is_err_and(|why| why.status == Status::Timeout))
    }

    pub fn launch_reference(&mut self, job: &Arc<Job>) -> Attempt<()> {
        Ok(self.assign(job, Action::LaunchReference)?.map(drop))
    }

    pub fn screen(&mut self, job: &Arc<Job>, against: Option<&Variant>) -> Attempt<Agreement> {
        match self.assign(job, Action::Screen { against: against.cloned() })? {
            Ok(Answer::Screened(agreement)) => {
                // A variant that is wrong may also have written over the outputs that the worker keeps.
                if agreement != Agreement::Agrees {
                    self.retire_worker();
                }
                Ok(Ok(agreement))
            }
            Ok(_) => bail!(WRONG_ANSWER),
            Err(why) => Ok(Err(why)),
        }
    }

    pub fn time(
        &mut self,
        job: &Arc<Job>,
        turn: Turn,
        check: Option<RouteCheck>,
    ) -> Attempt<Measurement> {
        // No compiler may run beside a sample.
        self.finish_builds()?;
        if job.scope == Scope::Process {
            return self.time_in_fresh_processes(job, turn, check);
        }
        let mut result = measurement(self.assign(job, Action::Time { turn, check })?)?;
        if let Ok(measured) = &mut result {
            self.builders.add_usage(job, &mut measured.launches);
        }
        Ok(result)
    }

    pub fn read_sensors(&mut self, job: &Arc<Job>) -> Attempt<Measurement> {
        self.finish_builds()?;
        measurement(self.assign(job, Action::ReadSensors)?)
    }

    /// A crash that may be an earlier kernel's doing counts only if it happens again in a fresh worker.
    fn assign(&mut self, job: &Arc<Job>, action: Action) -> Attempt<Answer> {
        if let Some(why) = self.builders.wait_for(job)? {
            return Ok(Err(why));
        }
        let task = self.task(job, action);
        self.worker.take_if(|worker| !worker.serves(job));
        let is_suspect = self.worker.as_ref().is_some_and(|worker| worker.has_run_custom_kernel);
        let answer = self.ask_current_worker(&task, self.timeout)?;
        if job.includes_gpu() && answer.as_ref().is_err_and(|why| why.status.ends_worker()) {
            self.builders.excuse_failures()?;
        }
        let Some(crash) =
            answer.as_ref().err().filter(|why| is_suspect && why.status == Status::Crashed)
        else {
            return Ok(answer);
        };
        let second = self.ask_current_worker(&task, self.timeout)?;
        if second.is_ok() {
            log::warn!(
                "{}, and the same task then worked in a fresh one; some kernel may write outside its buffers",
                crash.reason
            );
        }
        Ok(second)
    }

    fn ask_current_worker(&mut self, task: &Task, timeout: Duration) -> Attempt<Answer> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => self.spawn(&task.job, None)?,
        };
        let answer = worker.ask(task, timeout, &mut self.workers_cpu)?;
        if !answer.as_ref().is_err_and(|failure| failure.spoils_worker) {
            self.worker = Some(worker);
        }
        Ok(answer.map_err(|failure| failure.why))
    }

    /// The first process is the visit's first call. It makes the check, and warms the driver's cache.
    fn time_in_fresh_processes(
        &mut self,
        job: &Arc<Job>,
        turn: Turn,
        check: Option<RouteCheck>,
    ) -> Attempt<Measurement> {
        self.retire_worker();
        let mut first = None;
        if turn.is_first {
            first = match self.time_one_process(job, check)? {
                Ok(measurement) => Some(only_sample(&measurement)?),
                Err(why) => return Ok(Err(why)),
            };
        }
        let mut tally = Tally::new(turn.quota, turn.limit);
        loop {
            let mut measurement = match self.time_one_process(job, None)? {
                Ok(measurement) => measurement,
                Err(why) => return Ok(Err(why)),
            };
            if !tally.wants_more(only_sample(&measurement)?) {
                tally.record(first, &mut measurement);
                return Ok(Ok(measurement));
            }
        }
    }

    fn time_one_process(
        &mut self,
        job: &Arc<Job>,
        check: Option<RouteCheck>,
    ) -> Attempt<Measurement> {
        let cache = job.is_cold.then(|| TempDir::with_prefix("clsweep-")).transpose();
        let cache = cache.context("cannot make an empty folder for the driver's cache")?;
        let task = self.task(job, Action::Time { turn: Turn::whole(Quota::Exactly(1)), check });
        let mut worker = self.spawn(job, cache.as_ref())?;
        let answer = worker.ask(&task, self.timeout, &mut self.workers_cpu)?;
        measurement(answer.map_err(|failure| failure.why))
    }

    fn task(&self, job: &Arc<Job>, action: Action) -> Task {
        let spare_memory = Bytes(self.free_memory.0.saturating_sub(job.host_memory.0));
        Task { job: job.clone(), action, spare_memory }
    }

    fn spawn(&self, job: &Job, cache: Option<&TempDir>) -> Result<Worker> {
        let oclgrind = OclgrindLog::of(job).context("cannot make a file for Oclgrind's log")?;
        let child = Child::spawn(&self.drivers, |command| {
            allocator::configure(command, job.host_allocator, job.shares.len());
            if let Some(folder) = cache {
                command.envs(CACHE_VARIABLES.map(|name| (name, folder.path())));
            }
            if let Some(log) = &oclgrind {
                log.show_to(command);
            }
        })?;
        Ok(Worker {
            child,
            devices: job.shares.iter().map(|share| share.device.label.clone()).collect(),
            host_allocator: job.host_allocator,
            oclgrind,
            has_run_custom_kernel: false,
            cpu: Nanos(0),
        })
    }
}

impl Worker {
    fn serves(&self, job: &Job) -> bool {
        let devices = job.shares.iter().map(|share| &share.device.label);
        self.host_allocator == job.host_allocator && devices.eq(&self.devices)
    }

    /// Adds the CPU time that the task took to `all_cpu`.
    fn ask(
        &mut self,
        task: &Task,
        timeout: Duration,
        all_cpu: &mut Nanos,
    ) -> Result<Result<Answer, Failure>> {
        self.has_run_custom_kernel |= task.job.screening.is_some() && task.action.launches();
        // A step may begin just before a heartbeat is due, and must still get the whole timeout.
        let heartbeat = timeout / 10;
        let request = Request::Execute { task: Box::new(task.clone()), heartbeat };
        let answer = match self.child.ask(&request, timeout + heartbeat) {
            Ok(Reply::Executed { answer, cpu_ns }) => {
                all_cpu.0 += cpu_ns.0.saturating_sub(self.cpu.0);
                self.cpu = cpu_ns;
                answer
            }
            Ok(_) => bail!(WRONG_ANSWER),
            Err(Silence::Interrupted) => bail!(Interrupted),
            Err(silence) => return Ok(Err(silence.explain(timeout).into())),
        };
        match self.oclgrind.as_ref().and_then(OclgrindLog::complaint) {
            Some(complaint) => Ok(Err(Status::Wrong.because(complaint).into())),
            None => Ok(answer),
        }
    }
}

fn measurement(answer: Result<Answer, Unmeasured>) -> Attempt<Measurement> {
    match answer {
        Ok(Answer::Measured(measurement)) => Ok(Ok(*measurement)),
        Ok(_) => bail!(WRONG_ANSWER),
        Err(why) => Ok(Err(why)),
    }
}

fn only_sample(measurement: &Measurement) -> Result<Sample> {
    measurement.first.get(0).context("the worker took no sample")
}
