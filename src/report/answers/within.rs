//! Answers from the rivals of one problem on one device.

use itertools::{Itertools, chain};

use super::{Answer, Answers, against, gbps, is_stream, parts};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::figures::Figures;
use crate::analysis::ratio::Verdict;
use crate::model::cell::{Axis, Scope, Series};
use crate::model::sample::Phase;
use crate::model::units::{Bytes, Nanos, significant};
use crate::model::work::Character;
use crate::opencl::{Route, Strategy};
use crate::report::energy;
use crate::report::words::close_rivals;

impl Answers<'_> {
    pub(super) fn within(&self, case: &Case) -> Option<Answer> {
        let mut is_of_study = true;
        let series = case.series();
        let varies = |axis| case.choices.contains(&axis);
        let answer = match series.scope {
            _ if series.stages > 0 => pipeline(case),
            _ if case.rivals.iter().any(|rival| rival.figures.joules().is_some()) => {
                energy::costs(case)
            }
            _ if varies(Axis::Wait) => waiting(case),
            _ if varies(Axis::Queues) => parts::overlap(case),
            _ if varies(Axis::Parts) || !series.shares.is_empty() => self.cuts(case),
            Scope::Process => self.startup(case),
            Scope::Transfer if case.choices.len() <= 1 => link(case),
            _ if varies(Axis::Buffer) || varies(Axis::Tuning) || case.choices.len() > 1 => {
                is_of_study = self.yardsticks(case).is_some();
                self.choices(case)
            }
            Scope::Kernel => self.peak(case),
            _ => None,
        };
        let text =
            format!("{}: {}.", self.place(case), answer.filter(|answer| !answer.is_empty())?);
        Some(Answer { text, about: Some(series.rivalry()), is_of_study })
    }

    fn choices(&self, case: &Case) -> Option<String> {
        let best = case.fastest();
        let first = case.rivals[0];
        let worst = case.rivals.iter().copied().max_by_key(|rival| rival.figures.total.median)?;
        let foils = [first, worst].into_iter().unique_by(|rival| rival.series);
        let versus = foils
            .filter(|rival| rival.series != best.series)
            .map(|rival| format!("{} {}", against(best, rival), case.name(rival)));
        let others = case.rivals.iter().filter(|rival| rival.series != best.series);
        let close = close_rivals(others.map(|&rival| (case.name(rival), case.verdict(rival))));
        let tie = close.map(|close| format!(" ({close})"));
        let lead = format!(
            "the fastest is {}, in {}{}, which is {}",
            case.name(best),
            best.figures.total.median,
            tie.unwrap_or_default(),
            versus.format(" and ")
        );
        Some(
            chain!([lead], weightiest_axis(case), self.pinning(case), self.yardsticks(case))
                .join("; "),
        )
    }

    /// Says what other ways to copy reach at the same size.
    fn yardsticks(&self, case: &Case) -> Option<String> {
        if case.character() != Character::Copy || case.series().scope != Scope::Kernel {
            return None;
        }
        let rate_of = |name: &str, is_wanted: &dyn Fn(&Case) -> bool| {
            let other = self.streams_like(case).find(|other| is_wanted(other))?;
            Some(format!("{name} {}", gbps(other.best_rate(Figures::kernel_bandwidth)?)))
        };
        let of_driver = rate_of("clEnqueueCopyBuffer", &|other| {
            other.character() == Character::DriverCopy
                && other.series().device == case.series().device
        });
        let of_host = rate_of("the host's memcpy", &|other| {
            other.character() == Character::Copy && self.is_on_host(other)
        });
        let others = chain(of_driver, of_host).join(" and ");
        (!others.is_empty()).then_some(format!(
            "it reaches {}, {others}",
            gbps(case.best_rate(Figures::kernel_bandwidth)?)
        ))
    }

    fn startup(&self, case: &Case) -> Option<String> {
        // Where the host is measured too, the break-even size is the answer.
        if self.on_each_device(case).iter().any(|other| self.is_on_host(other)) {
            return None;
        }
        let names = [
            (Phase::Platform, "platform"),
            (Phase::Context, "context"),
            (Phase::Build, "build"),
            (Phase::Alloc, "first allocation"),
            (Phase::Kernel, "first launch"),
        ];
        let describe = |&rival: &Entry| {
            let phases = names.iter().filter_map(|&(phase, name)| {
                Some(format!("{name} {}", rival.figures.wall[phase]?))
            });
            let steady = self
                .report
                .results
                .of(&Series { scope: Scope::Full, cache: None, ..rival.series.clone() })?
                .at(case.size)?;
            Some(format!(
                "with {}, a fresh process takes {} ({}), and each later job {}",
                case.name(rival),
                rival.figures.total.median,
                phases.format(", "),
                steady.total.median
            ))
        };
        Some(case.rivals.iter().filter_map(describe).join("; "))
    }

    /// Gives the memory's bandwidth, if this is the fastest of its device's streaming kernels.
    /// Where copy kernels of several forms are compared, their answer quotes it.
    fn peak(&self, case: &Case) -> Option<String> {
        let rate = |case: &Case| case.best_rate(Figures::kernel_bandwidth).unwrap_or(0.0);
        let series = case.series();
        let quotes_it =
            |other: &Case| other.character() == Character::Copy && other.choices.len() > 1;
        if !case.choices.is_empty() || !is_stream(case) || self.streams_like(case).any(quotes_it) {
            return None;
        }
        let on_device = self
            .streams_like(case)
            .filter(|other| other.series().device == series.device && other.choices.is_empty());
        let fastest = on_device.max_by(|a, b| rate(a).total_cmp(&rate(b)))?;
        (fastest.series() == series && rate(case) > 0.0)
            .then(|| format!("the memory bandwidth is {}", gbps(rate(case))))
    }

    fn pinning(&self, case: &Case) -> Option<String> {
        let upkeep = |route: Route| {
            let is_wanted =
                |strategy: &Strategy| strategy.route == route && strategy.has_plain_buffers();
            let rival = case.fastest_where(|series| {
                self.report.header.strategy(series).is_some_and(is_wanted)
            })?;
            let wall = rival.figures.wall;
            Some((wall[Phase::Alloc]? + wall[Phase::Fill]? + wall[Phase::Release]?).as_f64())
        };
        let added = upkeep(Route::Pinned)? - upkeep(Route::Copy)?;
        (added > 0.0).then(|| {
            format!("pinning adds {} to allocation, fill and release", Nanos::from_f64(added))
        })
    }

    fn streams_like(&self, case: &Case) -> impl Iterator<Item = &Case<'_>> {
        let conditions = |case: &Case| (case.size, case.series().cache);
        let wanted = conditions(case);
        self.streams.iter().copied().filter(move |other| conditions(other) == wanted)
    }
}

/// Names the axis along which the fastest rival has its slowest neighbour.
fn weightiest_axis(case: &Case) -> Option<String> {
    let best = case.fastest();
    let cost = |&axis: &Axis| {
        let others = || case.choices.iter().copied().filter(move |&other| other != axis);
        let neighbours = case
            .rivals
            .iter()
            .filter(|rival| others().all(|other| rival.series.agrees_on(other, best.series)));
        Some((axis, *neighbours.max_by_key(|rival| rival.figures.total.median)?))
    };
    let (axis, rival) =
        case.choices.iter().filter_map(cost).max_by_key(|(_, rival)| rival.figures.total.median)?;
    (case.choices.len() > 1 && case.verdict(rival) == Verdict::Slower).then(|| {
        format!(
            "{axis} matters most, since {} alone makes it {} the fastest",
            rival.series.label(&[axis]),
            against(rival, best)
        )
    })
}

fn link(case: &Case) -> Option<String> {
    let rates = |&rival: &Entry| {
        let up = rival.figures.upload_rate()?;
        let down = rival.figures.download_rate()?;
        Some(format!(
            "with {}, host to device is {}, and back {}",
            case.name(rival),
            gbps(up.0),
            gbps(down.0)
        ))
    };
    Some(case.rivals.iter().filter_map(rates).join("; "))
}

fn waiting(case: &Case) -> Option<String> {
    let has_events = case.rivals.iter().all(|rival| rival.figures.event[Phase::Kernel].is_some());
    let time = |rival: &Entry| {
        let commands = if has_events { rival.figures.event.sum() } else { Nanos(0) };
        Nanos(rival.figures.total.median.0.saturating_sub(commands.0))
    };
    let describe = |rival: &Entry| {
        let cpu = rival.figures.cpu_percent.map(|percent| format!(" ({percent:.0}% CPU)"));
        let others = case.choices.iter().copied().filter(|&axis| axis != Axis::Wait).collect_vec();
        let name = [rival.series.label(&others), rival.series.wait.to_string()];
        format!(
            "{} with `{}`{}",
            time(rival),
            name.iter().filter(|part| !part.is_empty()).join(", "),
            cpu.unwrap_or_default()
        )
    };
    let what = if has_events { "launching and waiting add" } else { "a job takes" };
    Some(format!(
        "{what} {}",
        case.rivals.iter().sorted_by_key(|rival| time(rival)).map(describe).format(", ")
    ))
}

fn pipeline(case: &Case) -> Option<String> {
    let rate =
        |rival: &Entry| significant(rival.figures.frames_per_second().unwrap_or_default(), 3);
    let best = case.fastest();
    let others = case
        .rivals
        .iter()
        .filter(|rival| rival.series != best.series)
        .sorted_by_key(|rival| rival.figures.total.median);
    let others = others
        .map(|&rival| {
            format!(
                "; {} {}{}",
                case.name(rival),
                rate(&rival),
                match case.verdict(rival) {
                    Verdict::Tie => " (a tie)",
                    Verdict::Unclear => " (unclear)",
                    Verdict::Slower | Verdict::Faster => "",
                }
            )
        })
        .join("");
    let memory = best.figures.resident.map(|bytes| {
        format!(", in {} of host memory", Bytes(bytes.0.next_multiple_of(Bytes::MIB)))
    });
    Some(format!(
        "{} gives {} frames a second with a latency of {}{}{others}",
        case.name(best),
        rate(&best),
        best.figures.frame.as_ref()?.latency_ns,
        memory.unwrap_or_default()
    ))
}
