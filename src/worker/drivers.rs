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
        let files = icd_files().into_iter().sorted().map(Self::IcdFile);
        files.chain(named_libraries().into_iter().map(Self::Library)).collect()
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

fn vendors() -> PathBuf {
    let given = [FOLDER_VARIABLE, OCL_ICD_FOLDER_VARIABLE].into_iter().filter_map(env::var_os);
    given.into_iter().find(|folder| !folder.is_empty()).unwrap_or(DEFAULT_FOLDER.into()).into()
}

/// The files come in the folder's own order, as a loader takes them.
fn icd_files() -> Vec<PathBuf> {
    let files = fs::read_dir(vendors()).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|path| path.extension().is_some_and(|end| end == "icd")).collect()
}

fn named_libraries() -> Vec<PathBuf> {
    let libraries = env::var_os(LIBRARIES_VARIABLE).unwrap_or_default();
    env::split_paths(&libraries).filter(|path| path.file_name().is_some()).collect()
}

/// Returns each driver's library, in the order in which a loader would open them.
pub fn libraries() -> Vec<PathBuf> {
    let listed_in = |file: PathBuf| Some(PathBuf::from(fs::read_to_string(file).ok()?.trim()));
    let vendors = vendors();
    // In place of a folder, ocl-icd also takes one file, or one library.
    let lone = match vendors.extension() {
        _ if vendors.is_dir() => None,
        Some(ending) if ending == "icd" => listed_in(Path::new(DEFAULT_FOLDER).join(&vendors)),
        _ => Some(vendors),
    };
    itertools::chain!(named_libraries(), icd_files().into_iter().filter_map(listed_in), lone)
        .collect()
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
            // Newer versions of ocl-icd take an empty list for one more driver than they made room for.
            match env::join_paths(libraries).ok().filter(|list| !list.is_empty()) {
                Some(list) => worker.env(LIBRARIES_VARIABLE, list),
                None => worker.env_remove(LIBRARIES_VARIABLE),
            };
        }
    }
}
