//! The installed drivers, and how to show a worker only some of them. The OpenCL loader starts
//! every driver that it finds, so one that crashes would take the others with it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use itertools::Itertools;
use tempfile::TempDir;

/// This names a folder of `.icd` files. Both Khronos's loader and ocl-icd read it.
const FOLDER_VARIABLE: &str = "OCL_ICD_VENDORS";
const OCL_ICD_FOLDER_VARIABLE: &str = "OPENCL_VENDOR_PATH";
const DEFAULT_FOLDER: &str = "/etc/OpenCL/vendors";
/// This names further libraries, which Khronos's loader adds to the folder's.
const LIBRARIES_VARIABLE: &str = "OCL_ICD_FILENAMES";

#[derive(Clone)]
pub enum Driver {
    IcdFile(PathBuf),
    Library(PathBuf),
}

impl Driver {
    /// Windows registers drivers where its loader cannot be told to skip one, so it has none here.
    pub fn installed() -> Vec<Self> {
        let folder = [FOLDER_VARIABLE, OCL_ICD_FOLDER_VARIABLE]
            .into_iter()
            .filter_map(env::var_os)
            .find(|folder| !folder.is_empty());
        let files = fs::read_dir(folder.unwrap_or(DEFAULT_FOLDER.into())).into_iter().flatten();
        let files = files
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "icd"));
        let libraries = env::var_os(LIBRARIES_VARIABLE).unwrap_or_default();
        let libraries = env::split_paths(&libraries).filter(|path| path.file_name().is_some());
        files.sorted().map(Self::IcdFile).chain(libraries.map(Self::Library)).collect()
    }

    /// The name leaves out the folder, since warnings are stored with a run.
    pub fn name(&self) -> String {
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::Library(library) => name(library),
            Self::IcdFile(file) => {
                let library = fs::read_to_string(file).unwrap_or_default();
                format!("{} ({})", name(Path::new(library.trim())), name(file))
            }
        }
    }
}

/// The drivers that a worker sees.
#[derive(Default)]
pub enum Drivers {
    #[default]
    All,
    Only {
        folder: TempDir,
        libraries: Vec<PathBuf>,
    },
}

impl Drivers {
    pub fn only<'a>(drivers: impl IntoIterator<Item = &'a Driver>) -> io::Result<Self> {
        let folder = TempDir::with_prefix("clsweep-")?;
        let mut libraries = Vec::new();
        for driver in drivers {
            match driver {
                Driver::Library(library) => libraries.push(library.clone()),
                // One that cannot be read is none that the loader could have used.
                Driver::IcdFile(file) => fs::write(
                    folder.path().join(file.file_name().unwrap_or_default()),
                    fs::read(file).unwrap_or_default(),
                )?,
            }
        }
        Ok(Self::Only { folder, libraries })
    }

    pub fn show_to(&self, worker: &mut Command) {
        if let Self::Only { folder, libraries } = self {
            // The loader of NVIDIA's CUDA toolkit finds nothing in a folder that lacks its final slash.
            worker.env(FOLDER_VARIABLE, folder.path().join(""));
            worker.env(LIBRARIES_VARIABLE, env::join_paths(libraries).unwrap_or_default());
        }
    }
}
