//! Evaluates a custom kernel at a cell, which gives the part of its job.

use internment::Intern;
use itertools::{Itertools, chain};

use super::expression::Variables;
use super::{CustomKernel, Expression, Routine, source};
use crate::job::{Part, Resource};
use crate::model::cell::{Cell, WorkGroup};
use crate::model::units::Bytes;
use crate::model::work::{Character, Items};
use crate::opencl::ARGUMENT_INFO;
use crate::workload::{Draft, Unfit};

/// Every expression may use these, beside params and definitions.
pub const VARIABLES: [&str; 5] =
    ["size", "n", GROUP_VARIABLES[0], GROUP_VARIABLES[1], GROUP_VARIABLES[2]];
pub(super) const GROUP_VARIABLES: [&str; 3] = ["work_group", "work_group_x", "work_group_y"];

/// A custom kernel at one cell that its `where` admits.
pub struct Evaluation<'a> {
    pub(super) kernel: &'a CustomKernel,
    pub(super) cell: &'a Cell,
    pub(super) variables: Variables,
}

impl CustomKernel {
    pub fn at<'a>(&'a self, cell: &'a Cell) -> Result<Evaluation<'a>, Unfit> {
        let mut evaluation =
            Evaluation { kernel: self, cell, variables: self.given_variables(cell)? };
        for (name, expression) in &self.definitions {
            evaluation.derive_n()?;
            evaluation.variables.define(name, expression)?;
        }
        evaluation.derive_n()?;
        for condition in &self.conditions {
            if !condition.is_true(&evaluation.variables)? {
                return Err(Unfit::Excluded);
            }
        }
        Ok(evaluation)
    }

    pub(super) fn given_variables(&self, cell: &Cell) -> Result<Variables, Unfit> {
        let mut variables = Variables::default();
        if let Some(Bytes(size)) = cell.size.bytes() {
            let element = self.buffers[0].data_type.bytes();
            Unfit::unless(size.is_multiple_of(element), || {
                format!("the size is no whole number of {element}-byte elements")
            })?;
            variables.set_count("size", size);
            variables.set_count("n", size / element);
        }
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
        let params = &cell.series.params;
        for buffer in &self.buffers {
            if let Some((name, (file, lanes))) = buffer.name.as_ref().zip(buffer.files().next()) {
                let array = file.at(params);
                variables.set_array(name, array.length / lanes, &array.shape);
            }
        }
        for (name, value) in cell.size.terms() {
            variables.set_count(name, *value);
        }
        for (name, value) in chain(params, &cell.series.tuning) {
            variables.set_param(name, value);
        }
        Ok(variables)
    }
}

impl Evaluation<'_> {
    /// Without sizes, `n` is the first buffer's length, from when that can be worked out.
    fn derive_n(&mut self) -> Result<(), Unfit> {
        let first = &self.kernel.buffers[0];
        let is_ready =
            first.extent.as_ref().is_none_or(|extent| self.variables.suffice_for(extent));
        if is_ready && self.variables.count("n").is_none() {
            let length = self.sides(first)?.into_iter().fold(1, u64::saturating_mul);
            self.variables.set_count("n", length);
        }
        Ok(())
    }

    pub fn draft(&self) -> Result<Draft, Unfit> {
        let kernel = self.kernel;
        let part = self.part(&kernel.main, self.cell.series.work_group, true)?;
        let amount =
            |expression: &Expression| Ok(expression.number(&self.variables)?.as_f64() as u64);
        let moved =
            |resource: &Resource| Bytes(resource.role.accesses().saturating_mul(resource.size().0));
        let items = |(count, name): &(Expression, String)| {
            Ok(Items { count: amount(count)?, name: Intern::from_ref(name.as_str()) })
        };
        Ok(Draft {
            bytes: match &kernel.bytes {
                Some(given) => Bytes(amount(given)?),
                None => part.resources.iter().map(moved).sum(),
            },
            flops: kernel.flops.as_ref().map_or(Ok(0), amount)?,
            items: kernel.items.as_ref().map(items).transpose()?,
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
        let name = format!("the reference kernel {}", routine.launches[0].entry);
        Ok(Some((name, self.part(routine, WorkGroup::Auto, false)?)))
    }

    /// Swept options may change the result, so only a rival gets them, and never the reference.
    fn part(
        &self,
        routine: &Routine,
        work_group: WorkGroup,
        is_rival: bool,
    ) -> Result<Part, Unfit> {
        let buffers = 0..self.kernel.buffers.len();
        let resources: Vec<_> = buffers.map(|index| self.resource(index)).try_collect()?;
        let swept = self.cell.series.options.as_deref().filter(|_| is_rival);
        let program = routine.source.program(self.options(routine, swept.unwrap_or_default()));
        Ok(Part {
            commands: self.commands(routine, &program, work_group, &resources)?,
            resources,
            fixtures: Vec::new(),
            formula: None,
            depends_on_data: true,
        })
    }

    /// A param that only expressions use is not defined, so that its values share one program.
    fn options(&self, routine: &Routine, swept: &str) -> String {
        let series = &self.cell.series;
        let given = [ARGUMENT_INFO, &self.kernel.options, swept];
        let is_read = |name: &str| {
            routine.source.mentions(name)
                || given.iter().any(|text| source::words(text).contains(&name))
        };
        let terms = self.cell.size.terms().iter().map(|(name, value)| (name, value.to_string()));
        let params =
            chain(&series.params, &series.tuning).map(|(name, value)| (name, value.to_string()));
        let defines = chain(terms, params).filter(|(name, _)| is_read(name));
        let defines = defines.map(|(name, value)| format!("-D{name}={value}"));
        chain(given.map(String::from), defines).filter(|option| !option.is_empty()).join(" ")
    }
}
