//! An own kernel's expressions, evaluated for a cell, to its job.

use std::sync::Arc;

use itertools::{Itertools, chain};

use super::contents::{Filling, Shaped, ShapedBuffer};
use super::expression::{Number, Variables};
use super::{Contents, Expression, Kind, OwnArgument, OwnKernel, Routine};
use crate::model::cell::Cell;
use crate::model::strategy::Role;
use crate::model::units::Bytes;
use crate::workload::{Argument, Check, Command, ELEMENT_BYTES, Job, Launch, Operand, Source};

/// What every expression may use, beside params and definitions.
pub const VARIABLES: [&str; 5] = ["size", "n", "work_group", "work_group_x", "work_group_y"];
/// No length or launch is longer, so that none overflows when counted in bytes.
const LARGEST_COUNT: i128 = 1 << 48;

#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    /// This cell cannot be measured.
    #[error("{0}")]
    Skip(String),
    /// The config is wrong.
    #[error("{0}")]
    Fault(String),
}

type Result<T> = std::result::Result<T, Unfit>;

impl From<String> for Unfit {
    fn from(fault: String) -> Self {
        Self::Fault(fault)
    }
}

fn require(is_met: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    is_met.then_some(()).ok_or_else(|| Unfit::Skip(otherwise()))
}

fn count(expression: &Expression, variables: &Variables) -> Result<u64> {
    match expression.number(variables)? {
        Number::Whole(count @ 1..=LARGEST_COUNT) => Ok(count as u64),
        Number::Whole(..=0) => Err(Unfit::Skip(format!("`{}` is not above zero", expression.text))),
        Number::Whole(count) => {
            Err(expression.fault(format!("is {count}, which overflows a count")).into())
        }
        real => Err(expression
            .fault(format!("is {real}, which is no whole number; `//` divides and rounds down"))
            .into()),
    }
}

impl OwnKernel {
    fn variables(&self, cell: &Cell) -> Result<Variables> {
        let series = &cell.series;
        let element =
            self.buffers().next().map_or(ELEMENT_BYTES, |(_, first)| first.element.bytes());
        require(cell.size.0.is_multiple_of(element), || {
            format!("the size is no whole number of {element}-byte elements")
        })?;
        let group = series
            .work_group
            .local_size()
            .map(|sides| [sides.iter().product(), sides[0], *sides.get(1).unwrap_or(&1)]);
        require(group.is_some() || !self.reads_work_group(), || {
            format!("{} uses its work group's size, so that cannot be auto", self.name)
        })?;

        let given = VARIABLES
            .into_iter()
            .zip(chain([cell.size.0, cell.size.0 / element], group.into_iter().flatten()));
        let params = chain(&series.params, &series.tuning).map(|(name, value)| {
            (
                name.clone(),
                value.as_f64().map_or_else(
                    || value.to_string().into(),
                    |number| Number::from_f64(number).value(),
                ),
            )
        });
        let mut variables: Variables =
            given.map(|(name, value)| (name.to_owned(), value.into())).chain(params).collect();
        for (name, expression) in &self.definitions {
            variables.insert(name.clone(), expression.value(&variables)?);
        }
        Ok(variables)
    }

    /// False where its `where` drops the cell.
    pub fn admits(&self, cell: &Cell) -> std::result::Result<bool, String> {
        let Some(condition) = &self.condition else { return Ok(true) };
        match self.variables(cell) {
            Ok(variables) => Ok(condition.value(&variables)?.is_true()),
            Err(Unfit::Skip(_)) => Ok(true),
            Err(Unfit::Fault(fault)) => Err(fault),
        }
    }

    pub fn job(self: &Arc<Self>, cell: &Cell) -> Result<Job> {
        self.job_of(&self.main, cell)
    }

    /// The launch that gives the right outputs for a cell whose baseline is `baseline`.
    pub fn checking_job(self: &Arc<Self>, baseline: &Cell) -> Result<Job> {
        self.job_of(self.reference.as_ref().unwrap_or(&self.main), baseline)
    }

    fn job_of(self: &Arc<Self>, routine: &Routine, cell: &Cell) -> Result<Job> {
        let variables = self.variables(cell)?;
        let (mut buffers, mut operands) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            operands.push(match argument.kind {
                Kind::Scalar => Operand::Scalar(
                    argument.element.scalar.encode(argument.number(&argument.amount, &variables)?),
                ),
                Kind::Local => Operand::Local(Bytes(
                    count(&argument.amount, &variables)? * argument.element.bytes(),
                )),
                Kind::Buffer(role) => {
                    buffers.push(argument.shape(role, cell, &variables)?);
                    Operand::Buffer(buffers.len() - 1)
                }
            });
        }
        let (global, local) = self.launch_shape(routine, cell, &variables)?;
        let defines = chain(&cell.series.params, &cell.series.tuning)
            .map(|(name, value)| format!("-D{name}={value}"));
        let options = chain(["-cl-kernel-arg-info".to_owned(), self.options.clone()], defines)
            .filter(|option| !option.is_empty())
            .join(" ");
        let source = Source { texts: vec![routine.text.clone().into()], options };

        let work = |given: &Option<Expression>| {
            given.as_ref().map(|expression| expression.number(&variables)).transpose()
        };
        let moved = buffers.iter().map(|buffer| {
            buffer.bytes()
                * (u64::from(buffer.role.is_uploaded()) + u64::from(buffer.role.is_downloaded()))
        });
        Ok(Job {
            buffers: buffers
                .iter()
                .map(|buffer| Argument::new(buffer.role, 0..buffer.bytes().div_ceil(ELEMENT_BYTES)))
                .collect(),
            fixtures: Vec::new(),
            command: Command::Launches(vec![Launch {
                source,
                entry: routine.entry.clone(),
                arguments: operands,
                global,
                local,
            }]),
            bytes: Bytes(work(&self.bytes)?.map_or(moved.sum(), |bytes| bytes.as_f64() as u64)),
            flops: work(&self.flops)?.map_or(0, |flops| flops.as_f64() as u64),
            grain: None,
            check: Check::Own(Shaped { buffers, tolerance: self.tolerance }),
            inputs_last: false,
            native: None,
        })
    }

    fn launch_shape(
        &self,
        routine: &Routine,
        cell: &Cell,
        variables: &Variables,
    ) -> Result<(Vec<u64>, Option<Vec<u64>>)> {
        let counts = |sides: &[Expression]| {
            sides.iter().map(|side| count(side, variables)).collect::<Result<Vec<_>>>()
        };
        let (global, is_main) = (counts(&routine.global)?, std::ptr::eq(routine, &self.main));
        let swept = cell.series.work_group.local_size().filter(|_| is_main);
        let Some(mut local) = Some(counts(&routine.local)?).filter(|own| !own.is_empty()).or(swept)
        else {
            return Ok((global, None));
        };
        require(local.len() <= global.len(), || {
            format!("work group {} is 2-D, and {} is 1-D", cell.series.work_group, self.name)
        })?;
        local.resize(global.len(), 1);
        let rounded = global
            .iter()
            .zip(&local)
            .map(|(items, group)| items.next_multiple_of(*group))
            .collect_vec();
        require(routine.is_guarded || rounded == global, || {
            format!(
                "the launch of {} is no whole number of work groups; if the kernel checks its bounds, say `guarded = true`",
                routine.entry
            )
        })?;
        Ok((rounded, Some(local)))
    }
}

impl OwnArgument {
    fn number(&self, expression: &Expression, variables: &Variables) -> Result<Number> {
        let (number, scalar) = (expression.number(variables)?, self.element.scalar);
        let how = if matches!(number, Number::Whole(_)) || scalar.is_float() {
            "overflows"
        } else {
            "is not whole, as it must be for"
        };
        Ok(scalar.holds(number).then_some(number).ok_or_else(|| {
            expression.fault(format!("is {number}, which {how} the type {scalar}"))
        })?)
    }

    fn shape(&self, role: Role, cell: &Cell, variables: &Variables) -> Result<ShapedBuffer> {
        let scalars = count(&self.amount, variables)? * self.element.lanes;
        let filling = match &self.contents {
            Contents::Default => Filling::Default,
            Contents::Indices => Filling::Indices,
            Contents::Constant(value) => Filling::Between([self.number(value, variables)?; 2]),
            Contents::Random([low, high]) => {
                let range = [self.number(low, variables)?, self.number(high, variables)?];
                (range[0].as_f64() <= range[1].as_f64())
                    .then_some(Filling::Between(range))
                    .ok_or_else(|| low.fault("is above the range's end"))?
            }
            Contents::File(file) => {
                require(file.length >= scalars, || {
                    format!("{} has only {} values", file.name, file.length)
                })?;
                Filling::File(file.clone())
            }
        };
        let (last_index, scalar) = (Number::Whole((scalars - 1).into()), self.element.scalar);
        require(self.contents != Contents::Indices || scalar.holds(last_index), || {
            format!("the indices overflow the type {scalar}")
        })?;
        if let Some(file) = &self.expected {
            require(file.length == scalars, || {
                format!("{} has {} values, and so serves another size", file.name, file.length)
            })?;
            require(role == Role::Output || cell.series.passes == 1, || {
                format!("{} is the result of one pass", file.name)
            })?;
        }
        Ok(ShapedBuffer { role, scalar, scalars, filling, expected: self.expected.clone() })
    }
}
