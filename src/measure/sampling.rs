//! The samples of one visit, once everything is set up.

use std::sync::Arc;
use std::time::Instant;

use super::Result;
use super::pipeline::Pipeline;
use super::sampler::Sampler;
use super::session::Session;
use super::stopping::Tally;
use super::stopwatch::Stopwatch;
use crate::job::Job;
use crate::model::cell::Scope;
use crate::model::sample::{PhaseTimes, Sample};
use crate::model::units::Nanos;
use crate::model::visit::{Measurement, Quota};
use crate::os;
use crate::sensors::{Meter, Probes};

/// What the samples are taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Time(Quota),
    Sensors,
}

pub struct Sampling<'a> {
    pub job: &'a Job,
    pub aim: Aim,
    pub sessions: Vec<&'a Session>,
    pub probes: Option<&'a Arc<Probes>>,
    /// It starts with all that is known before sampling.
    pub measurement: Measurement,
    pub on_progress: &'a mut dyn FnMut(),
}

impl Sampling<'_> {
    /// `startup` has timed what came before. In `process` scope that counts, and the first call is all.
    pub fn run(mut self, sampler: &mut Sampler, startup: Stopwatch) -> Result<Measurement> {
        let first = self.timed_sample(sampler)?;
        match self.aim {
            _ if self.job.scope == Scope::Process => {
                self.measurement.first = [startup.finish().then(first)][..].into();
            }
            Aim::Time(quota) => {
                let mut tally = Tally::new(quota, None);
                while tally.wants_more(self.timed_sample(sampler)?) {}
                self.record(tally, first);
                if self.trusts_events() {
                    self.measurement.timeline = sampler.timeline();
                    self.measurement.longest_launch_ns = sampler.longest_launch;
                }
            }
            Aim::Sensors => self.read_sensors(sampler, first)?,
        }
        Ok(self.measurement)
    }

    pub fn run_pipeline(mut self, pipeline: &mut Pipeline) -> Result<Measurement> {
        let mut tally = self.tally();
        let mut first = None;
        let mut frames = Vec::new();
        let wants_more = |sample, frame| {
            if first.is_none() {
                first = Some(sample);
                return true;
            }
            if self.aim != Aim::Sensors {
                frames.push(frame);
            }
            tally.wants_more(sample)
        };
        pipeline.run(wants_more, self.on_progress)?;
        self.record(tally, first.unwrap_or_default());
        Ok(Measurement { frames, resident_bytes: os::resident_memory(), ..self.measurement })
    }

    fn timed_sample(&mut self, sampler: &mut Sampler) -> Result<Sample> {
        sampler.restore()?;
        if self.job.is_cold {
            for session in &self.sessions {
                if let Some(eviction) = session.eviction.borrow_mut().as_mut() {
                    eviction.run()?;
                }
            }
        }
        let mut sample = sampler.sample()?;
        (self.on_progress)();
        if !self.trusts_events() {
            sample.event_ns = PhaseTimes::default();
        }
        Ok(sample)
    }

    /// The sensors see the restoring of data too, so that is read by itself and taken out.
    fn read_sensors(&mut self, sampler: &mut Sampler, first: Sample) -> Result<()> {
        self.measurement.resident_bytes = sampler.resident_memory()?;
        let mut tally = self.tally();
        let start = Instant::now();
        let mut in_job = Nanos(0);
        loop {
            let sample = sampler.bare_sample()?;
            (self.on_progress)();
            in_job = in_job + sample.total_ns;
            if !tally.wants_more(sample) {
                break;
            }
        }
        let share_of_job = in_job.as_f64() / Nanos::from(start.elapsed()).as_f64();
        self.record(tally, first);

        if sampler.needs_restoring()
            && let Some(probes) = self.probes
            && let Some(energy) = &mut self.measurement.energy
        {
            let mut meter = Meter::start(probes);
            sampler.restore_while(|| {
                (self.on_progress)();
                meter.wants_more()
            })?;
            energy.remove(&meter.finish(), share_of_job);
        }
        Ok(())
    }

    /// A fresh process has not checked its event timer.
    fn trusts_events(&self) -> bool {
        self.measurement.false_events.is_none() && self.job.scope != Scope::Process
    }

    fn tally(&self) -> Tally {
        match self.aim {
            Aim::Time(quota) => Tally::new(quota, None),
            Aim::Sensors => Tally::new(Quota::Exactly(1), self.probes.map(Meter::start)),
        }
    }

    fn record(&mut self, tally: Tally, first: Sample) {
        self.measurement.clock = self.probes.and_then(|probes| probes.clock());
        tally.record(first, &mut self.measurement);
    }
}
