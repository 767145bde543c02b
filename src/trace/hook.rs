//! Puts the hook into a program.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::chain;
use tempfile::TempDir;

use super::protocol::{DRIVERS_VARIABLE, FOLDER_VARIABLE, SETTINGS_VARIABLE};
use crate::worker::drivers::{self, Driver, Drivers};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook"));
const LAYERS_VARIABLE: &str = "OPENCL_LAYERS";

/// The hook's library, as a file that lasts as long as this does.
pub struct Hook {
    library: PathBuf,
    /// The loader is shown the hook as the only driver.
    only_driver: Drivers,
    _folder: TempDir,
}

impl Hook {
    pub fn unpack() -> Result<Self> {
        let unpack = || {
            let folder = TempDir::with_prefix("clsweep-")?;
            let library = folder.path().join(libloading::library_filename("clsweep_hook"));
            fs::write(&library, LIBRARY)?;
            let listing = folder.path().join("clsweep.icd");
            fs::write(&listing, [library.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
            let only_driver = Drivers::only([&Driver::IcdFile(listing)])?;
            std::io::Result::Ok(Self { library, only_driver, _folder: folder })
        };
        unpack().context("cannot write the hook to a temporary folder")
    }

    /// Returns the command that runs `program`, which starts with its name, and records into `folder`.
    pub fn command(
        &self,
        program: &[OsString],
        folder: &Path,
        settings: &[String],
    ) -> Result<Command> {
        let mut command = Command::new(&program[0]);
        command.args(&program[1..]);
        // The program may change its directory.
        command.env(FOLDER_VARIABLE, path::absolute(folder)?);
        command.env(SETTINGS_VARIABLE, settings.join(","));
        if cfg!(windows) {
            let others = env::var_os(LAYERS_VARIABLE).unwrap_or_default();
            let others = env::split_paths(&others).filter(|path| path.file_name().is_some());
            command.env(LAYERS_VARIABLE, env::join_paths(chain(others, [self.library.clone()]))?);
        } else {
            command.env(DRIVERS_VARIABLE, env::join_paths(drivers::libraries())?);
            self.only_driver.show_to(&mut command);
        }
        Ok(command)
    }
}
