//! Results go to standard output, and logs to standard error.

use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use comfy_table::{ContentArrangement, presets};
use itertools::{Itertools, chain};
use log::{Level, LevelFilter};

use crate::report::section::{Section, Table};
use crate::report::summary::Summary;

/// A section shows this many of its items or rows.
const MOST_LINES: usize = 16;
const SCREEN_LINES: usize = 40;
const MOST_COLUMNS: u16 = 100;
const HEADING: Style = Style::new().bold();
const ACTION: Style = AnsiColor::Cyan.on_default();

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

/// Prints a line or more, with its colours only on a terminal that takes them. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Aligned columns, wrapped to the terminal's width if there is one.
pub fn table(table: Table) -> String {
    layout(table).trim_fmt()
}

fn layout(Table { header, rows }: Table) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header).add_rows(rows);
    table
}

pub fn print_summary(summary: Summary, folder: &Path) -> Result<()> {
    print(&summary_text(summary, folder))
}

/// Each section is cut short, since the folder has everything.
pub fn summary_text(summary: Summary, folder: &Path) -> String {
    let width = comfy_table::Table::new().width().unwrap_or(MOST_COLUMNS).min(MOST_COLUMNS);
    let wrap = |text: &str, first_indent, indent| {
        let options = textwrap::Options::new(width.into())
            .initial_indent(first_indent)
            .subsequent_indent(indent);
        textwrap::fill(
            &text.replace('`', ""),
            options.word_splitter(textwrap::WordSplitter::NoHyphenation),
        )
    };
    let heading = |text: &str| format!("{HEADING}{}{HEADING:#}", wrap(text, "", ""));

    let describe = |mut section: Section| {
        let hidden = section.items.len().saturating_sub(MOST_LINES)
            + section.table.rows.len().saturating_sub(MOST_LINES);
        section.table.rows.truncate(MOST_LINES);
        let items =
            section.items.iter().take(MOST_LINES).map(|item| wrap(&item.lead, "  ", "    "));
        let rows = (!section.table.rows.is_empty())
            .then(|| layout(section.table).set_width(width).trim_fmt());
        let more = (hidden > 0).then(|| format!("  and {hidden} more in report.html"));
        chain!([heading(&section.heading)], items, rows, more).join("\n")
    };
    let sections = summary.sections.into_iter().map(describe).collect_vec();
    let ending = format!(
        "Open report.html for the charts and all figures.\nResults are in {}",
        folder.display()
    );

    let card = summary.card.map(|card| {
        [heading(&card.heading), layout(card.table).set_width(width).trim_fmt()].join("\n")
    });

    let headlines = summary.headlines.iter().flat_map(|headline| {
        let action = Some(&headline.action).filter(|action| !action.is_empty());
        let action =
            action.map(|action| format!("{ACTION}{}{ACTION:#}", wrap(action, "  → ", "    ")));
        chain([wrap(&headline.finding, "• ", "  ")], action)
    });
    let findings = (!summary.headlines.is_empty())
        .then(|| chain([heading(&summary.heading)], headlines).join("\n"));

    // The ending takes two lines, and a blank one stands before it and after the findings.
    let mut lines = 4 + chain(&findings, &sections).map(|text| text.lines().count()).sum::<usize>();
    let maps = summary.maps.into_iter().map(describe).filter(|map| {
        let fits = lines + map.lines().count() <= SCREEN_LINES;
        lines += if fits { map.lines().count() } else { 0 };
        fits
    });
    let body = maps.chain(sections).join("\n");
    chain!(card, findings, [body, ending]).filter(|part| !part.is_empty()).join("\n\n")
}
