//! Evaluates a custom kernel's expressions for a cell, which gives the part of its job.

use itertools::{Itertools, chain};

use super::expression::Variables;
use super::{Argument, ArgumentKind, CustomKernel, Expression, Routine, Values};
use crate::job::check::{Check, Expected, Matching};
use crate::job::inputs::{Contents, Noise};
use crate::job::{Command, Launch, Number, Operand, Part, ProgramSource, Resource, Scalar};
use crate::model::buffer::Role;
use crate::model::cell::{Cell, WorkGroup};
use crate::model::units::Bytes;
use crate::model::work::Character;
use crate::opencl::ARGUMENT_INFO;
use crate::workload::{Draft, ELEMENT_BYTES, Unfit};

/// Every expression may use these, beside params and definitions.
pub const VARIABLES: [&str; 5] =
    ["size", "n", GROUP_VARIABLES[0], GROUP_VARIABLES[1], GROUP_VARIABLES[2]];
pub(super) const GROUP_VARIABLES: [&str; 3] = ["work_group", "work_group_x", "work_group_y"];
/// No length or launch is longer, so that none overflows when counted in bytes.
const LARGEST_COUNT: i128 = 1 << 48;

/// A custom kernel at one cell that its `where` admits.
pub struct Evaluation<'a> {
    kernel: &'a CustomKernel,
    cell: &'a Cell,
    variables: Variables,
}

impl CustomKernel {
    pub fn at<'a>(&'a self, cell: &'a Cell) -> Result<Evaluation<'a>, Unfit> {
        let variables = self.variables(cell)?;
        if let Some(condition) = &self.condition
            && !condition.is_true(&variables)?
        {
            return Err(Unfit::Excluded);
        }
        Ok(Evaluation { kernel: self, cell, variables })
    }

    fn variables(&self, cell: &Cell) -> Result<Variables, Unfit> {
        let element = self.buffers().next().map_or(ELEMENT_BYTES, |first| first.element.bytes());
        Unfit::unless(cell.size.0.is_multiple_of(element), || {
            format!("the size is no whole number of {element}-byte elements")
        })?;
        let mut variables = Variables::default();
        variables.set_count("size", cell.size.0);
        variables.set_count("n", cell.size.0 / element);
        if let Some(sides) = cell.series.work_group.local_size() {
            let counts = [sides.iter().product(), sides[0], sides.get(1).copied().unwrap_or(1)];
            for (name, count) in GROUP_VARIABLES.into_iter().zip(counts) {
                variables.set_count(name, count);
            }
        } else {
            Unfit::unless(!self.reads_work_group(), || {
                format!("{} uses its work group's size, so that cannot be auto", self.name)
            })?;
        }
        for (name, value) in chain(&cell.series.params, &cell.series.tuning) {
            variables.set_param(name, value);
        }
        for (name, expression) in &self.definitions {
            variables.define(name, expression)?;
        }
        Ok(variables)
    }
}

impl Evaluation<'_> {
    pub fn draft(&self) -> Result<Draft, Unfit> {
        let kernel = self.kernel;
        let part = self.part(&kernel.main, self.cell.series.work_group)?;
        let amount =
            |expression: &Expression| Ok(expression.number(&self.variables)?.as_f64() as u64);
        let moved = |resource: &Resource| Bytes(resource.role.accesses() * resource.size().0);
        Ok(Draft {
            bytes: match &kernel.bytes {
                Some(given) => Bytes(amount(given)?),
                None => part.resources.iter().map(moved).sum(),
            },
            flops: kernel.flops.as_ref().map_or(Ok(0), amount)?,
            character: Character::Unknown,
            grain: None,
            duration: None,
            part,
        })
    }

    /// The reference kernel's name and part, if it has one and some output is checked against it.
    pub fn reference(&self) -> Result<Option<(String, Part)>, Unfit> {
        let Some(routine) = self.kernel.reference.as_ref().filter(|_| self.kernel.needs_launch())
        else {
            return Ok(None);
        };
        let name = format!("the reference kernel {}", routine.entry);
        Ok(Some((name, self.part(routine, WorkGroup::Auto)?)))
    }

    fn part(&self, routine: &Routine, work_group: WorkGroup) -> Result<Part, Unfit> {
        let mut resources = Vec::new();
        let mut operands = Vec::new();
        for argument in &self.kernel.arguments {
            let element = argument.element;
            operands.push(match argument.kind {
                ArgumentKind::Scalar => {
                    let value = self.scalar(&argument.amount, element.scalar)?;
                    Operand::Scalar { element, bytes: element.scalar.encode(value) }
                }
                ArgumentKind::Local => Operand::Local {
                    element,
                    size: Bytes(self.count(&argument.amount)? * element.bytes()),
                },
                ArgumentKind::Buffer(role) => {
                    let index = resources.len();
                    resources.push(self.resource(argument, role, index)?);
                    Operand::Resource(index)
                }
            });
        }
        let local = self.local_size(routine, work_group)?;
        let launch = Launch {
            program: ProgramSource { text: routine.source.built(), options: self.options() },
            entry: routine.entry.clone(),
            operands,
            global: self.global_size(routine, local.as_deref())?,
            local,
            declared_at: Some(self.kernel.arguments[0].amount.place.clone()),
        };
        Ok(Part {
            resources,
            fixtures: Vec::new(),
            commands: vec![Command::Launch(launch)],
            formula: None,
            depends_on_data: true,
        })
    }

    fn options(&self) -> String {
        let series = &self.cell.series;
        let given = [ARGUMENT_INFO.to_owned(), self.kernel.options.clone()];
        let defines =
            chain(&series.params, &series.tuning).map(|(name, value)| format!("-D{name}={value}"));
        chain(given, defines).filter(|option| !option.is_empty()).join(" ")
    }

    fn local_size(&self, routine: &Routine, swept: WorkGroup) -> Result<Option<Vec<u64>>, Unfit> {
        if !routine.local.is_empty() {
            return self.counts(&routine.local).map(Some);
        }
        let Some(mut local) = swept.local_size() else { return Ok(None) };
        Unfit::unless(local.len() <= routine.global.len(), || {
            format!("work group {swept} is 2-D, and {} is 1-D", self.kernel.name)
        })?;
        local.resize(routine.global.len(), 1);
        Ok(Some(local))
    }

    fn global_size(&self, routine: &Routine, local: Option<&[u64]>) -> Result<Vec<u64>, Unfit> {
        let global = self.counts(&routine.global)?;
        let Some(local) = local else { return Ok(global) };
        let rounded = global.iter().zip(local).map(|(items, group)| items.next_multiple_of(*group));
        let rounded = rounded.collect_vec();
        Unfit::unless(routine.is_guarded || rounded == global, || {
            format!(
                "the launch of {} is no whole number of work groups; if the kernel checks its bounds, say `guarded = true`",
                routine.entry
            )
        })?;
        Ok(rounded)
    }

    fn resource(&self, argument: &Argument, role: Role, index: usize) -> Result<Resource, Unfit> {
        let length = self.count(&argument.amount)?;
        let scalars = length * argument.element.lanes;
        let mut resource =
            Resource::new(format!("buffer {}", index + 1), role, argument.element, 0..length);
        if role.is_uploaded() {
            resource.contents = Some(self.contents(argument, scalars)?);
        }
        resource.is_restored = role == Role::InOut && self.cell.series.restore != Some(false);
        if let Some(matching) = argument.matching {
            let expected = self.expected(argument, matching, scalars)?;
            resource.check = Some(Check { expected, matching, tolerance: self.kernel.tolerance });
        }
        Ok(resource)
    }

    fn contents(&self, argument: &Argument, scalars: u64) -> Result<Contents, Unfit> {
        let scalar = argument.element.scalar;
        Ok(match &argument.values {
            Values::Default => match scalar {
                Scalar::Float => Contents::Noise(Noise::Positive),
                Scalar::Double => Contents::Between([1.0 / 128.0, 2.0].map(Number::Real)),
                _ => Contents::Between([0, 127].map(Number::Whole)),
            },
            Values::Constant(value) => Contents::Between([self.scalar(value, scalar)?; 2]),
            Values::Random([low, high]) => {
                let range = [self.scalar(low, scalar)?, self.scalar(high, scalar)?];
                if range[0].as_f64() > range[1].as_f64() {
                    return Err(low.mistake("is above the range's end"));
                }
                Contents::Between(range)
            }
            Values::Indices => {
                let last = Number::Whole((scalars - 1).into());
                Unfit::unless(scalar.holds(last), || {
                    format!("the indices overflow the type {scalar}")
                })?;
                Contents::Indices
            }
            Values::File(file) => {
                Unfit::unless(file.length >= scalars, || {
                    format!("{} has only {} values", file.name, file.length)
                })?;
                Contents::File(file.clone())
            }
        })
    }

    fn expected(
        &self,
        argument: &Argument,
        matching: Matching,
        scalars: u64,
    ) -> Result<Expected, Unfit> {
        let Some(file) = &argument.expected else { return Ok(Expected::Launch) };
        Unfit::unless(file.length == scalars || matching == Matching::Sum, || {
            format!("{} has {} values, and so serves another size", file.name, file.length)
        })?;
        Unfit::unless(
            argument.role() == Some(Role::Output) || self.cell.series.passes == 1,
            || format!("{} is the result of one pass", file.name),
        )?;
        Ok(Expected::File(file.clone()))
    }

    fn scalar(&self, expression: &Expression, scalar: Scalar) -> Result<Number, Unfit> {
        let number = expression.number(&self.variables)?;
        if scalar.holds(number) {
            Ok(number)
        } else if matches!(number, Number::Whole(_)) || scalar.is_float() {
            Err(expression.mistake(format!("is {number}, which overflows the type {scalar}")))
        } else {
            Err(expression.mistake(format!(
                "is {number}, which is not whole, as it must be for the type {scalar}"
            )))
        }
    }

    fn counts(&self, expressions: &[Expression]) -> Result<Vec<u64>, Unfit> {
        expressions.iter().map(|expression| self.count(expression)).collect()
    }

    fn count(&self, expression: &Expression) -> Result<u64, Unfit> {
        match expression.number(&self.variables)? {
            Number::Whole(count @ 1..=LARGEST_COUNT) => Ok(count as u64),
            Number::Whole(..=0) => {
                Err(Unfit::Impossible(format!("`{}` is not above zero", expression.text)))
            }
            Number::Whole(count) => {
                Err(expression.mistake(format!("is {count}, which overflows a count")))
            }
            real => Err(expression.mistake(format!(
                "is {real}, which is no whole number; `//` divides and rounds down"
            ))),
        }
    }
}
