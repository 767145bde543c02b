//! Results to the files that people read. Needs no OpenCL.

mod advice;
mod answers;
mod card;
mod charts;
pub mod comparison;
mod conclusion;
mod energy;
pub mod headlines;
mod json;
pub mod kernels;
mod map;
pub mod narrative;
mod page;
pub mod programs;
pub mod run;
mod searches;
pub mod section;
pub mod summary;
mod table;
mod terms;
pub mod timings;
pub mod words;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

fn write_file(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    let path = folder.join(name);
    fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}
