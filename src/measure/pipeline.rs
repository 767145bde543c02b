//! A chain of host threads that hand frames on: one fills, each worker uploads, computes and
//! downloads on a queue of its own, and one checks.
//!
//! There is a frame for each thread, and the frames go round. A sample ends with each frame, and its
//! total is the time that this frame took to come round, divided among the frames. The gap between
//! two frames would not do: on a busy machine they arrive in clumps.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Instant;

use itertools::chain;

use super::Result;
use super::runner::{Data, DeviceRunner, Runner, Step};
use super::storage::Slots;
use crate::model::sample::{PhaseTimes, Sample};

use crate::model::units::Nanos;
use crate::model::visit::Frame;
use crate::opencl::{Queue, Strategy};
use crate::os::process;

pub struct Pipeline<'a> {
    /// Each thread has its steps and its queue here.
    threads: Vec<(Vec<Step>, &'a Arc<Queue>)>,
    data: Data,
    frames: Vec<DeviceRunner<'a>>,
}

/// A frame on its way.
struct Passage<'a> {
    runner: DeviceRunner<'a>,
    start: Option<Instant>,
    phases: PhaseTimes,
    stage_ns: Vec<Nanos>,
    outcome: Result<()>,
}

impl<'a> Pipeline<'a> {
    /// There must be a queue and a frame for each thread.
    pub fn set_up(
        frames: Vec<DeviceRunner<'a>>,
        queues: &'a [Arc<Queue>],
        data: Data,
        strategy: &Strategy,
    ) -> Result<Self> {
        let workers = frames.len() - 2;
        let shares_pointer = strategy.memory.has_one_pointer();
        let worker = |stage: usize| {
            let mut steps = Vec::new();
            if stage == 0 || !shares_pointer {
                steps.push(Step::Upload);
            }
            steps.push(Step::Kernel);
            if stage + 1 == workers {
                steps.push(Step::Download);
            } else if !shares_pointer {
                steps.push(Step::HandOn);
            }
            steps
        };
        let steps = chain!(
            [vec![Step::Open, Step::Fill]],
            (0..workers).map(worker),
            [vec![Step::Consume, Step::Close]]
        );
        let mut pipeline = Self { threads: steps.zip(queues).collect(), data, frames };
        // Each frame is touched in advance, or its first round would weigh on the first samples.
        for frame in &mut pipeline.frames {
            for step in [Step::Allocate, Step::Open, Step::Fill, Step::Upload] {
                frame.take(step, &pipeline.data)?;
            }
        }
        Ok(pipeline)
    }

    /// Hands each sample to `wants_more` until that says no. The first is the first frame's passage.
    pub fn run(
        &mut self,
        mut wants_more: impl FnMut(Sample, Frame) -> bool,
        on_progress: &mut dyn FnMut(),
    ) -> Result<()> {
        let count = self.frames.len();
        let mut arrivals = VecDeque::new();
        let start = (Instant::now(), process::usage());
        self.circulate(count, &self.data.clone(), |passage| {
            on_progress();
            let now = (Instant::now(), process::usage());
            arrivals.push_back(now);
            let ((then, used), frames) = match arrivals.len() {
                1 => (start, 1),
                seen if seen > count => {
                    (arrivals.pop_front().expect("some have arrived"), count as u64)
                }
                _ => return true,
            };
            let sample = Sample {
                total_ns: Nanos(Nanos::from(now.0 - then).0 / frames),
                wall_ns: passage.phases,
                event_ns: PhaseTimes::default(),
                page_faults: now.1.page_faults.saturating_sub(used.page_faults) / frames,
                cpu_ns: Nanos(now.1.cpu.0.saturating_sub(used.cpu.0) / frames),
            };
            let latency_ns = (now.0 - passage.start.unwrap_or(start.0)).into();
            wants_more(sample, Frame { latency_ns, stage_ns: passage.stage_ns.clone() })
        })
    }

    /// Sends one more frame through, with new inputs, and checks every element.
    pub fn check(&mut self, data: &Data) -> Result<()> {
        self.circulate(1, data, |_| false)
    }

    pub fn tear_down(mut self) -> Result<Slots> {
        for frame in &mut self.frames {
            frame.take(Step::Release, &self.data)?;
        }
        Ok(self.frames.iter_mut().map(Runner::take_slots).collect())
    }

    /// Keeps `count` frames going round while `goes_on` says so. Those then under way are dropped
    /// from the work, and only the last to arrive whole is kept, first, for a later round.
    fn circulate(
        &mut self,
        count: usize,
        data: &Data,
        mut goes_on: impl FnMut(&Passage) -> bool,
    ) -> Result<()> {
        let is_over = &AtomicBool::new(false);
        let (entrance, mut exit) = channel();
        let threads = &self.threads;
        let frames = &mut self.frames;
        thread::scope(|scope| {
            for (steps, queue) in threads {
                let (onwards, next) = channel();
                let inbox = std::mem::replace(&mut exit, next);
                scope.spawn(move || work(steps, queue, data, is_over, inbox, onwards));
            }
            let send = |runner| {
                let passage = Passage {
                    runner,
                    start: None,
                    phases: PhaseTimes::default(),
                    stage_ns: Vec::new(),
                    outcome: Ok(()),
                };
                entrance.send(passage).expect("the threads wait for frames");
            };
            frames.drain(..count).for_each(send);
            let mut last = exit.recv().expect("no thread panics");
            while last.outcome.is_ok() && goes_on(&last) {
                send(last.runner);
                last = exit.recv().expect("no thread panics");
            }
            is_over.store(true, Ordering::Relaxed);
            drop(entrance);
            frames.insert(0, last.runner);
            frames.extend(exit.iter().map(|passage| passage.runner));
            last.outcome
        })
    }
}

fn work<'a>(
    steps: &[Step],
    queue: &Arc<Queue>,
    data: &Data,
    is_over: &AtomicBool,
    inbox: Receiver<Passage<'a>>,
    onwards: Sender<Passage<'a>>,
) {
    for mut passage in inbox {
        let start = Instant::now();
        passage.start.get_or_insert(start);
        passage.outcome = passage.outcome.and_then(|()| passage.runner.move_to(queue));
        for &step in steps.iter().take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let since = Instant::now();
            passage.outcome = passage.outcome.and_then(|()| passage.runner.take(step, data));
            passage.phases.charge(step.phase(), since.elapsed().into());
        }
        passage.stage_ns.push(start.elapsed().into());
        passage.runner.drain_events();
        let _ = onwards.send(passage);
    }
}
