//! Writes a first config for the kernels of an OpenCL C file, with a comment wherever it guesses.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;

use super::includes::Includes;
use super::types::Types;
use crate::workload::Workload;
use crate::workload::custom::SourceText;
use crate::workload::custom::declarations::{
    self, KernelDeclaration, ParameterDeclaration, pattern,
};

const QUALIFIERS: [&str; 12] = [
    "global",
    "local",
    "constant",
    "private",
    "const",
    "restrict",
    "volatile",
    "read_only",
    "write_only",
    "read_write",
    "struct",
    "kernel",
];
/// An integer with such a name is taken for a length or a side.
const EXTENT_NAME: &str = r"(?i)^(?:[mnkwh]|n[xyz]|ld[a-c])$|^n(?:um)?_|^num|count|size|len|elem|width|height|depth|row|col|dim|stride|pitch";
/// OpenCL C defines the macros that start like this.
const BUILT_IN_MACRO: &str = r"^(?:_|CLK?_|M_|FLT_|DBL_|HALF_|FP_|U?(?:CHAR|SHRT|INT|LONG)_|NULL$|NAN$|INFINITY$|MAXFLOAT$|HUGE_VAL)";

/// The config is meant to lie in the folder that `source` is relative to.
pub fn config_for(source: &Path) -> Result<String> {
    let text =
        Includes::read(Path::new(""), &[], [source].into_iter()).map_err(|why| anyhow!(why))?;
    let types = Types { code: SourceText::new(&text).code(), declared: Vec::new() };
    let kernels = declarations::kernels(&types.code);
    ensure!(!kernels.is_empty(), "{} has no `__kernel` function", source.display());
    let mut config = String::from(
        "# Which work group is best for each kernel?\n#\n# Check each guess, and then see what `clsweep run` with --dry-run says.\n",
    );
    for kernel in kernels.iter().unique_by(|kernel| kernel.name) {
        Suggestion::new(kernel, &types).write(source, &mut config)?;
    }
    Ok(config)
}

struct Suggestion<'a> {
    kernel: &'a KernelDeclaration<'a>,
    types: &'a Types,
    /// The launch has this many dimensions.
    dimensions: usize,
}

/// An entry of `args`, and what is unsure about it.
struct Guess {
    text: String,
    doubt: &'static str,
}

impl<'a> Suggestion<'a> {
    fn new(kernel: &'a KernelDeclaration<'a>, types: &'a Types) -> Self {
        let ids = pattern(r"get_(?:global|local|group)_id\s*\(\s*([12])");
        let highest =
            ids.captures_iter(kernel.body).filter_map(|found| found[1].parse().ok()).max();
        Self { kernel, types, dimensions: 1 + highest.unwrap_or(0usize) }
    }

    fn write(&self, source: &Path, config: &mut String) -> Result<()> {
        let entry = self.kernel.name;
        let arguments =
            self.kernel.parameters.iter().map(|parameter| self.argument(parameter)).collect_vec();
        if !arguments
            .iter()
            .any(|guess| guess.text.starts_with("output") || guess.text.starts_with("inout"))
        {
            writeln!(config, "\n# {entry} is left out, since it seems to write no buffer.")?;
            return Ok(());
        }
        let is_taken = Workload::is_built_in(entry);
        let name = if is_taken { format!("my_{entry}") } else { entry.into() };
        writeln!(
            config,
            "\n[kernel.{name}]\nsource = {}",
            toml::Value::from(source.to_string_lossy().as_ref())
        )?;
        if is_taken {
            writeln!(config, "entry = \"{entry}\"")?;
        }
        let has_images = arguments.iter().any(|guess| guess.text.contains(" image"));
        if self.dimensions > 1 || has_images {
            let root = if self.dimensions == 3 {
                "2 ** (floor(log2(n)) // 3)"
            } else {
                "2 ** (floor(log2(n)) // 2)"
            };
            writeln!(config, "define = {{ side = \"{root}\" }}  # guess: all sides are equal")?;
        }
        writeln!(config, "args = [")?;
        for (parameter, Guess { text, doubt }) in self.kernel.parameters.iter().zip(arguments) {
            let doubt = if doubt.is_empty() { String::new() } else { format!("; guess: {doubt}") };
            writeln!(config, "    \"{text}\",  # {}{doubt}", parameter.name)?;
        }
        let global = vec![format!("\"{}\"", self.side()); self.dimensions].join(", ");
        writeln!(config, "]\nglobal = [{global}]  # guess: one work item for each element")?;
        let required = pattern(r"reqd_work_group_size\s*\(([^,]+),([^,]+),([^)]+)\)");
        let required = required.captures(self.kernel.attributes).map(|found| {
            let side = |index: usize| {
                declarations::aliases(&self.types.code, found[index].trim())
                    .pop()
                    .unwrap_or(found[index].trim())
                    .to_owned()
            };
            (1..=self.dimensions).map(|index| format!("\"{}\"", side(index))).join(", ")
        });
        if let Some(local) = &required {
            writeln!(config, "local = [{local}]")?;
        }
        let macros = self.undefined_macros();
        if !macros.is_empty() {
            let names = macros.iter().map(|name| format!("\"{name}\"")).join(", ");
            writeln!(
                config,
                "problem = [{names}]  # guess: take out those that leave the result as it is, to rank them"
            )?;
        }

        writeln!(config, "\n[[sweep]]\nname = \"{name}\"\nkernels = \"{name}\"")?;
        if !macros.is_empty() {
            let values = macros.iter().map(|name| format!("{name} = 16")).join(", ");
            writeln!(config, "params = {{ {values} }}  # guess: the source does not define these")?;
        }
        if required.is_none() {
            let groups = if self.dimensions == 1 { "64, 256" } else { "\"8x8\", \"16x16\"" };
            writeln!(config, "work_groups = [{groups}]")?;
        }
        let sizes = self.sizes();
        writeln!(
            config,
            "sizes = {sizes}  # bytes in the first buffer, which has n elements\nscope = \"kernel\""
        )?;
        Ok(())
    }

    fn side(&self) -> &'static str {
        if self.dimensions == 1 { "n" } else { "side" }
    }

    /// A kernel with a loop may do far more work than its buffers' size suggests.
    fn sizes(&self) -> String {
        let is_memory = |parameter: &&ParameterDeclaration| {
            parameter.is_pointer || type_of(parameter).starts_with("image")
        };
        let first = self.kernel.parameters.iter().find(is_memory).map(type_of);
        let element =
            first.and_then(|name| self.types.find(&name).ok()).map_or(16, |found| found.bytes());
        let has_loop = pattern(r"\b(?:for|while)\b").is_match(self.kernel.body);
        let counts: [u64; 3] =
            if has_loop { [1 << 12, 1 << 14, 1 << 16] } else { [1 << 14, 1 << 18, 1 << 22] };
        format!(
            "[{}]",
            counts.iter().map(|count| format!("\"{}KB\"", count * element / 1024)).join(", ")
        )
    }

    fn argument(&self, parameter: &ParameterDeclaration) -> Guess {
        let has = |qualifier: &str| {
            parameter.words.iter().any(|word| word.trim_start_matches('_') == qualifier)
        };
        let guess = |text: String, doubt| Guess { text, doubt };
        let type_name = type_of(parameter);
        if type_name == "sampler_t" {
            return guess("sampler = clamp_to_edge | nearest".into(), "its settings");
        }
        if let Some(dimensions) =
            type_name.strip_prefix("image").and_then(|rest| rest.get(..1)?.parse().ok())
        {
            let channel_type = match self.kernel.image_functions(parameter.name).first() {
                Some(&"i") => "SIGNED_INT32",
                Some(&"ui") => "UNSIGNED_INT32",
                _ => "FLOAT",
            };
            let role = if has("write_only") {
                "output"
            } else if has("read_write") {
                "inout"
            } else {
                "input"
            };
            let sides = vec!["side"; dimensions].join(", ");
            return guess(
                format!("{role} image{dimensions}d RGBA {channel_type}[{sides}]"),
                "its format and sides",
            );
        }
        let Ok(data_type) = self.types.find(&type_name) else {
            let text = match parameter.is_pointer {
                false => "int = 1",
                _ if has("local") => "local float[work_group]",
                _ if has("const") || has("constant") => "input float",
                _ => "inout float",
            };
            return guess(text.into(), "its type, which could not be read");
        };
        if !parameter.is_pointer {
            let is_extent = pattern(EXTENT_NAME).is_match(parameter.name);
            let value = match data_type.element() {
                Some(element) if element.scalar.is_float() => "1.5",
                Some(element) if is_extent && element.scalar.bytes() >= 4 => self.side(),
                _ => "1",
            };
            return guess(format!("{type_name} = {value}"), "its value");
        }
        if has("local") {
            guess(format!("local {type_name}[work_group]"), "its length")
        } else if has("constant") {
            guess(format!("input {type_name}[256]"), "its length")
        } else if has("const") || !self.may_write(parameter.name) {
            guess(format!("input {type_name}"), "its length")
        } else {
            guess(
                format!("inout {type_name}"),
                "its length; say `output` if all of it is written and none read",
            )
        }
    }

    /// A pointer may be written through unless all its uses are subscripts that nothing is assigned to.
    fn may_write(&self, name: &str) -> bool {
        let body = self.kernel.body;
        let assignment =
            pattern(r"^\s*(?:\.\w+\s*|\[[^\]]*\]\s*)*(?:(?:[-+*/%&|^]|<<|>>)?=[^=]|\+\+|--)");
        pattern(&format!(r"(&\s*|\+\+|--)?\b{name}\b\s*(\[)?")).captures_iter(body).any(|found| {
            let subscript = found.get(2).filter(|_| found.get(1).is_none());
            let after = subscript
                .and_then(|bracket| declarations::enclosed(&body[bracket.end()..], '[', ']'));
            after.is_none_or(|(_, rest)| assignment.is_match(rest))
        })
    }

    /// These are the names in capitals that the file uses as values, and neither defines nor declares.
    fn undefined_macros(&self) -> BTreeSet<&str> {
        let code = &self.types.code;
        let built_in = pattern(BUILT_IN_MACRO);
        let is_known = |name: &str| {
            let defined =
                format!(r"(?m)^\s*#\s*(?:define|if|ifdef|ifndef|elif|undef)\b.*\b{name}\b");
            let declared =
                format!(r"[\w*,{{}}][\s*]+{name}\s*[,;=\[(}}]|\b{name}\s+[A-Za-z_]|[.>]{name}\b");
            let is_parameter = || {
                declarations::kernels(code)
                    .iter()
                    .flat_map(|kernel| &kernel.parameters)
                    .any(|known| known.name == name)
            };
            let is_declared = || {
                pattern(&declared)
                    .captures_iter(code)
                    .any(|found| !found[0].starts_with(['*', ',']) && !found[0].contains(" * "))
            };
            built_in.is_match(name)
                || pattern(&defined).is_match(code)
                || is_parameter()
                || is_declared()
        };
        let capitals = pattern(r"\b[A-Z][A-Z0-9_]+\b");
        let names: BTreeSet<_> = capitals.find_iter(code).map(|found| found.as_str()).collect();
        names.into_iter().filter(|name| !is_known(name)).collect()
    }
}

fn type_of(parameter: &ParameterDeclaration) -> String {
    parameter.words.iter().filter(|word| !QUALIFIERS.contains(&word.trim_matches('_'))).join(" ")
}
