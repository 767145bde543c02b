//! The axes of a sweep. Each is one row of the table below.
//!
//! A row makes a field of [`Series`], a variant of [`Axis`] and a variant of [`Setting`]. The
//! compiler then names the other places that must know of a new axis: how a config spells it, where
//! it applies, what it does to a job, and how advice words it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::units::Bytes;
use super::values::{
    Cache, Enqueue, HostAllocator, HostArrays, Layout, Params, Scope, Storage, Wait, Width,
    WorkGroup,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AxisKind {
    /// The axis defines what is measured, so cells that differ in it are never ranked.
    Problem,
    /// Devices are ranked against each other, each with its fastest choice.
    Device,
    /// A programmer picks the value on one device, so the values are ranked.
    Choice,
}

macro_rules! axes {
    ($($(#[$doc:meta])* $kind:ident $axis:ident, $field:ident: $type:ty = $default:expr;)*) => {
        /// The cells that differ only in size. An axis that does not apply keeps its default.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Series {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Coordinate::is_blank")]
                pub $field: $type,
            )*
        }

        /// Every axis but size. Its name is its column in `results.csv`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray)]
        #[strum(serialize_all = "snake_case")]
        pub enum Axis {
            $($axis,)*
        }

        /// One value of one axis.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Setting {
            $($axis($type),)*
        }

        impl Default for Series {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Axis {
            pub fn kind(self) -> AxisKind {
                match self {
                    $(Self::$axis => AxisKind::$kind,)*
                }
            }

            pub fn default_setting(self) -> Setting {
                match self {
                    $(Self::$axis => Setting::$axis($default),)*
                }
            }
        }

        impl Series {
            pub fn get(&self, axis: Axis) -> Setting {
                match axis {
                    $(Axis::$axis => Setting::$axis(self.$field.clone()),)*
                }
            }

            pub fn set(&mut self, setting: Setting) {
                match setting {
                    $(Setting::$axis(value) => self.$field = value,)*
                }
            }

            pub fn agrees_on(&self, axis: Axis, other: &Self) -> bool {
                match axis {
                    $(Axis::$axis => self.$field == other.$field,)*
                }
            }

            /// Whether the series has a value on the axis.
            pub fn has(&self, axis: Axis) -> bool {
                match axis {
                    $(Axis::$axis => !self.$field.is_blank(),)*
                }
            }

            /// The value as tables spell it, which is empty where there is none.
            pub fn coordinate(&self, axis: Axis) -> String {
                match axis {
                    $(Axis::$axis => self.$field.spelling(),)*
                }
            }
        }
    };
}

// Whether an axis applies may depend on the rows above it. Labels name the axes in this order too.
axes! {
    Problem Sweep, sweep: String = String::new();
    /// This is the [`label`](super::device::Device::label) of one of the run's devices.
    Device Device, device: String = String::new();
    Problem Kernel, kernel: String = String::new();
    Problem Scope, scope: Scope = Scope::Full;
    Problem Cache, cache: Option<Cache> = None;
    Problem HostArrays, host_arrays: Option<HostArrays> = None;
    /// Whether data that the kernel changes is restored before each sample.
    Problem Restore, restore: Option<bool> = None;
    Problem HostAllocator, host_allocator: HostAllocator = HostAllocator::Settled;
    Problem Passes, passes: u32 = 1;
    Problem Params, params: Params = Params::new();
    /// The number of worker threads in a pipeline, or 0 where there is no pipeline.
    Problem Stages, stages: u32 = 0;
    /// Kernels that solve one problem have its name as their `kernel`, and their own here.
    Choice Solves, solver: Option<String> = None;
    /// This is the strategy's name. The `host` device has none.
    Choice Buffer, buffer: Option<String> = None;
    /// These params of a custom kernel do not change its result.
    Choice Tuning, tuning: Params = Params::new();
    /// A custom kernel is built with these further options.
    Choice Options, options: Option<String> = None;
    Choice Storage, storage: Storage = Storage::Buffer;
    Choice WorkGroup, work_group: WorkGroup = WorkGroup::Auto;
    Choice Width, width: Width = Width::Auto;
    Choice AccessFlags, access_flags: bool = false;
    Choice Alignment, alignment: Option<Bytes> = None;
    Choice Layout, layout: Layout = Layout::Interleaved;
    /// This is each device's percentage of a split job.
    Choice Shares, shares: Vec<u32> = Vec::new();
    Choice Queues, queues: u32 = 1;
    /// This is the number of parts on each device.
    Choice Parts, parts: u32 = 1;
    Choice Enqueue, enqueue: Option<Enqueue> = None;
    /// Whether each write, read and map blocks, or one `clFinish` ends their phase.
    Choice Blocking, blocking: Option<bool> = None;
    Choice Wait, wait: Wait = Wait::Finish;
}

impl Axis {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub fn problem() -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|axis| axis.kind() == AxisKind::Problem)
    }

    pub fn choices() -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|axis| axis.kind() == AxisKind::Choice)
    }
}

/// A type that an axis can have.
trait Coordinate {
    fn spelling(&self) -> String;

    /// Whether this stands for no value at all.
    fn is_blank(&self) -> bool {
        false
    }
}

macro_rules! spelled_as_displayed {
    ($($type:ty),*) => {$(
        impl Coordinate for $type {
            fn spelling(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

spelled_as_displayed!(String, bool, u32, Scope, Cache, HostArrays, HostAllocator);
spelled_as_displayed!(WorkGroup, Width, Layout, Enqueue, Storage, Wait);

impl Coordinate for Bytes {
    fn spelling(&self) -> String {
        self.0.to_string()
    }
}

impl<T: Coordinate> Coordinate for Option<T> {
    fn spelling(&self) -> String {
        self.as_ref().map(T::spelling).unwrap_or_default()
    }

    fn is_blank(&self) -> bool {
        self.is_none()
    }
}

impl Coordinate for Params {
    fn spelling(&self) -> String {
        self.iter().map(|(name, value)| format!("{name}={value}")).join(" ")
    }

    fn is_blank(&self) -> bool {
        self.is_empty()
    }
}

impl Coordinate for Vec<u32> {
    fn spelling(&self) -> String {
        self.iter().join(":")
    }

    fn is_blank(&self) -> bool {
        self.is_empty()
    }
}
