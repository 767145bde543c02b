//! Empties a device's caches, for `cache = "cold"`.

use super::support_program;
use crate::model::device::Device;

use crate::opencl::{Access, Allocation, Buffer, Context, Kernel, Result};
use crate::workload::Pattern;

const BYTES_PER_ITEM: u64 = 16;

pub struct Eviction {
    kernel: Kernel,
    /// Bound to the kernel, which does not keep it alive.
    _data: Buffer,
    items: u64,
}

impl Eviction {
    pub fn new(context: &Context, device: &Device) -> Result<Self> {
        let size = device.eviction_size();
        let mut data = Buffer::new(context, &Allocation::plain(size), None)?;
        // Untouched pages can all be the same page, and would then evict nothing.
        data.map(Access::Overwrite)?;
        Pattern::new(0).fill(0, data.mapped());
        data.unmap()?;
        let kernel = context.build(&support_program("evict"))?;
        kernel.bind([&data], &[0u32.to_ne_bytes().into()])?;
        Ok(Self { kernel, _data: data, items: size.0 / BYTES_PER_ITEM })
    }

    pub fn run(&self, context: &Context) -> Result<()> {
        context.queue.launch(&self.kernel, &[self.items], None)?;
        context.queue.finish()
    }
}
