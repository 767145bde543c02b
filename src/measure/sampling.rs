//! The samples of one turn, once everything is set up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Result;
use super::pipeline::Pipeline;
use super::sampler::Sampler;
use super::session::Session;
use super::settling::{Settling, are_alike, expected_faults};
use super::stopping::Tally;
use super::stopwatch::Stopwatch;
use super::turn::{Events, Limit, Turn};
use crate::job::Job;
use crate::model::cell::{HostAllocator, Scope};
use crate::model::sample::{Sample, Samples};
use crate::model::units::Nanos;
use crate::model::visit::Measurement;
use crate::opencl::Profiling;
use crate::os;
use crate::sensors::{Meter, Probes};

/// Events cost a few thousandths of a sample whose commands last this long on average.
const LONG_COMMAND: Nanos = Nanos(4_000_000);
/// In a call this long, what a rival left in the caches makes no difference.
const LONG_LAUNCH: Nanos = Nanos(2_000_000);
const LONG_JOB: Nanos = Nanos(20_000_000);

/// What the samples are taken for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Time(Turn),
    Sensors,
}

impl Aim {
    /// The set-up began at `start`, and is complete.
    fn tally(self, start: Instant, probes: Option<&Arc<Probes>>) -> Tally {
        match self {
            Self::Time(turn) => Tally::new(turn.quota, turn.limit_after(start.elapsed())),
            Self::Sensors => Tally::of_sensors(probes.map(Meter::start)),
        }
    }
}

pub struct Sampling<'a> {
    pub job: &'a Job,
    pub aim: Aim,
    pub sessions: Vec<&'a Session>,
    pub probes: Option<&'a Arc<Probes>>,
    /// The runners start with this.
    pub profiling: Profiling,
    /// Whether a program was built for this turn, so that its first launch may finish compiling.
    pub has_new_program: bool,
    /// The turn began to set up its arrays and buffers at this time.
    pub start: Instant,
    pub settling: Settling,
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
            Aim::Time(turn) => self.take_turn(sampler, turn, first)?,
            Aim::Sensors => self.read_sensors(sampler, first)?,
        }
        Ok(self.measurement)
    }

    fn take_turn(&mut self, sampler: &mut Sampler, turn: Turn, first: Sample) -> Result<()> {
        let limit = turn.limit_after(self.start.elapsed());
        if self.job.scope.allocates() && self.job.host_allocator != HostAllocator::System {
            let usual = turn.usual_page_faults.or_else(|| expected_faults(self.job));
            self.settling = Settling::new(usual, first.page_faults);
        }
        let is_first_steady = self.is_steady(&first, turn);
        let mut sample = if is_first_steady { first } else { self.settled_sample(sampler)? };
        let commands = sampler.profiled_commands() as u64;
        let mut timeline = sampler.timeline();
        let events_slow_it = commands == 0 || sample.total_ns.0 / commands < LONG_COMMAND.0;
        if self.profiling == Profiling::On && events_slow_it && turn.events == Events::Apart {
            self.sample_events(sampler, sample, Limit::of_event_samples(turn.quota))?;
            timeline = sampler.timeline();
            sampler.stop_profiling()?;
            // The first call on the other queue is slow too.
            if sample.total_ns < LONG_JOB {
                self.timed_sample(sampler)?;
            }
            sample = self.settled_sample(sampler)?;
        }
        let mut tally = Tally::new(turn.quota, limit);
        tally.backdate(&sample);
        while tally.wants_more(sample) {
            sample = self.settled_sample(sampler)?;
        }
        self.record(tally, (!is_first_steady).then_some(first));
        self.measurement.timeline = timeline;
        if self.job.screening.is_some() && turn.events == Events::Apart {
            self.measurement.launches = sampler.launches(self.sessions[0])?;
        }
        self.measurement.longest_launch_ns = sampler.longest_launch;
        Ok(())
    }

    /// Whether the turn's first call is as good as a later one. It must be long, and pay for no
    /// build, no buffer's first use and no page fault that the others are spared.
    fn is_steady(&self, first: &Sample, turn: Turn) -> bool {
        let is_long = match self.job.scope {
            scope if scope.allocates() => first.total_ns >= LONG_JOB,
            _ => self.measurement.inherited_buffers && first.total_ns >= LONG_LAUNCH,
        };
        let has_usual_faults =
            turn.usual_page_faults.is_some_and(|usual| are_alike(first.page_faults, usual, 2));
        is_long && has_usual_faults && !self.has_new_program
    }

    fn sample_events(&mut self, sampler: &mut Sampler, first: Sample, limit: Limit) -> Result<()> {
        let start = Instant::now() - Duration::from_nanos(first.total_ns.0);
        let mut samples = vec![first];
        while !limit.is_reached(samples.len(), start.elapsed()) {
            samples.push(self.settled_sample(sampler)?);
        }
        let Samples { total_ns, event_ns, .. } = samples[..].into();
        self.measurement.event_samples = Samples { total_ns, event_ns, ..Samples::default() };
        Ok(())
    }

    pub fn run_pipeline(mut self, pipeline: &mut Pipeline) -> Result<Measurement> {
        let mut tally = None;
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
            // The tally starts only now, since filling the pipeline is part of its set-up.
            let new_tally = || self.aim.tally(self.start, self.probes);
            tally.get_or_insert_with(new_tally).wants_more(sample)
        };
        pipeline.run(wants_more, self.on_progress)?;
        self.record(tally.expect("a pipeline runs until its tally is full"), first);
        Ok(Measurement { frames, resident_bytes: os::resident_memory(), ..self.measurement })
    }

    fn settled_sample(&mut self, sampler: &mut Sampler) -> Result<Sample> {
        loop {
            let sample = self.timed_sample(sampler)?;
            if !self.settling.rejects(sample.page_faults) {
                return Ok(sample);
            }
        }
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
        let sample = sampler.sample()?;
        (self.on_progress)();
        Ok(sample)
    }

    /// The sensors see the restoring of data too, so that is read by itself and taken out.
    fn read_sensors(&mut self, sampler: &mut Sampler, first: Sample) -> Result<()> {
        self.measurement.resident_bytes = sampler.resident_memory()?;
        let mut tally = self.aim.tally(self.start, self.probes);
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
        self.record(tally, Some(first));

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

    fn record(&mut self, tally: Tally, first: Option<Sample>) {
        self.measurement.clock = self.probes.and_then(|probes| probes.clock());
        tally.record(first, &mut self.measurement);
    }
}
