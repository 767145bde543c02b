//! A custom kernel's buffers and images, and the resources that they become at a cell.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::{Itertools, chain};
use regex_lite::{Captures, Regex};

use super::evaluate::Evaluation;
use super::{Expression, SweptParams};
use crate::job::check::{Check, Expected, Matching, Tolerance};
use crate::job::inputs::{Contents, Noise, Npy};
use crate::job::{DataType, Element, Number, Resource, Scalar};
use crate::model::buffer::Role;
use crate::model::cell::Params;
use crate::opencl::{Image, ImageFormat};
use crate::workload::Unfit;

const USUAL_TOLERANCE: f64 = 1e-5;
/// This is a few units in a half's last place.
const TOLERANCE_OF_HALF: f64 = 4e-3;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq)]
pub struct BufferDefinition {
    pub name: Option<String>,
    pub role: Role,
    pub data_type: DataType,
    /// An image has a format, and this many dimensions.
    pub image: Option<(ImageFormat, usize)>,
    /// This gives a buffer's length, or an image's sides.
    pub extent: Option<Expression>,
    /// Each of the type's fields has its own.
    pub values: Vec<Values>,
    pub expected: Option<FileChoice>,
    /// Only outputs are checked, and the config may exempt those too.
    pub matching: Option<Matching>,
}

/// What a config puts into a buffer.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// They are random, in a range that suits the type.
    Default,
    Random([Expression; 2]),
    Constant(Expression),
    Indices,
    File(FileChoice),
}

/// A `.npy` file whose name may have params in braces.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChoice {
    folder: PathBuf,
    pattern: String,
    scalar: Scalar,
    /// Each file that a sweep can ask for is here, by its name.
    opened: BTreeMap<String, Npy>,
}

impl FileChoice {
    pub fn new(folder: PathBuf, pattern: String, scalar: Scalar) -> Result<Self, String> {
        let mut choice = Self { folder, pattern, scalar, opened: BTreeMap::new() };
        if choice.params().next().is_none() {
            choice.open_all(&SweptParams::new())?;
        }
        Ok(choice)
    }

    pub fn params(&self) -> impl Iterator<Item = &str> + Clone {
        let names = PLACEHOLDER.find_iter(&self.pattern).collect_vec().into_iter();
        names.map(|found| found.as_str().trim_matches(['{', '}']))
    }

    pub(super) fn open_all(&mut self, swept: &SweptParams) -> Result<(), String> {
        let values_of = |name: &str| {
            let values = swept.get(name).ok_or_else(|| {
                format!(
                    "{} has `{name}` in its name, which is no param of this sweep",
                    self.pattern
                )
            })?;
            Ok::<_, String>(
                values.iter().map(|value| (name.to_owned(), value.clone())).collect_vec(),
            )
        };
        let lists: Vec<_> = self.params().unique().map(values_of).try_collect()?;
        for params in lists.into_iter().multi_cartesian_product() {
            let name = self.name(&Params::from_iter(params));
            if !self.opened.contains_key(&name) {
                self.opened.insert(name.clone(), Npy::open(&self.folder, &name, self.scalar)?);
            }
        }
        Ok(())
    }

    fn name(&self, params: &Params) -> String {
        let value =
            |found: &Captures| params.get(&found[1]).map(ToString::to_string).unwrap_or_default();
        PLACEHOLDER.replace_all(&self.pattern, value).into()
    }

    pub(super) fn at(&self, params: &Params) -> &Npy {
        &self.opened[&self.name(params)]
    }

    pub(super) fn pattern(&self) -> &str {
        &self.pattern
    }

    pub(super) fn hashes(&self) -> impl Iterator<Item = &str> {
        self.opened.values().map(|array| array.file.hash.as_str())
    }
}

impl BufferDefinition {
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let of_values = self.values.iter().flat_map(|values| match values {
            Values::Random(range) => &range[..],
            Values::Constant(value) => std::slice::from_ref(value),
            Values::Default | Values::Indices | Values::File(_) => &[],
        });
        chain(&self.extent, of_values)
    }

    /// Returns its files, each with the scalars that one element takes from it.
    pub(super) fn files(&self) -> impl Iterator<Item = (&FileChoice, u64)> {
        let lanes = self.data_type.fields().iter().map(|field| field.element.lanes).collect_vec();
        let expected = self.expected.iter().zip(lanes.first().copied());
        let of_values = self.values.iter().zip(lanes).filter_map(|(values, lanes)| match values {
            Values::File(file) => Some((file, lanes)),
            _ => None,
        });
        chain(of_values, expected)
    }

    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut FileChoice> {
        let of_values = self.values.iter_mut().filter_map(|values| match values {
            Values::File(file) => Some(file),
            _ => None,
        });
        chain(of_values, &mut self.expected)
    }

    /// Returns the number of elements that its first file has.
    pub(super) fn length_by_file(&self, params: &Params) -> Option<u64> {
        let (file, lanes) = self.files().next()?;
        Some(file.at(params).length / lanes)
    }

    /// Messages call it this. `index` is its place among the kernel's buffers.
    pub(super) fn title(&self, index: usize) -> String {
        match &self.name {
            Some(name) => format!("buffer `{name}`"),
            None => format!("buffer {}", index + 1),
        }
    }
}

impl Evaluation<'_> {
    pub(super) fn resource(&self, index: usize) -> Result<Resource, Unfit> {
        let buffer = &self.kernel.buffers[index];
        let sides = self.sides(buffer)?;
        let length = sides.iter().copied().fold(1, u64::saturating_mul);
        Unfit::unless(length.checked_mul(buffer.data_type.bytes()).is_some(), || {
            "no device has buffers that large".into()
        })?;
        let mut resource =
            Resource::new(buffer.title(index), buffer.role, buffer.data_type.clone(), 0..length);
        resource.image = buffer.image.map(|(format, _)| Image::new(format, &sides));
        if buffer.role.is_uploaded() {
            let fields = buffer.data_type.fields();
            let of_field = fields.iter().zip(&buffer.values);
            let mut contents: Vec<_> = of_field
                .map(|(field, values)| self.contents(values, field.element, length))
                .try_collect()?;
            resource.contents = match buffer.data_type {
                DataType::Plain(_) => contents.pop(),
                DataType::Record(_) => Some(Contents::Fields(contents)),
            };
        }
        resource.is_restored =
            buffer.role == Role::InOut && self.cell.series.restore != Some(false);
        if let Some(matching) = buffer.matching {
            let expected = self.expected(buffer, matching, length)?;
            resource.check = Some(Check { expected, matching, tolerance: self.tolerance(buffer) });
        }
        Ok(resource)
    }

    /// Returns an image's sides, or a buffer's length alone.
    pub(super) fn sides(&self, buffer: &BufferDefinition) -> Result<Vec<u64>, Unfit> {
        let Some(extent) = &buffer.extent else {
            // Where the sweep has sizes, they say how much of a file is used.
            let by_file = buffer.length_by_file(&self.cell.series.params);
            let length =
                by_file.filter(|_| self.cell.size.is_in_params()).or(self.variables.count("n"));
            let length = length.filter(|&length| length > 0);
            return Ok(vec![length.ok_or_else(|| Unfit::Impossible("a file is empty".into()))?]);
        };
        let sides = extent.counts(&self.variables, 1)?;
        let dimensions = buffer.image.map_or(1, |(_, dimensions)| dimensions);
        if sides.len() != dimensions {
            return Err(
                extent.mistake(format!("has {} numbers, and must have {dimensions}", sides.len()))
            );
        }
        Ok(sides)
    }

    fn tolerance(&self, buffer: &BufferDefinition) -> Tolerance {
        let has_half = buffer.data_type.scalars().contains(&Scalar::Half);
        let usual = if has_half { TOLERANCE_OF_HALF } else { USUAL_TOLERANCE };
        Tolerance {
            relative: self.kernel.tolerance.unwrap_or(usual),
            absolute: self.kernel.absolute_tolerance,
            steps: buffer.image.is_some_and(|(format, _)| format.is_normalized()).into(),
        }
    }

    fn contents(&self, values: &Values, element: Element, length: u64) -> Result<Contents, Unfit> {
        let scalar = element.scalar;
        let scalars = length * element.lanes;
        let number = |expression: &Expression| expression.scalar(&self.variables, scalar);
        Ok(match values {
            Values::Default => match scalar {
                Scalar::Float => Contents::Noise(Noise::Positive),
                Scalar::Half | Scalar::Double => {
                    Contents::Between([1.0 / 128.0, 2.0].map(Number::Real))
                }
                _ => Contents::Between([0, 127].map(Number::Whole)),
            },
            Values::Constant(value) => Contents::Between([number(value)?; 2]),
            Values::Random([low, high]) => {
                let range = [number(low)?, number(high)?];
                if range[0].as_f64() > range[1].as_f64() {
                    return Err(low.mistake("is above the range's end"));
                }
                Contents::Between(range)
            }
            Values::Indices => {
                let last = Number::Whole((scalars - 1).into());
                Unfit::unless(scalar.holds(last), || {
                    format!("the indices overflow the type {scalar}")
                })?;
                Contents::Indices
            }
            Values::File(choice) => {
                let array = choice.at(&self.cell.series.params);
                Unfit::unless(array.length >= scalars, || {
                    format!("{} has only {} values", array.file.name, array.length)
                })?;
                Contents::File(array.clone())
            }
        })
    }

    fn expected(
        &self,
        buffer: &BufferDefinition,
        matching: Matching,
        length: u64,
    ) -> Result<Expected, Unfit> {
        let Some(choice) = &buffer.expected else { return Ok(Expected::Launch) };
        let array = choice.at(&self.cell.series.params);
        let name = &array.file.name;
        let scalars = length * buffer.data_type.scalars().len() as u64;
        Unfit::unless(array.length == scalars || matching == Matching::Sum, || {
            format!("{name} has {} values, and so serves another size", array.length)
        })?;
        Unfit::unless(buffer.role == Role::Output || self.cell.series.passes == 1, || {
            format!("{name} is the result of one pass")
        })?;
        Ok(Expected::File(array.clone()))
    }
}
