//! Times how long the host's cores take to hand data to each other.
//!
//! A hypervisor moves a machine's cores about, for a tenth of a second or for several. Cores that no
//! longer share a cache can make a small job twice as slow, and neither the load nor a copy on one core
//! shows that.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use core_affinity::CoreId;
use itertools::Itertools;

use crate::model::device::{Class, Device};
use crate::model::units::{Bytes, Nanos};
use crate::model::work::Work;

/// Among more cores one matters little, and a lap over all of them would take too long.
const MOST_CORES: usize = 4;
/// A job with larger buffers gets its data from memory, wherever the cores are.
const MOST_CACHED: Bytes = Bytes(16 * Bytes::MIB);
const LINES: usize = 128;
/// The first lap only takes the lines from wherever they were.
const LAPS: usize = 3;

/// A line holds the index of the next. Processors fetch cache lines in pairs, so it fills a pair.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(usize);

pub struct Handover {
    cores: Vec<CoreId>,
    /// These form one cycle in a random order, which no prefetcher can follow.
    lines: Vec<Line>,
}

/// Whether a slow handover slows this work on this device.
pub fn slows(device: &Device, work: Work) -> bool {
    matches!(device.class, Class::Cpu | Class::Host) && work.buffer_bytes <= MOST_CACHED
}

impl Handover {
    pub fn new() -> Option<Self> {
        let cores = core_affinity::get_core_ids()?;
        let mut order = (0..LINES).collect_vec();
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        let mut lines = vec![Line(0); LINES];
        for (from, to) in order.into_iter().circular_tuple_windows() {
            lines[from] = Line(to);
        }
        (2..=MOST_CORES).contains(&cores.len()).then_some(Self { cores, lines })
    }

    /// Returns the time of the fastest lap. The laps have a thread of their own, since workers would
    /// inherit its pinning.
    pub fn time(&mut self) -> Option<Nanos> {
        let laps = || (0..LAPS).map(|_| self.lap()).skip(1).min();
        thread::scope(|scope| scope.spawn(laps).join().expect("no thread panics"))
    }

    /// Each core in turn writes to every line, and so takes it from the core before.
    fn lap(&mut self) -> Nanos {
        let take_lines = |&core: &CoreId| {
            core_affinity::set_for_current(core);
            let start = Instant::now();
            let mut index = 0;
            for _ in 0..LINES {
                let line = &mut self.lines[index];
                index = black_box(line.0);
                line.0 = index;
            }
            Nanos::from(start.elapsed())
        };
        self.cores.iter().map(take_lines).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn laps_leave_the_callers_thread_free_to_use_every_core() {
        let before = core_affinity::get_core_ids();
        let time = Handover::new().and_then(|mut handover| handover.time());
        let is_small = before.as_ref().is_some_and(|cores| (2..=MOST_CORES).contains(&cores.len()));
        assert_eq!(time.is_some(), is_small);
        assert_eq!(core_affinity::get_core_ids(), before);
    }
}
