//! Chooses and names the folders and files that clsweep writes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::{HEADER_FILE, Header, TRACE_FILE, TRIAL_FILE};

const DEFAULT_PARENT: &str = "plots";
/// What reports write, and so could overwrite.
const CHART_EXTENSIONS: [&str; 2] = ["svg", "png"];
const REPORT_FILES: [&str; 12] = [
    TRACE_FILE,
    TRIAL_FILE,
    "trace.json",
    "kernels.csv",
    "transfers.csv",
    "yardstick",
    "samples.jsonl",
    "results.csv",
    "findings.json",
    "comparison.csv",
    "report.html",
    "summary.md",
];

/// A folder that a command may write its report into again and again. A hidden file there lists what
/// it wrote, and nothing else is ever replaced.
pub struct ReportFolder {
    path: PathBuf,
    list: PathBuf,
}

impl ReportFolder {
    pub fn open(asked: Option<&Path>, name: &str, command: &str) -> Result<Self> {
        let list_name = format!(".clsweep-{command}");
        let listed = asked
            .and_then(|folder| fs::read_to_string(folder.join(&list_name)).ok())
            .unwrap_or_default();
        let is_own = |file: &Path| {
            list_entry(file).is_ok_and(|entry| listed.lines().contains(entry.as_str()))
        };
        let path = output_folder(asked, name, is_own)?;
        Ok(Self { list: path.join(list_name), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Files that `write` leaves are listed even if it fails.
    pub fn write<T>(&self, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let written = write(&self.path);
        let list = || -> io::Result<()> {
            let entries: Vec<_> =
                replaceable_files(&self.path)?.iter().map(|file| list_entry(file)).try_collect()?;
            fs::write(&self.list, entries.join("\n"))
        };
        let listed = list().with_context(|| format!("cannot write {}", self.list.display()));
        written.and_then(|value| listed.map(|()| value))
    }
}

fn list_entry(file: &Path) -> io::Result<String> {
    let hash = hex::encode(Sha256::digest(fs::read(file)?));
    Ok(format!("{hash}  {}", file.file_name().unwrap_or_default().display()))
}

/// Returns the folder that the user asked for, or else a new `plots/NAME-TIMESTAMP`. One that holds
/// a run is refused, and so is one with a file that a report could overwrite and that is not its own.
pub(super) fn output_folder(
    asked: Option<&Path>,
    name: &str,
    is_own: impl Fn(&Path) -> bool,
) -> Result<PathBuf> {
    let Some(folder) = asked else {
        return new_default_folder(name)
            .with_context(|| format!("cannot create a folder under {DEFAULT_PARENT}"));
    };
    let shown = folder.display();
    fs::create_dir_all(folder).with_context(|| format!("cannot create {shown}"))?;
    if holds_run(folder) {
        bail!(
            "{shown} holds a run already, and a run is never overwritten; choose another --out, or continue it with `run --resume`"
        );
    }
    let files = replaceable_files(folder).with_context(|| format!("cannot read {shown}"))?;
    if let Some(foreign) = files.iter().find(|file| !is_own(file)) {
        let name = foreign.file_name().unwrap_or_default().display();
        bail!(
            "{shown} holds {name}, and a report could overwrite such files; choose another --out"
        );
    }
    Ok(folder.into())
}

fn replaceable_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_replaceable = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').unwrap_or_default().1;
        REPORT_FILES.contains(&name.as_str()) || CHART_EXTENSIONS.contains(&extension)
    };
    fs::read_dir(folder)?.filter_ok(is_replaceable).map_ok(|entry| entry.path()).collect()
}

/// Returns a folder that holds nothing which clsweep could overwrite.
pub fn new_folder(asked: Option<&Path>, name: &str) -> Result<PathBuf> {
    output_folder(asked, name, |_| false)
}

pub fn holds_run(folder: &Path) -> bool {
    folder.join(HEADER_FILE).exists()
}

/// The folder under `plots` of the run that started last, among those with `name` if one is given.
pub fn latest_run(name: Option<&str>) -> Option<PathBuf> {
    let folders = fs::read_dir(DEFAULT_PARENT).ok()?.flatten().map(|entry| entry.path());
    let runs = folders.filter_map(|folder| Some((Header::open(&folder).ok()?, folder)));
    let named = runs.filter(|(header, _)| name.is_none_or(|name| header.name == name));
    named.map(|(header, folder)| (header.started, folder)).max().map(|(_, folder)| folder)
}

fn new_default_folder(name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(DEFAULT_PARENT)?;
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let stem =
        format!("{}-{}", file_name_part(name), now.replace(['-', ':', 'Z'], "").replace('T', "-"));
    let mut attempts = numbered(&stem).map(|name| Path::new(DEFAULT_PARENT).join(name));
    let created = attempts.find_map(|folder| match fs::create_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        result => Some(result.map(|()| folder)),
    });
    created.expect("the names never end")
}

/// Returns `stem`, `stem-2`, `stem-3` and so on.
pub fn numbered(stem: &str) -> impl Iterator<Item = String> {
    [stem.to_owned()].into_iter().chain((2u64..).map(move |number| format!("{stem}-{number}")))
}

/// Returns `text` as lower-case words joined by hyphens: legal on every system once something is
/// added to it (Windows reserves a few bare names), and short enough for several to make one name.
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
