//! Moves ordinary host memory at the speed of pinned memory.
//!
//! A driver stages ordinary memory on one thread, whose `memcpy` is several times slower than the
//! link. Here a few relays each take pieces through two pinned chunks, so that one is filled while
//! the other is in flight, and all threads share each copy, so that the link starts early. The
//! relays use one queue, because OpenCL leaves writes to one buffer from several queues undefined,
//! and the link takes one transfer at a time anyway.

use std::sync::{Arc, Mutex};
use std::thread::available_parallelism;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Buffer, Error, Event, Queue, Result};
use crate::model::units::Bytes;

/// Below this the gaps between transfers limit a PCIe 5 link.
const CHUNK: Bytes = Bytes(8 * Bytes::MIB);
/// A shorter piece takes less time to copy than a thread takes to wake.
const SHORTEST_PIECE: Bytes = Bytes(512 * Bytes::KIB);
/// What one thread copies at a time.
const GRAIN: Bytes = Bytes(128 * Bytes::KIB);
/// Enough that the others keep the threads copying while one enqueues or waits.
const RELAYS: usize = 3;
/// Enough to fill a PCIe 5 link.
const MAX_THREADS: usize = 16;

pub struct Staging {
    threads: ThreadPool,
    /// One pair for each relay.
    chunks: Mutex<Vec<[Buffer; 2]>>,
}

impl Staging {
    pub fn new(queue: &Arc<Queue>) -> Result<Self> {
        let count = available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let threads = ThreadPoolBuilder::new().num_threads(count).build();
        let chunk = || -> Result<Buffer> {
            let mut chunk = Buffer::pinned(queue, CHUNK)?;
            chunk.mapped().fill(1.0);
            Ok(chunk)
        };
        let pairs = (0..count.min(RELAYS)).map(|_| Ok([chunk()?, chunk()?]));
        Ok(Self {
            threads: threads.map_err(|error| Error::Unavailable(error.to_string()))?,
            chunks: Mutex::new(pairs.collect::<Result<_>>()?),
        })
    }

    pub fn write(&self, queue: &Queue, buffer: &Buffer, data: &[f32]) -> Result<Vec<Event>> {
        let length = piece_length(data.len());
        let start = |first, piece: &&[f32], chunk: &mut [f32]| {
            let chunk = &mut chunk[..piece.len()];
            self.copy(piece, chunk);
            // SAFETY: `relay` waits for the event before the chunk is used again.
            unsafe { queue.write(buffer, first, chunk, false) }
        };
        self.relay(queue, data.chunks(length), length, start, |_, _| ())
    }

    pub fn read(&self, queue: &Queue, buffer: &Buffer, data: &mut [f32]) -> Result<Vec<Event>> {
        let length = piece_length(data.len());
        let start = |first, piece: &&mut [f32], chunk: &mut [f32]| {
            // SAFETY: `relay` waits for the event before the chunk is used again.
            unsafe { queue.read(buffer, first, &mut chunk[..piece.len()], false) }
        };
        let end = |piece: &mut [f32], chunk: &[f32]| self.copy(&chunk[..piece.len()], piece);
        self.relay(queue, data.chunks_mut(length), length, start, end)
    }

    /// A lone piece stays on the caller's thread.
    fn copy(&self, from: &[f32], to: &mut [f32]) {
        if self.threads.current_thread_index().is_none() {
            return to.copy_from_slice(from);
        }
        let grains = to.par_chunks_mut(floats(GRAIN)).zip(from.par_chunks(floats(GRAIN)));
        grains.with_max_len(1).for_each(|(to, from)| to.copy_from_slice(from));
    }

    /// Takes each piece through a chunk: `start` enqueues its transfer, and `end` follows that.
    fn relay<Piece>(
        &self,
        queue: &Queue,
        pieces: impl ExactSizeIterator<Item = Piece> + Send,
        length: usize,
        start: impl Fn(usize, &Piece, &mut [f32]) -> Result<Event> + Sync,
        end: impl Fn(Piece, &[f32]) + Sync,
    ) -> Result<Vec<Event>> {
        let is_single = pieces.len() == 1;
        let mut chunks = self.chunks.lock().expect("no thread panics");
        let (pairs, pieces) = (Mutex::new(chunks.iter_mut()), Mutex::new(pieces.enumerate()));
        // The first threads to wake are the relays, and the others help them copy.
        let work = || -> Result<Vec<Event>> {
            let mut events = Vec::new();
            let Some(pair) = next(&pairs) else { return Ok(events) };
            let mut in_flight: [Option<(Piece, Event)>; 2] = [None, None];
            for slot in [0, 1].into_iter().cycle() {
                if let Some((piece, event)) = in_flight[slot].take() {
                    event.wait()?;
                    end(piece, pair[slot].mapped());
                    events.push(event);
                }
                if let Some((index, piece)) = next(&pieces) {
                    let event = start(index * length, &piece, pair[slot].mapped())?;
                    in_flight[slot] = Some((piece, event));
                    queue.flush()?;
                } else if in_flight[1 - slot].is_none() {
                    break;
                }
            }
            Ok(events)
        };
        let results = if is_single { vec![work()] } else { self.threads.broadcast(|_| work()) };
        // After an error, transfers may still be using the chunks.
        queue.finish()?;
        let events: Vec<Vec<Event>> = results.into_iter().collect::<Result<_>>()?;
        Ok(events.into_iter().flatten().collect())
    }
}

fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    shared.lock().expect("no thread panics").next()
}

fn floats(size: Bytes) -> usize {
    size.as_usize() / size_of::<f32>()
}

/// Elements in a piece: short enough that the link need not wait long for the first.
fn piece_length(elements: usize) -> usize {
    let share = elements / (4 * RELAYS);
    share.next_multiple_of(floats(Bytes::PAGE)).clamp(floats(SHORTEST_PIECE), floats(CHUNK))
}
