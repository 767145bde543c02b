//! A headline for each cliff.

use itertools::Itertools;

use super::Headline;
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::{CliffShape, Evidence, LEAST_RISE};
use crate::analysis::findings::{Findings, FoundCliff, SharedCliff};
use crate::model::cell::HostArrays;
use crate::report::advice;
use crate::report::narrative::{CliffText, on_device};
use crate::report::words::{code, listed, problems, times_range};

/// Ramps are left to the details: every program outgrows its caches. A cliff that is not confirmed is
/// worth a word only if the cost per byte plainly rises.
pub fn headlines(findings: &Findings) -> impl Iterator<Item = Headline> {
    let is_worth_a_word =
        |found: &FoundCliff| found.cliff.is_confirmed() || found.cliff.factor >= LEAST_RISE;
    let is_news = move |shared: &&SharedCliff| {
        CliffText::of(shared).shape() == CliffShape::Step && shared.0.iter().any(is_worth_a_word)
    };
    findings.cliffs.iter().filter(is_news).map(headline)
}

fn headline(shared: &SharedCliff) -> Headline {
    let text = CliffText::of(shared);
    let lead = shared.lead();
    let (below, above) = text.sizes();
    // Of a tight bracket, the rounder side is the one to remember.
    let place = if !lead.cliff.is_narrow() {
        format!("Between {below} and {above}")
    } else if below.amount.trailing_zeros() > above.amount.trailing_zeros() {
        format!("Just above {below}")
    } else {
        format!("At {above}")
    };
    let cliffs = shared.0.iter().map(|found| &found.cliff);
    let rise = if cliffs.clone().all(|cliff| cliff.factor >= LEAST_RISE) {
        format!(
            "each {} takes {} as long as below",
            text.unit_of_cost(),
            times_range(cliffs.map(|cliff| cliff.factor))
        )
    } else {
        format!(
            "a job takes {} as long as smaller sizes predict",
            times_range(cliffs.map(|cliff| cliff.rise))
        )
    };
    let phases = text.main_phases().iter().map(code).collect_vec();
    let phases =
        if phases.is_empty() { String::new() } else { format!(", mostly in {}", listed(&phases)) };
    Headline {
        finding: format!(
            "{place}{}, {rise}{phases}. {}",
            on_device(&lead.subject),
            affected(&shared.0)
        ),
        action: match shared.evidence() {
            Evidence::Unconfirmed if lead.cliff.is_known_to_last => {
                "This is not confirmed, since the machine was busy or noisy. Measure again when it is quiet."
                    .into()
            }
            Evidence::Unconfirmed => {
                "This is not confirmed. Measure a larger size to see whether it lasts.".into()
            }
            Evidence::CostPerByte | Evidence::InTurns => remedy(&text),
        },
        about: lead.subject.series.as_ref().map(|series| series.rivalry()),
        choices: lead.subject.name.clone(),
        is_about_cost: true,
    }
}

fn affected(found: &[FoundCliff]) -> String {
    let names = found.iter().map(|found| code(&found.subject.name)).unique().sorted().collect_vec();
    let mut place = problems(found.iter().map(|found| &found.subject.problem));
    if !place.is_empty() {
        place = format!(", in {place}");
    }
    let host_arrays = |found: &FoundCliff| found.subject.series.as_ref()?.host_arrays;
    if found.iter().all(|found| host_arrays(found) == Some(HostArrays::Fresh)) {
        place += ", where the program allocates its arrays anew for each job";
    }
    match &names[..] {
        [only] => format!("Only {only} is affected{place}."),
        _ => format!("It affects {}{place}.", listed(&names)),
    }
}

fn remedy(cliff: &CliffText) -> String {
    match cliff.cause() {
        Cause::HostAllocator => return advice::against_malloc(&[cliff]),
        Cause::PageFaults => {
            "Reuse buffers from job to job. From this size on, each new one costs page faults on the host."
        }
        Cause::Driver => {
            "The time passes in the driver, not on the device. Try the job in smaller `parts`."
        }
        Cause::KernelForm => {
            "clsweep's own kernel changes its form here. Fix `width` to compare like with like."
        }
        Cause::Cache | Cause::Throttling | Cause::Unknown => {
            "The cause is not known. Keep buffers below this size where you can."
        }
    }
    .into()
}
