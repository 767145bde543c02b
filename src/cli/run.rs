//! `clsweep run`.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::args::RunOptions;
use super::progress::Progress;
use super::{Exit, devices, dry_run, output};
use crate::config::{self, Config, Source, shipped};
use crate::plan::{self, Host, Plan};
use crate::report::words::count;
use crate::store::{Header, Machine, Run, Writer};
use crate::{os, sweep, text_file, worker};

pub fn run(options: &RunOptions) -> Result<Exit> {
    let source =
        options.config.as_deref().map_or_else(|| Ok(shipped::QUICK.source()), read_source)?;
    let mut config = Config::parse(&source)?;
    if !options.devices.is_empty() {
        config.sweeps.iter_mut().for_each(|sweep| sweep.devices = options.devices.clone());
    }
    let (plan, warnings) = make_plan(&config)?;
    if options.dry_run {
        output::print(&dry_run::describe(&plan))?;
    }
    if plan.cells.iter().all(|cell| plan.obstacle(cell).is_some()) {
        let reasons = plan.cells.iter().filter_map(|cell| plan.obstacle(cell)).unique();
        bail!(
            "nothing can be measured, since every cell is skipped:\n  {}",
            reasons.format("\n  ")
        );
    }
    if options.dry_run {
        return Ok(Exit::Done);
    }

    let header = Header::new(&source.text, &options.devices, &config, &plan, warnings)?;
    let mut writer = Writer::create(options.out.as_deref(), &header)?;
    let devices = plan.devices.iter().map(|device| &device.label).join(" and ");
    log::info!("Measuring {} on {devices}", count(plan.cells.len(), "cell"));
    let visits = sweep::run(&plan, &mut writer, &mut Progress::new(&plan))?;
    super::report(writer.folder(), &Run { header, visits }, options.no_charts)
}

fn read_source(path: &Path) -> Result<Source> {
    let text = text_file::read(path, config::MAX_FILE)?;
    Ok(Source {
        file: path.display().to_string(),
        stem: path.file_stem().unwrap_or_default().to_string_lossy().into(),
        text,
    })
}

/// Logs the warnings as they arise, and returns them to be stored with the run.
fn make_plan(config: &Config) -> Result<(Plan, Vec<String>)> {
    let (mut devices, unreadable) = worker::list_devices(config.measure.timeout)?;
    plan::correct_classes(config, &mut devices);
    let mut warnings =
        devices::no_gpu_warning(&devices).into_iter().chain(unreadable).collect_vec();
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let host =
        Host { has_glibc: os::allocator::IS_CONTROLLABLE, free_memory: Machine::free_memory()? };
    let plan = Plan::new(config, &devices, host)?;
    plan.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    warnings.extend(plan.warnings.clone());
    Ok((plan, warnings))
}
