//! What to do about the findings, in OpenCL's own words.

mod bandwidth;
mod choices;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

pub use self::bandwidth::on_slow_kernels;
pub use self::choices::{calls_for, on_winners};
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

/// Says what to keep, against cliffs that glibc's malloc was proved to make.
pub fn against_malloc(cliffs: &[&CliffText]) -> String {
    let (block, remedy) = match cliffs.iter().flat_map(|cliff| cliff.owners()).all_equal_value() {
        Ok(AllocatedBy::Driver) => ("buffer of the driver's", "Reuse buffers from job to job"),
        Ok(AllocatedBy::Program) => ("array of the program's", "Keep the arrays from job to job"),
        _ => ("buffer or array", "Keep buffers and arrays from job to job"),
    };
    format!("{remedy}. From this size on, glibc's malloc maps fresh pages for each new {block}.")
}

pub fn on_cliffs(findings: &Findings) -> Vec<Advice> {
    let cliffs = findings.cliffs.iter().map(CliffText::of);
    let proved = cliffs.filter(|cliff| cliff.cause() == Cause::HostAllocator);
    let advise = |cliffs: Vec<CliffText>| {
        let size = cliffs[0].sizes().1;
        let text = format!(
            "For the cliff at {size}: {} Or let malloc keep its memory: call mallopt(M_MMAP_MAX, 0) and \
             mallopt(M_TRIM_THRESHOLD, -1) at start-up.",
            against_malloc(&cliffs.iter().collect_vec())
        );
        Advice { kind: AdviceKind::HostAllocator, text, range: None }
    };
    group_by(proved, |cliff| cliff.sizes().1).into_iter().map(advise).collect()
}

#[cfg(test)]
mod tests;
