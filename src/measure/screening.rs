//! Launches a custom kernel where it can do little harm, before any of its samples.
//!
//! Each buffer is a plain one with guard bytes at both ends. The launch must leave the guards and its
//! inputs as they were, and its outputs must pass their checks.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::commands::Commands;
use super::session::Session;
use super::{Agreement, Result};
use crate::job::check::{self, CHECKED_POISON, Evidence, Mismatch, RECORDED_POISON, Recording};
use crate::job::inputs::{Filler, Inputs, Noise, Pattern};
use crate::job::{Resource, Variant};
use crate::model::buffer::Role;
use crate::model::units::Bytes;
use crate::model::visit::Status;
use crate::opencl::{self, Access, Allocation, Blocking, Buffer, Image, Queue};
use crate::overwrite::{self, Threads, Writer};

/// A vote needs the leader's outputs, and those of one dissenter at a time.
const RECORDINGS_KEPT: usize = 2;
/// A thread compares this many bytes of an input at a time.
const CHUNK: usize = 1 << 16;

#[derive(Default)]
pub struct Screener {
    /// The variants of a contest use these one after another.
    buffers: Vec<Buffer>,
    shapes: Vec<(Bytes, Option<Image>)>,
    /// The latest that was used comes last.
    recordings: VecDeque<(Variant, Arc<Recording>)>,
}

impl Screener {
    /// Frees the buffers, and each recording that is not of `variant`.
    pub fn keep_only(&mut self, variant: Option<&Variant>) {
        self.buffers.clear();
        self.recordings.retain(|(recorded, _)| Some(recorded) == variant);
    }

    /// Returns the outputs of `variant`, for others to be checked against.
    pub fn recording(
        &mut self,
        session: &Session,
        variant: &Variant,
        inputs: &Inputs,
    ) -> Result<Arc<Recording>> {
        let known = self.recordings.iter().position(|(recorded, _)| recorded == variant);
        let recording = match known.and_then(|index| self.recordings.remove(index)) {
            Some((_, recording)) => recording,
            None => {
                self.recordings
                    .retain(|(recorded, _)| recorded.part.has_same_inputs(&variant.part));
                if self.recordings.len() == RECORDINGS_KEPT {
                    self.recordings.pop_front();
                }
                Arc::new(self.record(session, variant, inputs)?)
            }
        };
        self.recordings.push_back((variant.clone(), recording.clone()));
        Ok(recording)
    }

    fn record(
        &mut self,
        session: &Session,
        variant: &Variant,
        inputs: &Inputs,
    ) -> Result<Recording> {
        let outputs = self.launch(session, variant, inputs, RECORDED_POISON, |_, left| {
            let all = variant.part.resources.iter().zip(left);
            let checked = all.filter(|(resource, _)| resource.check.is_some());
            Ok(checked.map(|(_, bytes)| bytes.to_vec()).collect())
        })?;
        Ok(Recording { name: variant.name.clone(), outputs })
    }

    pub fn warm_up(&mut self, session: &Session, variant: &Variant, inputs: &Inputs) -> Result<()> {
        self.launch(session, variant, inputs, CHECKED_POISON, |_, _| Ok(()))
    }

    pub fn screen(
        &mut self,
        session: &Session,
        variant: &Variant,
        inputs: &Inputs,
        recording: Option<&Recording>,
    ) -> Result<Agreement> {
        let evidence = Evidence { inputs, repeats: variant.passes, recording };
        self.launch(session, variant, inputs, CHECKED_POISON, |names, left| {
            let mut agreement = Agreement::Agrees;
            // An output that is wrong beyond doubt outweighs one that only differs, so all are checked.
            for (index, (name, found)) in names.iter().zip(left).enumerate() {
                match check::output(&variant.part, index, name, found, evidence) {
                    Err(Mismatch::Disagrees(text)) if agreement == Agreement::Agrees => {
                        agreement = Agreement::Differs(text);
                    }
                    Ok(()) | Err(Mismatch::Disagrees(_)) => {}
                    Err(beyond_doubt) => return Err(beyond_doubt.into()),
                }
            }
            Ok(agreement)
        })
    }

    /// Gives `inspect` the resources' names, and what the launch left in each.
    fn launch<T>(
        &mut self,
        session: &Session,
        variant: &Variant,
        inputs: &Inputs,
        poison: u8,
        inspect: impl FnOnce(&[String], &[&[u8]]) -> Result<T>,
    ) -> Result<T> {
        let queue = &session.queues[0];
        let mut commands = Commands::new(session, queue, &variant.part)?;
        let guarded = |(index, resource)| {
            Guarded::new(resource, index, inputs.of(index), variant.margin, poison)
        };
        let layouts = variant.part.resources.iter().enumerate().map(guarded).collect_vec();

        // After a failure the buffers may be in any state, so they are put back only at the end.
        let mut buffers = std::mem::take(&mut self.buffers);
        let shapes =
            layouts.iter().map(|layout| (layout.size(), layout.resource.image)).collect_vec();
        if buffers.is_empty() || self.shapes != shapes {
            buffers.clear();
            for layout in &layouts {
                buffers.push(layout.allocate(queue)?);
            }
            self.shapes = shapes;
        }
        for (buffer, layout) in buffers.iter_mut().zip(&layouts) {
            buffer.fill(Threads::All, &|offset, writer| layout.write(offset, writer))?;
        }
        for _ in 0..variant.passes {
            commands.enqueue(queue, |index| &buffers[index], drop)?;
        }
        queue.finish()?;

        let mut mapped = Vec::new();
        for buffer in &mut buffers {
            buffer.map(Access::Read, Blocking::Yes)?;
            mapped.push(buffer.mapped()?);
        }
        let mut left = Vec::new();
        for (bytes, layout, name) in izip!(&mapped, &layouts, &commands.resource_names) {
            left.push(layout.inspect(name, bytes).map_err(|why| Status::Wrong.because(why))?);
        }
        let inspected = inspect(&commands.resource_names, &left);
        for buffer in &mut buffers {
            buffer.unmap()?;
        }
        self.buffers = buffers;
        inspected
    }
}

/// What a buffer with guards holds before the launch.
struct Guarded<'a> {
    resource: &'a Resource,
    filler: &'a Filler,
    poison: u8,
    /// Both ends hold these bytes.
    guard: Vec<u8>,
}

impl<'a> Guarded<'a> {
    /// Guards are ordinary floats that differ among buffers and launches. A stray copy or sum then
    /// changes them, and an output that depends on them does not come out the same twice.
    fn new(
        resource: &'a Resource,
        index: usize,
        filler: &'a Filler,
        margin: Bytes,
        poison: u8,
    ) -> Self {
        let pattern =
            Pattern::new(Noise::Positive, u64::MAX - (index << 8 | usize::from(poison)) as u64);
        // An image has nothing before its start or past its end.
        let mut guard = vec![0; if resource.image.is_some() { 0 } else { margin.as_usize() }];
        overwrite::slice(&mut guard, |writer| pattern.write(0, writer));
        Self { resource, filler, poison, guard }
    }

    fn allocate(&self, queue: &Arc<Queue>) -> opencl::Result<Buffer> {
        let size = self.resource.size();
        match self.resource.image {
            None => Buffer::with_margins(queue, size, Bytes(self.guard.len() as u64)),
            image => Buffer::new(queue, &Allocation::plain(size).as_image(image)),
        }
    }

    fn size(&self) -> Bytes {
        Bytes(self.resource.size().0 + 2 * self.guard.len() as u64)
    }

    fn write(&self, offset: usize, writer: &mut Writer) {
        let margin = self.guard.len();
        let size = self.resource.size().as_usize();
        writer.write(&self.guard[offset.min(margin)..]);
        let skipped = offset.saturating_sub(margin).min(size);
        writer.write_section(size - skipped, |writer| match self.resource.role {
            Role::Output | Role::Scratch => writer.write_repeated(self.poison, size),
            Role::Input | Role::InOut => self.filler.write(skipped, writer),
        });
        writer.write(&self.guard[offset.saturating_sub(margin + size)..]);
    }

    /// Returns the bytes between the guards, unless the launch changed something that it must not.
    fn inspect<'b>(&self, name: &str, bytes: &'b [u8]) -> std::result::Result<&'b [u8], String> {
        let (before, rest) = bytes.split_at(self.guard.len());
        let (body, after) = rest.split_at(self.resource.size().as_usize());
        let width = self.resource.data_type.bytes() as usize;
        let length = body.len() / width;
        if let Some(at) = first_difference(after, &self.guard) {
            let element = length + at / width;
            return Err(format!(
                "the kernel writes past the end of {name}, to element {element} of {length}"
            ));
        }
        if let Some(at) = first_difference(before, &self.guard) {
            let distance = (before.len() - at).div_ceil(width);
            return Err(format!(
                "the kernel writes before the start of {name}, to element -{distance}"
            ));
        }
        if self.resource.role == Role::Input
            && let Some(at) = self.first_change(body)
        {
            return Err(format!(
                "the kernel changes element {} of {name}, which is an `input`; make it an `inout`, so that it is restored",
                at / width
            ));
        }
        Ok(body)
    }

    fn first_change(&self, body: &[u8]) -> Option<usize> {
        let in_chunk = |original: &mut Vec<u8>, (chunk, found): (usize, &[u8])| {
            let original = &mut original[..found.len()];
            overwrite::slice(original, |writer| self.filler.write(chunk * CHUNK, writer));
            Some(chunk * CHUNK + first_difference(found, original)?)
        };
        body.par_chunks(CHUNK).enumerate().map_init(|| vec![0; CHUNK], in_chunk).flatten().min()
    }
}

fn first_difference(a: &[u8], b: &[u8]) -> Option<usize> {
    if a == b {
        return None;
    }
    a.iter().zip(b).position(|(a, b)| a != b)
}
