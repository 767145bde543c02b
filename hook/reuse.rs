//! A change of `try`: buffers that the program releases serve its next ones.

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use crate::dispatch::Handle;
use crate::settings::SETTINGS;
use crate::{cl, lock, log};

const MOST_IDLE: usize = 16;

static POOL: Mutex<Pool> = Mutex::new(Pool { in_use: BTreeMap::new(), idle: Vec::new(), queue: 0 });

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub context: Handle,
    pub flags: u64,
    pub size: usize,
}

struct Pool {
    /// Each buffer has the program's count of references here.
    in_use: BTreeMap<Handle, (Kind, u32)>,
    idle: Vec<(Kind, Handle)>,
    /// The program used this queue last, and the hook holds a reference to it.
    queue: Handle,
}

pub unsafe fn buffer(
    kind: Kind,
    host: Handle,
    code: *mut i32,
    create: impl FnOnce() -> Handle,
) -> Handle {
    let buffer = match take_idle(kind, host) {
        Some(buffer) => {
            cl::set(code, cl::SUCCESS);
            log::note_change();
            buffer
        }
        None => create(),
    };
    if buffer != 0 && kind.flags & cl::USE_HOST_PTR == 0 {
        lock(&POOL).in_use.insert(buffer, (kind, 1));
    }
    buffer
}

/// A buffer that would have been made as a copy is written instead.
unsafe fn take_idle(kind: Kind, host: Handle) -> Option<Handle> {
    let mut pool = lock(&POOL);
    let index = pool.idle.iter().position(|(known, _)| *known == kind)?;
    let (_, buffer) = pool.idle.remove(index);
    let queue = pool.queue;
    drop(pool);
    let write = || {
        cl::write_buffer(queue, buffer, 1, 0, kind.size, host as *const u8, 0, null(), null_mut())
    };
    if kind.flags & cl::COPY_HOST_PTR != 0 && (queue == 0 || write() != cl::SUCCESS) {
        cl::release_memory(buffer);
        return None;
    }
    Some(buffer)
}

pub unsafe fn note_queue(queue: Handle) {
    if !SETTINGS.reuse || lock(&POOL).queue == queue {
        return;
    }
    cl::retain_queue(queue);
    let earlier = std::mem::replace(&mut lock(&POOL).queue, queue);
    if earlier != 0 {
        cl::release_queue(earlier);
    }
}

pub fn note_retain(memory: Handle) {
    if let Some((_, references)) = lock(&POOL).in_use.get_mut(&memory) {
        *references += 1;
    }
}

/// Something else depends on the buffer's end, so it is never reused.
pub fn disown(memory: Handle) {
    lock(&POOL).in_use.remove(&memory);
}

/// Whether the pool takes over the program's last reference.
pub unsafe fn keeps(memory: Handle) -> bool {
    let mut pool = lock(&POOL);
    let Some((kind, references)) = pool.in_use.get_mut(&memory) else { return false };
    *references -= 1;
    if *references > 0 {
        return false;
    }
    let kind = *kind;
    pool.in_use.remove(&memory);
    pool.idle.push((kind, memory));
    let surplus = (pool.idle.len() > MOST_IDLE).then(|| pool.idle.remove(0));
    drop(pool);
    if let Some((_, oldest)) = surplus {
        cl::release_memory(oldest);
    }
    true
}
