//! An open device, what its visits share, and the course of one visit.

use std::collections::HashMap;
use std::time::Instant;

use super::eviction::Eviction;
use super::sampler::Sampler;
use super::steps::Steps;
use super::{Order, event_timer, stopping};
use crate::model::cell::Cache;
use crate::model::device::Device;
use crate::model::sample::{PhaseTimes, Sample};
use crate::model::strategy::Route;
use crate::model::visit::{Measurement, Setup, Status, Unmeasured};
use crate::opencl::{self, Context, HostArray, Kernel, Staging};
use crate::os::allocator;
use crate::workload::{Command, Job, Program};

pub struct Session {
    context: Context,
    false_events: Option<String>,
    kernels: HashMap<Program, Kernel>,
    arrays: Vec<HostArray>,
    staging: Option<Staging>,
    eviction: Option<Eviction>,
}

impl Session {
    pub fn open(device: &Device) -> opencl::Result<Self> {
        let context = Context::open(device)?;
        Ok(Self {
            false_events: event_timer::find_fault(&context)?,
            context,
            kernels: HashMap::new(),
            arrays: Vec::new(),
            staging: None,
            eviction: None,
        })
    }

    /// Calls `on_progress` between samples, builds and checks, never during one.
    pub fn visit(
        &mut self,
        order: &Order,
        on_progress: &mut dyn FnMut(),
    ) -> Result<Measurement, Unmeasured> {
        let series = &order.cell.series;
        let job = Job::new(&order.cell, &order.device, &order.strategy)
            .map_err(|why| Status::Skipped.because(why))?;
        self.prepare(order, &job)?;
        on_progress();

        let kernel = program(&job).map(|program| &self.kernels[program]);
        let steps = Steps::new(
            &self.context,
            order,
            &job,
            kernel,
            self.staging.as_ref(),
            &mut self.arrays,
        )?;
        let eviction = self.eviction.as_ref().filter(|_| series.cache == Some(Cache::Cold));
        let work = steps.work();
        let mut take_sample = |sampler: &mut Sampler| -> opencl::Result<Sample> {
            eviction.map(|eviction| eviction.run(&self.context)).transpose()?;
            let mut sample = sampler.sample()?;
            if self.false_events.is_some() {
                sample.event_ns = PhaseTimes::default();
            }
            on_progress();
            Ok(sample)
        };

        allocator::forget_history(series.host_allocator);
        let mut sampler = Sampler::set_up(steps, &job, series)?;
        let first = take_sample(&mut sampler)?;
        let (mut samples, mut totals, start) = (Vec::new(), Vec::new(), Instant::now());
        let stop = loop {
            let sample = take_sample(&mut sampler)?;
            totals.push(sample.total_ns.as_f64());
            samples.push(sample);
            if let Some(stop) = stopping::should_stop(order.quota, &totals, start.elapsed()) {
                break stop;
            }
        };
        if order.verify {
            sampler.verify()?;
        }
        sampler.tear_down()?;

        Ok(Measurement {
            first: [first][..].into(),
            samples: samples[..].into(),
            stop,
            work,
            setup: Setup {
                platform_ns: self.context.platform_time,
                context_ns: self.context.creation_time,
                build_ns: kernel.map(|kernel| kernel.build_time),
            },
            form: program(&job).map(|program| program.options.clone()).unwrap_or_default(),
            false_events: self.false_events.clone(),
        })
    }

    /// Makes whatever the visit needs that outlives it.
    fn prepare(&mut self, order: &Order, job: &Job) -> opencl::Result<()> {
        let kept = self
            .arrays
            .iter()
            .map(HostArray::size)
            .chain(self.eviction.iter().map(|_| order.device.eviction_size()));
        if kept.map(|size| size.0).sum::<u64>() > order.spare_memory.0 {
            (self.arrays, self.eviction) = (Vec::new(), None);
        }
        if let Some(program) = program(job).filter(|program| !self.kernels.contains_key(program)) {
            self.kernels.insert(program.clone(), self.context.build(program)?);
        }
        if order.strategy.route == Route::Staged && self.staging.is_none() {
            self.staging = Some(Staging::new(&self.context)?);
        }
        if order.cell.series.cache == Some(Cache::Cold) && self.eviction.is_none() {
            self.eviction = Some(Eviction::new(&self.context, &order.device)?);
        }
        self.arrays.resize_with(job.buffers.len(), HostArray::default);
        Ok(())
    }
}

fn program(job: &Job) -> Option<&Program> {
    match &job.command {
        Command::Launch(launch) => Some(&launch.program),
        Command::DriverCopy => None,
    }
}
