//! What to do about the findings, in OpenCL's own words.

mod bandwidth;
mod choices;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

pub use self::bandwidth::on_slow_kernels;
pub use self::choices::on_winners;
use super::narrative::CliffText;
use super::section::Section;
use crate::analysis::allocation::AllocatedBy;
use crate::analysis::causes::Cause;
use crate::analysis::findings::Findings;
use crate::grouping::group_by;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AdviceKind {
    HostAllocator,
    Choice,
    Device,
    GpuClass,
    SlowKernel,
    Frugal,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: AdviceKind,
    pub text: String,
    #[serde(flatten)]
    pub range: Option<WinnerFacts>,
}

/// The facts behind advice on a winner.
#[derive(Serialize)]
pub struct WinnerFacts {
    problem: String,
    device: Option<String>,
    #[serde(flatten)]
    sizes: Map<String, Value>,
    winner: String,
    ties: Vec<String>,
    runner_up: Option<String>,
    factor: Option<f64>,
}

pub fn section(advice: &[Advice]) -> Section {
    Section::of_items("Advice", advice.iter().map(|advice| advice.text.clone()))
}

pub fn on_cliffs(findings: &Findings) -> Vec<Advice> {
    let cliffs = findings.cliffs.iter().map(CliffText::of);
    let proved = cliffs.filter(|cliff| cliff.cause() == Cause::HostAllocator);
    let advise = |cliffs: Vec<CliffText>| {
        let size = cliffs[0].sizes().1;
        let owners = cliffs.iter().flat_map(CliffText::owners).all_equal_value();
        let (block, remedy) = match owners {
            Ok(AllocatedBy::Driver) => (
                "buffer that the driver allocates",
                "Reuse buffers instead of creating them for each job",
            ),
            Ok(AllocatedBy::Program) => {
                ("array that the program allocates", "Keep the arrays from job to job")
            }
            _ => ("buffer or array", "Keep buffers and arrays from job to job"),
        };
        let text = format!(
            "The cliff at {size} comes from glibc's malloc, which from that size on maps fresh pages for each {block}. \
             {remedy}, or let malloc keep its memory: call mallopt(M_MMAP_MAX, 0) and mallopt(M_TRIM_THRESHOLD, -1) at start-up."
        );
        Advice { kind: AdviceKind::HostAllocator, text, range: None }
    };
    group_by(proved, |cliff| cliff.sizes().1).into_iter().map(advise).collect()
}

#[cfg(test)]
mod tests;
