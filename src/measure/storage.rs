//! The arrays and buffers that a worker keeps between visits.

use std::sync::Arc;

use super::Result;
use crate::job::inputs::Contents;
use crate::job::{BufferKey, Job, Part, Resource};
use crate::model::buffer::Role;
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::opencl::{Buffer, HostMemory, Pages, Route};

/// The memory of one resource.
#[derive(Default)]
pub struct Slot {
    pub buffer: Option<Buffer>,
    /// The host works in this array, unless it works in the mapped buffer.
    pub array: Option<HostMemory>,
    /// A USE_HOST_PTR buffer lives in this array, and holds it for as long as it exists.
    pub wrapped: Option<HostMemory>,
    /// The buffer is restored from this copy.
    pub pristine: Option<Buffer>,
}

/// The slots of each part of a job, or of each frame of a pipeline.
pub type Slots = Vec<Vec<Slot>>;

pub struct Loan {
    pub slots: Slots,
    /// Whether the slots have their buffers already.
    pub has_buffers: bool,
    /// Whether those hold inputs that the job can be timed on.
    pub has_inputs: bool,
}

#[derive(Default)]
pub struct Storage {
    /// These arrays are like a program's.
    present: Vec<HostMemory>,
    /// These arrays only carry untimed data to a device and back.
    cheapest: Vec<HostMemory>,
    /// The last visit in `kernel` scope left these, so that its rivals are timed on the same memory.
    shared: Option<SharedBuffers>,
}

struct SharedBuffers {
    key: BufferKey,
    pages: Pages,
    slots: Slots,
    /// The buffers hold inputs that are fit for timing this part.
    inputs_of: Option<Arc<Part>>,
}

/// Whether a resource of the job goes through an ordinary array on a device of this class.
pub fn has_ordinary_array(job: &Job, resource: &Resource, class: Class) -> bool {
    if resource.role == Role::Scratch {
        return false;
    }
    class == Class::Host
        || matches!(job.strategy.route, Route::Copy | Route::Staged)
        || job.allocation(resource).copies_at_creation()
}

impl Storage {
    pub fn has_buffers_for(&self, job: &Job, pages: Pages) -> bool {
        let suits = |shared: &SharedBuffers| {
            shared.pages == pages && Some(&shared.key) == job.buffer_key().as_ref()
        };
        self.shared.as_ref().is_some_and(suits)
    }

    /// `pages` is the kind of array that the job's transfers use.
    pub fn lend(&mut self, job: &Job, pages: Pages) -> Result<Loan> {
        if self.has_buffers_for(job, pages)
            && let Some(shared) = self.shared.take()
        {
            let has_inputs =
                shared.inputs_of.is_some_and(|part| can_be_timed_on(job.first_part(), &part));
            return Ok(Loan { slots: shared.slots, has_buffers: true, has_inputs });
        }
        self.release_buffers();
        let mut slots = Vec::new();
        for share in &job.shares {
            for part in share.parts.iter().cycle().take(job.frames() as usize * share.parts.len()) {
                let slot = |resource| self.slot(job, resource, share.device.class, pages);
                slots.push(part.resources.iter().map(slot).collect::<Result<_>>()?);
            }
        }
        Ok(Loan { slots, has_buffers: false, has_inputs: false })
    }

    /// A job with fresh arrays allocates them in its samples.
    fn slot(&mut self, job: &Job, resource: &Resource, class: Class, pages: Pages) -> Result<Slot> {
        let mut slot = Slot::default();
        if job.has_fresh_arrays {
            return Ok(slot);
        }
        if has_ordinary_array(job, resource, class) {
            slot.array = Some(self.array(resource.size(), job.alignment, pages)?);
        }
        if class != Class::Host && job.allocation(resource).wraps_array() {
            slot.wrapped = Some(self.array(resource.size(), job.alignment, Pages::Present)?);
        }
        Ok(slot)
    }

    fn array(&mut self, size: Bytes, alignment: Bytes, pages: Pages) -> Result<HostMemory> {
        let pool = self.pool(pages);
        pool.sort_by_key(HostMemory::footprint);
        let large_enough = pool.iter().position(|array| array.footprint() > size);
        let old = match large_enough {
            Some(index) => Some(pool.remove(index)),
            None => pool.pop(),
        };
        Ok(HostMemory::from_pages(size, alignment, pages, old)?)
    }

    fn pool(&mut self, pages: Pages) -> &mut Vec<HostMemory> {
        match pages {
            Pages::Present => &mut self.present,
            Pages::Cheapest => &mut self.cheapest,
        }
    }

    /// `was_checked` says whether a check has put its own inputs into the buffers.
    pub fn take_back(&mut self, job: &Job, pages: Pages, slots: Slots, was_checked: bool) {
        let Some(key) = job.buffer_key() else { return self.recycle(slots, pages) };
        let part = &job.shares[0].parts[0];
        let inputs_of = leaves_fit_inputs(part, was_checked).then(|| part.clone());
        self.shared = Some(SharedBuffers { key, pages, slots, inputs_of });
    }

    pub fn release_buffers(&mut self) {
        if let Some(shared) = self.shared.take() {
            self.recycle(shared.slots, shared.pages);
        }
    }

    fn recycle(&mut self, slots: Slots, pages: Pages) {
        for slot in slots.into_iter().flatten() {
            // No figure depends on this release, and the array of a buffer that fails it is lost.
            let unwrapped = slot.buffer.and_then(|buffer| buffer.release().ok().flatten());
            self.present.extend(unwrapped.or(slot.wrapped));
            self.pool(pages).extend(slot.array.filter(HostMemory::is_reusable));
        }
    }

    /// Returns the host's memory that the arrays without a job take.
    pub fn idle_size(&self) -> Bytes {
        self.present.iter().chain(&self.cheapest).map(HostMemory::footprint).sum()
    }

    pub fn free_idle_arrays(&mut self) {
        self.present.clear();
        self.cheapest.clear();
    }
}

fn leaves_fit_inputs(part: &Part, was_checked: bool) -> bool {
    let is_fit = |resource: &Resource| {
        if part.depends_on_data {
            !was_checked && (resource.role != Role::InOut || resource.is_restored)
        } else {
            // Any draw will do, but a check's terms are of another kind.
            !(was_checked && matches!(resource.contents, Some(Contents::Terms { .. })))
        }
    };
    part.resources.iter().all(is_fit)
}

fn can_be_timed_on(part: &Part, inputs_of: &Part) -> bool {
    let is_alike = |(a, b): (&Resource, &Resource)| a.is_restored == b.is_restored;
    part.depends_on_data == inputs_of.depends_on_data
        && part.has_same_inputs(inputs_of)
        && part.resources.iter().zip(&inputs_of.resources).all(is_alike)
}
