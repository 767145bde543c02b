//! A custom kernel's launches, and the commands that they become at a cell.

use itertools::{Itertools, chain};

use super::evaluate::Evaluation;
use super::expression::Variables;
use super::{Expression, SourceText};
use crate::job::{Call, Command, DataType, Launch, Operand, ProgramSource, Resource};
use crate::model::cell::WorkGroup;
use crate::model::units::Bytes;
use crate::opencl::SamplerSettings;
use crate::workload::Unfit;

/// These count the repeats of all the launches together, and those of one launch.
pub(super) const ITERATION: &str = "iteration";
pub(super) const STEP: &str = "step";
const MOST_CALLS: usize = 10_000;

/// A program, and the launches that make one pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Routine {
    pub source: SourceText,
    pub launches: Vec<LaunchDefinition>,
    pub repeat: Option<Expression>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchDefinition {
    pub entry: String,
    pub arguments: Vec<Argument>,
    pub global: Expression,
    /// There is none where the sweep's work group, or the driver, decides.
    pub local: Option<Expression>,
    pub offset: Option<Expression>,
    /// Whether work items beyond `global` do nothing, so that it may be rounded up.
    pub is_guarded: bool,
    pub repeat: Option<Expression>,
    pub place: Place,
}

/// A file and line, which makes no two configs differ.
#[derive(Clone, Debug)]
pub struct Place(pub std::sync::Arc<str>);

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// This is an index among the kernel's buffers.
    Buffer(usize),
    /// The range counts elements, and its end is left out.
    SubBuffer {
        buffer: usize,
        range: [Expression; 2],
    },
    Null,
    Sampler(SamplerSettings),
    Local {
        data_type: DataType,
        length: Expression,
    },
    Value {
        data_type: DataType,
        value: Expression,
    },
}

impl Routine {
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_launches = self.launches.iter().flat_map(|launch| {
            let of_arguments = launch.arguments.iter().flat_map(|argument| match argument {
                Argument::SubBuffer { range, .. } => &range[..],
                Argument::Local { length: one, .. } | Argument::Value { value: one, .. } => {
                    std::slice::from_ref(one)
                }
                Argument::Buffer(_) | Argument::Null | Argument::Sampler(_) => &[],
            });
            chain!(of_arguments, [&launch.global], &launch.local, &launch.offset, &launch.repeat)
        });
        chain(of_launches, &self.repeat)
    }

    /// Returns the names that its repeats give to expressions.
    pub(super) fn counters(&self) -> impl Iterator<Item = &'static str> {
        let has_steps = self.launches.iter().any(|launch| launch.repeat.is_some());
        chain(self.repeat.is_some().then_some(ITERATION), has_steps.then_some(STEP))
    }
}

impl Evaluation<'_> {
    pub(super) fn commands(
        &self,
        routine: &Routine,
        program: &ProgramSource,
        work_group: WorkGroup,
        resources: &[Resource],
    ) -> Result<Vec<Command>, Unfit> {
        let mut variables = self.variables.clone();
        let mut commands = Vec::new();
        for iteration in 0..repeats(&routine.repeat, &variables)? {
            if routine.repeat.is_some() {
                variables.set_count(ITERATION, iteration);
            }
            for (index, launch) in routine.launches.iter().enumerate() {
                for step in 0..repeats(&launch.repeat, &variables)? {
                    if launch.repeat.is_some() {
                        variables.set_count(STEP, step);
                    }
                    Unfit::unless(commands.len() < MOST_CALLS, || {
                        format!("a pass has at most {MOST_CALLS} launches")
                    })?;
                    let call = launch.call(&variables, work_group, resources)?;
                    commands.push(if iteration == 0 && step == 0 {
                        Command::Launch(Launch {
                            program: program.clone(),
                            entry: launch.entry.clone(),
                            call,
                            declared_at: Some(launch.place.0.clone()),
                        })
                    } else {
                        Command::Relaunch { launch: index, call }
                    });
                }
            }
        }
        // A large sweep keeps these for each of its cells.
        commands.shrink_to_fit();
        Ok(commands)
    }
}

fn repeats(repeat: &Option<Expression>, variables: &Variables) -> Result<u64, Unfit> {
    repeat.as_ref().map_or(Ok(1), |repeat| repeat.count(variables, 1))
}

impl LaunchDefinition {
    fn call(
        &self,
        variables: &Variables,
        swept: WorkGroup,
        resources: &[Resource],
    ) -> Result<Call, Unfit> {
        let operands = self.arguments.iter().map(|argument| argument.operand(variables, resources));
        let operands = operands.try_collect()?;
        let mut global = self.global.counts(variables, 1)?;
        let dimensions = global.len();
        if !(1..=3).contains(&dimensions) {
            return Err(self.global.mistake("must have 1 to 3 dimensions"));
        }
        let sides = |expression: &Expression, least| match expression.counts(variables, least)? {
            sides if sides.len() == dimensions => Ok(sides),
            _ => Err(expression.mistake("must have as many dimensions as `global`")),
        };
        let local = match &self.local {
            Some(local) => Some(sides(local, 1)?),
            None => self.swept_local_size(swept, dimensions)?,
        };
        if let Some(local) = &local {
            let rounded =
                global.iter().zip(local).map(|(items, group)| items.next_multiple_of(*group));
            let rounded = rounded.collect_vec();
            Unfit::unless(self.is_guarded || rounded == global, || {
                format!(
                    "the launch of {} is no whole number of work groups; if the kernel checks its bounds, say `guarded = true`",
                    self.entry
                )
            })?;
            global = rounded;
        }
        let offset = self.offset.as_ref().map(|offset| sides(offset, 0)).transpose()?;
        Ok(Call { operands, global, local, offset })
    }

    fn swept_local_size(
        &self,
        swept: WorkGroup,
        dimensions: usize,
    ) -> Result<Option<Vec<u64>>, Unfit> {
        let Some(mut local) = swept.local_size() else { return Ok(None) };
        Unfit::unless(local.len() <= dimensions, || {
            format!("work group {swept} is 2-D, and {} is 1-D", self.entry)
        })?;
        local.resize(dimensions, 1);
        Ok(Some(local))
    }
}

impl Argument {
    fn operand(&self, variables: &Variables, resources: &[Resource]) -> Result<Operand, Unfit> {
        Ok(match self {
            Self::Buffer(index) => Operand::Resource(*index),
            Self::SubBuffer { buffer, range: [from, to] } => {
                let resource = &resources[*buffer];
                let range = from.count(variables, 0)?..to.count(variables, 1)?;
                if range.is_empty() || range.end > resource.window.end {
                    return Err(to.mistake(format!(
                        "makes {} to {} of {}, which has {} elements",
                        range.start, range.end, resource.name, resource.window.end
                    )));
                }
                let width = resource.data_type.bytes();
                Operand::SubBuffer {
                    resource: *buffer,
                    bytes: range.start * width..range.end * width,
                }
            }
            Self::Null => Operand::Null,
            Self::Sampler(settings) => Operand::Sampler(*settings),
            Self::Local { data_type, length } => Operand::Local {
                data_type: data_type.clone(),
                size: Bytes(length.count(variables, 1)?.saturating_mul(data_type.bytes())),
            },
            Self::Value { data_type, value } => Operand::Value {
                data_type: data_type.clone(),
                bytes: data_type.encode(&value.scalars(variables, &data_type.scalars())?),
            },
        })
    }
}
