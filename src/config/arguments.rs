//! A custom kernel's `args` and `buffers`.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use strum::VariantArray;

use super::kernels::{KernelReader, identifier};
use super::keys;
use super::node::{Fault, Node, nearest};
use crate::job::check::Matching;
use crate::job::{DataType, Scalar};
use crate::model::buffer::Role;
use crate::opencl::ImageFormat;
use crate::workload::custom::declarations::pattern;
use crate::workload::custom::{Argument, BufferDefinition, FileChoice, Values};

/// This is `ROLE TYPE`, or `ROLE image2d FORMAT`, and then perhaps an extent in brackets.
static MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?is)^(?<role>\w+)\s+(?:image(?<dimensions>[123])d(?:_t)?\b)?(?<of>[\w\s]*)(?:\[(?<extent>.+)\])?$",
    )
});
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^(?<of>\w+(?: \w+)?)\s*=(?<value>.*)$"));
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^(?<name>\w+)\s*(?:\[(?<from>[^:]*):(?<to>.+)\])?$"));

/// These are the values of `check`.
pub const CHECKS: [Option<Matching>; 4] =
    [Some(Matching::Each), Some(Matching::Sum), Some(Matching::AnyOrder), None];

pub fn check_name(check: &Option<Matching>) -> String {
    check.map_or("none".into(), |matching| matching.to_string())
}

fn malformed(node: Node, text: &str) -> Fault {
    node.fault(format!(
        "`{text}` is no argument; write one like \"input float\", \"output uint[256]\", \"inout float\", \"local float[TILE * TILE]\", \"int = n\" or \"input image2d RGBA FLOAT[width, height]\""
    ))
}

impl KernelReader<'_> {
    /// A buffer that is defined in place joins the kernel's others.
    pub fn argument(&mut self, node: Node) -> Result<Argument, Fault> {
        if !node.is_table()
            && let Some(argument) = self.argument_without_memory(node)?
        {
            return Ok(argument);
        }
        self.define_buffer(None, node)?;
        Ok(Argument::Buffer(self.buffers.len() - 1))
    }

    fn argument_without_memory(&self, node: Node) -> Result<Option<Argument>, Fault> {
        let text = node.text()?;
        let lower = text.to_lowercase();
        if let Some(parts) = VALUE.captures(&text) {
            if lower.starts_with("sampler") {
                let settings =
                    parts["value"].parse().map_err(|message: String| node.fault(message))?;
                return Ok(Some(Argument::Sampler(settings)));
            }
            let data_type = self.data_type(node, &parts["of"])?;
            return Ok(Some(Argument::Value {
                data_type,
                value: self.expression_at(node, &parts["value"])?,
            }));
        }
        if lower == "null" {
            return Ok(Some(Argument::Null));
        }
        if let Some(parts) = NAMED.captures(&text) {
            return self.named_buffer(node, &parts).map(Some);
        }
        let parts = MEMORY.captures(&text).ok_or_else(|| malformed(node, &text))?;
        let Some(length) = parts.name("extent").filter(|_| lower.starts_with("local")) else {
            return Ok(None);
        };
        let data_type = self.data_type(node, &parts["of"])?;
        Ok(Some(Argument::Local { data_type, length: self.expression_at(node, length.as_str())? }))
    }

    fn named_buffer(&self, node: Node, parts: &Captures) -> Result<Argument, Fault> {
        let name = &parts["name"];
        let names: Vec<_> =
            self.buffers.iter().filter_map(|buffer| buffer.name.as_deref()).collect();
        let buffer =
            match self.buffers.iter().position(|buffer| buffer.name.as_deref() == Some(name)) {
                Some(buffer) => buffer,
                None if names.is_empty() => return Err(malformed(node, &parts[0])),
                None => {
                    return Err(
                        node.fault(format!("there is no buffer `{name}`{}", nearest(name, &names)))
                    );
                }
            };
        let Some(to) = parts.name("to") else { return Ok(Argument::Buffer(buffer)) };
        if self.buffers[buffer].image.is_some() {
            return Err(node.fault("an image has no sub-buffers"));
        }
        let from = Some(parts["from"].trim()).filter(|text| !text.is_empty()).unwrap_or("0");
        let range = [self.expression_at(node, from)?, self.expression_at(node, to.as_str())?];
        Ok(Argument::SubBuffer { buffer, range })
    }

    pub fn define_buffer(&mut self, name: Option<&str>, node: Node) -> Result<(), Fault> {
        let mut buffer =
            if node.is_table() { self.buffer_with_keys(node)? } else { self.plain_buffer(node)? };
        buffer.name = name.map(String::from).or(buffer.name);
        if buffer.name.is_some() && self.buffers.iter().any(|other| other.name == buffer.name) {
            return Err(node.fault("another buffer has that name"));
        }
        self.buffers.push(buffer);
        Ok(())
    }

    fn buffer_with_keys(&self, node: Node) -> Result<BufferDefinition, Fault> {
        let table = node.table(keys::ARGUMENT)?;
        let spelled = table.require("arg")?;
        let takes_none =
            |node: Node| Ok::<_, Fault>(node.fault(format!("`{}` takes none", spelled.text()?)));
        if self.argument_without_memory(spelled)?.is_some() {
            let other =
                ["values", "check", "expected", "name"].into_iter().find_map(|key| table.get(key));
            return Err(
                other.map_or(Ok(spelled.fault("only a buffer is given as a table")), takes_none)?
            );
        }
        let mut buffer = self.plain_buffer(spelled)?;
        let role = buffer.role;
        let key_for = |key, suits: fn(Role) -> bool| match table.get(key) {
            Some(node) if !suits(role) => Err(takes_none(node)?),
            node => Ok(node),
        };
        buffer.name = table.get("name").map(identifier).transpose()?;
        if let Some(node) = key_for("values", Role::is_uploaded)? {
            buffer.values = self.values_of_fields(node, &buffer.data_type)?;
        }
        if let Some(node) = key_for("check", Role::is_downloaded)? {
            buffer.matching = node.one_of(&CHECKS, check_name)?;
        }
        if let Some(node) = key_for("expected", Role::is_downloaded)? {
            if buffer.matching.is_none() {
                return Err(node.fault("`check` is `none`, so the file would never be used"));
            }
            let element = buffer.data_type.element();
            let element =
                element.ok_or_else(|| node.fault("no file holds structs; give a `reference`"))?;
            buffer.expected = Some(self.file(node, element.scalar)?);
        }
        Ok(buffer)
    }

    fn plain_buffer(&self, node: Node) -> Result<BufferDefinition, Fault> {
        let text = node.text()?;
        let parts = MEMORY.captures(&text).ok_or_else(|| malformed(node, &text))?;
        let word = parts["role"].to_lowercase().replace("constant", "input");
        let role = Role::VARIANTS.iter().find(|role| role.to_string() == word);
        let role = *role.ok_or_else(|| malformed(node, &text))?;
        let mut extent = parts.name("extent").map(|extent| extent.as_str().to_owned());
        let mut type_name = parts["of"].trim().to_owned();
        let mut image = None;
        if let Some(dimensions) = parts.name("dimensions") {
            let format: ImageFormat =
                type_name.parse().map_err(|message: String| node.fault(message))?;
            let sides = extent
                .ok_or_else(|| node.fault("an image needs its sides, such as [width, height]"))?;
            extent = Some(format!("[{sides}]"));
            type_name = format.pixel_type();
            image = Some((format, dimensions.as_str().parse().expect("it is a digit")));
        }
        let data_type = self.data_type(node, &type_name)?;
        Ok(BufferDefinition {
            name: None,
            role,
            image,
            extent: extent.map(|text| self.expression_at(node, &text)).transpose()?,
            values: vec![Values::Default; data_type.fields().len()],
            data_type,
            expected: None,
            matching: role.is_downloaded().then_some(Matching::Each),
        })
    }

    fn data_type(&self, node: Node, name: &str) -> Result<DataType, Fault> {
        self.types.find(name).map_err(|message| node.fault(message))
    }

    /// A table gives some of a struct's members their own values, and anything else serves for all.
    fn values_of_fields(&self, node: Node, data_type: &DataType) -> Result<Vec<Values>, Fault> {
        let fields = data_type.fields();
        if !node.is_table() {
            let all: Vec<_> = fields
                .iter()
                .map(|field| self.values(node, field.element.scalar))
                .collect::<Result<_, _>>()?;
            if all.len() > 1 && matches!(all[0], Values::File(_)) {
                return Err(
                    node.fault("give each member of a struct a file of its own, in a table")
                );
            }
            return Ok(all);
        }
        let mut all = vec![Values::Default; fields.len()];
        for (key, node) in node.entries()? {
            let is_meant =
                |name: &str| name == key.text || name.split(['.', '[']).next() == Some(key.text);
            if !fields.iter().any(|field| is_meant(&field.name)) {
                let names: Vec<_> = fields.iter().map(|field| &field.name).collect();
                return Err(key.fault(format!(
                    "{data_type} has no member `{}`{}",
                    key.text,
                    nearest(key.text, &names)
                )));
            }
            for (field, values) in
                fields.iter().zip(&mut all).filter(|(field, _)| is_meant(&field.name))
            {
                *values = self.values(node, field.element.scalar)?;
            }
        }
        Ok(all)
    }

    fn values(&self, node: Node, scalar: Scalar) -> Result<Values, Fault> {
        Ok(match node.items()?[..] {
            [low, high] => Values::Random([self.expression(low)?, self.expression(high)?]),
            [one] if one.text()?.eq_ignore_ascii_case("indices") => Values::Indices,
            [one] if one.text()?.to_lowercase().ends_with(".npy") => {
                Values::File(self.file(one, scalar)?)
            }
            [one] => Values::Constant(self.expression(one)?),
            _ => {
                return Err(
                    node.fault("expected [LOW, HIGH], a constant, \"indices\" or a .npy file")
                );
            }
        })
    }

    fn file(&self, node: Node, scalar: Scalar) -> Result<FileChoice, Fault> {
        FileChoice::new(self.folder.into(), node.text()?, scalar)
            .map_err(|message| node.fault(message))
    }
}

pub fn check_buffers(buffers: &[BufferDefinition]) -> Result<(), &'static str> {
    if !buffers.iter().any(|buffer| buffer.role.is_downloaded()) {
        return Err("there is no output or inout, so nothing could be verified");
    }
    let is_random = |buffer: &BufferDefinition| {
        let mut values = buffer.values.iter();
        buffer.role.is_uploaded()
            && values.any(|values| matches!(values, Values::Default | Values::Random(_)))
    };
    if buffers.iter().any(|buffer| buffer.expected.is_some()) && buffers.iter().any(is_random) {
        return Err(
            "an `expected` file cannot match random inputs; give each input `values` from a file, a constant or indices",
        );
    }
    Ok(())
}
