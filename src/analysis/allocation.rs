//! Whose allocation makes a cliff of page faults: the driver's buffers, or the program's arrays.

use serde::Serialize;

use super::causes::{Explanation, Sides, faults_jump};
use super::figures::Figures;
use super::results::{Results, SeriesResult};
use crate::model::cell::{HostArrays, Series};
use crate::model::units::Bytes;
use crate::opencl::Strategy;

/// Fresh arrays are to blame too where they bring at least this many times the page faults.
const MORE_FAULTS: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Driver,
    Program,
    Both,
}

/// The `host` device has no strategy.
pub(super) fn add_owner(
    explanation: &mut Explanation,
    results: &Results,
    series: &Series,
    strategy: Option<&Strategy>,
    sides: &Sides,
) {
    let has_fresh_arrays =
        matches!(series.host_arrays, Some(HostArrays::Fresh | HostArrays::Mixed))
            && strategy.is_none_or(Strategy::has_arrays);
    if !has_fresh_arrays {
        explanation.owner = Some(Owner::Driver);
        explanation.evidence.push("the program allocates no array in a sample".into());
        return;
    }
    let brackets = results.with_kept_arrays(series).filter_map(|twin| bracket(twin, sides));
    let Some([below, above]) = brackets.min_by_key(|[below, above]| above.0.0 - below.0.0) else {
        // Where the arrays are the buffers, they are all that the job allocates on the host.
        if strategy.is_none_or(Strategy::wraps_arrays) {
            explanation.owner = Some(Owner::Program);
        }
        return;
    };
    let fresh_per_byte = sides.above.page_faults / sides.cliff.above.as_f64();
    let kept_per_byte = above.1.page_faults / above.0.as_f64();
    explanation.owner = Some(if !faults_jump(below, above) {
        Owner::Program
    } else if fresh_per_byte >= MORE_FAULTS * kept_per_byte {
        Owner::Both
    } else {
        Owner::Driver
    });
    explanation.evidence.push(format!(
        "with host_arrays = \"kept\", there are {:.0} page faults at {}",
        above.1.page_faults, above.0
    ));
}

/// The series' nearest figures on both sides of the cliff.
fn bracket<'a>(series: &'a SeriesResult, sides: &Sides) -> Option<[(Bytes, &'a Figures); 2]> {
    let below = series.measured().rfind(|&(size, _)| size <= sides.cliff.below)?;
    let above = series.measured().find(|&(size, _)| size >= sides.cliff.above)?;
    Some([below, above])
}
