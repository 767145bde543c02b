//! Moves ordinary host memory at the speed of pinned memory.
//!
//! A driver stages ordinary memory on one thread, whose `memcpy` is several times slower than the
//! link. Here many threads copy, each through two pinned chunks of its own, so that one is filled
//! while the other is in flight. They share one queue, because OpenCL leaves writes to one buffer
//! from several queues undefined, and the link takes one transfer at a time anyway.

use std::sync::{Arc, Mutex};
use std::thread::available_parallelism;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Buffer, Error, Event, Queue, Result};
use crate::model::units::Bytes;

/// Below this the calls limit a PCIe 5 link; above it the chunks fall out of the cache.
const CHUNK: Bytes = Bytes(4 * Bytes::MIB);
/// A shorter piece takes less time to copy than a thread takes to wake.
const SHORTEST_PIECE: Bytes = Bytes(512 * Bytes::KIB);
/// Enough to fill a PCIe 5 link.
const MAX_THREADS: usize = 12;

pub struct Staging {
    threads: ThreadPool,
    /// One pair for each thread.
    chunks: Vec<Mutex<[Buffer; 2]>>,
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
        Ok(Self {
            threads: threads.map_err(|error| Error::Unavailable(error.to_string()))?,
            chunks: (0..count)
                .map(|_| Ok(Mutex::new([chunk()?, chunk()?])))
                .collect::<Result<_>>()?,
        })
    }

    pub fn write(&self, queue: &Queue, buffer: &Buffer, data: &[f32]) -> Result<Vec<Event>> {
        let length = self.piece_length(data.len());
        let start = |first, piece: &&[f32], chunk: &mut [f32]| {
            let chunk = &mut chunk[..piece.len()];
            chunk.copy_from_slice(piece);
            // SAFETY: `relay` waits for the event before the chunk is used again.
            unsafe { queue.write(buffer, first, chunk, false) }
        };
        self.relay(queue, data.chunks(length), length, start, |_, _| ())
    }

    pub fn read(&self, queue: &Queue, buffer: &Buffer, data: &mut [f32]) -> Result<Vec<Event>> {
        let length = self.piece_length(data.len());
        let start = |first, piece: &&mut [f32], chunk: &mut [f32]| {
            // SAFETY: `relay` waits for the event before the chunk is used again.
            unsafe { queue.read(buffer, first, &mut chunk[..piece.len()], false) }
        };
        let end = |piece: &mut [f32], chunk: &[f32]| piece.copy_from_slice(&chunk[..piece.len()]);
        self.relay(queue, data.chunks_mut(length), length, start, end)
    }

    /// Elements in a piece: short enough that every chunk gets one.
    fn piece_length(&self, elements: usize) -> usize {
        let floats = |size: Bytes| size.as_usize() / size_of::<f32>();
        let share = elements / (2 * self.chunks.len());
        share.next_multiple_of(floats(Bytes::PAGE)).clamp(floats(SHORTEST_PIECE), floats(CHUNK))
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
        let pieces = Mutex::new(pieces.enumerate());
        let next_piece = || pieces.lock().expect("no thread panics").next();
        let work = |thread: usize| -> Result<Vec<Event>> {
            let mut chunks = self.chunks[thread].lock().expect("no thread panics");
            let mut in_flight: [Option<(Piece, Event)>; 2] = [None, None];
            let mut events = Vec::new();
            for slot in [0, 1].into_iter().cycle() {
                if let Some((piece, event)) = in_flight[slot].take() {
                    event.wait()?;
                    end(piece, chunks[slot].mapped());
                    events.push(event);
                }
                if let Some((index, piece)) = next_piece() {
                    let event = start(index * length, &piece, chunks[slot].mapped())?;
                    in_flight[slot] = Some((piece, event));
                    queue.flush()?;
                } else if in_flight[1 - slot].is_none() {
                    break;
                }
            }
            Ok(events)
        };
        let results = match is_single {
            true => vec![work(0)],
            false => self.threads.broadcast(|thread| work(thread.index())),
        };
        // After an error, transfers may still be using the chunks.
        queue.finish()?;
        let events: Vec<Vec<Event>> = results.into_iter().collect::<Result<_>>()?;
        Ok(events.into_iter().flatten().collect())
    }
}
