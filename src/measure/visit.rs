//! The course of a visit once everything is set up: the first call, the samples, the check.

use std::sync::Arc;

use super::inputs::Inputs;
use super::part::Result;
use super::pipeline::Pipeline;
use super::sampler::Sampler;
use super::session::Session;
use super::stopping::Tally;
use super::stopwatch::Stopwatch;
use super::{Aim, Order};
use crate::model::cell::{Cache, Scope};
use crate::model::sample::{PhaseTimes, Sample};
use crate::model::visit::{Measurement, Quota};
use crate::os;
use crate::sensors::{Meter, Probes};
use crate::workload::Job;

pub struct Visit<'a> {
    pub order: &'a Order,
    /// Any of its parts.
    pub job: &'a Job,
    pub baseline: Option<&'a Job>,
    pub sessions: Vec<&'a Session>,
    pub probes: Option<&'a Arc<Probes>>,
    /// With all that is known before sampling.
    pub measurement: Measurement,
    pub on_progress: &'a mut dyn FnMut(),
}

impl Visit<'_> {
    /// `startup` has timed what came before, which counts in `process` scope.
    pub fn sample(
        mut self,
        sampler: &mut Sampler,
        inputs: &mut Inputs,
        startup: Stopwatch,
    ) -> Result<Measurement> {
        self.measurement.work = sampler.work();
        let first = self.take(sampler, Sampler::sample)?;
        if self.order.cell.series.scope == Scope::Process {
            self.measurement.first = [startup.finish().then(first)][..].into();
        } else if self.order.aim == Aim::Energy {
            self.measurement.resident_bytes = sampler.resident_memory()?;
            let mut tally = self.tally();
            while tally.wants_more(self.take(sampler, Sampler::bare_sample)?) {}
            self.record(tally, first);
        } else {
            let mut tally = self.tally();
            while tally.wants_more(self.take(sampler, Sampler::sample)?) {}
            self.record(tally, first);
            self.measurement.timeline =
                if self.trusts_events() { sampler.timeline() } else { Vec::new() };
        }
        if self.order.verify {
            let mut data = inputs.verified(self.job)?;
            if let Some(baseline) = self.baseline {
                inputs.add_baseline(self.sessions[0], self.order, baseline, &mut data)?;
                (self.on_progress)();
            }
            sampler.verify(data)?;
        }
        Ok(self.measurement)
    }

    pub fn run_pipeline(
        mut self,
        mut pipeline: Pipeline,
        inputs: &mut Inputs,
    ) -> Result<Measurement> {
        let (mut first, mut frames, mut tally) = (None, Vec::new(), self.tally());
        let wants_more = |sample, frame| {
            if first.is_none() {
                first = Some(sample);
                return true;
            }
            frames.extend((self.order.aim == Aim::Time).then_some(frame));
            tally.wants_more(sample)
        };
        pipeline.run(wants_more, self.on_progress)?;
        self.record(tally, first.unwrap_or_default());
        let work = pipeline.work();
        let measurement =
            Measurement { frames, work, resident_bytes: os::resident_memory(), ..self.measurement };
        if self.order.verify {
            pipeline.verify(&inputs.verified(self.job)?)?;
        }
        pipeline.tear_down().map(|()| measurement)
    }

    /// A fresh process has not checked its event timer.
    fn trusts_events(&self) -> bool {
        self.measurement.false_events.is_none() && self.order.cell.series.scope != Scope::Process
    }

    fn take<'s>(
        &mut self,
        sampler: &mut Sampler<'s>,
        how: fn(&mut Sampler<'s>) -> Result<Sample>,
    ) -> Result<Sample> {
        if self.order.cell.series.cache == Some(Cache::Cold) {
            self.sessions
                .iter()
                .flat_map(|session| &session.eviction)
                .try_for_each(|eviction| eviction.run())?;
        }
        let sample = how(sampler)?;
        (self.on_progress)();
        Ok(if self.trusts_events() {
            sample
        } else {
            Sample { event_ns: PhaseTimes::default(), ..sample }
        })
    }

    fn tally(&self) -> Tally {
        match self.order.aim == Aim::Energy {
            true => Tally::new(Quota::Exactly(1), self.probes.map(Meter::start)),
            false => Tally::new(self.order.quota, None),
        }
    }

    fn record(&mut self, tally: Tally, first: Sample) {
        self.measurement.clock = self.probes.and_then(|probes| probes.clock());
        tally.record(first, &mut self.measurement);
    }
}
