//! The kernels of `cl/support.cl`, which serve the measurement and are never reported.

use std::sync::Arc;

use super::session::Session;
use crate::job::ProgramSource;
use crate::job::inputs::{Noise, Pattern};
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::opencl::{Allocation, Binding, Buffer, Event, Grid, Kernel, Profiling, Queue, Result};
use crate::overwrite::Threads;

/// On a CPU, a work item takes this many words, and is a work group by itself.
const SPAN_ON_CPU: u64 = 16 * 1024;
const SPAN_ON_GPU: u64 = 4;
/// A launch of a multiple of this many items leaves a GPU's driver every usual work group.
const GROUP_MULTIPLE: u64 = 256;

fn kernel(session: &Session, entry: &str) -> Result<Kernel> {
    let source = ProgramSource::of_text(include_str!("../../cl/support.cl"), "");
    session.program(&source)?.kernel(entry)
}

/// Keeps a device busy for a chosen time.
pub struct Spinner {
    kernel: Kernel,
    result: Buffer,
    queue: Arc<Queue>,
}

impl Spinner {
    pub fn new(session: &Session) -> Result<Self> {
        let queue = Queue::new(&session.queues[0].context, Profiling::On)?;
        let result = Buffer::new(&queue, &Allocation::plain(Bytes(4)))?;
        Ok(Self { kernel: kernel(session, "spin")?, result, queue })
    }

    /// Returns once the launch is complete.
    pub fn spin(&mut self, steps: u32) -> Result<Event> {
        let arguments = [Binding::Buffer(&self.result), Binding::Scalar(&steps.to_ne_bytes())];
        // SAFETY: these are the kernel's arguments, and it writes the buffer's one word.
        let event = unsafe {
            self.queue.launch(&mut self.kernel, arguments.into_iter(), Grid::new(&[1], Some(&[1])))
        }?;
        self.queue.finish()?;
        Ok(event)
    }
}

/// Empties a device's caches, for `cache = "cold"`.
pub struct Eviction {
    kernel: Kernel,
    data: Buffer,
    queue: Arc<Queue>,
}

impl Eviction {
    pub fn new(session: &Session) -> Result<Self> {
        let queue = session.queues[0].clone();
        let mut data = Buffer::new(&queue, &Allocation::plain(session.device.eviction_size()))?;
        // Untouched pages can all be the same page, and would then evict nothing.
        let pattern = Pattern::new(Noise::Positive, 0);
        data.fill(Threads::One, &|_, writer| pattern.write(0, writer))?;
        Ok(Self { kernel: kernel(session, "evict")?, data, queue })
    }

    pub fn size(&self) -> Bytes {
        self.data.size()
    }

    pub fn run(&mut self) -> Result<()> {
        let items = self.data.size().0 / size_of::<[u32; 4]>() as u64;
        let arguments = [Binding::Buffer(&self.data), Binding::Scalar(&[0; 4])];
        // SAFETY: these are the kernel's arguments, and each item has its own vector of the buffer.
        unsafe {
            self.queue.launch(&mut self.kernel, arguments.into_iter(), Grid::new(&[items], None))
        }?;
        self.queue.finish()
    }
}

/// Rewrites whole buffers on the device, whatever kind of memory they are.
pub struct Rewriter {
    restore: Kernel,
    poison: Kernel,
    is_on_cpu: bool,
}

impl Rewriter {
    pub fn new(session: &Session) -> Result<Self> {
        Ok(Self {
            restore: kernel(session, "restore")?,
            poison: kernel(session, "poison")?,
            is_on_cpu: session.device.class == Class::Cpu,
        })
    }

    pub fn copy(&mut self, queue: &Queue, from: &Buffer, to: &Buffer) -> Result<()> {
        if from.is_image() || to.is_image() {
            return from.copy_to(to).map(drop);
        }
        let size = from.size().min(to.size());
        let arguments = [Binding::Buffer(from), Binding::Buffer(to)];
        // SAFETY: these are the kernel's first arguments, and both buffers have that size.
        unsafe { launch_over(queue, &mut self.restore, arguments, size, self.is_on_cpu) }
    }

    pub fn poison(&mut self, queue: &Arc<Queue>, buffer: &Buffer, byte: u8) -> Result<()> {
        if buffer.is_image() {
            let poisoned = Buffer::new(queue, &Allocation::plain(buffer.size()))?;
            self.poison(queue, &poisoned, byte)?;
            return self.copy(queue, &poisoned, buffer);
        }
        let arguments = [Binding::Buffer(buffer), Binding::Scalar(&[byte; 4])];
        // SAFETY: these are the kernel's first arguments, and the buffer has that size.
        unsafe { launch_over(queue, &mut self.poison, arguments, buffer.size(), self.is_on_cpu) }
    }
}

/// # Safety
/// The kernel must take `first_arguments`, a size and a span, and its buffers must have that size.
unsafe fn launch_over(
    queue: &Queue,
    kernel: &mut Kernel,
    first_arguments: [Binding; 2],
    size: Bytes,
    is_on_cpu: bool,
) -> Result<()> {
    let span = if is_on_cpu { SPAN_ON_CPU } else { SPAN_ON_GPU };
    let items = size.0.div_ceil(4 * span);
    let global = if is_on_cpu { items } else { items.next_multiple_of(GROUP_MULTIPLE) };
    let local = is_on_cpu.then_some(&[1][..]);
    let [first, second] = first_arguments;
    let arguments = [
        first,
        second,
        Binding::Scalar(&size.0.to_ne_bytes()),
        Binding::Scalar(&span.to_ne_bytes()),
    ];
    // SAFETY: the caller vouches for the arguments, and both kernels stop at `size`.
    unsafe { queue.launch(kernel, arguments.into_iter(), Grid::new(&[global], local)) }?;
    Ok(())
}
