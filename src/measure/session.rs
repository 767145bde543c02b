//! An open OpenCL device, and what its visits share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::eviction::Eviction;
use super::stopwatch::Stopwatch;
use super::{Order, event_timer};
use crate::model::cell::{Cache, Scope};
use crate::model::device::Device;
use crate::model::sample::Phase;
use crate::model::visit::{Setup, Status, Unmeasured};
use crate::opencl::{self, Context, Kernel, Program, Queue, Result, Staging};
use crate::sensors::PciAddress;
use crate::workload::{Job, Launch, Source};

pub struct Session {
    device: Device,
    pub address: Option<PciAddress>,
    pub queues: Vec<Arc<Queue>>,
    /// Why its event times are false, if they are.
    pub false_events: Option<String>,
    pub setup: Setup,
    programs: HashMap<Source, Program>,
    pub staging: Option<Staging>,
    pub eviction: Option<Eviction>,
}

impl Session {
    pub fn open(device: &Device, watch: &mut Stopwatch) -> Result<Self> {
        watch.enter(Phase::Platform);
        let start = Instant::now();
        let located = opencl::locate(device)?;
        let (platform_ns, address) = (start.elapsed().into(), located.pci_address());
        watch.enter(Phase::Context);
        let start = Instant::now();
        let queues = vec![Queue::new(&Context::new(located)?)?];
        let setup = Setup { platform_ns, context_ns: start.elapsed().into(), build_ns: None };
        watch.pause();
        Ok(Self {
            device: device.clone(),
            address,
            queues,
            false_events: None,
            setup,
            programs: HashMap::new(),
            staging: None,
            eviction: None,
        })
    }

    pub fn check_event_timer(&mut self) -> Result<()> {
        self.false_events = event_timer::find_fault(&self.queues[0])?;
        Ok(())
    }

    /// Makes whatever the visit needs that outlives it.
    pub fn prepare(&mut self, order: &Order, jobs: &[Job], watch: &mut Stopwatch) -> Result<()> {
        let (series, queue) = (&order.cell.series, self.queues[0].clone());
        watch.enter(Phase::Context);
        while self.queues.len() < series.cut.queues.max(series.frames()) as usize {
            self.queues.push(Queue::new(&queue.context)?);
        }
        watch.enter(Phase::Build);
        let is_cold = |scope| series.cache == Some(Cache::Cold) && series.scope == scope;
        // For a driver whose cache the worker's environment does not move.
        let nonce = if is_cold(Scope::Process) {
            format!(" -DCLSWEEP_{}", fastrand::u64(..))
        } else {
            String::new()
        };
        jobs.iter()
            .flat_map(Job::launches)
            .try_for_each(|launch| self.build(&launch.source, &nonce))?;
        watch.enter(Phase::Alloc);
        if order.is_staged() && self.staging.is_none() {
            self.staging = Some(Staging::new(&queue)?);
        }
        watch.pause();
        if is_cold(Scope::Kernel) && self.eviction.is_none() {
            self.eviction = Some(Eviction::new(&queue, &self.device)?);
        }
        Ok(())
    }

    pub fn build(&mut self, source: &Source, more_options: &str) -> Result<()> {
        if !self.programs.contains_key(source) {
            let whole = Source { options: source.options.clone() + more_options, ..source.clone() };
            self.programs.insert(source.clone(), Program::build(&self.queues[0].context, &whole)?);
        }
        Ok(())
    }

    /// One for each of the job's launches, whose programs must be built.
    pub fn kernels(
        &self,
        order: &Order,
        job: &Job,
    ) -> std::result::Result<Vec<Kernel>, Unmeasured> {
        let kernel = |launch: &Launch| {
            let kernel = self.program(&launch.source).kernel(&launch.entry)?;
            if let Some(own) = &order.own {
                own.check_signature(&launch.entry, &kernel.parameters()?)
                    .map_err(|mismatch| Status::Error.because(mismatch))?;
            }
            Ok(kernel)
        };
        job.launches().iter().map(kernel).collect()
    }

    pub fn program(&self, source: &Source) -> &Program {
        &self.programs[source]
    }
}
