//! Runs `configs/ceilings.toml`, and sets each figure beside its yardstick.

use anyhow::Result;
use clsweep::analysis::figures::Figures;
use clsweep::analysis::results::SeriesResult;
use clsweep::model::cell::Axis;

use clsweep::model::size::Size;
use clsweep::model::units::Rate;

use self::Yardstick::{Host, Other};
use crate::tools::Tools;
use crate::{Goal, print};

#[derive(Clone, Copy)]
enum Yardstick {
    /// This is another kernel, strategy or count of queues on the same device.
    Other(&'static str),
    /// This is the same kernel in native code.
    Host,
    /// `pinned`, or the host's copy on all threads where that is slower.
    PinnedOrHostCopy,
}

/// Configs and results call the native code this.
const HOST: &str = "host";

type NamedRate = (&'static str, fn(&Figures) -> Option<Rate>);
const KERNEL: NamedRate = ("", Figures::kernel_bandwidth);
const UP: NamedRate = (" up", Figures::upload_rate);
const DOWN: NamedRate = (" down", Figures::download_rate);
const JOB: NamedRate = ("", |figures| Rate::of(figures.work.buffer_bytes.0, figures.total.median));

/// The sweep, what is measured in it and how, its yardstick, and the ratio to reach.
const GOALS: [(&str, &str, NamedRate, Yardstick, f64); 13] = [
    ("gpu-kernels", "copy", KERNEL, Other("copy_buffer"), 0.98),
    ("gpu-kernels", "saxpy", KERNEL, Other("copy_buffer"), 0.98),
    ("gpu-kernels", "convolution", KERNEL, Other("copy_buffer"), 0.90),
    ("gpu-kernels", "reduction", KERNEL, Other("copy_buffer"), 0.95),
    ("gpu-queues", "queues 4", JOB, Other("queues 1"), 1.6),
    ("gpu-link", "staged", UP, Other("default"), 5.0),
    ("gpu-link", "staged", DOWN, Other("default"), 3.0),
    ("gpu-link", "staged", UP, Yardstick::PinnedOrHostCopy, 0.9),
    ("gpu-link", "staged", DOWN, Yardstick::PinnedOrHostCopy, 0.9),
    ("cpu-kernels", "copy", KERNEL, Other("copy_buffer"), 1.0),
    ("cpu-kernels", "convolution", KERNEL, Other("copy"), 0.65),
    ("cpu-kernels", "copy", KERNEL, Host, 1.0),
    ("cpu-kernels", "saxpy", KERNEL, Host, 1.0),
];

pub fn measure(tools: &Tools) -> Result<()> {
    let run = tools.run(Some(include_str!("../../configs/ceilings.toml")), None)?;
    let results = run.results();
    let find = |device: &str, sweep: &str, name: &str| {
        results.series.iter().find(|SeriesResult { series, .. }| {
            let names =
                [Axis::Kernel, Axis::Buffer, Axis::Queues].map(|axis| series.label(&[axis]));
            series.device == device && series.sweep == sweep && names.contains(&name.into())
        })
    };
    // Each byte counts twice in a kernel's rate, and once in a transfer's.
    let host_copy = find(HOST, "native", "copy")
        .and_then(|copy| Some(copy.measured().next_back()?.1.kernel_bandwidth()?.0 / 2.0));

    for device in
        run.header.devices.iter().map(|device| &device.label).filter(|&label| label != HOST)
    {
        println!("Kernels and transfers over their yardsticks, on {device}");
        for (sweep, name, (way, rate), yardstick, goal) in GOALS {
            let rate_of = |device: &str, name: &str, size: Size| {
                let sweep = if device == HOST { "native" } else { sweep };
                Some(rate(find(device, sweep, name)?.at(size)?)?.0)
            };
            for &size in
                find(device, sweep, name).into_iter().flat_map(|result| result.cells.keys())
            {
                let (other_name, other) = match yardstick {
                    Other(other) => (other, rate_of(device, other, size)),
                    Host => (HOST, rate_of(HOST, name, size)),
                    Yardstick::PinnedOrHostCopy => {
                        match (rate_of(device, "pinned", size), host_copy) {
                            (Some(pinned), Some(copy)) if copy < pinned => {
                                ("the host's copy", Some(copy))
                            }
                            (pinned, _) => ("pinned", pinned),
                        }
                    }
                };
                match rate_of(device, name, size).zip(other) {
                    Some((measured, other)) => {
                        let what = format!(
                            "{name}{way} at {size}, over {other_name} ({measured:.1} against {other:.1} GB/s)"
                        );
                        print(&what, measured / other, Goal::AtLeast(goal));
                    }
                    None => println!("  not measured: {name}{way} at {size}, or {other_name}"),
                }
            }
        }
    }
    Ok(())
}
