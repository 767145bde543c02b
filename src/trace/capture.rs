//! Makes an ordinary config of the launch that the hook has saved.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use npyz::WriterBuilder;
use toml::Value;

use super::protocol::{CAPTURE_FOLDER, MANIFEST};
use crate::config::split_options;
use crate::job::element::with_type;
use crate::job::{DataType, Element, Scalar};
use crate::opencl::{ARGUMENT_INFO, ImageFormat, SamplerSettings};
use crate::workload::Workload;
use crate::workload::custom::{SourceText, declarations};

const BYTE: Element = Element::of(Scalar::Uchar);
const DAMAGED: &str = "the hook's manifest is damaged";
/// A kernel that uses none of these cannot tell how large its work groups are.
const SIGNS_OF_GROUPS: [&str; 5] =
    ["get_local_", "get_group_id", "get_num_groups", "sub_group", "work_group"];

/// The config and its files are written into this subfolder of the trace.
pub fn folder_in(trace: &Path) -> PathBuf {
    trace.join("capture")
}

/// Returns the config's path, or `None` if the hook saved no launch.
pub fn write_config(trace: &Path, kernel: &str) -> Result<Option<PathBuf>> {
    let raw = trace.join(CAPTURE_FOLDER);
    let Ok(manifest) = fs::read_to_string(raw.join(MANIFEST)) else {
        let _ = fs::remove_dir_all(&raw);
        return Ok(None);
    };
    let folder = folder_in(trace);
    fs::rename(&raw, &folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let config = Conversion { folder: &folder, buffers: BTreeMap::new(), structs: Vec::new() }
        .config(kernel, &manifest)?;
    let path = folder.join(format!("{kernel}.toml"));
    fs::write(&path, config)?;
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|ending| ["before", "after", "txt"].iter().any(|raw| ending == *raw))
        {
            fs::remove_file(path)?;
        }
    }
    Ok(Some(path))
}

struct Conversion<'a> {
    folder: &'a Path,
    /// Each piece of memory has its definition here, by its number and its first byte.
    buffers: BTreeMap<(usize, usize), Buffer>,
    structs: Vec<String>,
}

struct Buffer {
    name: String,
    /// This is the type as an argument spells it.
    spelling: String,
    element: Element,
    contents: [Vec<u8>; 2],
}

/// A line of the manifest.
struct Argument<'a> {
    name: &'a str,
    type_name: &'a str,
    details: Vec<&'a str>,
}

impl Argument<'_> {
    /// A type that the source defines is taken as bytes.
    fn element(&self) -> Option<Element> {
        self.type_name.trim_end_matches(['*', ' ']).parse().ok()
    }
}

impl Conversion<'_> {
    fn config(mut self, kernel: &str, manifest: &str) -> Result<String> {
        let mut lines = manifest.lines().map(|line| line.split('\t').collect_vec());
        let Some(["launch", global, local, offset, device]) =
            lines.next().as_deref().and_then(|fields| <[&str; 5]>::try_from(fields).ok())
        else {
            bail!(DAMAGED)
        };
        let arguments: Option<Vec<_>> = lines
            .map(|fields| {
                Some(Argument {
                    name: fields.first()?,
                    type_name: fields.get(1)?,
                    details: fields[2..].into(),
                })
            })
            .collect();
        let arguments = arguments.context(DAMAGED)?;
        let args: Vec<_> =
            arguments.iter().map(|argument| self.argument(argument, &arguments)).try_collect()?;
        let [global, local, offset] = [global, local, offset]
            .map(|text| text.split('x').filter_map(|side| side.parse::<u64>().ok()).collect_vec());

        let name =
            if Workload::is_built_in(kernel) { format!("my_{kernel}") } else { kernel.into() };
        let mut config = format!(
            "# Which buffers and work group are best for {kernel}?\n#\n# This is one launch of a traced program. Each cell is checked against what that program got.\n\n[kernel.{name}]\nentry = \"{kernel}\"\n"
        );
        self.write_program(&mut config)?;
        writeln!(config, "args = {}\nglobal = {global:?}", Value::from(args))?;
        if offset.iter().any(|&side| side > 0) {
            writeln!(config, "offset = {:?}", &offset[..global.len()])?;
        }
        let groups = self.work_groups(kernel, &global, &local);
        if groups.is_empty() {
            writeln!(config, "local = {local:?}  # the kernel may depend on it")?;
        }
        if !self.structs.is_empty() {
            writeln!(config, "structs = {{ {} }}", self.structs.join(", "))?;
        }
        writeln!(config, "\n[kernel.{name}.buffers]")?;
        self.write_buffers(&mut config)?;

        // Another device may round otherwise. A plus sign would name a split.
        let device =
            Value::from(device.split('+').next().unwrap_or_default().split_whitespace().join(" "));
        let sweep = |title: &str| {
            format!("\n[[sweep]]\nname = \"{title}\"\nkernels = \"{name}\"\ndevices = {device}")
        };
        writeln!(
            config,
            "{}\nbuffers = [\"default\", \"alloc_host_ptr\", \"use_host_ptr\", \"pinned\"]",
            sweep("buffers")
        )?;
        if let Some(own) = groups.first() {
            writeln!(
                config,
                "work_groups = \"{own}\"\n{}\nwork_groups = {groups:?}\nscope = \"kernel\"",
                sweep("work-groups")
            )?;
        }
        Ok(config)
    }

    fn write_program(&self, config: &mut String) -> Result<()> {
        let files =
            [("source", "program.cl"), ("source", "program.spv"), ("binary", "program.bin")];
        let (key, file) =
            files.into_iter().find(|(_, file)| self.folder.join(file).exists()).context(DAMAGED)?;
        let (options, folders) = split_options(
            &fs::read_to_string(self.folder.join("options.txt"))?.replace(ARGUMENT_INFO, ""),
        );
        let mut words = Vec::from_iter(Some(options).filter(|options| !options.is_empty()));
        for folder in folders {
            words.extend(["-I".into(), path::absolute(folder)?.to_string_lossy().into_owned()]);
        }
        writeln!(config, "{key} = \"{file}\"")?;
        if !words.is_empty() {
            writeln!(config, "options = {}", Value::from(words))?;
        }
        Ok(())
    }

    /// The program's own comes first. There are none where the kernel may depend on that.
    fn work_groups(&self, kernel: &str, global: &[u64], local: &[u64]) -> Vec<String> {
        if !local.is_empty() {
            let source = fs::read_to_string(self.folder.join("program.cl")).unwrap_or_default();
            let code = SourceText::new(&source).code();
            let kernels = declarations::kernels(&code);
            // What the other kernels of the file use does not matter, but a helper's use may.
            let others = kernels.iter().filter(|other| other.name != kernel);
            let code = others.fold(code.clone(), |code, other| code.replacen(other.body, "", 1));
            if source.is_empty()
                || local.get(2).is_some_and(|&side| side > 1)
                || SIGNS_OF_GROUPS.iter().any(|sign| code.contains(sign))
            {
                return Vec::new();
            }
        }
        let usual: &[&[u64]] = match global.len() {
            1 => &[&[16], &[32], &[64], &[128], &[256]],
            _ => &[&[4, 4], &[8, 8], &[16, 4], &[16, 16], &[32, 4], &[32, 8], &[64, 1], &[256, 1]],
        };
        let dividing = usual.iter().filter(|sides| {
            sides.iter().zip(global).all(|(&side, items)| items.is_multiple_of(side))
        });
        let own = Some(local.iter().take(2).join("x")).filter(|own| !own.is_empty());
        own.into_iter()
            .chain(["auto".into()])
            .chain(dividing.map(|sides| sides.iter().join("x")))
            .unique()
            .collect()
    }

    fn argument(&mut self, argument: &Argument, all: &[Argument]) -> Result<String> {
        let number = |index: usize| -> Result<usize> {
            Ok(argument.details.get(index).context(DAMAGED)?.parse()?)
        };
        Ok(match argument.details[..] {
            ["null"] => "null".into(),
            ["local", _] => {
                let scalar = argument.element().map_or(Scalar::Uchar, |element| element.scalar);
                format!("local {scalar}[{}]", number(1)?.div_ceil(scalar.bytes()))
            }
            ["sampler", ..] => {
                format!(
                    "sampler = {}",
                    SamplerSettings::from_codes(
                        number(1)? as u32,
                        number(2)? as u32,
                        number(3)? as u32
                    )
                )
            }
            ["value", digits] => self.value(argument, &hex::decode(digits)?),
            ["image", _, _, _, sides] => {
                let format = ImageFormat::from_codes(number(2)? as u32, number(3)? as u32)
                    .context("an image has a format that a config cannot have")?;
                let spelling = format!(
                    "image{}d {format}[{}]",
                    sides.split('x').count(),
                    sides.replace('x', ", ")
                );
                let element = format.pixel_type().parse().map_err(anyhow::Error::msg)?;
                self.buffer(argument, number(1)?, 0..usize::MAX, element, Some(spelling))?
                    .name
                    .clone()
            }
            ["buffer", memory, ..] => {
                let bytes = number(2)?..number(3)?;
                let users = all
                    .iter()
                    .filter(|other| other.details.starts_with(&["buffer", memory]))
                    .collect_vec();
                let scalar = argument.element().map_or(BYTE, |element| Element::of(element.scalar));
                // A range that only one argument uses needs nothing around it.
                if users.iter().all(|other| other.details == argument.details) {
                    return Ok(self
                        .buffer(argument, number(1)?, bytes, scalar, None)?
                        .name
                        .clone());
                }
                let whole = self.buffer(argument, number(1)?, 0..usize::MAX, scalar, None)?;
                let width = whole.element.bytes() as usize;
                format!("{}[{}:{}]", whole.name, bytes.start / width, bytes.end / width)
            }
            _ => bail!(DAMAGED),
        })
    }

    fn value(&mut self, argument: &Argument, bytes: &[u8]) -> String {
        let data_type = argument
            .element()
            .map(DataType::from)
            .filter(|known| known.bytes() == bytes.len() as u64);
        if let Some(data_type) = data_type {
            let field = &data_type.fields()[0];
            let scalar = field.element.scalar;
            let numbers = data_type
                .gather(field, bytes)
                .chunks(scalar.bytes())
                .map(|bytes| scalar.decode(bytes))
                .collect_vec();
            match numbers[..] {
                _ if numbers.iter().any(|number| !number.as_f64().is_finite()) => {}
                [only] => return format!("{data_type} = {only}"),
                _ => return format!("{data_type} = [{}]", numbers.iter().join(", ")),
            }
        }
        let name = format!("Bytes{}", bytes.len());
        let declaration = format!("{name} = \"uchar bytes[{}];\"", bytes.len());
        if !self.structs.contains(&declaration) {
            self.structs.push(declaration);
        }
        format!("{name} = {bytes:?}")
    }

    fn buffer(
        &mut self,
        argument: &Argument,
        memory: usize,
        bytes: std::ops::Range<usize>,
        element: Element,
        image: Option<String>,
    ) -> Result<&Buffer> {
        let key = (memory, bytes.start);
        if !self.buffers.contains_key(&key) {
            let read = |moment| -> Result<Vec<u8>> {
                let all = fs::read(self.folder.join(format!("{memory}.{moment}")))?;
                let part = all.get(bytes.start..bytes.end.min(all.len())).context(DAMAGED)?;
                Ok(part[..part.len() - part.len() % element.bytes() as usize].into())
            };
            let contents = [read("before")?, read("after")?];
            let name = if argument.name.is_empty() {
                format!("memory_{memory}")
            } else {
                format!("{}_data", argument.name)
            };
            self.buffers.insert(
                key,
                Buffer { name, spelling: image.unwrap_or(element.to_string()), element, contents },
            );
        }
        Ok(&self.buffers[&key])
    }

    /// What the launch changed is an `inout`, since the kernel may also read it, or write only a part.
    fn write_buffers(&self, config: &mut String) -> Result<()> {
        let is_changed = |buffer: &Buffer| buffer.contents[0] != buffer.contents[1];
        let changes_nothing = !self.buffers.values().any(is_changed);
        for buffer @ Buffer { name, spelling, element, contents } in self.buffers.values() {
            write_npy(&self.folder.join(format!("{name}.npy")), element.scalar, &contents[0])?;
            if is_changed(buffer) || changes_nothing {
                write_npy(
                    &self.folder.join(format!("{name}-expected.npy")),
                    element.scalar,
                    &contents[1],
                )?;
                writeln!(
                    config,
                    "{name} = {{ arg = \"inout {spelling}\", values = \"{name}.npy\", expected = \"{name}-expected.npy\" }}"
                )?;
            } else {
                writeln!(
                    config,
                    "{name} = {{ arg = \"input {spelling}\", values = \"{name}.npy\" }}"
                )?;
            }
        }
        Ok(())
    }
}

fn write_npy(path: &Path, scalar: Scalar, bytes: &[u8]) -> Result<()> {
    let file = BufWriter::new(File::create(path)?);
    let length = (bytes.len() / scalar.bytes()) as u64;
    with_type!(scalar, T => {
        let mut writer = npyz::WriteOptions::<T>::new().default_dtype().shape(&[length]).writer(file).begin_nd()?;
        writer.extend(bytes.as_chunks().0.iter().map(|&bytes| T::from_ne_bytes(bytes)))?;
        Ok(writer.finish()?)
    })
}
