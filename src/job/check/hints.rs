//! Suggests the looser check under which two outputs would agree.

use super::compare::{difference, net_share_of_differences};
use super::{Check, Matching, Tolerance};
use crate::job::Element;

/// Rounding explains no larger error than this.
const LOOSEST: Tolerance = Tolerance { relative: 1e-3, absolute: 0.0, steps: 0 };
/// A sum's tolerance can hide wrong elements, so only differences that cancel speak for partial sums.
const MOST_LEFT_OVER: f64 = 0.01;

/// Each hint starts with a semicolon, to follow the description of the difference.
pub fn for_difference(element: Element, check: &Check, found: &[u8], due: &[u8]) -> String {
    let agrees =
        |matching, tolerance| difference(element, matching, tolerance, found, due).is_none();
    let mut hints = String::new();
    // Sorting is slow, and values that are the same in another order have the same sum.
    if check.matching == Matching::Each && agrees(Matching::Sum, check.tolerance) {
        if agrees(Matching::AnyOrder, check.tolerance) {
            hints += "; the values are the same in another order, so if their order has no meaning, give the argument `check = \"any_order\"`";
        } else if net_share_of_differences(element.scalar, found, due) <= MOST_LEFT_OVER {
            hints += "; the sums agree, so if only the total has a meaning, give the argument `check = \"sum\"`";
        }
    }
    if element.scalar.is_float() && agrees(check.matching, LOOSEST) {
        hints += "; if rounding explains that, raise `tolerance`";
    }
    hints
}
