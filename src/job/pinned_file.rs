//! A file that a job needs, held to the contents that it had when the run began.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::units::Bytes;

const LARGEST_FILE: Bytes = Bytes(4 << 30);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PinnedFile {
    /// This is the name as the config spells it.
    pub name: String,
    path: PathBuf,
    pub hash: String,
}

impl PinnedFile {
    /// Returns the contents too.
    pub fn open(folder: &Path, name: &str) -> Result<(Self, Vec<u8>), String> {
        let path = folder.join(name);
        let bytes = read(&path, name)?;
        Ok((Self { name: name.into(), path, hash: hex::encode(Sha256::digest(&bytes)) }, bytes))
    }

    pub fn read(&self) -> Result<Vec<u8>, String> {
        let bytes = read(&self.path, &self.name)?;
        if hex::encode(Sha256::digest(&bytes)) != self.hash {
            return Err(format!("{} has changed since the run began", self.name));
        }
        Ok(bytes)
    }
}

fn read(path: &Path, name: &str) -> Result<Vec<u8>, String> {
    let unreadable = |error| format!("cannot read {name}: {error}");
    let facts = fs::metadata(path).map_err(unreadable)?;
    if !facts.is_file() || facts.len() > LARGEST_FILE.0 {
        return Err(format!("{name} is not a file of at most {LARGEST_FILE}"));
    }
    fs::read(path).map_err(unreadable)
}
