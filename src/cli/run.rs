//! `clsweep run`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::args::{ReportOptions, RunOptions};
use super::progress::Progress;
use super::{Exit, devices, dry_run, output};
use crate::analysis::results::Results;
use crate::config::{self, Config, ConfigFile, Selector, shipped};
use crate::model::visit::Visit;
use crate::plan::{HostLimits, Plan};
use crate::report::run::RunReport;
use crate::report::words::count;
use crate::store::{self, Header, Machine, RunWriter};
use crate::worker::{Supervisor, interrupt};
use crate::{os, sweep, text_file, worker};

pub fn run(options: &RunOptions) -> Result<Exit> {
    let given = options.config.as_deref().map(read_source).transpose()?;
    let resumed = options.resume.then(|| find_run(options, given.as_ref())).transpose()?.flatten();
    let stored = resumed.as_ref().map(|(_, header)| header).filter(|_| given.is_none());
    let selectors = stored
        .filter(|_| options.devices.is_empty())
        .map_or_else(|| options.devices.clone(), stored_selectors);
    let narrowing = stored
        .filter(|_| options.narrowing.is_empty())
        .map_or(&options.narrowing, |header| &header.narrowing)
        .clone();
    let source = given.or(stored.map(Header::config_file)).or(narrowing.one_off());
    let source = source.unwrap_or_else(|| shipped::QUICK.file());
    let mut config = Config::parse(&source)?;
    narrowing.apply(&mut config)?;
    if !selectors.is_empty() {
        config.sweeps.iter_mut().for_each(|sweep| sweep.devices = selectors.clone());
    }
    let (plan, mut supervisor, warnings) = prepare(&config, options.dry_run)?;
    super::check_gate(options.report, plan.cells.iter().map(|planned| &*planned.cell.series))?;
    if !options.dry_run && resumed.is_none() {
        sweep::start_first_builds(&plan, &mut supervisor)?;
    }
    sweep::try_custom_kernels(&plan, &mut supervisor)?;
    if let Some(advice) = dry_run::advice_to_search(&plan) {
        log::warn!("{advice}");
    }
    if options.dry_run {
        output::print(&dry_run::describe(&plan))?;
    }
    let measurable = plan.jobs().count();
    if measurable == 0 {
        let reasons = plan
            .cells
            .iter()
            .filter_map(|planned| Some(&planned.job.as_ref().err()?.reason))
            .unique();
        bail!(
            "nothing can be measured, since every cell is skipped:\n  {}",
            reasons.format("\n  ")
        );
    }
    if options.dry_run {
        return Ok(Exit::Done);
    }

    let header =
        Header { narrowing, ..Header::new(&source.text, &selectors, &config, &plan, warnings)? };
    let (mut writer, header, visits) = match resumed {
        Some((folder, mut stored)) => {
            let (writer, visits) = reopen(&folder, &mut stored, &header, &source)?;
            (writer, stored, visits)
        }
        None => (RunWriter::create(options.out.as_deref(), &header)?, header, Vec::new()),
    };
    let devices = plan
        .devices
        .iter()
        .flat_map(|device| device.participants())
        .map(|device| &device.label)
        .unique()
        .join(" and ");
    match plan.cells_in_spaces() {
        Some(cells) => log::info!("Searching {cells} cells on {devices}"),
        None => log::info!("Measuring {} on {devices}", count(measurable, "cell")),
    }

    let how_to_resume = "the same command with --resume measures the rest";
    let visits = sweep::run(&plan, visits, supervisor, &mut writer, &mut Progress::new(&plan))
        .with_context(|| {
            format!("the run stopped (what it measured is kept, and {how_to_resume})")
        })?;
    // Charts would take seconds more.
    let no_charts = options.report.no_charts || interrupt::was_pressed();
    let report = RunReport::new(&header, Results::new(&header.sweeps, &visits));
    let exit =
        super::report(writer.folder(), report, ReportOptions { no_charts, ..options.report })?;
    if interrupt::was_pressed() {
        log::warn!("interrupted; {how_to_resume}, and `clsweep report` draws the charts so far");
        return Ok(Exit::Interrupted);
    }
    Ok(exit)
}

/// Measures a config into a folder, and shows nothing of it.
pub fn quietly(source: &ConfigFile, devices: &[Selector], folder: &Path) -> Result<()> {
    let mut config = Config::parse(source)?;
    config.sweeps.iter_mut().for_each(|sweep| sweep.devices = devices.into());
    let (plan, supervisor, warnings) = prepare(&config, false)?;
    let header = Header::new(&source.text, devices, &config, &plan, warnings)?;
    let mut writer = RunWriter::create(Some(folder), &header)?;
    sweep::run(&plan, Vec::new(), supervisor, &mut writer, &mut ()).map(drop)
}

/// Finds the run to continue. With a config and a folder that holds no run yet there is none, so
/// that a job script can always pass `--resume`.
fn find_run(options: &RunOptions, given: Option<&ConfigFile>) -> Result<Option<(PathBuf, Header)>> {
    let folder = match &options.out {
        Some(folder) if given.is_some() && !store::holds_run(folder) => return Ok(None),
        Some(folder) => folder.clone(),
        None => {
            let name = given.map(Config::parse).transpose()?.map(|config| config.name);
            store::latest_run(name.as_deref())
                .context("there is no such run under plots to resume; name its folder with --out")?
        }
    };
    Ok(Some((folder.clone(), Header::open(&folder)?)))
}

fn stored_selectors(header: &Header) -> Vec<Selector> {
    header.device_override.iter().filter_map(|text| text.parse().ok()).collect()
}

fn reopen(
    folder: &Path,
    stored: &mut Header,
    now: &Header,
    source: &ConfigFile,
) -> Result<(RunWriter, Vec<Visit>)> {
    let differences = stored.differences(now, source);
    if !differences.is_empty() {
        bail!(
            "cannot resume {}, since its figures would not be comparable:\n  {}",
            folder.display(),
            differences.join("\n  ")
        );
    }
    let (writer, salvage) = RunWriter::reopen(folder, stored)?;
    let visits = super::warn_of_damage(salvage, folder, stored);
    log::info!("Resuming {} after {}", folder.display(), count(visits.len(), "visit"));
    Ok((writer, visits))
}

fn read_source(path: &Path) -> Result<ConfigFile> {
    let file = path.display().to_string();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    if path.extension().is_some_and(|extension| extension == "cl") {
        bail!("{file} is a kernel, and a config must name it; `clsweep init {file}` writes one");
    }
    if !path.exists() && shipped::ALL.iter().any(|config| config.name == stem) {
        bail!("there is no file {file}; `clsweep init {stem}` writes {stem}.toml into this folder");
    }
    let text = text_file::read(path, config::MAX_FILE)?;
    Ok(ConfigFile {
        path: file,
        stem: stem.into(),
        text,
        folder: path.parent().map(Path::to_owned),
    })
}

/// Logs the warnings as they arise, and returns them to be stored with the run.
fn prepare(config: &Config, is_dry_run: bool) -> Result<(Plan, Supervisor, Vec<String>)> {
    let mut listing = worker::list_devices(&config.corrections, config.measure.timeout)?;
    let mut selectors = config.sweeps.iter().flat_map(|sweep| &sweep.devices);
    let mut warnings = devices::warnings(&listing, selectors.any(Selector::asks_for_gpus));
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let host = HostLimits {
        has_glibc: os::allocator::IS_CONTROLLABLE,
        free_memory: Machine::free_memory()?,
    };
    listing.devices.push(Machine::this()?.as_device());
    let make = if is_dry_run { Plan::outline } else { Plan::new };
    let plan = make(config, &listing.devices, host)?;
    let of_devices =
        plan.devices.iter().flat_map(|device| device.participants()).flat_map(|device| {
            device.sensors.warnings.iter().map(|warning| format!("{} {warning}", device.label))
        });
    let later = plan.warnings.iter().cloned().chain(of_devices.unique()).collect_vec();
    later.iter().for_each(|warning| log::warn!("{warning}"));
    warnings.extend(later);
    let supervisor = Supervisor::new(listing.drivers, plan.measure.timeout, host.free_memory);
    Ok((plan, supervisor, warnings))
}
