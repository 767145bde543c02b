//! In a long table, columns such as `buffer` say which series each row belongs to.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::headers::{OtherColumn, has_word};
use super::numbers::looks_numeric;
use super::statistics::Statistic;
use super::table::Row;
use crate::model::size::Size;

/// A column with one of these words in its name counts repeats, or says something about a row.
#[rustfmt::skip]
const ABOUT_A_ROW: &[&str] = &[
    "run", "trial", "iteration", "iter", "repeat", "repetition", "rep", "round", "sample", "seed",
    "note", "notes", "comment", "remark", "status", "date", "timestamp",
    "gbps", "gflops", "bandwidth", "throughput", "speedup",
];

#[derive(Clone, Copy, PartialEq)]
enum ColumnRole {
    Names,
    Numbers,
    /// Its values are words such as `mean` and `stddev`.
    Statistics,
    /// It holds a few numbers, which only some sizes have.
    Unclear,
}

pub struct Labels<'a>(Vec<(&'a OtherColumn, ColumnRole)>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    /// This is empty in a wide table.
    pub series: String,
    /// This is the row's word for what its times are, if it has one.
    pub statistic: Option<String>,
}

impl<'a> Labels<'a> {
    /// `sizes` has each row's size.
    pub fn find(columns: &'a [OtherColumn], rows: &[Row], sizes: &[Size]) -> Result<Self> {
        let roles = columns.iter().filter_map(|column| Some((column, role(column, rows, sizes)?)));
        let (unclear, sure): (Vec<_>, Vec<_>) =
            roles.partition(|&(_, role)| role == ColumnRole::Unclear);
        let labels = Self(sure);
        if let Some((column, _)) = unclear.first() {
            let places: Vec<_> = rows
                .iter()
                .zip(sizes)
                .map(|(row, size)| labels.of(row).map(|label| (label, size)))
                .try_collect()?;
            if !places.iter().all_unique() {
                bail!(
                    "sizes repeat, and it is unclear whether column `{}` tells series apart; give it words if it does, and otherwise delete it",
                    column.name
                );
            }
        }
        Ok(labels)
    }

    pub fn has(&self, column: &OtherColumn) -> bool {
        self.0.iter().any(|(label, _)| label.index == column.index)
    }

    pub fn of(&self, row: &Row) -> Result<Label> {
        let mut names = Vec::new();
        let mut statistic = None;
        for (column, role) in &self.0 {
            let value = value(row, column).with_context(|| {
                format!(
                    "line {}: column `{}` is empty; name the series in every row, or delete the column",
                    row.line, column.name
                )
            })?;
            match role {
                ColumnRole::Statistics => statistic = Some(value.to_owned()),
                ColumnRole::Numbers => names.push(format!("{} {value}", column.name)),
                ColumnRole::Names | ColumnRole::Unclear => names.push(value.to_owned()),
            }
        }
        Ok(Label { series: names.join(", "), statistic })
    }
}

/// A word for no figure, such as `null`, can still be a series' name.
fn value<'a>(row: &'a Row, column: &OtherColumn) -> Option<&'a str> {
    row.fields.get(column.index).map(String::as_str).filter(|text| !text.is_empty())
}

/// A column that tells no series apart has no role.
fn role(column: &OtherColumn, rows: &[Row], sizes: &[Size]) -> Option<ColumnRole> {
    if column.name.contains(['/', '%', '#']) || has_word(&column.name, ABOUT_A_ROW) {
        return None;
    }
    let mut sizes_by_value: HashMap<_, BTreeSet<Size>> = HashMap::new();
    for (row, &size) in rows.iter().zip(sizes) {
        sizes_by_value.entry(value(row, column)).or_default().insert(size);
    }
    // Values that follow each other along the sizes describe one series, such as its route.
    let spans = sizes_by_value.values().map(|sizes| (sizes.first(), sizes.last())).sorted();
    if spans.tuple_windows().all(|((_, end), (start, _))| end < start) {
        return None;
    }
    let size_count = sizes.iter().unique().count();
    let values = || sizes_by_value.keys().flatten();
    let is_numeric = values().all(|value| looks_numeric(value));
    // Identifiers differ in every row, and measurements in most.
    let most_labels = if is_numeric { rows.len() / 2 } else { rows.len() - 1 };
    if size_count > 1 && sizes_by_value.len() > most_labels {
        None
    } else if values().all(|value| Statistic::named(value).is_some()) {
        Some(ColumnRole::Statistics)
    } else if !is_numeric {
        Some(ColumnRole::Names)
    } else if sizes_by_value.values().all(|sizes| 2 * sizes.len() >= size_count) {
        Some(ColumnRole::Numbers)
    } else {
        Some(ColumnRole::Unclear)
    }
}
