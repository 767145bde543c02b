//! A part's commands, ready to be enqueued on any buffers.

use std::sync::Arc;

use super::session::Session;
use super::{Failure, Result, signature};
use crate::job::inputs::{Draw, Filler};
use crate::job::{Command, Operand, Part, Resource};
use crate::model::visit::Status;
use crate::opencl::{Allocation, Binding, Buffer, Event, Grid, ImageSampler, Kernel, Queue};
use crate::overwrite::Threads;

pub struct Commands<'a> {
    part: &'a Part,
    /// There is one kernel for each launch.
    kernels: Vec<Kernel>,
    fixtures: Vec<Buffer>,
    samplers: Vec<ImageSampler>,
    /// Messages call the resources by these names, which include the kernel's own where it has them.
    pub resource_names: Vec<String>,
}

impl<'a> Commands<'a> {
    /// Builds the programs that are not built yet, and checks each launch against its signature.
    pub fn new(session: &Session, queue: &Arc<Queue>, part: &'a Part) -> Result<Self> {
        let mut kernels = Vec::new();
        let mut samplers = Vec::new();
        let mut resource_names: Vec<_> =
            part.resources.iter().map(|resource| resource.name.clone()).collect();
        let is_lone = part.launches().count() == 1;
        for launch in part.launches() {
            let kernel = session.program(&launch.program)?.kernel(&launch.entry)?;
            if launch.declared_at.is_some() {
                let parameters = kernel.parameters();
                signature::check(part, launch, &parameters, &session.device)
                    .map_err(Failure::harmless)?;
                for pair in launch.call.operands.iter().zip(parameters) {
                    match pair {
                        (&Operand::Resource(index), Some(parameter)) if is_lone => {
                            resource_names[index] =
                                format!("{} (`{}`)", part.resources[index].name, parameter.name);
                        }
                        (&Operand::Sampler(settings), _) => {
                            samplers.push(ImageSampler::new(&queue.context, settings)?);
                        }
                        _ => {}
                    }
                }
            }
            kernels.push(kernel);
        }
        let fixtures = part.fixtures.iter().map(|fixture| make_fixture(queue, fixture));
        let fixtures = fixtures.collect::<Result<_>>()?;
        Ok(Self { part, kernels, fixtures, samplers, resource_names })
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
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
        let Self { part, kernels, fixtures, samplers, .. } = self;
        let mut calls = part.calls();
        for command in &part.commands {
            if let Command::DriverCopy { from, to } = command {
                on_event(buffer(*from).copy_to(buffer(*to))?);
                continue;
            }
            let (launch, call) = calls.next().expect("every other command is a call");
            let arguments = call.operands.iter().map(|operand| match operand {
                Operand::Resource(index) => Binding::Buffer(buffer(*index)),
                Operand::SubBuffer { resource, bytes } => {
                    Binding::SubBuffer(buffer(*resource), bytes)
                }
                Operand::Fixture(index) => Binding::Buffer(&fixtures[*index]),
                Operand::Null => Binding::Null,
                Operand::Sampler(settings) => {
                    let sampler = samplers.iter().find(|sampler| sampler.settings == *settings);
                    Binding::Sampler(sampler.expect("each launch's samplers are made"))
                }
                Operand::Value { bytes, .. } => Binding::Scalar(bytes),
                Operand::Steps(steps) => Binding::Scalar(bytemuck::bytes_of(steps)),
                Operand::Local { size, .. } => Binding::Local(*size),
            });
            let grid = Grid {
                global: &call.global,
                local: call.local.as_deref(),
                offset: call.offset.as_deref(),
            };
            // SAFETY: the tests hold each built-in kernel to its buffers under Oclgrind. A custom one
            // is the user's code, which runs with their rights: its operands were held against its
            // signature, and whatever else it does ends with this process.
            on_event(unsafe { queue.launch(&mut kernels[launch], arguments, grid) }?);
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
