//! What a driver is given to make a program of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::PinnedFile;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProgramSource {
    /// This is OpenCL C, or empty for a compiled program.
    pub text: Arc<str>,
    pub compiled: Option<Compiled>,
    pub options: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compiled {
    SpirV(PinnedFile),
    /// A driver made this for one kind of device.
    Binary(PinnedFile),
}

impl ProgramSource {
    pub fn of_text(text: impl Into<Arc<str>>, options: impl Into<String>) -> Self {
        Self { text: text.into(), compiled: None, options: options.into() }
    }
}

impl Compiled {
    pub fn file(&self) -> &PinnedFile {
        let (Self::SpirV(file) | Self::Binary(file)) = self;
        file
    }
}
