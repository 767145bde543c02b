//! Checks an output against what is expected of it: by a formula, from a file, or from another launch.

mod compare;
mod hints;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::formula::Formula;
use super::inputs::{Inputs, Npy};
use super::{Element, Part, Resource};
use crate::model::buffer::Role;

/// An output holds the first byte before a launch that is checked, and the second before a launch
/// that others are checked against. They differ, so that an element that neither writes does not pass.
pub const CHECKED_POISON: u8 = 0x5a;
pub const RECORDED_POISON: u8 = 0xa5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub expected: Expected,
    pub matching: Matching,
    /// A formula knows its own roundings, and takes no notice of this.
    pub tolerance: Tolerance,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expected {
    /// The part's formula gives the output.
    Formula,
    File(Npy),
    /// A reference kernel gives the output, or else another variant.
    Launch,
}

/// What must agree between the output and the expected one.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Matching {
    Each,
    Sum,
    AnyOrder,
}

/// A float may be off by `relative` times its own size, plus `absolute`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    /// An integer may be off by this much, which it may only where it stands for a rounded float.
    pub steps: u8,
}

/// The outputs of a launch that others are checked against.
pub struct Recording {
    /// Messages call the launch this.
    pub name: String,
    /// There is one for each resource that has a check.
    pub outputs: Vec<Vec<u8>>,
}

/// All that the expected outputs follow from.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub inputs: &'a Inputs,
    /// The kernel ran this many times on the inputs.
    pub repeats: u32,
    pub recording: Option<&'a Recording>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mismatch {
    Wrong(String),
    /// The output differs from another launch's, and either could be the wrong one.
    Disagrees(String),
    /// Nothing in the output could show whether it is right.
    Unverifiable(String),
}

impl Check {
    pub const BY_FORMULA: Self = Self {
        expected: Expected::Formula,
        matching: Matching::Each,
        tolerance: Tolerance { relative: 0.0, absolute: 0.0, steps: 0 },
    };
}

/// Checks `found`, which is what the part left in its resource number `index`. Messages call that `name`.
pub fn output(
    part: &Part,
    index: usize,
    name: &str,
    found: &[u8],
    evidence: Evidence,
) -> Result<(), Mismatch> {
    let resource = &part.resources[index];
    let Some(check) = &resource.check else { return Ok(()) };
    let nothing = || Mismatch::Unverifiable(format!("there is nothing to check {name} against"));
    let (due, source) = match &check.expected {
        Expected::Formula => {
            let formula = part.formula.as_ref().ok_or_else(nothing)?;
            let difference = against_formula(formula, resource, found, evidence);
            return difference
                .map_or(Ok(()), |text| Err(Mismatch::Wrong(format!("in {name}, {text}"))));
        }
        Expected::File(file) => {
            (evidence.inputs.expected_file(index).ok_or_else(nothing)?, &file.file.name)
        }
        Expected::Launch => {
            let recording = evidence.recording.ok_or_else(nothing)?;
            let place = part.resources[..index].iter().filter_map(|other| other.check.as_ref());
            (&recording.outputs[place.count()][..], &recording.name)
        }
    };
    let data_type = &resource.data_type;
    let mut substance = Vec::new();
    for field in data_type.fields().iter() {
        let name = match field.name.as_str() {
            "" => name.to_owned(),
            field => format!("`{field}` of {name}"),
        };
        let found = data_type.gather(field, found);
        // A file has no padding.
        let is_file = matches!(check.expected, Expected::File(_));
        let due = if is_file { due.into() } else { data_type.gather(field, due) };
        let column = Column { element: field.element, name: &name, found: &found, due: &due };
        column.compare(resource.role, check, source)?;
        substance.push(column.require_substance(check.matching));
    }
    substance.into_iter().reduce(Result::or).unwrap_or(Ok(()))
}

/// One field of all an output's elements.
struct Column<'a> {
    element: Element,
    name: &'a str,
    found: &'a [u8],
    due: &'a [u8],
}

impl Column<'_> {
    fn compare(&self, role: Role, check: &Check, source: &str) -> Result<(), Mismatch> {
        let &Self { element, name, found, due } = self;
        let Some(difference) =
            compare::difference(element, check.matching, check.tolerance, found, due)
        else {
            return Ok(());
        };
        if role == Role::Output
            && let Some(index) = compare::first_unwritten(element, found, due)
        {
            return Err(Mismatch::Wrong(format!(
                "in {name}, element {index} is never written; check the order of `args`, and note that a buffer that the kernel reads, or writes only in part, is an `inout`"
            )));
        }
        if role == Role::Output
            && check.expected == Expected::Launch
            && let Some(index) = compare::first_unrecorded(element, found, due)
        {
            return Err(Mismatch::Unverifiable(format!(
                "{source} never writes element {index} of {name}; check its `global`"
            )));
        }
        let hint = hints::for_difference(element, check, found, due);
        let text = format!("in {name}, {difference} in {source}{hint}");
        Err(if check.expected == Expected::Launch {
            Mismatch::Disagrees(text)
        } else {
            Mismatch::Wrong(text)
        })
    }

    /// Two outputs that agree show nothing unless they hold a number.
    fn require_substance(&self, matching: Matching) -> Result<(), Mismatch> {
        let scalar = self.element.scalar;
        let lack = if !compare::has_finite_value(scalar, self.due) {
            "has no finite value"
        } else if matching == Matching::Sum && !compare::has_finite_sum(scalar, self.due) {
            "has no finite sum"
        } else {
            return Ok(());
        };
        Err(Mismatch::Unverifiable(format!(
            "{} {lack}, so nothing was checked; give the inputs `values` that suit the kernel",
            self.name
        )))
    }
}

/// The expected output is made a block at a time, so that it stays in each core's cache.
fn against_formula(
    formula: &Formula,
    resource: &Resource,
    found: &[u8],
    evidence: Evidence,
) -> Option<String> {
    let scalar = resource.scalar();
    let width = scalar.bytes();
    let interior = resource.interior();
    let start = (resource.offset() + interior.start) / width;
    let found = &found[interior];
    let end = start + found.len() / width;
    let predictor = formula.predictor(evidence.repeats);
    let check_block = |(block, found): (usize, &[u8])| {
        let first = start + block * predictor.block;
        // Doubles give the bytes an alignment that suits every scalar.
        let mut room = vec![0f64; found.len().div_ceil(size_of::<f64>())];
        let due = &mut bytemuck::cast_slice_mut(&mut room)[..found.len()];
        let tolerance = (predictor.predict)(evidence.inputs, first, due);
        let at = compare::first_outside(scalar, tolerance, found, due)?;
        let [found, due] = [found, due].map(|bytes| scalar.show_at(bytes, at));
        Some(format!("element {} of {end} is {found}, and {due} on the host", first + at))
    };
    found.par_chunks(predictor.block * width).enumerate().find_map_first(check_block)
}

#[cfg(test)]
mod tests;
