//! Advice on the winners: which choice to make, and by which calls.

use itertools::Itertools;

use super::{Advice, AdviceKind, WinnerFacts};
use crate::analysis::findings::Findings;
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::ratio::{TIE_MARGIN, Verdict};
use crate::analysis::winners::WinningRange;
use crate::model::buffer::Role;
use crate::model::cell::{Axis, Enqueue, Layout, Series, Storage, Wait, Width, varying};
use crate::model::units::Nanos;
use crate::opencl::{MemFlags, Strategy};
use crate::report::json::sizes_as_fields;
use crate::report::narrative::{lead, on_device};
use crate::report::words::{count, defines, listed, size_range};

pub fn on_winners(findings: &Findings, strategies: &[Strategy]) -> Vec<Advice> {
    let mut advice = Vec::new();
    for ranking in findings.rankings.iter().filter(|ranking| ranking.entrants.len() > 1) {
        advice.extend(ranking.ranges.iter().map(|range| on_winner(ranking, range, strategies)));
    }
    advice
}

fn on_winner(ranking: &Ranking, range: &WinningRange, strategies: &[Strategy]) -> Advice {
    let winner = ranking.subject(range.winner);
    let name = |entrant| ranking.subject(entrant).name.clone();
    let runner_up = range.rivals.first();
    Advice {
        kind: match ranking.arena {
            Arena::Table | Arena::Device(_) => AdviceKind::Choice,
            Arena::Devices => AdviceKind::Device,
            Arena::GpuClasses => AdviceKind::GpuClass,
        },
        text: text(ranking, range, strategies),
        range: Some(WinnerFacts {
            problem: winner.problem.clone(),
            device: winner.series.as_ref().map(|series| series.device.clone()),
            sizes: sizes_as_fields([("from", range.from), ("to", range.to)]),
            winner: winner.name.clone(),
            ties: range.with_verdict(Verdict::Tie).map(|rival| name(rival.curve)).collect(),
            runner_up: runner_up.map(|rival| name(rival.curve)),
            factor: runner_up.map(|rival| rival.factor),
        }),
    }
}

fn text(ranking: &Ranking, range: &WinningRange, strategies: &[Strategy]) -> String {
    let winner = ranking.subject(range.winner);
    let case = [winner.problem.clone() + &on_device(winner), size_range(range.from, range.to)];
    let case = case.iter().filter(|part| !part.is_empty()).join(", ");
    let advised = ranking.advised(range, strategies);
    let margin = if range.rivals.is_empty() {
        "no other has a figure".into()
    } else if range.with_verdict(Verdict::Tie).count() == range.rivals.len() {
        let percent = 100.0 * (TIE_MARGIN - 1.0);
        return format!("For {case}, every choice is within {percent:.0}% of the fastest.");
    } else if range.unbeaten().count() == range.rivals.len() {
        let names =
            listed(&ranking.entrants.iter().map(|(subject, _)| subject.name.clone()).collect_vec());
        return format!("For {case}, noise hides any difference between {names}.");
    } else if advised != range.winner {
        let name = &ranking.subject(advised).name;
        return format!("For {case}, use {name}: no choice is clearly faster.");
    } else {
        lead(ranking, range)
    };
    let calls = calls_for(ranking, range.winner, strategies);
    let calls = if calls.is_empty() { calls } else { format!(" That is: {calls}.") };
    format!("For {case}, use {} ({margin}).{calls}", winner.name)
}

/// Says what a program does to make the choices that tell an entrant from its rivals.
pub fn calls_for(ranking: &Ranking, entrant: usize, strategies: &[Strategy]) -> String {
    let Some(series) = &ranking.subject(entrant).series else { return String::new() };
    let rivals = ranking.entrants.iter().filter_map(|(subject, _)| subject.series.as_ref());
    let choices = varying(Axis::choices(), rivals).into_iter();
    choices.filter_map(|axis| how_to(series, axis, strategies)).join("; ")
}

/// What a program does to make the series' choice on one axis.
fn how_to(series: &Series, axis: Axis, strategies: &[Strategy]) -> Option<String> {
    Some(match axis {
        // These define the problem, and are never chosen.
        Axis::Sweep | Axis::Device | Axis::Kernel | Axis::Params | Axis::Scope | Axis::Cache => {
            return None;
        }
        Axis::HostArrays | Axis::Restore | Axis::HostAllocator | Axis::Passes | Axis::Stages => {
            return None;
        }
        Axis::Buffer => Strategy::of(series, strategies)?.calls(),
        Axis::Tuning if series.tuning.is_empty() => return None,
        Axis::Tuning => defines(&series.tuning),
        Axis::Solves => format!("the kernel {}", series.solver.as_ref()?),
        Axis::Options => match series.options.as_deref()? {
            "" => "no further build options".into(),
            options => options.into(),
        },
        Axis::Storage => match series.storage {
            Storage::Buffer => "buffers".into(),
            Storage::Image => "images from clCreateImage, with read_imagef and write_imagef".into(),
        },
        Axis::WorkGroup => {
            let size = series
                .work_group
                .local_size()
                .map(|sides| format!("{{{}}}", sides.iter().join(", ")));
            format!(
                "clEnqueueNDRangeKernel with a local_work_size of {}",
                size.as_deref().unwrap_or("NULL")
            )
        }
        Axis::Width => match series.width {
            Width::Auto => "the tuned accesses of clsweep's own kernel".into(),
            Width::Fixed(bytes) => format!("{bytes} bytes to a work item in each access"),
        },
        Axis::AccessFlags if series.access_flags => {
            format!(
                "{} on inputs, and {} on outputs",
                MemFlags::access_of(Role::Input),
                MemFlags::access_of(Role::Output)
            )
        }
        Axis::AccessFlags => "no access flags".into(),
        Axis::Alignment => format!("host memory aligned to {}", series.alignment?),
        Axis::Layout => match series.layout {
            Layout::Blocks => "a block of its own for each work item".into(),
            Layout::Interleaved => "neighbouring accesses for neighbouring work items".into(),
        },
        Axis::Shares => format!("{} percent of the job to the devices", series.coordinate(axis)),
        Axis::Queues => count(series.queues as usize, "command queue"),
        Axis::Parts => format!("the job in {}", count(series.parts as usize, "part")),
        Axis::Enqueue => match series.enqueue? {
            Enqueue::ByPhase => "all uploads enqueued first, then all kernels".into(),
            Enqueue::Interleaved => {
                "each part's upload, kernel and download enqueued together".into()
            }
        },
        Axis::Blocking if series.blocking? => "blocking writes, reads and maps (CL_TRUE)".into(),
        Axis::Blocking => "writes, reads and maps with CL_FALSE, and then clFinish".into(),
        Axis::Wait => match series.wait {
            Wait::Finish => "clFinish".into(),
            Wait::Event => "clWaitForEvents".into(),
            Wait::Spin => "clFlush, then clGetEventInfo in a loop".into(),
            Wait::Sleep(interval) => {
                format!("clFlush, then clGetEventInfo every {}", Nanos::from(interval))
            }
            Wait::Callback => "clFlush, and clSetEventCallback".into(),
        },
    })
}
