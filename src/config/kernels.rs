//! The `[kernel.NAME]` tables.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::arguments::check_arguments;
use super::includes::Includes;
use super::node::{Fault, Key, Node, TomlTable, check_name, nearest};
use super::options::{BuildOptions, defined_names};
use super::{ConfigFile, keys};
use crate::job::check::Tolerance;
use crate::workload::Workload;
use crate::workload::custom::{CustomKernel, Expression, Routine, SourceText, VARIABLES};

const DEFAULT_TOLERANCE: f64 = 1e-5;

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Returns the built-in kernels, followed by the config's custom ones.
pub fn read_definitions(node: Option<Node>, file: &ConfigFile) -> Result<Vec<Workload>, Fault> {
    let mut kernels = Workload::built_in();
    for (key, node) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        check_name(key.text).map_err(|message| key.fault(message))?;
        if kernels.iter().any(|kernel| kernel.name().eq_ignore_ascii_case(key.text)) {
            return Err(key.fault(format!(
                "`{}` is a built-in kernel; choose another name, and give `entry`",
                key.text
            )));
        }
        let Some(folder) = file.folder.as_deref() else {
            return Err(
                key.fault("a stored run's custom kernels are never built; name the config's file")
            );
        };
        let kernel = KernelReader { file, folder }.kernel(&key, node)?;
        kernels.push(Workload::Custom(Arc::new(kernel)));
    }
    Ok(kernels)
}

/// Checks that a sweep's params give the kernel every variable it needs, and that none is overridden.
pub fn check_params(kernel: &CustomKernel, params: &[&str]) -> Result<(), String> {
    let defined = kernel.definitions.iter().map(|(name, _)| name.as_str()).collect_vec();
    let known = chain!(VARIABLES, defined.iter().copied(), params.iter().copied()).collect_vec();
    for expression in kernel.expressions() {
        let unknown = expression.variables().iter().filter(|name| !known.contains(&name.as_str()));
        if let Some(name) = unknown.min() {
            let guess = nearest(name, &known);
            return Err(expression
                .describe(format!("uses `{name}`, which is no param of this sweep{guess}")));
        }
    }
    let kernel_name = &kernel.name;
    if let Some(name) = kernel.problem.iter().find(|name| !kernel.mentions(name)) {
        return Err(format!("{kernel_name} never mentions its problem param `{name}`"));
    }
    if let Some(name) = defined.iter().find(|name| params.contains(name)) {
        return Err(format!(
            "`{name}` is a swept param, and {kernel_name} overrides it in `define`"
        ));
    }
    if let Some(name) = defined_names(&kernel.options).find(|name| params.contains(name)) {
        return Err(format!(
            "`{name}` is a swept param, and {kernel_name} sets it in `options` too"
        ));
    }
    Ok(())
}

pub(super) struct KernelReader<'a> {
    file: &'a ConfigFile,
    pub folder: &'a Path,
}

impl KernelReader<'_> {
    fn kernel(&self, key: &Key, node: Node) -> Result<CustomKernel, Fault> {
        let table = node.table(keys::KERNEL)?;
        table.require("source")?;
        let options = BuildOptions::read(table.get("options"))?;
        let folders = &options.include_folders;
        let defaults = Routine {
            source: SourceText::default(),
            entry: key.text.into(),
            global: vec![self.expression_at(node, "n")?],
            local: Vec::new(),
            is_guarded: false,
        };
        let main = self.routine(&table, defaults, folders)?;
        let reference = table.get("reference").map(|node| self.reference(node, &main, folders));

        let args = table.require("args")?;
        let arguments: Vec<_> =
            args.items()?.into_iter().map(|node| self.argument(node)).try_collect()?;
        check_arguments(&arguments).map_err(|message| args.fault(message))?;

        let definitions = table.get("define").map(Node::entries).transpose()?.unwrap_or_default();
        let problem = table.get("problem").map(Node::items).transpose()?.unwrap_or_default();
        let optional = |key| table.get(key).map(|node| self.expression(node)).transpose();
        Ok(CustomKernel {
            name: key.text.into(),
            reference: reference.transpose()?,
            main,
            arguments,
            definitions: definitions
                .into_iter()
                .map(|(key, node)| self.definition(&key, node))
                .try_collect()?,
            condition: optional("where")?,
            problem: problem.into_iter().map(identifier).try_collect()?,
            bytes: optional("bytes")?,
            flops: optional("flops")?,
            tolerance: tolerance(&table)?,
            options: options.for_driver,
        })
    }

    fn reference(&self, node: Node, main: &Routine, folders: &[PathBuf]) -> Result<Routine, Fault> {
        let plain = Routine { local: Vec::new(), is_guarded: false, ..main.clone() };
        if node.is_table() {
            return self.routine(&node.table(keys::REFERENCE)?, plain, folders);
        }
        Ok(Routine { entry: identifier(node)?, ..plain })
    }

    fn routine(
        &self,
        table: &TomlTable,
        defaults: Routine,
        folders: &[PathBuf],
    ) -> Result<Routine, Fault> {
        let source =
            |node: Node| match Includes::read(self.folder, folders, Path::new(&node.text()?)) {
                Ok(text) => Ok(SourceText::new(&text)),
                Err(message) => Err(node.fault(message)),
            };
        let routine = Routine {
            source: table.get("source").map_or(Ok(defaults.source), source)?,
            entry: table.get("entry").map_or(Ok(defaults.entry), identifier)?,
            global: table.get("global").map_or(Ok(defaults.global), |node| self.sides(node))?,
            local: table.get("local").map_or(Ok(defaults.local), |node| self.sides(node))?,
            is_guarded: table.get("guarded").map_or(Ok(defaults.is_guarded), Node::boolean)?,
        };
        if let Some(local) = table.get("local")
            && routine.local.len() != routine.global.len()
        {
            return Err(local.fault("it must have as many dimensions as `global`"));
        }
        if !is_identifier(&routine.entry) {
            return Err(table.fault("the kernel's name is no function's; give `entry`"));
        }
        Ok(routine)
    }

    fn sides(&self, node: Node) -> Result<Vec<Expression>, Fault> {
        let sides = node.items()?;
        if sides.len() > 3 {
            return Err(node.fault("a launch has at most 3 dimensions"));
        }
        sides.into_iter().map(|side| self.expression(side)).collect()
    }

    fn definition(&self, key: &Key, node: Node) -> Result<(String, Expression), Fault> {
        if !is_identifier(key.text) || VARIABLES.contains(&key.text) {
            return Err(key.fault(format!("`{}` is taken, or is no name for a variable", key.text)));
        }
        Ok((key.text.into(), self.expression(node)?))
    }

    pub fn expression(&self, node: Node) -> Result<Expression, Fault> {
        self.expression_at(node, &node.text()?)
    }

    /// The expression's place may end up in a stored run, and so it names no folder.
    pub fn expression_at(&self, node: Node, text: &str) -> Result<Expression, Fault> {
        let file = Path::new(&self.file.path).file_name().unwrap_or_default().display();
        let place = format!("{file}:{}", node.line(&self.file.text));
        Expression::new(text, &place).map_err(|message| node.fault(message))
    }
}

fn identifier(node: Node) -> Result<String, Fault> {
    let name = node.text()?;
    if !is_identifier(&name) {
        return Err(node.fault("expected a name as C spells them"));
    }
    Ok(name)
}

fn tolerance(table: &TomlTable) -> Result<Tolerance, Fault> {
    let number = |key, default: f64, range: Range<f64>, expected: &str| {
        let Some(node) = table.get(key) else { return Ok(default) };
        let number = node.text()?.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| node.fault(format!("expected {expected}, such as 1e-4")))
    };
    Ok(Tolerance {
        relative: number("tolerance", DEFAULT_TOLERANCE, 0.0..1.0, "a number from 0 up to 1")?,
        absolute: number("absolute_tolerance", 0.0, 0.0..f64::INFINITY, "a number from 0 up")?,
    })
}
