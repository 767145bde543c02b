//! NumPy's `.npy` files, of any numeric type, as a buffer's contents.

use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use serde::{Deserialize, Serialize};

use crate::job::element::with_type;
use crate::job::{Number, PinnedFile, Scalar};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Npy {
    pub file: PinnedFile,
    /// This is the number of scalars, over all its dimensions.
    pub length: u64,
    pub shape: Vec<u64>,
}

impl Npy {
    /// Reads it through once, so that whatever is wrong with it is named before measuring.
    pub fn open(folder: &Path, name: &str, scalar: Scalar) -> Result<Self, String> {
        let (file, bytes) = PinnedFile::open(folder, name)?;
        let mut array = Self { file, length: 0, shape: Vec::new() };
        array.length = (array.convert(&bytes, scalar)?.len() / scalar.bytes()) as u64;
        array.shape = NpyFile::new(&bytes[..]).map(|file| file.shape().into()).unwrap_or_default();
        Ok(array)
    }

    pub(super) fn load(&self, scalar: Scalar) -> Result<Vec<u8>, String> {
        self.convert(&self.file.read()?, scalar)
    }

    fn convert(&self, bytes: &[u8], to: Scalar) -> Result<Vec<u8>, String> {
        let damaged = |error: &dyn std::fmt::Display| {
            format!("{} is not an array as numpy.save writes it ({error})", self.file.name)
        };
        let file = NpyFile::new(bytes).map_err(|error| damaged(&error))?;
        if file.order() == Order::Fortran
            && file.shape().iter().filter(|&&side| side > 1).count() > 1
        {
            return Err(format!(
                "{} is in Fortran order; save numpy.ascontiguousarray of it",
                self.file.name
            ));
        }
        let from = stored_type(&file.dtype()).ok_or_else(|| {
            format!("{} holds {}; save integers or floats", self.file.name, file.dtype().descr())
        })?;
        if from == to {
            with_type!(to, T => {
                let values = file.into_vec::<T>().map_err(|error| damaged(&error))?;
                return Ok(bytemuck::cast_slice(&values).into());
            })
        }
        let mut converted = Vec::new();
        with_type!(from, From => for value in file.data::<From>().map_err(|error| damaged(&error))? {
            let number = match from.decode(&value.map_err(|error| damaged(&error))?.to_ne_bytes()) {
                Number::Real(real) if !to.is_float() => Number::from_f64(real),
                number => number,
            };
            if !to.is_float() && !to.holds(number) {
                return Err(format!("{} holds {number}, which is no {to}", self.file.name));
            }
            converted.extend(to.encode(number));
        });
        Ok(converted)
    }
}

fn stored_type(dtype: &DType) -> Option<Scalar> {
    let DType::Plain(plain) = dtype else { return None };
    let of_sizes = match plain.type_char() {
        TypeChar::Int => &[Scalar::Char, Scalar::Short, Scalar::Int, Scalar::Long][..],
        TypeChar::Uint => &[Scalar::Uchar, Scalar::Ushort, Scalar::Uint, Scalar::Ulong],
        TypeChar::Float => &[Scalar::Half, Scalar::Float, Scalar::Double],
        _ => &[],
    };
    of_sizes.iter().copied().find(|scalar| scalar.bytes() as u64 == plain.size_field())
}
