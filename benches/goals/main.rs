//! Measures clsweep against its speed goals, each beside a yardstick from the same run.
//! `scripts/bench` installs the peers, and then runs this.

mod card;
mod ceilings;
mod decisions;
mod estimates;
mod launch;
mod neighbour;
mod repeats;
mod scale;
mod spaces;
mod sweep;
mod tables;
mod tools;
mod tracing;
mod tuning;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use clsweep::config::Selector;
use clsweep::model::device::Device;
use itertools::iproduct;

use self::tools::{Run, Tools};

#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    topics: Vec<Topic>,
    /// The devices to set against the peers
    #[arg(long, default_value = "all")]
    device: Selector,
    /// How often each side runs, by turns
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// The binary to measure, on a machine that did not build it
    #[arg(long, default_value = env!("CARGO_BIN_EXE_clsweep"))]
    clsweep: PathBuf,
    /// A Python that has Kernel Tuner and PyOpenCL
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Judge these stored runs of one config as `decisions` does, and measure nothing
    #[arg(long, num_args = 2.., value_name = "FOLDER")]
    stored: Vec<PathBuf>,
    /// Search these recorded spaces, and measure nothing
    #[arg(long, num_args = 1.., value_name = "TABLE")]
    spaces: Vec<PathBuf>,
    /// Only print the yardsticks of `launch` for this device.
    #[arg(long, hide = true)]
    bare: Option<Selector>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Topic {
    /// A SAXPY sweep, against Kernel Tuner
    Sweep,
    /// `clsweep run` with no config, against clpeak
    Card,
    /// An empty kernel, against a bare enqueue and finish
    Launch,
    /// How well separate runs agree
    Repeats,
    /// How much of the main job gets a verdict, and whether the next run agrees
    Decisions,
    /// Verdicts and cliffs beside a busy process
    Neighbour,
    /// The dry run's estimate for each shipped config
    Estimates,
    /// A GEMM's small space and its whole one, against Kernel Tuner
    Tuning,
    /// What `trace` adds to a program
    Tracing,
    /// Kernels and transfers, against the hardware's limit
    Ceilings,
    /// `report` and `compare` on large runs
    Scale,
    /// `analyze` on the largest tables that it takes
    Tables,
}

type OnDevice = fn(&Tools, &Device) -> Result<()>;

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(selector) = &options.bare {
        return launch::print_bare(selector);
    }
    if !options.spaces.is_empty() {
        return options.spaces.iter().try_for_each(|file| spaces::search(file));
    }
    if !options.stored.is_empty() {
        let runs = options.stored.iter().map(|folder| Run::open(folder));
        return decisions::judge(&runs.collect::<Result<Vec<_>>>()?);
    }
    let tools = Tools::new(options.clsweep, options.python, options.runs)?;
    let is_wanted = |topic| options.topics.is_empty() || options.topics.contains(&topic);
    let on_each: [(Topic, OnDevice); 9] = [
        (Topic::Sweep, sweep::measure),
        (Topic::Card, card::measure),
        (Topic::Launch, launch::measure),
        (Topic::Repeats, repeats::measure),
        (Topic::Decisions, decisions::measure),
        (Topic::Neighbour, neighbour::measure),
        (Topic::Estimates, estimates::measure),
        (Topic::Tracing, tracing::measure),
        (Topic::Tuning, tuning::measure),
    ];
    let devices = options.device.choose(&tools.devices()?);
    // A peer that is missing costs only its own topic.
    let mut failures = 0;
    let mut attempt = |topic, measure: &dyn Fn() -> Result<()>| {
        if is_wanted(topic)
            && let Err(error) = measure()
        {
            println!("  not measured: {error:#}");
            failures += 1;
        }
    };
    for (device, (topic, measure)) in iproduct!(&devices, on_each) {
        attempt(topic, &|| measure(&tools, device));
    }
    attempt(Topic::Ceilings, &|| ceilings::measure(&tools));
    attempt(Topic::Tables, &|| tables::measure(&tools));
    attempt(Topic::Scale, &|| scale::measure(&tools));
    ensure!(failures == 0, "some topics were not measured");
    Ok(())
}

enum Goal {
    AtLeast(f64),
    AtMost(f64),
    /// The figure only gives context.
    None,
}

fn print(what: &str, value: f64, goal: Goal) {
    let verdict = |words: &str, limit: f64, is_met: bool| {
        format!("goal {words} {limit}: {}", if is_met { "met" } else { "MISSED" })
    };
    let verdict = match goal {
        Goal::AtLeast(least) => verdict("at least", least, value >= least),
        Goal::AtMost(most) => verdict("at most", most, value <= most),
        Goal::None => String::new(),
    };
    println!("  {what:<72}{value:>9.3}  {verdict}");
}
