//! Chooses and names the folders and files that clsweep writes.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{HEADER_FILE, Header};

const DEFAULT_PARENT: &str = "plots";
/// What reports write, and so could overwrite.
const CHART_EXTENSIONS: [&str; 2] = ["svg", "png"];
const REPORT_FILES: [&str; 5] =
    ["samples.jsonl", "results.csv", "findings.json", "comparison.csv", "report.html"];

/// Returns the folder that the user asked for, or else a new `plots/NAME-TIMESTAMP`. One that holds
/// a run is refused, and so is one with files that a report could overwrite, unless `marker`
/// among them shows that the same command wrote them.
pub fn output_folder(asked: Option<&Path>, name: &str, marker: Option<&str>) -> Result<PathBuf> {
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
    let has_marker = marker
        .is_some_and(|mark| [mark, "report.html"].iter().all(|file| folder.join(file).exists()));
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {shown}"))? {
        let name = entry?.file_name().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').unwrap_or_default().1;
        if !has_marker
            && (REPORT_FILES.contains(&name.as_str()) || CHART_EXTENSIONS.contains(&extension))
        {
            bail!(
                "{shown} holds {name}, and a report could overwrite such files; choose another --out"
            );
        }
    }
    Ok(folder.into())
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
