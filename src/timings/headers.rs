//! What a table's header says of its columns.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::numbers::{names_bytes, size_unit, time_unit};
use super::statistics::Meaning;
use super::table::is_blank;

/// A column of sizes with one of these words in its name counts elements.
#[rustfmt::skip]
const COUNT_WORDS: &[&str] = &[
    "n", "elements", "element", "elems", "items", "count", "length", "len", "points", "pixels", "floats",
    "ints", "doubles", "values", "entries", "keys",
];
/// Such a size is a choice, and not the problem's.
const GROUP_WORDS: &[&str] = &["group", "workgroup", "wg", "block", "local", "tile"];

pub struct Columns {
    pub delimiter: u8,
    pub size: SizeColumn,
    pub times: Vec<TimeColumn>,
    pub others: Vec<OtherColumn>,
}

pub struct SizeColumn {
    pub index: usize,
    /// A bare number stands for this many bytes or elements.
    pub unit: f64,
    pub counts_elements: bool,
}

pub struct TimeColumn {
    pub index: usize,
    pub meaning: Meaning,
    /// A bare number stands for this many nanoseconds.
    pub nanos: f64,
}

pub struct OtherColumn {
    pub index: usize,
    pub name: String,
}

impl Columns {
    /// `None` if no field names a unit of time, so that the row is no header.
    pub fn read(fields: &[String], delimiter: u8) -> Result<Option<Self>> {
        let mut units = Vec::new();
        let mut names = Vec::new();
        let mut others = Vec::new();
        for (index, field) in fields.iter().enumerate() {
            let (name, unit) = split_unit(field);
            // A slash before the unit makes it a rate, such as GB/s.
            match time_unit(unit).filter(|_| !name.ends_with('/')) {
                Some(nanos) => {
                    units.push((index, nanos));
                    names.push(tidy(name, field));
                }
                None => others.push(OtherColumn { index, name: field.clone() }),
            }
        }
        if names.is_empty() {
            return Ok(None);
        }
        let times = units.into_iter().zip(Meaning::of_columns(&names)?);
        let times =
            times.map(|((index, nanos), meaning)| TimeColumn { index, meaning, nanos }).collect();
        let size = size_column(&others)?;
        others.retain(|other| other.index != size.index && !other.name.is_empty());
        Ok(Some(Self { delimiter, size, times, others }))
    }
}

/// Splits a name such as `copy_mean time` at all that is no letter or digit.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric() && c != '±').filter(|word| !word.is_empty())
}

pub fn has_word(name: &str, among: &[&str]) -> bool {
    words(name).any(|word| among.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

/// Adds `units` to `names` if they are a row of units beneath the header, and says so.
pub fn take_units(names: &mut [String], units: &[String]) -> bool {
    let is_unit = |word: &str| time_unit(word).or(size_unit(word)).is_some();
    let is_bare_unit = |field: &String| {
        let (before, unit) = split_unit(field);
        let is_one_word = !before.contains(char::is_alphanumeric);
        let is_count = unit.len() > 1 && has_word(unit, COUNT_WORDS);
        let is_rate = before.ends_with('/') || field.contains('%');
        is_rate || (is_one_word && (is_unit(unit) || is_count))
    };
    let given = || {
        names
            .iter()
            .zip(units)
            .filter(|(_, unit)| !is_blank(unit.trim_matches(['(', ')', '[', ']'])))
    };
    let is_row_of_units = names.len() >= units.len()
        && given().next().is_some()
        && given().all(|(name, unit)| !name.is_empty() && is_bare_unit(unit));
    if !is_row_of_units {
        return false;
    }
    for (name, unit) in names.iter_mut().zip(units) {
        let (before, last_word) = split_unit(name);
        let has_unit = !before.is_empty() && is_unit(last_word);
        if is_bare_unit(unit) && !has_unit {
            *name = format!("{name} {unit}");
        }
    }
    true
}

fn size_column(others: &[OtherColumn]) -> Result<SizeColumn> {
    // A lone letter such as `k` or `m` is a variable's name.
    let bytes_in = |column: &OtherColumn| {
        size_unit(split_unit(&column.name).1).filter(|_| column.name.len() > 1)
    };
    let candidates = others
        .iter()
        .filter(|column| !column.name.is_empty() && !column.name.contains('/'))
        .collect_vec();
    let such_that = |test: &dyn Fn(&OtherColumn) -> bool| {
        candidates.iter().copied().filter(|column| test(column)).collect_vec()
    };
    // The surest sign that any column shows decides.
    let signs = [
        such_that(&|column| {
            let says_size =
                column.name.to_lowercase().contains("size") || bytes_in(column).is_some();
            says_size && !has_word(&column.name, GROUP_WORDS)
        }),
        such_that(&|column| has_word(&column.name, COUNT_WORDS)),
        such_that(&|column| column.name.to_lowercase().contains("size")),
        candidates.clone(),
        others.iter().take(1).collect(),
    ];
    match signs.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        Some([column]) => Ok(SizeColumn {
            index: column.index,
            unit: bytes_in(column).unwrap_or(1.0),
            counts_elements: has_word(&column.name, COUNT_WORDS) && !names_bytes(&column.name),
        }),
        None => bail!("every column is a time; one must hold the sizes"),
        Some(_) => bail!(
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
