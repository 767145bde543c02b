//! A kernel that a config defines. The definition holds its source, so a worker reads no file of it
//! but `.npy` data.

mod contents;
mod element;
mod expression;
mod npy;
mod shape;
mod signature;

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

pub use self::contents::{Input, Launched, POISONS, Shaped};
pub use self::element::Element;
pub use self::expression::Expression;
pub use self::npy::Npy;
pub use self::shape::{Unfit, VARIABLES};
pub use self::signature::{Parameter, Space};
use crate::model::strategy::Role;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnKernel {
    pub name: String,
    pub main: Routine,
    /// Takes the same arguments, and gives the right outputs.
    pub reference: Option<Routine>,
    pub options: String,
    pub arguments: Vec<OwnArgument>,
    /// Named values, each of which may use those before it.
    pub definitions: Vec<(String, Expression)>,
    /// Cells for which it is false are dropped.
    pub condition: Option<Expression>,
    /// The params that change the result, and so are never ranked.
    pub problem: Vec<String>,
    pub bytes: Option<Expression>,
    pub flops: Option<Expression>,
    pub tolerance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routine {
    /// With its includes in place.
    pub text: String,
    pub entry: String,
    pub global: Vec<Expression>,
    /// Empty where the sweep's work group, or the driver, decides.
    pub local: Vec<Expression>,
    /// Whether work items beyond `global` do nothing, so that it may be rounded up.
    pub is_guarded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnArgument {
    pub kind: Kind,
    pub element: Element,
    /// A length in elements, or a scalar's value.
    pub amount: Expression,
    pub contents: Contents,
    pub expected: Option<Npy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Buffer(Role),
    Local,
    Scalar,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    /// In a range that suits the type.
    Default,
    Random([Expression; 2]),
    Constant(Expression),
    Indices,
    File(Npy),
}

impl OwnKernel {
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_arguments = self.arguments.iter().flat_map(|argument| {
            let of_contents = match &argument.contents {
                Contents::Random(range) => &range[..],
                Contents::Constant(value) => std::slice::from_ref(value),
                _ => &[],
            };
            chain([&argument.amount], of_contents)
        });
        let of_launches =
            self.routines().flat_map(|routine| chain(&routine.global, &routine.local));
        chain!(
            self.definitions.iter().map(|(_, value)| value),
            &self.condition,
            of_arguments,
            of_launches,
            &self.bytes,
            &self.flops
        )
    }

    fn routines(&self) -> impl Iterator<Item = &Routine> {
        chain([&self.main], &self.reference)
    }

    fn buffers(&self) -> impl Iterator<Item = (Role, &OwnArgument)> {
        self.arguments.iter().filter_map(|argument| {
            if let Kind::Buffer(role) = argument.kind { Some((role, argument)) } else { None }
        })
    }

    /// Whether a sweep's param of this name is meant for it.
    pub fn mentions(&self, name: &str) -> bool {
        let texts = chain(
            self.routines().map(|routine| &routine.text),
            self.expressions().map(|expression| &expression.text),
        );
        texts
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .contains(&name)
    }

    pub fn takes_work_group(&self) -> bool {
        self.main.local.is_empty() || self.reads_work_group()
    }

    fn reads_work_group(&self) -> bool {
        self.expressions()
            .flat_map(Expression::variables)
            .any(|name| name.starts_with("work_group"))
    }

    /// Whether some output is checked against another launch.
    pub fn needs_launch(&self) -> bool {
        self.buffers().any(|(role, argument)| role.is_downloaded() && argument.expected.is_none())
    }

    /// What its outputs are checked against.
    pub fn check(&self) -> String {
        let files = self
            .buffers()
            .filter_map(|(_, argument)| Some(argument.expected.as_ref()?.name.clone()));
        let launch = match &self.reference {
            Some(reference) => format!("the reference kernel {}", reference.entry),
            None => "a baseline launch (default buffers, first params), which shows that the cells agree and not that they are right".into(),
        };
        chain(files, self.needs_launch().then_some(launch)).join(", or ")
    }

    pub fn fingerprint(&self) -> String {
        let files = self.arguments.iter().flat_map(|argument| {
            chain(
                &argument.expected,
                if let Contents::File(file) = &argument.contents { Some(file) } else { None },
            )
        });
        chain(self.routines().map(|routine| &routine.text), files.map(|file| &file.hash)).join("\n")
    }
}
