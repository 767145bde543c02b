//! The dry run's estimate for each shipped config, against the time that it then takes.

use std::fs;

use anyhow::{Context, Result};
use clsweep::config::shipped;
use clsweep::model::device::Device;
use clsweep::model::visit::Purpose;

use crate::tools::Tools;
use crate::{Goal, print};

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("The dry run's error in percent, without refinement, on {}", device.label);
    let folder = tools.path("shipped");
    fs::create_dir_all(&folder)?;
    for config in shipped::ALL {
        tools.finish(tools.clsweep("init").arg(config.name).current_dir(&folder))?;
        let file = folder.join(format!("{}.toml", config.name));
        let mut dry_run = tools.clsweep("run");
        dry_run.arg(&file).args(["--dry-run", "--device", &device.indices()]);
        let said = tools.finish(&mut dry_run)?.stdout;
        let estimate = said.split("take about ").nth(1).and_then(|rest| rest.split(',').next());
        let estimate =
            humantime::parse_duration(estimate.context("there is no estimate")?)?.as_secs_f64();

        let run = tools.run_file(Some(&file), Some(device))?;
        let refining = run
            .visits
            .iter()
            .filter(|visit| matches!(visit.purpose, Purpose::Refine | Purpose::Experiment));
        let taken = run.seconds - refining.map(|visit| visit.took_ns.as_f64() / 1e9).sum::<f64>();
        let what = format!("{} ({estimate:.0} s against {taken:.0} s)", config.name);
        print(&what, 100.0 * (estimate / taken - 1.0).abs(), Goal::AtMost(30.0));
    }
    fs::remove_dir_all(folder)?;
    Ok(())
}
