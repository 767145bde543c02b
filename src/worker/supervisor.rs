//! Starts and replaces workers, and turns their deaths and silences into outcomes.

use std::time::Duration;

use anyhow::{Result, bail};

use super::child::{Child, Silence};
use super::drivers::Drivers;
use super::{Reply, Request};
use crate::measure::Order;
use crate::model::cell::HostAllocator;
use crate::model::visit::Outcome;

/// Keeps at most one worker, so that no other device's driver runs beside a sample.
pub struct Supervisor {
    timeout: Duration,
    worker: Option<((String, HostAllocator), Child)>,
    drivers: Drivers,
}

impl Supervisor {
    pub fn new(drivers: Drivers, timeout: Duration) -> Self {
        Self { timeout, worker: None, drivers }
    }

    /// The next visit gets a fresh worker.
    pub fn retire_worker(&mut self) {
        self.worker = None;
    }

    /// `None` after Ctrl-C.
    pub fn visit(&mut self, order: Order) -> Result<Option<Outcome>> {
        let wanted = (order.device.label.clone(), order.cell.series.host_allocator);
        self.worker.take_if(|(serves, _)| *serves != wanted);
        let (_, child) = match &mut self.worker {
            Some(worker) => worker,
            none => {
                let child = Child::spawn(&self.drivers, wanted.1)?;
                none.insert((wanted, child))
            }
        };
        // A step may begin just before a heartbeat is due, and must still get the whole timeout.
        let heartbeat = self.timeout / 10;
        let request = Request::Visit { order: Box::new(order), heartbeat };
        let outcome = match child.ask(&request, self.timeout + heartbeat) {
            Ok(Reply::Visited(outcome)) => outcome,
            Ok(_) => bail!("the worker answered another question"),
            Err(Silence::Interrupted) => return Ok(None),
            Err(silence) => Outcome::Unmeasured(silence.explain(self.timeout)),
        };
        // A driver that has failed once may be in any state.
        if outcome.as_result().is_err_and(|why| why.status.is_failure()) {
            self.worker = None;
        }
        Ok(Some(outcome))
    }
}
