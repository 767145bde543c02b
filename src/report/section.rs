//! Text and tables, as both the terminal and the page take them.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub struct Section {
    pub heading: String,
    pub items: Vec<Item>,
    pub table: Table,
}

/// A statement, and what only the page has room for.
#[derive(Clone, Serialize)]
pub struct Item {
    pub lead: String,
    pub detail: String,
}

#[derive(Clone, Default, Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Section {
    pub fn of_items(heading: &str, items: impl IntoIterator<Item = impl Into<Item>>) -> Self {
        Self {
            heading: heading.into(),
            items: items.into_iter().map(Into::into).collect(),
            table: Table::default(),
        }
    }

    pub fn of_table(heading: &str, table: Table) -> Self {
        Self { heading: heading.into(), items: Vec::new(), table }
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.table.rows.is_empty()
    }
}

impl From<String> for Item {
    fn from(lead: String) -> Self {
        Self { lead, detail: String::new() }
    }
}

impl Table {
    pub fn new<const N: usize>(
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        Self {
            header: header.map(String::from).into(),
            rows: rows.into_iter().map(Vec::from).collect(),
        }
    }

    pub fn without_empty_columns(mut self) -> Self {
        let is_kept = |index: usize| self.rows.iter().any(|row| !row[index].is_empty());
        let kept: Vec<bool> = (0..self.header.len()).map(is_kept).collect();
        for row in self.rows.iter_mut().chain([&mut self.header]) {
            let mut kept = kept.iter();
            row.retain(|_| kept.next() == Some(&true));
        }
        self
    }

    pub fn to_csv(&self) -> Result<Vec<u8>> {
        // A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first.
        let as_text = |field: &String| {
            if field.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                format!("'{field}")
            } else {
                field.clone()
            }
        };
        let mut csv = csv::Writer::from_writer(Vec::new());
        for row in [&self.header].into_iter().chain(&self.rows) {
            csv.write_record(row.iter().map(as_text))?;
        }
        Ok(csv.into_inner()?)
    }
}
