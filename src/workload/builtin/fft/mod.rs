//! Batched forward FFTs. The input is as many transforms as its size holds.

mod passes;

use std::ops::RangeInclusive;

use super::{BuiltIn, Param, Problem, draft, whole, word};
use crate::job::check::Check;
use crate::job::formula::{Formula, Transform};
use crate::job::inputs::{Contents, Noise};
use crate::job::{Element, Resource};
use crate::model::buffer::Role;
use crate::model::cell::ParamValue;
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::model::work::Character;
use crate::workload::{Draft, ELEMENT_BYTES};

const LENGTHS: RangeInclusive<u64> = 128..=1 << 20;

const LENGTH: Param = Param {
    name: "length",
    default: Some("1024"),
    parse: |text| {
        let points = whole(text, LENGTHS).filter(|points| points.is_power_of_two());
        points.map(ParamValue::Whole).or(word(text, &["size"]))
    },
    valid_values: "a power of two from 128 to 1048576, or \"size\" for one transform of the whole buffer",
};

const PRECISION: Param = Param {
    name: "precision",
    default: Some("single"),
    parse: |text| word(text, &["single", "double"]),
    valid_values: "single or double",
};

const INPUT: Param = Param {
    name: "input",
    default: Some("complex"),
    parse: |text| word(text, &["complex", "real"]),
    valid_values: "complex or real",
};

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "fft",
    source: Some(include_str!("../../../../cl/fft.cl")),
    params: &[LENGTH, PRECISION, INPUT],
    forms: &[],
    draft: fft,
};

fn fft(problem: &Problem) -> Result<Draft, String> {
    let transform = transform(problem)?;
    problem.require(transform.scalar())?;
    let input_size = Bytes(transform.points() * transform.complex_bytes());
    let first = problem.window.start * ELEMENT_BYTES / input_size.0;
    let end = problem.window.end * ELEMENT_BYTES / input_size.0;
    let buffer = |name, role, numbers: u64| {
        Resource::new(name, role, complex(transform), first * numbers..end * numbers)
    };
    let mut input = buffer("in", Role::Input, transform.points());
    // With a mean of zero, no bin dwarfs the others.
    let noise = if transform.is_double { Noise::SignedDoubles } else { Noise::Signed };
    input.contents = Some(Contents::Noise(noise));
    let mut output = buffer("out", Role::Output, transform.bins());
    output.check = Some(Check::BY_FORMULA);

    let mut draft =
        draft(vec![input, output], Vec::new(), Formula::Fft(transform), Character::Dense);
    if problem.device.class != Class::Host {
        passes::add_to(&mut draft.part, problem, transform, end - first)?;
    }
    // This is the customary 5·N·log₂N, and half that for real input.
    draft.flops = (end - first) * 5 * transform.points() * u64::from(transform.length.ilog2());
    draft.grain = (input_size.0 < problem.cell.size.amount).then_some(input_size);
    Ok(draft)
}

fn complex(transform: Transform) -> Element {
    Element { scalar: transform.scalar(), lanes: 2 }
}

fn transform(problem: &Problem) -> Result<Transform, String> {
    let is_double = problem.is(&PRECISION, "double");
    let is_real = problem.is(&INPUT, "real");
    let scalar_bytes = if is_double { 8 } else { 4 };
    let number_bytes = if is_real { scalar_bytes } else { 2 * scalar_bytes };
    let size = Bytes(problem.cell.size.amount);
    let length = problem.number(&LENGTH).unwrap_or(size.0 / number_bytes);
    if !length.is_power_of_two() || !LENGTHS.contains(&length) {
        Err("the size makes an FFT length that is no power of two from 128 to 1048576".into())
    } else if !size.0.is_multiple_of(length * number_bytes) {
        Err(format!(
            "the size is no whole number of transforms of {}",
            Bytes(length * number_bytes)
        ))
    } else {
        Ok(Transform { length, is_double, is_real })
    }
}
