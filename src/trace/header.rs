//! `traced.json`: which program was traced, and on what. It holds no arguments and no paths.

use std::ffi::OsStr;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::json_file;
use crate::model::units::Nanos;
use crate::store::{Machine, TRACE_FILE};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TraceHeader {
    format: u32,
    pub clsweep: String,
    pub program: String,
    /// This counts from 1970, as the records' times do.
    pub start_ns: Nanos,
    pub wall_ns: Nanos,
    /// This says how the program ended, unless it succeeded.
    pub failure: Option<String>,
    pub machine: Machine,
}

pub fn program_name(program: &OsStr) -> String {
    Path::new(program).file_name().unwrap_or_default().to_string_lossy().into()
}

impl TraceHeader {
    /// The program is to start now.
    pub fn new(program: &OsStr) -> Result<Self> {
        let machine = Machine::this()?;
        Ok(Self {
            format: FORMAT,
            clsweep: env!("CARGO_PKG_VERSION").into(),
            program: program_name(program),
            start_ns: SystemTime::UNIX_EPOCH.elapsed()?.into(),
            wall_ns: Nanos(0),
            failure: None,
            machine,
        })
    }

    pub fn started(&self) -> String {
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.start_ns.0);
        humantime::format_rfc3339_seconds(time).to_string()
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(TRACE_FILE).exists()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        json_file::write(&folder.join(TRACE_FILE), self)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(TRACE_FILE);
        let header: Self = json_file::read(&path)?;
        ensure!(header.format <= FORMAT, "{} needs a newer clsweep", path.display());
        Ok(header)
    }
}
