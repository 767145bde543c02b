//! `clsweep trace`.

use std::fs;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use super::args::{ReportOptions, TraceOptions};
use super::{output, run};
use crate::config::nearest;
use crate::os::process;
use crate::report::programs::{self, Account};
use crate::store;
use crate::trace::profile::Profile;
use crate::trace::yardstick::{self, Yardstick};
use crate::trace::{Activity, Hook, TraceHeader, capture, program_name};

/// Returns how the program ended. Once it has run, no failure of clsweep's may change that.
pub fn trace(options: &TraceOptions) -> Result<ExitStatus> {
    let program = &options.program;
    let mut settings = vec!["events".to_owned()];
    settings.extend(
        options.capture.iter().map(|(kernel, launch)| format!("capture={kernel},launch={launch}")),
    );
    let hook = Hook::unpack()?;
    let name = program_name(&program[0]);
    let folder = store::new_folder(options.out.as_deref(), &format!("trace-{name}"))?;
    ensure!(
        !capture::folder_in(&folder).exists(),
        "{} holds a capture; choose another --out",
        folder.display()
    );
    ensure!(
        !Profile::has_records(&folder),
        "{} holds part of a trace; choose another --out",
        folder.display()
    );
    let mut command = hook.command(program, &folder, &settings)?;

    let mut header = TraceHeader::new(&program[0])?;
    let start = Instant::now();
    let status = process::run_in_foreground(&mut command).with_context(|| {
        let _ = fs::remove_dir(&folder);
        format!("cannot start {}", program[0].display())
    })?;
    header.wall_ns = start.elapsed().into();
    header.failure = (!status.success()).then(|| status.to_string());
    if let Err(error) = conclude(&folder, &header, options) {
        log::error!("{error:#}");
    }
    Ok(status)
}

fn conclude(folder: &Path, header: &TraceHeader, options: &TraceOptions) -> Result<()> {
    let profile = Profile::read(folder, header)?;
    if let Err(error) = require_calls(&profile, header) {
        Profile::remove_records(folder);
        let _ = fs::remove_dir(folder);
        return Err(error);
    }
    header.write(folder)?;
    // Whoever stops a program does not want to wait for a measurement.
    if let Some((config, devices)) =
        yardstick::config(&profile).filter(|_| header.failure.is_none())
    {
        log::info!("Measuring the same transfers and allocations, to compare");
        if let Err(error) = run::quietly(&config, &devices, &yardstick::folder_in(folder)) {
            log::warn!("they could not be measured: {error:#}");
        }
    }
    let summary = account(folder, header, &profile)?.write(folder, !options.no_charts)?;
    // Standard output is the program's.
    if log::log_enabled!(log::Level::Info) {
        anstream::eprintln!("\n{}", output::summary_text(summary, folder));
    }
    let Some((kernel, launch)) = &options.capture else { return Ok(()) };
    let config = capture::write_config(folder, kernel).context("cannot write the capture")?;
    let config = config.ok_or_else(|| {
        anyhow!("nothing was captured: {}", why_not_captured(&profile, kernel, *launch))
    })?;
    log::info!("Captured {kernel}, with its data. Sweep it with: clsweep run {}", config.display());
    Ok(())
}

pub fn require_calls(profile: &Profile, header: &TraceHeader) -> Result<()> {
    let program = &header.program;
    ensure!(
        profile.processes > 0,
        "nothing was recorded, since {program} never asked an OpenCL loader for its platforms. It may not use OpenCL as it was started, open a driver itself, or clear its environment; or the temporary folder may forbid running code, in which case set TMPDIR"
    );
    let warnings = profile.warnings.iter().map(|warning| format!("; {warning}")).join("");
    ensure!(
        !profile.streams.is_empty(),
        "nothing was recorded, since {program} listed the OpenCL platforms, but made no queue, buffer or build{warnings}. It may have found no device that it wants"
    );
    Ok(())
}

fn why_not_captured(profile: &Profile, kernel: &str, launch: u64) -> String {
    let launched = profile.with(Activity::Kernel);
    let launches: u64 = launched
        .clone()
        .filter(|stream| stream.description.subject == kernel)
        .map(|stream| stream.totals.calls)
        .sum();
    match profile.warnings.first() {
        _ if launches == 0 => {
            let names = launched.map(|stream| &stream.description.subject).unique().collect_vec();
            format!("the program never launched `{kernel}`{}", nearest(kernel, &names))
        }
        Some(warning) => warning.clone(),
        None => format!("no process launched `{kernel}` {launch} times"),
    }
}

fn account<'a>(folder: &Path, header: &'a TraceHeader, profile: &Profile) -> Result<Account<'a>> {
    let measured = yardstick::folder_in(folder);
    let run = store::holds_run(&measured).then(|| super::open(&measured)).transpose()?;
    let yardstick = run.map(|(run, results)| Yardstick {
        results,
        labels: run.devices.into_iter().map(|device| (device.name, device.label)).collect(),
    });
    programs::trace::account(folder, header, profile, yardstick.as_ref())
}

/// Writes a stored trace's report again.
pub fn report(folder: &Path, options: ReportOptions) -> Result<()> {
    let header = TraceHeader::open(folder)?;
    let profile = Profile::read(folder, &header)?;
    ensure!(!profile.streams.is_empty(), "{} has lost its records", folder.display());
    show(account(folder, &header, &profile)?, folder, options)
}

pub fn show(account: Account, folder: &Path, options: ReportOptions) -> Result<()> {
    ensure!(options.fail_slower.is_none(), "--fail-slower judges only runs of a config");
    let json = options.json.then(|| account.as_json());
    let summary = account.write(folder, !options.no_charts)?;
    json.map_or_else(
        || output::print_summary(summary, folder),
        |json| output::print(json.trim_end()),
    )
}
