//! A kernel that a config defines.

mod buffer;
mod conditions;
pub mod declarations;
mod evaluate;
mod expression;
mod routine;
mod source;

use std::collections::BTreeMap;

use itertools::{Itertools, chain};

pub use self::buffer::{BufferDefinition, FileChoice, Values};
pub use self::evaluate::VARIABLES;
pub use self::expression::Expression;
pub use self::routine::{Argument, LaunchDefinition, Place, Routine};
pub use self::source::SourceText;
use crate::job::check::Matching;
use crate::model::cell::ParamValue;

/// Each param has its values here.
pub type SweptParams = BTreeMap<String, Vec<ParamValue>>;

#[derive(Clone, Debug, PartialEq)]
pub struct CustomKernel {
    pub name: String,
    /// Kernels that name the same problem here are rivals.
    pub solves: Option<String>,
    /// There is at least one.
    pub buffers: Vec<BufferDefinition>,
    pub main: Routine,
    /// It works on the same buffers, and gives the right outputs.
    pub reference: Option<Routine>,
    pub options: String,
    /// Each of these named values may use those before it.
    pub definitions: Vec<(String, Expression)>,
    /// Cells for which one of these is false are dropped.
    pub conditions: Vec<Expression>,
    /// These params change the result, and so are never ranked.
    pub problem: Vec<String>,
    pub bytes: Option<Expression>,
    pub flops: Option<Expression>,
    /// This counts the work in a unit of its own, and names that.
    pub items: Option<(Expression, String)>,
    /// Without one, each buffer gets the tolerance that suits its type.
    pub tolerance: Option<f64>,
    pub absolute_tolerance: f64,
    /// Whether it or a rival has an `inout` buffer.
    pub changes_its_data: bool,
}

impl CustomKernel {
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        chain!(
            self.definitions.iter().map(|(_, value)| value),
            &self.conditions,
            self.buffers.iter().flat_map(BufferDefinition::expressions),
            self.routines().flat_map(Routine::expressions),
            &self.bytes,
            &self.flops,
            self.items.iter().map(|(count, _)| count)
        )
    }

    fn routines(&self) -> impl Iterator<Item = &Routine> {
        chain([&self.main], &self.reference)
    }

    fn files(&self) -> impl Iterator<Item = &FileChoice> {
        self.buffers.iter().flat_map(BufferDefinition::files).map(|(file, _)| file)
    }

    /// Returns the params that choose its files.
    pub fn file_params(&self) -> impl Iterator<Item = &str> {
        self.files().flat_map(FileChoice::params)
    }

    /// Returns the names that it gives to expressions itself.
    pub fn own_variables(&self) -> impl Iterator<Item = &str> {
        let with_files = self.buffers.iter().filter(|buffer| buffer.files().next().is_some());
        chain!(
            self.definitions.iter().map(|(name, _)| name.as_str()),
            with_files.filter_map(|buffer| buffer.name.as_deref()),
            self.routines().flat_map(Routine::counters).map(|name| -> &str { name })
        )
    }

    /// Whether a sweep's param of this name is meant for it.
    pub fn mentions(&self, name: &str) -> bool {
        self.routines().any(|routine| routine.source.mentions(name))
            || self.expressions().any(|expression| expression.variables().contains(name))
            || source::words(&self.options).contains(&name)
            || self.file_params().contains(&name)
    }

    /// Whether its buffers' lengths follow from a sweep's `sizes`.
    pub fn needs_sizes(&self) -> bool {
        let mut derived = vec!["n"];
        let is_derived = |expression: &Expression, derived: &[&str]| {
            derived.iter().any(|&name| expression.variables().contains(name))
        };
        for (name, expression) in &self.definitions {
            if is_derived(expression, &derived) {
                derived.push(name);
            }
        }
        let first = &self.buffers[0];
        let lacks_length = match &first.extent {
            Some(extent) => is_derived(extent, &derived),
            None => first.files().next().is_none(),
        };
        lacks_length || self.expressions().any(|expression| expression.variables().contains("size"))
    }

    /// Makes the kernel fit a sweep with these params. A source that overrides one of `names` then does
    /// not build.
    pub fn adapt_to(&mut self, names: &[&str], swept: &SweptParams) -> Result<(), String> {
        for routine in chain([&mut self.main], &mut self.reference) {
            routine.source.forbid_overrides(names);
        }
        let mut files = self.buffers.iter_mut().flat_map(BufferDefinition::files_mut);
        files.try_for_each(|file| file.open_all(swept))
    }

    pub(super) fn takes_work_group(&self) -> bool {
        self.main.launches.iter().any(|launch| launch.local.is_none()) || self.reads_work_group()
    }

    fn reads_work_group(&self) -> bool {
        let mut names = self.expressions().flat_map(Expression::variables);
        names.any(|name| evaluate::GROUP_VARIABLES.contains(&name.as_str()))
    }

    /// Whether some output is checked against another launch.
    fn needs_launch(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.matching.is_some() && buffer.expected.is_none())
    }

    /// What its outputs are checked against, in words.
    pub fn describe_check(&self) -> String {
        let files = self
            .buffers
            .iter()
            .filter_map(|buffer| Some(buffer.expected.as_ref()?.pattern().into()));
        let launch = self.needs_launch().then(|| match (&self.reference, &self.solves) {
            (Some(reference), _) => format!("the reference kernel {}", reference.launches[0].entry),
            (None, Some(problem)) => format!("its variants, and any other kernels that solve {problem}"),
            (None, None) => "the majority of its variants, which shows that they agree and not that they are right".into(),
        });
        let sources = chain(files, launch).join(", or ");
        if sources.is_empty() {
            return "nothing, since `check` is `none`".into();
        }
        let outputs =
            self.buffers.iter().enumerate().filter(|(_, buffer)| buffer.role.is_downloaded());
        let exceptions = outputs.filter_map(|(index, buffer)| {
            let title = buffer.title(index);
            match buffer.matching {
                Some(Matching::Each) => None,
                Some(Matching::Sum) => Some(format!("; of {title}, only the sum was checked")),
                Some(Matching::AnyOrder) => Some(format!("; {title} was checked in any order")),
                None => Some(format!("; {title} was not checked")),
            }
        });
        chain([sources], exceptions).join("")
    }

    pub(super) fn fingerprint(&self) -> String {
        let sources = self.routines().map(|routine| routine.source.fingerprint());
        chain(sources, self.files().flat_map(FileChoice::hashes)).join("\n")
    }
}
