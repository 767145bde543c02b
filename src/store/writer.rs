//! Creates or reopens a run's folder, and appends to it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::folder::new_folder;
use super::reader::{Lines, Salvage};
use super::{HEADER_FILE, Header, SAMPLES_FILE};
use crate::model::visit::Visit;

/// A lock on Windows bars readers too, so it is not on a file that a report needs.
const LOCK_FILE: &str = ".lock";

pub struct RunWriter {
    folder: PathBuf,
    samples: File,
    /// The file stays locked for as long as this process lives, however it ends.
    _lock: File,
}

impl RunWriter {
    /// Starts a run in `folder`, or else in a new `plots/NAME-TIMESTAMP`.
    pub fn create(folder: Option<&Path>, header: &Header) -> Result<Self> {
        let folder = new_folder(folder, &header.name)?;
        // Creating the samples' file is the step that only one of two racing runs can take.
        let writer = Self::lock(folder, true)?;
        let text = serde_json::to_string_pretty(header)? + "\n";
        let written = File::create(writer.folder.join(HEADER_FILE)).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()
        });
        if written.is_err() {
            // Half a header would make the folder look like a run.
            let _ = [HEADER_FILE, SAMPLES_FILE, LOCK_FILE]
                .map(|name| fs::remove_file(writer.folder.join(name)));
        }
        written.with_context(|| cannot_write(&writer.folder))?;
        Ok(writer)
    }

    /// Continues the run in `folder`, and returns its visits. A torn last line is cut off.
    pub fn reopen(folder: &Path, header: &Header) -> Result<(Self, Salvage<Visit>)> {
        let writer = Self::lock(folder.into(), false)?;
        let mut file = &writer.samples;
        let path = folder.join(SAMPLES_FILE);
        let mut text = Vec::new();
        file.read_to_end(&mut text).with_context(|| format!("cannot read {}", path.display()))?;
        let lines = Lines::new(text, header);
        let visits = lines.visits();
        let mut mend = || -> io::Result<()> {
            file.set_len(lines.text().len() as u64)?;
            file.seek(io::SeekFrom::End(0))?;
            file.write_all(if matches!(lines.text(), [] | [.., b'\n']) { b"" } else { b"\n" })
        };
        mend().with_context(|| cannot_write(folder))?;
        Ok((writer, visits))
    }

    fn lock(folder: PathBuf, is_new: bool) -> Result<Self> {
        let opened = File::options()
            .read(true)
            .write(true)
            .create_new(is_new)
            .open(folder.join(SAMPLES_FILE));
        let samples = opened.with_context(|| cannot_write(&folder))?;
        let lock =
            File::options().write(true).create(true).truncate(false).open(folder.join(LOCK_FILE));
        let lock = lock.with_context(|| cannot_write(&folder))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another clsweep is writing to {}", folder.display())
            }
            // Some cluster file systems have no locks.
            Err(TryLockError::Error(error)) => log::warn!(
                "cannot lock {} ({error}); let no other run resume it meanwhile",
                folder.display()
            ),
            Ok(()) => {}
        }
        Ok(Self { folder, samples, _lock: lock })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn append(&mut self, visit: &Visit) -> Result<()> {
        let line = serde_json::to_string(visit)? + "\n";
        self.samples.write_all(line.as_bytes()).with_context(|| cannot_write(&self.folder))
    }
}

fn cannot_write(folder: &Path) -> String {
    format!("cannot write to {}", folder.display())
}
