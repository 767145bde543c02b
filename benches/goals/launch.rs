//! What the harness adds to a launch: `empty`, against the same kernel in a loop of plain calls.

use std::env;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use clsweep::config::Selector;
use clsweep::model::device::Device;
use clsweep::stats;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;

use crate::tools::Tools;
use crate::{Goal, print};

const LAUNCHES: usize = 5000;

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("An empty kernel by the wall clock, on {}", device.label);
    let config = format!(
        "measure = {{ rounds = 1, samples = {LAUNCHES} }}\nsweep = {{ kernels = 'empty', sizes = 4, scope = 'kernel' }}"
    );
    let [clsweep, with_event, without] = tools.medians(|| {
        let results = tools.run(Some(&config), Some(device))?.results();
        let (_, figures) = results.series[0].measured().next().context("nothing was measured")?;
        let mut bare = Command::new(env::current_exe()?);
        bare.args(["--bare", &device.indices()]);
        let [with_event, without]: [f64; 2] =
            serde_json::from_str(&tools.finish(&mut bare)?.stdout)?;
        Ok([figures.total.median.as_f64(), with_event, without].map(|nanos| nanos / 1e3))
    })?;
    print(
        &format!("µs above a bare launch with no event ({clsweep:.2} against {without:.2})"),
        clsweep - without,
        Goal::AtMost(1.0),
    );
    print("µs that an event and profiling add to a bare launch", with_event - without, Goal::None);
    Ok(())
}

/// Runs in a process of its own, as clsweep's side does. A loader may also cut `OCL_ICD_FILENAMES`
/// short in the process that loads it, and so for that one's children.
pub fn print_bare(selector: &Selector) -> Result<()> {
    let &Selector::Indices(platform, device) = selector else { bail!("--bare takes indices") };
    let id = get_platforms()?[platform].get_devices(CL_DEVICE_TYPE_ALL)?[device];
    let context = Context::from_device(&id.into())?;
    println!("{:?}", [bare(&context, true)?, bare(&context, false)?]);
    Ok(())
}

/// Returns the median nanoseconds of an enqueue and a finish.
fn bare(context: &Context, has_event: bool) -> Result<f64> {
    let queue = CommandQueue::create_default(
        context,
        if has_event { CL_QUEUE_PROFILING_ENABLE } else { 0 },
    )?;
    let program =
        Program::create_and_build_from_source(context, include_str!("../../cl/empty.cl"), "")
            .map_err(|log| anyhow!(log))?;
    let kernel = Kernel::create(&program, "empty")?;
    // SAFETY: there is no host pointer, and both arguments are buffers, which outlive the launches.
    let _buffer = unsafe {
        let buffer = Buffer::<u32>::create(context, 0, 1, null_mut())?;
        (0..2).try_for_each(|index| kernel.set_arg(index, &buffer.get()))?;
        buffer
    };
    // Every wrapper asks for an event.
    let library = cl3::load_library().as_ref().map_err(|error| anyhow!("{error}"))?;
    let launch = |_| {
        let mut event = null_mut();
        let start = Instant::now();
        let wanted = if has_event { &raw mut event } else { null_mut() };
        let code = library.clEnqueueNDRangeKernel(
            queue.get(),
            kernel.get(),
            1,
            null(),
            &1,
            &1,
            0,
            null(),
            wanted,
        );
        queue.finish()?;
        let nanos = start.elapsed().as_nanos() as f64;
        ensure!(code == Some(0), "the launch failed");
        drop(has_event.then(|| Event::new(event)));
        Ok(nanos)
    };
    stats::median((0..LAUNCHES).map(launch).collect::<Result<Vec<_>>>()?).context("nothing ran")
}
