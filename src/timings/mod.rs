//! Reads another tool's timings from a table, as people and spreadsheets save it. It has a column of
//! sizes, and columns of times with the unit in their headers. Further columns may name the series.

mod headers;
mod labels;
mod numbers;
mod statistics;
mod table;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, chain};

use self::headers::Columns;
use self::labels::Labels;
use self::numbers::DecimalMark;
use self::statistics::{Readings, Statistic};
use self::table::Row;
use crate::analysis::curve::Curve;
use crate::model::size::Size;
use crate::model::units::Bytes;

pub const MAX_FILE: Bytes = Bytes(32 * Bytes::MIB);
const MAX_SERIES: usize = 200;
const MAX_SIZES: usize = 10_000;
/// A series may come with this many columns of statistics or repeats.
const MAX_COLUMNS_EACH: usize = 20;

#[derive(Debug)]
pub struct Timings {
    pub series: Vec<(String, Curve)>,
    /// About what was left out.
    pub warnings: Vec<String>,
}

pub fn parse(text: &str) -> Result<Timings> {
    let (columns, header, mut rows) = table::find(text)?;
    // A row without times is a note, and a repeat of the header is a page break.
    rows.retain(|row| {
        columns.times.iter().any(|time| row.field(time.index).is_some())
            && row.fields != header.fields
    });
    ensure!(!rows.is_empty(), "there are no times below the header on line {}", header.line);
    let numeric = chain([columns.size.index], columns.times.iter().map(|time| time.index));
    let numbers = numeric
        .flat_map(|column| rows.iter().filter_map(move |row| Some((row.line, row.field(column)?))));
    let mark = DecimalMark::infer(&numbers.collect_vec(), columns.delimiter)?;

    // A cell such as `4 MB` outweighs a header such as `n`.
    let names_bytes = |row: &Row| row.field(columns.size.index).is_some_and(numbers::names_bytes);
    let counts_elements = columns.size.counts_elements && !rows.iter().any(names_bytes);
    let in_unit = if counts_elements { Size::of_elements } else { Size::of_bytes };
    let size_of = |row: &Row| {
        let size = read_size(row, &header, &columns, mark);
        size.map(|amount| in_unit(amount.0)).with_context(|| format!("line {}", row.line))
    };
    let sizes: Vec<Size> = rows.iter().map(size_of).try_collect()?;
    ensure!(
        sizes.iter().unique().count() <= MAX_SIZES,
        "there are more than {MAX_SIZES} sizes, which is the limit"
    );
    let labels = Labels::find(&columns.others, &rows, &sizes)?;
    let readings = read_times(&columns, &labels, rows.iter().zip(sizes), mark)?;

    let left_out = columns.others.iter().filter(|column| !labels.has(column));
    let mut warnings = left_out
        .map(|column| {
            format!("column `{}` has no unit of time in its header, and is left out", column.name)
        })
        .collect_vec();
    let empty =
        columns.times.iter().filter(|time| rows.iter().all(|row| row.field(time.index).is_none()));
    warnings.extend(empty.map(|time| format!("column `{}` is empty", time.meaning.name)));
    let series = statistics::into_series(readings, &mut warnings);
    ensure!(
        series.len() <= MAX_SERIES,
        "it has {} series, and the limit is {MAX_SERIES}",
        series.len()
    );

    Ok(Timings { series, warnings })
}

fn read_size(row: &Row, header: &Row, columns: &Columns, mark: DecimalMark) -> Result<Bytes> {
    if let Some(extra) =
        (header.fields.len()..row.fields.len()).find_map(|column| row.field(column))
    {
        bail!("`{extra}` lies beyond the header's last column; quote numbers that have commas");
    }
    let text = row.field(columns.size.index).context("the size is missing")?;
    numbers::size(text, columns.size.unit, mark)
}

/// Returns the times of each label and column, in the order in which they first appear.
fn read_times<'a>(
    columns: &Columns,
    labels: &Labels,
    rows: impl Iterator<Item = (&'a Row, Size)>,
    mark: DecimalMark,
) -> Result<Vec<Readings>> {
    let mut readings: Vec<Readings> = Vec::new();
    // Each label has the place of its first column here.
    let mut places = HashMap::new();
    for (row, size) in rows {
        let label = labels.of(row)?;
        let first = *places.entry(label.clone()).or_insert(readings.len());
        if first == readings.len() {
            let start = |time: &headers::TimeColumn| Readings {
                label: label.clone(),
                meaning: time.meaning.clone(),
                times: BTreeMap::new(),
            };
            readings.extend(columns.times.iter().map(start));
            ensure!(
                readings.len() <= MAX_COLUMNS_EACH * MAX_SERIES,
                "it has more than {MAX_SERIES} series, which is the limit"
            );
        }
        for (column, readings) in columns.times.iter().zip(&mut readings[first..]) {
            let Some(text) = row.field(column.index) else { continue };
            let may_be_zero = readings.statistic() == Statistic::Spread;
            let time = numbers::time(text, column.nanos, mark, may_be_zero)
                .with_context(|| format!("line {}: column `{}`", row.line, column.meaning.name))?;
            readings.times.entry(size).or_default().push(time);
        }
    }
    readings.retain(|readings| !readings.times.is_empty());
    Ok(readings)
}

#[cfg(test)]
mod tests;
