//! The course of one turn of a visit: setting the job up, sampling it, checking its route and tearing it down.

use std::time::Instant;

use itertools::Itertools;

use super::executor::{Executor, only_session};
use super::inputs::InputCache;
use super::lane::Lane;
use super::pipeline::Pipeline;
use super::runner::{Data, DeviceRunner, HostRunner, Runner};
use super::sampler::Sampler;
use super::sampling::{Aim, Sampling};
use super::screening::Screener;
use super::session::Session;
use super::settling::{MAPPED_BY_MALLOC, Settling};
use super::stopwatch::Stopwatch;
use super::storage::{Slot, Slots};
use super::support::Rewriter;
use super::turn::Events;
use super::{Result, RouteCheck};
use crate::job::{Job, Part};
use crate::model::cell::{HostAllocator, Scope};
use crate::model::device::Class;
use crate::model::sample::Phase;
use crate::model::units::Bytes;
use crate::model::visit::{Measurement, Setup};
use crate::opencl::{Pages, Profiling, Route};
use crate::os::allocator;

/// From this size on, staging saves about what its pinned memory takes to allocate.
const WORTH_STAGING: Bytes = Bytes(32 * Bytes::MIB);

/// One turn of a visit to a job.
#[derive(Clone, Copy)]
pub struct VisitPlan<'a> {
    pub job: &'a Job,
    pub aim: Aim,
    pub check: Option<&'a RouteCheck>,
    pub spare_memory: Bytes,
}

impl Executor {
    pub(super) fn visit(
        &mut self,
        visit: VisitPlan,
        mut startup: Stopwatch,
        on_progress: &mut dyn FnMut(),
    ) -> Result<Measurement> {
        let job = visit.job;
        self.make_room(visit);
        let programs_before = self.programs_built();
        for (session, share) in self.sessions.iter_mut().zip(&job.shares) {
            if let Some(session) = session {
                session.prepare(job, share, visit.is_staged(), &mut startup)?;
            }
        }
        on_progress();

        let start = Instant::now();
        let needs_reset = self.needs_heap_reset(visit);
        let reset_heap = || {
            if needs_reset {
                allocator::forget_history(job.host_allocator);
            }
        };
        let has_new_program = self.programs_built() > programs_before;
        let profiling = visit.profiling(&self.sessions);
        let loan = self.storage.lend(job, visit.pages())?;
        let data = Data::timed(self.inputs.timed(job.first_part())?);
        let sampling = Sampling {
            job,
            aim: visit.aim,
            sessions: self.sessions.iter().flatten().collect(),
            probes: self.probes.as_ref(),
            profiling,
            has_new_program,
            start,
            settling: Settling::default(),
            measurement: known_in_advance(&self.sessions, job, loan.has_buffers)?,
            on_progress,
        };
        let mut checks = Checks {
            visit,
            inputs: &mut self.inputs,
            screener: &mut self.screener,
            sessions: &self.sessions,
        };
        let measurement;
        let slots;
        if job.stages > 0 {
            let session = only_session(&self.sessions)?;
            let frame =
                |slots| device_runner(session, 0, profiling, visit, job.first_part(), slots);
            let frames = loan.slots.into_iter().map(frame).try_collect()?;
            reset_heap();
            let mut pipeline = Pipeline::set_up(frames, &session.queues, data, &job.strategy)?;
            measurement = sampling.run_pipeline(&mut pipeline)?;
            checks.run(on_progress, |data| pipeline.check(&data))?;
            slots = pipeline.tear_down()?;
        } else {
            let lanes = lanes(&self.sessions, profiling, visit, loan.slots, &mut startup)?;
            reset_heap();
            let mut sampler = Sampler::new(job, lanes, self.threads.as_ref(), data);
            sampler.set_up(loan.has_buffers, loan.has_inputs)?;
            measurement = sampling.run(&mut sampler, startup)?;
            checks.run(on_progress, |data| sampler.check(data))?;
            slots = sampler.tear_down()?;
        }
        self.storage.take_back(job, visit.pages(), slots, visit.check.is_some());
        Ok(measurement)
    }

    /// A reset costs the next calls their page faults. So rivals share the heap, unless what one has
    /// freed could spare another its fresh pages, or this is a cell's very first call.
    fn needs_heap_reset(&mut self, visit: VisitPlan) -> bool {
        let largest = visit.job.largest_buffer();
        let has_new_size = std::mem::replace(&mut self.largest_block, largest) != largest;
        let retains = visit.job.host_allocator == HostAllocator::Retain;
        // No sample allocates then, and keeping its memory is what the allocator was asked to do.
        if retains && !visit.job.scope.allocates() {
            return false;
        }
        let Aim::Time(turn) = visit.aim else { return true };
        (largest >= MAPPED_BY_MALLOC && !retains)
            || turn.usual_page_faults.is_none()
            || (turn.is_first && has_new_size)
    }

    fn programs_built(&self) -> usize {
        self.sessions.iter().flatten().map(Session::programs_built).sum()
    }

    /// Frees what earlier tasks left, if the visit has no use for it or the host cannot spare it.
    fn make_room(&mut self, visit: VisitPlan) {
        self.screener.keep_only(visit.check.and_then(|check| check.against.as_ref()));
        // A pipeline and a pass for the sensors have their memory as a figure.
        let reports_memory = visit.job.stages > 0 || visit.aim == Aim::Sensors;
        if reports_memory || !self.storage.has_buffers_for(visit.job, visit.pages()) {
            self.storage.release_buffers();
        }
        let sessions = self.sessions.iter_mut().flatten();
        let evictions =
            sessions.filter_map(|session| Some(session.eviction.get_mut().as_ref()?.size()));
        let idle: Bytes = evictions.chain([self.storage.idle_size()]).sum();
        if reports_memory || idle > visit.spare_memory {
            self.storage.free_idle_arrays();
            for session in self.sessions.iter_mut().flatten() {
                session.eviction.take();
                session.staging = None;
            }
        }
    }
}

impl VisitPlan<'_> {
    fn profiling(self, sessions: &[Option<Session>]) -> Profiling {
        let is_wanted = matches!(self.aim, Aim::Time(turn) if turn.events != Events::None);
        let mut sessions = sessions.iter().flatten().peekable();
        let is_possible =
            sessions.peek().is_some() && sessions.all(|session| session.times_events(self.job));
        if is_wanted && is_possible { Profiling::On } else { Profiling::Off }
    }

    /// Whether the host's arrays only carry the data to the device and back, so that no figure
    /// depends on how they do it.
    fn has_untimed_transfers(self) -> bool {
        self.job.scope == Scope::Kernel && !self.job.includes_host() && self.aim != Aim::Sensors
    }

    fn pages(self) -> Pages {
        if self.has_untimed_transfers() { Pages::Cheapest } else { Pages::Present }
    }

    /// Large untimed transfers are staged too, where that cannot move the buffers elsewhere.
    fn is_staged(self) -> bool {
        let job = self.job;
        let is_large = job.largest_buffer() >= WORTH_STAGING;
        let is_on_discrete_gpu = job.is_whole() && job.shares[0].device.class == Class::Discrete;
        let gains = self.has_untimed_transfers()
            && is_on_discrete_gpu
            && job.strategy.is_plain()
            && is_large
            && !job.first_part().has_images();
        gains || job.strategy.route == Route::Staged
    }
}

/// The checks of a job's route, which follow its samples.
struct Checks<'a> {
    visit: VisitPlan<'a>,
    inputs: &'a mut InputCache,
    screener: &'a mut Screener,
    sessions: &'a [Option<Session>],
}

impl Checks<'_> {
    fn run(
        &mut self,
        on_progress: &mut dyn FnMut(),
        mut take_route: impl FnMut(Data) -> Result<()>,
    ) -> Result<()> {
        let Some(RouteCheck { against }) = self.visit.check else { return Ok(()) };
        let job = self.visit.job;
        let part = job.first_part();
        let contents = part.resources.iter().flat_map(|resource| &resource.contents);
        for _ in 0..contents.map(|contents| contents.checks_needed()).max().unwrap_or(1) {
            let inputs = self.inputs.checked(part)?;
            let mut recording = None;
            if let Some(other) = against {
                recording =
                    Some(self.screener.recording(only_session(self.sessions)?, other, &inputs)?);
                self.screener.keep_only(Some(other));
            }
            on_progress();
            take_route(Data::checked(inputs, job.repeats(), recording))?;
        }
        Ok(())
    }
}

fn lanes<'a>(
    sessions: &'a [Option<Session>],
    profiling: Profiling,
    visit: VisitPlan<'a>,
    slots: Slots,
    startup: &mut Stopwatch,
) -> Result<Vec<Lane<'a>>> {
    let job = visit.job;
    let mut slots = slots.into_iter();
    let mut lanes = Vec::new();
    for (session, share) in sessions.iter().zip(&job.shares) {
        let mut runners: Vec<Box<dyn Runner>> = Vec::new();
        for (index, (part, slots)) in share.parts.iter().zip(&mut slots).enumerate() {
            let Some(session) = session else {
                runners.push(Box::new(HostRunner::new(job, part, slots)));
                continue;
            };
            startup.enter(Phase::Build);
            let mut runner =
                device_runner(session, index % job.queues as usize, profiling, visit, part, slots)?;
            startup.pause();
            let restores = job.scope == Scope::Kernel && part.is_restored();
            let poisons = visit.check.is_some() && part.formula.is_none();
            if restores || poisons {
                runner.set_rewriter(Rewriter::new(session)?);
            }
            runners.push(Box::new(runner));
        }
        lanes.push(Lane::new(job, runners));
    }
    Ok(lanes)
}

fn device_runner<'a>(
    session: &'a Session,
    queue: usize,
    profiling: Profiling,
    visit: VisitPlan<'a>,
    part: &'a Part,
    slots: Vec<Slot>,
) -> Result<DeviceRunner<'a>> {
    let staging = session.staging.as_ref().filter(|_| visit.is_staged());
    DeviceRunner::new(session, queue, profiling, staging, visit.job, part, slots)
}

fn known_in_advance(
    sessions: &[Option<Session>],
    job: &Job,
    inherited_buffers: bool,
) -> Result<Measurement> {
    let mut setup = Setup::default();
    for (session, share) in sessions.iter().zip(&job.shares) {
        let Some(session) = session else { continue };
        setup.platform_ns = setup.platform_ns + session.setup.platform_ns;
        setup.context_ns = setup.context_ns + session.setup.context_ns;
        let launches = share.parts.iter().flat_map(|part| part.launches());
        for source in launches.map(|launch| &launch.program).unique() {
            setup.build_ns =
                Some(setup.build_ns.unwrap_or_default() + session.program(source)?.build_time);
        }
    }
    let first_launch = job.first_part().launches().next();
    Ok(Measurement {
        inherited_buffers,
        work: job.work,
        setup,
        form: first_launch.map(|launch| launch.program.options.clone()).unwrap_or_default(),
        work_group: first_launch.and_then(|launch| launch.call.local.clone()).unwrap_or_default(),
        false_events: sessions.iter().flatten().find_map(|session| session.false_events.clone()),
        ..Measurement::default()
    })
}
