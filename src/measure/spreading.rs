//! Tells when a CPU runtime's threads have spread over the cores.
//!
//! After a pause, Linux may wake two of them on one core and leave them there for a tenth of a second or
//! more. A short measurement of a peak would then show half the rate that a running program gets.

use std::time::{Duration, Instant};

use crate::job::Job;
use crate::model::cell::Scope;
use crate::model::device::Class;
use crate::model::sample::Sample;
use crate::model::units::Nanos;

/// On a busy machine they never will, so a visit waits only this long.
const PATIENCE: Duration = Duration::from_millis(400);
/// In a shorter sample, waking the threads takes a notable share.
const SHORTEST: Nanos = Nanos(1_000_000);
const SHARE_OF_CORES: f64 = 0.6;

#[derive(Default)]
pub struct Spreading {
    /// This holds the cores that the job should keep busy, and when to stop waiting for that.
    awaited: Option<(f64, Instant)>,
}

impl Spreading {
    pub fn new(job: &Job) -> Self {
        let device = &job.shares[0].device;
        let is_peak = job.scope == Scope::Kernel && job.work.character.is_bound_by_cores();
        if !(is_peak && job.is_whole() && device.class == Class::Cpu) {
            return Self::default();
        }
        let allowed = std::thread::available_parallelism().map_or(1, usize::from);
        let cores = allowed.min(device.compute_units as usize);
        Self { awaited: Some((cores as f64, Instant::now() + PATIENCE)) }
    }

    /// Whether the sample must be taken again.
    pub fn rejects(&self, sample: &Sample) -> bool {
        self.awaited.is_some_and(|(cores, deadline)| {
            let busy_cores = sample.cpu_ns.as_f64() / sample.total_ns.as_f64();
            sample.total_ns >= SHORTEST
                && busy_cores < SHARE_OF_CORES * cores
                && Instant::now() < deadline
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sample_on_too_few_cores_is_taken_again_until_the_deadline() {
        let rejects = |total, cpu, wait| {
            let sample = Sample { total_ns: Nanos(total), cpu_ns: Nanos(cpu), ..Sample::default() };
            Spreading { awaited: Some((2.0, Instant::now() + wait)) }.rejects(&sample)
        };
        let hour = Duration::from_secs(3600);
        assert!(rejects(9_000_000, 9_100_000, hour));
        assert!(!rejects(5_000_000, 9_100_000, hour));
        assert!(!rejects(90_000, 91_000, hour));
        assert!(!rejects(9_000_000, 9_100_000, Duration::ZERO));
    }
}
