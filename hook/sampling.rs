//! Decides which of a stream's commands get an event. On NVIDIA one costs 10 µs, which is more than a
//! short launch does.

/// A stream's first commands are all timed.
const ALWAYS_TIMED: u64 = 128;
/// After those, there is about one event in this many nanoseconds of the device's time.
const TIME_PER_EVENT: f64 = 2.5e6;
const WIDEST_GAP: f64 = 64.0;
/// Where times vary, more are taken until their mean is known to within this share.
const PRECISION: f64 = 0.015;
/// Even then, commands shorter than this keep a gap.
const SHORT_COMMAND: f64 = 2e4;
const GAP_OF_SHORT_COMMANDS: f64 = 4.0;

#[derive(Default)]
pub struct Sampler {
    timed: u64,
    untimed_in_a_row: u64,
    gap: u64,
    /// These are the count, the sum and the sum of squares of the times that have come in.
    moments: [f64; 3],
}

impl Sampler {
    pub fn wants_event(&self) -> bool {
        self.untimed_in_a_row + 1 >= self.gap
    }

    pub fn note_untimed(&mut self) {
        self.untimed_in_a_row += 1;
    }

    /// Returns how many commands the timed one stands for.
    pub fn note_timed(&mut self) -> u64 {
        self.timed += 1;
        // The gaps vary, or they could fall in step with the program's own cycle.
        let mixed = self.timed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let chance = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40;
        self.gap = 1 + chance % (2.0 * self.mean_gap() - 1.0).round() as u64;
        std::mem::take(&mut self.untimed_in_a_row) + 1
    }

    pub fn learn(&mut self, nanos: f64) {
        for (moment, term) in self.moments.iter_mut().zip([1.0, nanos, nanos * nanos]) {
            *moment += term;
        }
    }

    fn mean_gap(&self) -> f64 {
        let [count, sum, squares] = self.moments;
        if self.timed < ALWAYS_TIMED {
            return 1.0;
        }
        if sum == 0.0 {
            return GAP_OF_SHORT_COMMANDS;
        }
        let mean = sum / count;
        let relative_variance = squares / count / (mean * mean) - 1.0;
        match (relative_variance / count > PRECISION * PRECISION, mean < SHORT_COMMAND) {
            (true, true) => GAP_OF_SHORT_COMMANDS,
            (true, false) => 1.0,
            (false, _) => (TIME_PER_EVENT / mean).clamp(1.0, WIDEST_GAP),
        }
    }
}
