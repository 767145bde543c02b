//! Maps a buffer, and lends out its bytes only while the device leaves them alone.

use std::borrow::Cow;
use std::ptr::{NonNull, null};
use std::slice;
use std::sync::atomic::Ordering;

use opencl3::error_codes::{CL_MAP_FAILURE, CL_SUCCESS};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};

use super::image::ORIGIN;
use super::{Blocking, Buffer, During, Error, Event, Result, require};
use crate::model::buffer::Memory;
use crate::overwrite::{self, Producer, Threads};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    /// The old contents are not wanted, so the driver need not fetch them.
    Overwrite,
    ReadWrite,
}

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    /// On Mali the address can differ from map to map.
    pub address: NonNull<u8>,
    access: Access,
    /// An image's rows and slices start this many bytes apart.
    pitches: [usize; 2],
}

impl Buffer {
    /// Memory that needs no command to be mapped gives no event.
    pub fn map(&mut self, access: Access, blocking: Blocking) -> Result<Option<Event>> {
        require(self.mapping.is_none(), "it is mapped already")?;
        let flags = match access {
            Access::Read => CL_MAP_READ,
            Access::Overwrite if self.queue.context.lacks_opencl_1_2 => CL_MAP_WRITE,
            Access::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
            Access::ReadWrite => CL_MAP_READ | CL_MAP_WRITE,
        };
        let blocks = blocking.as_cl_bool();
        let mut address = self.handle;
        let mut pitches = [0; 2];
        let event = match self.memory {
            _ if let Some(image) = self.image => {
                Some(self.queue.enqueue("clEnqueueMapImage", |library, queue, event| {
                    let mut code = CL_SUCCESS;
                    let [row_pitch, slice_pitch] = &mut pitches;
                    address = library.clEnqueueMapImage(
                        queue,
                        self.handle,
                        blocks,
                        flags,
                        ORIGIN.as_ptr(),
                        image.region().as_ptr(),
                        row_pitch,
                        slice_pitch,
                        0,
                        null(),
                        event,
                        &mut code,
                    )?;
                    Some(code)
                })?)
            }
            Memory::Buffer => {
                Some(self.queue.enqueue("clEnqueueMapBuffer", |library, queue, event| {
                    let mut code = CL_SUCCESS;
                    address = library.clEnqueueMapBuffer(
                        queue,
                        self.handle,
                        blocks,
                        flags,
                        0,
                        self.size,
                        0,
                        null(),
                        event,
                        &mut code,
                    )?;
                    Some(code)
                })?)
            }
            Memory::SvmCoarse => {
                Some(self.queue.enqueue("clEnqueueSVMMap", |library, queue, event| {
                    library.clEnqueueSVMMap(
                        queue,
                        blocks,
                        flags,
                        address,
                        self.size,
                        0,
                        null(),
                        event,
                    )
                })?)
            }
            Memory::SvmFine | Memory::UsmHost | Memory::UsmShared => None,
            Memory::UsmDevice => return Err(Error::Misuse("the host cannot reach device memory")),
        };
        if let Some(event) = &event {
            self.note_command(event);
            if blocking == Blocking::Yes {
                self.queue.note_completion(event);
            }
        }
        let address =
            NonNull::new(address.cast()).ok_or(CL_MAP_FAILURE).during("clEnqueueMapBuffer")?;
        self.mapping = Some(Mapping { address, access, pitches });
        if access == Access::Overwrite {
            self.is_written.store(false, Ordering::SeqCst);
        }
        Ok(event)
    }

    /// Returns the mapped bytes in one piece, for which a padded image is copied.
    pub fn mapped(&mut self) -> Result<Cow<'_, [u8]>> {
        Ok(overwrite::joined(self.mapped_pieces()?))
    }

    /// Returns the mapped bytes, once every command on the buffer is complete. Only an image whose
    /// rows are padded has more than one piece.
    pub fn mapped_pieces(&mut self) -> Result<impl ExactSizeIterator<Item = &[u8]>> {
        let mapping = self.settled_mapping()?;
        require(self.is_written.load(Ordering::SeqCst), "nothing has written it")?;
        // SAFETY: the driver mapped written bytes there. No command is under way, and none can be
        // enqueued before an unmap, which needs the same `&mut self`.
        let piece = |(start, length)| unsafe { slice::from_raw_parts(start as *const u8, length) };
        Ok(self.pieces(mapping).map(piece))
    }

    /// Returns the address and length of each stretch that has no gap.
    fn pieces(&self, mapping: Mapping) -> impl ExactSizeIterator<Item = (*mut u8, usize)> + use<> {
        let [_, height, depth] = self.image.map_or([1; 3], |image| *image.region());
        let row = self.size / (height * depth);
        let [row_pitch, slice_pitch] = mapping.pitches;
        let has_gaps =
            (height > 1 && row_pitch != row) || (depth > 1 && slice_pitch != row * height);
        let count = if has_gaps { height * depth } else { 1 };
        let length = self.size / count;
        (0..count).map(move |index| {
            let offset = index / height * slice_pitch + index % height * row_pitch;
            (mapping.address.as_ptr().wrapping_add(offset), length)
        })
    }

    /// Writes all the mapped bytes.
    pub fn overwrite(&mut self, threads: Threads, produce: Producer) -> Result<()> {
        let mapping = self.settled_mapping()?;
        require(mapping.access != Access::Read, "it is mapped only for reading")?;
        for (index, (start, length)) in self.pieces(mapping).enumerate() {
            // SAFETY: as in `mapped_pieces`, but these bytes need not have been written.
            let memory = unsafe { slice::from_raw_parts_mut(start.cast(), length) };
            overwrite::uninitialised(memory, threads, &|offset, writer| {
                produce(index * length + offset, writer)
            });
        }
        self.is_written.store(true, Ordering::SeqCst);
        Ok(())
    }

    /// Maps the buffer, writes all of it, and unmaps it.
    pub fn fill(&mut self, threads: Threads, produce: Producer) -> Result<()> {
        self.map(Access::Overwrite, Blocking::Yes)?;
        self.overwrite(threads, produce)?;
        self.unmap()?;
        self.queue.finish()
    }

    pub(super) fn settled_mapping(&self) -> Result<Mapping> {
        let mapping = self.mapping.ok_or(Error::Misuse("it is not mapped"))?;
        self.wait_for_commands()?;
        Ok(mapping)
    }

    /// Enqueues the unmapping, without waiting for it. After a failure the buffer is still mapped.
    pub fn unmap(&mut self) -> Result<Option<Event>> {
        let mapping = self.mapping.ok_or(Error::Misuse("it is not mapped"))?;
        let address = mapping.address.as_ptr().cast();
        let event = match self.memory {
            Memory::Buffer => {
                Some(self.queue.enqueue("clEnqueueUnmapMemObject", |library, queue, event| {
                    library.clEnqueueUnmapMemObject(queue, self.handle, address, 0, null(), event)
                })?)
            }
            Memory::SvmCoarse => {
                Some(self.queue.enqueue("clEnqueueSVMUnmap", |library, queue, event| {
                    library.clEnqueueSVMUnmap(queue, address, 0, null(), event)
                })?)
            }
            _ => None,
        };
        if let Some(event) = &event {
            self.note_command(event);
        }
        self.mapping = None;
        Ok(event)
    }
}
