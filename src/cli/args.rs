//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueHint};
use clap_complete::Shell;
use log::LevelFilter;

use crate::config::{Narrowing, Selector, is_identifier, parse_percent};
use crate::worker;

const EXIT_STATUS: &str = "Exit status: 0 done (skipped cells are fine), 1 a cell or a gate failed, \
    2 bad usage or input, or nothing to measure, 130 interrupted.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: CliCommand,
    /// Log each visit, and what drivers print
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Log only errors, and show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

impl Arguments {
    pub fn log_level(&self) -> LevelFilter {
        match self.verbose {
            _ if self.quiet => LevelFilter::Error,
            0 => LevelFilter::Info,
            _ => LevelFilter::Debug,
        }
    }
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Measure a config's sweeps, then write tables and charts
    Run(RunOptions),
    /// Run a program as it is, and show where its time goes; the exit status is the program's
    Trace(TraceOptions),
    /// Run a program many times under changes to its buffers and launches, and rank those
    Try(TryOptions),
    /// List the OpenCL devices with their selectors, limits and usable strategies
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a shipped config into the current folder, or list them; or write one for a .cl file
    Init {
        /// The config to write, such as apu; or a file of kernels
        #[arg(value_name = "NAME|FILE.cl")]
        name: Option<String>,
    },
    /// Write a stored run's or trace's tables and charts again; needs no OpenCL
    Report {
        /// The run's folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        report: ReportOptions,
    },
    /// Print the winner's build options and work group, for a build script; needs no OpenCL
    Best(BestOptions),
    /// Set runs or traces side by side, with the first as the baseline; needs no OpenCL
    Compare(CompareOptions),
    /// Find cliffs and winners in another tool's timings; needs no OpenCL
    Analyze {
        /// A CSV file with a size column, and a time column such as `default (ms)` for each series
        #[arg(value_name = "TABLE.csv")]
        table: PathBuf,
        /// The report's folder [default: plots/TABLE-TIMESTAMP]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print a shell's completions
    Completions { shell: Shell },
    /// Print the JSON Schema of a config, for an editor
    Schema,
    #[command(name = worker::SUBCOMMAND, hide = true)]
    Worker,
}

#[derive(Args)]
pub struct RunOptions {
    /// A TOML file; without one, a short built-in sweep runs
    pub config: Option<PathBuf>,
    /// The run's folder [default: plots/NAME-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace the config's devices: all, gpu, cpu, integrated, discrete, PLATFORM:DEVICE, or part
    /// of a name. May be repeated
    #[arg(long = "device", value_name = "SELECTOR", value_hint = ValueHint::Other)]
    pub devices: Vec<Selector>,
    /// List the cells, the skips and a time estimate, and measure nothing
    #[arg(long, conflicts_with = "json")]
    pub dry_run: bool,
    /// Measure only what the run in --out lacks, or else the config's latest run under plots
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub narrowing: Narrowing,
    #[command(flatten)]
    pub report: ReportOptions,
}

#[derive(Args, Clone, Copy)]
pub struct ReportOptions {
    /// Draw no charts
    #[arg(long)]
    pub no_charts: bool,
    /// Print the findings and the cells as JSON, instead of the summary
    #[arg(long)]
    pub json: bool,
    /// Exit with 1 if a kernel is slower by this much (such as 5%) than the first that solves its problem
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_slower: Option<f64>,
    /// Also exit with 1 where noise could hide such a slowdown
    #[arg(long, requires = "fail_slower")]
    pub fail_unclear: bool,
}

#[derive(Args)]
pub struct TraceOptions {
    /// The trace's folder [default: plots/trace-PROGRAM-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Write the kernel's first launch, or its Nth, as a config with the program's own data
    #[arg(long, value_name = "KERNEL[:N]", value_parser = parse_launch, value_hint = ValueHint::Other)]
    pub capture: Option<(String, u64)>,
    /// Draw no charts
    #[arg(long)]
    pub no_charts: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub program: Vec<OsString>,
}

#[derive(Args)]
pub struct TryOptions {
    /// The report's folder [default: plots/try-PROGRAM-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Draw no charts
    #[arg(long)]
    pub no_charts: bool,
    /// Print JSON instead of the summary
    #[arg(long)]
    pub json: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub program: Vec<OsString>,
}

fn parse_launch(text: &str) -> Result<(String, u64), String> {
    let (kernel, number) = text.split_once(':').unwrap_or((text, "1"));
    let number = number.parse().ok().filter(|&number| number > 0 && is_identifier(kernel));
    let number =
        number.ok_or("write a kernel's name, or that and a launch's number such as blur:3")?;
    Ok((kernel.into(), number))
}

#[derive(Args)]
pub struct BestOptions {
    /// The run's folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Only on this device
    #[arg(long, value_name = "SELECTOR", value_hint = ValueHint::Other)]
    pub device: Option<Selector>,
    /// Only in this sweep
    #[arg(long, value_name = "NAME")]
    pub sweep: Option<String>,
    /// Only for this kernel, or for the problem that rival kernels solve
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// At this size [default: the largest]
    #[arg(long)]
    pub size: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct CompareOptions {
    /// The runs' folders
    #[arg(value_name = "DIR", required = true, num_args = 2..)]
    pub folders: Vec<PathBuf>,
    /// The report's folder [default: plots/compare-TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Exit with 1 if a cell has lost its figure, or is slower by this much (such as 10%) beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_slower: Option<f64>,
    /// Also exit with 1 where noise could hide such a slowdown (of 10%, without --fail-slower)
    #[arg(long)]
    pub fail_unclear: bool,
    /// Draw no charts
    #[arg(long)]
    pub no_charts: bool,
}
