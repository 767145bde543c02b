//! What clsweep asks of the hook in this run.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::protocol::{FOLDER_VARIABLE, SETTINGS_VARIABLE};

pub struct Settings {
    pub folder: Option<PathBuf>,
    /// Whether commands get events, for their times on the device.
    pub events: bool,
    /// Whether all that the program reads back is hashed.
    pub digests: bool,
    /// This is the kernel to capture, and the number of its launch.
    pub capture: Option<(String, u64)>,
    /// The rest are the changes of `try`. Buffers gain and lose these flags.
    pub add_flags: u64,
    pub remove_flags: u64,
    pub nv_flags: u64,
    pub staging: bool,
    pub reuse: bool,
    pub work_group: usize,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let text = env::var(SETTINGS_VARIABLE).unwrap_or_default();
    let value =
        |name: &str| text.split(',').find_map(|item| item.strip_prefix(name)?.strip_prefix('='));
    let number = |name| value(name).and_then(|digits| digits.parse().ok()).unwrap_or(0);
    let is_set = |name| text.split(',').any(|item| item == name);
    Settings {
        folder: env::var_os(FOLDER_VARIABLE).map(PathBuf::from),
        events: is_set("events"),
        digests: is_set("digests"),
        capture: value("capture").map(|kernel| (kernel.into(), number("launch"))),
        add_flags: number("add_flags"),
        remove_flags: number("remove_flags"),
        nv_flags: number("nv_flags"),
        staging: is_set("staging"),
        reuse: is_set("reuse"),
        work_group: number("work_group") as usize,
    }
});
