//! What a worker keeps between its visits, and how it sets one up.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::arrays::Arrays;
use super::inputs::{self, Inputs};
use super::lane::Lane;
use super::part::{DevicePart, Result};
use super::pipeline::Pipeline;
use super::sampler::{Legacy, Sampler};
use super::session::Session;
use super::stopwatch::Stopwatch;
use super::visit::Visit;
use super::{Aim, Order, calibration, support_source};
use crate::model::cell::{Cell, Scope, Wait};
use crate::model::device::{Class, Device};
use crate::model::units::Bytes;
use crate::model::visit::{Measurement, Setup, Status};
use crate::os::allocator;
use crate::sensors::{self, Probes};
use crate::workload::{self, Job};

/// It serves one device, or one split.
#[derive(Default)]
pub struct Bench {
    /// For each device that does the work; `None` for the host.
    sessions: Vec<Option<Session>>,
    /// For a split, one for each device.
    threads: Option<ThreadPool>,
    arrays: Arrays,
    /// What the last visit left, and for which cell.
    legacy: Option<(Cell, Legacy, Inputs)>,
    /// A split has none.
    probes: Option<Arc<Probes>>,
    /// Once it has been measured, which may have given none.
    idle_watts: Option<Option<f64>>,
    /// So that the cells that differ in their way to wait run the very same kernel.
    calibrated: HashMap<Cell, u32>,
}

impl Bench {
    /// Calls `on_progress` between samples, builds and checks, never during one. In `process` scope
    /// it takes only the first call, with all that came before it.
    pub fn visit(&mut self, order: &Order, on_progress: &mut dyn FnMut()) -> Result<Measurement> {
        let mut startup = Stopwatch::new(Scope::Process);
        if self.sessions.is_empty() {
            self.open(order, &mut startup)?;
            on_progress();
        }
        if let (true, None, Some(probes)) =
            (order.aim == Aim::Energy, self.idle_watts, &self.probes)
        {
            self.idle_watts = Some(sensors::idle_watts(probes, on_progress));
        }
        let steps = self.calibrate(order, on_progress)?;
        let mut measurement = self.measure(order, steps, startup, on_progress)?;
        measurement
            .energy
            .iter_mut()
            .for_each(|energy| energy.idle_watts = self.idle_watts.flatten());
        Ok(measurement)
    }

    /// The steps that give the kernel its duration, if it has one.
    fn calibrate(&mut self, order: &Order, on_progress: &mut dyn FnMut()) -> Result<u32> {
        let Some(duration) = workload::duration(&order.cell.series) else { return Ok(0) };
        let mut key = order.cell.clone();
        key.series.wait = Wait::Finish;
        if !self.calibrated.contains_key(&key) {
            let measure = |order: &Order, steps| {
                self.measure(order, steps, Stopwatch::new(Scope::Process), on_progress)
            };
            let steps = calibration::steps_for(duration, order, measure)?;
            self.calibrated.insert(key.clone(), steps);
        }
        Ok(self.calibrated[&key])
    }

    fn open(&mut self, order: &Order, startup: &mut Stopwatch) -> Result<()> {
        let open = |device: &Device| {
            (device.class != Class::Host).then(|| Session::open(device, startup)).transpose()
        };
        self.sessions = order.device.workers().iter().map(open).try_collect()?;
        if self.sessions.len() > 1 {
            let threads = ThreadPoolBuilder::new().num_threads(self.sessions.len()).build();
            self.threads = Some(threads.map_err(|error| Status::Error.because(error.to_string()))?);
        }
        // These would warm the compiler and the device.
        if order.cell.series.scope != Scope::Process {
            self.sessions.iter_mut().flatten().try_for_each(Session::check_event_timer)?;
            if let ([session], device) = (&self.sessions[..], &order.device) {
                let address = session.as_ref().and_then(|session| session.address);
                self.probes = Some(Probes::find(device.class, &device.vendor, address).into());
            }
        }
        Ok(())
    }

    fn measure(
        &mut self,
        order: &Order,
        steps: u32,
        mut startup: Stopwatch,
        on_progress: &mut dyn FnMut(),
    ) -> Result<Measurement> {
        let series = &order.cell.series;
        let (legacy, mut inputs) = self
            .legacy
            .take()
            .filter(|(heir, ..)| *heir == order.cell)
            .map_or_else(Default::default, |(_, legacy, inputs)| (Some(legacy), inputs));
        let jobs =
            workload::jobs(&order.cell, order.own.as_ref(), &order.device, &order.strategy, steps)
                .map_err(|why| Status::Skipped.because(why))?;
        let (job, baseline) = (&jobs[0][0], inputs::baseline(order)?);
        self.make_room(order);
        self.build(order, &jobs, baseline.as_ref(), &mut startup)?;
        if order.aim == Aim::Build {
            return Ok(Measurement::default());
        }
        on_progress();

        let visit = Visit {
            order,
            job,
            baseline: baseline.as_ref(),
            sessions: self.sessions.iter().flatten().collect(),
            probes: self.probes.as_ref(),
            measurement: Measurement {
                inherited_buffers: legacy.is_some(),
                ..known_in_advance(&self.sessions, &jobs)
            },
            on_progress,
        };
        let mut arrays = self.arrays.lend(order, &jobs)?;
        if let (1.., Some(session)) = (series.stages, &self.sessions[0]) {
            let frame = |arrays| DevicePart::new(session, &session.queues[0], order, job, arrays);
            let frames = arrays.remove(0).into_iter().map(frame).try_collect()?;
            allocator::forget_history(series.host_allocator);
            let pipeline =
                Pipeline::set_up(frames, &session.queues, inputs.timed(job)?, &order.strategy)?;
            return visit.run_pipeline(pipeline, &mut inputs);
        }
        let lanes = izip!(&self.sessions, &jobs, arrays)
            .map(|(session, jobs, arrays)| {
                Lane::new(session.as_ref(), order, jobs, arrays, &mut startup)
            })
            .try_collect()?;
        allocator::forget_history(series.host_allocator);
        let mut sampler =
            Sampler::set_up(lanes, self.threads.as_ref(), inputs.timed(job)?, order, legacy)?;
        let measurement = visit.sample(&mut sampler, &mut inputs, startup)?;
        match &order.heir {
            Some(heir) => {
                self.legacy = Some((heir.clone(), sampler.bequeath(job, &heir.series), inputs))
            }
            None => sampler.tear_down()?,
        }
        Ok(measurement)
    }

    /// Builds every program of the visit, and sees that an own kernel takes its arguments.
    fn build(
        &mut self,
        order: &Order,
        jobs: &[Vec<Job>],
        baseline: Option<&Job>,
        startup: &mut Stopwatch,
    ) -> Result<()> {
        for (session, jobs) in self.sessions.iter_mut().zip(jobs) {
            session.iter_mut().try_for_each(|session| session.prepare(order, jobs, startup))?;
        }
        if let (Some(_), true, Some(session)) = (&order.own, order.verify, &mut self.sessions[0]) {
            let sources = baseline.into_iter().flat_map(Job::launches).map(|launch| &launch.source);
            sources.chain([&support_source()]).try_for_each(|source| session.build(source, ""))?;
            let mut tried = jobs[0].iter().chain(baseline).filter(|_| order.aim == Aim::Build);
            tried.try_for_each(|job| session.kernels(order, job).map(drop))?;
        }
        Ok(())
    }

    /// Frees what earlier visits left, if the host cannot spare it.
    fn make_room(&mut self, order: &Order) {
        let evictions =
            self.sessions.iter().zip(order.device.workers()).filter_map(|(session, device)| {
                session.as_ref()?.eviction.as_ref().map(|_| device.eviction_size())
            });
        let kept: Bytes = evictions.chain([self.arrays.size()]).sum();
        // A pipeline and an energy pass have their memory as a figure.
        if kept > order.spare_memory || order.cell.series.stages > 0 || order.aim == Aim::Energy {
            self.arrays = Arrays::default();
            for session in self.sessions.iter_mut().flatten() {
                (session.eviction, session.staging) = (None, None);
            }
        }
    }
}

fn known_in_advance(sessions: &[Option<Session>], jobs: &[Vec<Job>]) -> Measurement {
    let launch = jobs[0][0].launches().first();
    Measurement {
        setup: setup(sessions, jobs),
        form: launch.map(|launch| launch.source.options.clone()).unwrap_or_default(),
        false_events: sessions.iter().flatten().find_map(|session| session.false_events.clone()),
        ..Measurement::default()
    }
}

fn setup(sessions: &[Option<Session>], jobs: &[Vec<Job>]) -> Setup {
    let devices = sessions.iter().zip(jobs);
    let mut total = Setup::default();
    for (session, jobs) in devices.filter_map(|(session, jobs)| Some((session.as_ref()?, jobs))) {
        let sources = jobs.iter().flat_map(Job::launches).map(|launch| &launch.source).unique();
        let builds = sources.map(|source| session.program(source).build_time).chain(total.build_ns);
        total = Setup {
            platform_ns: total.platform_ns + session.setup.platform_ns,
            context_ns: total.context_ns + session.setup.context_ns,
            build_ns: builds.reduce(std::ops::Add::add),
        };
    }
    total
}
