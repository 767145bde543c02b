//! The same SAXPY sweep in clsweep and in Kernel Tuner.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use clsweep::model::device::Device;
use itertools::{Itertools, chain};

use crate::tools::Tools;
use crate::{Goal, print};

const SOONER: f64 = 4.0;
const CELLS: usize = 55;
const SWEEP: &str = "
[measure]
rounds = 1
samples = 7
refine = false

[kernel.plain]
source = 'saxpy.cl'
args = ['inout float', 'input float', 'float = 0.75', 'int = n']
guarded = true

[[sweep]]
sizes = { from = '64KB', to = '64MB' }
work_groups = [16, 32, 64, 128, 256]
scope = 'kernel'
";
const PLAIN_SAXPY: &str = include_str!("saxpy.cl");

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("A verified SAXPY sweep of {CELLS} cells, on {}", device.label);
    fs::write(tools.path("saxpy.cl"), PLAIN_SAXPY)?;
    let clsweep = |kernel: &str| {
        let run = tools.run(Some(&format!("{SWEEP}kernels = '{kernel}'")), Some(device))?;
        let measured =
            run.visits.iter().filter_map(|visit| visit.outcome.as_result().ok()).collect_vec();
        ensure!(measured.len() == CELLS, "clsweep left out a cell");
        let launches = measured.iter().flat_map(|visit| {
            chain!(&visit.first.total_ns, &visit.event_samples.total_ns, &visit.samples.total_ns)
        });
        Ok((run.seconds, launches.map(|time| time.as_f64() / 1e9).sum()))
    };
    let indices = tools.peers_indices(device)?;
    let each = || {
        let (built_in, _) = clsweep("saxpy")?;
        let (custom, in_launches) = clsweep("plain")?;
        let mut tuner = Command::new(&tools.python);
        tuner.args(["-c", include_str!("tune_saxpy.py"), &indices, PLAIN_SAXPY]);
        let peer = tools.finish(&mut tuner)?;
        ensure!(peer.stdout.lines().count() == CELLS, "Kernel Tuner left out a cell");
        Ok([built_in, custom, in_launches, peer.seconds])
    };
    // This fills the driver's cache.
    each()?;
    let [built_in, custom, in_launches, peer] = tools.medians(each)?;
    print(
        &format!("times sooner than Kernel Tuner ({built_in:.2} s against {peer:.2} s)"),
        peer / built_in,
        Goal::AtLeast(SOONER),
    );
    print(
        &format!(
            "the same with Kernel Tuner's kernel ({custom:.2} s, {in_launches:.2} s of it launches)"
        ),
        peer / custom,
        Goal::None,
    );
    Ok(())
}
