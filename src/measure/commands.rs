//! A part's commands, ready to be enqueued on any buffers.

use std::sync::Arc;

use super::session::Session;
use super::{Failure, Result, signature};
use crate::job::inputs::{Draw, Filler};
use crate::job::{Command, Operand, Part, Resource};
use crate::model::visit::Status;
use crate::opencl::{Allocation, Binding, Buffer, Event, Kernel, Queue};
use crate::overwrite::Threads;

pub struct Commands<'a> {
    part: &'a Part,
    /// There is one kernel for each launch.
    kernels: Vec<Kernel>,
    fixtures: Vec<Buffer>,
    /// Messages call the resources by these names, which include the kernel's own where it has them.
    pub resource_names: Vec<String>,
}

impl<'a> Commands<'a> {
    /// Builds the programs that are not built yet, and checks each launch against its signature.
    pub fn new(session: &Session, queue: &Arc<Queue>, part: &'a Part) -> Result<Self> {
        let mut kernels = Vec::new();
        let mut resource_names: Vec<_> =
            part.resources.iter().map(|resource| resource.name.clone()).collect();
        for launch in part.launches() {
            let kernel = session.program(&launch.program)?.kernel(&launch.entry)?;
            if launch.declared_at.is_some() {
                let parameters = kernel.parameters();
                signature::check(part, launch, &parameters)
                    .map_err(|mismatch| Failure::harmless(Status::Error.because(mismatch)))?;
                for pair in launch.operands.iter().zip(parameters) {
                    if let (&Operand::Resource(index), Some(parameter)) = pair {
                        resource_names[index] =
                            format!("{} (`{}`)", part.resources[index].name, parameter.name);
                    }
                }
            }
            kernels.push(kernel);
        }
        let fixtures = part.fixtures.iter().map(|fixture| make_fixture(queue, fixture));
        Ok(Self { part, kernels, fixtures: fixtures.collect::<Result<_>>()?, resource_names })
    }

    pub fn move_to(&mut self, queue: &Arc<Queue>) -> Result<()> {
        Ok(self.fixtures.iter_mut().try_for_each(|fixture| fixture.move_to(queue))?)
    }

    /// Enqueues one pass. `buffer` gives the buffer that holds a resource.
    pub fn enqueue<'b>(
        &mut self,
        queue: &Queue,
        buffer: impl Fn(usize) -> &'b Buffer + Copy,
        mut on_event: impl FnMut(Event),
    ) -> Result<()> {
        let mut kernels = self.kernels.iter_mut();
        let fixtures = &self.fixtures;
        for command in &self.part.commands {
            let launch = match command {
                Command::Launch(launch) => launch,
                Command::DriverCopy { from, to } => {
                    on_event(buffer(*from).copy_to(buffer(*to))?);
                    continue;
                }
            };
            let kernel = kernels.next().expect("each launch has a kernel");
            let arguments = launch.operands.iter().map(|operand| match operand {
                Operand::Resource(index) => Binding::Buffer(buffer(*index)),
                Operand::Fixture(index) => Binding::Buffer(&fixtures[*index]),
                Operand::Scalar { bytes, .. } => Binding::Scalar(bytes),
                Operand::Steps(steps) => Binding::Scalar(bytemuck::bytes_of(steps)),
                Operand::Local { size, .. } => Binding::Local(*size),
            });
            // SAFETY: the tests hold each built-in kernel to its buffers under Oclgrind. A custom one
            // is the user's code, which runs with their rights: its operands were held against its
            // signature, and whatever else it does ends with this process.
            on_event(unsafe {
                queue.launch(kernel, arguments, &launch.global, launch.local.as_deref())
            }?);
        }
        Ok(())
    }
}

fn make_fixture(queue: &Arc<Queue>, fixture: &Resource) -> Result<Buffer> {
    let mut buffer = Buffer::new(queue, &Allocation::plain(fixture.size()))?;
    if fixture.contents.is_some() {
        let filler =
            Filler::new(fixture, Draw::Timed, 0).map_err(|why| Status::Error.because(why))?;
        buffer.fill(Threads::One, &|offset, writer| filler.write(offset, writer))?;
    }
    Ok(buffer)
}
