//! A custom kernel's program and launches, and those of its reference.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::includes::Includes;
use super::kernels::{KernelReader, identifier, is_identifier};
use super::keys;
use super::node::{Fault, Node, TomlTable};
use crate::job::{Compiled, PinnedFile};
use crate::workload::custom::{
    Argument, Expression, LaunchDefinition, Place, Routine, SourceText, declarations,
};

/// A kernel with a list of launches gives these keys in each of them.
const KEYS_OF_A_LAUNCH: [&str; 6] = ["entry", "args", "global", "local", "offset", "guarded"];

impl KernelReader<'_> {
    /// Returns the program that the table names, if it names one.
    pub fn source(
        &self,
        table: &TomlTable,
        folders: &[PathBuf],
    ) -> Result<Option<SourceText>, Fault> {
        let compiled = |node: Node, kind: fn(PinnedFile) -> Compiled| {
            let (file, _) = PinnedFile::open(self.folder, &node.text()?)
                .map_err(|message| node.fault(message))?;
            Ok(Some(SourceText::of_compiled(kind(file))))
        };
        let node = match (table.get("source"), table.get("binary")) {
            (None, None) => return Ok(None),
            (Some(_), Some(binary)) => {
                return Err(binary.fault("give `source` or `binary`, not both"));
            }
            (None, Some(binary)) => return compiled(binary, Compiled::Binary),
            (Some(source), None) => source,
        };
        let names: Vec<_> = node.items()?.into_iter().map(Node::text).try_collect()?;
        if names.iter().any(|name| name.to_lowercase().ends_with(".spv")) {
            return compiled(node, Compiled::SpirV);
        }
        let text = Includes::read(self.folder, folders, names.iter().map(Path::new));
        Ok(Some(SourceText::new(&text.map_err(|message| node.fault(message))?)))
    }

    pub fn routine(
        &mut self,
        name: &str,
        table: &TomlTable,
        source: SourceText,
    ) -> Result<Routine, Fault> {
        let mut launches = Vec::new();
        if let Some(list) = table.get("launch") {
            if let Some(node) = KEYS_OF_A_LAUNCH.into_iter().find_map(|key| table.get(key)) {
                return Err(node.fault(
                    "this kernel has a list of launches, so give the key in each of those",
                ));
            }
            for node in list.items()? {
                let table = node.table(keys::LAUNCH)?;
                let launch = self.launch(name, &table, None)?;
                launches
                    .push(LaunchDefinition { repeat: self.optional(&table, "repeat")?, ..launch });
            }
        } else {
            launches.push(self.launch(name, table, None)?);
        }
        Ok(Routine { source, launches, repeat: self.optional(table, "repeat")? })
    }

    /// Where `main` is one launch, the reference is like it in whatever it does not say.
    pub fn reference(
        &mut self,
        node: Node,
        main: &Routine,
        folders: &[PathBuf],
    ) -> Result<Routine, Fault> {
        let model = main.launches.iter().exactly_one().ok();
        let model = model.map(|launch| LaunchDefinition {
            local: None,
            is_guarded: false,
            ..launch.clone()
        });
        let repeat = model.as_ref().and(main.repeat.clone());
        if !node.is_table() {
            let model = model.ok_or_else(|| {
                node.fault(
                    "the kernel has several launches, so give a table with `entry` and `args`",
                )
            })?;
            let launches = vec![LaunchDefinition { entry: identifier(node)?, ..model }];
            return Ok(Routine { source: main.source.clone(), launches, repeat });
        }
        let table = node.table(keys::REFERENCE)?;
        let buffers = self.buffers.len();
        let launch = self.launch("", &table, model)?;
        if self.buffers.len() > buffers {
            return Err(node.fault(
                "a reference works on the kernel's own buffers, so give them names and use those",
            ));
        }
        Ok(Routine {
            source: self.source(&table, folders)?.unwrap_or_else(|| main.source.clone()),
            launches: vec![launch],
            repeat: self.optional(&table, "repeat")?.or(repeat),
        })
    }

    fn launch(
        &mut self,
        name: &str,
        table: &TomlTable,
        model: Option<LaunchDefinition>,
    ) -> Result<LaunchDefinition, Fault> {
        let mut launch = match model {
            Some(model) if table.get("args").is_none() => model,
            _ => {
                let args = table.require("args")?;
                LaunchDefinition {
                    arguments: args
                        .items()?
                        .into_iter()
                        .map(|node| self.argument(node))
                        .try_collect()?,
                    place: Place(self.place(args.items()?[0]).into()),
                    ..model.map_or_else(|| self.plain_launch(name, args), Ok)?
                }
            }
        };
        launch.entry = table.get("entry").map_or(Ok(launch.entry), identifier)?;
        launch.global = self.sides(table, "global")?.unwrap_or(launch.global);
        launch.local = self.sides(table, "local")?;
        launch.offset = self.sides(table, "offset")?.or(launch.offset);
        launch.is_guarded = table.get("guarded").map_or(Ok(false), Node::boolean)?;
        if !is_identifier(&launch.entry) {
            return Err(table.fault("the kernel's name is no function's; give `entry`"));
        }
        if let Some(args) = table.get("args") {
            self.check_formats(&launch).map_err(|message| args.fault(message))?;
        }
        Ok(launch)
    }

    fn plain_launch(&self, entry: &str, node: Node) -> Result<LaunchDefinition, Fault> {
        Ok(LaunchDefinition {
            entry: entry.into(),
            arguments: Vec::new(),
            global: self.expression_at(node, "n")?,
            local: None,
            offset: None,
            is_guarded: false,
            repeat: None,
            place: Place("".into()),
        })
    }

    fn sides(&self, table: &TomlTable, key: &str) -> Result<Option<Expression>, Fault> {
        let Some(node) = table.get(key) else { return Ok(None) };
        let sides: Vec<_> = node.items()?.into_iter().map(Node::text).try_collect()?;
        match &sides[..] {
            [only] => self.expression_at(node, only).map(Some),
            _ if sides.len() > 3 => Err(node.fault("a launch has at most 3 dimensions")),
            _ => self.expression_at(node, &format!("[{}]", sides.join(", "))).map(Some),
        }
    }

    /// No driver objects where an image is read as another kind of number than it holds.
    fn check_formats(&self, launch: &LaunchDefinition) -> Result<(), String> {
        let format_of = |argument: &Argument| match argument {
            Argument::Buffer(index) => Some(self.buffers[*index].image?.0),
            _ => None,
        };
        if !launch.arguments.iter().any(|argument| format_of(argument).is_some()) {
            return Ok(());
        }
        let kernels = declarations::kernels(&self.types.code);
        let Ok(kernel) = kernels.iter().filter(|kernel| kernel.name == launch.entry).exactly_one()
        else {
            return Ok(());
        };
        let parameters =
            kernel.parameters.iter().filter(|_| kernel.parameters.len() == launch.arguments.len());
        for (parameter, argument) in parameters.zip(&launch.arguments) {
            let Some(format) = format_of(argument) else { continue };
            let used = kernel.image_functions(parameter.name);
            let suitable = format.function_suffixes();
            if !used.is_empty() && !used.iter().any(|suffix| suitable.contains(suffix)) {
                return Err(format!(
                    "{} uses `{}` through read_image{2} or write_image{2}, and the format {format} needs read_image{3} or write_image{3}",
                    launch.entry, parameter.name, used[0], suitable[0]
                ));
            }
        }
        Ok(())
    }
}
