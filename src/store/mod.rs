//! A run's folder. `run.json` is written once and `samples.jsonl` only grows; every other file in
//! the folder is derived from those two.

mod header;
mod machine;
mod reader;
mod writer;

pub use self::header::{FORMAT, Header};
pub use self::machine::Machine;
pub use self::reader::Run;
pub use self::writer::{Writer, file_name_part};

const HEADER_FILE: &str = "run.json";
const SAMPLES_FILE: &str = "samples.jsonl";
