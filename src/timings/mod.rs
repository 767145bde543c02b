//! Reads another tool's timings from a table, as people and spreadsheets save it: a size column,
//! and a time column for each series, with the unit in its header.

mod headers;
mod numbers;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;

use self::headers::{Columns, TimeColumn};
use self::numbers::DecimalMark;
use crate::analysis::curve::{Curve, Point};
use crate::analysis::figures::Estimate;
use crate::model::units::{Bytes, Nanos};
use crate::stats;

pub const MAX_FILE: Bytes = Bytes(16 * Bytes::MIB);
const MAX_SERIES: usize = 200;
const MAX_SIZES: usize = 10_000;
/// The header is looked for in this many rows, below any title.
const MAX_TITLE_ROWS: usize = 50;
/// What people write where there is no figure.
const BLANKS: [&str; 9] = ["", "-", "–", "—", "n/a", "na", "#n/a", "nan", "null"];

#[derive(Debug)]
pub struct Timings {
    pub columns: Vec<(String, Curve)>,
    /// About what was left out.
    pub warnings: Vec<String>,
}

struct Row {
    line: u64,
    fields: Vec<String>,
}

impl Row {
    /// `None` where the field is blank or missing.
    fn field(&self, column: usize) -> Option<&str> {
        self.fields
            .get(column)
            .map(String::as_str)
            .filter(|text| !BLANKS.contains(&text.to_lowercase().as_str()))
    }
}

pub fn parse(text: &str) -> Result<Timings> {
    let (layout, header, rows) = find_table(text)?;
    ensure!(
        layout.times.len() <= MAX_SERIES,
        "it has {} time columns, and the limit is {MAX_SERIES}",
        layout.times.len()
    );
    // A row without times is a note, and a repeat of the header is a page break.
    let has_times = |row: &Row| {
        layout.times.iter().any(|time| row.field(time.index).is_some())
            && row.fields != header.fields
    };
    let rows = rows.into_iter().filter(has_times).collect_vec();
    let columns = [layout.size.index].into_iter().chain(layout.times.iter().map(|time| time.index));
    let numbers = columns
        .flat_map(|column| rows.iter().filter_map(move |row| Some((row.line, row.field(column)?))));
    let mark = DecimalMark::infer(&numbers.collect_vec(), layout.delimiter)?;

    let mut times: Vec<BTreeMap<Bytes, Vec<f64>>> = vec![BTreeMap::new(); layout.times.len()];
    for row in &rows {
        let mut read_row = || -> Result<()> {
            if let Some(extra) =
                (header.fields.len()..row.fields.len()).find_map(|column| row.field(column))
            {
                bail!(
                    "`{extra}` lies beyond the header's last column; quote numbers that have commas"
                );
            }
            let size = numbers::size(
                row.field(layout.size.index).context("the size is missing")?,
                layout.size.unit,
                mark,
            )?;
            for (column, by_size) in layout.times.iter().zip(&mut times) {
                let Some(text) = row.field(column.index) else { continue };
                let time = numbers::time(text, column.nanos, mark)
                    .with_context(|| format!("column `{}`", column.name))?;
                by_size.entry(size).or_default().push(time);
                ensure!(
                    by_size.len() <= MAX_SIZES,
                    "there are more than {MAX_SIZES} sizes, which is the limit"
                );
            }
            Ok(())
        };
        read_row().with_context(|| format!("line {}", row.line))?;
    }

    let mut warnings = layout
        .ignored
        .iter()
        .map(|name| format!("column `{name}` has no unit of time in its header, and is left out"))
        .collect_vec();
    let (filled, empty): (Vec<_>, Vec<_>) =
        layout.times.into_iter().zip(times).partition(|(_, times)| !times.is_empty());
    warnings.extend(empty.iter().map(|(column, _)| format!("column `{}` is empty", column.name)));
    ensure!(!filled.is_empty(), "there are no times below the header on line {}", header.line);
    let column = |(column, times): (TimeColumn, _)| (column.name, curve(times));
    Ok(Timings { columns: filled.into_iter().map(column).collect(), warnings })
}

/// A size given more than once counts with its median.
fn curve(times: BTreeMap<Bytes, Vec<f64>>) -> Curve {
    let point = |(size, times): (Bytes, Vec<f64>)| {
        let total = Estimate { median: Nanos::from_f64(stats::median(times)?), interval: None };
        Some(Point::new(size, total, Vec::new()))
    };
    Curve::new(times.into_iter().filter_map(point).collect())
}

/// Returns the layout, the header and the rows below it. The header is the last row above the first
/// row of numbers. A comma may also be a decimal mark, so it is the last delimiter to be tried.
fn find_table(text: &str) -> Result<(Columns, Row, Vec<Row>)> {
    for delimiter in *b"\t;," {
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let row = |record: csv::StringRecord| Row {
            line: record.position().map_or(0, csv::Position::line),
            fields: record
                .iter()
                .map(|field| field.trim_matches('"').split_whitespace().join(" "))
                .collect(),
        };
        let mut rows: Vec<Row> = reader.records().map_ok(row).try_collect()?;
        rows.retain(|row| row.fields.iter().any(|field| !field.is_empty()));
        let is_data = |row: &Row| {
            row.fields.iter().filter(|field| numbers::looks_numeric(field)).count() >= 2
        };
        let Some(mut first) = rows.iter().take(MAX_TITLE_ROWS).position(is_data) else { continue };
        if let [.., names, units] = &mut rows[..first]
            && headers::take_units(&mut names.fields, &units.fields)
        {
            first -= 1;
            rows.remove(first);
        }
        let mut titles =
            rows[..first].iter().enumerate().rev().filter(|(_, row)| row.fields.len() >= 2);
        let Some((at, layout)) = titles
            .find_map(|(at, row)| Some((at, Columns::read(&row.fields, delimiter).transpose()?)))
        else {
            bail!(
                "no header above line {} has a unit of time; name a column like `default (ms)`",
                rows[first].line
            );
        };
        let data = rows.split_off(at + 1);
        let header = rows.swap_remove(at);
        return Ok((layout.with_context(|| format!("line {}", header.line))?, header, data));
    }
    Err(anyhow!("found no row with a size and a time, separated by commas, semicolons or tabs"))
}

#[cfg(test)]
mod tests;
