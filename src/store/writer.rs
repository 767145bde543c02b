//! Creates a run's folder and appends to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{HEADER_FILE, Header, SAMPLES_FILE, output_folder};
use crate::model::visit::Visit;

pub struct Writer {
    folder: PathBuf,
    samples: File,
}

impl Writer {
    /// Starts a run in `folder`, or else in a new `plots/NAME-TIMESTAMP`.
    pub fn create(folder: Option<&Path>, header: &Header) -> Result<Self> {
        let folder = output_folder(folder, &header.name, None)?;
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
