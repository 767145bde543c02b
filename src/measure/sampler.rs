//! Which steps make up a sample in each scope, and which run once around the samples.

use super::steps::Steps;
use super::stopwatch::Stopwatch;
use crate::model::cell::{Scope, Series};
use crate::model::sample::Sample;
use crate::model::visit::{Status, Unmeasured};
use crate::opencl::Result;
use crate::workload::{self, Job, Pattern};

pub struct Sampler<'a> {
    steps: Steps<'a>,
    job: &'a Job,
    series: &'a Series,
    inputs: Vec<Pattern>,
}

impl<'a> Sampler<'a> {
    pub fn set_up(steps: Steps<'a>, job: &'a Job, series: &'a Series) -> Result<Self> {
        let mut sampler = Self { steps, job, series, inputs: fresh_inputs(job) };
        let untimed = &mut sampler.stopwatch();
        if series.scope != Scope::Full {
            sampler.steps.allocate(untimed)?;
        }
        if series.scope == Scope::Kernel {
            sampler.steps.fill(untimed, &sampler.inputs)?;
            sampler.steps.upload(untimed)?;
        }
        Ok(sampler)
    }

    pub fn sample(&mut self) -> Result<Sample> {
        let mut watch = self.stopwatch();
        match self.series.scope {
            Scope::Kernel => self.steps.run_kernel(&mut watch)?,
            _ => self.whole_route(&mut watch, workload::consume)?,
        }
        Ok(watch.finish())
    }

    /// Takes the whole route once more, untimed, and checks every element. The inputs are new, so
    /// nothing left in memory from an earlier sample can pass.
    pub fn verify(&mut self) -> std::result::Result<(), Unmeasured> {
        self.inputs = fresh_inputs(self.job);
        let (job, inputs) = (self.job, self.inputs.clone());
        let mut verdict = Ok(());
        self.whole_route(&mut self.stopwatch(), |output| {
            verdict = job.reference.verify(&inputs, output);
        })?;
        verdict.map_err(|mismatch| Status::Wrong.because(mismatch))
    }

    pub fn tear_down(mut self) -> Result<()> {
        self.steps.release(&mut self.stopwatch())
    }

    fn whole_route(&mut self, watch: &mut Stopwatch, consume: impl FnMut(&[f32])) -> Result<()> {
        let owns_buffers = self.series.scope == Scope::Full;
        if owns_buffers {
            self.steps.allocate(watch)?;
        }
        self.steps.fill(watch, &self.inputs)?;
        self.steps.upload(watch)?;
        self.steps.run_kernel(watch)?;
        self.steps.download_and_consume(watch, consume)?;
        if owns_buffers {
            self.steps.release(watch)?;
        }
        Ok(())
    }

    fn stopwatch(&self) -> Stopwatch {
        // Each buffer has at most a map and an unmap each way, but for the staged route.
        Stopwatch::new(self.series.scope, self.series.passes as usize + 4 * self.job.buffers.len())
    }
}

fn fresh_inputs(job: &Job) -> Vec<Pattern> {
    job.buffers.iter().map(|_| Pattern::new(fastrand::u64(..))).collect()
}
