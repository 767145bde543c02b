//! A part on an OpenCL device: its buffers and kernels, on one queue.

use std::sync::Arc;

use itertools::{Itertools, chain};

use super::{Data, Part, Result, Step, work_of};
use crate::measure::session::Session;
use crate::measure::{Order, support_source};
use crate::model::cell::Series;
use crate::model::sample::Phase;
use crate::model::strategy::{Role, Route};
use crate::model::units::Bytes;
use crate::model::visit::Work;
use crate::opencl::{self, Access, Allocation, Binding, Buffer, Event, Kernel, Queue, Staging};
use crate::workload::{Command, ELEMENT_BYTES, Fixture, Job, Operand};

pub struct DevicePart<'a> {
    job: &'a Job,
    series: &'a Series,
    route: Route,
    queue: Arc<Queue>,
    /// Set if the transfers are staged.
    staging: Option<&'a Staging>,
    /// One for each launch.
    kernels: Vec<Kernel>,
    /// For a visit that verifies an own kernel.
    poisoner: Option<Kernel>,
    fixtures: Vec<Buffer>,
    slots: Vec<Slot<'a>>,
    is_bound: bool,
    events: Vec<(Phase, Event)>,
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

impl<'a> DevicePart<'a> {
    /// `arrays` has one for each buffer if the strategy works in ordinary arrays, and else none.
    pub fn new(
        session: &'a Session,
        queue: &Arc<Queue>,
        order: &'a Order,
        job: &'a Job,
        arrays: Vec<&'a mut [f32]>,
    ) -> Result<Self> {
        let (series, strategy, mut arrays) =
            (&order.cell.series, &order.strategy, arrays.into_iter());
        let slots = job.buffers.iter().map(|argument| {
            let (role, array) = (argument.role, arrays.next());
            let allocation = Allocation {
                size: argument.size,
                memory: strategy.memory,
                flags: strategy.flags_for(role, series.access_flags),
                nv_flags: strategy.nv_flags,
                host_alignment: series.alignment.unwrap_or(Bytes::PAGE),
            };
            let host = match (strategy.route, array) {
                (Route::Pinned, _) => HostSide::Pinned(None),
                (route, Some(array)) if route != Route::Map || allocation.copies_at_creation() => {
                    HostSide::Ordinary(array)
                }
                _ => HostSide::Mapped,
            };
            Slot { role, allocation, host, buffer: None }
        });
        let fixture = |Fixture { size, contents }: &Fixture| match contents {
            Some(fill) => Buffer::filled(queue, *size, fill),
            None => Buffer::new(queue, &Allocation::plain(*size), None),
        };
        Ok(Self {
            job,
            series,
            route: strategy.route,
            queue: queue.clone(),
            staging: session.staging.as_ref().filter(|_| order.is_staged()),
            kernels: session.kernels(order, job)?,
            poisoner: (order.own.is_some() && order.verify)
                .then(|| session.program(&support_source()).kernel("poison"))
                .transpose()?,
            fixtures: job.fixtures.iter().map(fixture).try_collect()?,
            slots: slots.collect(),
            is_bound: false,
            events: Vec::new(),
        })
    }

    /// Its commands so far must be complete.
    pub fn move_to(&mut self, queue: &Arc<Queue>) {
        self.queue = queue.clone();
        self.slots
            .iter_mut()
            .flat_map(|slot| &mut slot.buffer)
            .for_each(|buffer| buffer.queue = queue.clone());
    }

    fn blocks(&self) -> bool {
        self.series.cut.is_whole()
    }

    fn take_on_slot(&mut self, index: usize, step: Step, data: &Data) -> Result<()> {
        let (queue, blocks, is_mapped) = (&self.queue, self.blocks(), self.route == Route::Map);
        let Slot { role, allocation, host, buffer } = &mut self.slots[index];
        let (is_input, is_output) = (role.is_uploaded(), role.is_downloaded());
        let mut record = |events: &mut dyn Iterator<Item = Event>| {
            self.events.extend(events.map(|event| (step.phase(), event)))
        };
        match (step, host.array(), self.staging) {
            (Step::Allocate, ..) => {
                *buffer = (!allocation.copies_at_creation())
                    .then(|| Buffer::new(queue, allocation, None))
                    .transpose()?;
                if let HostSide::Pinned(pinned) = host {
                    *pinned = Some(Buffer::pinned(queue, allocation.size)?);
                }
                self.is_bound = false;
            }
            (Step::Release, ..) => {
                buffer.take().map(Buffer::release).transpose()?;
                if let HostSide::Pinned(pinned) = host {
                    pinned.take().map(Buffer::release).transpose()?;
                }
            }
            (Step::Open | Step::Fill | Step::Upload, ..) if !is_input => {}
            (Step::Open, None, _) => {
                record(&mut allocated(buffer).map(Access::Overwrite)?.into_iter())
            }
            (Step::Fill, array, _) => {
                data.fill(self.job, index, array.unwrap_or_else(|| allocated(buffer).mapped()))
            }
            (Step::Upload, None, _) => record(&mut allocated(buffer).unmap()?.into_iter()),
            (Step::Upload, Some(array), _) if allocation.copies_at_creation() => {
                buffer.take().map(Buffer::release).transpose()?;
                *buffer = Some(Buffer::new(queue, allocation, Some(array))?);
                self.is_bound = false;
            }
            (Step::Upload, Some(array), Some(staging)) => {
                record(&mut staging.write(queue, allocated(buffer), array)?.into_iter())
            }
            (Step::Upload, Some(array), None) => {
                // SAFETY: the host's next step follows a wait, and dropping the part finishes the queue.
                record(
                    &mut [unsafe { queue.write(allocated(buffer), 0, array, blocks) }?].into_iter(),
                );
            }
            _ if !is_output => {}
            (Step::Download | Step::HandOn, ..) if is_mapped => {
                let access = if step == Step::HandOn { Access::ReadWrite } else { Access::Read };
                // SAFETY: as for the upload.
                record(&mut unsafe { allocated(buffer).enqueue_map(access, blocks) }?.into_iter());
            }
            (Step::Download | Step::HandOn, Some(array), Some(staging)) => {
                record(&mut staging.read(queue, allocated(buffer), array)?.into_iter())
            }
            (Step::Download | Step::HandOn, Some(array), None) => {
                // SAFETY: as for the upload.
                record(
                    &mut [unsafe { queue.read(allocated(buffer), 0, array, blocks) }?].into_iter(),
                );
            }
            (Step::Consume, array, _) => data.consume(
                self.job,
                index,
                array.filter(|_| !is_mapped).unwrap_or_else(|| allocated(buffer).mapped()),
            )?,
            (Step::Close, ..) if is_mapped => record(&mut allocated(buffer).unmap()?.into_iter()),
            _ => {}
        }
        Ok(())
    }

    fn poison_outputs(&mut self, word: u32) -> opencl::Result<()> {
        let kernel = self.poisoner.as_ref().expect("a visit that verifies has one");
        for slot in self.slots.iter_mut().filter(|slot| slot.role == Role::Output) {
            slot.host.array().into_iter().for_each(|array| array.fill(f32::from_bits(word)));
            kernel.bind([
                Binding::Buffer(allocated(&mut slot.buffer)),
                Binding::Scalar(&word.to_ne_bytes()),
            ])?;
            self.queue.launch(kernel, &[slot.allocation.size.0 / ELEMENT_BYTES], None)?;
        }
        Ok(())
    }

    fn enqueue_kernel(&mut self) -> opencl::Result<()> {
        let buffer =
            |index: usize| self.slots[index].buffer.as_ref().expect("the buffers are allocated");
        let launches = || self.kernels.iter().zip(self.job.launches());
        for (kernel, launch) in launches().filter(|_| !self.is_bound) {
            kernel.bind(launch.arguments.iter().map(|operand| match operand {
                Operand::Buffer(index) => Binding::Buffer(buffer(*index)),
                Operand::Fixture(index) => Binding::Buffer(&self.fixtures[*index]),
                Operand::Scalar(bytes) => Binding::Scalar(bytes),
                Operand::Local(size) => Binding::Local(*size),
            }))?;
        }
        self.is_bound = true;
        for _ in 0..self.series.passes {
            if let Command::DriverCopy = self.job.command {
                self.events.push((Phase::Kernel, self.queue.copy(buffer(0), buffer(1))?));
            }
            for (kernel, launch) in launches() {
                self.events.push((
                    Phase::Kernel,
                    self.queue.launch(kernel, &launch.global, launch.local.as_deref())?,
                ));
            }
        }
        Ok(())
    }
}

impl Part for DevicePart<'_> {
    fn take(&mut self, step: Step, data: &Data) -> Result<()> {
        match step {
            Step::Kernel => {
                data.poison.map(|word| self.poison_outputs(word)).transpose()?;
                self.enqueue_kernel()?;
            }
            _ => {
                (0..self.slots.len()).try_for_each(|index| self.take_on_slot(index, step, data))?
            }
        }
        match step {
            Step::Kernel if self.blocks() => self.wait(),
            Step::Upload | Step::Close if self.blocks() => Ok(self.queue.finish()?),
            _ => Ok(()),
        }
    }

    fn flush(&self) -> Result<()> {
        Ok(self.queue.flush()?)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.queue.wait(self.series.wait, self.events.last().map(|(_, event)| event))?)
    }

    fn drain_events(&mut self) -> Vec<(Phase, Event)> {
        // Not `take`: keeping the room spares the next sample an allocation.
        self.events.drain(..).collect_vec()
    }

    fn swap_buffers(&mut self, others: Vec<Option<Buffer>>) -> Vec<Option<Buffer>> {
        let places = self.slots.iter_mut().flat_map(|Slot { buffer, host, .. }| {
            chain([buffer], if let HostSide::Pinned(pinned) = host { Some(pinned) } else { None })
        });
        let mut others = others.into_iter();
        places.map(|place| std::mem::replace(place, others.next().flatten())).collect()
    }

    fn work(&self) -> Work {
        let copied = |is_copied: fn(Role) -> bool| {
            // Transfers that overlap have no time of their own, and so no rate.
            let explicit = self
                .slots
                .iter()
                .filter(|slot| self.route != Route::Map && self.blocks() && is_copied(slot.role));
            explicit.map(|slot| slot.allocation.size).sum()
        };
        // A driver may put off the copy that it owes at creation, so no rate can include one.
        let has_rate = !self.slots.iter().any(|slot| slot.allocation.copies_at_creation());
        Work {
            upload_bytes: if has_rate { copied(Role::is_uploaded) } else { Bytes(0) },
            download_bytes: copied(Role::is_downloaded),
            ..work_of(self.job, self.series.passes)
        }
    }
}

impl Drop for DevicePart<'_> {
    fn drop(&mut self) {
        // After an error, transfers may still be using the host's memory.
        let _ = self.queue.finish();
    }
}
