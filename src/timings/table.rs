//! Finds the header and the rows in a file, whatever its delimiter and whatever stands above them.

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;

use super::headers::{self, Columns};
use super::numbers;

/// The header is looked for in this many rows, below any title.
const MAX_TITLE_ROWS: usize = 50;
/// What people write where there is no figure.
const BLANKS: [&str; 9] = ["", "-", "–", "—", "n/a", "na", "#n/a", "nan", "null"];

pub struct Row {
    pub line: u64,
    pub fields: Vec<String>,
}

impl Row {
    /// `None` where the field is blank or missing.
    pub fn field(&self, column: usize) -> Option<&str> {
        self.fields.get(column).map(String::as_str).filter(|text| !is_blank(text))
    }
}

pub fn is_blank(text: &str) -> bool {
    BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank))
}

/// Returns the layout, the header and the rows below it. The header is the last row above the first
/// row of numbers. A comma may also be a decimal mark, so it is the last delimiter to be tried.
pub fn find(text: &str) -> Result<(Columns, Row, Vec<Row>)> {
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
