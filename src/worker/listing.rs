//! Lists the devices, leaving out any driver that crashes or hangs on the way.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::child::{Child, Silence};
use super::drivers::{Driver, Drivers};
use super::{Reply, Request};
use crate::model::device::{Device, make_labels_unique};

/// After this long the drivers are tried apart, so that a hang costs the timeout only once.
const USUAL_WAIT: Duration = Duration::from_secs(8);

pub struct Listing {
    pub devices: Vec<Device>,
    /// About drivers and devices that could not be read.
    pub warnings: Vec<String>,
    /// What workers must be shown, for the devices' indices to hold.
    pub drivers: Drivers,
}

pub fn list_devices(timeout: Duration) -> Result<Listing> {
    let mut drivers = Drivers::All;
    let mut warnings = Vec::new();
    let mut answer = ask(&drivers, timeout.min(USUAL_WAIT))?;
    if answer.is_err() {
        log::info!("A driver crashed or is slow to list its devices; trying each one alone");
        (drivers, warnings) = sound_drivers(timeout)?;
        answer = ask(&drivers, timeout)?;
    }
    let listed = match answer {
        Ok(Reply::Devices(listed)) => listed,
        Ok(_) => bail!("the worker answered another question"),
        Err(silence) => {
            Err(format!("cannot list the OpenCL devices: {}", silence.explain(timeout).reason))
        }
    };
    let (mut devices, unreadable) =
        listed.map_err(|message| anyhow!("{}", warnings.iter().chain([&message]).join("\n")))?;
    make_labels_unique(&mut devices);
    Ok(Listing { devices, warnings: [warnings, unreadable].concat(), drivers })
}

fn ask(drivers: &Drivers, patience: Duration) -> Result<Result<Reply, Silence>> {
    Ok(Child::spawn(drivers, |_| ())?.ask(&Request::ListDevices, patience))
}

/// Returns the drivers that answer when they are alone, and a warning for each of the others.
fn sound_drivers(timeout: Duration) -> Result<(Drivers, Vec<String>)> {
    let installed = Driver::installed();
    let silence_of =
        |driver| -> Result<Option<Silence>> { Ok(ask(&Drivers::only([driver])?, timeout)?.err()) };
    let silences: Vec<_> = thread::scope(|scope| {
        let probes =
            installed.iter().map(|driver| scope.spawn(move || silence_of(driver))).collect_vec();
        probes.into_iter().map(|probe| probe.join().expect("no thread panics")).try_collect()
    })?;
    let mut sound = Vec::new();
    let mut warnings = Vec::new();
    for (driver, silence) in installed.iter().zip(silences) {
        match silence {
            None => sound.push(driver),
            Some(silence) => warnings.push(format!(
                "the driver {} is left out, since it cannot list its devices: {}; reinstall or remove it",
                driver.name(),
                silence.explain(timeout).reason
            )),
        }
    }
    Ok((if warnings.is_empty() { Drivers::All } else { Drivers::only(sound)? }, warnings))
}
