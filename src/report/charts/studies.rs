//! Panels whose subject is not the size: bars, timelines, a param, the roofline.

use std::collections::HashMap;

use itertools::{Itertools, chain};

use super::curves::{MOST_LINES, in_panels};
use super::model::{
    Across, Bar, Bars, Heat, Line, LinePlot, Panel, Place, Plot, PlotPoint, Quantity,
};
use super::palette::Look;
use super::panels::Panels;
use crate::analysis::cases::{Case, Entry, ParamSweep, Roofline};
use crate::analysis::ratio::Verdict;
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Scope};
use crate::model::sample::Phase;
use crate::model::units::{Nanos, significant};
use crate::model::work::WorkUnit;

const MOST_BARS: usize = 20;

/// Lays the parts end to end.
fn stacked(parts: impl IntoIterator<Item = (f64, Look)>) -> Vec<(std::ops::Range<f64>, Look)> {
    let mut end = 0.0;
    let place = |(length, look): (f64, Look)| {
        end += length;
        (end - length..end, look)
    };
    parts.into_iter().map(place).collect()
}

fn cpu_note(rival: &Entry) -> Option<String> {
    rival.figures.cpu_percent.map(|percent| format!("{percent:.0}% CPU"))
}

fn phase_key(phases: impl Iterator<Item = Phase>) -> Vec<(String, Look)> {
    phases.sorted().dedup().map(|phase| (phase.to_string(), Look::of_phase(phase))).collect()
}

pub fn panels_of(rows: Vec<Bar>, x_label: &'static str, key: Vec<(String, Look)>) -> Vec<Panel> {
    let panel = |rows: &[Bar]| Panel {
        title: String::new(),
        plot: Plot::Bars(Bars { x_label, key: key.clone(), rows: rows.into() }),
    };
    in_panels(&rows, MOST_BARS).map(panel).collect()
}

/// Draws each rival's time, divided into its phases where those add up.
pub fn totals(case: &Case) -> Vec<Panel> {
    let rest = ("waiting and launching".to_owned(), Look::of_phase(Phase::Context));
    let is_launch = case.series().scope == Scope::Kernel;
    let phases_of = |rival: &Entry| {
        if !rival.series.is_whole() {
            return Vec::new();
        }
        let times = if is_launch { rival.figures.event } else { rival.figures.wall };
        times.iter().collect_vec()
    };
    let bar = |rival: &Entry| {
        let total = rival.figures.total.median;
        let phases = phases_of(rival);
        let sum = phases.iter().map(|&(_, time)| time).sum::<Nanos>().as_millis();
        let scale =
            if is_launch { (total.as_millis() / sum).min(1.0) } else { total.as_millis() / sum };
        let parts = phases
            .iter()
            .map(|&(phase, time)| (scale * time.as_millis(), Look::of_phase(phase)))
            .collect_vec();
        let remainder = total.as_millis() - parts.iter().map(|(length, _)| length).sum::<f64>();
        let remainder = (is_launch || parts.is_empty())
            .then_some((remainder, if parts.is_empty() { Look::of_choice(0) } else { rest.1 }));
        let margin = rival
            .figures
            .total
            .margin()
            .map(|margin| format!(" ± {:.0}%", 100.0 * margin.exp_m1()));
        let margin = margin.unwrap_or_default();
        let standing = match case.verdict(*rival) {
            _ if case.rivals.len() == 1 => None,
            _ if rival.series == case.fastest().series => Some("fastest".to_owned()),
            close @ (Verdict::Tie | Verdict::Unclear) => Some(close.to_string()),
            Verdict::Slower | Verdict::Faster => None,
        };
        let cpu = cpu_note(rival).filter(|_| case.choices.contains(&Axis::Wait));
        Bar {
            label: case.name(*rival),
            stretches: stacked(chain(parts, remainder)),
            note: chain!([format!("{total}{margin}")], cpu, standing).join(", "),
        }
    };
    let mut key = phase_key(case.rivals.iter().flat_map(phases_of).map(|(phase, _)| phase));
    key.extend((is_launch && !key.is_empty()).then(|| rest.clone()));
    let place =
        |rival: &&Entry| (rival.series != case.fastest().series, rival.figures.total.median);
    panels_of(case.rivals.iter().sorted_by_key(place).map(bar).collect(), "time (ms)", key)
}

/// Draws the time that each of a pipeline's threads spends on a frame.
pub fn stages(case: &Case) -> Vec<Panel> {
    let last = case.series().stages as usize + 1;
    let look = |stage: usize| match stage {
        0 => Look::of_phase(Phase::Fill),
        _ if stage == last => Look::of_phase(Phase::Consume),
        _ => Look::of_phase(if stage % 2 == 1 { Phase::Kernel } else { Phase::Build }),
    };
    let bar = |rival: &Entry| {
        let figures = rival.figures;
        let frame = rival.figures.frame.as_ref()?;
        Some(Bar {
            label: case.name(*rival),
            stretches: stacked(
                frame
                    .stage_ns
                    .iter()
                    .enumerate()
                    .map(|(stage, time)| (time.as_millis(), look(stage))),
            ),
            note: chain(
                [format!("{} frames/s", significant(figures.frames_per_second()?, 3))],
                cpu_note(rival),
            )
            .join(", "),
        })
    };
    let key = [
        (0, "the filling thread"),
        (1, "workers 1, 3, …"),
        (2, "workers 2, 4, …"),
        (last, "the checking thread"),
    ];
    let key = key
        .iter()
        .enumerate()
        .filter(|(index, _)| *index != 2 || last > 2)
        .map(|(_, &(stage, name))| (name.into(), look(stage)));
    panels_of(
        case.rivals.iter().filter_map(bar).collect(),
        "time spent on one frame (ms)",
        key.collect(),
    )
}

/// Draws the job on one queue, and the fastest use of several for each strategy and order of
/// enqueueing.
pub fn timelines(case: &Case) -> Vec<Panel> {
    let drawn = case.rivals.iter().filter(|rival| !rival.figures.timeline.is_empty());
    let kinds = group_by(drawn, |rival| {
        (&rival.series.buffer, rival.series.enqueue.filter(|_| rival.series.queues > 1))
    });
    let panel = |alike: Vec<&Entry>| {
        let rival = *alike.into_iter().min_by_key(|rival| rival.figures.total.median)?;
        let row = |queue: usize| {
            let spans = rival.figures.timeline.iter().filter(|span| span.queue == queue);
            let stretches = spans.map(|span| {
                (span.start_ns.as_millis()..span.end_ns.as_millis(), Look::of_phase(span.phase))
            });
            Bar {
                label: format!("queue {}", queue + 1),
                stretches: stretches.collect(),
                note: String::new(),
            }
        };
        let key = phase_key(rival.figures.timeline.iter().map(|span| span.phase));
        Some(Panel {
            title: format!(
                "{}: {}, {:.0}% hidden",
                case.name(rival),
                rival.figures.total.median,
                rival.figures.hidden_percent()?
            ),
            plot: Plot::Bars(Bars {
                x_label: "the device's clock (ms)",
                key,
                rows: (0..rival.series.queues.min(64) as usize).map(row).collect(),
            }),
        })
    };
    kinds.into_iter().filter_map(panel).collect()
}

/// Draws work groups against the next choice, at one size, if both vary.
pub fn grid(case: &Case) -> Vec<Panel> {
    let [Axis::WorkGroup, across, ref others @ ..] = case.choices[..] else { return Vec::new() };
    let values =
        |axis| case.rivals.iter().map(|rival| rival.series.coordinate(axis)).unique().collect_vec();
    let groups = values(Axis::WorkGroup);
    let columns = values(across);
    let panel = |alike: Vec<&Entry>| {
        let rates: HashMap<_, _> = alike
            .iter()
            .filter_map(|rival| {
                Some((
                    [Axis::WorkGroup, across].map(|axis| rival.series.coordinate(axis)),
                    rival.figures.own_rate()?.0,
                ))
            })
            .collect();
        let row = |group: &String| {
            let rate = |column: &String| rates.get(&[group.clone(), column.clone()]).copied();
            (group.clone(), columns.iter().map(rate).collect())
        };
        let x_label = if across == Axis::Width {
            "width (bytes in each access)".into()
        } else {
            across.to_string()
        };
        let heat = Heat {
            x_label: Some(x_label),
            columns: columns.clone(),
            rows: groups.iter().map(row).collect(),
        };
        Panel { title: alike[0].series.label(others), plot: Plot::Heat(heat) }
    };
    group_by(&case.rivals, |rival| rival.series.only(others.iter().copied()))
        .into_iter()
        .map(panel)
        .collect()
}

/// Draws time against a param, with a line for each choice.
pub fn along(sweep: &ParamSweep, panels: &Panels) -> Vec<Panel> {
    let points = sweep
        .cases
        .iter()
        .flat_map(|&(x, case)| case.rivals.iter().map(move |&rival| (x, case, rival)));
    let line = |(index, points): (usize, Vec<(f64, &Case, Entry)>)| {
        let (_, case, rival) = points[0];
        let point = |&(x, _, rival): &(f64, &Case, Entry)| {
            let total = rival.figures.total;
            PlotPoint {
                place: Place::Number(x),
                value: total.median.as_millis(),
                band: total.interval.map(|(low, high)| (low.as_millis(), high.as_millis())),
            }
        };
        let look = match case.choices[..] {
            [axis] => panels.look(rival.series, axis),
            _ => Look::of_choice(index),
        };
        Line { label: case.name(rival), look, points: points.iter().map(point).collect() }
    };
    let lines = group_by(points, |(_, _, rival)| rival.series.only(Axis::choices()))
        .into_iter()
        .enumerate()
        .map(line)
        .collect_vec();
    in_panels(&lines, MOST_LINES)
        .map(|lines| against(sweep.param, Quantity::Time, lines.into()))
        .collect()
}

pub fn roofline(roofline: &Roofline, results: &Results) -> Vec<Panel> {
    let line = |label: String, look, points: Vec<(f64, f64)>| Line {
        label,
        look,
        points: points
            .into_iter()
            .map(|(x, value)| PlotPoint { place: Place::Number(x), value, band: None })
            .collect(),
    };
    let intensities = chain(
        roofline.sweep.iter().map(|point| point.0),
        roofline.others.iter().map(|point| point.1),
    );
    let (least, most) = intensities.minmax().into_option().unwrap_or((1.0, 1.0));
    let roof = [least, roofline.ridge().clamp(least, most), most].map(|x| (x, roofline.roof(x)));
    let peaks = format!(
        "roof: {} GB/s, {} GFLOP/s",
        significant(roofline.bandwidth, 3),
        significant(roofline.flops, 3)
    );
    let others = (1..).zip(&roofline.others).map(|(index, &(case, x, y))| {
        line(results.problem_label(case.series()), Look::of_choice(index), vec![(x, y)])
    });
    let lines = chain(
        [
            line(peaks, Look::GUIDE, roof.into()),
            line(roofline.of.series().kernel.clone(), Look::of_choice(0), roofline.sweep.clone()),
        ],
        others,
    );
    vec![against("operations per byte", Quantity::KernelRate(WorkUnit::Flops), lines.collect())]
}

/// The line falls in a step at each gain.
pub fn course(gains: &[(Nanos, Nanos)]) -> Panel {
    let point = |spent: Nanos, best: Nanos| PlotPoint {
        place: Place::Number(spent.as_f64() / 1e9),
        value: best.as_millis(),
        band: None,
    };
    let befores = chain(gains.first(), gains).map(|&(_, best)| best);
    let steps = gains
        .iter()
        .zip(befores)
        .flat_map(|(&(spent, best), before)| [(spent, before), (spent, best)]);
    let points = steps.dedup().map(|(spent, best)| point(spent, best)).collect();
    let line = Line { label: "best so far".into(), look: Look::of_choice(0), points };
    against("seconds of searching", Quantity::Time, vec![line])
}

fn against(x_label: &str, quantity: Quantity, lines: Vec<Line>) -> Panel {
    Panel {
        title: String::new(),
        plot: Plot::Lines(LinePlot {
            across: Across::Other(x_label.into()),
            quantity,
            lines,
            marks: Vec::new(),
        }),
    }
}
