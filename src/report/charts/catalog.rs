//! Which charts a run gets, and what they are called.

use itertools::{Itertools, chain};
use strum::Display;

use super::curves::TimeAxis;
use super::model::{Chart, Panel, Plot, Quantity};
use super::panels::{self, Panels};
use super::studies;
use crate::analysis::cases::{Case, ParamSweep, Roofline, param_sweeps};
use crate::analysis::figures::Figures;
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::results::sizes_of;
use crate::analysis::searches;
use crate::model::cell::{Axis, HostAllocator, HostArrays, Scope, Series};
use crate::model::size::Size;
use crate::model::work::{Character, WorkUnit};
use crate::report::kernels;
use crate::report::run::RunReport;
use crate::report::words::{at_size, join_non_empty};
use crate::store::file_name_part;

/// More panels than this go into further charts.
const MOST_PANELS: usize = 6;

/// What a chart of one problem shows. Its name ends the file's name.
#[derive(Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "kebab-case")]
enum View {
    Devices,
    Stages,
    Timeline,
    WorkGroups,
    Time,
    Cost,
    Phases,
    Energy,
    Counters,
    Startup,
    Bandwidth,
    Transfer,
    Latency,
}

impl View {
    fn title(self, size: Size, work: WorkUnit) -> String {
        let title = match self {
            Self::Devices => "devices side by side",
            Self::Stages => "the pipeline's stages",
            Self::Timeline => "the commands on each queue",
            Self::WorkGroups => return format!("kernel {} by work group", work.per_second()),
            Self::Time => "time",
            Self::Cost => return format!("cost per {}", size.unit_of_cost()),
            Self::Phases => "where the time goes",
            Self::Energy => "power and energy",
            Self::Counters => "the GPU's counters",
            Self::Startup => "start-up at the largest size",
            Self::Bandwidth if work == WorkUnit::Bytes => "bandwidth",
            Self::Bandwidth => "rate",
            Self::Transfer => "transfer rates",
            Self::Latency => "latency against the working set",
        };
        title.into()
    }
}

pub fn of_run(report: &RunReport) -> Vec<Chart> {
    let panels = Panels::new(report);
    let cases = Case::all(&report.results, &report.findings);
    let mut charts = Vec::new();
    if report.header.searched_cells.is_some() {
        charts.extend(cases.iter().flat_map(|case| of_search(report, case)));
    }
    for sweep in param_sweeps(&cases) {
        charts.extend(of_param_sweep(report, &panels, &sweep, &cases));
    }
    // A param's charts say more than any against size.
    let may_lead = charts.is_empty();
    for rankings in report.findings.rankings.chunk_by(|a, b| a.problem == b.problem) {
        charts.extend(of_problem(report, &panels, rankings, may_lead));
    }
    charts
}

fn of_search(report: &RunReport, case: &Case) -> Vec<Chart> {
    let series = case.series();
    let name = [
        &series.sweep,
        &series.kernel,
        &report.results.variant_label(series),
        &series.device,
        "search",
    ];
    let title = format!("{}: the best so far", kernels::place(&report.results, case));
    let drawn = [studies::course(&searches::course(&report.results, case))];
    all_about(series.rivalry(), paged(&name, title, subtitle(series, &drawn), true, &drawn))
}

fn of_problem(
    report: &RunReport,
    panels: &Panels,
    rankings: &[Ranking],
    may_lead: bool,
) -> Vec<Chart> {
    let Some(series) = &rankings[0].subject(0).series else { return Vec::new() };
    let class = |ranking: &&Ranking| {
        report.header.device(ranking.subject(0).device()).map(|device| device.class)
    };
    let on_devices = rankings.iter().filter(|ranking| matches!(ranking.arena, Arena::Device(_)));
    let on_devices = on_devices.sorted_by_key(class).collect_vec();

    let mut views = Vec::new();
    let has_curves =
        |ranking: &Ranking| ranking.entrants.iter().any(|(_, curve)| curve.points.len() > 1);
    if let Some(fastest) =
        rankings.iter().find(|ranking| ranking.arena == Arena::Devices && has_curves(ranking))
    {
        views.push((None, View::Devices, side_by_side(report, panels, &on_devices, fastest)));
    }
    for ranking in &on_devices {
        let device = Some(ranking.subject(0).device());
        let of_device = of_one_device(report, panels, ranking).into_iter();
        views.extend(of_device.map(|(view, drawn)| (device, view, drawn)));
    }
    views.retain(|(.., drawn)| !drawn.is_empty());
    let leading = views.first().map(|&(_, view, _)| view).filter(|_| may_lead);

    let variant = report.results.variant_label(series);
    let all_rivals = on_devices.iter().flat_map(|ranking| panels.rivals(ranking)).collect_vec();
    let Some((any_size, figures)) = all_rivals.iter().flat_map(|rival| rival.measured()).next()
    else {
        return Vec::new();
    };
    let only_size = sizes_of(&all_rivals).into_iter().exactly_one().ok();
    let size = only_size.map(at_size).unwrap_or_default();
    let mut charts = Vec::new();
    for (device, view, drawn) in views {
        let name = [
            &series.sweep,
            &series.kernel,
            &variant,
            device.unwrap_or_default(),
            &view.to_string(),
        ];
        let place =
            device.map(|device| format!(" on {}", report.device_title(device))).unwrap_or_default();
        let title = format!(
            "{}{size}{place}: {}",
            report.results.problem_label(series),
            view.title(any_size, figures.work.own_unit())
        );
        let about = Series { device: device.unwrap_or_default().into(), ..series.problem() };
        let pages = paged(&name, title, subtitle(series, &drawn), leading == Some(view), &drawn);
        charts.extend(all_about(about, pages));
    }
    charts
}

fn of_param_sweep(
    report: &RunReport,
    panels: &Panels,
    sweep: &ParamSweep,
    cases: &[Case],
) -> Vec<Chart> {
    let case = sweep.cases[0].1;
    let (ending, subject, drawn) = match Roofline::new(sweep, cases) {
        Some(roofline) => {
            ("roofline", "roofline".into(), studies::roofline(&roofline, &report.results))
        }
        None => {
            (sweep.param, format!("time against {}", sweep.param), studies::along(sweep, panels))
        }
    };
    let mut series = case.series().clone();
    series.params.remove(sweep.param);
    let name = [
        &series.sweep,
        &series.kernel,
        &report.results.variant_label(&series),
        &series.device,
        ending,
    ];
    let title = format!(
        "{}{} on {}: {subject}",
        series.kernel,
        at_size(case.size),
        report.device_title(&series.device)
    );
    all_about(case.series().rivalry(), paged(&name, title, subtitle(&series, &drawn), true, &drawn))
}

pub fn all_about(about: Series, mut charts: Vec<Chart>) -> Vec<Chart> {
    charts.iter_mut().for_each(|chart| chart.about = Some(about.clone()));
    charts
}

/// The most telling view comes first.
fn of_one_device(
    report: &RunReport,
    panels: &Panels,
    ranking: &Ranking,
) -> Vec<(View, Vec<Panel>)> {
    let rivals = panels.rivals(ranking);
    let Some(case) = Case::at_largest(&report.results, ranking) else { return Vec::new() };
    let scope = case.series().scope;
    if case.series().stages > 0 {
        return vec![(View::Stages, studies::stages(&case))];
    }
    let timelines = (View::Timeline, studies::timelines(&case));
    if sizes_of(&rivals).len() == 1 {
        let grid = studies::grid(&case);
        let is_telling = grid.is_empty() && (case.rivals.len() > 1 || scope != Scope::Kernel);
        let totals = if is_telling { studies::totals(&case) } else { Vec::new() };
        return vec![timelines, (View::WorkGroups, grid), (View::Time, totals)];
    }

    if case.character() == Character::Latency {
        return vec![(View::Latency, panels.latencies(ranking))];
    }

    let mut views = of_sensors(panels, ranking);
    match scope {
        Scope::Process => views.push((View::Startup, studies::totals(&case))),
        Scope::Kernel => {
            let unit = case.fastest().figures.work.own_unit();
            let rates = panels.rates(ranking, Quantity::KernelRate(unit), Figures::own_rate);
            views.push((View::Bandwidth, rates));
        }
        Scope::Transfer => {
            let transfers =
                |title, rate| titled(title, panels.rates(ranking, Quantity::TransferRate, rate));
            let both = [
                transfers("upload", Figures::upload_rate),
                transfers("download", Figures::download_rate),
            ];
            views.push((View::Transfer, both.concat()));
        }
        Scope::Full | Scope::Roundtrip => {}
    }
    views.push((View::Cost, panels.times(ranking, TimeAxis::Cost)));
    views.push((View::Time, panels.times(ranking, TimeAxis::Time)));
    if scope != Scope::Kernel {
        views.push((View::Phases, panels::phases(&rivals)));
    }
    views.push((View::WorkGroups, panels::work_groups(&rivals)));
    views.push(timelines);
    views
}

fn of_sensors(panels: &Panels, ranking: &Ranking) -> Vec<(View, Vec<Panel>)> {
    let sensed = |quantity, value: fn(&Figures) -> Option<f64>| {
        panels.values(ranking, quantity, true, &|_, figures| value(figures))
    };
    let per_byte = panels.values(ranking, Quantity::EnergyPerByte, true, &|size, figures| {
        Some(1e9 * figures.joules()? / size.bytes()?.as_f64())
    });
    let energy = [sensed(Quantity::Power, Figures::watts), per_byte];
    let counters = [
        sensed(Quantity::Busy, Figures::busy_percent),
        sensed(Quantity::DramUse, Figures::dram_percent),
        sensed(Quantity::Occupancy, Figures::occupancy_percent),
    ];
    vec![(View::Energy, energy.concat()), (View::Counters, counters.concat())]
}

fn side_by_side(
    report: &RunReport,
    panels: &Panels,
    devices: &[&Ranking],
    fastest: &Ranking,
) -> Vec<Panel> {
    let mut drawn = Vec::new();
    for ranking in devices {
        let title = report.device_title(ranking.subject(0).device());
        drawn.extend(titled(&title, panels.times(ranking, TimeAxis::Cost)));
    }
    for time_axis in [TimeAxis::Cost, TimeAxis::Time] {
        drawn.extend(panels.fastest_on_each(fastest, time_axis));
    }
    drawn
}

fn titled(title: &str, mut panels: Vec<Panel>) -> Vec<Panel> {
    for panel in &mut panels {
        panel.title = join_non_empty(&[title, &panel.title], ", ");
    }
    panels
}

/// Makes as many charts as the panels need, and none without a panel.
pub fn paged(
    name: &[&str],
    title: String,
    subtitle: Vec<String>,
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
        about: None,
        panels: panels.into(),
    };
    panels.chunks(MOST_PANELS).map(page).collect()
}

/// The subtitle says what was timed, and under which conditions.
pub fn subtitle(series: &Series, panels: &[Panel]) -> Vec<String> {
    let timed = match series.scope {
        Scope::Process => "A fresh process, from loading the platform to release",
        Scope::Full => "From allocation to release",
        Scope::Roundtrip => "From fill to consume, on kept buffers",
        Scope::Transfer => "Upload, kernel and download",
        Scope::Kernel => "The launch alone",
    };
    let conditions = chain!(
        [Axis::Params, Axis::Cache],
        (series.host_arrays != Some(HostArrays::Kept)).then_some(Axis::HostArrays),
        (series.restore == Some(false)).then_some(Axis::Restore),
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
        if panels.iter().any(has_bands) { "medians with 95% intervals" } else { "medians" };
    let has_rings = |panel: &Panel| match &panel.plot {
        Plot::Lines(plot) => plot.marks.iter().any(|mark| !mark.rings.is_empty()),
        _ => false,
    };
    let rings = if panels.iter().any(has_rings) { "rings mark the lines that rise" } else { "" };
    let parts = [timed, &conditions, figures, rings];
    parts.into_iter().filter(|part| !part.is_empty()).map(String::from).collect()
}
