//! `y = a·x + y`, in place.

use multiversion::multiversion;

use super::form::Form;
use super::verify::Elementwise;
use super::{BuiltIn, Command, Job, Operand, Pattern, Problem, USUAL_FORMS, native};
use crate::model::strategy::Role;

const A: f32 = 0.75;

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "saxpy",
    source: Some(include_str!("../../cl/saxpy.cl")),
    params: &[],
    forms: USUAL_FORMS,
    job,
};

fn job(problem: &Problem) -> Result<Job, String> {
    let launch =
        Form::of_floats(problem)?.launch_linear(&KERNEL, problem, 2, &[Operand::scalar(A)])?;
    let reference = Saxpy { passes: problem.cell.series.passes as f32 };
    Ok(Job {
        flops: 2 * problem.elements(),
        native: native::in_to_out(|x, y| {
            native::share(y, 16, 1, |first, y| saxpy(A, &x[first..], y))
        }),
        ..problem.job([Role::Input, Role::InOut], Command::Launches(vec![launch]), reference)
    })
}

#[multiversion(targets = "simd")]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += a * x;
    }
}

struct Saxpy {
    passes: f32,
}

impl Elementwise for Saxpy {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        inputs[1].fill(first, expected);
        saxpy(self.passes * A, &inputs[0].to_vec(first, expected.len()), expected);
    }

    fn roundings(&self) -> f32 {
        self.passes + 3.0
    }
}
