//! The same question put to clsweep and to a peer, on the same device.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clsweep::model::device::Device;

use crate::tools::{Tools, results};
use crate::{Goal, print};

const SOONER: f64 = 4.0;
const CELLS: usize = 55;
const SWEEP: &str = "
[measure]
rounds = 1
samples = 7
refine = false

[[sweep]]
kernels = 'saxpy'
sizes = { from = '64KB', to = '64MB' }
work_groups = [16, 32, 64, 128, 256]
scope = 'kernel'
";

pub fn sweep(tools: &Tools, device: &Device) -> Result<()> {
    println!("A verified SAXPY sweep of {CELLS} cells, on {}", device.label);
    let both = || {
        let (own, run) = tools.run(Some(SWEEP), Some(device))?;
        let mut tuner = Command::new(&tools.python);
        tuner.args(["-c", include_str!("tune_saxpy.py"), &device.indices()]);
        let peer = tools.finish(&mut tuner)?;
        let measured = run.visits.iter().filter(|visit| visit.outcome.as_result().is_ok()).count();
        ensure!([measured, peer.stdout.lines().count()] == [CELLS; 2], "a cell is missing");
        Ok([own, peer.seconds])
    };
    // This fills the driver's cache for both.
    both()?;
    let [own, peer] = tools.medians(both)?;
    print(
        &format!("times sooner than Kernel Tuner ({own:.2} s against {peer:.2} s)"),
        peer / own,
        Goal::AtLeast(SOONER),
    );
    Ok(())
}

pub fn peak(tools: &Tools, device: &Device) -> Result<()> {
    println!("Memory bandwidth and link speed, on {}", device.label);
    let clpeak = |tests: &[&str]| {
        let [platform, index] =
            [device.platform_index, device.device_index].map(|index| index.to_string());
        tools.finish(Command::new("clpeak").args(["-p", &platform, "-d", &index]).args(tests))
    };
    let [own, peer, same_tests, own_rate, peer_rate] = tools.medians(|| {
        let (own, run) = tools.run(None, Some(device))?;
        let (peer, results) = (clpeak(&[])?, results(&run));
        // Smaller sizes may run from a cache.
        let largest = results
            .series
            .iter()
            .filter(|result| result.series.sweep == "memory")
            .filter_map(|result| result.measured().next_back());
        let own_rate = largest
            .filter_map(|(_, figures)| Some(figures.kernel_bandwidth()?.0))
            .fold(0.0, f64::max);
        let same_tests = clpeak(&["--global-bandwidth", "--transfer-bandwidth"])?.seconds;
        Ok([own, peer.seconds, same_tests, own_rate, best_bandwidth(&peer.stdout)?])
    })?;
    print(
        &format!("times sooner than clpeak ({own:.2} s against {peer:.2} s)"),
        peer / own,
        Goal::AtLeast(SOONER),
    );
    print(
        &format!("times sooner than its two bandwidth tests alone ({same_tests:.2} s)"),
        same_tests / own,
        Goal::None,
    );
    print(
        &format!("bandwidth over clpeak's ({own_rate:.1} against {peer_rate:.1} GB/s)"),
        own_rate / peer_rate,
        Goal::AtLeast(0.99),
    );
    Ok(())
}

fn best_bandwidth(clpeak: &str) -> Result<f64> {
    let lines = clpeak.lines().skip_while(|line| !line.contains("Global memory bandwidth")).skip(1);
    let rates = lines.map_while(|line| line.split_once(':')?.1.trim().parse().ok());
    rates.max_by(f64::total_cmp).with_context(|| format!("clpeak gave no bandwidth:\n{clpeak}"))
}
