//! Creates a run's folder and appends to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{HEADER_FILE, Header, SAMPLES_FILE};
use crate::model::visit::Visit;

const DEFAULT_PARENT: &str = "plots";
/// What a run and its report write, and so could overwrite.
const OWN_EXTENSIONS: [&str; 2] = ["svg", "png"];
const OWN_FILES: [&str; 4] = [SAMPLES_FILE, "results.csv", "findings.json", "report.html"];

pub struct Writer {
    folder: PathBuf,
    samples: File,
}

impl Writer {
    /// Starts a run in `folder`, or else in a new `plots/NAME-TIMESTAMP`.
    pub fn create(folder: Option<&Path>, header: &Header) -> Result<Self> {
        let folder = match folder {
            Some(folder) => claim(folder)?,
            None => new_default_folder(header).context("cannot create a folder under plots/")?,
        };
        let start = || -> io::Result<File> {
            // Creating this file is the step that only one of two racing runs can take.
            let samples =
                File::options().append(true).create_new(true).open(folder.join(SAMPLES_FILE))?;
            fs::write(folder.join(HEADER_FILE), serde_json::to_string_pretty(header)? + "\n")?;
            Ok(samples)
        };
        let samples = start().with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(Self { folder, samples })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn append(&mut self, visit: &Visit) -> Result<()> {
        let line = serde_json::to_string(visit)? + "\n";
        let path = self.folder.join(SAMPLES_FILE);
        self.samples
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write to {}", path.display()))
    }
}

fn claim(folder: &Path) -> Result<PathBuf> {
    let shown = folder.display();
    fs::create_dir_all(folder).with_context(|| format!("cannot create {shown}"))?;
    if folder.join(HEADER_FILE).exists() {
        bail!("{shown} holds a run already, and a run is never overwritten; choose another --out");
    }
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {shown}"))? {
        let name = entry?.file_name().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').unwrap_or_default().1;
        if OWN_FILES.contains(&name.as_str()) || OWN_EXTENSIONS.contains(&extension) {
            bail!(
                "{shown} holds {name}, and a report could overwrite such files; choose another --out"
            );
        }
    }
    Ok(folder.into())
}

fn new_default_folder(header: &Header) -> io::Result<PathBuf> {
    fs::create_dir_all(DEFAULT_PARENT)?;
    let time = header.started.replace(['-', ':', 'Z'], "").replace('T', "-");
    let stem = format!("{}-{time}", file_name_part(&header.name));
    let mut folder = Path::new(DEFAULT_PARENT).join(&stem);
    for attempt in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                folder.set_file_name(format!("{stem}-{attempt}"));
            }
            result => return result.map(|()| folder),
        }
    }
    unreachable!("the attempts never end")
}

/// `text` as lower-case words joined by hyphens: legal on every system once something is added to
/// it (Windows reserves a few bare names), and short enough for several to make one name.
pub fn file_name_part(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .join("-");
    match words[..words.floor_char_boundary(40)].trim_end_matches('-') {
        "" => "x".into(),
        part => part.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_keep_nothing_that_a_file_system_or_shell_reads() {
        assert_eq!(file_name_part("Intel(R) Iris(R) Xe: <0:1>"), "intel-r-iris-r-xe-0-1");
        assert_eq!(file_name_part("../../etc\\x"), "etc-x");
        assert_eq!(file_name_part("*?"), "x");
        assert_eq!(file_name_part(&"é".repeat(90)).len(), 40);
    }
}
