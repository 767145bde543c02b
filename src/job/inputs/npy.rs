//! NumPy's `.npy` files, of any numeric type, as a buffer's contents.

use std::fs;
use std::path::{Path, PathBuf};

use npyz::{DType, NpyFile, Order, TypeChar};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::job::element::with_type;
use crate::job::{Number, Scalar};
use crate::model::units::Bytes;

const LARGEST_FILE: Bytes = Bytes(4 << 30);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Npy {
    /// This is the name as the config spells it.
    pub name: String,
    path: PathBuf,
    /// This is the number of scalars, over all its dimensions.
    pub length: u64,
    pub hash: String,
}

impl Npy {
    /// Reads it through once, so that whatever is wrong with it is named before measuring.
    pub fn open(folder: &Path, name: &str, scalar: Scalar) -> Result<Self, String> {
        let mut file =
            Self { name: name.into(), path: folder.join(name), length: 0, hash: String::new() };
        let bytes = file.bytes()?;
        file.length = (file.convert(&bytes, scalar)?.len() / scalar.bytes()) as u64;
        file.hash = hex::encode(Sha256::digest(&bytes));
        Ok(file)
    }

    pub(super) fn load(&self, scalar: Scalar) -> Result<Vec<u8>, String> {
        let bytes = self.bytes()?;
        if hex::encode(Sha256::digest(&bytes)) != self.hash {
            return Err(format!("{} has changed since the run began", self.name));
        }
        self.convert(&bytes, scalar)
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        let unreadable = |error| format!("cannot read {}: {error}", self.name);
        let facts = fs::metadata(&self.path).map_err(unreadable)?;
        if !facts.is_file() || facts.len() > LARGEST_FILE.0 {
            return Err(format!("{} is not a file of at most {LARGEST_FILE}", self.name));
        }
        fs::read(&self.path).map_err(unreadable)
    }

    fn convert(&self, bytes: &[u8], to: Scalar) -> Result<Vec<u8>, String> {
        let damaged = |error: &dyn std::fmt::Display| {
            format!("{} is not an array as numpy.save writes it ({error})", self.name)
        };
        let file = NpyFile::new(bytes).map_err(|error| damaged(&error))?;
        if file.order() == Order::Fortran
            && file.shape().iter().filter(|&&side| side > 1).count() > 1
        {
            return Err(format!(
                "{} is in Fortran order; save numpy.ascontiguousarray of it",
                self.name
            ));
        }
        let from = stored_type(&file.dtype()).ok_or_else(|| {
            format!(
                "{} holds {}; save integers, float32 or float64",
                self.name,
                file.dtype().descr()
            )
        })?;
        let mut converted = Vec::new();
        with_type!(from, From => for value in file.data::<From>().map_err(|error| damaged(&error))? {
            let number = match from.decode(&value.map_err(|error| damaged(&error))?.to_ne_bytes()) {
                Number::Real(real) if !to.is_float() => Number::from_f64(real),
                number => number,
            };
            if !to.is_float() && !to.holds(number) {
                return Err(format!("{} holds {number}, which is no {to}", self.name));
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
        TypeChar::Float => &[Scalar::Float, Scalar::Double],
        _ => &[],
    };
    of_sizes.iter().copied().find(|scalar| scalar.bytes() as u64 == plain.size_field())
}
