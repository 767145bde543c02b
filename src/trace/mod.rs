//! A user's own program under the hook: running it, reading what was recorded, and trying changes on it.

pub mod capture;
pub mod changes;
pub mod coverage;
pub mod findings;
mod header;
mod hook;
mod json_file;
pub mod perfetto;
pub mod profile;
#[allow(dead_code, reason = "the hook writes what clsweep reads")]
#[path = "../../hook/protocol.rs"]
mod protocol;
mod records;
pub mod trial;
pub mod yardstick;

pub use self::header::{TraceHeader, program_name};
pub use self::hook::Hook;
pub use self::protocol::Activity;
