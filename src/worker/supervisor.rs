//! Starts and replaces workers, and turns their deaths and silences into outcomes.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::child::Child;
use super::{Reply, Request};
use crate::measure::Order;
use crate::model::cell::HostAllocator;
use crate::model::device::{Device, make_labels_unique};
use crate::model::visit::Outcome;

const CANNOT_START: &str = "cannot start a worker process";

/// The machine's devices, and warnings about those that could not be read.
pub fn list_devices(timeout: Duration) -> Result<(Vec<Device>, Vec<String>)> {
    let mut child = Child::spawn(HostAllocator::System).context(CANNOT_START)?;
    match child.ask(&Request::ListDevices, timeout) {
        Ok(Reply::Devices(listing)) => {
            let (mut devices, warnings) = listing.map_err(|message| anyhow!(message))?;
            make_labels_unique(&mut devices);
            Ok((devices, warnings))
        }
        Ok(_) => bail!("the worker answered another question"),
        Err(silence) => {
            bail!("cannot list the OpenCL devices: {}", silence.explain(timeout).reason)
        }
    }
}

/// Keeps at most one worker, so that no other device's driver runs beside a sample.
pub struct Supervisor {
    timeout: Duration,
    worker: Option<((String, HostAllocator), Child)>,
}

impl Supervisor {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, worker: None }
    }

    /// The next visit gets a fresh worker.
    pub fn retire_worker(&mut self) {
        self.worker = None;
    }

    pub fn visit(&mut self, order: Order) -> Result<Outcome> {
        let wanted = (order.device.label.clone(), order.cell.series.host_allocator);
        self.worker.take_if(|(serves, _)| *serves != wanted);
        let (_, child) = match &mut self.worker {
            Some(worker) => worker,
            none => {
                let child = Child::spawn(wanted.1).context(CANNOT_START)?;
                none.insert((wanted, child))
            }
        };
        // A step may begin just before a heartbeat is due, and must still get the whole timeout.
        let heartbeat = self.timeout / 10;
        let request = Request::Visit { order: Box::new(order), heartbeat };
        let outcome = match child.ask(&request, self.timeout + heartbeat) {
            Ok(Reply::Visited(outcome)) => outcome,
            Ok(_) => bail!("the worker answered another question"),
            Err(silence) => Outcome::Unmeasured(silence.explain(self.timeout)),
        };
        // A driver that has failed once may be in any state.
        if outcome.as_result().is_err_and(|why| why.status.is_failure()) {
            self.worker = None;
        }
        Ok(outcome)
    }
}
