//! A change of `try`: large blocking transfers go through pinned chunks, on several threads.

use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::thread;

use crate::dispatch::Handle;
use crate::settings::SETTINGS;
use crate::{cl, lock, log, relay};

const SMALLEST_TRANSFER: usize = 4 << 20;
/// Each relay copies by itself, so there are more of them than in a sweep, with shorter chunks.
const CHUNK: usize = 2 << 20;
const MOST_RELAYS: usize = 8;

/// Each context has the addresses of its relays' chunks here, while no transfer is using them.
static CHUNKS: Mutex<Vec<(Handle, Vec<[usize; 2]>)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Transfer {
    pub queue: Handle,
    pub buffer: Handle,
    pub offset: usize,
    pub size: usize,
    pub host: Handle,
    pub is_upload: bool,
}

impl Transfer {
    /// Returns the call's result, unless the transfer is not one to stage.
    pub unsafe fn stage(
        self,
        blocks: u32,
        count: u32,
        after: *const Handle,
        event: *mut Handle,
    ) -> Option<i32> {
        if !SETTINGS.staging || blocks == 0 || self.size < SMALLEST_TRANSFER || self.host == 0 {
            return None;
        }
        let properties: u64 = cl::value(cl::queue_info, self.queue, cl::QUEUE_PROPERTIES)?;
        let context = cl::value(cl::queue_info, self.queue, cl::QUEUE_CONTEXT)
            .filter(|_| properties & cl::OUT_OF_ORDER == 0)?;
        let kept = lock(&CHUNKS).extract_if(.., |(known, _)| *known == context).next();
        let mut pairs = kept.map(|(_, pairs)| pairs).or_else(|| self.pin(context))?;
        if count > 0 {
            cl::wait(std::slice::from_raw_parts(after, count as usize));
        }
        let code = self.relay(&mut pairs).err().unwrap_or(cl::SUCCESS);
        if code == cl::SUCCESS && !event.is_null() {
            cl::marker(self.queue, event);
        }
        cl::finish(self.queue);
        lock(&CHUNKS).push((context, pairs));
        log::note_change();
        Some(code)
    }

    /// The pinned buffer stays mapped for as long as the program runs.
    unsafe fn pin(self, context: Handle) -> Option<Vec<[usize; 2]>> {
        let relays = thread::available_parallelism().map_or(1, usize::from).min(MOST_RELAYS);
        let size = 2 * relays * CHUNK;
        let buffer = Some(cl::create_buffer(context, cl::ALLOC_HOST_PTR, size, 0, null_mut()))
            .filter(|&buffer| buffer != 0)?;
        let access = cl::MAP_READ | cl::MAP_WRITE;
        let start = cl::map_buffer(
            self.queue,
            buffer,
            1,
            access,
            0,
            size,
            0,
            null(),
            null_mut(),
            null_mut(),
        );
        let pair = |relay: usize| [0, 1].map(|half| start + (2 * relay + half) * CHUNK);
        (start != 0).then(|| (0..relays).map(pair).collect())
    }

    unsafe fn relay(self, pairs: &mut [[usize; 2]]) -> Result<(), i32> {
        let Self { queue, buffer, offset, size, host, is_upload } = self;
        let length = relay::piece_length(size, pairs.len(), CHUNK);
        let pieces = &Mutex::new((0..size).step_by(length).map(|at| (at, length.min(size - at))));
        let checked = |code| if code == cl::SUCCESS { Ok(()) } else { Err(code) };
        let start = move |&(at, length): &(usize, usize), chunk: &mut usize| {
            let chunk = *chunk as *mut u8;
            let mut event = 0;
            checked(if is_upload {
                chunk.copy_from_nonoverlapping((host + at) as *const u8, length);
                cl::write_buffer(
                    queue,
                    buffer,
                    0,
                    offset + at,
                    length,
                    chunk,
                    0,
                    null(),
                    &mut event,
                )
            } else {
                cl::read_buffer(queue, buffer, 0, offset + at, length, chunk, 0, null(), &mut event)
            })?;
            checked(cl::flush(queue)).map(|()| event)
        };
        let end = move |(at, length): (usize, usize), chunk: &mut usize, event| {
            checked(cl::wait(&[event]))?;
            if !is_upload {
                ((host + at) as *mut u8).copy_from_nonoverlapping(*chunk as *const u8, length);
            }
            checked(cl::release_event(event))
        };
        thread::scope(|scope| {
            let spawn = |pair| scope.spawn(move || relay::run(pair, pieces, start, end));
            let relays: Vec<_> = pairs.iter_mut().take(size.div_ceil(length)).map(spawn).collect();
            relays.into_iter().try_for_each(|relay| relay.join().expect("no thread panics"))
        })
    }
}
