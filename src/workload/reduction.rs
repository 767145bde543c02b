//! The sum of a buffer. A job in parts leaves one sum for each.

use multiversion::multiversion;
use rayon::prelude::*;

use super::form::Form;
use super::{
    Argument, BuiltIn, Command, ELEMENT_BYTES, Fixture, Job, Operand, Pattern, Problem, Reference,
    USUAL_FORMS, Values, native,
};
use crate::model::strategy::Role;
use crate::model::units::Bytes;

pub(super) const KERNEL: BuiltIn = BuiltIn {
    name: "reduction",
    source: Some(include_str!("../../cl/reduction.cl")),
    params: &[],
    forms: USUAL_FORMS,
    job,
};

/// Spans to an item: enough loads in flight to fill the memory bus, and to bury the tree's cost.
const STEPS: u64 = 16;
/// Elements that the host sums at a time.
const BLOCK: usize = 16 * 1024;

fn job(problem: &Problem) -> Result<Job, String> {
    let (mut form, runs) = (Form::of_floats(problem)?, problem.is_tuned_for_cpu());
    // The kernel must know its group's size, so `auto` cannot leave that to the driver.
    let tuned = if runs { 4 } else { 256.min(problem.device.max_work_group.max(1)) };
    let group = problem.linear_group()?.unwrap_or(tuned);
    form.defines = vec![("GROUP", group), ("STEPS", STEPS), ("RUNS", runs.into())];

    let (mut launches, mut fixtures) = (Vec::new(), Vec::new());
    let (mut from, mut count) = (Operand::Buffer(0), problem.elements());
    while launches.is_empty() || count > 1 {
        let sums = count.div_ceil(group * STEPS * form.span());
        let to = if sums == 1 { Operand::Buffer(1) } else { Operand::Fixture(fixtures.len()) };
        fixtures.extend(
            (sums > 1).then_some(Fixture { size: Bytes(sums * ELEMENT_BYTES), contents: None }),
        );
        launches.push(form.launch_groups(
            &KERNEL,
            sums,
            group,
            vec![from, to.clone(), Operand::scalar(count)],
        ));
        (from, count) = (to, sums);
    }
    let reduce = |input: &[f32], output: &mut [f32]| {
        let mut sums = vec![0.0; input.len().div_ceil(BLOCK)];
        native::share(&mut sums, 1, BLOCK / 2, |first, sums| {
            sums.iter_mut()
                .zip(input[first * BLOCK..].chunks(BLOCK))
                .for_each(|(to, block)| *to = sum(block));
        });
        output[0] = sum(&sums);
    };
    let reference = Sum {
        part: problem.window.start as usize..problem.window.end as usize,
        whole: (problem.cell.size.0 / ELEMENT_BYTES) as usize,
    };
    Ok(Job {
        buffers: vec![
            Argument::new(Role::Input, problem.window.clone()),
            Argument::new(Role::Output, 0..1),
        ],
        fixtures,
        flops: problem.elements(),
        inputs_last: false,
        native: native::in_to_out(reduce),
        ..problem.job([Role::Input], Command::Launches(launches), reference)
    })
}

#[multiversion(targets = "simd")]
fn sum(values: &[f32]) -> f32 {
    let (blocks, rest) = values.as_chunks::<64>();
    let mut sums = [0f32; 64];
    for block in blocks {
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum += value;
        }
    }
    sums.iter().chain(rest).sum()
}

struct Sum {
    part: std::ops::Range<usize>,
    /// The elements of all parts, which share one kind of input.
    whole: usize,
}

impl Reference for Sum {
    fn verify(&self, inputs: &[Pattern], _: usize, output: &[f32]) -> Result<(), String> {
        let of_block = |first: usize| {
            f64::from(sum(&inputs[0].to_vec(first, BLOCK.min(self.part.end - first))))
        };
        let due: f64 = self.part.clone().into_par_iter().step_by(BLOCK).map(of_block).sum();
        (f64::from(output[0]) == due)
            .then_some(())
            .ok_or_else(|| format!("the sum is {:?}, not {due:?}", output[0]))
    }

    /// A tolerance for rounding would let a large sum lose elements unseen.
    fn values(&self, is_verified: bool) -> Values {
        if is_verified { Values::Summable(self.whole) } else { Values::Signed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_right_sum_passes_in_any_order_and_no_zero_earlier_or_short_one_does() {
        for count in [1, 2, 5, 2048, 4096, 100_003] {
            let (reference, mut earlier) = (Sum { part: 0..count, whole: count }, 0.0);
            for seed in 0..300 {
                let inputs = [Pattern::new(reference.values(true), seed)];
                let values = inputs[0].to_vec(0, count);
                let passes = |found: f32| reference.verify(&inputs, 0, &[found]).is_ok();
                assert!(passes(values.iter().sum()) && passes(values.iter().rev().sum()));
                let short = sum(&values[..count.saturating_sub(1024)]);
                assert!(![0.0, earlier, short].into_iter().any(passes), "{count}, seed {seed}");
                earlier = sum(&values);
            }
        }
    }
}
