//! What the sensors showed, in words.

use itertools::{Itertools, chain};

use super::advice::{Advice, AdviceKind};
use super::words::{count, size_range};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::results::{Results, SeriesResult, sizes_of};
use crate::grouping::group_by;

use crate::model::units::{Bytes, significant};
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

/// Each rival's cost, the most frugal first.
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
    Some(measured.sorted_by(|a, b| a.1.total_cmp(&b.1)).map(describe).join("; "))
        .filter(|costs| !costs.is_empty())
}

/// For each device: what its sensor covers or why it gave nothing, and its throttled cells.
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
        let throttled = clocks.iter().map(|clock| clock.mhz).reduce(f64::min).map(|lowest| {
            format!(
                "{} on {label} ran at a clock lowered by {}, down to {lowest:.0} MHz. The table marks them as throttled, and a rise that the clock explains is no cliff.",
                count(clocks.len(), "cell"), clocks.iter().flat_map(|clock| &clock.limit).unique().join(" and ")
            )
        });
        chain!(covers, lack, throttled).collect_vec()
    };
    group_by(&results.series, |result| &result.series.device)
        .into_iter()
        .flat_map(of_device)
        .collect()
}

/// The ranges of sizes in which the most frugal choice is not the fastest.
pub fn advice(results: &Results) -> Vec<Advice> {
    let mut advice = Vec::new();
    for rivals in results.rivalries() {
        let choices = results.choices(&rivals[0].series);
        let at = |size: Bytes| {
            let known = rivals.iter().filter_map(|rival| {
                let figures = rival.at(size)?;
                Some((
                    rival.series.name_among(choices),
                    figures.total.median.as_f64(),
                    figures.joules()?,
                ))
            });
            let fastest = known.clone().min_by(|a, b| a.1.total_cmp(&b.1))?;
            let frugal = known.min_by(|a, b| a.2.total_cmp(&b.2))?;
            (fastest.2 >= LEAST_SAVING * frugal.2).then(|| {
                (size, [frugal.0, fastest.0], 1.0 - frugal.2 / fastest.2, frugal.1 / fastest.1)
            })
        };
        let savings = sizes_of(&rivals).into_iter().map(at).collect_vec();
        for run in savings.chunk_by(|a, b| a.as_ref().map(|a| &a.1) == b.as_ref().map(|b| &b.1)) {
            let (Some((from, ..)), Some((to, [frugal, fastest], saving, slowdown))) =
                (&run[0], &run[run.len() - 1])
            else {
                continue;
            };
            let series = &rivals[0].series;
            let text = format!(
                "To save energy on {} on {}, {}, use {frugal}: at {to} it takes {:.0}% less than the fastest, {fastest}, in {slowdown:.2}× the time.",
                results.problem_label(series),
                series.device,
                size_range(*from, *to),
                100.0 * saving
            );
            advice.push(Advice { kind: AdviceKind::Frugal, text, range: None });
        }
    }
    advice
}
