//! Batched forward FFTs: the input is as many transforms as its size holds.

mod host;
mod passes;

use super::{Argument, BuiltIn, Command, ELEMENT_BYTES, Job, Param, Problem, whole, word};
use crate::model::cell::Value;
use crate::model::device::Class;
use crate::model::strategy::Role;
use crate::model::units::Bytes;

const LENGTHS: std::ops::RangeInclusive<u64> = 128..=1 << 20;

const LENGTH: Param = Param {
    name: "length",
    default: Some("1024"),
    parse: |text| {
        word(text, &["size"])
            .or(whole(text, LENGTHS).filter(|points| points.is_power_of_two()).map(Value::Whole))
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
    source: Some(include_str!("../../../cl/fft.cl")),
    params: &[LENGTH, PRECISION, INPUT],
    forms: &[],
    job,
};

#[derive(Clone, Copy)]
struct Transform {
    length: u64,
    is_double: bool,
    is_real: bool,
}

impl Transform {
    fn complex_bytes(self) -> u64 {
        if self.is_double { 16 } else { 8 }
    }

    /// The complex numbers that the input is taken as.
    fn points(self) -> u64 {
        if self.is_real { self.length / 2 } else { self.length }
    }

    fn input_elements(self) -> u64 {
        self.points() * self.complex_bytes() / ELEMENT_BYTES
    }

    /// Real input has a spectrum whose upper half is the mirror of the lower, and is left out.
    fn output_elements(self) -> u64 {
        (self.points() + u64::from(self.is_real)) * self.complex_bytes() / ELEMENT_BYTES
    }
}

fn transform(problem: &Problem) -> Result<Transform, String> {
    let unit = Transform {
        length: 2,
        is_double: problem.is(&PRECISION, "double"),
        is_real: problem.is(&INPUT, "real"),
    };
    let (size, number_bytes) = (problem.cell.size, unit.input_elements() * ELEMENT_BYTES / 2);
    let length = problem.number(&LENGTH).unwrap_or(size.0 / number_bytes);
    let is_host = problem.device.class == Class::Host;
    if !length.is_power_of_two() || !LENGTHS.contains(&length) {
        Err("the size makes an FFT length that is no power of two from 128 to 1048576".into())
    } else if !size.0.is_multiple_of(length * number_bytes) {
        Err(format!(
            "the size is no whole number of transforms of {}",
            Bytes(length * number_bytes)
        ))
    } else if unit.is_double && !is_host && !problem.device.has_extension("cl_khr_fp64") {
        Err("the device has no double precision (cl_khr_fp64)".into())
    } else if unit.is_double && problem.buffer_alignment.0 < 8 {
        Err("doubles need an alignment of 8 bytes".into())
    } else {
        Ok(Transform { length, ..unit })
    }
}

fn job(problem: &Problem) -> Result<Job, String> {
    let transform = transform(problem)?;
    let [first, end] =
        [problem.window.start, problem.window.end].map(|at| at / transform.input_elements());
    let (launches, fixtures) = match problem.device.class {
        Class::Host => Default::default(),
        _ => passes::plan(problem, transform, end - first)?,
    };
    let output = Argument::new(
        Role::Output,
        first * transform.output_elements()..end * transform.output_elements(),
    );
    Ok(Job {
        bytes: Bytes(problem.bytes(1).0 + output.size.0),
        buffers: vec![Argument::new(Role::Input, problem.window.clone()), output],
        fixtures,
        // The customary 5·N·log₂N, and half that for real input.
        flops: (end - first) * 5 * transform.points() * u64::from(transform.length.ilog2()),
        grain: Some(Bytes(transform.input_elements() * ELEMENT_BYTES))
            .filter(|one| *one < problem.cell.size),
        native: transform.native(),
        ..problem.job([], Command::Launches(launches), transform)
    })
}
