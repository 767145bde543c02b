//! A sample's inputs, and what becomes of its outputs.

use std::sync::Arc;

use rayon::prelude::*;

use super::Result;
use crate::model::visit::Status;
use crate::workload::own::{Input, Launched, POISONS};
use crate::workload::{self, Argument, Check, Job, Pattern, Values};

/// Elements in a huge page.
const FILLED_AT_ONCE: usize = 1 << 19;

#[derive(Clone, Default)]
pub struct Data {
    /// For each buffer of the uncut job: of a built-in kernel, and of an own one.
    patterns: Vec<Pattern>,
    own_inputs: Arc<[Input]>,
    is_verified: bool,
    /// Where no clock runs.
    pub fills_on_all_threads: bool,
    /// What outputs are overwritten with before the launch, since an own kernel's inputs may never change.
    pub poison: Option<u32>,
    pub launched: Arc<Launched>,
}

impl Data {
    /// New each time, so that nothing left in memory from an earlier sample can pass a check.
    pub fn random(job: &Job, values: Values, is_verified: bool) -> Self {
        let patterns =
            job.buffers.iter().map(|_| Pattern::new(values, fastrand::u64(..))).collect();
        Self { patterns, is_verified, fills_on_all_threads: is_verified, ..Self::default() }
    }

    pub fn own(own_inputs: Arc<[Input]>, is_verified: bool) -> Self {
        let poison = is_verified.then_some(POISONS[0]);
        Self {
            own_inputs,
            poison,
            is_verified,
            fills_on_all_threads: is_verified,
            ..Self::default()
        }
    }

    pub(super) fn fill(&self, job: &Job, buffer: usize, memory: &mut [f32]) {
        let fill = |first: usize, memory: &mut [f32]| match job.check {
            Check::OnHost(_) => {
                self.patterns[buffer].fill(job.buffers[buffer].first + first, memory)
            }
            Check::Own(_) => self.own_inputs[buffer].fill(first, memory),
        };
        match self.fills_on_all_threads {
            true => memory
                .par_chunks_mut(FILLED_AT_ONCE)
                .enumerate()
                .for_each(|(index, stretch)| fill(index * FILLED_AT_ONCE, stretch)),
            false => fill(0, memory),
        }
    }

    pub(super) fn consume(&self, job: &Job, buffer: usize, memory: &[f32]) -> Result<()> {
        let Argument { first, own, .. } = &job.buffers[buffer];
        let memory = &memory[own.clone()];
        if !self.is_verified {
            workload::consume(memory);
            return Ok(());
        }
        let verdict = match &job.check {
            Check::OnHost(reference) => reference.verify(&self.patterns, first + own.start, memory),
            Check::Own(shaped) => shaped.compare(buffer, memory, &self.launched),
        };
        verdict.map_err(|mismatch| Status::Wrong.because(mismatch))
    }
}
