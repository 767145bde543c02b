//! The `args` of a config's own kernel.

use std::sync::LazyLock;

use regex_lite::Regex;
use strum::VariantArray;

use super::kernels::Reader;
use super::keys;
use super::node::{Fault, Node};
use crate::model::strategy::Role;
use crate::workload::own::{Contents, Element, Kind, Npy, OwnArgument};

/// `ROLE TYPE`, `ROLE TYPE[LENGTH]` or `TYPE = VALUE`.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?<role>\w+)\s+(?<of>\w+(?: \w+)?)\s*(?:\[(?<length>.+)\])?|(?<scalar>\w+(?: \w+)?)\s*=(?<value>.+))$").expect("the pattern is valid")
});

impl Reader<'_> {
    pub fn argument(&self, node: Node) -> Result<OwnArgument, Fault> {
        let table = node.is_table().then(|| node.table(keys::ARGUMENT)).transpose()?;
        let spelled = table.as_ref().map_or(Ok(node), |table| table.require("arg"))?;
        let text = spelled.text()?;
        let malformed = || {
            spelled.fault(format!("`{text}` is no argument; write one like \"input float\", \"output uint[256]\", \"inout float\", \"local float[TILE * TILE]\" or \"int = n\""))
        };
        let parts = ARGUMENT.captures(&text).ok_or_else(malformed)?;
        let part = |name| parts.name(name).map(|part| part.as_str());
        let kind = match part("role").map(str::to_lowercase).as_deref() {
            None => Kind::Scalar,
            Some("local") if part("length").is_some() => Kind::Local,
            Some(role) => Kind::Buffer(
                *Role::VARIANTS
                    .iter()
                    .find(|known| known.to_string() == role)
                    .ok_or_else(malformed)?,
            ),
        };
        let element: Element = part("of")
            .or(part("scalar"))
            .unwrap_or_default()
            .to_lowercase()
            .parse()
            .map_err(|message: String| spelled.fault(message))?;
        if kind == Kind::Scalar && element.lanes > 1 {
            return Err(spelled.fault("a scalar argument cannot be a vector"));
        }
        let of_role = |key, fits: fn(Role) -> bool| match (
            table.as_ref().and_then(|table| table.get(key)),
            kind,
        ) {
            (Some(node), Kind::Buffer(role)) if fits(role) => Ok(Some(node)),
            (Some(node), _) => Err(node.fault(format!("`{text}` takes none"))),
            (None, _) => Ok(None),
        };
        Ok(OwnArgument {
            kind,
            element,
            amount: self.expression_at(spelled, part("length").or(part("value")).unwrap_or("n"))?,
            contents: of_role("values", Role::is_uploaded)?
                .map_or(Ok(Contents::Default), |node| self.contents(node, element))?,
            expected: of_role("expected", Role::is_downloaded)?
                .map(|node| self.npy(node, element))
                .transpose()?,
        })
    }

    fn contents(&self, node: Node, element: Element) -> Result<Contents, Fault> {
        Ok(match node.items()?[..] {
            [low, high] => Contents::Random([self.expression(low)?, self.expression(high)?]),
            [one] if one.text()?.eq_ignore_ascii_case("indices") => Contents::Indices,
            [one] if one.text()?.to_lowercase().ends_with(".npy") => {
                Contents::File(self.npy(one, element)?)
            }
            [one] => Contents::Constant(self.expression(one)?),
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

pub fn check_arguments(arguments: &[OwnArgument]) -> Result<(), &'static str> {
    let has_role = |argument: &OwnArgument, test: fn(Role) -> bool| matches!(argument.kind, Kind::Buffer(role) if test(role));
    let is_random = |argument: &OwnArgument| {
        has_role(argument, Role::is_uploaded)
            && matches!(argument.contents, Contents::Default | Contents::Random(_))
    };
    if !arguments.iter().any(|argument| has_role(argument, Role::is_downloaded)) {
        Err("there is no output or inout, so nothing could be verified")
    } else if arguments.iter().any(|argument| argument.expected.is_some())
        && arguments.iter().any(is_random)
    {
        Err(
            "an `expected` file cannot match random inputs; give each input `values` from a file, a constant or indices",
        )
    } else {
        Ok(())
    }
}
