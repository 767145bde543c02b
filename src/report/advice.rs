//! What to do about the findings, in OpenCL's own words.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use super::narrative::{CliffText, lead, on_device};
use super::section::Section;
use super::words::{count, size_range};
use crate::analysis::causes::Cause;
use crate::analysis::findings::{Arena, Contest, Findings};
use crate::analysis::results::{Results, SeriesResult, sizes_of};
use crate::analysis::winners::Reign;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Enqueue, Layout, Scope, Series, Wait, Width, varying};
use crate::model::strategy::{Memory, Role, Route, Strategy, flag_names};
use crate::model::units::{Bytes, Nanos, significant};

/// A kernel below this share of the best bandwidth on its device is worth a look.
const SLOW_KERNEL: f64 = 0.5;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    HostAllocator,
    Choice,
    Device,
    GpuClass,
    SlowKernel,
    Frugal,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: Kind,
    pub text: String,
    #[serde(flatten)]
    pub range: Option<Range>,
}

/// The facts behind advice on a winner.
#[derive(Serialize)]
pub struct Range {
    problem: String,
    device: Option<String>,
    from_bytes: Bytes,
    to_bytes: Bytes,
    winner: String,
    ties: Vec<String>,
    runner_up: Option<String>,
    factor: Option<f64>,
}

pub fn section(advice: &[Advice]) -> Section {
    Section::of_items("Advice", advice.iter().map(|advice| advice.text.clone()))
}

pub fn on_cliffs(findings: &Findings) -> Vec<Advice> {
    let proved = findings
        .cliffs
        .iter()
        .map(CliffText::of)
        .filter(|cliff| cliff.cause() == Cause::HostAllocator);
    let advise = |size: Bytes| Advice {
        kind: Kind::HostAllocator,
        text: format!(
            "The cliff at {size} comes from glibc's malloc, which maps fresh pages for each buffer that large. \
             Reuse buffers instead of creating them for each job, or let malloc keep its memory: call \
             mallopt(M_MMAP_MAX, 0) and mallopt(M_TRIM_THRESHOLD, -1) at start-up."
        ),
        range: None,
    };
    proved.map(|cliff| cliff.sizes().1).unique().map(advise).collect()
}

pub fn on_winners(findings: &Findings, strategies: &[Strategy]) -> Vec<Advice> {
    let contested = findings.contests.iter().filter(|contest| contest.entrants.len() > 1);
    contested
        .flat_map(|contest| {
            contest.reigns.iter().map(|reign| on_winner(contest, reign, strategies))
        })
        .collect()
}

fn on_winner(contest: &Contest, reign: &Reign, strategies: &[Strategy]) -> Advice {
    let (winner, name) =
        (contest.subject(reign.winner), |entrant| contest.subject(entrant).name.clone());
    let rivals = contest.entrants.iter().filter_map(|(subject, _)| subject.series.as_ref());
    let how = winner.series.as_ref().map(|series| {
        let mut steps = varying(Axis::CHOICES, rivals)
            .into_iter()
            .filter_map(|axis| how_to(series, axis, strategies));
        format!(" That is: {}.", steps.join("; "))
    });
    let case = [winner.problem.clone() + &on_device(winner), size_range(reign.from, reign.to)];
    let case = case.iter().filter(|part| !part.is_empty()).join(", ");
    let margin = Some(lead(contest, reign))
        .filter(|lead| !lead.is_empty())
        .unwrap_or("no other has a figure".into());
    Advice {
        kind: match contest.arena {
            Arena::Device(_) => Kind::Choice,
            Arena::Devices => Kind::Device,
            Arena::GpuClasses => Kind::GpuClass,
        },
        text: match !reign.rivals.is_empty() && reign.rivals.iter().all(|rival| rival.is_tied) {
            true => format!("For {case}, no choice is clearly faster than another."),
            false => {
                format!("For {case}, use {} ({margin}).{}", winner.name, how.unwrap_or_default())
            }
        },
        range: Some(Range {
            problem: winner.problem.clone(),
            device: winner.series.as_ref().map(|series| series.device.clone()),
            from_bytes: reign.from,
            to_bytes: reign.to,
            winner: winner.name.clone(),
            ties: reign.ties().map(name).collect(),
            runner_up: reign.rivals.first().map(|rival| name(rival.curve)),
            factor: reign.rivals.first().map(|rival| rival.factor),
        }),
    }
}

/// What a program does to make the series' choice on one axis.
fn how_to(series: &Series, axis: Axis, strategies: &[Strategy]) -> Option<String> {
    Some(match axis {
        Axis::Buffer => calls(strategies.iter().find(|strategy| strategy.name == series.buffer)?),
        Axis::WorkGroup => {
            let size = series
                .work_group
                .local_size()
                .map_or("NULL".into(), |sides| format!("{{{}}}", sides.iter().join(", ")));
            format!("clEnqueueNDRangeKernel with a local_work_size of {size}")
        }
        Axis::Width => match series.width {
            Width::Auto => "the tuned accesses of clsweep's own kernel".into(),
            Width::Fixed(bytes) => format!("{bytes} bytes to a work item in each access"),
        },
        Axis::AccessFlags if series.access_flags => {
            let [input, output] =
                [Role::Input, Role::Output].map(|role| flag_names(role.access_flags()));
            format!("{input} on inputs, and {output} on outputs")
        }
        Axis::AccessFlags => "no access flags".into(),
        Axis::Alignment => format!("host memory aligned to {}", series.alignment?),
        Axis::Tuning => {
            series.tuning.iter().map(|(name, value)| format!("-D{name}={value}")).join(" ")
        }
        Axis::Layout if series.layout == Layout::Blocks => {
            "a block of its own for each work item".into()
        }
        Axis::Layout => "neighbouring accesses for neighbouring work items".into(),
        Axis::Shares => format!("{} percent of the job to the devices", series.coordinate(axis)),
        Axis::Queues => count(series.cut.queues as usize, "command queue"),
        Axis::Parts => format!("the job in {}", count(series.cut.parts as usize, "part")),
        Axis::Enqueue if series.cut.enqueue? == Enqueue::ByPhase => {
            "all uploads enqueued first, then all kernels".into()
        }
        Axis::Enqueue => "each part's upload, kernel and download enqueued together".into(),
        Axis::Wait => match series.wait {
            Wait::Finish => "clFinish".into(),
            Wait::Event => "clWaitForEvents".into(),
            Wait::Spin => "clFlush, then clGetEventInfo in a loop".into(),
            Wait::Sleep(interval) => {
                format!("clFlush, then clGetEventInfo every {}", Nanos::from(interval))
            }
            Wait::Callback => "clFlush, and clSetEventCallback".into(),
        },
        _ => return None,
    })
}

fn calls(strategy: &Strategy) -> String {
    let shared = match strategy.memory {
        Memory::Buffer => None,
        Memory::SvmCoarse => Some("clSVMAlloc, then clEnqueueSVMMap and clEnqueueSVMUnmap"),
        Memory::SvmFine => Some("clSVMAlloc with CL_MEM_SVM_FINE_GRAIN_BUFFER, used directly"),
        Memory::UsmHost => Some("clHostMemAllocINTEL, used directly"),
        Memory::UsmShared => Some("clSharedMemAllocINTEL, used directly"),
        Memory::UsmDevice => Some("clDeviceMemAllocINTEL, then clEnqueueMemcpyINTEL"),
    };
    shared.map_or_else(|| buffer_calls(strategy), String::from)
}

fn buffer_calls(strategy: &Strategy) -> String {
    let flags = |role: &Role| {
        Some(flag_names(strategy.flags(*role)))
            .filter(|names| !names.is_empty())
            .unwrap_or("no flags".into())
    };
    let flags = match Role::VARIANTS.iter().map(flags).all_equal_value() {
        Ok(same) => same,
        Err(_) => {
            Role::VARIANTS.iter().map(|role| format!("{} for an {role}", flags(role))).join(", ")
        }
    };
    let create = match strategy.nv_flags {
        Some(nv_flags) => format!("clCreateBufferNV with NVIDIA's flags set to {nv_flags}"),
        None => format!("clCreateBuffer with {flags}"),
    };
    let transfers = "clEnqueueWriteBuffer and clEnqueueReadBuffer";
    match strategy.route {
        Route::Copy => format!("{create}, then {transfers}"),
        Route::Map => format!("{create}, then clEnqueueMapBuffer and clEnqueueUnmapMemObject"),
        Route::Pinned => format!(
            "{create}, then {transfers} from a second buffer, made with CL_MEM_ALLOC_HOST_PTR and kept mapped"
        ),
        Route::Staged => format!(
            "{create}, then {transfers} from several threads, through reused CL_MEM_ALLOC_HOST_PTR chunks"
        ),
    }
}

/// Each problem's best at its largest size, against the device's best at that size, so that a
/// figure from the cache is not held against one from memory.
pub fn on_slow_kernels(results: &Results) -> Vec<Advice> {
    let problems = results.rivalries();
    // `flops` is slow by design.
    let launches = problems.iter().filter(|rivals| {
        rivals[0].series.scope == Scope::Kernel && rivals[0].series.kernel != "flops"
    });
    let best = |rivals: &[&SeriesResult], size| {
        rivals
            .iter()
            .filter_map(|rival| Some(rival.at(size)?.kernel_bandwidth()?.0))
            .max_by(f64::total_cmp)
    };
    let mut advice = Vec::new();
    for peers in
        group_by(launches, |rivals| (rivals[0].series.device.clone(), rivals[0].series.cache))
    {
        let last_size = |rivals: &[&SeriesResult]| sizes_of(rivals).last().copied();
        let ceiling_at = |size| {
            let rates = peers.iter().filter_map(|peer| Some((best(peer, size)?, &peer[0].series)));
            Some((size, rates.max_by(|a, b| a.0.total_cmp(&b.0))?))
        };
        let ceilings: HashMap<_, _> = peers
            .iter()
            .filter_map(|rivals| last_size(rivals))
            .unique()
            .filter_map(ceiling_at)
            .collect();
        advice.extend(peers.iter().filter_map(|rivals| {
 let (series, size) = (&rivals[0].series, last_size(rivals)?);
 let (own, &(ceiling, leader)) = (best(rivals, size)?, ceilings.get(&size)?);
let text = format!(
                "{} reaches at most {} GB/s at {size} on {}, {:.0}% of the {} GB/s of {}. Memory bandwidth is not what limits it; its arithmetic, accesses or work group may be.",
                results.problem_label(series), significant(own, 3), series.device, 100.0 * own / ceiling, significant(ceiling, 3), results.problem_label(leader),
            );
            (own < SLOW_KERNEL * ceiling).then_some(Advice { kind: Kind::SlowKernel, text, range: None })
        }));
    }
    advice
}
