//! Reads a file that a person saved.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::model::units::Bytes;

/// UTF-8, or whatever a byte-order mark says.
pub fn read(path: &Path, limit: Bytes) -> Result<String> {
    let shown = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit.0 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    ensure!(bytes.len() <= limit.as_usize(), "{shown} is larger than the limit of {limit}");
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged && !text.contains('\0'), "{shown} is not UTF-8 text; save it as UTF-8");
    Ok(text.into())
}
