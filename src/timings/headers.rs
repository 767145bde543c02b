//! What a table's header says of its columns.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::numbers::{size_unit, time_unit};

pub struct Columns {
    pub delimiter: u8,
    pub size: SizeColumn,
    pub times: Vec<TimeColumn>,
    /// These are the names of the other columns.
    pub ignored: Vec<String>,
}

pub struct SizeColumn {
    pub index: usize,
    /// A bare number stands for this many bytes.
    pub unit: f64,
}

pub struct TimeColumn {
    pub index: usize,
    pub name: String,
    /// A bare number stands for this many nanoseconds.
    pub nanos: f64,
}

impl Columns {
    /// `None` if no field names a unit of time, so that the row is no header.
    pub fn read(fields: &[String], delimiter: u8) -> Result<Option<Self>> {
        let mut times = Vec::new();
        let mut others = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            let (name, unit) = split_unit(field);
            // A slash before the unit makes it a rate, such as GB/s.
            match time_unit(unit).filter(|_| !name.ends_with('/')) {
                Some(nanos) => times.push(TimeColumn { index, name: tidy(name, field), nanos }),
                None => others.push((index, field.as_str())),
            }
        }
        if times.is_empty() {
            return Ok(None);
        }
        if let Some(twice) = times.iter().map(|time| &time.name).duplicates().next() {
            bail!("two columns are named `{twice}`");
        }
        let index = size_column(&others)?;
        let unit = size_unit(split_unit(&fields[index]).1).unwrap_or(1.0);
        let ignored = others.iter().filter(|&&(other, name)| other != index && !name.is_empty());
        Ok(Some(Self {
            delimiter,
            size: SizeColumn { index, unit },
            times,
            ignored: ignored.map(|(_, name)| name.to_string()).collect(),
        }))
    }
}

/// Adds `units` to `names` if they are a row of units beneath the header, and says so.
pub fn take_units(names: &mut [String], units: &[String]) -> bool {
    let is_unit = |word: &str| time_unit(word).or(size_unit(word)).is_some();
    let is_bare_unit = |field: &String| {
        let (before, unit) = split_unit(field);
        field.is_empty() || (is_unit(unit) && !before.contains(char::is_alphanumeric))
    };
    let fits = |(name, unit): (&String, &String)| unit.is_empty() || !name.is_empty();
    let is_row_of_units = names.len() >= units.len()
        && units.iter().all(is_bare_unit)
        && names.iter().zip(units).all(fits);
    for (name, unit) in names.iter_mut().zip(units).filter(|_| is_row_of_units) {
        if !unit.is_empty() && !is_unit(split_unit(name).1) {
            *name = format!("{name} {unit}");
        }
    }
    is_row_of_units
}

fn size_column(others: &[(usize, &str)]) -> Result<usize> {
    let says_size = |(_, name): &&(usize, &str)| {
        let is_rate = name.contains('/');
        !is_rate
            && (name.to_lowercase().contains("size") || size_unit(split_unit(name).1).is_some())
    };
    let named = others.iter().filter(|(_, name)| !name.is_empty()).collect_vec();
    let sized = others.iter().filter(says_size).collect_vec();
    match (&sized[..], &named[..], others) {
        ([(index, _)], ..) | ([], [(index, _)], _) | ([], [], [(index, _), ..]) => Ok(*index),
        (.., []) => bail!("every column is a time; one must hold the sizes"),
        _ => bail!(
            "it is unclear which column holds the sizes; let exactly one have `size` or a unit of bytes in its name"
        ),
    }
}

/// Splits a header before its last word, as in `default (ms)`, `time_us` or `a [s]`.
fn split_unit(field: &str) -> (&str, &str) {
    let field = field.trim_end_matches([')', ']', ' ', '.']);
    let unit = field.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    (&field[..field.len() - unit.len()], unit)
}

fn tidy(name: &str, whole: &str) -> String {
    let name = name.trim_end_matches(['(', '[', ' ', '_', ',', '-', '/', ':']);
    let name = name.strip_suffix(" in").unwrap_or(name);
    if name.is_empty() { whole } else { name }.into()
}
