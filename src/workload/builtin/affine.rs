//! Kernels of `x = a·x + b`: once and in place (`normalize`), or many times over (`flops`).

use std::time::Duration;

use strum::VariantArray;

use super::form::Form;
use super::{BuiltIn, Param, Problem, USUAL_FORMS, draft};
use crate::job::formula::{Affine, Arithmetic, Formula};
use crate::job::inputs::{Contents, Noise};
use crate::job::{Command, Element, Number, Operand, Resource, Scalar};
use crate::model::buffer::Role;
use crate::model::cell::ParamValue;
use crate::model::work::{Character, Items};
use crate::workload::{Draft, ELEMENT_BYTES};

/// From this many steps on, one more hardly changes the intensity.
const MANY_STEPS: u32 = 64;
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

const TYPE: Param = Param {
    name: "type",
    default: None,
    parse: |text| parse_type(text).map(|_| ParamValue::Text(text.into())),
    valid_values: "float, double, half, int, int24, short or char",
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
    params: &[INTENSITY, DURATION, TYPE],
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

fn parse_type(text: &str) -> Option<Arithmetic> {
    Arithmetic::VARIANTS.iter().copied().find(|arithmetic| arithmetic.to_string() == text)
}

fn coefficients(arithmetic: Arithmetic) -> Vec<Operand> {
    let scalar = if arithmetic == Arithmetic::Half { Scalar::Float } else { arithmetic.scalar() };
    let operand = |value: f32| Operand::Value {
        data_type: Element::of(scalar).into(),
        bytes: scalar.encode(Number::from_f64(value.into())),
    };
    arithmetic.coefficients().map(operand).into()
}

fn normalize(problem: &Problem) -> Result<Draft, String> {
    let arithmetic = Arithmetic::Float;
    let mut launch = Form::of_floats(problem)?.launch_linear(
        &NORMALIZE,
        problem,
        1,
        &coefficients(arithmetic),
    )?;
    // OpenCL C has a function called `normalize`.
    launch.entry = "normalize_frame".into();
    let resources = vec![problem.floats("x", Role::InOut)];
    let formula = Formula::Affine(Affine { arithmetic, steps: 1, every: 1, is_in_place: true });
    let mut draft = draft(resources, vec![Command::Launch(launch)], formula, Character::Dense);
    draft.flops = 2 * problem.elements();
    Ok(draft)
}

fn flops(problem: &Problem) -> Result<Draft, String> {
    let duration =
        problem.param(&DURATION).and_then(|time| humantime::parse_duration(&time.to_string()).ok());
    let affine = steps(problem, duration)?;
    let scalar = affine.arithmetic.scalar();
    let element_bytes = scalar.bytes() as u64;
    problem.require(scalar)?;
    if !problem.size().0.is_multiple_of(element_bytes) {
        return Err(format!("the size is no whole number of {scalar}s"));
    }

    let mut form = Form::new(problem, scalar)?;
    if form.span() > GRANULE {
        return Err(format!("a work item of flops takes at most {GRANULE} elements"));
    }
    form.stream = problem.should_stream_output();
    form.defines = vec![("GRANULE", GRANULE)];
    if affine.arithmetic == Arithmetic::Int24 {
        form.defines.push(("MAD24", 1));
    }
    let mut scalars = coefficients(affine.arithmetic);
    scalars.extend([Operand::Steps(affine.steps), Operand::value(Element::UINT, affine.every)]);
    let commands = vec![Command::Launch(form.launch_linear(&FLOPS, problem, 2, &scalars)?)];
    let resources = buffers(problem, affine.arithmetic);
    let mut draft = draft(resources, commands, Formula::Affine(affine), Character::Arithmetic);

    if duration.is_some() {
        // Each worker calibrates anew, so there is no one count of operations.
        draft.duration = duration;
        draft.grain = None;
        return Ok(draft);
    }
    let elements = problem.size().0 / element_bytes;
    let period = GRANULE * u64::from(affine.every);
    let stepped = elements / period * GRANULE + (elements % period).min(GRANULE);
    draft.flops = 2 * stepped * u64::from(affine.steps);
    if !scalar.is_float() {
        draft.items = Some(Items::new(draft.flops, "operations"));
    }
    Ok(draft)
}

fn steps(problem: &Problem, duration: Option<Duration>) -> Result<Affine, String> {
    let given = problem.param(&TYPE).and_then(|name| parse_type(&name.to_string()));
    let arithmetic = given.unwrap_or(Arithmetic::Float);
    let intensity = problem.param(&INTENSITY).and_then(ParamValue::as_f64);
    let for_each_element = match (intensity, duration) {
        (Some(_), Some(_)) => return Err("flops takes `intensity` or `duration`, not both".into()),
        // Calibration starts from one step.
        (None, Some(_)) => 1.0,
        // A step is two operations, on an element that is both read and written.
        (intensity, None) => intensity.unwrap_or(1.0) * arithmetic.scalar().bytes() as f64,
    };
    let steps = for_each_element.max(1.0) as u32;
    Ok(Affine {
        arithmetic,
        steps: if arithmetic.has_short_period() && steps >= MANY_STEPS { steps | 1 } else { steps },
        every: (1.0 / for_each_element).max(1.0) as u32,
        is_in_place: false,
    })
}

fn buffers(problem: &Problem, arithmetic: Arithmetic) -> Vec<Resource> {
    let element = Element::of(arithmetic.scalar());
    let index = |float: u64| float * ELEMENT_BYTES / element.bytes();
    let noise = match arithmetic {
        Arithmetic::Double => Noise::Doubles,
        Arithmetic::Half => Noise::Halves,
        // The bits of random floats serve as random integers.
        _ => Noise::Positive,
    };
    let mut resources = problem.input_and_output();
    resources[0].contents = Some(Contents::Noise(noise));
    for resource in &mut resources {
        resource.data_type = element.into();
        resource.window = index(problem.window.start)..index(problem.window.end);
    }
    resources
}
