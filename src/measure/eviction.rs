//! Empties a device's caches, for `cache = "cold"`.

use std::sync::Arc;

use super::support_kernel;
use crate::model::device::Device;
use crate::opencl::{Binding, Buffer, Kernel, Queue, Result};
use crate::workload::{Pattern, Values};

const BYTES_PER_ITEM: u64 = 16;

pub struct Eviction {
    kernel: Kernel,
    data: Buffer,
    items: u64,
}

impl Eviction {
    pub fn new(queue: &Arc<Queue>, device: &Device) -> Result<Self> {
        let size = device.eviction_size();
        // Untouched pages can all be the same page, and would then evict nothing.
        let data =
            Buffer::filled(queue, size, |data| Pattern::new(Values::Positive, 0).fill(0, data))?;
        let kernel = support_kernel(&queue.context, "evict")?;
        kernel.bind([Binding::Buffer(&data), Binding::Scalar(&0u32.to_ne_bytes())])?;
        Ok(Self { kernel, data, items: size.0 / BYTES_PER_ITEM })
    }

    pub fn run(&self) -> Result<()> {
        self.data.queue.launch(&self.kernel, &[self.items], None)?;
        self.data.queue.finish()
    }
}
