//! An array on the host, which transfers start from and end in.
//!
//! Its address is a multiple of the alignment that was asked for and, below a page, of nothing
//! larger, so that a sweep of alignments measures what it says.

use std::alloc::{Layout, alloc, dealloc};
use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use memmap2::{MmapMut, MmapOptions};

use super::queue::CommandNumber;
use super::{Access, Allocation, Blocking, Buffer, Error, Event, MemFlags, Queue, Result, require};
use crate::model::units::Bytes;
use crate::os;
use crate::overwrite::{self, Producer, Threads};

/// Intel's GPUs copy a USE_HOST_PTR buffer whose size is no multiple of a cache line.
const ZERO_COPY_MULTIPLE: usize = 64;

pub struct HostMemory {
    start: NonNull<u8>,
    size: usize,
    /// This is leaked where a transfer may still be using it.
    owner: ManuallyDrop<Owner>,
    is_initialised: bool,
    last_transfer: Option<(Arc<Queue>, CommandNumber)>,
}

enum Owner {
    Heap { _block: HeapBlock },
    Pages(MmapMut),
    Pinned(Option<Box<Buffer>>),
}

// SAFETY: it owns its memory, and lends it out only through `&mut self`.
unsafe impl Send for HostMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for HostMemory {}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pages {
    /// They have the usual size and are all present, as in an array that a program has used before.
    Present,
    /// They are huge where the system allows it, and made at first use. No timed step may touch them.
    Cheapest,
}

/// Returns the alignment to allocate at, and the offset from there.
fn placement(alignment: Bytes) -> (usize, usize) {
    let offset = if alignment < Bytes::PAGE { alignment } else { Bytes(0) };
    (alignment.max(Bytes::PAGE).as_usize(), offset.as_usize())
}

/// Returns the room from the start of the allocation to the padded end of the array.
fn room_for(size: Bytes, before: usize) -> Result<usize> {
    let padded = size.as_usize().max(1).checked_next_multiple_of(ZERO_COPY_MULTIPLE);
    padded.and_then(|padded| padded.checked_add(before)).ok_or(Error::HostMemory(size.as_usize()))
}

impl HostMemory {
    /// Takes untouched memory from the C allocator, as a program does for one job.
    pub fn from_heap(size: Bytes, alignment: Bytes) -> Result<Self> {
        let (align, offset) = placement(alignment);
        let block = HeapBlock::new(room_for(size, offset)?, align)?;
        // SAFETY: the block is longer than the offset.
        let start = unsafe { block.start.add(offset) };
        Ok(Self::new(start, size, Owner::Heap { _block: block }))
    }

    /// Takes memory from the system, so that it leaves no mark on the heap that samples use.
    /// The pages of `old` are used again if they are enough.
    pub fn from_pages(
        size: Bytes,
        alignment: Bytes,
        kind: Pages,
        old: Option<Self>,
    ) -> Result<Self> {
        let (align, offset) = placement(alignment);
        let needed = room_for(size, offset + align)?;
        let reused = old.and_then(Self::into_pages).filter(|pages| pages.len() >= needed);
        let mut pages = match reused {
            Some(pages) => pages,
            None => kind.map(needed).map_err(|_| Error::HostMemory(size.as_usize()))?,
        };
        let skipped = pages.as_ptr().align_offset(align) + offset;
        let start = NonNull::from(&mut pages[skipped..]).cast();
        let mut memory = Self::new(start, size, Owner::Pages(pages));
        memory.is_initialised = true;
        Ok(memory)
    }

    /// Pins memory the portable way, as an ALLOC_HOST_PTR buffer that stays mapped.
    pub fn pinned(queue: &Arc<Queue>, size: Bytes) -> Result<Self> {
        let allocation = Allocation { flags: MemFlags::ALLOC_HOST_PTR, ..Allocation::plain(size) };
        let mut buffer = Buffer::new(queue, &allocation)?;
        buffer.map(Access::ReadWrite, Blocking::Yes)?;
        let start = buffer.settled_mapping()?.address;
        Ok(Self::new(start, size, Owner::Pinned(Some(Box::new(buffer)))))
    }

    fn new(start: NonNull<u8>, size: Bytes, owner: Owner) -> Self {
        Self {
            start,
            size: size.as_usize(),
            owner: ManuallyDrop::new(owner),
            is_initialised: false,
            last_transfer: None,
        }
    }

    pub fn size(&self) -> Bytes {
        Bytes(self.size as u64)
    }

    /// Whether [`Self::from_pages`] can use its memory again.
    pub fn is_reusable(&self) -> bool {
        matches!(*self.owner, Owner::Pages(_))
    }

    /// How much of the host's memory it takes.
    pub fn footprint(&self) -> Bytes {
        match &*self.owner {
            Owner::Pages(pages) => Bytes(pages.len() as u64),
            _ => self.size(),
        }
    }

    /// Waits for any transfer. Memory that nothing has written is cleared first.
    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        self.wait_for_transfer()?;
        if !self.is_initialised {
            self.overwrite(Threads::One, &|_, _| ())?;
        }
        // SAFETY: these are `size` initialised bytes of its own, and no transfer is under way.
        Ok(unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.size) })
    }

    pub fn overwrite(&mut self, threads: Threads, produce: Producer) -> Result<()> {
        overwrite::uninitialised(self.raw_bytes()?, threads, produce);
        self.is_initialised = true;
        Ok(())
    }

    /// Waits for any transfer. The caller must write only initialised bytes.
    pub(super) fn raw_bytes(&mut self) -> Result<&mut [MaybeUninit<u8>]> {
        self.wait_for_transfer()?;
        // SAFETY: these are `size` bytes of its own, and no transfer is under way.
        Ok(unsafe { slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.size) })
    }

    /// The address and size to give a USE_HOST_PTR buffer.
    pub(super) fn padded(&mut self) -> Result<(*mut c_void, usize)> {
        require(!matches!(*self.owner, Owner::Pinned(_)), "it cannot wrap pinned memory")?;
        self.wait_for_transfer()?;
        Ok((self.start.as_ptr().cast(), self.size.next_multiple_of(ZERO_COPY_MULTIPLE)))
    }

    /// Records that a transfer has written, or will have written, all of it.
    pub(super) fn note_overwritten(&mut self) {
        self.is_initialised = true;
    }

    /// What a released buffer leaves in the array that it wrapped is undefined. Pages from the system
    /// hold some bytes all the same.
    pub(super) fn forget_contents(&mut self) {
        self.is_initialised = self.is_reusable();
    }

    pub(super) fn note_transfer(&mut self, queue: &Arc<Queue>, event: &Event) {
        self.last_transfer = Some((queue.clone(), event.number));
    }

    /// Waits for the last transfer alone, by its event, and not for all of its queue.
    pub(super) fn wait_for_event(&mut self, event: &Event) -> Result<()> {
        event.wait()?;
        self.last_transfer.take_if(|(_, command)| *command == event.number);
        Ok(())
    }

    fn wait_for_transfer(&mut self) -> Result<()> {
        if let Some((queue, command)) = &self.last_transfer {
            queue.wait_for(*command)?;
        }
        self.last_transfer = None;
        Ok(())
    }

    fn into_pages(mut self) -> Option<MmapMut> {
        self.wait_for_transfer().ok()?;
        match std::mem::replace(&mut *self.owner, Owner::Pinned(None)) {
            Owner::Pages(pages) => Some(pages),
            _ => None,
        }
    }

    /// Unlike a drop, this reports a failure.
    pub fn release(mut self) -> Result<()> {
        self.wait_for_transfer()?;
        if let Owner::Pinned(buffer) = &mut *self.owner
            && let Some(buffer) = buffer.take()
        {
            buffer.release()?;
        }
        Ok(())
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if self.wait_for_transfer().is_ok() {
            // SAFETY: the owner is not used again.
            unsafe { ManuallyDrop::drop(&mut self.owner) }
        }
    }
}

impl Pages {
    fn map(self, length: usize) -> std::io::Result<MmapMut> {
        let mut options = MmapOptions::new();
        options.len(length);
        if self == Self::Cheapest {
            return options.map_anon().inspect(os::prefer_huge_pages);
        }
        // Only Linux populates a mapping, which costs less than a fault for each page.
        let mut pages = options.populate().map_anon()?;
        for byte in pages.iter_mut().step_by(Bytes::PAGE.as_usize()) {
            *byte = 1;
        }
        Ok(pages)
    }
}

struct HeapBlock {
    start: NonNull<u8>,
    layout: Layout,
}

impl HeapBlock {
    fn new(size: usize, align: usize) -> Result<Self> {
        let layout = Layout::from_size_align(size.max(1), align);
        let layout = layout.map_err(|_| Error::HostMemory(size))?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) }).ok_or(Error::HostMemory(size))?;
        Ok(Self { start, layout })
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: `start` came from `alloc` with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_have_the_alignment_asked_for_and_below_a_page_no_more() {
        let mut old = None;
        for alignment in [4, 64, 2048, 4096, 1 << 21] {
            let size = Bytes(100);
            let mut fresh = HostMemory::from_heap(size, Bytes(alignment)).unwrap();
            let mut kept =
                HostMemory::from_pages(size, Bytes(alignment), Pages::Present, old).unwrap();
            for array in [&mut fresh, &mut kept] {
                let address = array.bytes().unwrap().as_ptr() as u64;
                assert_eq!(address % alignment, 0);
                assert!(alignment >= 4096 || !address.is_multiple_of(2 * alignment));
            }
            old = Some(kept);
        }
    }

    #[test]
    fn heap_memory_that_nothing_wrote_is_never_lent_out_as_it_is() {
        let mut used = HostMemory::from_heap(Bytes(512), Bytes::PAGE).unwrap();
        used.bytes().unwrap().fill(7);
        used.forget_contents();
        assert_eq!(used.bytes().unwrap(), [0; 512]);
    }
}
