//! OpenCL behind a safe interface. Only the worker process calls it.
//!
//! Buffers, events and queues wrap the plain calls, because opencl3's own types panic when a
//! release fails.

mod allocation;
mod buffer;
mod context;
mod discovery;
mod event;
mod extensions;
mod host_memory;
mod program;
mod queue;
mod staging;

pub use self::allocation::Allocation;
pub use self::buffer::{Access, Buffer};
pub use self::context::Context;
pub use self::discovery::{list_devices, locate};
pub use self::event::Event;
pub use self::host_memory::{HostArray, Pages};
pub use self::program::{Binding, Kernel, Program};
pub use self::queue::Queue;
pub use self::staging::Staging;

use opencl3::error_codes::{CL_SUCCESS, ClError, error_text};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{call} failed with {} ({code})", error_text(*code))]
    Call { call: &'static str, code: i32 },
    #[error("the kernel does not build: {0}")]
    Build(String),
    #[error(
        "the driver refuses work groups of {asked} items for this kernel, whose limit is {limit}"
    )]
    WorkGroup { asked: u64, limit: usize },
    #[error("the host has no memory left for {0} bytes")]
    HostMemory(usize),
    #[error("{0}")]
    Unavailable(String),
}

/// Names the call that returned an error code.
trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T, E: Into<ClError>> During<T> for std::result::Result<T, E> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| Error::Call { call, code: error.into().0 })
    }
}

fn checked(code: i32, call: &'static str) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error::Call { call, code }) }
}
