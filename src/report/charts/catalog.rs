//! Which charts a run gets, and what they are called.

use itertools::{Itertools, chain};

use super::model::{Chart, Panel, Plot};
use super::panels::{self, Panels, Quantity};
use crate::analysis::results::{SeriesResult, by_device};
use crate::model::cell::{Axis, HostAllocator, Scope, Series};
use crate::report::Report;
use crate::store::file_name_part;

/// More panels than this go into further charts.
const MOST_PANELS: usize = 6;

/// The end of the file's name, what the title calls it, and the panels.
type Kind = (&'static str, &'static str, Vec<Panel>);

pub fn charts(report: &Report) -> Vec<Chart> {
    let panels = Panels::new(report);
    let mut charts = Vec::new();
    for problem in report.results.problems() {
        let mut devices = by_device(&problem);
        devices.sort_by_key(|rivals| {
            report.header.device(&rivals[0].series.device).map(|device| device.class)
        });
        let series = &problem[0].series;
        if devices.len() > 1 {
            charts.extend(pages(report, series, None, side_by_side(report, &panels, &devices)));
        }
        for rivals in &devices {
            let device = Some(rivals[0].series.device.as_str());
            charts.extend(
                of_one_device(&panels, rivals)
                    .into_iter()
                    .flat_map(|kind| pages(report, series, device, kind)),
            );
        }
    }
    charts
}

fn of_one_device(panels: &Panels, rivals: &[&SeriesResult]) -> Vec<Kind> {
    let scope = rivals[0].series.scope;
    let mut kinds = vec![
        ("time", "time", panels.lines(rivals, Quantity::Time)),
        ("cost", "cost per byte", panels.lines(rivals, Quantity::Cost)),
        ("work-groups", "kernel GB/s by work group", panels::work_groups(rivals)),
    ];
    kinds.push(match scope {
        Scope::Kernel => ("bandwidth", "bandwidth", panels.lines(rivals, Quantity::Bandwidth)),
        _ => ("phases", "where the time goes", panels::phases(rivals)),
    });
    if scope == Scope::Transfer {
        let uploads = titled("upload", panels.lines(rivals, Quantity::Upload));
        let downloads = titled("download", panels.lines(rivals, Quantity::Download));
        kinds.push(("transfer", "transfer rates", chain(uploads, downloads).collect()));
    }
    kinds
}

fn side_by_side(report: &Report, panels: &Panels, devices: &[Vec<&SeriesResult>]) -> Kind {
    let of_device = |rivals: &Vec<&SeriesResult>| {
        titled(&report.device_title(&rivals[0].series.device), panels.lines(rivals, Quantity::Cost))
    };
    let overlays =
        [Quantity::Cost, Quantity::Time].map(|quantity| panels.fastest_on_each(devices, quantity));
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

fn pages(
    report: &Report,
    series: &Series,
    device: Option<&str>,
    (ending, subject, panels): Kind,
) -> Vec<Chart> {
    let variant = series.label(&report.telling_axes(series));
    let parts = [&series.sweep, &series.kernel, &variant, device.unwrap_or_default(), ending];
    let name = parts.into_iter().filter(|part| !part.is_empty()).map(file_name_part).join("-");
    let place =
        device.map(|device| format!(" on {}", report.device_title(device))).unwrap_or_default();
    let page = |panels: &[Panel]| Chart {
        name: name.clone(),
        title: format!("{}{place}: {subject}", series.kernel),
        subtitle: subtitle(series, panels),
        panels: panels.into(),
    };
    panels.chunks(MOST_PANELS).map(page).collect()
}

/// What was timed, and under which conditions.
fn subtitle(series: &Series, panels: &[Panel]) -> String {
    let timed = match series.scope {
        Scope::Full => "From allocation to release",
        Scope::Roundtrip => "From fill to consume, on kept buffers",
        Scope::Transfer => "Upload, kernel and download",
        Scope::Kernel => "The launch alone",
    };
    let conditions = chain!(
        [Axis::Params, Axis::Cache],
        (series.passes > 1).then_some(Axis::Passes),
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
    let parts = [timed, &conditions, figures];
    parts.iter().filter(|part| !part.is_empty()).join("  ·  ")
}
