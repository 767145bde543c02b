//! `clsweep try`.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::args::{ReportOptions, TryOptions};
use super::{Exit, devices, trace};
use crate::report::programs;
use crate::store;
use crate::trace::changes::{self, Change};
use crate::trace::program_name;
use crate::trace::trial::{FEWEST_LAPS, MOST_LAPS, Row, Runner, Trial};
use crate::worker;
use crate::worker::interrupt::{self, Interrupted};

pub fn try_changes(options: &TryOptions) -> Result<Exit> {
    let program = &options.program;
    let name = program_name(&program[0]);
    let folder = store::new_folder(options.out.as_deref(), &format!("try-{name}"))?;
    log::warn!(
        "{name} will now run many times ({FEWEST_LAPS} to {MOST_LAPS} for each change), with no input and its output hidden. Whatever else it does, it does each time"
    );
    let _catching = interrupt::Catching::start()?;
    let trial = match measure(program) {
        Ok(trial) => trial,
        Err(error) => {
            let _ = std::fs::remove_dir(&folder);
            return if error.is::<Interrupted>() { Ok(Exit::Interrupted) } else { Err(error) };
        }
    };
    trial.write(&folder)?;
    let shown = ReportOptions {
        no_charts: options.no_charts,
        json: options.json,
        fail_slower: None,
        fail_unclear: false,
    };
    trace::show(programs::trial::account(&folder, &trial)?, &folder, shown)?;
    Ok(if interrupt::was_pressed() { Exit::Interrupted } else { Exit::Done })
}

/// After Ctrl-C, this returns the laps so far, if there are any.
fn measure(program: &[std::ffi::OsString]) -> Result<Trial> {
    let mut runner = Runner::new(program)?;
    // The first run fills the driver's cache, so only the second shows where the time goes.
    let (header, profile) = runner.trace("")?;
    trace::require_calls(&profile, &header)?;
    let (header, profile) = runner.trace("events")?;
    let names = profile.devices().map(|device| device.name.clone()).collect_vec();
    let mut used = worker::list_devices(&[], devices::PATIENCE)?.devices;
    used.retain(|device| names.contains(&device.name));

    let unchanged = Row { change: Change::none(), unmeasured: None, runs: Default::default() };
    let mut trial = Trial { header, devices: names, unchecked: None, rows: vec![unchanged] };
    match runner.compete(&mut trial, changes::candidates(&profile, &used)) {
        Err(error) if !error.is::<Interrupted>() || trial.rows[0].runs.is_empty() => Err(error),
        _ => Ok(trial),
    }
}

/// Writes a stored trial's report again.
pub fn report(folder: &Path, options: ReportOptions) -> Result<()> {
    trace::show(programs::trial::account(folder, &Trial::open(folder)?)?, folder, options)
}
