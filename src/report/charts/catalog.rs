//! Which charts a run gets, and what they are called.

use itertools::{Itertools, chain};

use super::curves::Measure;
use super::model::{Chart, Panel, Plot};
use super::panels::{self, Panels};
use super::studies;
use crate::analysis::cases::{Case, Roofline, Trend, trends};
use crate::analysis::figures::Figures;
use crate::analysis::findings::{Arena, Contest};
use crate::analysis::results::sizes_of;
use crate::model::cell::{Axis, HostAllocator, Scope, Series};
use crate::report::run::Report;
use crate::store::file_name_part;

/// More panels than this go into further charts.
const MOST_PANELS: usize = 6;

/// The end of the file's name, what the title calls it, and the panels.
type Kind = (&'static str, &'static str, Vec<Panel>);

pub fn of_run(report: &Report) -> Vec<Chart> {
    let panels = Panels::new(report);
    let cases = Case::all(&report.results);
    let mut charts = trends(&cases)
        .iter()
        .flat_map(|trend| of_trend(report, &panels, trend, &cases))
        .collect_vec();
    let has_trends = !charts.is_empty();
    for problem in
        report.findings.contests.chunk_by(|a, b| a.subject(0).problem == b.subject(0).problem)
    {
        let class = |contest: &&Contest| {
            report.header.device(contest.subject(0).device()).map(|device| device.class)
        };
        let devices = problem
            .iter()
            .filter(|contest| matches!(contest.arena, Arena::Device(_)))
            .sorted_by_key(class)
            .collect_vec();
        let Some(series) = &problem[0].subject(0).series else { continue };
        let side_by_side = problem
            .iter()
            .find(|contest| {
                contest.arena == Arena::Devices
                    && contest.entrants.iter().any(|(_, curve)| curve.points.len() > 1)
            })
            .map(|fastest| side_by_side(report, &panels, &devices, fastest));
        let all_rivals = devices.iter().flat_map(|contest| panels.rivals(contest)).collect_vec();
        let mut kinds = Vec::from_iter(side_by_side.map(|kind| (None, kind)));
        for contest in devices {
            kinds.extend(
                of_one_device(&panels, contest, series.scope)
                    .into_iter()
                    .map(|kind| (Some(contest.subject(0).device()), kind)),
            );
        }
        kinds.retain(|(_, (.., panels))| !panels.is_empty());
        let leading = kinds.first().map(|(_, (ending, ..))| *ending).filter(|_| !has_trends);
        for (device, (ending, subject, panels)) in kinds {
            let variant = report.results.variant_label(series);
            let name =
                [&series.sweep, &series.kernel, &variant, device.unwrap_or_default(), ending];
            let place = device
                .map(|device| format!(" on {}", report.device_title(device)))
                .unwrap_or_default();
            let size = sizes_of(&all_rivals)
                .into_iter()
                .exactly_one()
                .map(|size| format!(" at {size}"))
                .unwrap_or_default();
            let title = format!("{}{size}{place}: {subject}", series.kernel);
            charts.extend(paged(
                &name,
                title,
                subtitle(series, &panels),
                leading == Some(ending),
                &panels,
            ));
        }
    }
    charts
}

fn of_trend(report: &Report, panels: &Panels, trend: &Trend, cases: &[Case]) -> Vec<Chart> {
    let case = trend.cases[0].1;
    let (ending, subject, drawn) = match Roofline::new(trend, cases) {
        Some(roofline) => {
            ("roofline", "roofline".into(), studies::roofline(&roofline, &report.results))
        }
        None => {
            (trend.param, format!("time against {}", trend.param), studies::along(trend, panels))
        }
    };
    let mut series = case.series().clone();
    series.params.remove(trend.param);
    let name = [
        &series.sweep,
        &series.kernel,
        &report.results.variant_label(&series),
        &series.device,
        ending,
    ];
    let title = format!(
        "{} at {} on {}: {subject}",
        series.kernel,
        case.size,
        report.device_title(&series.device)
    );
    paged(&name, title, subtitle(&series, &drawn), true, &drawn)
}

/// The most telling first.
fn of_one_device(panels: &Panels, contest: &Contest, scope: Scope) -> Vec<Kind> {
    let rivals = panels.rivals(contest);
    let Some(case) = Case::at_largest(&rivals) else { return Vec::new() };
    let timelines = ("timeline", "the commands on each queue", studies::timelines(&case));
    if case.series().stages > 0 {
        return vec![("stages", "the pipeline's stages", studies::stages(&case))];
    }
    if sizes_of(&rivals).len() == 1 {
        let grid = studies::grid(&case);
        let is_telling = grid.is_empty() && (case.rivals.len() > 1 || scope != Scope::Kernel);
        let totals = if is_telling { studies::totals(&case) } else { Vec::new() };
        return vec![
            timelines,
            ("work-groups", "kernel GB/s by work group", grid),
            ("time", "time", totals),
        ];
    }
    let transfers =
        |title, rate| titled(title, panels.rates(contest, "transfer rate (GB/s)", rate));
    let sensed = |y_label, value: fn(&Figures) -> Option<f64>| {
        panels.values(contest, y_label, true, &|_, figures| value(figures))
    };
    let per_byte =
        panels.values(contest, "energy per byte of one buffer (nJ)", true, &|size, figures| {
            Some(1e9 * figures.joules()? / size.as_f64())
        });
    let counters = chain!(
        sensed("busy (%)", Figures::busy_percent),
        sensed("DRAM use (%)", Figures::dram_percent),
        sensed("occupancy (%)", Figures::occupancy_percent)
    );
    let mut kinds = vec![
        (
            "energy",
            "power and energy",
            chain(sensed("power (W)", Figures::watts), per_byte).collect(),
        ),
        ("counters", "the GPU's counters", counters.collect()),
    ];
    kinds.extend(match scope {
        Scope::Process => vec![("startup", "start-up at the largest size", studies::totals(&case))],
        Scope::Kernel => vec![(
            "bandwidth",
            "bandwidth",
            panels.rates(contest, "kernel bandwidth (GB/s)", Figures::kernel_bandwidth),
        )],
        Scope::Transfer => {
            let both = chain(
                transfers("upload", Figures::upload_rate),
                transfers("download", Figures::download_rate),
            );
            vec![("transfer", "transfer rates", both.collect())]
        }
        _ => Vec::new(),
    });
    kinds.push(("cost", "cost per byte", panels.times(contest, Measure::Cost)));
    kinds.push(("time", "time", panels.times(contest, Measure::Time)));
    kinds.extend(
        (scope != Scope::Kernel)
            .then(|| ("phases", "where the time goes", panels::phases(&rivals))),
    );
    kinds.push(("work-groups", "kernel GB/s by work group", panels::work_groups(&rivals)));
    kinds.push(timelines);
    kinds
}

fn side_by_side(report: &Report, panels: &Panels, devices: &[&Contest], fastest: &Contest) -> Kind {
    let of_device = |contest: &&Contest| {
        titled(
            &report.device_title(contest.subject(0).device()),
            panels.times(contest, Measure::Cost),
        )
    };
    let overlays = [Measure::Cost, Measure::Time]
        .into_iter()
        .flat_map(|measure| panels.fastest_on_each(fastest, measure));
    (
        "devices",
        "devices side by side",
        devices.iter().flat_map(of_device).chain(overlays).collect(),
    )
}

fn titled(title: &str, mut panels: Vec<Panel>) -> Vec<Panel> {
    for panel in &mut panels {
        panel.title = [title, &panel.title].iter().filter(|part| !part.is_empty()).join(", ");
    }
    panels
}

/// As many charts as the panels need, none for none.
pub fn paged(
    name: &[&str],
    title: String,
    subtitle: String,
    is_prominent: bool,
    panels: &[Panel],
) -> Vec<Chart> {
    let name =
        name.iter().filter(|part| !part.is_empty()).map(|part| file_name_part(part)).join("-");
    let page = |panels: &[Panel]| Chart {
        name: name.clone(),
        title: title.clone(),
        subtitle: subtitle.clone(),
        is_prominent,
        panels: panels.into(),
    };
    panels.chunks(MOST_PANELS).map(page).collect()
}

/// What was timed, and under which conditions.
pub fn subtitle(series: &Series, panels: &[Panel]) -> String {
    let timed = match series.scope {
        Scope::Process => "A fresh process, from loading the platform to release",
        Scope::Full => "From allocation to release",
        Scope::Roundtrip => "From fill to consume, on kept buffers",
        Scope::Transfer => "Upload, kernel and download",
        Scope::Kernel => "The launch alone",
    };
    let conditions = chain!(
        [Axis::Params, Axis::Cache],
        (series.passes > 1).then_some(Axis::Passes),
        (series.stages > 0).then_some(Axis::Stages),
        (series.host_allocator != HostAllocator::System).then_some(Axis::HostAllocator),
    );
    let conditions = series.label(&conditions.collect_vec());
    let has_bands = |panel: &Panel| match &panel.plot {
        Plot::Lines(plot) => {
            plot.lines.iter().flat_map(|line| &line.points).any(|point| point.band.is_some())
        }
        _ => false,
    };
    let figures =
        if panels.iter().any(has_bands) { "medians; bands are 95% intervals" } else { "medians" };
    let has_rings = |panel: &Panel| matches!(&panel.plot, Plot::Lines(plot) if plot.marks.iter().any(|mark| !mark.rings.is_empty()));
    let rings = if panels.iter().any(has_rings) { "rings mark the lines that rise" } else { "" };
    let parts = [timed, &conditions, figures, rings];
    parts.iter().filter(|part| !part.is_empty()).join("  ·  ")
}
