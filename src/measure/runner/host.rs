//! Runs a part on the `host` device, which works in the program's own arrays.

use std::iter;

use super::{Data, Runner, Step};
use crate::job::formula::{Formula, Native};
use crate::job::{Job, Part};
use crate::measure::Result;
use crate::measure::storage::Slot;
use crate::opencl::HostMemory;

pub struct HostRunner<'a> {
    job: &'a Job,
    part: &'a Part,
    native: Native,
    slots: Vec<Slot>,
}

impl<'a> HostRunner<'a> {
    pub fn new(job: &'a Job, part: &'a Part, slots: Vec<Slot>) -> Self {
        let set_up = part.formula.as_ref().and_then(Formula::native);
        let native = set_up.expect("the plan gives the host only what it has code for")();
        Self { job, part, native, slots }
    }

    fn compute(&mut self) -> Result<()> {
        let mut arrays: Vec<&mut [f32]> = Vec::with_capacity(self.slots.len());
        for slot in &mut self.slots {
            arrays.push(bytemuck::cast_slice_mut(array(slot).bytes()?));
        }
        for _ in 0..self.job.passes {
            (self.native)(&mut arrays);
        }
        Ok(())
    }
}

fn array(slot: &mut Slot) -> &mut HostMemory {
    slot.array.as_mut().expect("a step ran before its array was allocated")
}

impl Runner for HostRunner<'_> {
    fn take(&mut self, step: Step, data: &Data) -> Result<()> {
        if step == Step::Kernel {
            return self.compute();
        }
        for (index, (resource, slot)) in self.part.resources.iter().zip(&mut self.slots).enumerate()
        {
            match step {
                Step::Allocate if self.job.has_fresh_arrays => {
                    slot.array = Some(HostMemory::from_heap(resource.size(), self.job.alignment)?);
                }
                Step::Release if self.job.has_fresh_arrays => slot.array = None,
                Step::Fill if resource.role.is_uploaded() => {
                    array(slot).overwrite(data.threads, &data.producer(self.part, index))?;
                }
                Step::Consume if resource.role.is_downloaded() => {
                    data.consume(
                        self.part,
                        index,
                        &resource.name,
                        iter::once(&*array(slot).bytes()?),
                    )?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_slots(&mut self) -> Vec<Slot> {
        std::mem::take(&mut self.slots)
    }
}
