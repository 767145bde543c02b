//! What the sensors showed, in words.

use itertools::{Itertools, chain};

use super::advice::{Advice, AdviceKind};
use super::words::{count, size_range};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::results::{Results, SeriesResult, sizes_of};
use crate::grouping::group_by;

use crate::model::cell::Axis;
use crate::model::size::Size;
use crate::model::units::significant;
use crate::store::Header;

/// An energy pass is a single reading, so a smaller saving may be noise.
const LEAST_SAVING: f64 = 1.1;

pub fn joules(joules: f64) -> String {
    match joules {
        ..1e-3 => format!("{} µJ", significant(joules * 1e6, 3)),
        ..1.0 => format!("{} mJ", significant(joules * 1e3, 3)),
        _ => format!("{} J", significant(joules, 3)),
    }
}

/// Lists each rival's cost, the most frugal first.
pub fn costs(case: &Case) -> Option<String> {
    let measured = case
        .rivals
        .iter()
        .filter_map(|&rival| Some((rival, rival.figures.joules()?, rival.figures.watts()?)));
    let describe = |(rival, cost, watts): (Entry, f64, f64)| {
        let busy = rival.figures.busy_percent().map(|percent| format!(", {percent:.0}% busy"));
        format!(
            "{} takes {} at {} W{}",
            case.name(rival),
            joules(cost),
            significant(watts, 3),
            busy.unwrap_or_default()
        )
    };
    let measured = measured.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
    let &(frugal, _, watts) = measured.first()?;
    let idle = frugal.figures.energy.as_ref()?.idle_watts.map(|idle| {
        format!("the idle device alone draws {:.0}% of that power", 100.0 * (idle / watts).min(1.0))
    });
    let passes = frugal.series.passes;
    let passes = (passes > 1).then(|| format!("each figure covers {passes} passes"));
    Some(chain!(measured.into_iter().map(describe), idle, passes).join("; "))
}

/// Says for each device what its sensor covers or why it gave nothing, and counts its throttled
/// cells.
pub fn notes(results: &Results, header: &Header) -> Vec<String> {
    let of_device = |series: Vec<&SeriesResult>| {
        let label = &series[0].series.device;
        let figures =
            series.iter().flat_map(|result| result.measured()).map(|(_, figures)| figures);
        let passes = figures.clone().filter_map(|figures| figures.energy.as_ref());
        let sensor = header.device(label).and_then(|device| device.sensors.energy.as_ref());
        let covers = sensor
            .filter(|_| passes.clone().any(|pass| pass.watts.is_some()))
            .map(|sensor| format!("The energy of {label} is read by {sensor}."));
        let lack = passes
            .filter_map(|pass| pass.lack.as_ref())
            .next()
            .map(|lack| format!("Energy figures of {label} are missing: {lack}."));
        let clocks = figures.filter_map(|figures| figures.throttled.as_ref()).collect_vec();
        let limits = clocks.iter().flat_map(|clock| &clock.limit).unique().join(" and ");
        let cells = count(clocks.len(), "cell");
        let throttled = clocks.iter().map(|clock| clock.mhz).reduce(f64::min).map(|lowest| {
            format!(
                "{cells} on {label} ran at a clock lowered by {limits}, down to {lowest:.0} MHz. \
                 The table marks them as throttled, and a rise that the clock explains is no cliff."
            )
        });
        chain!(covers, lack, throttled).collect_vec()
    };
    group_by(&results.series, |result| &result.series.device)
        .into_iter()
        .flat_map(of_device)
        .collect()
}

/// The advice covers the ranges of sizes in which the most frugal choice is not the fastest.
pub fn advice(results: &Results) -> Vec<Advice> {
    let mut advice = Vec::new();
    for rivals in results.rivalries() {
        let series = &rivals[0].series;
        let choices = results.choices(series);
        let at_size = |size| saving_at(size, &rivals, choices);
        let savings = sizes_of(&rivals).into_iter().map(at_size).collect_vec();
        let same_pair = |a: &Option<Saving>, b: &Option<Saving>| {
            a.as_ref().map(Saving::names) == b.as_ref().map(Saving::names)
        };
        for range in savings.chunk_by(same_pair) {
            let Some(first) = &range[0] else { continue };
            let last = range.iter().flatten().next_back().unwrap_or(first);
            let Saving { size, frugal, fastest } = last;
            let problem = results.problem_label(series);
            let sizes = size_range(first.size, *size);
            let percent = 100.0 * (1.0 - frugal.joules / fastest.joules);
            let slowdown = frugal.time / fastest.time;
            let text = format!(
                "To save energy on {problem} on {}, {sizes}, use {}: at {size} it takes {percent:.0}% \
                 less than the fastest, {}, in {slowdown:.2}× the time.",
                series.device, frugal.name, fastest.name
            );
            advice.push(Advice { kind: AdviceKind::Frugal, text, range: None });
        }
    }
    advice
}

#[derive(Clone)]
struct Cost {
    name: String,
    time: f64,
    joules: f64,
}

/// A size at which the most frugal rival is not the fastest.
struct Saving {
    size: Size,
    frugal: Cost,
    fastest: Cost,
}

impl Saving {
    fn names(&self) -> [&str; 2] {
        [&self.frugal.name, &self.fastest.name]
    }
}

fn saving_at(size: Size, rivals: &[&SeriesResult], choices: &[Axis]) -> Option<Saving> {
    let cost = |rival: &&SeriesResult| {
        let figures = rival.at(size)?;
        let name = rival.series.name_among(choices);
        Some(Cost { name, time: figures.total.median.as_f64(), joules: figures.joules()? })
    };
    let costs = rivals.iter().filter_map(cost).collect_vec();
    let fastest = costs.iter().min_by(|a, b| a.time.total_cmp(&b.time))?.clone();
    let frugal = costs.into_iter().min_by(|a, b| a.joules.total_cmp(&b.joules))?;
    (fastest.joules >= LEAST_SAVING * frugal.joules).then_some(Saving { size, frugal, fastest })
}
