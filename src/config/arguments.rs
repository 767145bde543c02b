//! The `args` of a custom kernel.

use std::sync::LazyLock;

use regex_lite::Regex;
use strum::VariantArray;

use super::kernels::KernelReader;
use super::keys;
use super::node::{Fault, Node};
use crate::job::Element;
use crate::job::check::Matching;
use crate::job::inputs::Npy;
use crate::model::buffer::Role;
use crate::workload::custom::{Argument, ArgumentKind, Values};

/// An argument is `ROLE TYPE`, `ROLE TYPE[LENGTH]` or `TYPE = VALUE`.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let buffer = r"(?<role>\w+)\s+(?<of>\w+(?: \w+)?)\s*(?:\[(?<length>.+)\])?";
    let scalar = r"(?<scalar>\w+(?: \w+)?)\s*=(?<value>.+)";
    Regex::new(&format!("^(?:{buffer}|{scalar})$")).expect("the pattern is valid")
});

/// These are the values of `check`.
pub const CHECKS: [Option<Matching>; 4] =
    [Some(Matching::Each), Some(Matching::Sum), Some(Matching::AnyOrder), None];

pub fn check_name(check: &Option<Matching>) -> String {
    check.map_or("none".into(), |matching| matching.to_string())
}

impl KernelReader<'_> {
    pub fn argument(&self, node: Node) -> Result<Argument, Fault> {
        if !node.is_table() {
            return self.plain_argument(node);
        }
        let table = node.table(keys::ARGUMENT)?;
        let spelled = table.require("arg")?;
        let mut argument = self.plain_argument(spelled)?;
        let role = argument.role();
        let key_for = |key, suits: fn(Role) -> bool| match table.get(key) {
            Some(node) if !role.is_some_and(suits) => {
                Err(node.fault(format!("`{}` takes none", spelled.text()?)))
            }
            node => Ok(node),
        };
        if let Some(node) = key_for("values", Role::is_uploaded)? {
            argument.values = self.values(node, argument.element)?;
        }
        if let Some(node) = key_for("check", Role::is_downloaded)? {
            argument.matching = node.one_of(&CHECKS, check_name)?;
        }
        if let Some(node) = key_for("expected", Role::is_downloaded)? {
            if argument.matching.is_none() {
                return Err(node.fault("`check` is `none`, so the file would never be used"));
            }
            argument.expected = Some(self.npy(node, argument.element)?);
        }
        Ok(argument)
    }

    fn plain_argument(&self, node: Node) -> Result<Argument, Fault> {
        let text = node.text()?;
        let malformed = || {
            node.fault(format!(
                "`{text}` is no argument; write one like \"input float\", \"output uint[256]\", \"inout float\", \"local float[TILE * TILE]\" or \"int = n\""
            ))
        };
        let parts = ARGUMENT.captures(&text).ok_or_else(malformed)?;
        let part = |name| parts.name(name).map(|part| part.as_str());
        let kind = match part("role").map(str::to_lowercase).as_deref() {
            None => ArgumentKind::Scalar,
            Some("local") if part("length").is_some() => ArgumentKind::Local,
            Some(word) => {
                let role = Role::VARIANTS.iter().find(|role| role.to_string() == word);
                ArgumentKind::Buffer(*role.ok_or_else(malformed)?)
            }
        };
        let type_name = part("of").or(part("scalar")).unwrap_or_default().to_lowercase();
        let element: Element = type_name.parse().map_err(|message: String| node.fault(message))?;
        if kind == ArgumentKind::Scalar && element.lanes > 1 {
            return Err(node.fault("a scalar argument cannot be a vector"));
        }
        let is_output = matches!(kind, ArgumentKind::Buffer(role) if role.is_downloaded());
        Ok(Argument {
            kind,
            element,
            amount: self.expression_at(node, part("length").or(part("value")).unwrap_or("n"))?,
            values: Values::Default,
            expected: None,
            matching: is_output.then_some(Matching::Each),
        })
    }

    fn values(&self, node: Node, element: Element) -> Result<Values, Fault> {
        Ok(match node.items()?[..] {
            [low, high] => Values::Random([self.expression(low)?, self.expression(high)?]),
            [one] if one.text()?.eq_ignore_ascii_case("indices") => Values::Indices,
            [one] if one.text()?.to_lowercase().ends_with(".npy") => {
                Values::File(self.npy(one, element)?)
            }
            [one] => Values::Constant(self.expression(one)?),
            _ => {
                return Err(
                    node.fault("expected [LOW, HIGH], a constant, \"indices\" or a .npy file")
                );
            }
        })
    }

    fn npy(&self, node: Node, element: Element) -> Result<Npy, Fault> {
        Npy::open(self.folder, &node.text()?, element.scalar).map_err(|message| node.fault(message))
    }
}

pub fn check_arguments(arguments: &[Argument]) -> Result<(), &'static str> {
    let is_output = |argument: &Argument| argument.role().is_some_and(Role::is_downloaded);
    if !arguments.iter().any(is_output) {
        return Err("there is no output or inout, so nothing could be verified");
    }
    let is_random = |argument: &Argument| {
        argument.role().is_some_and(Role::is_uploaded)
            && matches!(argument.values, Values::Default | Values::Random(_))
    };
    if arguments.iter().any(|argument| argument.expected.is_some())
        && arguments.iter().any(is_random)
    {
        return Err(
            "an `expected` file cannot match random inputs; give each input `values` from a file, a constant or indices",
        );
    }
    Ok(())
}
