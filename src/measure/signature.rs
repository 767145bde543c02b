//! Whether the operands that a config gives are those that the kernel takes.

use crate::job::{DataType, Element, Launch, Operand, Part, Resource};
use crate::model::buffer::Role;
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::model::visit::{Status, Unmeasured};
use crate::opencl::{AddressSpace, Image, ImageAccess, Parameter};

/// A driver may describe no parameter, and then only their count is checked.
pub fn check(
    part: &Part,
    launch: &Launch,
    parameters: &[Option<Parameter>],
    device: &Device,
) -> Result<(), Unmeasured> {
    let Some(place) = &launch.declared_at else { return Ok(()) };
    let entry = &launch.entry;
    let operands = &launch.call.operands;
    if parameters.len() != operands.len() {
        return Err(Status::Error.because(format!(
            "{place}: {entry} takes {} arguments, and `args` has {}",
            parameters.len(),
            operands.len()
        )));
    }
    for (number, (operand, parameter)) in (1..).zip(operands.iter().zip(parameters)) {
        let Some(parameter) = parameter else { continue };
        let given = Given::of(part, operand);
        if !given.fits(parameter) {
            return Err(Status::Error.because(format!(
                "{place}: argument {number} of {entry} is `{parameter}`, and `args` gives {}",
                given.describe()
            )));
        }
        let limit = device.max_constant_buffer;
        let is_too_large = matches!(given, Given::Buffer { size, .. } if size > limit);
        if parameter.space == AddressSpace::Constant && is_too_large {
            return Err(Status::Skipped.because(format!(
                "the device's largest __constant buffer is {limit} (CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)"
            )));
        }
    }
    Ok(())
}

pub enum Given {
    Buffer { role: Role, data_type: DataType, size: Bytes },
    Image(Role, Image),
    Null,
    Sampler,
    Local(DataType),
    Value(DataType),
}

impl Given {
    pub fn of(part: &Part, operand: &Operand) -> Self {
        let memory = |resource: &Resource, size: Option<Bytes>| match resource.image {
            Some(image) => Self::Image(resource.role, image),
            None => Self::Buffer {
                role: resource.role,
                data_type: resource.data_type.clone(),
                size: size.unwrap_or(resource.size()),
            },
        };
        match operand {
            Operand::Resource(index) => memory(&part.resources[*index], None),
            Operand::SubBuffer { resource, bytes } => {
                memory(&part.resources[*resource], Some(Bytes(bytes.end - bytes.start)))
            }
            Operand::Fixture(index) => memory(&part.fixtures[*index], None),
            Operand::Null => Self::Null,
            Operand::Sampler(_) => Self::Sampler,
            Operand::Local { data_type, .. } => Self::Local(data_type.clone()),
            Operand::Value { data_type, .. } => Self::Value(data_type.clone()),
            Operand::Steps(_) => Self::Value(Element::UINT.into()),
        }
    }

    /// A buffer may be seen as vectors of its scalars, or as bytes. A typedef or struct is for
    /// [`type_sizes`](super::type_sizes) to judge.
    fn fits(&self, parameter: &Parameter) -> bool {
        let type_name = parameter.type_name.as_str();
        let declared = built_in_type(parameter);
        let is_pointer = type_name.ends_with('*');
        let is_handle = type_name.starts_with("image") || type_name == "sampler_t";
        let has_scalars = |data_type: &DataType| {
            declared.is_none_or(|declared| {
                let is_bytes = declared.bytes() == 1 && data_type.bytes() > 1;
                is_bytes || data_type.scalars().iter().all(|&scalar| scalar == declared.scalar)
            })
        };
        match (self, parameter.space) {
            (Self::Image(role, image), _) => {
                let is_allowed = match parameter.access {
                    Some(ImageAccess::ReadOnly) => *role != Role::Output,
                    Some(ImageAccess::WriteOnly) => *role != Role::Input,
                    None => true,
                };
                is_allowed && type_name == format!("image{}d_t", image.dimensions)
            }
            (Self::Sampler, _) => type_name == "sampler_t",
            _ if is_handle && !is_pointer => false,
            (Self::Null, AddressSpace::Global | AddressSpace::Constant) => true,
            (Self::Buffer { data_type, .. }, AddressSpace::Global) => has_scalars(data_type),
            (Self::Buffer { role, data_type, .. }, AddressSpace::Constant) => {
                *role != Role::Output && has_scalars(data_type)
            }
            (Self::Local(data_type), AddressSpace::Local) => has_scalars(data_type),
            (Self::Value(data_type), AddressSpace::Private) => {
                // A struct may spell a value in bytes, as no expression can spell a NaN.
                declared.is_none_or(|declared| match data_type.element() {
                    Some(element) => element == declared,
                    None => data_type.bytes() == DataType::from(declared).bytes(),
                })
            }
            _ => false,
        }
    }

    fn describe(&self) -> String {
        let article = |role: &Role| if *role == Role::Scratch { "a" } else { "an" };
        match self {
            Self::Buffer { role, data_type, .. } => {
                format!("{} {role} buffer of {data_type}", article(role))
            }
            Self::Image(role, image) => {
                format!("{} {role} image{}d", article(role), image.dimensions)
            }
            Self::Null => "null".into(),
            Self::Sampler => "a sampler".into(),
            Self::Local(data_type) => format!("local memory of {data_type}"),
            Self::Value(data_type) if data_type.scalars().len() == 1 => {
                format!("a scalar {data_type}")
            }
            Self::Value(data_type) => format!("a value of {data_type}"),
        }
    }
}

/// Returns the name of the parameter's type, or of the type that it points to.
pub fn bare_type(parameter: &Parameter) -> &str {
    parameter.type_name.trim_end_matches(['*', ' '])
}

pub fn built_in_type(parameter: &Parameter) -> Option<Element> {
    bare_type(parameter).parse().ok()
}
