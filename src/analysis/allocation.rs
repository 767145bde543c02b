//! Whose allocation makes a cliff of page faults: the driver's buffers, or the program's arrays.

use serde::Serialize;

use super::causes::{Explanation, Sides, faults_jump};
use super::results::Results;
use crate::model::cell::{HostArrays, Series};
use crate::opencl::Strategy;

/// Fresh arrays are to blame too where they bring at least this many times the page faults.
const MORE_FAULTS: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AllocatedBy {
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
        explanation.owner = Some(AllocatedBy::Driver);
        explanation.evidence.push("the program allocates no array in a sample".into());
        return;
    }
    let twins = results.with_kept_arrays(series);
    let brackets = twins.filter_map(|twin| twin.bracket(sides.cliff.below, sides.cliff.above));
    let Some([below, above]) = brackets.min_by_key(|[(from, _), (to, _)]| to.amount - from.amount)
    else {
        // Where the arrays are the buffers, they are all that the job allocates on the host.
        if strategy.is_none_or(Strategy::wraps_arrays) {
            explanation.owner = Some(AllocatedBy::Program);
        }
        return;
    };
    let (kept_size, kept) = above;
    let fresh_per_byte = sides.above.page_faults / sides.cliff.above.as_f64();
    let kept_per_byte = kept.page_faults / kept_size.as_f64();
    explanation.owner = Some(if !faults_jump(below, above) {
        AllocatedBy::Program
    } else if fresh_per_byte >= MORE_FAULTS * kept_per_byte {
        AllocatedBy::Both
    } else {
        AllocatedBy::Driver
    });
    explanation.evidence.push(format!(
        "with host_arrays = \"kept\", there are {:.0} page faults at {kept_size}",
        kept.page_faults
    ));
}
