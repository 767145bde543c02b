//! The steps that every job and strategy goes through. Each ends with its commands complete.

use std::iter::zip;

use itertools::Itertools;

use super::Order;
use super::stopwatch::Stopwatch;
use crate::model::sample::Phase;
use crate::model::strategy::{Role, Route};
use crate::model::units::Bytes;
use crate::model::visit::Work;
use crate::opencl::{Access, Allocation, Buffer, Context, HostArray, Kernel, Result, Staging};
use crate::workload::{Command, Job, Pattern};

/// A job's buffers on one queue.
pub struct Steps<'a> {
    context: &'a Context,
    job: &'a Job,
    kernel: Option<&'a Kernel>,
    /// Set for the staged route.
    staging: Option<&'a Staging>,
    passes: u32,
    route: Route,
    slots: Vec<Slot<'a>>,
    is_bound: bool,
}

/// One buffer argument.
struct Slot<'a> {
    role: Role,
    allocation: Allocation,
    host: HostSide<'a>,
    buffer: Option<Buffer>,
}

/// Where the host writes and reads a buffer's data.
enum HostSide<'a> {
    Ordinary(&'a mut [f32]),
    Pinned(Option<Buffer>),
    Mapped,
}

impl HostSide<'_> {
    /// The memory that transfers start from or end in; `None` where there are none.
    fn array(&mut self) -> Option<&mut [f32]> {
        match self {
            Self::Ordinary(array) => Some(array),
            Self::Pinned(pinned) => pinned.as_mut().map(Buffer::mapped),
            Self::Mapped => None,
        }
    }
}

fn allocated(buffer: &mut Option<Buffer>) -> &mut Buffer {
    buffer.as_mut().expect("a step ran before its buffer was allocated")
}

impl<'a> Steps<'a> {
    pub fn new(
        context: &'a Context,
        order: &Order,
        job: &'a Job,
        kernel: Option<&'a Kernel>,
        staging: Option<&'a Staging>,
        arrays: &'a mut [HostArray],
    ) -> Result<Self> {
        let (series, strategy) = (&order.cell.series, &order.strategy);
        let mut slots = Vec::new();
        for (argument, array) in job.buffers.iter().zip(arrays) {
            let (role, size) = (argument.role, argument.size);
            let allocation = Allocation {
                size,
                flags: match series.access_flags {
                    true => strategy.flags_with_access(role),
                    false => strategy.flags(role),
                },
                nv_flags: strategy.nv_flags,
                host_alignment: series.alignment.unwrap_or(Bytes::PAGE),
            };
            let host = match strategy.route {
                Route::Map if !allocation.copies_at_creation() => HostSide::Mapped,
                Route::Pinned => HostSide::Pinned(None),
                _ => HostSide::Ordinary(array.reserve(size, allocation.host_alignment)?),
            };
            slots.push(Slot { role, allocation, host, buffer: None });
        }
        Ok(Self {
            context,
            job,
            kernel,
            staging: staging.filter(|_| strategy.route == Route::Staged),
            passes: series.passes,
            route: strategy.route,
            slots,
            is_bound: false,
        })
    }

    pub fn work(&self) -> Work {
        let copied = |is_copied: fn(&Slot) -> bool| {
            let explicit =
                self.slots.iter().filter(|slot| self.route != Route::Map && is_copied(slot));
            Bytes(explicit.map(|slot| slot.allocation.size.0).sum())
        };
        // A driver may put off the copy that it owes at creation, so no rate can include one.
        let has_rate = !self.slots.iter().any(|slot| slot.allocation.copies_at_creation());
        Work {
            kernel_bytes: Bytes(self.job.bytes.0 * u64::from(self.passes)),
            flops: self.job.flops * u64::from(self.passes),
            buffer_bytes: self.job.size_of(|_| true),
            upload_bytes: if has_rate { copied(|slot| slot.role.is_uploaded()) } else { Bytes(0) },
            download_bytes: copied(|slot| slot.role.is_downloaded()),
        }
    }

    pub fn allocate(&mut self, watch: &mut Stopwatch) -> Result<()> {
        watch.enter(Phase::Alloc);
        for slot in &mut self.slots {
            if !slot.allocation.copies_at_creation() {
                slot.buffer = Some(Buffer::new(self.context, &slot.allocation, None)?);
            }
            if let HostSide::Pinned(pinned) = &mut slot.host {
                *pinned = Some(Buffer::pinned(self.context, slot.allocation.size)?);
            }
        }
        self.is_bound = false;
        Ok(())
    }

    /// `inputs` has one pattern for each buffer.
    pub fn fill(&mut self, watch: &mut Stopwatch, inputs: &[Pattern]) -> Result<()> {
        for (slot, pattern) in
            zip(&mut self.slots, inputs).filter(|(slot, _)| slot.role.is_uploaded())
        {
            let memory = match slot.host.array() {
                Some(array) => array,
                None => {
                    let buffer = allocated(&mut slot.buffer);
                    watch.enter(Phase::Upload);
                    watch.record([buffer.map(Access::Overwrite)?]);
                    buffer.mapped()
                }
            };
            watch.enter(Phase::Fill);
            pattern.fill(0, memory);
        }
        Ok(())
    }

    pub fn upload(&mut self, watch: &mut Stopwatch) -> Result<()> {
        let queue = &self.context.queue;
        watch.enter(Phase::Upload);
        for slot in self.slots.iter_mut().filter(|slot| slot.role.is_uploaded()) {
            match (slot.host.array(), self.staging) {
                (None, _) => watch.record([allocated(&mut slot.buffer).unmap()?]),
                (Some(array), _) if slot.allocation.copies_at_creation() => {
                    slot.buffer.take().map(Buffer::release).transpose()?;
                    slot.buffer = Some(Buffer::new(self.context, &slot.allocation, Some(array))?);
                    self.is_bound = false;
                }
                (Some(array), Some(staging)) => {
                    watch.record(staging.write(queue, allocated(&mut slot.buffer), array)?)
                }
                (Some(array), None) => {
                    watch.record([queue.write(allocated(&mut slot.buffer), array)?])
                }
            }
        }
        queue.finish()
    }

    pub fn run_kernel(&mut self, watch: &mut Stopwatch) -> Result<()> {
        let queue = &self.context.queue;
        let buffers = || self.slots.iter().filter_map(|slot| slot.buffer.as_ref());
        watch.enter(Phase::Kernel);
        match (&self.job.command, self.kernel) {
            (Command::Launch(launch), Some(kernel)) => {
                if !self.is_bound {
                    kernel.bind(buffers(), &launch.scalars)?;
                    self.is_bound = true;
                }
                for _ in 0..self.passes {
                    watch.record([queue.launch(
                        kernel,
                        &launch.global,
                        launch.local.as_deref(),
                    )?]);
                }
            }
            _ => {
                let (from, to) = buffers().next_tuple().expect("a copy has two buffers");
                for _ in 0..self.passes {
                    watch.record([queue.copy(from, to)?]);
                }
            }
        }
        queue.finish()
    }

    /// Brings each output to the host, and hands it to `consume` there.
    pub fn download_and_consume(
        &mut self,
        watch: &mut Stopwatch,
        mut consume: impl FnMut(&[f32]),
    ) -> Result<()> {
        let queue = &self.context.queue;
        for slot in self.slots.iter_mut().filter(|slot| slot.role.is_downloaded()) {
            let buffer = allocated(&mut slot.buffer);
            watch.enter(Phase::Download);
            if let Some(array) = slot.host.array().filter(|_| self.route != Route::Map) {
                match self.staging {
                    Some(staging) => watch.record(staging.read(queue, buffer, array)?),
                    None => watch.record([queue.read(buffer, array)?]),
                }
                watch.enter(Phase::Consume);
                consume(array);
            } else {
                watch.record([buffer.map(Access::Read)?]);
                watch.enter(Phase::Consume);
                consume(buffer.mapped());
                watch.enter(Phase::Download);
                watch.record([buffer.unmap()?]);
                queue.finish()?;
            }
        }
        Ok(())
    }

    pub fn release(&mut self, watch: &mut Stopwatch) -> Result<()> {
        watch.collect_events();
        watch.enter(Phase::Release);
        for slot in &mut self.slots {
            slot.buffer.take().map(Buffer::release).transpose()?;
            if let HostSide::Pinned(pinned) = &mut slot.host {
                pinned.take().map(Buffer::release).transpose()?;
            }
        }
        Ok(())
    }
}
