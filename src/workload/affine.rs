//! Kernels of `x = a·x + b`: once and in place (`normalize`), or many times over (`flops`).

use std::time::Duration;

use multiversion::multiversion;
use multiversion::target::{match_target, target_cfg_f};

use super::form::Form;
use super::verify::Elementwise;
use super::{BuiltIn, Command, Job, Launch, Operand, Param, Pattern, Problem, USUAL_FORMS, native};
use crate::model::cell::{Series, Value};
use crate::model::strategy::Role;

/// Just above 1, so that every step shows in the result and the input never fades from it.
const A: f32 = 1.0 + 1.0 / 8192.0;
const B: f32 = 1.0 / 64.0;
/// Many more would overflow a float.
pub const MOST_STEPS: u32 = 640_000;
/// Elements that get the same number of steps; a multiple of every span.
const GRANULE: u64 = 256;
/// A step is two operations, on an element that is read and written.
const STEPS_PER_INTENSITY: f64 = 4.0;

const INTENSITY: Param = Param {
    name: "intensity",
    default: None,
    parse: |text| {
        let number = Value::Text(text.into()).as_f64()?;
        let is_valid = (1.0 / 16.0..=4096.0).contains(&number) && number.log2().fract() == 0.0;
        is_valid.then(|| {
            if number < 1.0 {
                Value::Text(format!("1/{}", 1.0 / number))
            } else {
                Value::Whole(number as u64)
            }
        })
    },
    valid_values: "a power of two from \"1/16\" to 4096 (operations per byte)",
};

const DURATION: Param = Param {
    name: "duration",
    default: None,
    parse: |text| {
        let time = humantime::parse_duration(text)
            .ok()
            .filter(|time| (Duration::from_micros(1)..=Duration::from_secs(1)).contains(time))?;
        Some(Value::Text(humantime::format_duration(time).to_string()))
    },
    valid_values: "a time from \"1us\" to \"1s\"",
};

pub(super) const NORMALIZE: BuiltIn = BuiltIn {
    name: "normalize",
    source: Some(include_str!("../../cl/normalize.cl")),
    params: &[],
    forms: USUAL_FORMS,
    job: normalize,
};

pub(super) const FLOPS: BuiltIn = BuiltIn {
    name: "flops",
    source: Some(include_str!("../../cl/flops.cl")),
    params: &[INTENSITY, DURATION],
    forms: USUAL_FORMS,
    job: flops,
};

/// The time that the series' kernel is to be calibrated to, if any.
pub fn duration(series: &Series) -> Option<Duration> {
    let given = series.params.get(DURATION.name).filter(|_| series.kernel == FLOPS.name)?;
    humantime::parse_duration(&given.to_string()).ok()
}

fn normalize(problem: &Problem) -> Result<Job, String> {
    let series = &problem.cell.series;
    let launch = Form::of_floats(problem)?.launch_linear(
        &NORMALIZE,
        problem,
        1,
        &[A, B].map(Operand::scalar),
    )?;
    // OpenCL C has a function called `normalize`.
    let command = Command::Launches(vec![Launch { entry: "normalize_frame".into(), ..launch }]);
    let reference = Affine { steps: series.passes * series.stages.max(1), every: 1 };
    Ok(Job {
        flops: 2 * problem.elements(),
        inputs_last: false,
        native: Some(Box::new(|buffers| {
            native::share(buffers[0], 16, 1, |_, values| advance(values, 1))
        })),
        ..problem.job([Role::InOut], command, reference)
    })
}

fn flops(problem: &Problem) -> Result<Job, String> {
    let is_calibrated = duration(&problem.cell.series).is_some();
    let per_element = match (problem.param(&INTENSITY).and_then(Value::as_f64), is_calibrated) {
        (Some(_), true) => return Err("flops takes `intensity` or `duration`, not both".into()),
        (None, true) => problem.steps.into(),
        (intensity, false) => STEPS_PER_INTENSITY * intensity.unwrap_or(1.0),
    };
    let affine =
        Affine { steps: per_element.max(1.0) as u32, every: (1.0 / per_element).max(1.0) as u32 };
    let mut form = Form::of_floats(problem)?;
    form.stream = problem.should_stream_output();
    form.defines = vec![("GRANULE", GRANULE)];
    let scalars = [
        Operand::scalar(A),
        Operand::scalar(B),
        Operand::scalar(affine.steps),
        Operand::scalar(affine.every),
    ];
    let command = Command::Launches(vec![form.launch_linear(&FLOPS, problem, 2, &scalars)?]);

    let period = GRANULE * u64::from(affine.every);
    let stepped =
        problem.elements() / period * GRANULE + (problem.elements() % period).min(GRANULE);
    let compute = move |input: &[f32], output: &mut [f32]| {
        native::share(output, period as usize, 1 + affine.steps as usize / 8, |first, output| {
            for (granule, (to, from)) in output
                .chunks_mut(GRANULE as usize)
                .zip(input[first..].chunks(GRANULE as usize))
                .enumerate()
            {
                to.copy_from_slice(from);
                advance(to, affine.steps_at(granule * GRANULE as usize));
            }
        });
    };
    let job = problem.job([Role::Input, Role::Output], command, affine);
    Ok(Job {
        // Each worker calibrates anew, so there is no one count.
        flops: if is_calibrated { 0 } else { 2 * stepped * u64::from(affine.steps) },
        grain: job.grain.filter(|_| !is_calibrated),
        native: native::in_to_out(compute),
        ..job
    })
}

#[multiversion(targets = "simd")]
fn advance(values: &mut [f32], steps: u32) {
    // Eight registers of independent values hide an FMA's latency.
    const CHAINS: usize = match_target! {
        "x86_64+avx512f" => 128,
        "x86_64+avx" => 64,
        _ => 32,
    };
    const HAS_FMA: bool = target_cfg_f!(any(target_feature = "fma", target_feature = "neon"));
    let step = |x: f32| if HAS_FMA { x.mul_add(A, B) } else { A * x + B };
    let (blocks, rest) = values.as_chunks_mut::<CHAINS>();
    for block in blocks {
        let mut registers = *block;
        for _ in 0..steps {
            for x in &mut registers {
                *x = step(*x);
            }
        }
        *block = registers;
    }
    for x in rest {
        *x = (0..steps).fold(*x, |x, _| step(x));
    }
}

#[derive(Clone, Copy)]
struct Affine {
    steps: u32,
    /// One granule in this many gets the steps.
    every: u32,
}

impl Affine {
    fn steps_at(self, element: usize) -> u32 {
        if (element / GRANULE as usize).is_multiple_of(self.every as usize) {
            self.steps
        } else {
            0
        }
    }
}

impl Elementwise for Affine {
    fn expect(&self, inputs: &[Pattern], first: usize, expected: &mut [f32]) {
        let scale = f64::from(A).powf(self.steps.into());
        let offset = f64::from(B) * (scale - 1.0) / (f64::from(A) - 1.0);
        inputs[0].fill(first, expected);
        for (_, x) in (first..)
            .zip(expected)
            .filter(|(index, _)| self.every == 1 || self.steps_at(*index) > 0)
        {
            *x = (scale * f64::from(*x) + offset) as f32;
        }
    }

    fn roundings(&self) -> f32 {
        self.steps as f32 + 1.0
    }
}
