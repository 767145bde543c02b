//! Runs `configs/ceilings.toml`, and prints each figure beside its yardstick from the same run.
//! Given the folder of such a run, it reads that instead: `cargo bench --bench ceilings -- DIR`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clsweep::analysis::results::Results;
use clsweep::model::cell::Axis;
use clsweep::model::units::Rate;
use clsweep::store::Run;

/// The sweep, a kernel or strategy in it, its yardstick there, the rate, and the ratio to reach.
const GOALS: [(&str, &str, &str, &str, f64); 11] = [
    ("gpu-kernels", "copy", "copy_buffer", "kernel", 0.98),
    ("gpu-kernels", "saxpy", "copy_buffer", "kernel", 0.98),
    ("gpu-kernels", "convolution", "copy_buffer", "kernel", 0.90),
    ("gpu-kernels", "reduction", "copy_buffer", "kernel", 0.95),
    ("gpu-queues", "queues 4", "queues 1", "job", 1.6),
    ("gpu-link", "pinned", "default", "upload", 1.0),
    ("gpu-link", "pinned", "default", "download", 1.0),
    ("gpu-link", "staged", "default", "upload", 5.0),
    ("gpu-link", "staged", "default", "download", 3.0),
    ("cpu-kernels", "copy", "copy_buffer", "kernel", 1.0),
    ("cpu-kernels", "convolution", "copy", "kernel", 0.65),
];

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = match env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(stored) => PathBuf::from(stored),
        None => measure(scratch.path())?,
    };
    let run = Run::open(&folder)?;
    let results = Results::new(&run.header.sweeps, &run.visits);
    for device in &run.header.devices {
        println!("{}", device.label);
        for (sweep, subject, yardstick, kind, goal) in GOALS {
            let rate = |name| rate(&results, &device.label, sweep, name, kind);
            let (Some(own), Some(other)) = (rate(subject), rate(yardstick)) else { continue };
            let verdict = if own / other >= goal { "met" } else { "MISSED" };
            println!(
                "  {subject:<12}{kind:<9}{own:>7.1} GB/s = {:.3} × {yardstick:<12}({other:>6.1})  goal {goal:.2}: {verdict}",
                own / other
            );
        }
    }
    Ok(())
}

fn measure(folder: &Path) -> Result<PathBuf> {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/configs/ceilings.toml");
    let mut clsweep = Command::new(env!("CARGO_BIN_EXE_clsweep"));
    clsweep.args(["run", config, "--no-charts", "--out"]).arg(folder).stdout(Stdio::null());
    ensure!(clsweep.status()?.success(), "the run failed");
    Ok(folder.into())
}

fn rate(results: &Results, device: &str, sweep: &str, name: &str, kind: &str) -> Option<f64> {
    let result = results.series.iter().find(|result| {
        let series = &result.series;
        series.device == device
            && series.sweep == sweep
            && [Axis::Kernel, Axis::Buffer, Axis::Queues]
                .iter()
                .any(|&axis| series.label(&[axis]) == name)
    })?;
    let (_, figures) = result.measured().next()?;
    let rate = match kind {
        "job" => Rate::of(figures.work.buffer_bytes.0, figures.total.median),
        "upload" => figures.upload_rate(),
        "download" => figures.download_rate(),
        _ => figures.kernel_bandwidth(),
    };
    Some(rate?.0)
}
