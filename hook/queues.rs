//! Queues and waits. Each queue gets profiling, which is hidden from a program that did not ask for it.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::dispatch::Handle;
use crate::protocol::Activity;
use crate::recorder::Call;
use crate::settings::SETTINGS;
use crate::{cl, device_times, digest, lock, log};

const PROFILING: u64 = 2;
const ON_DEVICE: u64 = 4;
const PROPERTIES_ARRAY: u32 = 0x1098;
const EVENT_QUEUE: u32 = 0x11d0;
const EVENT_REFERENCE_COUNT: u32 = 0x11d2;
const PROFILING_INFO_NOT_AVAILABLE: i32 = -7;
const INVALID_VALUE: i32 = -30;

static QUEUES: Mutex<BTreeMap<Handle, Queue>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub number: u16,
    pub device: Handle,
    pub has_profiling: bool,
}

struct Queue {
    facts: Facts,
    /// A queue whose profiling is hidden has the list of properties that the program gave here.
    as_asked: Option<Vec<u64>>,
}

pub fn facts(queue: Handle) -> Facts {
    lock(&QUEUES).get(&queue).map(|known| known.facts).unwrap_or_default()
}

fn hides_profiling(queue: Handle) -> bool {
    lock(&QUEUES).get(&queue).is_some_and(|known| known.as_asked.is_some())
}

/// `create` is told whether to add profiling. `list` is the program's list of properties, if it gave one.
unsafe fn create_queue(
    device: Handle,
    bits: u64,
    list: Vec<u64>,
    create: impl Fn(bool) -> Handle,
) -> Handle {
    static CREATED: AtomicU16 = AtomicU16::new(0);
    let start = log::now();
    let mut is_added = SETTINGS.events && bits & (PROFILING | ON_DEVICE) == 0;
    let mut queue = create(is_added);
    if queue == 0 && std::mem::take(&mut is_added) {
        queue = create(false);
    }
    if queue != 0 {
        let has_profiling = is_added || bits & PROFILING != 0;
        let facts =
            Facts { number: CREATED.fetch_add(1, Ordering::Relaxed), device, has_profiling };
        lock(&QUEUES).insert(queue, Queue { facts, as_asked: is_added.then_some(list) });
        Call::new(Activity::Queue, "clCreateCommandQueue").record(start);
    }
    queue
}

unsafe fn create_from_list(
    device: Handle,
    list: *const u64,
    create: impl Fn(*const u64) -> Handle,
) -> Handle {
    let pairs = (0..).map(|index| list.wrapping_add(2 * index));
    let pairs =
        pairs.take_while(|&pair| !list.is_null() && *pair != 0).map(|pair| [*pair, *pair.add(1)]);
    let pairs: Vec<[u64; 2]> = pairs.collect();
    let is_bits = |pair: &&[u64; 2]| pair[0] == u64::from(cl::QUEUE_PROPERTIES);
    let bits = pairs.iter().find(is_bits).map_or(0, |pair| pair[1]);
    let others = pairs.iter().filter(|pair| !is_bits(pair)).flatten().copied();
    let profiled: Vec<u64> =
        others.chain([cl::QUEUE_PROPERTIES.into(), bits | PROFILING, 0]).collect();
    let asked = pairs.concat().into_iter().chain((!list.is_null()).then_some(0)).collect();
    create_queue(device, bits, asked, |is_added| {
        create(if is_added { profiled.as_ptr() } else { list })
    })
}

unsafe fn wait(function: &'static str, wait: impl FnOnce() -> i32) -> i32 {
    let start = log::now();
    let code = wait();
    Call::new(Activity::Wait, function).record(start);
    device_times::collect_all();
    code
}

intercept! {
    9 clCreateCommandQueue(context: Handle, device: Handle, bits: u64, code: *mut i32) -> Handle, |context, beneath| {
        let create = |is_added| beneath(context, device, if is_added { bits | PROFILING } else { bits }, code);
        create_queue(device, bits, Vec::new(), create)
    }

    123 clCreateCommandQueueWithProperties(context: Handle, device: Handle, list: *const u64, code: *mut i32) -> Handle, |context, beneath| {
        create_from_list(device, list, |list| beneath(context, device, list, code))
    }

    149 clCreateCommandQueueWithPropertiesKHR(context: Handle, device: Handle, list: *const u64, code: *mut i32) -> Handle, |context, beneath| {
        create_from_list(device, list, |list| beneath(context, device, list, code))
    }

    11 clReleaseCommandQueue(queue: Handle) -> i32, |queue, beneath| {
        device_times::collect_all();
        beneath(queue)
    }

    12 clGetCommandQueueInfo(queue: Handle, name: u32, room: usize, value: *mut u64, size: *mut usize) -> i32, |queue, beneath| {
        let as_asked = lock(&QUEUES).get(&queue).and_then(|known| known.as_asked.clone());
        let Some(list) = as_asked else { return beneath(queue, name, room, value, size) };
        if name == PROPERTIES_ARRAY && beneath(queue, name, 0, std::ptr::null_mut(), &mut 0) == cl::SUCCESS {
            if !value.is_null() && room < size_of_val(&list[..]) {
                return INVALID_VALUE;
            }
            if !value.is_null() {
                value.copy_from(list.as_ptr(), list.len());
            }
            cl::set(size, size_of_val(&list[..]));
            return cl::SUCCESS;
        }
        let code = beneath(queue, name, room, value, size);
        if code == cl::SUCCESS && name == cl::QUEUE_PROPERTIES && !value.is_null() {
            value.write_unaligned(value.read_unaligned() & !PROFILING);
        }
        code
    }

    45 clGetEventProfilingInfo(event: Handle, name: u32, room: usize, value: Handle, size: Handle) -> i32, |event, beneath| {
        if cl::value(cl::event_info, event, EVENT_QUEUE).is_some_and(hides_profiling) {
            return PROFILING_INFO_NOT_AVAILABLE;
        }
        beneath(event, name, room, value, size)
    }

    42 clGetEventInfo(event: Handle, name: u32, room: usize, value: *mut i32, size: Handle) -> i32, |event, beneath| {
        let code = beneath(event, name, room, value, size);
        if code != cl::SUCCESS || value.is_null() {
            return code;
        }
        if name == EVENT_REFERENCE_COUNT && device_times::holds(event) {
            *value -= 1;
        }
        // A program that polls may never wait in any other way.
        if name == cl::EVENT_STATUS && *value == 0 {
            device_times::collect_all();
        }
        code
    }

    84 clCreateUserEvent(context: Handle, code: Handle) -> Handle, |context, beneath| {
        digest::note_user_event();
        beneath(context, code)
    }

    47 clFinish(queue: Handle) -> i32, |queue, beneath| {
        wait("clFinish", || beneath(queue))
    }

    41 clWaitForEvents(count: u32, events: *const Handle) -> i32, |if count == 0 || events.is_null() { 0 } else { *events }, beneath| {
        wait("clWaitForEvents", || beneath(count, events))
    }
}
