//! The way in which one thread takes pieces of ordinary memory through two pinned chunks, so that one
//! is filled while the other is in flight. The `staged` strategy and the hook both compile this file.

use std::sync::Mutex;

/// A shorter piece takes less time to copy than a thread takes to wake.
const SHORTEST_PIECE: usize = 512 << 10;
const PAGE: usize = 4096;

/// Pieces are short enough that the link need not wait long for the first.
pub fn piece_length(size: usize, relays: usize, chunk: usize) -> usize {
    (size / (4 * relays)).next_multiple_of(PAGE).clamp(SHORTEST_PIECE, chunk)
}

/// Works until no piece is left. `start` sets a piece's transfer going, and `end` waits for it.
pub fn run<Piece, Chunk, Transfer, Error>(
    pair: &mut [Chunk; 2],
    pieces: &Mutex<impl Iterator<Item = Piece>>,
    mut start: impl FnMut(&Piece, &mut Chunk) -> Result<Transfer, Error>,
    mut end: impl FnMut(Piece, &mut Chunk, Transfer) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut in_flight: [Option<(Piece, Transfer)>; 2] = [None, None];
    for slot in [0, 1].into_iter().cycle() {
        if let Some((piece, transfer)) = in_flight[slot].take() {
            end(piece, &mut pair[slot], transfer)?;
        }
        if let Some(piece) = next(pieces) {
            let transfer = start(&piece, &mut pair[slot])?;
            in_flight[slot] = Some((piece, transfer));
        } else if in_flight[1 - slot].is_none() {
            break;
        }
    }
    Ok(())
}

pub fn next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    shared.lock().expect("no thread panics").next()
}
