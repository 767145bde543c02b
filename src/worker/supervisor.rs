//! Starts and replaces workers, and turns their deaths and silences into outcomes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::child::{Child, Silence};
use super::drivers::Drivers;
use super::{Reply, Request};
use crate::measure::{Order, Tally};
use crate::model::cell::{Cache, HostAllocator, Scope};
use crate::model::visit::Outcome;
use crate::os::allocator;

/// Where drivers keep compiled programs: PoCL, NVIDIA, Mesa, Intel (two), AMD, and their fallback.
const CACHE_VARIABLES: [&str; 7] = [
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "cl_cache_dir",
    "AMD_COMGR_CACHE_DIR",
    "XDG_CACHE_HOME",
];

/// Keeps at most one worker, so that no other device's driver runs beside a sample.
pub struct Supervisor {
    timeout: Duration,
    worker: Option<((String, HostAllocator), Child)>,
    drivers: Drivers,
}

impl Supervisor {
    pub fn new(drivers: Drivers, timeout: Duration) -> Self {
        Self { timeout, worker: None, drivers }
    }

    /// The next visit gets a fresh worker.
    pub fn retire_worker(&mut self) {
        self.worker = None;
    }

    /// `None` after Ctrl-C.
    pub fn visit(&mut self, order: Order) -> Result<Option<Outcome>> {
        if order.cell.series.scope == Scope::Process {
            return self.visit_in_fresh_processes(order);
        }
        let wanted = (order.device.label.clone(), order.cell.series.host_allocator);
        self.worker.take_if(|(serves, _)| *serves != wanted);
        let (serves, mut child) = match self.worker.take() {
            Some(worker) => worker,
            None => (wanted, self.spawn(&order, None)?),
        };
        let outcome = self.ask(&mut child, order)?;
        // A driver that has failed once may be in any state.
        if outcome.as_ref().is_some_and(|outcome| !outcome.has_failed()) {
            self.worker = Some((serves, child));
        }
        Ok(outcome)
    }

    /// The first process is the visit's first call: it verifies, and warms the driver's cache.
    fn visit_in_fresh_processes(&mut self, mut order: Order) -> Result<Option<Outcome>> {
        self.retire_worker();
        let (mut first, mut tally) = (None, Tally::new(order.quota, None));
        loop {
            let is_cold = order.cell.series.cache == Some(Cache::Cold);
            let cache = is_cold
                .then(|| TempDir::with_prefix("clsweep-"))
                .transpose()
                .context("cannot make an empty folder for the driver's cache")?;
            let mut measurement =
                match self.ask(&mut self.spawn(&order, cache.as_ref())?, order.clone())? {
                    Some(Outcome::Measured(measurement)) => measurement,
                    other => return Ok(other),
                };
            let sample = measurement.first.get(0).context("the worker took no sample")?;
            order.verify = false;
            match first {
                None => (first, tally) = (Some(sample), Tally::new(order.quota, None)),
                Some(_) if tally.wants_more(sample) => {}
                Some(first) => {
                    tally.record(first, &mut measurement);
                    return Ok(Some(Outcome::Measured(measurement)));
                }
            }
        }
    }

    fn spawn(&self, order: &Order, cache: Option<&TempDir>) -> Result<Child> {
        Child::spawn(&self.drivers, |command| {
            allocator::configure(
                command,
                order.cell.series.host_allocator,
                order.device.workers().len(),
            );
            command.envs(
                cache.iter().flat_map(|folder| CACHE_VARIABLES.map(|name| (name, folder.path()))),
            );
        })
    }

    fn ask(&self, child: &mut Child, order: Order) -> Result<Option<Outcome>> {
        // A step may begin just before a heartbeat is due, and must still get the whole timeout.
        let heartbeat = self.timeout / 10;
        match child
            .ask(&Request::Visit { order: Box::new(order), heartbeat }, self.timeout + heartbeat)
        {
            Ok(Reply::Visited(outcome)) => Ok(Some(outcome)),
            Ok(_) => bail!("the worker answered another question"),
            Err(Silence::Interrupted) => Ok(None),
            Err(silence) => Ok(Some(Outcome::Unmeasured(silence.explain(self.timeout)))),
        }
    }
}
