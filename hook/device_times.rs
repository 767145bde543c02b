//! Events that wait to be read. They are read while the program is in the hook anyway, since a callback
//! or a thread would cost more.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::dispatch::Handle;
use crate::protocol::{Kind, Record};
use crate::{cl, lock, log, recorder};

const QUEUED: u32 = 0x1280;
const START: u32 = 0x1282;
const END: u32 = 0x1283;
/// With more events under way than this, the oldest is given up.
const MOST_PENDING: usize = 1 << 16;
/// One queue may lag behind the others, so the search goes on past this many incomplete commands.
const MOST_PASSED: usize = 32;

static PENDING: Mutex<VecDeque<Pending>> = Mutex::new(VecDeque::new());

pub struct Pending {
    /// The hook holds a reference to it.
    pub event: Handle,
    pub stream: u32,
    pub queue: u16,
    pub weight: u64,
    pub enqueued: u64,
    /// A blocking call returned at this time.
    pub returned: Option<u64>,
    /// Whether the program has the event too.
    pub is_shared: bool,
}

pub unsafe fn add(pending: Pending) {
    collect(0);
    let mut all = lock(&PENDING);
    all.push_back(pending);
    let surplus = if all.len() > MOST_PENDING { all.pop_front() } else { None };
    drop(all);
    if let Some(surplus) = surplus {
        cl::release_event(surplus.event);
    }
}

pub fn holds(event: Handle) -> bool {
    lock(&PENDING).iter().any(|pending| pending.is_shared && pending.event == event)
}

pub unsafe fn collect_all() {
    collect(MOST_PASSED);
}

unsafe fn collect(most_passed: usize) {
    let mut passed = Vec::new();
    while passed.len() <= most_passed {
        let Some(pending) = lock(&PENDING).pop_front() else { break };
        match cl::value::<i32>(cl::event_info, pending.event, cl::EVENT_STATUS) {
            Some(1..) => passed.push(pending),
            _ => {
                pending.record();
                cl::release_event(pending.event);
            }
        }
    }
    for pending in passed.into_iter().rev() {
        lock(&PENDING).push_front(pending);
    }
}

impl Pending {
    /// The device's clock is tied to the host's anew at each command, so the two cannot drift apart.
    unsafe fn record(&self) -> Option<()> {
        let time = |name| cl::value::<u64>(cl::profiling_info, self.event, name);
        let [queued, started, ended] = [time(QUEUED)?, time(START)?, time(END)?];
        let duration = ended.checked_sub(started)?;
        let latest_start = log::now()
            .checked_sub(duration)
            .filter(|&latest| latest + 1_000_000 >= self.enqueued)?;
        let start = self.enqueued.saturating_add(started.saturating_sub(queued)).min(latest_start);
        // The host's share of a blocking transfer is part of it, and its event leaves that out.
        let end = (start + duration).max(self.returned.unwrap_or(0));
        recorder::with_sampler(self.stream, |sampler| sampler.learn((end - start) as f64));
        log::write(Record {
            lane: self.queue,
            start,
            end,
            ..Record::new(Kind::DeviceSpan, self.stream, self.weight)
        });
        Some(())
    }
}
