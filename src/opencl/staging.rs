//! Moves ordinary host memory at the speed of pinned memory.
//!
//! A driver stages ordinary memory on one thread, whose `memcpy` is several times slower than the
//! link. Here a few relays each take pieces through two pinned chunks, so that one is filled while
//! the other is in flight, and all threads share each copy, so that the link starts early. The
//! relays use one queue, because OpenCL leaves writes to one buffer from several queues undefined,
//! and the link takes one transfer at a time anyway.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::available_parallelism;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Blocking, Buffer, Error, Event, HostMemory, Queue, Result, relay, require};
use crate::model::units::Bytes;
use crate::overwrite::Threads;

/// With shorter chunks, the gaps between transfers limit a PCIe 5 link.
const CHUNK: usize = 8 << 20;
/// One thread copies this much at a time.
const GRAIN: usize = 128 << 10;
/// With this many relays, the others keep the threads copying while one enqueues or waits.
const RELAYS: usize = 3;
/// This many threads fill a PCIe 5 link.
const MAX_THREADS: usize = 16;

pub struct Staging {
    threads: ThreadPool,
    /// Each relay has one pair.
    chunks: Mutex<Vec<[HostMemory; 2]>>,
}

impl Staging {
    pub fn new(queue: &Arc<Queue>) -> Result<Self> {
        let count = available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let threads = ThreadPoolBuilder::new().num_threads(count).build();
        let chunk = || -> Result<HostMemory> {
            let mut chunk = HostMemory::pinned(queue, Bytes(CHUNK as u64))?;
            chunk.overwrite(Threads::One, &|_, writer| writer.write_repeated(1, CHUNK))?;
            Ok(chunk)
        };
        let pairs = (0..count.min(RELAYS)).map(|_| Ok([chunk()?, chunk()?]));
        Ok(Self {
            threads: threads.map_err(|error| Error::Unavailable(error.to_string()))?,
            chunks: Mutex::new(pairs.collect::<Result<_>>()?),
        })
    }

    pub fn upload(&self, buffer: &mut Buffer, from: &mut HostMemory) -> Result<Vec<Event>> {
        require(from.size() == buffer.size(), "its array has another size")?;
        let length = relay::piece_length(buffer.size, RELAYS, CHUNK);
        let start = |offset, piece: &&[u8], chunk: &mut HostMemory| {
            let staged = &mut chunk.raw_bytes()?[..piece.len()];
            self.copy(piece, staged);
            // SAFETY: the chunk now holds the piece, and `relay` tells it of the transfer.
            unsafe { buffer.write_raw(offset, staged.as_ptr().cast(), piece.len(), Blocking::No) }
        };
        let pieces = from.bytes()?.chunks(length);
        let events = self.relay(&buffer.queue, pieces, length, start, |_, _| Ok(()))?;
        buffer.is_written.store(true, Ordering::SeqCst);
        Ok(events)
    }

    pub fn download(&self, buffer: &mut Buffer, to: &mut HostMemory) -> Result<Vec<Event>> {
        require(to.size() == buffer.size(), "its array has another size")?;
        let length = relay::piece_length(buffer.size, RELAYS, CHUNK);
        let start = |offset, piece: &&mut [MaybeUninit<u8>], chunk: &mut HostMemory| {
            let staged = &mut chunk.raw_bytes()?[..piece.len()];
            // SAFETY: the chunk has room for the piece, and `relay` tells it of the transfer.
            unsafe {
                buffer.read_raw(offset, staged.as_mut_ptr().cast(), piece.len(), Blocking::No)
            }
        };
        let end = |piece: &mut [MaybeUninit<u8>], chunk: &mut HostMemory| {
            self.copy(&chunk.bytes()?[..piece.len()], piece);
            Ok(())
        };
        let pieces = to.raw_bytes()?.chunks_mut(length);
        let events = self.relay(&buffer.queue, pieces, length, start, end)?;
        to.note_overwritten();
        Ok(events)
    }

    /// A lone piece stays on the caller's thread.
    fn copy(&self, from: &[u8], to: &mut [MaybeUninit<u8>]) {
        if self.threads.current_thread_index().is_none() {
            to.write_copy_of_slice(from);
            return;
        }
        let grains = to.par_chunks_mut(GRAIN).zip(from.par_chunks(GRAIN));
        grains.with_max_len(1).for_each(|(to, from)| {
            to.write_copy_of_slice(from);
        });
    }

    /// Takes each piece through a chunk: `start` enqueues its transfer, and `end` follows that.
    fn relay<Piece>(
        &self,
        queue: &Arc<Queue>,
        pieces: impl ExactSizeIterator<Item = Piece> + Send,
        length: usize,
        start: impl Fn(usize, &Piece, &mut HostMemory) -> Result<Event> + Sync,
        end: impl Fn(Piece, &mut HostMemory) -> Result<()> + Sync,
    ) -> Result<Vec<Event>> {
        let _events = queue.want_events();
        let is_single = pieces.len() == 1;
        let mut chunks = self.chunks.lock().expect("no thread panics");
        let pairs = Mutex::new(chunks.iter_mut());
        let pieces = Mutex::new(pieces.enumerate());
        // The first threads to wake are the relays, and the others help them copy.
        let work = || -> Result<Vec<Event>> {
            let mut events = Vec::new();
            let Some(pair) = relay::next(&pairs) else { return Ok(events) };
            let start = |(index, piece): &(usize, Piece), chunk: &mut HostMemory| {
                let event = start(index * length, piece, chunk)?;
                chunk.note_transfer(queue, &event);
                queue.flush().map(|()| event)
            };
            relay::run(pair, &pieces, start, |(_, piece), chunk, event| {
                chunk.wait_for_event(&event)?;
                events.push(event);
                end(piece, chunk)
            })?;
            Ok(events)
        };
        let results = if is_single { vec![work()] } else { self.threads.broadcast(|_| work()) };
        queue.finish()?;
        let events: Vec<Vec<Event>> = results.into_iter().collect::<Result<_>>()?;
        Ok(events.into_iter().flatten().collect())
    }
}
