//! Lists the devices, leaving out any driver that crashes or hangs on the way.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;

use super::child::{Child, Silence};
use super::drivers::{Driver, Drivers};
use super::{Reply, Request};
use crate::config::Correction;
use crate::model::device::Device;

/// After this long the drivers are tried apart, so that a hang costs the timeout only once.
const USUAL_WAIT: Duration = Duration::from_secs(8);

pub struct Listing {
    pub devices: Vec<Device>,
    /// About drivers and devices that could not be read, and corrections that match nothing.
    pub warnings: Vec<String>,
    /// What workers must be shown, for the devices' indices to hold.
    pub drivers: Drivers,
}

pub fn list_devices(corrections: &[Correction], timeout: Duration) -> Result<Listing> {
    let mut drivers = Drivers::All;
    let mut warnings = Vec::new();
    let mut answer = ask(&drivers, corrections, timeout.min(USUAL_WAIT))?;
    if answer.is_err() {
        log::info!("A driver crashed or is slow to list its devices; trying each one alone");
        (drivers, warnings) = sound_drivers(timeout)?;
        answer = ask(&drivers, corrections, timeout)?;
    }
    let listed = match answer {
        Ok(Reply::Devices(listed)) => listed,
        Ok(_) => bail!("the worker answered another question"),
        Err(silence) => {
            Err(format!("cannot list the OpenCL devices: {}", silence.explain(timeout).reason))
        }
    };
    let (devices, of_devices) =
        listed.map_err(|message| anyhow!("{}", warnings.iter().chain([&message]).join("\n")))?;
    Ok(Listing { devices, warnings: [warnings, of_devices].concat(), drivers })
}

fn ask(
    drivers: &Drivers,
    corrections: &[Correction],
    patience: Duration,
) -> Result<Result<Reply, Silence>> {
    let request = Request::ListDevices { corrections: corrections.into() };
    let mut child = Child::spawn(drivers, |_| ())?;
    let answer = child.ask(&request, patience);
    // It holds no memory that the next worker could need.
    child.abandon();
    Ok(answer)
}

/// Returns the drivers that answer when they are alone, and a warning for each of the others.
fn sound_drivers(timeout: Duration) -> Result<(Drivers, Vec<String>)> {
    let installed = Driver::installed();
    let silence_of = |driver| -> Result<Option<Silence>> {
        Ok(ask(&Drivers::only([driver])?, &[], timeout)?.err())
    };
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
