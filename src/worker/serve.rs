//! The worker's side: answers requests until the parent goes away.

use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

use anyhow::Result;

use super::{Reply, Request, send};
use crate::config::Correction;
use crate::measure::Executor;
use crate::model::device::{Class, Device, make_labels_unique};
use crate::sensors::{self, Probes};
use crate::{opencl, os};

pub fn serve() -> Result<()> {
    let mut replies = os::process::take_stdout()?;
    let mut executor = Executor::default();
    for line in requests() {
        let reply = match serde_json::from_str(&line)? {
            Request::ListDevices { corrections } => {
                Reply::Devices(list_devices(&corrections).map_err(|error| error.to_string()))
            }
            Request::Execute { task, heartbeat } => {
                let mut last_word = Instant::now();
                // Heartbeats are rare, since each one wakes the parent beside the next sample.
                let mut on_progress = || {
                    if last_word.elapsed() >= heartbeat {
                        last_word = Instant::now();
                        let _ = send(&mut replies, &Reply::Alive);
                    }
                };
                let answer = executor.execute(&task, &mut on_progress);
                Reply::Executed { answer, cpu_ns: os::process::usage().cpu }
            }
        };
        send(&mut replies, &reply)?;
    }
    Ok(())
}

/// Reads on a thread of its own, so that the worker ends with its parent even while a driver hangs.
fn requests() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let _ =
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line));
        os::exit_at_once()
    });
    receiver
}

/// A device's sensors depend on its class, so they are surveyed only once that is settled.
fn list_devices(corrections: &[Correction]) -> opencl::Result<(Vec<Device>, Vec<String>)> {
    let (placed, mut warnings) = opencl::list_devices()?;
    let (mut devices, addresses): (Vec<_>, Vec<_>) = placed.into_iter().unzip();
    make_labels_unique(&mut devices);
    for (device, address) in devices.iter_mut().zip(&addresses) {
        if device.class == Class::Discrete && address.is_some_and(sensors::is_apu) {
            device.reclassify(Class::Integrated);
        }
    }
    for correction in corrections {
        let mut has_matched = false;
        for device in &mut devices {
            has_matched |= correction.apply(device);
        }
        if !has_matched {
            warnings.push(correction.selector.unmatched_warning());
        }
    }
    for (device, address) in devices.iter_mut().zip(addresses) {
        device.sensors = Probes::find(device.class, &device.vendor, address).survey();
    }
    Ok((devices, warnings))
}
