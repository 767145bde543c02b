//! Where the wall time went. The run is cut into a fixed number of slices, so that any number of
//! commands takes the same memory.

use std::ops::Range;

use strum::{Display, EnumCount, VariantArray};

use crate::model::units::Nanos;

const SLICES: usize = 120_000;

/// Each moment counts for the first of these that it belongs to, so the shares add up to the whole.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumCount, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Share {
    Kernels,
    Transfers,
    Builds,
    Allocation,
    /// This lasts until the program's first queue exists.
    #[strum(to_string = "start-up")]
    StartUp,
    #[strum(to_string = "the host, with the device idle")]
    Host,
}

/// What a stretch of time was recorded as.
#[derive(Clone, Copy, EnumCount)]
pub enum Layer {
    Kernels,
    TransfersOnDevice,
    TransferCalls,
    Builds,
    Allocation,
    StartUp,
    Waits,
}

pub struct Coverage {
    start: u64,
    slice_ns: f64,
    /// Each layer has the change in its density at each slice here, so that a long span costs two additions.
    changes: [Vec<f64>; Layer::COUNT],
}

pub struct Breakdown {
    /// Each slice has the fraction of it that went to each share.
    slices: Vec<[f64; Share::COUNT]>,
    slice_ns: f64,
    /// The host waited for this long while the device ran nothing.
    pub idle_waiting: Nanos,
}

impl Coverage {
    pub fn new(start: Nanos, wall: Nanos) -> Self {
        let changes = std::array::from_fn(|_| vec![0.0; SLICES + 2]);
        Self { start: start.0, slice_ns: wall.as_f64().max(1.0) / SLICES as f64, changes }
    }

    /// `density` is the fraction of the span that is covered.
    pub fn add(&mut self, layer: Layer, span: Range<u64>, density: f64) {
        for (time, change) in [(span.start, density), (span.end.max(span.start), -density)] {
            let place = (time.saturating_sub(self.start) as f64 / self.slice_ns).min(SLICES as f64);
            let changes = &mut self.changes[layer as usize][place as usize..];
            changes[0] += change * (1.0 - place.fract());
            changes[1] += change * place.fract();
        }
    }

    pub fn finish(self) -> Breakdown {
        let mut densities = [0.0; Layer::COUNT];
        let mut idle_waiting = 0.0;
        let mut slices = Vec::with_capacity(SLICES);
        for slice in 0..SLICES {
            for (density, changes) in densities.iter_mut().zip(&self.changes) {
                *density += changes[slice];
            }
            let of = |layer: Layer| densities[layer as usize].max(0.0);
            // A blocking transfer also waits for the kernels before it.
            let transfers =
                of(Layer::TransfersOnDevice).max(of(Layer::TransferCalls) - of(Layer::Kernels));
            let claims = [
                of(Layer::Kernels),
                transfers,
                of(Layer::Builds),
                of(Layer::Allocation),
                of(Layer::StartUp),
                1.0,
            ];
            let mut left = 1.0;
            let shares = claims.map(|claim: f64| {
                let granted = claim.min(left);
                left -= granted;
                granted
            });
            let on_device = of(Layer::Kernels) + of(Layer::TransfersOnDevice);
            idle_waiting += (of(Layer::Waits) - on_device).clamp(0.0, shares[Share::Host as usize]);
            slices.push(shares);
        }
        let idle_waiting = Nanos::from_f64(idle_waiting * self.slice_ns);
        Breakdown { slices, slice_ns: self.slice_ns, idle_waiting }
    }
}

impl Breakdown {
    pub fn time(&self, share: Share) -> Nanos {
        Nanos::from_f64(
            self.slices.iter().map(|slice| slice[share as usize]).sum::<f64>() * self.slice_ns,
        )
    }

    pub fn fraction(&self, share: Share) -> f64 {
        self.time(share).as_f64() / (self.slice_ns * SLICES as f64)
    }

    /// Returns the share's fraction in each of this many equal parts of the run.
    pub fn course(&self, share: Share, parts: usize) -> impl Iterator<Item = f64> {
        let mean = move |part: &[[f64; Share::COUNT]]| {
            part.iter().map(|slice| slice[share as usize]).sum::<f64>() / part.len() as f64
        };
        self.slices.chunks(SLICES / parts).map(mean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_moment_counts_once_and_a_blocking_read_does_not_claim_its_kernel() {
        let mut coverage = Coverage::new(Nanos(1000), Nanos(1_000_000));
        coverage.add(Layer::StartUp, 1000..201_000, 1.0);
        coverage.add(Layer::Builds, 101_000..301_000, 1.0);
        coverage.add(Layer::Kernels, 401_000..601_000, 1.0);
        coverage.add(Layer::TransferCalls, 401_000..701_000, 1.0);
        coverage.add(Layer::Kernels, 801_000..901_000, 0.5);
        coverage.add(Layer::Waits, 801_000..901_000, 1.0);
        let breakdown = coverage.finish();
        let percents: Vec<_> = Share::VARIANTS
            .iter()
            .map(|&share| (100.0 * breakdown.fraction(share)).round())
            .collect();
        assert_eq!(percents, [25.0, 10.0, 20.0, 0.0, 10.0, 35.0]);
        assert!(breakdown.idle_waiting.0.abs_diff(50_000) < 20);
    }
}
