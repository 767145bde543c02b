//! What goes into an own kernel's buffers, and how what comes out is compared.

use rayon::prelude::*;

use super::Npy;
use super::element::{Scalar, with_type};
use super::expression::Number;
use crate::model::strategy::Role;
use crate::workload::{Pattern, Values};

/// What outputs hold before the verified launch, and before the launch that it is checked against.
/// They differ, so that an element that neither writes does not pass.
pub const POISONS: [u32; 2] = [0x5a5a_5a5a, 0xa5a5_a5a5];
/// Bytes made or compared at a time.
const CHUNK: usize = 1 << 16;

/// An own kernel's buffers in one cell.
#[derive(Clone, PartialEq)]
pub struct Shaped {
    pub(super) buffers: Vec<ShapedBuffer>,
    pub(super) tolerance: f64,
}

#[derive(Clone, PartialEq)]
pub(super) struct ShapedBuffer {
    pub role: Role,
    pub scalar: Scalar,
    pub scalars: u64,
    pub filling: Filling,
    pub expected: Option<Npy>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Filling {
    Default,
    Between([Number; 2]),
    Indices,
    File(Npy),
}

/// The buffers as the launch to check against left them.
#[derive(Default)]
pub struct Launched {
    pub name: String,
    pub buffers: Vec<Vec<f32>>,
}

/// What a buffer is filled from.
pub enum Input {
    Pattern(Box<Pattern>),
    Bytes(Vec<u8>),
}

impl Input {
    /// Writes the elements from index `first` on. The last may be filled only in part.
    pub fn fill(&self, first: usize, memory: &mut [f32]) {
        match self {
            Self::Pattern(pattern) => pattern.fill(first, memory),
            Self::Bytes(bytes) => {
                let (from, to) =
                    (&bytes[first * size_of::<f32>()..], bytemuck::cast_slice_mut(memory));
                let length = from.len().min(to.len());
                to[..length].copy_from_slice(&from[..length]);
            }
        }
    }
}

impl ShapedBuffer {
    pub fn bytes(&self) -> u64 {
        self.scalars * self.scalar.bytes() as u64
    }

    /// Made whole and not from a short table, since values may steer a kernel's accesses.
    fn input(&self, seed: u64) -> Result<Input, String> {
        let between = |[low, high]: [Number; 2]| match (low, high) {
            (Number::Whole(low), Number::Whole(high)) if !self.scalar.is_float() => self
                .generate(seed, |_, random| {
                    Number::Whole(low + i128::from(random.u64(..=(high - low) as u64)))
                }),
            _ => self.generate(seed, |_, random| {
                Number::Real(low.as_f64() + (high.as_f64() - low.as_f64()) * random.f64())
            }),
        };
        Ok(Input::Bytes(match (&self.filling, self.scalar) {
            _ if !self.role.is_uploaded() => Vec::new(),
            (Filling::Default, Scalar::Float) => {
                return Ok(Input::Pattern(Pattern::new(Values::Positive, seed).into()));
            }
            (Filling::Default, Scalar::Double) => {
                between([Number::Real(1.0 / 128.0), Number::Real(2.0)])
            }
            (Filling::Default, _) => between([0, 127].map(Number::Whole)),
            (Filling::Between(range), _) => between(*range),
            (Filling::Indices, _) => self.generate(seed, |index, _| Number::Whole(index as i128)),
            (Filling::File(file), _) => file.load(self.scalar)?[..self.bytes() as usize].into(),
        }))
    }

    fn generate(
        &self,
        seed: u64,
        value: impl Fn(usize, &mut fastrand::Rng) -> Number + Sync,
    ) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes() as usize];
        bytes.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, bytes)| {
            let random = &mut fastrand::Rng::with_seed(seed << 40 | chunk as u64).fork();
            with_type!(self.scalar, T => for (index, to) in (chunk * CHUNK / size_of::<T>()..).zip(bytes.as_chunks_mut().0) {
                *to = match value(index, random) {
                    Number::Whole(whole) => whole as T,
                    Number::Real(real) => real as T,
                }.to_ne_bytes();
            });
        });
        bytes
    }
}

impl Shaped {
    /// The same in every run. Those of the verified sample differ, so that stale ones do not pass.
    pub fn inputs(&self, is_verified: bool) -> Result<Vec<Input>, String> {
        (0..)
            .zip(&self.buffers)
            .map(|(index, buffer)| buffer.input(2 * index + u64::from(is_verified)))
            .collect()
    }

    pub fn compare(&self, index: usize, found: &[f32], launched: &Launched) -> Result<(), String> {
        let buffer = &self.buffers[index];
        let (scalar, width, length) =
            (buffer.scalar, buffer.scalar.bytes(), buffer.bytes() as usize);
        let from_file = buffer.expected.as_ref().map(|file| file.load(scalar)).transpose()?;
        let source = buffer.expected.as_ref().map_or(&launched.name, |file| &file.name);
        let found: &[u8] = &bytemuck::cast_slice(found)[..length];
        let due: &[u8] = &from_file
            .as_deref()
            .unwrap_or_else(|| bytemuck::cast_slice(&launched.buffers[index]))[..length];
        if found == due {
            return Ok(());
        }
        // An element near zero may be a difference of large ones, so the typical size counts too.
        let sizes = due.par_chunks(width).map(|due| scalar.decode(due).as_f64().abs());
        let typical = sizes.filter(|size| size.is_finite()).sum::<f64>() / buffer.scalars as f64;
        let is_right =
            |(found, due): (&[u8], &[u8])| match (scalar.decode(found), scalar.decode(due)) {
                (Number::Real(found), Number::Real(due)) if due.is_finite() => {
                    (found - due).abs() <= self.tolerance * (due.abs() + typical)
                }
                (Number::Real(found), Number::Real(due)) if due.is_nan() => found.is_nan(),
                (found, due) => found == due,
            };
        let Some(at) = found
            .par_chunks(width)
            .zip(due.par_chunks(width))
            .position_first(|pair| !is_right(pair))
        else {
            return Ok(());
        };
        let [found, due] = [found, due].map(|bytes| &bytes[at * width..][..width]);
        let place = format!("element {at} of buffer {}", index + 1);
        Err(
            match buffer.role == Role::Output && found.iter().all(|&byte| byte == POISONS[0] as u8)
            {
                true => format!(
                    "{place} is never written; check the order of `args`, and note that a buffer that the kernel writes only in part is an `inout`"
                ),
                false => format!(
                    "{place} is {}, and {} in {source}",
                    scalar.decode(found),
                    scalar.decode(due)
                ),
            },
        )
    }
}
