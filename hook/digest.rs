//! Hashes what the program reads back, so that `try` can tell whether a change altered it.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::dispatch::Handle;
use crate::log;
use crate::protocol::{Kind, Record};
use crate::settings::SETTINGS;

static HAS_USER_EVENTS: AtomicBool = AtomicBool::new(false);

/// Where rows of data lie in the host's memory.
pub struct Rows {
    pub start: Handle,
    /// These are a row's bytes, the rows of a slice, and the slices.
    pub region: [usize; 3],
    /// A pitch of 0 means that there is no gap.
    pub pitches: [usize; 2],
}

impl Rows {
    pub fn one(start: Handle, size: usize) -> Self {
        Self { start, region: [size, 1, 1], pitches: [0; 2] }
    }
}

pub fn note_user_event() {
    HAS_USER_EVENTS.store(true, Ordering::Relaxed);
}

/// Returns whether a read is to block. It must, to be hashed, but then it could wait for ever for an
/// event that the program means to set later.
pub fn blocking(asked: u32) -> u32 {
    if SETTINGS.digests && !HAS_USER_EVENTS.load(Ordering::Relaxed) { 1 } else { asked }
}

pub unsafe fn add(blocks: u32, rows: impl FnOnce() -> Rows) {
    if !SETTINGS.digests {
        return;
    }
    if blocks == 0 {
        return note_unseen();
    }
    let Rows { start, region: [length, height, depth], pitches } = rows();
    let row_pitch = pitches[0].max(length);
    let slice_pitch = pitches[1].max(row_pitch * height);
    let mut hasher = DefaultHasher::new();
    for row in 0..height * depth {
        let offset = row / height * slice_pitch + row % height * row_pitch;
        hasher.write(std::slice::from_raw_parts((start + offset) as *const u8, length));
    }
    log::write(Record::new(Kind::Digest, 0, hasher.finish()));
}

pub fn note_unseen() {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    if SETTINGS.digests && !IS_SAID.swap(true, Ordering::Relaxed) {
        log::warn("some of what the program reads back cannot be seen");
    }
}
