use bytemuck::Pod;
use itertools::Itertools;

use super::*;
use crate::fixtures::plan;
use crate::job::inputs::Draw;
use crate::job::{Element, Scalar};

const FLOAT_ROUNDING: Tolerance = Tolerance { relative: 1e-5, absolute: 0.0, steps: 0 };

/// Checks `found` against another launch that gave `due`.
fn against_launch<T: Pod>(
    element: Element,
    matching: Matching,
    found: &[T],
    due: &[T],
) -> Result<(), Mismatch> {
    let length = size_of_val(found) as u64 / element.bytes();
    let check = Check { expected: Expected::Launch, matching, tolerance: FLOAT_ROUNDING };
    let resource =
        Resource { check: Some(check), ..Resource::new("out", Role::Output, element, 0..length) };
    let part = Part {
        resources: vec![resource],
        fixtures: Vec::new(),
        commands: Vec::new(),
        formula: None,
        depends_on_data: true,
    };
    let inputs = Inputs::new(&part, Draw::Timed).unwrap();
    let recording =
        Recording { name: "the other".into(), outputs: vec![bytemuck::cast_slice(due).to_vec()] };
    let evidence = Evidence { inputs: &inputs, repeats: 1, recording: Some(&recording) };
    output(&part, 0, "out", bytemuck::cast_slice(found), evidence)
}

fn floats(matching: Matching, found: &[f32], due: &[f32]) -> Result<(), Mismatch> {
    against_launch(Element::FLOAT, matching, found, due)
}

fn disagreement(result: Result<(), Mismatch>) -> String {
    match result {
        Err(Mismatch::Disagrees(text)) => text,
        other => panic!("{other:?}"),
    }
}

fn ordinary(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| 1.0 + random.f32()).collect()
}

#[test]
fn huge_values_never_excuse_an_ordinary_element() {
    let sentinel = |_| f32::MAX;
    let infinite = |_| f32::INFINITY;
    let distinct = |index: usize| 1e30 * (1 + index) as f32;
    let cases: [(usize, &dyn Fn(usize) -> f32); 7] = [
        (1, &sentinel),
        (99_999, &sentinel),
        (99_999, &infinite),
        (1, &distinct),
        (40_000, &distinct),
        (90_000, &distinct),
        (99_000, &distinct),
    ];
    for (count, huge) in cases {
        let mut due = ordinary(100_000);
        for (index, value) in due[..count].iter_mut().enumerate() {
            *value = huge(index);
        }
        let mut found = due.clone();
        found[99_999] += 0.01;
        let text = disagreement(floats(Matching::Each, &found, &due));
        assert!(text.contains("element 99999 of 100000"), "{text}");
        assert!(!text.contains("check ="), "{text}");
    }
}

#[test]
fn rounding_passes_even_in_an_element_that_has_cancelled() {
    let mut due = ordinary(1000);
    due[7] = 1e-7;
    let found = due.iter().map(|value| value + 3e-7).collect_vec();
    assert_eq!(floats(Matching::Each, &found, &due), Ok(()));
}

#[test]
fn small_elements_are_checked_where_the_sizes_span_many_decades() {
    let due = (0..4096).map(|index| (index as f32 / 100.0).exp()).collect_vec();
    let mut found = due.clone();
    found[..400].fill(0.0);
    assert!(disagreement(floats(Matching::Each, &found, &due)).contains("element 0 of 4096"));
}

#[test]
fn sums_of_signed_terms_pass_in_either_order() {
    let mut random = fastrand::Rng::with_seed(1);
    for count in [16, 256, 4096, 32_768] {
        let both_ways = |_| {
            let terms = (0..64).map(|_| random.f32() * 1.9 - 0.95).collect_vec();
            (terms.iter().sum::<f32>(), terms.iter().rev().sum::<f32>())
        };
        let (found, due): (Vec<f32>, Vec<f32>) = (0..count).map(both_ways).unzip();
        assert_ne!(found, due);
        assert_eq!(floats(Matching::Each, &found, &due), Ok(()), "{count}");
    }
}

#[test]
fn a_number_never_passes_for_an_infinity_or_a_nan() {
    for special in [f32::INFINITY, f32::NAN] {
        let with_special = [special, 1.0];
        let without = [f32::MAX, 1.0];
        assert_eq!(floats(Matching::Each, &with_special, &with_special), Ok(()));
        disagreement(floats(Matching::Each, &with_special, &without));
        disagreement(floats(Matching::Each, &without, &with_special));
    }
}

#[test]
fn outputs_that_agree_without_a_number_verify_nothing() {
    let is_unverifiable = |matching, values: &[f32]| {
        matches!(floats(matching, values, values), Err(Mismatch::Unverifiable(_)))
    };
    for &matching in Matching::VARIANTS {
        assert!(is_unverifiable(matching, &[f32::NAN, f32::INFINITY]));
    }
    assert!(is_unverifiable(Matching::Sum, &[f32::NAN, 1.0]));
    assert!(!is_unverifiable(Matching::Each, &[f32::NAN, 1.0]));
}

#[test]
fn any_order_is_suggested_and_then_still_sees_a_changed_value() {
    let uints =
        |matching, found: [u32; 4]| against_launch(Element::UINT, matching, &found, &[1, 2, 3, 4]);
    assert!(disagreement(uints(Matching::Each, [4, 2, 1, 3])).contains("check = \"any_order\""));
    assert_eq!(uints(Matching::AnyOrder, [4, 2, 1, 3]), Ok(()));
    assert!(disagreement(uints(Matching::AnyOrder, [4, 1, 1, 4])).contains("once sorted"));
}

#[test]
fn any_order_keeps_the_lanes_of_a_vector_together() {
    let pairs = |found: [u32; 4]| {
        against_launch(
            Element { scalar: Scalar::Uint, lanes: 2 },
            Matching::AnyOrder,
            &found,
            &[1, 2, 3, 4],
        )
    };
    assert_eq!(pairs([3, 4, 1, 2]), Ok(()));
    disagreement(pairs([1, 4, 3, 2]));
}

#[test]
fn a_sum_is_suggested_for_partial_sums_and_then_sees_a_lost_term() {
    let terms = ordinary(4096);
    let by_blocks = terms.chunks(64).map(|block| block.iter().sum()).collect_vec();
    let mut by_strides =
        (0..64).map(|first| terms[first..].iter().step_by(64).sum::<f32>()).collect_vec();
    assert!(
        disagreement(floats(Matching::Each, &by_strides, &by_blocks)).contains("check = \"sum\"")
    );
    assert_eq!(floats(Matching::Sum, &by_strides, &by_blocks), Ok(()));
    assert_eq!(floats(Matching::Sum, &terms, &by_blocks), Ok(()));
    by_strides[0] -= terms[0];
    assert!(disagreement(floats(Matching::Sum, &by_strides, &by_blocks)).contains("the sum is"));
}

#[test]
fn an_element_that_is_never_written_is_wrong_whatever_the_other_launch_gave() {
    let found = [1, u32::from_ne_bytes([CHECKED_POISON; 4])];
    for second in [2, u32::from_ne_bytes([RECORDED_POISON; 4])] {
        let result = against_launch(Element::UINT, Matching::Each, &found, &[1, second]);
        assert!(
            matches!(&result, Err(Mismatch::Wrong(text)) if text.contains("element 1 is never written")),
            "{result:?}"
        );
    }
}

/// Runs a built-in kernel's native code, lets `spoil` change its output, and checks that.
fn natively(kernel: &str, spoil: impl Fn(&mut [f32])) -> Result<(), Mismatch> {
    let plan = plan(&format!("[[sweep]]\nkernels = '{kernel}'\nsizes = '256K'"));
    let part = plan.jobs().next().unwrap().1.first_part();
    let inputs = Inputs::new(part, Draw::Checked { seed: 1 }).unwrap();
    let array = |(index, resource): (usize, &Resource)| {
        let count = resource.size().as_usize() / size_of::<f32>();
        if resource.role.is_uploaded() {
            inputs.of(index).floats(0, count)
        } else {
            vec![0.0; count]
        }
    };
    let mut arrays = part.resources.iter().enumerate().map(array).collect_vec();
    part.formula.as_ref().unwrap().native().unwrap()()(
        &mut arrays.iter_mut().map(Vec::as_mut_slice).collect_vec(),
    );
    let last = arrays.len() - 1;
    spoil(&mut arrays[last]);
    let evidence = Evidence { inputs: &inputs, repeats: 1, recording: None };
    output(part, last, "out", bytemuck::cast_slice(&arrays[last]), evidence)
}

#[test]
fn each_formula_passes_its_native_code_and_sees_one_bad_element() {
    for kernel in
        ["saxpy", "copy", "convolution", "gather", "normalize", "flops", "reduction", "fft"]
    {
        assert_eq!(natively(kernel, |_| {}), Ok(()), "{kernel}");
        for bad in [f32::NAN, 0.0] {
            let result = natively(kernel, |output| output[output.len() - 1] = bad);
            assert!(matches!(result, Err(Mismatch::Wrong(_))), "{kernel}");
        }
    }
}

#[test]
fn a_built_in_sum_must_be_exact() {
    assert!(natively("reduction", |output| output[0] += 1.0).is_err());
}
