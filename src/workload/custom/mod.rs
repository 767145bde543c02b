//! A kernel that a config defines.

mod evaluate;
mod expression;
mod source;

use itertools::{Itertools, chain};

pub use self::evaluate::VARIABLES;
pub use self::expression::Expression;
pub use self::source::SourceText;
use crate::job::Element;
use crate::job::check::{Matching, Tolerance};
use crate::job::inputs::Npy;
use crate::model::buffer::Role;

#[derive(Clone, Debug, PartialEq)]
pub struct CustomKernel {
    pub name: String,
    pub main: Routine,
    /// It takes the same arguments, and gives the right outputs.
    pub reference: Option<Routine>,
    pub options: String,
    pub arguments: Vec<Argument>,
    /// Each of these named values may use those before it.
    pub definitions: Vec<(String, Expression)>,
    /// Cells for which this is false are dropped.
    pub condition: Option<Expression>,
    /// These params change the result, and so are never ranked.
    pub problem: Vec<String>,
    pub bytes: Option<Expression>,
    pub flops: Option<Expression>,
    pub tolerance: Tolerance,
}

/// A kernel function, and the shape of its launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Routine {
    pub source: SourceText,
    pub entry: String,
    pub global: Vec<Expression>,
    /// This is empty where the sweep's work group, or the driver, decides.
    pub local: Vec<Expression>,
    /// Whether work items beyond `global` do nothing, so that it may be rounded up.
    pub is_guarded: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub kind: ArgumentKind,
    pub element: Element,
    /// This is a length in elements, or a scalar's value.
    pub amount: Expression,
    pub values: Values,
    pub expected: Option<Npy>,
    /// Only outputs are checked, and the config may exempt those too.
    pub matching: Option<Matching>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgumentKind {
    Buffer(Role),
    Local,
    Scalar,
}

/// What a config puts into a buffer.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// They are random, in a range that suits the type.
    Default,
    Random([Expression; 2]),
    Constant(Expression),
    Indices,
    File(Npy),
}

impl Argument {
    pub fn role(&self) -> Option<Role> {
        match self.kind {
            ArgumentKind::Buffer(role) => Some(role),
            ArgumentKind::Local | ArgumentKind::Scalar => None,
        }
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_values = match &self.values {
            Values::Random(range) => &range[..],
            Values::Constant(value) => std::slice::from_ref(value),
            Values::Default | Values::Indices | Values::File(_) => &[],
        };
        chain([&self.amount], of_values)
    }

    fn files(&self) -> impl Iterator<Item = &Npy> {
        let of_values = match &self.values {
            Values::File(file) => Some(file),
            _ => None,
        };
        chain(&self.expected, of_values)
    }
}

impl CustomKernel {
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        chain!(
            self.definitions.iter().map(|(_, value)| value),
            &self.condition,
            self.arguments.iter().flat_map(Argument::expressions),
            self.routines().flat_map(|routine| chain(&routine.global, &routine.local)),
            &self.bytes,
            &self.flops
        )
    }

    fn routines(&self) -> impl Iterator<Item = &Routine> {
        chain([&self.main], &self.reference)
    }

    fn buffers(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| argument.role().is_some())
    }

    /// Whether a sweep's param of this name is meant for it.
    pub fn mentions(&self, name: &str) -> bool {
        self.routines().any(|routine| routine.source.mentions(name))
            || self.expressions().any(|expression| expression.variables().contains(name))
            || source::words(&self.options).contains(&name)
    }

    /// Returns the kernel as a sweep with these params builds it. A source that overrides one does
    /// not build.
    pub fn for_params(&self, names: &[&str]) -> Self {
        let mut kernel = self.clone();
        for routine in chain([&mut kernel.main], &mut kernel.reference) {
            routine.source.forbid_overrides(names);
        }
        kernel
    }

    pub(super) fn takes_work_group(&self) -> bool {
        self.main.local.is_empty() || self.reads_work_group()
    }

    fn reads_work_group(&self) -> bool {
        let mut names = self.expressions().flat_map(Expression::variables);
        names.any(|name| evaluate::GROUP_VARIABLES.contains(&name.as_str()))
    }

    pub(super) fn has_inout(&self) -> bool {
        self.arguments.iter().any(|argument| argument.role() == Some(Role::InOut))
    }

    /// Whether some output is checked against another launch.
    fn needs_launch(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.matching.is_some() && argument.expected.is_none())
    }

    /// What its outputs are checked against, in words.
    pub fn describe_check(&self) -> String {
        let files =
            self.buffers().filter_map(|argument| Some(argument.expected.as_ref()?.name.clone()));
        let launch = self.needs_launch().then(|| match &self.reference {
            Some(reference) => format!("the reference kernel {}", reference.entry),
            None => "the majority of its variants, which shows that they agree and not that they are right".into(),
        });
        let sources = chain(files, launch).join(", or ");
        if sources.is_empty() {
            return "nothing, since `check` is `none`".into();
        }
        let is_output = |argument: &Argument| argument.role().is_some_and(Role::is_downloaded);
        let outputs = (1..).zip(self.buffers()).filter(|(_, argument)| is_output(argument));
        let exceptions = outputs.filter_map(|(number, argument)| match argument.matching {
            Some(Matching::Each) => None,
            Some(Matching::Sum) => Some(format!("; of buffer {number}, only the sum was checked")),
            Some(Matching::AnyOrder) => Some(format!("; buffer {number} was checked in any order")),
            None => Some(format!("; buffer {number} was not checked")),
        });
        chain([sources], exceptions).join("")
    }

    pub(super) fn fingerprint(&self) -> String {
        let sources = self.routines().map(|routine| routine.source.original());
        let files = self.arguments.iter().flat_map(Argument::files).map(|file| file.hash.as_str());
        chain(sources, files).join("\n")
    }
}
