//! One device's share of a job, which one host thread drives.

use std::time::Instant;

use itertools::iproduct;

use super::Result;
use super::runner::{Data, Runner, Step};
use crate::job::Job;
use crate::model::cell::Enqueue;
use crate::model::sample::{Phase, PhaseTimes, Span};

pub struct Lane<'a> {
    job: &'a Job,
    /// There is one runner for each part, and they take the queues by turns.
    pub runners: Vec<Box<dyn Runner + 'a>>,
    /// In a job in parts, the host's own steps took this long.
    pub host_times: PhaseTimes,
}

impl<'a> Lane<'a> {
    pub fn new(job: &'a Job, runners: Vec<Box<dyn Runner + 'a>>) -> Self {
        Self { job, runners, host_times: PhaseTimes::default() }
    }

    pub fn take(&mut self, steps: &[Step], data: &Data) -> Result<()> {
        if self.job.is_whole() {
            return steps.iter().try_for_each(|&step| self.runners[0].take(step, data));
        }
        for together in steps.chunk_by(|a, b| a.can_overlap() && b.can_overlap()) {
            let phase = together[0].phase();
            if Phase::WITH_COMMANDS.contains(&phase) {
                self.overlap(together, data)?;
                continue;
            }
            let start = Instant::now();
            for runner in &mut self.runners {
                runner.take(together[0], data)?;
            }
            self.host_times.charge(phase, start.elapsed().into());
        }
        Ok(())
    }

    /// Enqueues the steps of every part, and waits only once they are all under way.
    fn overlap(&mut self, steps: &[Step], data: &Data) -> Result<()> {
        let parts = 0..self.runners.len();
        let order: Vec<(usize, &Step)> = match self.job.enqueue {
            Enqueue::ByPhase => iproduct!(steps, parts).map(|(step, part)| (part, step)).collect(),
            Enqueue::Interleaved => iproduct!(parts, steps).collect(),
        };
        for (part, &step) in order {
            self.runners[part].take(step, data)?;
            self.runners[part].flush()?;
        }
        let mut last_on_each_queue = self.runners.iter().rev().take(self.job.queues as usize);
        last_on_each_queue.try_for_each(|runner| runner.wait())
    }

    /// Reads and releases the events, whose commands must be complete. One without times spoils all.
    pub fn drain_spans(&mut self) -> Option<Vec<Span>> {
        let queues = (0..self.job.queues as usize).cycle();
        let mut spans = Vec::new();
        for (runner, queue) in self.runners.iter_mut().zip(queues) {
            for (phase, event) in runner.drain_events() {
                spans.push(event.times().map(|(start_ns, end_ns)| Span {
                    queue,
                    phase,
                    start_ns,
                    end_ns,
                }));
            }
        }
        spans.into_iter().collect()
    }
}
