//! Asks the compiler how large a kernel's own types are. Drivers give only their names, and some take
//! a struct of any size without a word.

use itertools::Itertools;

use super::session::Session;
use super::signature::{Given, bare_type, built_in_type};
use super::{Failure, Result};
use crate::job::{DataType, Launch, Part, ProgramSource};
use crate::model::units::Bytes;
use crate::model::visit::Status;
use crate::opencl::{Access, Allocation, Binding, Blocking, Buffer, Error, Grid, Kernel};

const PROBE: &str = "clsweep_type_sizes";

/// An argument whose type the source defines.
struct Doubt {
    number: usize,
    type_name: String,
    given: DataType,
}

/// A buffer of scalars may hold any type, but structs and values must have the type's very size.
pub fn check(session: &Session, part: &Part, launch: &Launch, kernel: &Kernel) -> Result<()> {
    let mut doubts = Vec::new();
    for (number, (operand, parameter)) in
        (1..).zip(launch.call.operands.iter().zip(kernel.parameters()))
    {
        let Some(parameter) = parameter.filter(|parameter| built_in_type(parameter).is_none())
        else {
            continue;
        };
        let given = match Given::of(part, operand) {
            Given::Value(given) => given,
            Given::Buffer { data_type, .. } | Given::Local(data_type)
                if data_type.element().is_none() =>
            {
                data_type
            }
            _ => continue,
        };
        if bare_type(&parameter) != "void" {
            doubts.push(Doubt { number, type_name: bare_type(&parameter).into(), given });
        }
    }
    if doubts.is_empty() || launch.program.compiled.is_some() {
        return Ok(());
    }
    let sizes = match ask_compiler(session, &launch.program, &doubts) {
        // A driver may spell a type in a way that its compiler does not take.
        Err(Error::Build(_)) => return Ok(()),
        sizes => sizes?,
    };
    for (Doubt { number, type_name, given }, size) in doubts.iter().zip(sizes) {
        if size != given.bytes() {
            return Err(Failure::harmless(Status::Error.because(format!(
                "{}: argument {number} of {} has the type `{type_name}` of {size} bytes, and `args` gives {given} of {} bytes",
                launch.declared_at.as_deref().unwrap_or_default(),
                launch.entry,
                given.bytes()
            ))));
        }
    }
    Ok(())
}

fn ask_compiler(
    session: &Session,
    program: &ProgramSource,
    doubts: &[Doubt],
) -> crate::opencl::Result<Vec<u64>> {
    let assign = |(index, doubt): (usize, &Doubt)| {
        format!("clsweep_sizes[{index}] = sizeof({});", doubt.type_name)
    };
    let body = doubts.iter().enumerate().map(assign).join(" ");
    let text = format!(
        "{}\n__kernel void {PROBE}(__global uint *clsweep_sizes) {{ {body} }}\n",
        program.text
    );
    let mut kernel =
        session.program(&ProgramSource::of_text(text, &program.options))?.kernel(PROBE)?;
    let queue = &session.queues[0];
    let size = Bytes((doubts.len() * size_of::<u32>()) as u64);
    let mut sizes = Buffer::new(queue, &Allocation::plain(size))?;
    // SAFETY: this is the probe's one argument, and it writes a word for each doubt.
    unsafe {
        queue.launch(&mut kernel, [Binding::Buffer(&sizes)].into_iter(), Grid::new(&[1], None))
    }?;
    sizes.map(Access::Read, Blocking::Yes)?;
    Ok(sizes.mapped()?.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word).into()).collect())
}
