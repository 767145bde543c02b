//! The one clock that runs through a sample.

use std::time::Instant;

use crate::model::cell::Scope;
use crate::model::sample::{Phase, PhaseTimes, Sample};
use crate::model::units::Nanos;
use crate::opencl::Event;
use crate::os::{Usage, process};

/// Charges every moment to the phase last entered, so the phases add up to the total. It stands
/// still during phases outside the scope, and so do the counts of page faults and CPU time.
pub struct Stopwatch {
    scope: Scope,
    running: Option<Running>,
    sample: Sample,
    events: Vec<(Phase, Event)>,
}

struct Running {
    phase: Phase,
    since: Instant,
    usage_at_start: Usage,
}

impl Stopwatch {
    /// With room for `commands` events, so that keeping them costs the sample nothing.
    pub fn new(scope: Scope, commands: usize) -> Self {
        Self {
            scope,
            running: None,
            sample: Sample::default(),
            events: Vec::with_capacity(commands),
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        if !self.scope.times(phase) {
            return self.pause();
        }
        let (usage_at_start, since) = match self.lap() {
            Some(lap) => lap,
            // In this order, so that reading the usage is off the clock.
            None => (process::usage(), Instant::now()),
        };
        self.running = Some(Running { phase, since, usage_at_start });
    }

    /// Keeps the events of the current phase's commands.
    pub fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        if let Some(Running { phase, .. }) = self.running {
            self.events.extend(events.into_iter().map(|event| (phase, event)));
        }
    }

    /// Stops the clock, then reads and releases the events, whose commands must be complete.
    /// A driver may keep a buffer alive for as long as an event that used it.
    pub fn collect_events(&mut self) {
        self.pause();
        for (phase, event) in self.events.drain(..) {
            // A command without a time makes its phase's sum impossible, which `finish` drops.
            self.sample.event_ns.charge(phase, event.duration().unwrap_or(Nanos(u64::MAX)));
        }
    }

    pub fn finish(mut self) -> Sample {
        self.collect_events();
        let Sample { wall_ns, event_ns, .. } = self.sample;
        let is_possible = |phase, time: Nanos| {
            time.0 > 0 && wall_ns[phase].is_some_and(|wall| super::event_timer::fits_in(time, wall))
        };
        Sample {
            total_ns: wall_ns.sum(),
            event_ns: PhaseTimes::from_fn(|phase| {
                event_ns[phase].filter(|&time| is_possible(phase, time))
            }),
            ..self.sample
        }
    }

    fn pause(&mut self) {
        if let Some((before, _)) = self.lap() {
            let after = process::usage();
            self.sample.page_faults += after.page_faults.saturating_sub(before.page_faults);
            self.sample.cpu_ns.0 += after.cpu.0.saturating_sub(before.cpu.0);
        }
    }

    /// Ends the running phase, if there is one, at the instant that it returns.
    fn lap(&mut self) -> Option<(Usage, Instant)> {
        let running = self.running.take()?;
        let now = Instant::now();
        self.sample.wall_ns.charge(running.phase, (now - running.since).into());
        Some((running.usage_at_start, now))
    }
}
