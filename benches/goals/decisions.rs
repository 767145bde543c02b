//! How decisive the main job is, and whether it tells the same story twice.

use anyhow::{Result, ensure};
use clsweep::analysis::causes::Cause;
use clsweep::analysis::compare::{Comparison, Side};
use clsweep::analysis::figures::Figures;
use clsweep::analysis::findings::FoundCliff;
use clsweep::analysis::ratio::{Ratio, Verdict};
use clsweep::analysis::results::{Results, SeriesResult, sizes_of};
use clsweep::model::cell::Scope;
use clsweep::model::device::Device;
use clsweep::model::units::Bytes;
use clsweep::stats;
use itertools::Itertools;

use crate::tools::{Run, Tools};
use crate::{Goal, print};

const APART: f64 = 1.1;
const GATE_THRESHOLD: f64 = 0.05;

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    judge(
        &tools
            .repeated(|| tools.run(Some(include_str!("../../configs/apu.toml")), Some(device)))?,
    )
}

/// The runs must be of one config on one device. Each is held against the next.
pub fn judge(runs: &[Run]) -> Result<()> {
    ensure!(runs.len() > 1, "it takes two runs or more");
    let device = &runs[0].header.devices[0];
    let goal = |on_gpu, on_cpu| Goal::AtMost(if device.class.is_gpu() { on_gpu } else { on_cpu });
    println!("{} runs of {}, on {}", runs.len(), runs[0].header.name, device.label);
    print("seconds for a run", median(runs.iter().map(|run| run.seconds)), Goal::None);

    let results = runs.iter().map(Run::results).collect_vec();
    judge_ratios(
        &results.iter().tuple_windows().flat_map(|(a, b)| ratios_in_both(a, b)).collect_vec(),
    );

    let whole_jobs = results
        .iter()
        .flat_map(|run| &run.series)
        .filter(|result| result.series.scope == Scope::Full);
    let cells =
        whole_jobs.flat_map(SeriesResult::measured).filter(|(_, figures)| figures.is_swept());
    let widths = cells.filter_map(|(_, figures)| Some((2.0 * figures.total.margin()?).exp()));
    print("a cell's interval in full scope, high over low", median(widths), goal(1.1, 1.25));

    let overlaps =
        results.iter().tuple_windows().flat_map(|(first, next): (&Results, &Results)| {
            first.series.iter().flat_map(|result| {
                result.swept().filter_map(|(size, figures)| {
                    let (low, high) = figures.as_ref().ok()?.total.interval?;
                    let (next_low, next_high) = next.of(&result.series)?.at(size)?.total.interval?;
                    Some(low <= next_high && next_low <= high)
                })
            })
        });
    print("percent of cells whose intervals overlap in two runs", percent(overlaps), Goal::None);

    let sides = runs
        .iter()
        .zip(&results)
        .map(|(run, results)| Side { devices: &run.header.devices, results });
    let pairs = sides.collect_vec().into_iter().permutations(2);
    let comparisons =
        pairs.map(|pair| Comparison::new(pair[0], pair[1], GATE_THRESHOLD, 1)).collect_vec();
    let visible =
        comparisons.iter().flat_map(|one| &one.cells).filter_map(|(_, change)| change.visible);
    print(
        "percent of change that compare sees in a typical cell",
        100.0 * median(visible),
        goal(15.0, 40.0),
    );
    let alarms = comparisons.iter().map(Comparison::is_worse);
    print(
        &format!("percent of {} comparisons that fail the gate", alarms.len()),
        percent(alarms),
        Goal::AtMost(1.0),
    );

    let stories = runs
        .iter()
        .zip(&results)
        .map(|(run, results)| confirmed_cliffs(run, results))
        .collect_vec();
    for story in &stories {
        println!("  confirmed: {}", story.join("; "));
    }
    print(
        "different sets of confirmed cliffs",
        stories.iter().unique().count() as f64,
        Goal::AtMost(1.0),
    );
    Ok(())
}

fn judge_ratios(pairs: &[[Ratio; 2]]) {
    let is_decided = |ratio: &Ratio| matches!(ratio.verdict(), Verdict::Slower | Verdict::Faster);
    let apart = pairs.iter().flatten().filter(|ratio| ratio.log.abs() >= APART.ln());
    print(
        "percent of rivals 10% apart that get a verdict",
        percent(apart.map(is_decided)),
        Goal::AtLeast(95.0),
    );
    let any_verdict = pairs.iter().flatten().map(|ratio| ratio.verdict() != Verdict::Unclear);
    print("percent of all rivals that get a verdict or a tie", percent(any_verdict), Goal::None);
    let decided = pairs.iter().filter(|[first, _]| is_decided(first));
    let reversed = decided.map(|[first, next]| first.log * next.log < 0.0);
    print(
        "percent of verdicts whose order the next run reverses",
        percent(reversed),
        Goal::AtMost(1.0),
    );
    let overlaps = pairs.iter().map(|[a, b]| (a.log - b.log).abs() <= a.margin() + b.margin());
    print(
        "percent of ratios whose intervals overlap in two runs",
        percent(overlaps),
        Goal::AtLeast(95.0),
    );
}

/// Returns each pair of rivals' ratio in the one run and in the other.
fn ratios_in_both(first: &Results, next: &Results) -> Vec<[Ratio; 2]> {
    let mut ratios = Vec::new();
    for rivals in first.rivalries() {
        for size in sizes_of(&rivals) {
            let in_both = |rival: &&SeriesResult| -> Option<[&Figures; 2]> {
                Some([first.of(&rival.series)?.at(size)?, next.of(&rival.series)?.at(size)?])
            };
            let cells = rivals.iter().filter_map(in_both).collect_vec();
            ratios.extend(
                cells
                    .iter()
                    .array_combinations()
                    .map(|[a, b]| [0, 1].map(|run| a[run].over(b[run]))),
            );
        }
    }
    ratios
}

/// Each is named by its cause and by the power of two that ends its gap in the series that leads it.
fn confirmed_cliffs(run: &Run, results: &Results) -> Vec<String> {
    let findings = run.findings(results);
    let confirmed = findings
        .cliffs
        .iter()
        .filter(|shared| shared.0.iter().any(|found| found.cliff.is_confirmed()));
    let name = |found: &FoundCliff| match found.explanation.cause {
        Cause::Cache => Cause::Cache.to_string(),
        cause => format!("{cause} up to {}", Bytes(found.cliff.above.amount.next_power_of_two())),
    };
    confirmed.map(|shared| name(shared.lead())).sorted().collect()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    stats::median(values).unwrap_or(f64::NAN)
}

fn percent(cases: impl Iterator<Item = bool>) -> f64 {
    let cases = cases.collect_vec();
    100.0 * cases.iter().filter(|&&holds| holds).count() as f64 / cases.len() as f64
}
