//! Kernels of `x = a·x + b`: once and in place (`normalize`), or many times over (`flops`).

use std::time::Duration;

use super::form::Form;
use super::{BuiltIn, Param, Problem, USUAL_FORMS, draft};
use crate::job::formula::{Affine, Formula};
use crate::job::{Command, Element, Operand};
use crate::model::buffer::Role;
use crate::model::cell::ParamValue;
use crate::model::work::Character;
use crate::workload::Draft;

/// A step is two operations, on an element that is read and written.
const STEPS_PER_INTENSITY: f64 = 4.0;
const GRANULE: u64 = Affine::GRANULE as u64;

const INTENSITY: Param = Param {
    name: "intensity",
    default: None,
    parse: parse_intensity,
    valid_values: "a power of two from \"1/16\" to 4096 (operations per byte)",
};

const DURATION: Param = Param {
    name: "duration",
    default: None,
    parse: parse_duration,
    valid_values: "a time from \"1us\" to \"1s\"",
};

pub(super) const NORMALIZE: BuiltIn = BuiltIn {
    name: "normalize",
    source: Some(include_str!("../../../cl/normalize.cl")),
    params: &[],
    forms: USUAL_FORMS,
    draft: normalize,
};

pub(super) const FLOPS: BuiltIn = BuiltIn {
    name: "flops",
    source: Some(include_str!("../../../cl/flops.cl")),
    params: &[INTENSITY, DURATION],
    forms: USUAL_FORMS,
    draft: flops,
};

fn parse_intensity(text: &str) -> Option<ParamValue> {
    let number = ParamValue::Text(text.into()).as_f64()?;
    if !(1.0 / 16.0..=4096.0).contains(&number) || number.log2().fract() != 0.0 {
        None
    } else if number < 1.0 {
        Some(ParamValue::Text(format!("1/{}", 1.0 / number)))
    } else {
        Some(ParamValue::Whole(number as u64))
    }
}

fn parse_duration(text: &str) -> Option<ParamValue> {
    let time = humantime::parse_duration(text).ok()?;
    let is_valid = (Duration::from_micros(1)..=Duration::from_secs(1)).contains(&time);
    is_valid.then(|| ParamValue::Text(humantime::format_duration(time).to_string()))
}

fn coefficients() -> Vec<Operand> {
    [Affine::A, Affine::B].map(|value| Operand::value(Element::FLOAT, value)).into()
}

fn normalize(problem: &Problem) -> Result<Draft, String> {
    let mut launch =
        Form::of_floats(problem)?.launch_linear(&NORMALIZE, problem, 1, &coefficients())?;
    // OpenCL C has a function called `normalize`.
    launch.entry = "normalize_frame".into();
    let resources = vec![problem.floats("x", Role::InOut)];
    let formula = Formula::Affine(Affine { steps: 1, every: 1, is_in_place: true });
    let mut draft = draft(resources, vec![Command::Launch(launch)], formula, Character::Dense);
    draft.flops = 2 * problem.elements();
    Ok(draft)
}

fn flops(problem: &Problem) -> Result<Draft, String> {
    let intensity = problem.param(&INTENSITY).and_then(ParamValue::as_f64);
    let duration =
        problem.param(&DURATION).and_then(|time| humantime::parse_duration(&time.to_string()).ok());
    let steps_per_element = match (intensity, duration) {
        (Some(_), Some(_)) => return Err("flops takes `intensity` or `duration`, not both".into()),
        // Calibration starts from one step.
        (None, Some(_)) => 1.0,
        (intensity, None) => STEPS_PER_INTENSITY * intensity.unwrap_or(1.0),
    };
    let affine = Affine {
        steps: steps_per_element.max(1.0) as u32,
        every: (1.0 / steps_per_element).max(1.0) as u32,
        is_in_place: false,
    };
    let mut form = Form::of_floats(problem)?;
    form.stream = problem.should_stream_output();
    form.defines = vec![("GRANULE", GRANULE)];
    let mut scalars = coefficients();
    scalars.extend([Operand::Steps(affine.steps), Operand::value(Element::UINT, affine.every)]);
    let commands = vec![Command::Launch(form.launch_linear(&FLOPS, problem, 2, &scalars)?)];
    let mut draft =
        draft(problem.input_and_output(), commands, Formula::Affine(affine), Character::Arithmetic);

    if duration.is_some() {
        // Each worker calibrates anew, so there is no one count of operations.
        draft.duration = duration;
        draft.grain = None;
    } else {
        let period = GRANULE * u64::from(affine.every);
        let stepped =
            problem.elements() / period * GRANULE + (problem.elements() % period).min(GRANULE);
        draft.flops = 2 * stepped * u64::from(affine.steps);
    }
    Ok(draft)
}
