//! The one clock that runs through a sample.

use std::time::Instant;

use crate::model::cell::Scope;
use crate::model::sample::{Phase, Sample};
use crate::os::{Usage, process};

/// Charges every moment to the phase last entered, so the phases add up to the total. It stands
/// still during phases outside the scope, and so do the counts of page faults and CPU time.
pub struct Stopwatch {
    scope: Scope,
    running: Option<Running>,
    sample: Sample,
}

struct Running {
    phase: Phase,
    since: Instant,
    usage_at_start: Usage,
}

impl Stopwatch {
    pub fn new(scope: Scope) -> Self {
        Self { scope, running: None, sample: Sample::default() }
    }

    pub fn enter(&mut self, phase: Phase) {
        if !self.scope.times(phase) {
            return self.pause();
        }
        let (usage_at_start, since) = match self.lap() {
            Some(lap) => lap,
            // The usage is read first, so that reading it is off the clock.
            None => (process::usage(), Instant::now()),
        };
        self.running = Some(Running { phase, since, usage_at_start });
    }

    pub fn finish(mut self) -> Sample {
        self.pause();
        Sample { total_ns: self.sample.wall_ns.sum(), ..self.sample }
    }

    pub fn pause(&mut self) {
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
