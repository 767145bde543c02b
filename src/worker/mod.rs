//! The child process that touches drivers, and the parent's handle on it. Drivers crash, hang and
//! print, so the parent never loads one.
//!
//! The two exchange lines of JSON: requests on the worker's standard input, and replies on what was
//! its standard output before it was handed over to the drivers' chatter.

mod builders;
mod child;
pub mod drivers;
pub mod interrupt;
mod listing;
mod oclgrind;
mod serve;
mod supervisor;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::builders::most_builders;
pub use self::listing::{Listing, list_devices};
pub use self::serve::serve;
pub use self::supervisor::{Attempt, Supervisor};
use crate::config::Correction;
use crate::measure::{Answer, Failure, Task};
use crate::model::device::Device;
use crate::model::units::Nanos;

/// The hidden subcommand that makes the program a worker.
pub const SUBCOMMAND: &str = "worker";

#[derive(Serialize, Deserialize)]
enum Request {
    ListDevices {
        corrections: Vec<Correction>,
    },
    Execute {
        task: Box<Task>,
        /// How long the worker may keep silent while it makes progress.
        heartbeat: Duration,
    },
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Alive,
    Devices(Result<(Vec<Device>, Vec<String>), String>),
    Executed {
        answer: Result<Answer, Failure>,
        /// The worker has used this much CPU time since it started.
        cpu_ns: Nanos,
    },
}

fn send(stream: &mut impl std::io::Write, message: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}
