//! The worker's side: answers requests until the parent goes away.

use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

use anyhow::Result;

use super::{Reply, Request, send};
use crate::measure::Executor;
use crate::model::device::Device;

use crate::sensors::Probes;
use crate::{opencl, os};

pub fn serve() -> Result<()> {
    let mut replies = os::process::take_stdout()?;
    let mut executor = Executor::default();
    for line in requests() {
        let reply = match serde_json::from_str(&line)? {
            Request::ListDevices => {
                Reply::Devices(list_devices().map_err(|error| error.to_string()))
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
                Reply::Executed(executor.execute(&task, &mut on_progress))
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

fn list_devices() -> opencl::Result<(Vec<Device>, Vec<String>)> {
    let (placed, warnings) = opencl::list_devices()?;
    let with_sensors = |(device, address): (Device, _)| Device {
        sensors: Probes::find(device.class, &device.vendor, address).survey(),
        ..device
    };
    Ok((placed.into_iter().map(with_sensors).collect(), warnings))
}
