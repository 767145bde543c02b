//! Sorts calls into streams, and records each.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{LazyLock, Mutex};

use crate::device_times::{self, Pending};
use crate::dispatch::Handle;
use crate::protocol::{Activity, Kind, Record};
use crate::sampling::Sampler;
use crate::settings::SETTINGS;
use crate::{cl, lock, log, queues};

/// Beyond this many streams, calls are no longer told apart by their shapes, which bounds the memory.
const MOST_SHAPED_STREAMS: usize = 4096;

static STREAMS: LazyLock<Mutex<Streams>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub activity: Activity,
    pub function: &'static str,
    /// This names a kernel, or a program's kernels.
    pub subject: &'static str,
    pub shape: Shape,
    pub flags: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    None,
    Bytes(usize),
    /// A side that is not given is 0.
    Grid {
        global: [usize; 3],
        local: [usize; 3],
    },
    /// This tells one program and its options from others.
    Hash(u64),
}

#[derive(Default)]
struct Streams {
    /// A stream is of like calls to one device.
    numbers: HashMap<(Call, Handle), u32>,
    samplers: Vec<Sampler>,
    devices: Vec<Handle>,
    forks: u32,
}

impl Call {
    pub fn new(activity: Activity, function: &'static str) -> Self {
        Self { activity, function, subject: "", shape: Shape::None, flags: 0 }
    }

    pub fn of_bytes(activity: Activity, function: &'static str, bytes: usize, flags: u64) -> Self {
        Self { shape: Shape::Bytes(bytes), flags, ..Self::new(activity, function) }
    }

    /// Records a call that has just returned, and that enqueued nothing.
    pub unsafe fn record(self, start: u64) {
        self.write(stream_of(self, 0).0, Kind::Call, start, log::now());
    }

    fn write(self, stream: u32, kind: Kind, start: u64, end: u64) {
        static THREADS: AtomicU16 = AtomicU16::new(0);
        thread_local!(static THREAD: u16 = THREADS.fetch_add(1, Ordering::Relaxed));
        let amount = if let Shape::Bytes(bytes) = self.shape { bytes as u64 } else { 0 };
        log::write(Record {
            kind,
            lane: THREAD.with(|&number| number),
            stream,
            amount,
            start,
            end,
        });
    }

    /// Records a command. `enqueue` makes the call, given the place for its event.
    pub unsafe fn enqueue(
        self,
        queue: Handle,
        blocks: bool,
        programs_event: *mut Handle,
        enqueue: impl FnOnce(*mut Handle) -> i32,
    ) -> i32 {
        let facts = queues::facts(queue);
        let (stream, is_due) = stream_of(self, facts.device);
        // Some drivers crash when an unmap's event is queried.
        let is_timed =
            is_due && facts.has_profiling && SETTINGS.events && self.activity != Activity::Unmap;
        let mut own_event = 0;
        let place =
            if is_timed && programs_event.is_null() { &raw mut own_event } else { programs_event };

        let start = log::now();
        let code = enqueue(place);
        let end = log::now();
        if code != cl::SUCCESS {
            return code;
        }
        self.write(stream, if blocks { Kind::BlockingCall } else { Kind::Call }, start, end);
        if is_timed && *place != 0 {
            let is_shared = !programs_event.is_null();
            if is_shared {
                cl::retain_event(*place);
            }
            let weight = with_sampler(stream, Sampler::note_timed).unwrap_or(1);
            let returned = blocks.then_some(end);
            device_times::add(Pending {
                event: *place,
                stream,
                queue: facts.number,
                weight,
                enqueued: start,
                returned,
                is_shared,
            });
        } else {
            with_sampler(stream, Sampler::note_untimed);
        }
        if blocks {
            device_times::collect_all();
        }
        code
    }
}

pub fn with_sampler<T>(stream: u32, act: impl FnOnce(&mut Sampler) -> T) -> Option<T> {
    lock(&STREAMS).samplers.get_mut(stream as usize).map(act)
}

/// Returns the call's stream, and whether its next command should be timed.
unsafe fn stream_of(mut call: Call, device: Handle) -> (u32, bool) {
    let mut streams = lock(&STREAMS);
    let forks = log::FORKS.load(Ordering::Relaxed);
    if streams.forks != forks {
        *streams = Streams { forks, ..Streams::default() };
    }
    let mut known = streams.numbers.get(&(call, device)).copied();
    if known.is_none() && streams.samplers.len() >= MOST_SHAPED_STREAMS {
        call.shape = Shape::None;
        known = streams.numbers.get(&(call, device)).copied();
    }
    if let Some(stream) = known {
        return (stream, streams.samplers[stream as usize].wants_event());
    }

    let stream = streams.samplers.len() as u32;
    streams.numbers.insert((call, device), stream);
    streams.samplers.push(Sampler::default());
    let place = streams.devices.iter().position(|&known| known == device);
    let number = place.unwrap_or(streams.devices.len());
    streams.devices.extend(place.is_none().then_some(device));
    let Call { activity, function, subject, shape, flags } = call;
    let description =
        format!("{}\t{function}\t{subject}\t{}\t{flags}\t{number}", activity as u8, shape.spell());
    log::describe(Kind::Stream, stream, &description);
    drop(streams);
    if place.is_none() && device != 0 {
        let name = cl::text(cl::device_info, device, cl::DEVICE_NAME);
        let is_unified = cl::value::<u32>(cl::device_info, device, cl::DEVICE_HOST_UNIFIED_MEMORY);
        log::describe(Kind::Device, number as u32, &format!("{name}\t{}", is_unified.unwrap_or(0)));
    }
    (stream, true)
}

impl Shape {
    fn spell(self) -> String {
        match self {
            Self::None => String::new(),
            Self::Bytes(bytes) => bytes.to_string(),
            Self::Grid { global, local } => {
                format!("{}/{}", spell_sides(global), spell_sides(local))
            }
            Self::Hash(hash) => format!("{hash:x}"),
        }
    }
}

pub fn spell_sides(sides: [usize; 3]) -> String {
    let given: Vec<_> = sides.iter().filter(|&&side| side > 0).map(usize::to_string).collect();
    given.join("x")
}
