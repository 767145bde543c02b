//! `y = a·x + y`, in place.

use super::form::Form;
use super::{Job, Kernel, Pattern, Problem, Reference};
use crate::model::strategy::Role;
use crate::model::units::Bytes;

const A: f32 = 0.75;

pub(super) const KERNEL: Kernel =
    Kernel { name: "saxpy", source: Some(include_str!("../../cl/saxpy.cl")), params: &[], job };

fn job(problem: &Problem) -> Result<Job, String> {
    let form = Form::of_floats(problem)?;
    Ok(Job {
        buffers: problem.buffers([Role::Input, Role::InOut]),
        command: form.launch_linear(&KERNEL, problem, &[&A.to_ne_bytes()])?,
        bytes: Bytes(3 * problem.cell.size.0),
        flops: 2 * problem.elements(),
        reference: Box::new(Saxpy { passes: problem.cell.series.passes as f32 }),
    })
}

struct Saxpy {
    passes: f32,
}

impl Reference for Saxpy {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        let mut x = vec![0.0; expected.len()];
        inputs[0].fill(first, &mut x);
        inputs[1].fill(first, expected);
        for (y, x) in expected.iter_mut().zip(x) {
            *y += self.passes * A * x;
        }
    }

    fn roundings(&self) -> f32 {
        self.passes + 3.0
    }
}
