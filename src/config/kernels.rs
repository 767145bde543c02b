//! The `[kernel.NAME]` tables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::Source;
use super::arguments::check_arguments;
use super::includes::Includes;
use super::keys;
use super::node::{Fault, Key, Node, Table, check_name, nearest};
use crate::workload::Kernel;
use crate::workload::own::{Expression, OwnKernel, Routine, VARIABLES};

const DEFAULT_TOLERANCE: f64 = 1e-5;

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The built-in kernels, followed by the config's own.
pub fn read_definitions(node: Option<Node>, source: &Source) -> Result<Vec<Kernel>, Fault> {
    let mut kernels = Kernel::built_in();
    for (key, node) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        check_name(key.text).map_err(|message| key.fault(message))?;
        if kernels.iter().any(|kernel| kernel.name().eq_ignore_ascii_case(key.text)) {
            return Err(key.fault(format!(
                "`{}` is a built-in kernel; choose another name, and give `entry`",
                key.text
            )));
        }
        let folder = source.folder.as_deref().ok_or_else(|| {
            key.fault("a stored run's own kernels are never built; name the config's file")
        })?;
        kernels.push(Kernel::Own(Arc::new(Reader { source, folder }.kernel(&key, node)?)));
    }
    Ok(kernels)
}

/// Each variable of the kernel's expressions must be one of these params, or known otherwise.
pub fn check_variables(kernel: &OwnKernel, params: &[&str]) -> Result<(), String> {
    let defined = kernel.definitions.iter().map(|(name, _)| name.as_str());
    let known = VARIABLES.into_iter().chain(defined).chain(params.iter().copied()).collect_vec();
    let unknown = |expression: &Expression| {
        let name =
            expression.variables().iter().filter(|name| !known.contains(&name.as_str())).min()?;
        Some(expression.fault(format!(
            "uses `{name}`, which is no param of this sweep{}",
            nearest(name, &known)
        )))
    };
    let unswept = kernel
        .problem
        .iter()
        .find(|name| !kernel.mentions(name))
        .map(|name| format!("{} never mentions its problem param `{name}`", kernel.name));
    kernel.expressions().find_map(unknown).or(unswept).map_or(Ok(()), Err)
}

pub(super) struct Reader<'a> {
    source: &'a Source,
    pub folder: &'a Path,
}

impl Reader<'_> {
    fn kernel(&self, key: &Key, node: Node) -> Result<OwnKernel, Fault> {
        let table = node.table(keys::KERNEL)?;
        let optional = |key| table.get(key).map(|node| self.expression(node)).transpose();
        let (options, searched) = options(table.get("options"))?;
        let blank = Routine {
            text: String::new(),
            entry: key.text.into(),
            global: vec![self.expression_at(node, "n")?],
            local: Vec::new(),
            is_guarded: false,
        };
        table.require("source")?;
        let main = self.routine(&table, blank, &searched)?;
        let reference = table.get("reference").map(|node| {
            let plain = Routine { local: Vec::new(), is_guarded: false, ..main.clone() };
            match node.is_table() {
                true => self.routine(&node.table(keys::REFERENCE)?, plain, &searched),
                false => Ok(Routine { entry: identifier(node)?, ..plain }),
            }
        });
        let args = table.require("args")?;
        let arguments: Vec<_> =
            args.items()?.into_iter().map(|node| self.argument(node)).try_collect()?;
        check_arguments(&arguments).map_err(|message| args.fault(message))?;
        let definition = |(key, node): (Key, Node)| match is_identifier(key.text)
            && !VARIABLES.contains(&key.text)
        {
            true => Ok((key.text.to_owned(), self.expression(node)?)),
            false => {
                Err(key.fault(format!("`{}` is taken, or is no name for a variable", key.text)))
            }
        };
        let tolerance = |node: Node| {
            node.text()?
                .parse()
                .ok()
                .filter(|tolerance| (0.0..1.0).contains(tolerance))
                .ok_or_else(|| node.fault("expected a number from 0 up to 1, such as 1e-4"))
        };
        Ok(OwnKernel {
            name: key.text.into(),
            reference: reference.transpose()?,
            main,
            options,
            arguments,
            definitions: table
                .get("define")
                .map(Node::entries)
                .transpose()?
                .unwrap_or_default()
                .into_iter()
                .map(definition)
                .try_collect()?,
            condition: optional("where")?,
            problem: table
                .get("problem")
                .map(Node::items)
                .transpose()?
                .unwrap_or_default()
                .into_iter()
                .map(identifier)
                .try_collect()?,
            bytes: optional("bytes")?,
            flops: optional("flops")?,
            tolerance: table.get("tolerance").map_or(Ok(DEFAULT_TOLERANCE), tolerance)?,
        })
    }

    fn routine(
        &self,
        table: &Table,
        defaults: Routine,
        searched: &[PathBuf],
    ) -> Result<Routine, Fault> {
        let sides = |key, default| {
            let Some(node) = table.get(key) else { return Ok(default) };
            let sides: Vec<_> =
                node.items()?.into_iter().map(|side| self.expression(side)).try_collect()?;
            if sides.len() <= 3 {
                Ok(sides)
            } else {
                Err(node.fault("a launch has at most 3 dimensions"))
            }
        };
        let text = |node: Node| {
            Includes::read(self.folder, searched, Path::new(&node.text()?))
                .map_err(|message| node.fault(message))
        };
        let routine = Routine {
            text: table.get("source").map_or(Ok(defaults.text), text)?,
            entry: table.get("entry").map_or(Ok(defaults.entry), identifier)?,
            global: sides("global", defaults.global)?,
            local: sides("local", defaults.local)?,
            is_guarded: table.get("guarded").map_or(Ok(defaults.is_guarded), Node::boolean)?,
        };
        match table.get("local").filter(|_| routine.local.len() != routine.global.len()) {
            Some(local) => Err(local.fault("it must have as many dimensions as `global`")),
            None if !is_identifier(&routine.entry) => {
                Err(table.fault("the kernel's name is no function's; give `entry`"))
            }
            None => Ok(routine),
        }
    }

    pub fn expression(&self, node: Node) -> Result<Expression, Fault> {
        self.expression_at(node, &node.text()?)
    }

    /// Its place may end up in a stored run, and so has no folder.
    pub fn expression_at(&self, node: Node, text: &str) -> Result<Expression, Fault> {
        let file = Path::new(&self.source.file).file_name().unwrap_or_default().display();
        Expression::new(text, format!("{file}:{}", node.line(&self.source.text)))
            .map_err(|message| node.fault(message))
    }
}

fn identifier(node: Node) -> Result<String, Fault> {
    Some(node.text()?)
        .filter(|name| is_identifier(name))
        .ok_or_else(|| node.fault("expected a name as C spells them"))
}

/// The build options, and apart from them the folders of `-I`.
fn options(node: Option<Node>) -> Result<(String, Vec<PathBuf>), Fault> {
    let Some(node) = node else { return Ok(Default::default()) };
    let text =
        node.items()?.into_iter().map(Node::text).process_results(|mut all| all.join(" "))?;
    if text.contains('\0') {
        return Err(node.fault("it holds a NUL"));
    }
    let (mut words, mut kept, mut folders) = (text.split_whitespace(), Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next().map(PathBuf::from)),
            Some(folder) => folders.push(folder.into()),
            None => kept.push(word),
        }
    }
    Ok((kept.join(" "), folders))
}
