//! Host memory at an exact alignment: a multiple of what was asked for and, below a page, of
//! nothing larger, so that a sweep of alignments measures what it says.

use std::alloc::{Layout, alloc, dealloc};
use std::ffi::c_void;
use std::ptr::NonNull;

use memmap2::{MmapMut, MmapOptions};

use super::{Error, Result};
use crate::model::units::Bytes;
use crate::os;

/// The alignment to allocate at, and the offset from there.
fn placement(alignment: Bytes) -> (usize, usize) {
    let offset = if alignment < Bytes::PAGE { alignment } else { Bytes(0) };
    (alignment.max(Bytes::PAGE).as_usize(), offset.as_usize())
}

/// Untouched memory from the C allocator, as an application gets it for USE_HOST_PTR.
pub(super) struct HeapBlock {
    start: NonNull<u8>,
    layout: Layout,
    offset: usize,
}

impl HeapBlock {
    pub fn new(size: usize, alignment: Bytes) -> Result<Self> {
        let (align, offset) = placement(alignment);
        let layout = Layout::from_size_align(size.max(1) + offset, align);
        let layout = layout.map_err(|_| Error::HostMemory(size))?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc(layout) }).ok_or(Error::HostMemory(size))?;
        Ok(Self { start, layout, offset })
    }

    pub fn address(&self) -> *mut c_void {
        self.start.as_ptr().wrapping_add(self.offset).cast()
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        // SAFETY: `start` came from `alloc` with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// An application's ordinary array, which outlives the samples. It bypasses the C allocator, so
/// that it leaves no mark on the heap that the samples use.
#[derive(Default)]
pub struct HostArray {
    pages: Option<MmapMut>,
}

#[derive(Clone, Copy)]
pub enum Pages {
    /// Of the usual size and all there, as in an array that an application has used before.
    Present,
    /// Huge where the system has them, and made at first use. No timed step may touch these.
    Cheapest,
}

impl Pages {
    fn map(self, length: usize) -> std::io::Result<MmapMut> {
        let mut options = MmapOptions::new();
        match self {
            Self::Cheapest => options.len(length).map_anon().inspect(os::prefer_huge_pages),
            // Only Linux populates a mapping, which costs less than a fault for each page.
            Self::Present => options.len(length).populate().map_anon().map(|mut pages| {
                pages.iter_mut().step_by(Bytes::PAGE.as_usize()).for_each(|byte| *byte = 1);
                pages
            }),
        }
    }
}

impl HostArray {
    pub fn size(&self) -> Bytes {
        Bytes(self.pages.as_ref().map_or(0, |pages| pages.len() as u64))
    }

    /// `size` bytes. The memory is kept for the next call.
    pub fn reserve(&mut self, size: Bytes, alignment: Bytes, kind: Pages) -> Result<&mut [f32]> {
        let (size, (align, offset)) = (size.as_usize(), placement(alignment));
        let needed = size + offset + align;
        self.pages.take_if(|pages| pages.len() < needed);
        let pages = match &mut self.pages {
            Some(pages) => pages,
            empty => empty.insert(kind.map(needed).map_err(|_| Error::HostMemory(size))?),
        };
        let start = pages.as_ptr().align_offset(align) + offset;
        Ok(bytemuck::cast_slice_mut(&mut pages[start..start + size]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_have_the_alignment_asked_for_and_below_a_page_no_more() {
        let mut array = HostArray::default();
        for alignment in [4, 64, 2048, 4096, 1 << 21] {
            let block = HeapBlock::new(100, Bytes(alignment)).unwrap();
            let slice = array.reserve(Bytes(100), Bytes(alignment), Pages::Present).unwrap();
            for address in [block.address() as u64, slice.as_ptr() as u64] {
                assert_eq!(address % alignment, 0);
                assert!(alignment >= 4096 || address % (2 * alignment) != 0);
            }
        }
    }
}
