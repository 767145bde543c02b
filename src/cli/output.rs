//! Results go to standard output, and logs to standard error.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use comfy_table::{ContentArrangement, presets};
use itertools::{Itertools, chain};
use log::{Level, LevelFilter};

use crate::report::section::{Section, Table};

const MOST_LINES: usize = 16;

pub fn start_logging(level: LevelFilter) {
    env_logger::Builder::new()
        .filter_module("clsweep", level)
        .parse_default_env()
        .format(|line, record| {
            let style = line.default_level_style(record.level());
            match record.level() {
                Level::Error => writeln!(line, "{style}error:{style:#} {}", record.args()),
                Level::Warn => writeln!(line, "{style}warning:{style:#} {}", record.args()),
                _ => writeln!(line, "{}", record.args()),
            }
        })
        .init();
}

/// Prints a line or more. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Aligned columns, wrapped to the terminal's width if there is one.
pub fn table(Table { header, rows }: Table) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header).add_rows(rows).trim_fmt()
}

/// Prints the sections, each cut short since the folder has everything, and then the folder.
pub fn print_summary(sections: Vec<Section>, folder: &Path) -> Result<()> {
    let describe = |Section { heading, items, table: mut rows }: Section| {
        let hidden =
            items.len().saturating_sub(MOST_LINES) + rows.rows.len().saturating_sub(MOST_LINES);
        rows.rows.truncate(MOST_LINES);
        let items = items.into_iter().take(MOST_LINES).map(|item| format!(" {}", item.lead));
        let rows = (!rows.rows.is_empty()).then(|| table(rows));
        chain!(
            [heading],
            items,
            rows,
            (hidden > 0).then(|| format!(" and {hidden} more in report.html"))
        )
        .join("\n")
    };
    let parts = sections.into_iter().filter(|section| !section.is_empty()).map(describe);
    print(&chain(parts, [format!("Results are in {}", folder.display())]).join("\n\n"))
}
