//! OpenCL, with its flags and its drivers' quirks. Strategies are plain data that any process may
//! use, and only the worker process calls a driver.
//!
//! All of the interface is safe except [`Queue::launch`] and [`Program::of_binary`], which run code
//! that nothing can check. Buffers and host memory remember the last command that used them, and wait for it
//! before they lend out their bytes or are freed.
//!
//! Buffers, events and queues wrap the plain calls, because opencl3's own types panic when a
//! release fails.

mod allocation;
mod amd;
mod buffer;
mod calls;
mod context;
mod description;
mod discovery;
mod event;
mod extensions;
mod flags;
mod host_memory;
mod image;
mod image_format;
mod intel;
mod kernel;
pub mod loader;
mod mapping;
mod program;
mod queue;
mod relay;
mod staging;
mod strategy;
mod transfer;

pub use self::allocation::Allocation;
pub use self::buffer::Buffer;
pub use self::context::Context;
pub use self::description::{AddressSpace, ImageAccess, Parameter};
pub use self::discovery::{list_devices, locate};
pub use self::event::Event;
pub use self::flags::MemFlags;
pub use self::host_memory::{HostMemory, Pages};
pub use self::image::{Image, ImageSampler};
pub use self::image_format::{ImageFormat, SamplerSettings};
pub use self::intel::is_intels_gpu_driver;
pub use self::kernel::{Binding, Grid, Kernel};
pub use self::mapping::Access;
pub use self::program::{ARGUMENT_INFO, Program};
pub use self::queue::{Blocking, EventsWanted, Profiling, Queue};
pub use self::staging::Staging;
pub use self::strategy::{Route, Strategy};

use opencl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_SUCCESS, ClError, error_text};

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
    #[error(
        "AMD's driver takes work groups of {asked} items only from a kernel that declares its reqd_work_group_size"
    )]
    UndeclaredWorkGroup { asked: u64 },
    #[error("the driver refuses a buffer of this size (CL_INVALID_BUFFER_SIZE)")]
    BufferSize,
    #[error("the kernel's reqd_work_group_size is {0}, and the driver refuses any other")]
    RequiredWorkGroup(String),
    #[error("the host has no memory left for {0} bytes")]
    HostMemory(usize),
    /// The device is without something that the job needs.
    #[error("{0}")]
    Lacks(String),
    #[error("{0}")]
    Unavailable(String),
    /// The caller asked for something that would not be sound.
    #[error("a buffer or kernel is misused: {0}")]
    Misuse(&'static str),
}

/// Names the call that returned an error code.
trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T, E: Into<ClError>> During<T> for std::result::Result<T, E> {
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| Error::of_call(call, error.into().0))
    }
}

impl Error {
    fn of_call(call: &'static str, code: i32) -> Self {
        if code == CL_INVALID_BUFFER_SIZE { Self::BufferSize } else { Self::Call { call, code } }
    }
}

fn checked(code: i32, call: &'static str) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error::of_call(call, code)) }
}

fn require(is_met: bool, misuse: &'static str) -> Result<()> {
    if is_met { Ok(()) } else { Err(Error::Misuse(misuse)) }
}
