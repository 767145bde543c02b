//! Compares two arrays of one type. Integers must be equal, and floats get a tolerance.

use std::cmp::Ordering;

use itertools::Itertools;
use rayon::prelude::*;

use super::{CHECKED_POISON, Matching, RECORDED_POISON, Tolerance};
use crate::job::element::{Primitive, with_type};
use crate::job::{Element, Number, Scalar};

/// A thread compares this many bytes at a time.
const CHUNK: usize = 1 << 16;
/// The typical size is judged from this many values, and as many of those that differ.
const SAMPLED: usize = 4096;
/// Fewer small values than this may be small by chance.
const LOWEST_RANK: usize = 16;
/// Chance alone makes an implied median up to three times too low.
const LEEWAY: f64 = 4.0;

/// Describes how `found` differs from `due`, if it does.
pub fn difference(
    element: Element,
    matching: Matching,
    tolerance: Tolerance,
    found: &[u8],
    due: &[u8],
) -> Option<String> {
    if found.len() == due.len()
        && found.par_chunks(CHUNK).zip(due.par_chunks(CHUNK)).all(|(a, b)| a == b)
    {
        return None;
    }
    match matching {
        Matching::Each => difference_in_place(element, tolerance, found, due),
        Matching::Sum => difference_of_sums(element.scalar, tolerance, found, due),
        Matching::AnyOrder => {
            let [found, due] = [found, due].map(|bytes| sorted(element, bytes));
            let difference = difference_in_place(element, tolerance, &found, &due)?;
            Some(format!("once sorted, {difference}"))
        }
    }
}

fn difference_in_place(
    element: Element,
    tolerance: Tolerance,
    found: &[u8],
    due: &[u8],
) -> Option<String> {
    let scalar = element.scalar;
    // An element near zero may be a difference of larger ones, so the typical size counts too.
    let absolute = tolerance.absolute + tolerance.relative * typical_size(scalar, found, due);
    let tolerance = Tolerance { absolute, ..tolerance };
    let in_chunk = |(chunk, (found, due))| {
        Some(chunk * CHUNK / scalar.bytes() + first_outside(scalar, tolerance, found, due)?)
    };
    let chunks = found.par_chunks(CHUNK).zip(due.par_chunks(CHUNK));
    let at = chunks.enumerate().find_map_first(in_chunk)?;
    Some(format!(
        "element {} of {} is {}, and {}",
        at as u64 / element.lanes,
        found.len() as u64 / element.bytes(),
        scalar.show_at(found, at),
        scalar.show_at(due, at)
    ))
}

/// The index of the first scalar that the tolerance does not excuse.
pub fn first_outside(
    scalar: Scalar,
    tolerance: Tolerance,
    found: &[u8],
    due: &[u8],
) -> Option<usize> {
    macro_rules! among_floats {
        ($float:ty) => {{
            let relative = tolerance.relative as $float;
            let absolute = tolerance.absolute as $float;
            let is_right = |(found, due): (&_, &_)| {
                let found = <$float>::from_ne_bytes(*found);
                let due = <$float>::from_ne_bytes(*due);
                let error = (found - due).abs();
                let is_close = (error <= relative * due.abs() + absolute) & error.is_finite();
                is_close | (found == due) | (found.is_nan() & due.is_nan())
            };
            let pairs = || found.as_chunks().0.iter().zip(due.as_chunks().0);
            // This pass has no early exit, so that the usual case is vectorised.
            if pairs().fold(true, |all, pair| all & is_right(pair)) {
                return None;
            }
            pairs().position(|pair| !is_right(pair))
        }};
    }
    match scalar {
        Scalar::Float => among_floats!(f32),
        Scalar::Double => among_floats!(f64),
        _ if found == due => None,
        Scalar::Half => {
            let [found, due] = [found, due].map(|halves| -> Vec<u8> {
                reals(scalar, halves).flat_map(|real| (real as f32).to_ne_bytes()).collect()
            });
            first_outside(Scalar::Float, tolerance, &found, &due)
        }
        _ if tolerance.steps > 0 => {
            let mut pairs = reals(scalar, found).zip(reals(scalar, due));
            pairs.position(|(found, due)| (found - due).abs() > tolerance.steps.into())
        }
        _ => Some(found.iter().zip(due).position(|(a, b)| a != b)? / scalar.bytes()),
    }
}

/// Returns the median size of the expected values, or less where many are far smaller than that.
/// Each size counts once, so that no sentinel can raise it, however many elements hold that.
fn typical_size(scalar: Scalar, found: &[u8], due: &[u8]) -> f64 {
    if !scalar.is_float() {
        return 0.0;
    }
    let width = scalar.bytes();
    let count = due.len() / width;
    let mut random = fastrand::Rng::with_seed(0);
    let anywhere = (0..SAMPLED).map(|_| &due[random.usize(..count) * width..][..width]);
    // Where nearly all elements are sentinels, only those that differ are sure to show the others' size.
    let chunks = found.chunks(CHUNK).zip(due.chunks(CHUNK)).filter(|(found, due)| found != due);
    let pairs = chunks.flat_map(|(found, due)| found.chunks(width).zip(due.chunks(width)));
    let differing = pairs.filter(|(found, due)| found != due).map(|(_, due)| due).take(SAMPLED);

    let sizes = anywhere.chain(differing).map(|bytes| scalar.decode(bytes).as_f64().abs());
    let sizes =
        sizes.filter(|size| size.is_finite()).sorted_by(f64::total_cmp).dedup().collect_vec();
    let median_rank = sizes.len().div_ceil(2);
    let Some(&median) = sizes[..median_rank].last() else { return 0.0 };

    // Sizes that come of cancellation lie evenly from zero up, so each small one implies a median.
    // A far lower one shows values that are small by right, which the large ones must not excuse.
    let implied_median = |rank: usize| sizes[rank - 1] * median_rank as f64 / rank as f64;
    (LOWEST_RANK..median_rank).map(|rank| LEEWAY * implied_median(rank)).fold(median, f64::min)
}

/// Integers wrap round, as they would in a kernel that added them up. The two lengths may differ.
fn difference_of_sums(
    scalar: Scalar,
    tolerance: Tolerance,
    found: &[u8],
    due: &[u8],
) -> Option<String> {
    let [found_sum, due_sum] = [found, due].map(|bytes| sum(scalar, bytes));
    let agrees = match (found_sum, due_sum) {
        (Number::Real(found_sum), Number::Real(due_sum)) if due_sum.is_finite() => {
            let size: f64 = reals(scalar, due).map(f64::abs).sum();
            (found_sum - due_sum).abs() <= tolerance.relative * size + tolerance.absolute
        }
        (Number::Real(found_sum), Number::Real(_)) => !found_sum.is_finite(),
        _ => found_sum == due_sum,
    };
    (!agrees).then(|| format!("the sum is {found_sum}, and {due_sum}"))
}

fn sum(scalar: Scalar, bytes: &[u8]) -> Number {
    if scalar.is_float() {
        return Number::Real(reals(scalar, bytes).sum());
    }
    with_type!(scalar, T => {
        let whole = |&term| match T::from_ne_bytes(term).to_number() {
            Number::Whole(whole) => whole,
            Number::Real(real) => real as i128,
        };
        T::from_number(Number::Whole(bytes.as_chunks().0.iter().map(whole).sum())).to_number()
    })
}

fn reals(scalar: Scalar, bytes: &[u8]) -> impl Iterator<Item = f64> {
    bytes.chunks(scalar.bytes()).map(move |bytes| scalar.decode(bytes).as_f64())
}

pub fn has_finite_value(scalar: Scalar, bytes: &[u8]) -> bool {
    reals(scalar, bytes).any(f64::is_finite)
}

pub fn has_finite_sum(scalar: Scalar, bytes: &[u8]) -> bool {
    sum(scalar, bytes).as_f64().is_finite()
}

/// A vector is sorted as one element.
fn sorted(element: Element, bytes: &[u8]) -> Vec<u8> {
    with_type!(element.scalar, T => {
        // Every NaN comes last, whatever its bits.
        let order = |a: &T, b: &T| {
            let is_nan = |value: &T| value.partial_cmp(value).is_none();
            a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
        };
        let mut scalars = bytes.as_chunks().0.iter().map(|&bytes| T::from_ne_bytes(bytes)).collect_vec();
        if element.lanes == 1 {
            scalars.par_sort_unstable_by(order);
        } else {
            let mut vectors = scalars.chunks(element.lanes as usize).collect_vec();
            vectors.par_sort_unstable_by(|a, b| {
                a.iter().zip(*b).fold(Ordering::Equal, |so_far, (a, b)| so_far.then(order(a, b)))
            });
            scalars = vectors.concat();
        }
        bytemuck::cast_slice(&scalars).to_vec()
    })
}

/// The first element that still holds its poison, where something else is due. A byte may hold that
/// value by right, so it counts only if the other launch left its own poison there too.
pub fn first_unwritten(element: Element, found: &[u8], due: &[u8]) -> Option<u64> {
    let width = element.scalar.bytes();
    let is_unwritten = |(found, due): (&[u8], &[u8])| {
        let is_poison = found.iter().all(|&byte| byte == CHECKED_POISON);
        is_poison
            && if width > 2 {
                found != due
            } else {
                due.iter().all(|&byte| byte == RECORDED_POISON)
            }
    };
    let at = found.par_chunks(width).zip(due.par_chunks(width)).position_first(is_unwritten)?;
    Some(at as u64 / element.lanes)
}

/// The first element that the other launch never wrote. Narrow types hold its poison too often by right.
pub fn first_unrecorded(element: Element, found: &[u8], due: &[u8]) -> Option<u64> {
    let width = element.scalar.bytes();
    let is_unwritten = |(found, due): (&[u8], &[u8])| {
        width > 2 && found != due && due.iter().all(|&byte| byte == RECORDED_POISON)
    };
    let at = found.par_chunks(width).zip(due.par_chunks(width)).position_first(is_unwritten)?;
    Some(at as u64 / element.lanes)
}

/// The share of the differences that is left once they have cancelled each other.
pub fn net_share_of_differences(scalar: Scalar, found: &[u8], due: &[u8]) -> f64 {
    let differences = || reals(scalar, found).zip(reals(scalar, due)).map(|(a, b)| a - b);
    differences().sum::<f64>().abs() / differences().map(f64::abs).sum::<f64>()
}
