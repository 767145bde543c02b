//! Checks a device's event timer against the wall clock. Some drivers return constants (rusticl
//! 22), and some count in the wrong unit (Apple Silicon).

use std::time::Instant;

use super::session::Session;
use super::support::Spinner;
use crate::model::units::Nanos;
use crate::opencl::Result;

/// Long enough that launching is a small part of it.
const LONG_LAUNCH: Nanos = Nanos(4_000_000);
/// A busy host can stretch the wall time of any one launch.
const ATTEMPTS: usize = 20;
/// A true timer sees this share of a long launch's wall time, at least once.
const LEAST_SHARE: f64 = 0.8;

/// Whether commands can have taken `event` within `wall`, given that the two clocks differ a little
/// in rate and resolution.
pub fn fits_in(event: Nanos, wall: Nanos) -> bool {
    event.as_f64() <= 1.02 * wall.as_f64() + 2000.0
}

/// Says how the timer is false, if it is.
pub fn find_fault(session: &Session) -> Result<Option<String>> {
    let mut spinner = Spinner::new(session)?;
    let mut launch = |steps: u32| -> Result<(Option<Nanos>, Nanos)> {
        let start = Instant::now();
        let event = spinner.spin(steps)?;
        let wall = start.elapsed().into();
        Ok((event.duration(), wall))
    };
    // The first launch may compile.
    launch(1)?;
    judge(launch)
}

/// Lengthens the launch until the timer sees most of a long one.
fn judge(mut launch: impl FnMut(u32) -> Result<(Option<Nanos>, Nanos)>) -> Result<Option<String>> {
    let mut steps = 256u32;
    let mut long_launches = 0;
    loop {
        let (event, wall) = launch(steps)?;
        let Some(event) = event else {
            return Ok(Some("a launch had no event times, or ended before it began".into()));
        };
        let is_long = wall >= LONG_LAUNCH || steps == u32::MAX;
        long_launches += usize::from(is_long);
        if !fits_in(event, wall) || long_launches > ATTEMPTS {
            return Ok(Some(format!("events gave {event} for a launch that took {wall}")));
        }
        if is_long && event.as_f64() >= LEAST_SHARE * wall.as_f64() {
            return Ok(None);
        }
        // Where launching itself is slow or the host is busy, only a longer kernel can tell.
        if wall.0 < 10 * LONG_LAUNCH.0 {
            steps = steps.saturating_mul(if is_long { 2 } else { 4 });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_trusted(overhead: u64, timer: impl Fn(u64) -> Option<u64>) -> bool {
        let launch = |steps: u32| {
            let busy = u64::from(steps) * 5;
            Ok((timer(busy).map(Nanos), Nanos(busy + overhead)))
        };
        judge(launch).unwrap().is_none()
    }

    #[test]
    fn only_a_timer_that_follows_the_wall_clock_is_trusted() {
        assert!(is_trusted(20_000, Some));
        assert!(is_trusted(5_000_000, Some));
        assert!(!is_trusted(20_000, |_| None));
        assert!(!is_trusted(20_000, |busy| Some(busy / 42)));
        assert!(!is_trusted(20_000, |busy| Some(busy * 3)));
        for constant in [0, 1, 5_000_000] {
            assert!(!is_trusted(20_000, |_| Some(constant)));
        }
    }
}
