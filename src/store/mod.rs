//! A run's folder. `run.json` is written once and `samples.jsonl` only grows; every other file in
//! the folder is derived from those two.

mod folder;
mod format_1;
mod header;
mod machine;
mod reader;
mod resume;
mod writer;

pub use self::folder::{ReportFolder, file_name_part, holds_run, latest_run, new_folder, numbered};
pub use self::header::Header;
pub use self::machine::Machine;
pub use self::reader::{Lines, Salvage};
pub use self::writer::RunWriter;

const HEADER_FILE: &str = "run.json";
/// These take its place in the folder of a trace, and in that of `try`.
pub const TRACE_FILE: &str = "traced.json";
pub const TRIAL_FILE: &str = "tried.json";
const SAMPLES_FILE: &str = "samples.jsonl";
