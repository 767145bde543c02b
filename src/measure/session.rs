//! An open OpenCL device, and what its tasks share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::stopwatch::Stopwatch;
use super::support::Eviction;
use crate::job::{Compiled, Job, PinnedFile, ProgramSource, Share};
use crate::model::cell::Scope;
use crate::model::device::Device;
use crate::model::pci::PciAddress;
use crate::model::sample::Phase;
use crate::model::visit::Setup;
use crate::opencl::{self, Context, Profiling, Program, Queue, Result, Staging};

/// This is several heats' worth. Beyond it, programs come from the driver's cache again.
const MOST_PROGRAMS: usize = 256;

pub struct Session {
    pub device: Arc<Device>,
    pub address: Option<PciAddress>,
    /// These have no profiling.
    pub queues: Vec<Arc<Queue>>,
    pub profiled_queues: Vec<Arc<Queue>>,
    /// This says why the device's event times are false, if they are.
    pub false_events: Option<String>,
    pub setup: Setup,
    programs: RefCell<HashMap<ProgramSource, Rc<Program>>>,
    builds: Cell<usize>,
    /// Each build gets these options too.
    more_options: String,
    pub staging: Option<Staging>,
    pub eviction: RefCell<Option<Eviction>>,
}

impl Session {
    pub fn open(device: &Arc<Device>, watch: &mut Stopwatch) -> Result<Self> {
        watch.enter(Phase::Platform);
        let start = Instant::now();
        let located = opencl::locate(device)?;
        let platform_ns = start.elapsed().into();
        let address = located.pci_address();
        watch.enter(Phase::Context);
        let start = Instant::now();
        let queues = vec![Queue::new(&Context::new(located)?, Profiling::Off)?];
        let setup = Setup { platform_ns, context_ns: start.elapsed().into(), build_ns: None };
        watch.pause();
        Ok(Self {
            device: device.clone(),
            address,
            queues,
            profiled_queues: Vec::new(),
            false_events: None,
            setup,
            programs: RefCell::default(),
            builds: Cell::new(0),
            more_options: String::new(),
            staging: None,
            eviction: RefCell::default(),
        })
    }

    /// Makes whatever the job needs that outlives its visit.
    pub fn prepare(
        &mut self,
        job: &Job,
        share: &Share,
        is_staged: bool,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        watch.enter(Phase::Context);
        let first_queue = self.queues[0].clone();
        while self.queues.len() < job.queues.max(job.frames()) as usize {
            self.queues.push(Queue::new(&first_queue.context, Profiling::Off)?);
        }
        while self.times_events(job) && self.profiled_queues.len() < job.queues as usize {
            self.profiled_queues.push(Queue::new(&first_queue.context, Profiling::On)?);
        }
        watch.enter(Phase::Build);
        if job.is_cold && job.scope == Scope::Process {
            // A new option misses even a cache that the worker's environment does not move.
            self.more_options = format!(" -DCLSWEEP_{}", fastrand::u64(..));
        }
        for launch in share.parts.iter().flat_map(|part| part.launches()) {
            self.program(&launch.program)?;
        }
        watch.enter(Phase::Alloc);
        if is_staged && self.staging.is_none() {
            self.staging = Some(Staging::new(&first_queue)?);
        }
        watch.pause();
        if job.is_cold && job.scope == Scope::Kernel && self.eviction.get_mut().is_none() {
            *self.eviction.get_mut() = Some(Eviction::new(self)?);
        }
        Ok(())
    }

    /// A fresh process has not checked its event timer, and a pipeline has no use for it.
    pub fn times_events(&self, job: &Job) -> bool {
        self.false_events.is_none() && job.scope != Scope::Process && job.stages == 0
    }

    pub fn programs_built(&self) -> usize {
        self.builds.get()
    }

    pub fn program(&self, source: &ProgramSource) -> Result<Rc<Program>> {
        let mut programs = self.programs.borrow_mut();
        if let Some(program) = programs.get(source) {
            return Ok(program.clone());
        }
        let options = format!("{}{}", source.options, self.more_options);
        let context = &self.queues[0].context;
        let read = |file: &PinnedFile| file.read().map_err(opencl::Error::Build);
        let program = Rc::new(match &source.compiled {
            None => Program::build(context, &source.text, &options),
            Some(Compiled::SpirV(file)) => Program::of_spirv(context, &read(file)?, &options),
            // SAFETY: the binary is the user's code, and whatever it does ends with this process.
            Some(Compiled::Binary(file)) => unsafe {
                Program::of_binary(context, &read(file)?, &options)
            },
        }?);
        self.builds.update(|builds| builds + 1);
        if programs.len() == MOST_PROGRAMS {
            programs.clear();
        }
        programs.insert(source.clone(), program.clone());
        Ok(program)
    }
}
