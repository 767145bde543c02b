//! Numbers with either decimal mark, and their units.

use anyhow::{Context, Result, bail, ensure};

use crate::model::units::Bytes;

/// What spreadsheets put between thousands, besides the mark that is not the decimal one.
const GROUPING: [char; 4] = [' ', '\'', '’', '_'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// This takes a whole table's numbers, each with its line, since `1,234` alone is ambiguous.
    pub fn infer(numbers: &[(u64, &str)], delimiter: u8) -> Result<Self> {
        let telling = |wanted| {
            numbers.iter().find(|(_, text)| Self::shown_by(digits_and_unit(text).0) == Some(wanted))
        };
        let doubtful =
            numbers.iter().find(|(_, text)| digits_and_unit(text).0.contains(['.', ',']));
        match (telling(Self::Point), telling(Self::Comma), doubtful) {
            (Some((line, point)), Some((other, comma)), _) => {
                bail!(
                    "line {line} has `{point}` and line {other} has `{comma}`; use one decimal mark throughout"
                )
            }
            (None, Some(_), _) => Ok(Self::Comma),
            // A file with commas between its fields comes from a place that writes decimal points.
            (None, None, Some((line, text))) if delimiter != b',' || text.contains(',') => bail!(
                "line {line}: `{text}` could have a decimal mark or a thousands separator, and no other number tells; \
                 save the table with commas between fields, and without separators"
            ),
            _ => Ok(Self::Point),
        }
    }

    fn shown_by(digits: &str) -> Option<Self> {
        let last = digits.rfind(['.', ','])?;
        let whole = &digits[..last];
        let mark = &digits[last..=last];
        let fraction = &digits[last + 1..];
        let is_repeated = whole.contains(mark);
        let could_group =
            fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        (is_repeated || !could_group).then_some(if (mark == ".") != is_repeated {
            Self::Point
        } else {
            Self::Comma
        })
    }

    fn read(self, digits: &str) -> Option<f64> {
        let (decimal, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split(|c| c == group || GROUPING.contains(&c)).collect();
        let is_grouped_well = groups.len() == 1 || groups.last()?.len() == 3;
        let plain = if fraction.is_empty() {
            groups.concat()
        } else {
            format!("{}.{fraction}", groups.concat())
        };
        plain.parse().ok().filter(|_| is_grouped_well)
    }
}

pub fn looks_numeric(text: &str) -> bool {
    let (digits, unit) = digits_and_unit(text);
    let has_known_unit = unit.is_empty() || size_unit(unit).or(time_unit(unit)).is_some();
    has_known_unit
        && [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| mark.read(digits).is_some())
}

fn digits_and_unit(text: &str) -> (&str, &str) {
    let digits = text.trim_end_matches(char::is_alphabetic);
    (digits.trim(), &text[digits.len()..])
}

pub fn size_unit(unit: &str) -> Option<f64> {
    let unit = unit.to_lowercase().replace("bytes", "b").replace("byte", "b");
    let is_word = unit.starts_with(char::is_alphabetic);
    format!("1{unit}").parse::<Bytes>().ok().filter(|_| is_word).map(Bytes::as_f64)
}

/// Whether the text has a unit such as `MB`, and not only a factor such as `M`.
pub fn names_bytes(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic());
    words.any(|word| word.contains(['b', 'B']) && size_unit(word).is_some())
}

/// Returns the unit's length in nanoseconds.
pub fn time_unit(unit: &str) -> Option<f64> {
    match unit.to_lowercase().as_str() {
        "ns" | "nsec" | "nanoseconds" => Some(1.0),
        "us" | "µs" | "μs" | "usec" | "microseconds" => Some(1e3),
        "ms" | "msec" | "millis" | "milliseconds" => Some(1e6),
        "s" | "sec" | "secs" | "seconds" => Some(1e9),
        _ => None,
    }
}

/// Reads a number in the unit that it names, or else in the column's.
fn quantity(
    text: &str,
    column_unit: f64,
    unit_of: fn(&str) -> Option<f64>,
    mark: DecimalMark,
) -> Option<f64> {
    let (digits, unit) = digits_and_unit(text);
    Some(mark.read(digits)? * if unit.is_empty() { column_unit } else { unit_of(unit)? })
}

pub fn size(text: &str, column_unit: f64, mark: DecimalMark) -> Result<Bytes> {
    let bytes = quantity(text, column_unit, size_unit, mark)
        .with_context(|| format!("`{text}` is not a size"))?;
    ensure!(
        (1.0..1e19).contains(&bytes),
        "`{text}` is less than a byte or too large; if the column has a unit, put it in the header"
    );
    Ok(Bytes(bytes.round() as u64))
}

pub fn time(text: &str, column_unit: f64, mark: DecimalMark, may_be_zero: bool) -> Result<f64> {
    let nanos = quantity(text, column_unit, time_unit, mark)
        .with_context(|| format!("`{text}` is not a time"))?;
    let least = if may_be_zero { 0.0 } else { 1.0 };
    ensure!(
        (least..1e19).contains(&nanos),
        "`{text}` is less than a nanosecond or too large; leave a cell without a time empty"
    );
    Ok(nanos)
}
