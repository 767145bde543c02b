//! How far the medians of separate runs lie from each other, with the default settings.

use anyhow::{Result, ensure};
use clsweep::model::device::Device;
use clsweep::model::units::Nanos;
use clsweep::stats;
use itertools::Itertools;

use crate::tools::Tools;
use crate::{Goal, print};

const CONFIG: &str = "
[measure]
refine = false

[[sweep]]
kernels = ['saxpy', 'copy']
sizes = ['64MB', '256MB']
scope = 'kernel'
";

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("The furthest run from the median of all, in percent, on {}", device.label);
    let runs = tools.repeated(|| Ok(tools.run(Some(CONFIG), Some(device))?.results()))?;
    ensure!(runs.len() > 1, "it takes two runs or more");
    for result in &runs[0].series {
        for (size, _) in result.measured() {
            let cells = runs.iter().filter_map(|run| run.of(&result.series)?.at(size));
            let totals = cells.clone().map(|figures| figures.total.median).collect_vec();
            let kernels = cells.filter_map(|figures| figures.kernel_time()).collect_vec();
            for (column, times) in [("total_ms", totals), ("kernel_event_ms", kernels)] {
                let goal = if device.class.is_gpu() { Goal::AtMost(1.0) } else { Goal::None };
                print(
                    &format!("{column} of {} at {size}", result.series.kernel),
                    furthest(&times),
                    goal,
                );
            }
        }
    }
    Ok(())
}

fn furthest(times: &[Nanos]) -> f64 {
    let times = times.iter().map(|time| time.as_f64());
    let median = stats::median(times.clone()).unwrap_or(f64::NAN);
    times.map(|time| 100.0 * (time / median - 1.0).abs()).fold(0.0, f64::max)
}
