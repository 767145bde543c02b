//! The `[kernel.NAME]` tables.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::arguments::check_buffers;
use super::node::{Fault, Key, Node, TomlTable, check_name, nearest};
use super::options::{BuildOptions, defined_names};
use super::types::Types;
use super::{ConfigFile, keys};
use crate::model::buffer::Role;
use crate::workload::Workload;
use crate::workload::custom::{BufferDefinition, CustomKernel, Expression, VARIABLES};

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
        let reader = KernelReader { file, folder, types: Types::default(), buffers: Vec::new() };
        let kernel = reader.kernel(&key, node)?;
        kernels.push(Workload::Custom(Arc::new(kernel)));
    }
    Ok(kernels)
}

/// Checks that a sweep's params give the kernel every variable it needs, and that none is overridden.
pub fn check_params(kernel: &CustomKernel, params: &[&str]) -> Result<(), String> {
    let defined = kernel.definitions.iter().map(|(name, _)| name.as_str()).collect_vec();
    let known = chain!(VARIABLES, kernel.own_variables(), params.iter().copied()).collect_vec();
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

/// Reads one kernel.
pub(super) struct KernelReader<'a> {
    file: &'a ConfigFile,
    pub folder: &'a Path,
    pub types: Types,
    /// These are the buffers that have been read so far.
    pub buffers: Vec<BufferDefinition>,
}

impl KernelReader<'_> {
    fn kernel(mut self, key: &Key, node: Node) -> Result<CustomKernel, Fault> {
        let table = node.table(keys::KERNEL)?;
        let entries = |key| {
            Ok::<_, Fault>(table.get(key).map(Node::entries).transpose()?.unwrap_or_default())
        };
        let items =
            |key| Ok::<_, Fault>(table.get(key).map(Node::items).transpose()?.unwrap_or_default());
        let options = BuildOptions::read(table.get("options"))?;
        let folders = &options.include_folders;
        let source = self.source(&table, folders)?;
        let source = source.ok_or_else(|| table.fault("`source` is missing from this table"))?;
        self.types.code = source.code();
        for (key, node) in entries("structs")? {
            self.types.declared.push((key.text.into(), node.text()?));
        }
        for (key, node) in entries("buffers")? {
            self.define_buffer(Some(variable_name(&key)?), node)?;
        }
        let main = self.routine(key.text, &table, source)?;
        let reference = table.get("reference").map(|node| self.reference(node, &main, folders));
        let buffers_node = table.get("buffers").or(table.get("args")).unwrap_or(node);
        check_buffers(&self.buffers).map_err(|message| buffers_node.fault(message))?;

        let unit = table.get("unit").map_or(Ok("items".into()), Node::name)?;
        let definition =
            |(key, node): (Key, Node)| Ok((variable_name(&key)?.into(), self.expression(node)?));
        Ok(CustomKernel {
            name: key.text.into(),
            solves: table.get("solves").map(Node::name).transpose()?,
            reference: reference.transpose()?,
            main,
            definitions: entries("define")?
                .into_iter()
                .map(definition)
                .collect::<Result<_, Fault>>()?,
            conditions: items("where")?
                .into_iter()
                .map(|node| self.expression(node))
                .try_collect()?,
            problem: items("problem")?.into_iter().map(identifier).try_collect()?,
            bytes: self.optional(&table, "bytes")?,
            flops: self.optional(&table, "flops")?,
            items: self.optional(&table, "items")?.map(|count| (count, unit)),
            tolerance: tolerance(&table, "tolerance", 0.0..1.0, "a number from 0 up to 1")?,
            absolute_tolerance: tolerance(
                &table,
                "absolute_tolerance",
                0.0..f64::INFINITY,
                "a number from 0 up",
            )?
            .unwrap_or(0.0),
            options: options.for_driver,
            changes_its_data: self.buffers.iter().any(|buffer| buffer.role == Role::InOut),
            buffers: self.buffers,
        })
    }

    pub fn optional(&self, table: &TomlTable, key: &str) -> Result<Option<Expression>, Fault> {
        table.get(key).map(|node| self.expression(node)).transpose()
    }

    pub fn expression(&self, node: Node) -> Result<Expression, Fault> {
        self.expression_at(node, &node.text()?)
    }

    pub fn expression_at(&self, node: Node, text: &str) -> Result<Expression, Fault> {
        Expression::new(text, &self.place(node)).map_err(|message| node.fault(message))
    }

    /// The place may end up in a stored run, and so it names no folder.
    pub fn place(&self, node: Node) -> String {
        let file = Path::new(&self.file.path).file_name().unwrap_or_default().display();
        format!("{file}:{}", node.line(&self.file.text))
    }
}

pub fn variable_name<'a>(key: &Key<'a>) -> Result<&'a str, Fault> {
    if !is_identifier(key.text) || VARIABLES.contains(&key.text) {
        return Err(key.fault(format!("`{}` is taken, or is no name for a variable", key.text)));
    }
    Ok(key.text)
}

pub fn identifier(node: Node) -> Result<String, Fault> {
    let name = node.text()?;
    if !is_identifier(&name) {
        return Err(node.fault("expected a name as C spells them"));
    }
    Ok(name)
}

fn tolerance(
    table: &TomlTable,
    key: &str,
    range: Range<f64>,
    expected: &str,
) -> Result<Option<f64>, Fault> {
    let Some(node) = table.get(key) else { return Ok(None) };
    let number = node.text()?.parse().ok().filter(|number| range.contains(number));
    number.map(Some).ok_or_else(|| node.fault(format!("expected {expected}, such as 1e-4")))
}
