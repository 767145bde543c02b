//! Runs a part on an OpenCL device, with its buffers and kernels on one queue.

use std::iter;
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::{Data, Runner, Step};
use crate::job::check::CHECKED_POISON;
use crate::job::{Job, Part};
use crate::measure::Result;
use crate::measure::commands::Commands;
use crate::measure::session::Session;
use crate::measure::storage::{Slot, has_ordinary_array};
use crate::measure::support::Rewriter;
use crate::model::buffer::Role;
use crate::model::cell::Wait;
use crate::model::device::Class;
use crate::model::sample::Phase;
use crate::opencl::{
    Access, Allocation, Blocking, Buffer, Event, EventsWanted, HostMemory, Kernel, Profiling,
    Queue, Route, Staging,
};

pub struct DeviceRunner<'a> {
    job: &'a Job,
    part: &'a Part,
    class: Class,
    queue: Arc<Queue>,
    unprofiled_queue: Arc<Queue>,
    /// Every way to wait but `clFinish` needs an event.
    events_for_waiting: Option<EventsWanted>,
    blocking: Blocking,
    /// Transfers go through this where they are staged.
    staging: Option<&'a Staging>,
    commands: Commands<'a>,
    /// Only a custom kernel's buffers are restored or poisoned.
    rewriter: Option<Rewriter>,
    slots: Vec<Slot>,
    events: Vec<(Phase, Event)>,
}

fn allocated(buffer: &mut Option<Buffer>) -> &mut Buffer {
    buffer.as_mut().expect("a step ran before its buffer was allocated")
}

impl<'a> DeviceRunner<'a> {
    pub fn new(
        session: &Session,
        queue_index: usize,
        profiling: Profiling,
        staging: Option<&'a Staging>,
        job: &'a Job,
        part: &'a Part,
        slots: Vec<Slot>,
    ) -> Result<Self> {
        let unprofiled_queue = &session.queues[queue_index];
        let queue = match profiling {
            Profiling::On => &session.profiled_queues[queue_index],
            Profiling::Off => unprofiled_queue,
        };
        let mut runner = Self {
            job,
            part,
            class: session.device.class,
            queue: queue.clone(),
            unprofiled_queue: unprofiled_queue.clone(),
            events_for_waiting: None,
            blocking: if job.blocks_in_transfers { Blocking::Yes } else { Blocking::No },
            staging,
            commands: Commands::new(session, queue, part)?,
            rewriter: None,
            slots,
            events: Vec::new(),
        };
        // Buffers that a rival left may belong to another queue.
        runner.move_to(queue)?;
        Ok(runner)
    }

    pub fn set_rewriter(&mut self, rewriter: Rewriter) {
        self.rewriter = Some(rewriter);
    }

    pub fn move_to(&mut self, queue: &Arc<Queue>) -> Result<()> {
        self.queue = queue.clone();
        self.events_for_waiting = (self.job.wait != Wait::Finish).then(|| queue.want_events());
        for slot in &mut self.slots {
            for buffer in chain(&mut slot.buffer, &mut slot.pristine) {
                buffer.move_to(queue)?;
            }
        }
        self.commands.move_to(queue)
    }

    fn is_mapped(&self) -> bool {
        self.job.strategy.route == Route::Map
    }

    fn allocation(&self, index: usize) -> Allocation {
        self.job.allocation(&self.part.resources[index])
    }

    fn record(&mut self, phase: Phase, events: impl IntoIterator<Item = Event>) {
        self.events.extend(events.into_iter().map(|event| (phase, event)));
    }

    fn take_on_slot(&mut self, index: usize, step: Step, data: &Data) -> Result<()> {
        let role = self.part.resources[index].role;
        match step {
            Step::Allocate => self.allocate(index),
            Step::Open if role.is_uploaded() => self.open(index),
            Step::Fill if role.is_uploaded() => self.fill(index, data),
            Step::Upload if role.is_uploaded() => self.upload(index),
            Step::Download if role.is_downloaded() => self.download(index, Access::Read),
            Step::HandOn if role.is_downloaded() => self.download(index, Access::ReadWrite),
            Step::Consume if role.is_downloaded() => self.consume(index, data),
            Step::Close if role.is_downloaded() => self.close(index),
            Step::Release => self.release(index),
            _ => Ok(()),
        }
    }

    fn allocate(&mut self, index: usize) -> Result<()> {
        let job = self.job;
        let allocation = self.allocation(index);
        let resource = &self.part.resources[index];
        let has_array = has_ordinary_array(job, resource, self.class);
        let slot = &mut self.slots[index];
        let fresh_array = || HostMemory::from_heap(allocation.size, job.alignment);
        if job.has_fresh_arrays && has_array {
            slot.array = Some(fresh_array()?);
        }
        if allocation.wraps_array() {
            let array = slot.wrapped.take().map_or_else(fresh_array, Ok)?;
            slot.buffer = Some(Buffer::wrapping(&self.queue, &allocation, array)?);
        } else if !allocation.copies_at_creation() {
            slot.buffer = Some(Buffer::new(&self.queue, &allocation)?);
        }
        if job.strategy.route == Route::Pinned && resource.role != Role::Scratch {
            slot.array = Some(HostMemory::pinned(&self.queue, allocation.size)?);
        }
        Ok(())
    }

    fn open(&mut self, index: usize) -> Result<()> {
        let slot = &mut self.slots[index];
        if slot.array.is_none() {
            // Parts are filled one after another, so there is nothing for their maps to overlap.
            let blocking = if self.job.is_whole() { self.blocking } else { Blocking::Yes };
            let event = allocated(&mut slot.buffer).map(Access::Overwrite, blocking)?;
            self.record(Phase::Upload, event);
        }
        Ok(())
    }

    fn fill(&mut self, index: usize, data: &Data) -> Result<()> {
        let produce = data.producer(self.part, index);
        let slot = &mut self.slots[index];
        match &mut slot.array {
            Some(array) => array.overwrite(data.threads, &produce)?,
            None => allocated(&mut slot.buffer).overwrite(data.threads, &produce)?,
        }
        Ok(())
    }

    fn upload(&mut self, index: usize) -> Result<()> {
        let allocation = self.allocation(index);
        let Slot { buffer, array, .. } = &mut self.slots[index];
        match (array, self.staging) {
            (None, _) => {
                let event = allocated(buffer).unmap()?;
                self.record(Phase::Upload, event);
            }
            (Some(array), _) if allocation.copies_at_creation() => {
                if let Some(old) = buffer.take() {
                    old.release()?;
                }
                *buffer = Some(Buffer::copy_of(&self.queue, &allocation, array.bytes()?)?);
            }
            (Some(array), Some(staging)) => {
                let events = staging.upload(allocated(buffer), array)?;
                self.record(Phase::Upload, events);
            }
            (Some(array), None) => {
                let event = allocated(buffer).upload(array, self.blocking)?;
                self.record(Phase::Upload, [event]);
            }
        }
        Ok(())
    }

    fn download(&mut self, index: usize, access: Access) -> Result<()> {
        let is_mapped = self.is_mapped();
        let Slot { buffer, array, .. } = &mut self.slots[index];
        let buffer = allocated(buffer);
        match (array.as_mut().filter(|_| !is_mapped), self.staging) {
            (None, _) => {
                let event = buffer.map(access, self.blocking)?;
                self.record(Phase::Download, event);
            }
            (Some(array), Some(staging)) => {
                let events = staging.download(buffer, array)?;
                self.record(Phase::Download, events);
            }
            (Some(array), None) => {
                let event = buffer.download(array, self.blocking)?;
                self.record(Phase::Download, [event]);
            }
        }
        Ok(())
    }

    fn consume(&mut self, index: usize, data: &Data) -> Result<()> {
        let is_mapped = self.is_mapped();
        let Slot { buffer, array, .. } = &mut self.slots[index];
        let name = &self.commands.resource_names[index];
        match array.as_mut().filter(|_| !is_mapped) {
            Some(array) => data.consume(self.part, index, name, iter::once(&*array.bytes()?)),
            None => data.consume(self.part, index, name, allocated(buffer).mapped_pieces()?),
        }
    }

    fn close(&mut self, index: usize) -> Result<()> {
        if self.is_mapped() {
            let event = allocated(&mut self.slots[index].buffer).unmap()?;
            self.record(Phase::Download, event);
        }
        Ok(())
    }

    fn release(&mut self, index: usize) -> Result<()> {
        let job = self.job;
        let slot = &mut self.slots[index];
        if let Some(buffer) = slot.buffer.take() {
            slot.wrapped = buffer.release()?;
        }
        if job.has_fresh_arrays {
            slot.wrapped = None;
        }
        let frees_array = job.has_fresh_arrays || job.strategy.route == Route::Pinned;
        if frees_array && let Some(array) = slot.array.take() {
            array.release()?;
        }
        Ok(())
    }

    fn poison_outputs(&mut self, data: &Data) -> Result<()> {
        let rewriter = self.rewriter.as_mut().expect("a job that is checked has a rewriter");
        for (resource, slot) in self.part.resources.iter().zip(&mut self.slots) {
            if resource.role.is_uploaded() {
                continue;
            }
            if let Some(array) = &mut slot.array {
                array.overwrite(data.threads, &|_, writer| {
                    writer.write_repeated(CHECKED_POISON, usize::MAX)
                })?;
            }
            rewriter.poison(&self.queue, allocated(&mut slot.buffer), CHECKED_POISON)?;
        }
        Ok(())
    }

    fn enqueue_passes(&mut self) -> Result<()> {
        let slots = &self.slots;
        let buffer =
            |index: usize| slots[index].buffer.as_ref().expect("the buffers are allocated");
        for _ in 0..self.job.passes {
            self.commands
                .enqueue(&self.queue, buffer, |event| self.events.push((Phase::Kernel, event)))?;
        }
        Ok(())
    }
}

impl Runner for DeviceRunner<'_> {
    fn take(&mut self, step: Step, data: &Data) -> Result<()> {
        if step == Step::Kernel {
            if data.poisons_outputs(self.part) {
                self.poison_outputs(data)?;
            }
            self.enqueue_passes()?;
        } else {
            for index in 0..self.slots.len() {
                self.take_on_slot(index, step, data)?;
            }
        }
        match step {
            // A job in parts enqueues every part's commands before it waits for any.
            _ if !self.job.is_whole() => Ok(()),
            Step::Kernel => self.wait(),
            Step::Upload | Step::Close => Ok(self.queue.finish()?),
            Step::Open | Step::Download | Step::HandOn if self.blocking == Blocking::No => {
                Ok(self.queue.finish()?)
            }
            _ => Ok(()),
        }
    }

    fn save(&mut self) -> Result<()> {
        for (resource, slot) in self.part.resources.iter().zip(&mut self.slots) {
            slot.pristine = None;
            if let Some(rewriter) = self.rewriter.as_mut().filter(|_| resource.is_restored) {
                let pristine = Buffer::new(&self.queue, &Allocation::plain(resource.size()))?;
                rewriter.copy(&self.queue, allocated(&mut slot.buffer), &pristine)?;
                slot.pristine = Some(pristine);
            }
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        let Some(rewriter) = &mut self.rewriter else { return Ok(()) };
        for slot in &mut self.slots {
            if let Some(pristine) = &slot.pristine {
                rewriter.copy(&self.queue, pristine, allocated(&mut slot.buffer))?;
            }
        }
        Ok(self.queue.finish()?)
    }

    fn stop_profiling(&mut self) -> Result<()> {
        self.move_to(&self.unprofiled_queue.clone())
    }

    fn flush(&self) -> Result<()> {
        Ok(self.queue.flush()?)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.queue.wait(self.job.wait, self.events.last().map(|(_, event)| event))?)
    }

    fn drain_events(&mut self) -> Vec<(Phase, Event)> {
        let is_profiled = self.queue.profiling == Profiling::On;
        // Draining keeps the list's room, which spares the next sample an allocation.
        self.events.drain(..).filter(|_| is_profiled).collect_vec()
    }

    fn kernels(&self) -> &[Kernel] {
        self.commands.kernels()
    }

    fn take_slots(&mut self) -> Vec<Slot> {
        std::mem::take(&mut self.slots)
    }
}
