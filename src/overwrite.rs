//! Writes memory that may be uninitialised, without ever lending it out to be read.

use std::borrow::Cow;
use std::mem::MaybeUninit;

use itertools::Itertools;
use rayon::prelude::*;

/// Threads share the memory in pieces of one huge page.
const PIECE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threads {
    One,
    All,
}

/// Writes the bytes from the given offset on.
pub type Producer<'a> = &'a (dyn Fn(usize, &mut Writer) + Sync);

/// A cursor that can only write. Whatever does not fit is left out.
pub struct Writer<'a> {
    unwritten: &'a mut [MaybeUninit<u8>],
}

impl Writer<'_> {
    pub fn room(&self) -> usize {
        self.unwritten.len()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let length = bytes.len().min(self.room());
        self.unwritten[..length].write_copy_of_slice(&bytes[..length]);
        self.advance(length);
    }

    /// Writes each word XORed with `key`, which costs no more than a store.
    pub fn write_xored(&mut self, words: &[u32], key: u32) {
        let (slots, _) = self.unwritten.as_chunks_mut::<4>();
        let count = words.len().min(slots.len());
        for (slot, word) in slots.iter_mut().zip(words) {
            *slot = (word ^ key).to_ne_bytes().map(MaybeUninit::new);
        }
        self.advance(4 * count);
        if let Some(cut_short) = words.get(count) {
            self.write(&(cut_short ^ key).to_ne_bytes());
        }
    }

    pub fn write_repeated(&mut self, byte: u8, count: usize) {
        let length = count.min(self.room());
        self.unwritten[..length].fill(MaybeUninit::new(byte));
        self.advance(length);
    }

    /// Lets `write` fill the next `length` bytes, and no more.
    pub fn write_section(&mut self, length: usize, write: impl FnOnce(&mut Writer)) {
        let length = length.min(self.room());
        write_whole(&mut self.unwritten[..length], write);
        self.advance(length);
    }

    fn advance(&mut self, length: usize) {
        self.unwritten = &mut std::mem::take(&mut self.unwritten)[length..];
    }
}

fn write_whole(memory: &mut [MaybeUninit<u8>], write: impl FnOnce(&mut Writer)) {
    let mut writer = Writer { unwritten: memory };
    write(&mut writer);
    writer.write_repeated(0, usize::MAX);
}

/// Initialises every byte. Those that `produce` leaves out become zero.
pub fn uninitialised(memory: &mut [MaybeUninit<u8>], threads: Threads, produce: Producer) {
    match threads {
        Threads::One => write_whole(memory, |writer| produce(0, writer)),
        Threads::All => memory.par_chunks_mut(PIECE).enumerate().for_each(|(index, piece)| {
            write_whole(piece, |writer| produce(index * PIECE, writer));
        }),
    }
}

/// Returns the pieces as one, without a copy if there is only one.
pub fn joined<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Cow<'a, [u8]> {
    pieces.exactly_one().map_or_else(|all| all.collect_vec().concat().into(), Cow::from)
}

pub fn slice(memory: &mut [u8], write: impl FnOnce(&mut Writer)) {
    // SAFETY: the two types have one layout, and a writer stores only initialised bytes.
    let memory = unsafe { &mut *(std::ptr::from_mut(memory) as *mut [MaybeUninit<u8>]) };
    write_whole(memory, write);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_does_not_fit_is_cut_short_and_what_is_left_out_is_zero() {
        let word = u32::from_ne_bytes([1, 2, 3, 4]);
        let mut memory = [9; 10];
        slice(&mut memory, |writer| {
            writer.write_section(6, |writer| writer.write_xored(&[word; 5], 0));
            writer.write(&[7]);
        });
        assert_eq!(memory, [1, 2, 3, 4, 1, 2, 7, 0, 0, 0]);
    }
}
