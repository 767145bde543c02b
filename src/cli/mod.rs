//! The commands, and all that they print.

mod analyze;
mod args;
mod best;
mod compare;
mod completions;
mod devices;
mod dry_run;
mod init;
mod output;
mod progress;
mod run;
mod trace;
mod trial;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use self::args::{Arguments, CliCommand, ReportOptions};
use crate::analysis::results::{CellResult, Results};
use crate::model::cell::{Axis, Series, varying};
use crate::report::run::RunReport;
use crate::store::{Header, Lines, Salvage};
use crate::trace::TraceHeader;
use crate::trace::trial::Trial;
use crate::{config, os, worker};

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
        CliCommand::Trace(options) => os::process::end_like(trace::trace(&options)?),
        CliCommand::Try(options) => return trial::try_changes(&options),
        CliCommand::Report { folder, report } if TraceHeader::is_in(&folder) => {
            trace::report(&folder, report)?
        }
        CliCommand::Report { folder, report } if Trial::is_in(&folder) => {
            trial::report(&folder, report)?
        }
        CliCommand::Report { folder, report: options } => {
            let (header, results) = open(&folder)?;
            return report(&folder, RunReport::new(&header, results), options);
        }
        CliCommand::Compare(options) => return compare::compare(&options),
        CliCommand::Best(options) => best::print(&options)?,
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

fn report(folder: &Path, mut report: RunReport, options: ReportOptions) -> Result<Exit> {
    let all_series = report.results.series.iter().map(|result| &result.series);
    check_gate(options, all_series)?;
    let gate = options.fail_slower.map(|threshold| report.gate(threshold, options.fail_unclear));
    let summary = report.write(folder, !options.no_charts)?;
    if options.json {
        output::print(report.as_json(folder).trim_end())?;
    } else {
        output::print_summary(summary, folder)?;
    }
    let has_failed = report.results.has_failures() || gate.is_some_and(|gate| gate.fails());
    if has_failed {
        return Ok(Exit::Failed);
    }
    if report.results.problems().is_empty() {
        log::error!("no cell was measured");
        return Ok(Exit::BadInput);
    }
    Ok(Exit::Done)
}

/// A gate with nothing to judge would always pass.
fn check_gate<'a>(
    options: ReportOptions,
    series: impl Iterator<Item = &'a Series> + Clone,
) -> Result<()> {
    ensure!(
        options.fail_slower.is_none() || !varying([Axis::Solves], series).is_empty(),
        "--fail-slower needs two kernels with the same `solves`; to gate one run on another, use `clsweep compare`"
    );
    Ok(())
}
