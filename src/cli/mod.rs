//! The commands, and all that they print.

mod analyze;
mod args;
mod compare;
mod completions;
mod devices;
mod dry_run;
mod init;
mod output;
mod progress;
mod run;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use self::args::{Arguments, CliCommand};
use crate::analysis::results::{CellResult, Results};
use crate::report::run::RunReport;
use crate::store::{Header, Lines, Salvage};
use crate::{config, worker};

#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Interrupted = worker::interrupt::EXIT_STATUS as isize,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    output::start_logging(arguments.log_level());
    let exit = dispatch(arguments.command).unwrap_or_else(|error| {
        log::error!("{error:#}");
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: CliCommand) -> Result<Exit> {
    match command {
        CliCommand::Run(options) => return run::run(&options),
        CliCommand::Report { folder, no_charts } => {
            let (header, results) = open(&folder)?;
            return report(&folder, RunReport::new(&header, results), no_charts);
        }
        CliCommand::Compare(options) => return compare::compare(&options),
        CliCommand::Analyze { table, out } => analyze::analyze(&table, out.as_deref())?,
        CliCommand::Devices { json } => devices::list(json)?,
        CliCommand::Init { name } => init::init(name.as_deref())?,
        CliCommand::Completions { shell } => completions::print(shell)?,
        CliCommand::Schema => output::print(&format!("{:#}", config::schema()))?,
        CliCommand::Worker => worker::serve()?,
    }
    Ok(Exit::Done)
}

fn open(folder: &Path) -> Result<(Header, Results)> {
    let mut header = Header::open(folder)?;
    let salvage = Lines::open(folder, &header)?.by_cell(CellResult::of);
    let cells = warn_of_damage(salvage, folder, &mut header);
    let results = Results::of_cells(&header.sweeps, cells);
    Ok((header, results))
}

/// The warning joins the run's own, so that the page shows it too.
fn warn_of_damage<T>(salvage: Salvage<T>, folder: &Path, header: &mut Header) -> Vec<T> {
    if let Some(warning) = salvage.warning() {
        log::warn!("in {}, {warning}", folder.display());
        header.warnings.push(warning);
    }
    salvage.intact
}

fn report(folder: &Path, report: RunReport, no_charts: bool) -> Result<Exit> {
    output::print_summary(report.write(folder, !no_charts)?, folder)?;
    Ok(match (report.results.has_failures(), report.results.problems().is_empty()) {
        (true, _) => Exit::Failed,
        (_, true) => {
            log::error!("no cell was measured");
            Exit::BadInput
        }
        _ => Exit::Done,
    })
}
