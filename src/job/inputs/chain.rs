//! A chain of pointers that passes once through every line of a buffer, in a random order that no
//! prefetcher can follow. `cl/pointer_chase.cl` walks it.

use crate::overwrite::Writer;

/// Each line has one link. No device's cache line is longer.
pub const LINE_BYTES: usize = 128;
/// A link also points this many links ahead, so that as many work items can walk side by side.
pub const WALKERS: usize = 64;
const LINE_WORDS: usize = LINE_BYTES / size_of::<u32>();

/// These are the first words of a line. A place is the index of a word.
#[derive(Clone, Copy, Default)]
pub struct Link {
    pub next: u32,
    ahead: u32,
    /// It differs from draw to draw and is never zero, so it proves where a walk has ended.
    pub stamp: u32,
}

impl Link {
    pub fn from_words([next, ahead, stamp]: [u32; 3]) -> Self {
        Self { next, ahead, stamp }
    }
}

/// Only the links are kept, since the rest of each line is zero.
pub struct Chain(Vec<Link>);

impl Chain {
    pub fn new(size: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed).fork();
        let lines = size / LINE_BYTES;
        let mut order: Vec<u32> = (0..lines as u32).collect();
        random.shuffle(&mut order);
        let place = |turn: usize| order[turn % lines] * LINE_WORDS as u32;
        let mut links = vec![Link::default(); lines];
        for (turn, &line) in order.iter().enumerate() {
            links[line as usize] = Link {
                next: place(turn + 1),
                ahead: place(turn + WALKERS),
                stamp: random.u32(1..),
            };
        }
        Self(links)
    }

    pub fn write(&self, offset: usize, writer: &mut Writer) {
        let mut skipped = offset % LINE_BYTES;
        let mut line = [0; LINE_WORDS];
        for link in &self.0[offset / LINE_BYTES..] {
            line[..3].copy_from_slice(&[link.next, link.ahead, link.stamp]);
            writer.write(&bytemuck::bytes_of(&line)[skipped..]);
            skipped = 0;
            if writer.room() == 0 {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn one_lap_passes_every_line_once_and_each_link_also_points_a_stride_ahead() {
        let lines = 1000;
        let chain = Chain::new(lines * LINE_BYTES, 3);
        let link_at = |place: u32| chain.0[place as usize / LINE_WORDS];
        let walk = std::iter::successors(Some(0), |&place| Some(link_at(place).next));
        let places = walk.take(lines + 1).collect_vec();
        assert!(places[..lines].iter().all_unique());
        assert_eq!(places[lines], 0);
        assert_eq!(link_at(places[5]).ahead, places[5 + WALKERS]);
    }
}
