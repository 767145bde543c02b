//! A part on the `host` device, which works in the application's own arrays.

use super::{Data, Part, Result, Step, work_of};
use crate::model::visit::Work;
use crate::workload::Job;

pub struct HostPart<'a> {
    pub job: &'a Job,
    pub arrays: Vec<&'a mut [f32]>,
    pub passes: u32,
}

impl Part for HostPart<'_> {
    fn take(&mut self, step: Step, data: &Data) -> Result<()> {
        if let (Step::Kernel, Some(native)) = (step, &self.job.native) {
            (0..self.passes).for_each(|_| native(&mut self.arrays));
        }
        for (index, (argument, array)) in self.job.buffers.iter().zip(&mut self.arrays).enumerate()
        {
            match step {
                Step::Fill if argument.role.is_uploaded() => data.fill(self.job, index, array),
                Step::Consume if argument.role.is_downloaded() => {
                    data.consume(self.job, index, array)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn work(&self) -> Work {
        work_of(self.job, self.passes)
    }
}
