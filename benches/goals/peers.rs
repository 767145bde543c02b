//! The same question put to clsweep and to a peer, on the same device.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clsweep::model::cell::Scope;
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

pub fn sweep(tools: &Tools, device: &Device) -> Result<()> {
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
    let each = || {
        let (built_in, _) = clsweep("saxpy")?;
        let (custom, in_launches) = clsweep("plain")?;
        let mut tuner = Command::new(&tools.python);
        tuner.args(["-c", include_str!("tune_saxpy.py"), &device.indices(), PLAIN_SAXPY]);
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

pub fn peak(tools: &Tools, device: &Device) -> Result<()> {
    println!("Memory bandwidth and link speed, on {}", device.label);
    let clpeak = |tests: &[&str]| {
        let [platform, index] =
            [device.platform_index, device.device_index].map(|index| index.to_string());
        tools.finish(
            Command::new("clpeak")
                .args(["--use-event-timer", "-p", &platform, "-d", &index])
                .args(tests),
        )
    };
    let [seconds, peer, same_tests, rate, peer_rate] = tools.medians(|| {
        let run = tools.run(None, Some(device))?;
        let peer = clpeak(&[])?;
        let results = run.results();
        // Smaller sizes may run from a cache.
        let largest = results
            .series
            .iter()
            .filter(|result| result.series.scope == Scope::Kernel)
            .filter_map(|result| result.measured().next_back());
        let rate = largest
            .filter_map(|(_, figures)| Some(figures.kernel_bandwidth()?.0))
            .fold(0.0, f64::max);
        let same_tests = clpeak(&["--global-bandwidth", "--transfer-bandwidth"])?.seconds;
        Ok([run.seconds, peer.seconds, same_tests, rate, best_bandwidth(&peer.stdout)?])
    })?;
    print(
        &format!("times sooner than clpeak ({seconds:.2} s against {peer:.2} s)"),
        peer / seconds,
        Goal::AtLeast(SOONER),
    );
    print(
        &format!("times sooner than its two bandwidth tests alone ({same_tests:.2} s)"),
        same_tests / seconds,
        Goal::None,
    );
    print(
        &format!("bandwidth over clpeak's ({rate:.1} against {peer_rate:.1} GB/s)"),
        rate / peer_rate,
        Goal::AtLeast(0.99),
    );
    Ok(())
}

fn best_bandwidth(clpeak: &str) -> Result<f64> {
    let lines = clpeak.lines().skip_while(|line| !line.contains("Global memory bandwidth")).skip(1);
    let rates = lines.map_while(|line| line.split_once(':')?.1.trim().parse().ok());
    rates.max_by(f64::total_cmp).with_context(|| format!("clpeak gave no bandwidth:\n{clpeak}"))
}
