//! Finds where a driver rounds its allocations up to large blocks.
//!
//! Time then climbs like stairs. Where sizes double, the first step looks just like a fixed cost giving
//! way to a cost per byte, so the times cannot tell. The page faults can, and they have no noise.

use itertools::Itertools;

use super::causes::faults_jump;
use super::cliffs::{Cliff, LEAST_RISE};
use super::curve::Curve;
use super::results::SeriesResult;

/// Fewer page faults than this are not those of a block.
const FEWEST_FAULTS: f64 = 64.0;
/// Two counts of page faults within this factor are the same.
const SAME: f64 = 1.02;
/// Sizes, and page faults, have clearly grown from this factor on.
const GROWN: f64 = 1.5;

/// Returns the gaps in which page faults grow again, after a size that did not add any.
pub fn suspects(result: &SeriesResult, curve: &Curve) -> Vec<Cliff> {
    let mut stairs = Vec::new();
    for (before, below, above) in result.measured().tuple_windows() {
        let faults = [before, below, above].map(|(_, figures)| figures.page_faults);
        let was_flat = faults[0] >= FEWEST_FAULTS
            && faults[1] <= SAME * faults[0]
            && below.0.as_f64() >= GROWN * before.0.as_f64();
        if was_flat
            && faults[2] >= GROWN * faults[1]
            && !faults_jump(below, above)
            && let Some((below, above)) = curve.at(below.0).zip(curve.at(above.0))
            && above.time >= LEAST_RISE * below.time
        {
            stairs.push(Cliff::of_stair(below, above));
        }
    }
    stairs
}
