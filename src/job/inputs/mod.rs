//! What goes into a job's buffers.

pub mod chain;
mod npy;
mod pattern;

use std::f64::consts::TAU;

use itertools::{Itertools, izip};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::chain::Chain;
pub use self::npy::Npy;
pub use self::pattern::{Noise, Pattern};
use super::check::Expected;
use super::element::{Primitive, with_type};
use super::{Number, Part, Resource, Scalar};
use crate::overwrite::{self, Writer};

/// A thread generates this many bytes at a time.
const CHUNK: usize = 1 << 16;
/// The seeds of a struct's fields lie further apart than those of any two resources.
const FIELD_SEED_STEP: u64 = 1 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    /// Random floats, which cost no more to write than a constant does.
    Noise(Noise),
    /// These are random floats for a sum of this many terms. Those of a check sum exactly in any
    /// order.
    Terms {
        count: u64,
    },
    /// These are random values from the first to the second, both included.
    Between([Number; 2]),
    Indices,
    File(Npy),
    /// The complex roots of unity, as an FFT needs them.
    Roots,
    Chain,
    /// Each field of a struct has contents of its own.
    Fields(Vec<Contents>),
}

/// Timed samples and checks get different inputs, so that no stale result passes a check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draw {
    /// These are the same in every run.
    Timed,
    Checked {
        seed: u64,
    },
}

/// The bytes of one buffer of the uncut job.
pub enum Filler {
    Pattern(Box<Pattern>),
    Chain(Chain),
    Bytes(Vec<u8>),
}

/// One draw of a part's data. It serves the job's other parts too.
pub struct Inputs {
    fillers: Vec<Filler>,
    /// A check has the contents of each resource's `expected` file here.
    expected_files: Vec<Option<Vec<u8>>>,
}

impl Inputs {
    /// Fails if a file cannot be read as it was when the run began.
    pub fn new(part: &Part, draw: Draw) -> Result<Self, String> {
        // Rivals' inputs get the same data in the same order, whatever other buffers lie between.
        let mut inputs = 0;
        let filler = |resource: &Resource| {
            let filler = Filler::new(resource, draw, inputs);
            inputs += u64::from(resource.contents.is_some());
            filler
        };
        let expected_file =
            |resource: &Resource| match resource.check.as_ref().map(|check| &check.expected) {
                Some(Expected::File(file)) if draw != Draw::Timed => {
                    file.load(resource.scalar()).map(Some)
                }
                _ => Ok(None),
            };
        Ok(Self {
            fillers: part.resources.iter().map(filler).try_collect()?,
            expected_files: part.resources.iter().map(expected_file).try_collect()?,
        })
    }

    pub fn of(&self, resource: usize) -> &Filler {
        &self.fillers[resource]
    }

    pub(super) fn expected_file(&self, resource: usize) -> Option<&[u8]> {
        self.expected_files[resource].as_deref()
    }
}

impl Contents {
    /// How many draws a check needs before a wrong output is very unlikely to pass.
    pub fn checks_needed(&self) -> u32 {
        match self {
            Self::Terms { count } => pattern::checks_of_sum(*count),
            _ => 1,
        }
    }
}

impl Filler {
    /// Resources of one job get different data, by their `index`.
    pub fn new(resource: &Resource, draw: Draw, index: u64) -> Result<Self, String> {
        let seed = match draw {
            Draw::Timed => 2 * index,
            Draw::Checked { seed } => seed.wrapping_mul(1 << 12).wrapping_add(2 * index + 1),
        };
        let size = resource.size().as_usize();
        match &resource.contents {
            None => Ok(Self::Bytes(Vec::new())),
            Some(Contents::Fields(contents)) => Self::of_fields(resource, contents, draw, seed),
            Some(contents) => Self::of_scalars(contents, resource.scalar(), size, draw, seed),
        }
    }

    fn of_fields(
        resource: &Resource,
        contents: &[Contents],
        draw: Draw,
        seed: u64,
    ) -> Result<Self, String> {
        let data_type = &resource.data_type;
        let mut bytes = vec![0; resource.size().as_usize()];
        for (number, field, contents) in izip!(0.., data_type.fields().iter(), contents) {
            let mut column = vec![0; (resource.window.end * field.element.bytes()) as usize];
            let seed = seed + FIELD_SEED_STEP * number;
            let filler =
                Self::of_scalars(contents, field.element.scalar, column.len(), draw, seed)?;
            overwrite::slice(&mut column, |writer| filler.write(0, writer));
            data_type.scatter(field, &column, &mut bytes);
        }
        Ok(Self::Bytes(bytes))
    }

    fn of_scalars(
        contents: &Contents,
        scalar: Scalar,
        size: usize,
        draw: Draw,
        seed: u64,
    ) -> Result<Self, String> {
        let pattern = |noise| Ok(Self::Pattern(Box::new(Pattern::new(noise, seed))));
        let bytes = match contents {
            Contents::Noise(noise) => return pattern(*noise),
            Contents::Terms { .. } if draw == Draw::Timed => return pattern(Noise::Signed),
            Contents::Terms { count } => return pattern(Noise::Summable { count: *count }),
            Contents::Chain => return Ok(Self::Chain(Chain::new(size, seed))),
            Contents::Between(range) => {
                generate(scalar, size, seed, |_, random| between(*range, scalar, random))
            }
            Contents::Indices => {
                generate(scalar, size, seed, |index, _| Number::Whole(index as i128))
            }
            Contents::Roots => {
                let count = size / scalar.bytes() / 2;
                generate(scalar, size, seed, |index, _| root_of_unity(index, count))
            }
            Contents::File(file) => {
                let mut bytes = file.load(scalar)?;
                bytes.truncate(size);
                bytes
            }
            Contents::Fields(_) => return Err("a field has no fields".into()),
        };
        Ok(Self::Bytes(bytes))
    }

    /// Writes the bytes from `offset` on, which must be a multiple of 4.
    pub fn write(&self, offset: usize, writer: &mut Writer) {
        match self {
            Self::Pattern(pattern) => pattern.write(offset / size_of::<f32>(), writer),
            Self::Chain(chain) => chain.write(offset, writer),
            Self::Bytes(bytes) => writer.write(&bytes[offset..]),
        }
    }

    /// Reads the scalars from index `first` on.
    pub fn read<T: bytemuck::Pod>(&self, first: usize, scalars: &mut [T]) {
        let offset = first * size_of::<T>();
        overwrite::slice(bytemuck::cast_slice_mut(scalars), |writer| self.write(offset, writer));
    }

    pub fn floats(&self, first: usize, count: usize) -> Vec<f32> {
        let mut floats = vec![0.0; count];
        self.read(first, &mut floats);
        floats
    }
}

fn between(range: [Number; 2], scalar: Scalar, random: &mut fastrand::Rng) -> Number {
    match range {
        [Number::Whole(low), Number::Whole(high)] if !scalar.is_float() => {
            Number::Whole(low + i128::from(random.u64(..=(high - low) as u64)))
        }
        [low, high] => Number::Real(low.as_f64() + (high.as_f64() - low.as_f64()) * random.f64()),
    }
}

/// Even indices are real parts, and odd ones imaginary parts.
fn root_of_unity(index: usize, count: usize) -> Number {
    let angle = -TAU * (index / 2) as f64 / count as f64;
    Number::Real(if index.is_multiple_of(2) { angle.cos() } else { angle.sin() })
}

/// These values are made whole and not from a short table, since they may steer a kernel's accesses.
fn generate(
    scalar: Scalar,
    size: usize,
    seed: u64,
    value: impl Fn(usize, &mut fastrand::Rng) -> Number + Sync,
) -> Vec<u8> {
    let mut bytes = vec![0; size];
    bytes.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, bytes)| {
        let mut random = fastrand::Rng::with_seed(seed << 40 | chunk as u64).fork();
        let first = chunk * CHUNK / scalar.bytes();
        with_type!(scalar, T => {
            for (index, slot) in (first..).zip(bytes.as_chunks_mut().0) {
                *slot = T::from_number(value(index, &mut random)).to_ne_bytes();
            }
        });
    });
    bytes
}
