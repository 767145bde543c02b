//! Results go to standard output, and logs to standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use comfy_table::{ContentArrangement, Table, presets};
use log::{Level, LevelFilter};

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
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header).add_rows(rows).trim_fmt()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
