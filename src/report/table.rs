//! `results.csv`: one row for each cell. A figure that does not exist is empty.

use itertools::{Itertools, chain};
use strum::VariantArray;

use super::section::Table;
use super::words::size_range;
use crate::analysis::figures::Figures;
use crate::analysis::results::{CellResult, Results, SeriesResult};
use crate::analysis::visits::VisitTime;
use crate::model::cell::{Axis, WorkGroup};
use crate::model::launch::LaunchFigures;
use crate::model::sample::Phase;
use crate::model::size::Size;
use crate::model::units::{Nanos, Rate, significant};

/// These axes come before `size_bytes`, and the others after it.
const LEADING_AXES: [Axis; 4] = [Axis::Sweep, Axis::Device, Axis::Kernel, Axis::Buffer];

/// The axes that are most often swept have the first columns.
pub fn axis_columns() -> impl Iterator<Item = Axis> + Clone {
    chain!(LEADING_AXES, [Axis::WorkGroup, Axis::Scope], Axis::all()).unique()
}

/// Returns a size for a table that has no column for each param.
pub fn size_column(size: Size) -> String {
    if size.is_in_params() { size_range(size, size) } else { size.amount.to_string() }
}

type ReadFigure = dyn Fn(&Figures) -> Option<String>;

struct Column {
    name: String,
    value: Box<ReadFigure>,
}

fn column(name: impl Into<String>, value: impl Fn(&Figures) -> Option<String> + 'static) -> Column {
    Column { name: name.into(), value: Box::new(value) }
}

fn time(name: &str, time: impl Fn(&Figures) -> Option<Nanos> + 'static) -> Column {
    column(format!("{name}_ms"), move |figures| Some(significant(time(figures)?.as_millis(), 6)))
}

fn rate(name: &str, rate: fn(&Figures) -> Option<Rate>) -> Column {
    column(name, move |figures| Some(significant(rate(figures)?.0, 5)))
}

fn own_visits(figures: &Figures) -> impl Iterator<Item = &VisitTime> {
    figures.visits.all().iter().filter(|visit| visit.is_own())
}

fn figure_columns() -> Vec<Column> {
    let totals = [
        column("samples", |figures| Some(figures.samples.to_string())),
        column("rounds", |figures| Some(own_visits(figures).count().to_string())),
        column("busy_rounds", |figures| {
            Some(own_visits(figures).filter(|visit| visit.was_busy()).count().to_string())
        }),
        column("stop", |figures| Some(figures.stops.iter().join("+"))),
        time("total", |figures| Some(figures.total.median)),
        time("total_low", |figures| Some(figures.total.interval?.0)),
        time("total_high", |figures| Some(figures.total.interval?.1)),
    ];
    let phases = Phase::VARIANTS.iter().map(|&phase| {
        time(&phase.to_string(), move |figures| figures.wall[phase].or(figures.setup.of(phase)))
    });
    let events = Phase::WITH_COMMANDS
        .map(|phase| time(&format!("{phase}_event"), move |figures| figures.event[phase]));
    let rest = [
        time("first", |figures| figures.first),
        rate("kernel_gbps", Figures::kernel_bandwidth),
        rate("kernel_gflops", Figures::kernel_flops),
        rate("upload_gbps", Figures::upload_rate),
        rate("download_gbps", Figures::download_rate),
        column("latency_ns", |figures| Some(significant(figures.latency()?, 4))),
        column("page_faults", |figures| Some(figures.page_faults.round().to_string())),
        column("cpu_percent", |figures| Some(significant(figures.cpu_percent?, 3))),
        column("hidden_percent", |figures| Some(format!("{:.1}", figures.hidden_percent()?))),
        column("frames_per_second", |figures| Some(significant(figures.frames_per_second()?, 4))),
        time("latency", |figures| Some(figures.frame.as_ref()?.latency_ns)),
        column("stages_ms", |figures| {
            Some(
                figures
                    .frame
                    .as_ref()?
                    .stage_ns
                    .iter()
                    .map(|time| significant(time.as_millis(), 4))
                    .join(" "),
            )
        }),
        column("memory_bytes", |figures| Some(figures.resident?.0.to_string())),
    ];
    chain!(totals, phases, events, rest, sensor_columns(), custom_kernel_columns()).collect()
}

fn custom_kernel_columns() -> Vec<Column> {
    // Where there are several launches, each has its value, in order.
    let of_launches = |name: &str, value: fn(&LaunchFigures) -> Option<String>| {
        column(name, move |figures| {
            let values: Option<Vec<_>> = figures.launches.iter().map(value).collect();
            Some(values?.join(" "))
        })
    };
    vec![
        column("items_per_second", |figures| {
            Some(significant(
                1e9 * Rate::of(figures.work.items?.count, figures.kernel_time()?)?.0,
                5,
            ))
        }),
        of_launches("launches", |launch| Some(launch.entry.clone())),
        of_launches("launches_ms", |launch| Some(significant(launch.time_ns?.as_millis(), 4))),
        of_launches("local_memory_bytes", |launch| Some(launch.usage.local_memory?.0.to_string())),
        of_launches("private_memory_bytes", |launch| {
            Some(launch.usage.private_memory?.0.to_string())
        }),
        of_launches("preferred_multiple", |launch| {
            Some(launch.usage.preferred_multiple?.to_string())
        }),
        of_launches("registers", |launch| Some(launch.usage.registers?.to_string())),
        of_launches("spill_bytes", |launch| Some(launch.usage.spills?.0.to_string())),
    ]
}

fn sensor_columns() -> Vec<Column> {
    let number = |name: &str, value: fn(&Figures) -> Option<f64>| {
        column(name, move |figures| Some(significant(value(figures)?, 4)))
    };
    vec![
        time("sensed", |figures| figures.energy.as_ref()?.run_ns),
        number("watts", Figures::watts),
        number("idle_watts", |figures| figures.energy.as_ref()?.idle_watts),
        number("joules", Figures::joules),
        number("joules_above_idle", Figures::joules_above_idle),
        number("gb_per_joule", |figures| {
            Some(figures.work.kernel_bytes.as_f64() / 1e9 / figures.joules()?)
                .filter(|&ratio| ratio > 0.0)
        }),
        number("busy_percent", Figures::busy_percent),
        number("occupancy_percent", Figures::occupancy_percent),
        number("dram_percent", Figures::dram_percent),
        number("pcie_gbps", |figures| figures.energy.as_ref()?.counters.pcie_gbps),
        column("pcie_link", |figures| figures.energy.as_ref()?.gauges.pcie_link.clone()),
        number("clock_mhz", |figures| {
            figures.clock_mhz.or(figures.energy.as_ref().and_then(|energy| energy.gauges.clock_mhz))
        }),
        number("memory_clock_mhz", |figures| figures.energy.as_ref()?.gauges.memory_clock_mhz),
        column("throttled", |figures| figures.throttled.as_ref()?.limit.clone()),
        number("temperature_c", |figures| figures.energy.as_ref()?.gauges.temperature_c),
        column("device_memory_bytes", |figures| {
            Some(figures.energy.as_ref()?.gauges.device_memory?.0.to_string())
        }),
    ]
}

pub fn of_results<'a>(results: &'a Results) -> Table {
    let columns = figure_columns();
    let (leading, others): (Vec<_>, Vec<_>) =
        axis_columns().partition(|axis| LEADING_AXES.contains(axis));
    let params_of = |result: &'a SeriesResult| {
        let terms = result.cells.keys().take(1).flat_map(|size| size.terms());
        let series = &result.series;
        chain!(terms.map(|(name, _)| name), series.params.keys(), series.tuning.keys())
    };
    let params = results.series.iter().flat_map(params_of).unique().collect_vec();
    let header = chain!(
        leading.iter().map(Axis::to_string),
        ["size_bytes".into()],
        others.iter().map(Axis::to_string),
        ["work_group_setting".into()],
        params.iter().map(|name| format!("param_{name}")),
        ["purpose", "status", "reason"].map(String::from),
        columns.iter().map(|column| column.name.clone()),
    );

    let mut rows = Vec::new();
    for SeriesResult { series, cells } in &results.series {
        for (size, CellResult { purpose, figures, .. }) in cells {
            let param = |&name: &&String| {
                let term = size.terms().iter().find(|(known, _)| known == name);
                let given = series.params.get(name).or(series.tuning.get(name));
                term.map(|(_, value)| value.to_string()).or(given.map(ToString::to_string))
            };
            let status = match figures {
                Ok(_) => [purpose.to_string(), "ok".into(), String::new()],
                Err(why) => [purpose.to_string(), why.status.to_string(), why.reason.clone()],
            };
            let figures = figures.as_ref().ok();
            let launched =
                figures.map(|figures| &figures.work_group).filter(|sides| !sides.is_empty());
            let coordinate = |&axis: &Axis| match launched {
                Some(sides) if axis == Axis::WorkGroup && series.work_group == WorkGroup::Auto => {
                    sides.iter().join("x")
                }
                _ => series.tabulated(axis),
            };
            let row = chain!(
                leading.iter().map(coordinate),
                [size.bytes().map(|bytes| bytes.0.to_string()).unwrap_or_default()],
                others.iter().map(coordinate),
                [series.coordinate(Axis::WorkGroup)],
                params.iter().map(|name| param(name).unwrap_or_default()),
                status,
                columns.iter().map(|column| figures.and_then(&column.value).unwrap_or_default()),
            );
            rows.push(row.collect());
        }
    }
    Table { header: header.collect(), rows }
}
