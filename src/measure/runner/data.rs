//! The host's side of a sample: writing the inputs, and reading or checking the outputs.

use std::hint::black_box;
use std::sync::Arc;

use crate::job::Part;
use crate::job::check::{self, Evidence, Recording};
use crate::job::inputs::Inputs;
use crate::measure::Result;
use crate::overwrite::{self, Threads, Writer};

#[derive(Clone)]
pub struct Data {
    inputs: Arc<Inputs>,
    /// A timed fill has one thread, as most programs do.
    pub threads: Threads,
    check: Option<Expectation>,
}

#[derive(Clone)]
struct Expectation {
    repeats: u32,
    recording: Option<Arc<Recording>>,
}

impl Data {
    pub fn timed(inputs: Arc<Inputs>) -> Self {
        Self { inputs, threads: Threads::One, check: None }
    }

    pub fn checked(inputs: Arc<Inputs>, repeats: u32, recording: Option<Arc<Recording>>) -> Self {
        Self { inputs, threads: Threads::All, check: Some(Expectation { repeats, recording }) }
    }

    /// Without a formula a check's inputs may be those of an earlier launch, whose outputs must not pass.
    pub(super) fn poisons_outputs(&self, part: &Part) -> bool {
        self.check.is_some() && part.formula.is_none()
    }

    /// Returns what writes the part's resource with this index.
    pub(super) fn producer(&self, part: &Part, index: usize) -> impl Fn(usize, &mut Writer) + Sync {
        let start = part.resources[index].offset();
        move |offset, writer| self.inputs.of(index).write(start + offset, writer)
    }

    pub(super) fn consume<'a>(
        &self,
        part: &Part,
        index: usize,
        name: &str,
        pieces: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let is_whole = pieces.len() == 1;
        let Some(Expectation { repeats, recording }) = &self.check else {
            let interior = part.resources[index].interior();
            pieces.for_each(|piece| {
                read_every_byte(if is_whole { &piece[interior.clone()] } else { piece })
            });
            return Ok(());
        };
        let output = &overwrite::joined(pieces);
        let evidence =
            Evidence { inputs: &self.inputs, repeats: *repeats, recording: recording.as_deref() };
        Ok(check::output(part, index, name, output, evidence)?)
    }
}

fn read_every_byte(bytes: &[u8]) {
    // The sums are independent, so that the loads set the pace and not the additions.
    let mut sums = [0u8; 128];
    let mut add = |block: &[u8]| {
        for (sum, byte) in sums.iter_mut().zip(block) {
            *sum ^= byte;
        }
    };
    let (blocks, rest) = bytes.as_chunks::<128>();
    for block in blocks {
        add(block);
    }
    add(rest);
    black_box(sums);
}
