//! The parts that one device has of a job, which one host thread drives.

use std::time::Instant;

use itertools::{iproduct, izip};

use super::Order;
use super::part::{Data, DevicePart, HostPart, Part, Result, Step};
use super::session::Session;
use super::stopwatch::Stopwatch;
use crate::model::cell::{Cut, Enqueue};
use crate::model::sample::{Phase, PhaseTimes, Span};
use crate::workload::Job;

pub struct Lane<'a> {
    /// They take the queues by turns.
    pub parts: Vec<Box<dyn Part + 'a>>,
    cut: &'a Cut,
    /// Of the host's own steps in a job in parts.
    pub host_times: PhaseTimes,
}

impl<'a> Lane<'a> {
    /// Without a session, the host does the work.
    pub fn new(
        session: Option<&'a Session>,
        order: &'a Order,
        jobs: &'a [Job],
        arrays: Vec<Vec<&'a mut [f32]>>,
        startup: &mut Stopwatch,
    ) -> Result<Self> {
        let (series, mut parts) = (&order.cell.series, Vec::<Box<dyn Part>>::new());
        for (job, arrays, queue) in izip!(jobs, arrays, (0..series.cut.queues as usize).cycle()) {
            parts.push(match session {
                None => Box::new(HostPart { job, arrays, passes: series.passes }),
                Some(session) => {
                    startup.enter(Phase::Build);
                    Box::new(DevicePart::new(session, &session.queues[queue], order, job, arrays)?)
                }
            });
        }
        startup.pause();
        Ok(Self { parts, cut: &series.cut, host_times: PhaseTimes::default() })
    }

    pub fn take(&mut self, steps: &[Step], data: &Data) -> Result<()> {
        if self.cut.is_whole() {
            return steps.iter().try_for_each(|&step| self.parts[0].take(step, data));
        }
        for together in steps.chunk_by(|a, b| a.can_overlap() && b.can_overlap()) {
            let (start, phase, parts) = (Instant::now(), together[0].phase(), 0..self.parts.len());
            let order: Vec<(usize, &Step)> = match self.cut.enqueue {
                Some(Enqueue::ByPhase) => {
                    iproduct!(together, parts).map(|(step, part)| (part, step)).collect()
                }
                _ => iproduct!(parts, together).collect(),
            };
            let has_commands = Phase::WITH_COMMANDS.contains(&phase);
            for (part, &step) in order {
                self.parts[part].take(step, data)?;
                has_commands.then(|| self.parts[part].flush()).transpose()?;
            }
            match has_commands {
                true => self
                    .parts
                    .iter()
                    .rev()
                    .take(self.cut.queues as usize)
                    .try_for_each(|part| part.wait())?,
                false => self.host_times.charge(phase, start.elapsed().into()),
            }
        }
        Ok(())
    }

    /// Reads and releases the events, whose commands must be complete. `None` if one has no times.
    pub fn drain_spans(&mut self) -> Option<Vec<Span>> {
        let queues = (0..self.cut.queues as usize).cycle();
        let events = self.parts.iter_mut().zip(queues).flat_map(|(part, queue)| {
            part.drain_events().into_iter().map(move |event| (queue, event))
        });
        // Collected first, so that one without times does not keep the rest from being drained.
        let spans: Vec<_> = events
            .map(|(queue, (phase, event))| {
                event.times().map(|(start_ns, end_ns)| Span { queue, phase, start_ns, end_ns })
            })
            .collect();
        spans.into_iter().collect()
    }
}
