//! The application's ordinary arrays, which a worker keeps between its visits.

use itertools::Itertools;

use super::Order;
use super::part::Result;
use crate::model::device::Class;
use crate::model::units::Bytes;
use crate::opencl::{HostArray, Pages};
use crate::workload::Job;

#[derive(Default)]
pub struct Arrays {
    timed: Vec<HostArray>,
    /// For `kernel` scope, where they only carry the data to the device and back.
    untimed: Vec<HostArray>,
}

impl Arrays {
    /// For each device, and each of its parts or frames: an array for each buffer, or else none.
    pub fn lend(&mut self, order: &Order, jobs: &[Vec<Job>]) -> Result<Vec<Vec<Vec<&mut [f32]>>>> {
        let (series, devices) = (&order.cell.series, order.device.workers());
        let (pool, pages) = match order.has_untimed_transfers() {
            true => (&mut self.untimed, Pages::Cheapest),
            false => (&mut self.timed, Pages::Present),
        };
        let (frames, alignment) =
            (series.frames() as usize, series.alignment.unwrap_or(Bytes::PAGE));
        let wanted = frames * jobs.iter().flatten().map(|job| job.buffers.len()).sum::<usize>();
        pool.resize_with(pool.len().max(wanted), HostArray::default);

        let mut spare = pool.iter_mut();
        let lent = devices.iter().zip(jobs).map(|(device, jobs)| {
            let has_arrays = device.class == Class::Host || order.strategy.has_host_arrays();
            let of_part = |job: &Job| {
                let buffers = job.buffers.iter().filter(|_| has_arrays).zip(&mut spare);
                buffers
                    .map(|(buffer, array)| array.reserve(buffer.size, alignment, pages))
                    .try_collect()
            };
            jobs.iter().cycle().take(frames * jobs.len()).map(of_part).try_collect()
        });
        Ok(lent.collect::<crate::opencl::Result<_>>()?)
    }

    pub fn size(&self) -> Bytes {
        self.timed.iter().chain(&self.untimed).map(HostArray::size).sum()
    }
}
