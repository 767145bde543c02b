//! Whether a config's arguments are those that the kernel takes.

use super::{Element, Kind, OwnArgument, OwnKernel};
use crate::model::strategy::Role;

/// One of a kernel's parameters, as its driver describes it.
pub struct Parameter {
    pub name: String,
    pub space: Space,
    /// Such as `float4*`.
    pub type_name: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Global,
    Constant,
    Local,
    Private,
}

impl OwnKernel {
    /// A driver may describe no parameter, and then only their count is known.
    pub fn check_signature(
        &self,
        entry: &str,
        parameters: &[Option<Parameter>],
    ) -> Result<(), String> {
        if parameters.len() != self.arguments.len() {
            return Err(format!(
                "{}: {entry} takes {} arguments, and `args` has {}",
                self.arguments[0].amount.place,
                parameters.len(),
                self.arguments.len()
            ));
        }
        let mut pairs = (1..)
            .zip(&self.arguments)
            .zip(parameters)
            .filter_map(|(numbered, parameter)| Some((numbered, parameter.as_ref()?)));
        let Some(((number, argument), parameter)) =
            pairs.find(|((_, argument), parameter)| !argument.fits(parameter))
        else {
            return Ok(());
        };
        let space = match parameter.space {
            Space::Global => "__global ",
            Space::Constant => "__constant ",
            Space::Local => "__local ",
            Space::Private => "",
        };
        let given = match argument.kind {
            Kind::Buffer(role) => format!("an {role} buffer of"),
            Kind::Local => "local memory of".into(),
            Kind::Scalar => "a scalar".into(),
        };
        Err(format!(
            "{}: argument {number} of {entry} is `{space}{} {}`, and `args` gives {given} {}",
            argument.amount.place, parameter.type_name, parameter.name, argument.element
        ))
    }
}

impl OwnArgument {
    /// A typedef or struct is taken on trust, and a buffer may be seen as vectors of its scalars.
    fn fits(&self, parameter: &Parameter) -> bool {
        let declared = parameter.type_name.trim_end_matches(['*', ' ']).parse::<Element>().ok();
        let is_same_scalar = declared.is_none_or(|declared| declared.scalar == self.element.scalar);
        match (self.kind, parameter.space) {
            (Kind::Buffer(_), Space::Global) => {
                is_same_scalar && parameter.type_name.ends_with('*')
            }
            (Kind::Buffer(Role::Input), Space::Constant) | (Kind::Local, Space::Local) => {
                is_same_scalar
            }
            (Kind::Scalar, Space::Private) => {
                declared.is_none_or(|declared| declared == self.element)
            }
            _ => false,
        }
    }
}
