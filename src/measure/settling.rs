//! Tells when the heap has grown to what a job needs.
//!
//! After a reset, malloc may need a few calls to find its lasting layout, and a call that takes one
//! more block from the system pays page faults that a running program has long behind it.

use crate::job::Job;
use crate::model::units::Bytes;
use crate::os::MMAP_THRESHOLD;

/// From about this size on, malloc maps fresh pages for a block, unless its heap has that much free.
pub const MAPPED_BY_MALLOC: Bytes = Bytes(MMAP_THRESHOLD.0 - 2 * Bytes::PAGE.0);
/// A turn takes at most this many samples again, so that faults which keep coming back do show.
const MOST_RETAKES: u32 = 3;
const FEW_FAULTS: u64 = 64;

#[derive(Default)]
pub struct Settling {
    /// A settled call has this many page faults, or hardly any.
    usual: u64,
    retakes_left: u32,
}

impl Settling {
    /// `usual` is what the cell's earlier samples had, and `first` what this turn's first call had.
    pub fn new(usual: Option<u64>, first: u64) -> Self {
        Self { usual: usual.unwrap_or(first), retakes_left: MOST_RETAKES }
    }

    /// Whether a sample with this many page faults must be taken again.
    pub fn rejects(&mut self, faults: u64) -> bool {
        let is_settled = faults <= FEW_FAULTS || are_alike(faults, self.usual, FEW_FAULTS);
        if faults <= FEW_FAULTS {
            self.usual = faults;
        }
        let rejects = !is_settled && self.retakes_left > 0;
        self.retakes_left -= u32::from(rejects);
        rejects
    }
}

/// Blocks that come from the heap should cost no page faults, though the heap may grow by as much in each
/// of the first few calls. Nothing is expected of other jobs.
pub fn expected_faults(job: &Job) -> Option<u64> {
    let uses_malloc =
        job.has_fresh_arrays || job.shares.iter().any(|share| share.device.unified_memory);
    (uses_malloc && job.largest_buffer() < MAPPED_BY_MALLOC).then_some(0)
}

/// Whether two counts of page faults differ by at most 2% and `slack`.
pub fn are_alike(faults: u64, usual: u64, slack: u64) -> bool {
    faults.abs_diff(usual) <= usual / 50 + slack
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(usual: Option<u64>, calls: &[u64]) -> Vec<u64> {
        let mut settling = Settling::new(usual, calls[0]);
        calls[1..].iter().copied().filter(|&faults| !settling.rejects(faults)).collect()
    }

    #[test]
    fn the_heaps_growth_is_left_out_and_faults_that_every_call_pays_are_kept() {
        assert_eq!(kept(None, &[8192, 4096, 0, 4096, 0]), [0, 0]);
        assert_eq!(kept(None, &[8200, 8192, 8192]), [8192, 8192]);
        assert_eq!(kept(None, &[16386, 8193, 8193, 0]), [0]);
        assert_eq!(kept(Some(0), &[15875, 15874, 0]), [0]);
        assert_eq!(kept(Some(0), &[8192; 6]), [8192, 8192]);
    }
}
