//! What a worker keeps between its visits, and how it sets one up.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::lane::Lane;
use super::part::{DevicePart, HostPart, Part, Result};
use super::pipeline::Pipeline;
use super::sampler::Sampler;
use super::session::Session;
use super::stopwatch::Stopwatch;
use super::visit::Visit;
use super::{Aim, Order, baseline, calibration, support_source};
use crate::model::cell::{Cell, Scope, Wait};
use crate::model::device::{Class, Device};
use crate::model::sample::{Phase, PhaseTimes};
use crate::model::units::Bytes;
use crate::model::visit::{Measurement, Setup, Status};
use crate::opencl::HostArray;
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
    arrays: Vec<HostArray>,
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
        let jobs =
            workload::jobs(&order.cell, order.own.as_ref(), &order.device, &order.strategy, steps)
                .map_err(|why| Status::Skipped.because(why))?;
        self.make_room(order);
        for (session, jobs) in self.sessions.iter_mut().zip(&jobs) {
            session
                .iter_mut()
                .try_for_each(|session| session.prepare(order, jobs, &mut startup))?;
        }
        let baseline = baseline::job(order)?;
        if let (Some(_), true, Some(session)) = (&order.own, order.verify, &mut self.sessions[0]) {
            let sources = baseline.iter().flat_map(Job::launches).map(|launch| &launch.source);
            sources.chain([&support_source()]).try_for_each(|source| session.build(source, ""))?;
            if order.aim == Aim::Build {
                return jobs[0]
                    .iter()
                    .chain(&baseline)
                    .try_for_each(|job| session.kernels(order, job).map(drop))
                    .map(|()| Measurement::default());
            }
        }
        on_progress();

        let copies = series.frames() as usize;
        let wanted = copies * jobs.iter().flatten().map(|job| job.buffers.len()).sum::<usize>();
        self.arrays.resize_with(self.arrays.len().max(wanted), HostArray::default);
        let mut spare = self.arrays.iter_mut();
        let mut arrays_for = |job: &Job, is_host: bool| -> Result<Vec<&mut [f32]>> {
            let buffers =
                job.buffers.iter().filter(|_| is_host || order.strategy.has_host_arrays());
            Ok(buffers
                .zip(&mut spare)
                .map(|(buffer, array)| {
                    array.reserve(buffer.size, series.alignment.unwrap_or(Bytes::PAGE))
                })
                .try_collect()?)
        };
        let (job, sessions) = (&jobs[0][0], || self.sessions.iter().flatten());
        let false_events = sessions().find_map(|session| session.false_events.clone());
        let measurement = Measurement {
            setup: setup(self.sessions.iter().zip(&jobs)),
            form: job
                .launches()
                .first()
                .map(|launch| launch.source.options.clone())
                .unwrap_or_default(),
            false_events,
            ..Measurement::default()
        };
        let mut visit = Visit {
            order,
            job,
            baseline: baseline.as_ref(),
            sessions: sessions().collect(),
            probes: self.probes.as_ref(),
            measurement,
            on_progress,
        };

        if let (1.., Some(session)) = (series.stages, &self.sessions[0]) {
            let frame = |_| {
                DevicePart::new(session, &session.queues[0], order, job, arrays_for(job, false)?)
            };
            let frames: Vec<_> = (0..copies).map(frame).try_collect()?;
            visit.measurement.work = frames[0].work();
            allocator::forget_history(series.host_allocator);
            return visit.run_pipeline(Pipeline::set_up(
                frames,
                &session.queues,
                job,
                &order.strategy,
            )?);
        }

        let mut lanes = Vec::new();
        for (session, jobs) in self.sessions.iter().zip(&jobs) {
            let mut parts: Vec<Box<dyn Part>> = Vec::new();
            for (job, queue) in jobs.iter().zip((0..series.cut.queues as usize).cycle()) {
                let arrays = arrays_for(job, session.is_none())?;
                parts.push(match session {
                    None => Box::new(HostPart { job, arrays, passes: series.passes }),
                    Some(session) => {
                        startup.enter(Phase::Build);
                        Box::new(DevicePart::new(
                            session,
                            &session.queues[queue],
                            order,
                            job,
                            arrays,
                        )?)
                    }
                });
                startup.pause();
            }
            lanes.push(Lane { parts, cut: &series.cut, host_times: PhaseTimes::default() });
        }
        visit.measurement.work =
            lanes.iter().flat_map(|lane| &lane.parts).map(|part| part.work()).sum();
        allocator::forget_history(series.host_allocator);
        visit.sample(Sampler::set_up(lanes, self.threads.as_ref(), job, order)?, startup)
    }

    /// Frees what earlier visits left, if the host cannot spare it.
    fn make_room(&mut self, order: &Order) {
        let evictions =
            self.sessions.iter().zip(order.device.workers()).filter_map(|(session, device)| {
                session.as_ref()?.eviction.as_ref().map(|_| device.eviction_size())
            });
        let kept: Bytes = self.arrays.iter().map(HostArray::size).chain(evictions).sum();
        // A pipeline and an energy pass have their memory as a figure.
        if kept > order.spare_memory || order.cell.series.stages > 0 || order.aim == Aim::Energy {
            self.arrays.clear();
            self.sessions.iter_mut().flatten().for_each(|session| session.eviction = None);
        }
    }
}

fn setup<'a>(devices: impl Iterator<Item = (&'a Option<Session>, &'a Vec<Job>)>) -> Setup {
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
