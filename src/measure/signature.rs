//! Whether the operands that a config gives are those that the kernel takes.

use crate::job::{Element, Launch, Operand, Part};
use crate::model::buffer::Role;
use crate::opencl::{AddressSpace, Parameter};

/// A driver may describe no parameter, and then only their count is checked.
pub fn check(part: &Part, launch: &Launch, parameters: &[Option<Parameter>]) -> Result<(), String> {
    let Some(place) = &launch.declared_at else { return Ok(()) };
    let entry = &launch.entry;
    if parameters.len() != launch.operands.len() {
        return Err(format!(
            "{place}: {entry} takes {} arguments, and `args` has {}",
            parameters.len(),
            launch.operands.len()
        ));
    }
    for (number, (operand, parameter)) in (1..).zip(launch.operands.iter().zip(parameters)) {
        let given = Given::of(part, operand);
        if let Some(parameter) = parameter
            && !given.fits(parameter)
        {
            return Err(format!(
                "{place}: argument {number} of {entry} is `{}`, and `args` gives {}",
                declaration(parameter),
                given.describe()
            ));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Given {
    Buffer(Role, Element),
    Local(Element),
    Scalar(Element),
}

impl Given {
    fn of(part: &Part, operand: &Operand) -> Self {
        match *operand {
            Operand::Resource(index) => {
                Self::Buffer(part.resources[index].role, part.resources[index].element)
            }
            Operand::Fixture(index) => {
                Self::Buffer(part.fixtures[index].role, part.fixtures[index].element)
            }
            Operand::Local { element, .. } => Self::Local(element),
            Operand::Scalar { element, .. } => Self::Scalar(element),
            Operand::Steps(_) => Self::Scalar(Element::UINT),
        }
    }

    /// A typedef or struct is taken on trust, and a buffer may be seen as vectors of its scalars.
    fn fits(self, parameter: &Parameter) -> bool {
        let declared = parameter.type_name.trim_end_matches(['*', ' ']).parse::<Element>().ok();
        let has_scalar =
            |element: Element| declared.is_none_or(|declared| declared.scalar == element.scalar);
        match (self, parameter.space) {
            (Self::Buffer(_, element), AddressSpace::Global) => {
                has_scalar(element) && parameter.type_name.ends_with('*')
            }
            (Self::Buffer(Role::Input, element), AddressSpace::Constant) => has_scalar(element),
            (Self::Local(element), AddressSpace::Local) => has_scalar(element),
            (Self::Scalar(element), AddressSpace::Private) => {
                declared.is_none_or(|declared| declared == element)
            }
            _ => false,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Buffer(role, element) => format!("an {role} buffer of {element}"),
            Self::Local(element) => format!("local memory of {element}"),
            Self::Scalar(element) => format!("a scalar {element}"),
        }
    }
}

fn declaration(parameter: &Parameter) -> String {
    let space = match parameter.space {
        AddressSpace::Global => "__global ",
        AddressSpace::Constant => "__constant ",
        AddressSpace::Local => "__local ",
        AddressSpace::Private => "",
    };
    format!("{space}{} {}", parameter.type_name, parameter.name)
}
