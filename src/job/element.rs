//! OpenCL C's scalar and vector types.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// Beyond this a double skips whole numbers.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// A value that may become any scalar.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn from_f64(real: f64) -> Self {
        if real.fract() == 0.0 && real.abs() <= LARGEST_EXACT {
            Self::Whole(real as i128)
        } else {
            Self::Real(real)
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

/// Evaluates `$body` with `$T` as the Rust type of the scalar.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!(@ $scalar, $T, $body, Char i8, Uchar u8, Short i16, Ushort u16, Int i32, Uint u32, Long i64, Ulong u64, Half half::f16, Float f32, Double f64)
    };
    (@ $scalar:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $scalar {
            $($crate::job::Scalar::$name => {
                type $T = $type;
                $body
            })*
        }
    };
}

pub(crate) use with_type;

/// The Rust type of a scalar.
pub(super) trait Primitive {
    /// A whole number wraps round, and a real one is rounded.
    fn from_number(number: Number) -> Self;
    fn to_number(self) -> Number;
}

macro_rules! primitives {
    ($kind:ident: $($type:ty),*) => {$(
        impl Primitive for $type {
            fn from_number(number: Number) -> Self {
                match number {
                    Number::Whole(whole) => whole as Self,
                    Number::Real(real) => real as Self,
                }
            }

            fn to_number(self) -> Number {
                Number::$kind(self.into())
            }
        }
    )*};
}

primitives!(Whole: i8, u8, i16, u16, i32, u32, i64, u64);
primitives!(Real: f32, f64);

impl Primitive for half::f16 {
    fn from_number(number: Number) -> Self {
        Self::from_f64(number.as_f64())
    }

    fn to_number(self) -> Number {
        Number::Real(self.into())
    }
}

impl Scalar {
    pub fn bytes(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    pub fn holds(self, number: Number) -> bool {
        let stored = with_type!(self, T => T::from_number(number).to_number());
        if self.is_float() { stored.as_f64().is_finite() } else { stored == number }
    }

    pub fn encode(self, number: Number) -> Vec<u8> {
        with_type!(self, T => T::from_number(number).to_ne_bytes().into())
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        with_type!(self, T => bytemuck::pod_read_unaligned::<T>(bytes).to_number())
    }

    /// The scalar with this index, with no more digits than its type has.
    pub fn show_at(self, array: &[u8], index: usize) -> String {
        let bytes = &array[index * self.bytes()..][..self.bytes()];
        with_type!(self, T => format!("{:?}", bytemuck::pod_read_unaligned::<T>(bytes)))
    }
}

/// Scalars side by side, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub scalar: Scalar,
    pub lanes: u64,
}

impl Element {
    pub const FLOAT: Self = Self::of(Scalar::Float);
    pub const UINT: Self = Self::of(Scalar::Uint);
    pub const ULONG: Self = Self::of(Scalar::Ulong);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub fn bytes(self) -> u64 {
        self.scalar.bytes() as u64 * self.lanes
    }
}

impl FromStr for Element {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim_end_matches(|c: char| c.is_ascii_digit());
        let scalar = Scalar::VARIANTS.iter().find(|scalar| {
            scalar.to_string() == name.replace("unsigned ", "u").replace("unsigned", "uint")
        });
        let lanes = [("", 1), ("2", 2), ("3", 3), ("4", 4), ("8", 8), ("16", 16)]
            .into_iter()
            .find(|(digits, _)| *digits == &text[name.len()..]);
        scalar.zip(lanes).map(|(&scalar, (_, lanes))| Self { scalar, lanes }).ok_or_else(|| {
            let names: Vec<_> = Scalar::VARIANTS.iter().map(Scalar::to_string).collect();
            format!(
                "type `{text}` is unknown; write {}, or a vector of 2, 3, 4, 8 or 16 of them",
                names.join(", ")
            )
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.scalar.fmt(f)?;
        if self.lanes > 1 { self.lanes.fmt(f) } else { Ok(()) }
    }
}
