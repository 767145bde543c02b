//! What one part of a job asks of a device, whatever the strategy.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::check::{Check, Expected};
use super::formula::Formula;
use super::inputs::Contents;
use super::{DataType, Element, ProgramSource, Scalar};
use crate::model::buffer::Role;
use crate::model::units::Bytes;
use crate::opencl::{Image, SamplerSettings};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The strategy allocates and moves these.
    pub resources: Vec<Resource>,
    /// These plain buffers are made once, outside the samples, as a library's plan is.
    pub fixtures: Vec<Resource>,
    /// These make one pass, in order.
    pub commands: Vec<Command>,
    /// The same computation on the host, where there is one.
    pub formula: Option<Formula>,
    /// Whether the values in its buffers may steer what the kernel does, and so its time.
    pub depends_on_data: bool,
}

/// A buffer's worth of data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub name: String,
    pub role: Role,
    pub data_type: DataType,
    /// An image has its pixels in reading order, with no gaps.
    pub image: Option<Image>,
    /// It holds these elements of the uncut job's buffer.
    pub window: Range<u64>,
    /// This many elements at its start and at its end belong to neighbouring parts.
    pub halo: [u64; 2],
    /// An output has no contents.
    pub contents: Option<Contents>,
    /// Whether its contents must be put back before each sample, since the kernel changes them.
    pub is_restored: bool,
    pub check: Option<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Launch(Launch),
    /// The kernel of an earlier launch is called again. Launches are numbered from 0.
    Relaunch {
        launch: usize,
        call: Call,
    },
    /// The driver copies one resource to another.
    DriverCopy {
        from: usize,
        to: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: ProgramSource,
    pub entry: String,
    pub call: Call,
    /// A config gave the operands at this file and line. They are then held against the signature.
    pub declared_at: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub operands: Vec<Operand>,
    pub global: Vec<u64>,
    /// The driver chooses the work group where there is none.
    pub local: Option<Vec<u64>>,
    pub offset: Option<Vec<u64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    Resource(usize),
    SubBuffer {
        resource: usize,
        bytes: Range<u64>,
    },
    Fixture(usize),
    Null,
    Sampler(SamplerSettings),
    Value {
        data_type: DataType,
        bytes: Vec<u8>,
    },
    Local {
        data_type: DataType,
        size: Bytes,
    },
    /// A `uint` that calibration may change.
    Steps(u32),
}

impl Call {
    /// Returns the items in a work group, or 1 where the driver chooses.
    pub fn group_items(&self) -> u64 {
        self.local.iter().flatten().copied().fold(1, u64::saturating_mul)
    }
}

impl Operand {
    pub fn value(element: Element, value: impl bytemuck::Pod) -> Self {
        Self::Value { data_type: element.into(), bytes: bytemuck::bytes_of(&value).into() }
    }
}

impl Resource {
    /// The resource starts with no contents and no check.
    pub fn new(
        name: impl Into<String>,
        role: Role,
        data_type: impl Into<DataType>,
        window: Range<u64>,
    ) -> Self {
        Self {
            name: name.into(),
            role,
            data_type: data_type.into(),
            image: None,
            window,
            halo: [0, 0],
            contents: None,
            is_restored: false,
            check: None,
        }
    }

    pub fn size(&self) -> Bytes {
        Bytes((self.window.end - self.window.start) * self.data_type.bytes())
    }

    /// Returns the type of its first scalar, and so of all of them unless it holds structs.
    pub fn scalar(&self) -> Scalar {
        self.data_type.fields()[0].element.scalar
    }

    /// Returns where its first byte lies in the uncut job's buffer.
    pub fn offset(&self) -> usize {
        (self.window.start * self.data_type.bytes()) as usize
    }

    /// Returns the range of its bytes that are not halo.
    pub fn interior(&self) -> Range<usize> {
        let [before, after] =
            self.halo.map(|elements| (elements * self.data_type.bytes()) as usize);
        before..self.size().as_usize() - after
    }

    pub fn is_checked_against_launch(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.expected == Expected::Launch)
    }

    /// Whether one seed fills the two with the same bytes.
    pub fn has_same_contents(&self, other: &Self) -> bool {
        let has_same_shape = self.data_type == other.data_type && self.window == other.window;
        self.contents == other.contents && (self.contents.is_none() || has_same_shape)
    }
}

impl Part {
    pub fn launches(&self) -> impl Iterator<Item = &Launch> + Clone {
        self.commands.iter().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch),
            Command::Relaunch { .. } | Command::DriverCopy { .. } => None,
        })
    }

    pub fn launches_mut(&mut self) -> impl Iterator<Item = &mut Launch> {
        self.commands.iter_mut().filter_map(|command| match command {
            Command::Launch(launch) => Some(launch),
            Command::Relaunch { .. } | Command::DriverCopy { .. } => None,
        })
    }

    /// Returns every call of a kernel in order, each with the number of its launch.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &Call)> {
        let mut launches = 0..;
        self.commands.iter().filter_map(move |command| match command {
            Command::Launch(launch) => Some((launches.next()?, &launch.call)),
            Command::Relaunch { launch, call } => Some((*launch, call)),
            Command::DriverCopy { .. } => None,
        })
    }

    /// Returns the resources that have a check. Rivals' outputs correspond in this order.
    pub fn checked_outputs(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.check.is_some())
    }

    pub fn buffer_bytes(&self) -> Bytes {
        self.resources.iter().map(Resource::size).sum()
    }

    pub fn fixture_bytes(&self) -> Bytes {
        self.fixtures.iter().map(Resource::size).sum()
    }

    pub fn has_images(&self) -> bool {
        self.resources.iter().any(|resource| resource.image.is_some())
    }

    pub fn is_restored(&self) -> bool {
        self.resources.iter().any(|resource| resource.is_restored)
    }

    pub fn restored_bytes(&self) -> Bytes {
        self.resources.iter().filter(|resource| resource.is_restored).map(Resource::size).sum()
    }

    pub fn has_same_inputs(&self, other: &Self) -> bool {
        self.resources.len() == other.resources.len()
            && self.resources.iter().zip(&other.resources).all(|(a, b)| a.has_same_contents(b))
    }

    pub(super) fn set_steps(&mut self, steps: u32) {
        for launch in self.launches_mut() {
            for operand in &mut launch.call.operands {
                if let Operand::Steps(old) = operand {
                    *old = steps;
                }
            }
        }
        if let Some(Formula::Affine(affine)) = &mut self.formula {
            affine.steps = steps;
        }
    }
}
