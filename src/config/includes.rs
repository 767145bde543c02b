//! An OpenCL source file with its includes in place. Left to the driver, they would escape the
//! run's hash, and NVIDIA's cache would miss a change to them.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::MAX_FILE;
use crate::text_file;

/// A comment or string, so that what it holds is passed over; or an include, or `#pragma once`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?ms)/\*.*?\*/|//[^\n]*|^[ \t]*#[ \t]*(?:include[ \t]*["<](?<name>[^">\n]+)[">]|(?<once>pragma[ \t]+once))|"(?:\\.|[^"\\\n])*""#).expect("the pattern is valid")
});

/// Some projects wrap a whole file in a raw string of C++, so that they can include it there.
static RAW_STRING_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^(?:R"\w*\(|\)\w*")[ \t]*$"#).expect("the pattern is valid")
});

pub struct Includes<'a> {
    /// This is the config's folder.
    folder: &'a Path,
    /// These come from `-I`, and are relative to `folder`.
    searched: &'a [PathBuf],
    /// Files that are being read or have `#pragma once`.
    closed: HashSet<PathBuf>,
    text: String,
}

impl<'a> Includes<'a> {
    /// The files follow each other in one text.
    pub fn read<'n>(
        folder: &'a Path,
        searched: &'a [PathBuf],
        mut names: impl Iterator<Item = &'n Path>,
    ) -> Result<String, String> {
        let mut includes = Self { folder, searched, closed: HashSet::new(), text: String::new() };
        names.try_for_each(|name| includes.add(name)).map(|()| includes.text)
    }

    fn add(&mut self, name: &Path) -> Result<(), String> {
        let path = self.folder.join(name);
        let source = text_file::read(&path, MAX_FILE)
            .map_err(|error| format!("{error:#}"))?
            .replace("\r\n", "\n");
        let source = RAW_STRING_MARK.replace_all(&source, "");
        let identity = path.canonicalize().unwrap_or(path);
        if !self.closed.insert(identity.clone()) {
            return Ok(());
        }
        let mut done = 0;
        let mut is_once = false;
        self.mark(name, 1);
        for token in TOKEN.captures_iter(&source) {
            let whole = token.get(0).expect("a match has a whole");
            let included = token.name("name").and_then(|wanted| self.find(name, wanted.as_str()));
            // One that is not found stays, since it may lie in a branch that is not compiled.
            if included.is_some() || token.name("once").is_some() {
                self.text += &source[done..whole.start()];
                done = whole.end();
                is_once = is_once || included.is_none();
                included.map(|included| self.add(&included)).transpose()?;
                self.mark(name, source[..done].matches('\n').count() + 1);
            }
        }
        self.text += &source[done..];
        if !is_once {
            self.closed.remove(&identity);
        }
        if self.text.len() > MAX_FILE.as_usize() {
            return Err(format!("with its includes, it is larger than the limit of {MAX_FILE}"));
        }
        Ok(())
    }

    fn find(&self, from: &Path, wanted: &str) -> Option<PathBuf> {
        let folders = from.parent().into_iter().chain(self.searched.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(wanted)).find(|name| self.folder.join(name).is_file())
    }

    /// Makes the compiler's log name the user's file and line. An absolute path may hold the user's name.
    fn mark(&mut self, name: &Path, line: usize) {
        let shown = if name.is_absolute() {
            name.file_name().unwrap_or_default()
        } else {
            name.as_os_str()
        };
        let shown = shown
            .to_string_lossy()
            .replace('\\', "/")
            .replace(|c: char| c == '"' || c.is_control(), "_");
        let _ = writeln!(self.text, "\n#line {line} \"{shown}\"");
    }
}
