//! All that a run or a table shows: its cliffs with their causes, its spikes and its winners.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::allocation;
use super::caches::LargestCache;
use super::card::{self, Card};
use super::causes::{Cause, Explanation, Sides};
use super::cliffs::{self, Cliff, Evidence, Features, Spike};
use super::curve::Curve;
use super::ranking::{Arena, Ranking, rankings};
use super::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{HostAllocator, Series};
use crate::model::device::{Class, Device};
use crate::opencl::Strategy;

#[derive(Default)]
pub struct Findings {
    /// The cliffs with the best evidence come first, and among those the one that costs most time.
    pub cliffs: Vec<SharedCliff>,
    pub spikes: Vec<(Subject, Spike)>,
    pub rankings: Vec<Ranking>,
    pub cards: Vec<Card>,
    /// Each subject has its places in `cliffs` here.
    places: HashMap<Subject, Vec<(usize, usize)>>,
}

/// What a curve is of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// This tells it from its rivals.
    pub name: String,
    /// This is empty for a table's column.
    pub problem: String,
    /// A table's column has no series, and nor have the fastest choices on a device.
    pub series: Option<Series>,
    /// The fastest choices on a device, or on a class of devices, have that class here.
    pub class: Option<Class>,
}

impl Subject {
    pub fn of(results: &Results, series: &Series) -> Self {
        Self {
            name: series.name_among(results.choices(series)),
            problem: results.problem_label(series),
            series: Some(series.clone()),
            class: None,
        }
    }

    pub fn device(&self) -> &str {
        self.series.as_ref().map_or("", |series| &series.device)
    }
}

pub struct FoundCliff {
    pub subject: Subject,
    pub cliff: Cliff,
    pub explanation: Explanation,
}

/// One cliff as it shows in one or more series, the most narrowly bracketed first.
pub struct SharedCliff(pub Vec<FoundCliff>);

impl SharedCliff {
    pub fn lead(&self) -> &FoundCliff {
        &self.0[0]
    }

    /// Returns the best evidence in any of its series.
    pub fn evidence(&self) -> Evidence {
        self.0.iter().map(|found| found.cliff.evidence).max().expect("it shows in some series")
    }

    /// Returns the most time that it costs in any of its series.
    pub fn cost(&self) -> f64 {
        self.0.iter().map(|found| found.cliff.cost).fold(0.0, f64::max)
    }
}

impl Findings {
    pub fn of_table(columns: Vec<(String, Curve)>) -> Self {
        let entrant = |(name, curve)| {
            (Subject { name, problem: String::new(), series: None, class: None }, curve)
        };
        let ranking = Ranking::new(
            Arena::Table,
            Series::default(),
            columns.into_iter().map(entrant).collect(),
        );
        Self::new(vec![ranking], |_, _| Explanation::UNKNOWN)
    }

    pub fn of_run(results: &Results, devices: &[Device], strategies: &[Strategy]) -> Self {
        let rankings = results
            .problems()
            .into_par_iter()
            .flat_map(|problem| rankings(results, &problem, devices));
        let caches = devices.iter().map(|device| LargestCache::of(results, device)).collect_vec();
        let findings = Self::new(rankings.collect(), |subject, cliff| {
            let explained = subject.series.as_ref().and_then(|series| {
                let device = devices.iter().position(|device| device.label == series.device);
                explain(results, series, cliff, device.and_then(|index| caches[index]), strategies)
            });
            explained.unwrap_or(Explanation::UNKNOWN)
        });
        Self { cards: card::cards(results, devices, strategies), ..findings }
    }

    fn new(rankings: Vec<Ranking>, explain: impl Fn(&Subject, &Cliff) -> Explanation) -> Self {
        let of_series = rankings
            .iter()
            .filter(|ranking| matches!(ranking.arena, Arena::Table | Arena::Device(_)));
        let entrants = of_series.flat_map(|ranking| &ranking.entrants).collect_vec();
        let features: Vec<Features> =
            entrants.par_iter().map(|(_, curve)| cliffs::find(curve)).collect();
        let mut found = Vec::new();
        let mut spikes = Vec::new();
        for ((subject, _), features) in entrants.into_iter().zip(features) {
            found.extend(features.cliffs().map(|cliff| FoundCliff {
                subject: subject.clone(),
                cliff: cliff.clone(),
                explanation: explain(subject, cliff),
            }));
            spikes.extend(features.spikes.into_iter().map(|spike| (subject.clone(), spike)));
        }
        found.retain(|found| found.explanation.cause != Cause::Throttling);
        let cliffs = gather(found);
        let places = cliffs.iter().enumerate().flat_map(|(number, shared)| {
            shared
                .0
                .iter()
                .enumerate()
                .map(move |(index, found)| (found.subject.clone(), (number, index)))
        });
        Self { places: places.into_group_map(), cliffs, spikes, rankings, cards: Vec::new() }
    }

    /// Returns the cliffs that show in any of `subjects`, in their order, each as it shows in them.
    pub fn cliffs_of<'a>(
        &self,
        subjects: impl IntoIterator<Item = &'a Subject>,
    ) -> Vec<Vec<&FoundCliff>> {
        let places =
            subjects.into_iter().filter_map(|subject| self.places.get(subject)).flatten().sorted();
        let found = |same: Vec<&(usize, usize)>| {
            same.iter().map(|&&(number, index)| &self.cliffs[number].0[index]).collect()
        };
        group_by(places, |(number, _)| *number).into_iter().map(found).collect()
    }
}

fn explain(
    results: &Results,
    series: &Series,
    cliff: &Cliff,
    cache: Option<LargestCache>,
    strategies: &[Strategy],
) -> Option<Explanation> {
    let both_sides = |series: &Series| {
        let result = results.of(series)?;
        Some((result.at(cliff.below)?, result.at(cliff.above)?))
    };
    let (below, above) = both_sides(series)?;
    let retained = Series { host_allocator: HostAllocator::Retain, ..series.clone() };
    let retained = both_sides(&retained).filter(|_| retained != *series);
    let sides = Sides { cliff, below, above };
    let mut explanation = sides.explain(cache, retained);
    if matches!(explanation.cause, Cause::HostAllocator | Cause::PageFaults) {
        let strategy = Strategy::of(series, strategies);
        allocation::add_owner(&mut explanation, results, series, strategy, &sides);
    }
    Some(explanation)
}

/// Brings together the series that show the same cliff, and lends them what was proved on one.
fn gather(found: Vec<FoundCliff>) -> Vec<SharedCliff> {
    let gap = |found: &FoundCliff| found.cliff.above.as_f64() / found.cliff.below.as_f64();
    let is_unproved = |found: &FoundCliff| found.explanation.cause != Cause::HostAllocator;
    let ordered = found
        .into_iter()
        .sorted_by(|a, b| is_unproved(a).cmp(&is_unproved(b)).then(gap(a).total_cmp(&gap(b))));
    let mut shared: Vec<SharedCliff> = Vec::new();
    for alike in group_by(ordered, |found| kinship(&found.subject, &found.explanation)) {
        let first = shared.len();
        for mut found in alike {
            // Series touch different amounts of memory, so they outgrow one cache at different sizes.
            let is_same = |known: &&mut SharedCliff| {
                found.explanation.cause == Cause::Cache || known.lead().cliff.overlaps(&found.cliff)
            };
            match shared[first..].iter_mut().find(is_same) {
                Some(known) => {
                    lend_proof(known.lead(), &mut found);
                    known.0.push(found);
                }
                None => shared.push(SharedCliff(vec![found])),
            }
        }
    }
    shared.sort_by(|a, b| b.evidence().cmp(&a.evidence()).then(b.cost().total_cmp(&a.cost())));
    shared
}

/// Returns what cliffs must have in common to be the same one. Page faults and caches strike
/// whichever phase touches the memory, so their phase does not count.
fn kinship(subject: &Subject, explanation: &Explanation) -> impl Eq + std::hash::Hash + use<> {
    let place =
        subject.series.as_ref().map(|series| (series.device.clone(), series.host_allocator));
    match explanation.cause {
        Cause::HostAllocator | Cause::PageFaults => (place, Cause::PageFaults, None),
        cause @ (Cause::Cache | Cause::KernelForm) => (place, cause, None),
        cause => (place, cause, explanation.phase),
    }
}

fn lend_proof(lead: &FoundCliff, found: &mut FoundCliff) {
    if lead.explanation.cause == Cause::HostAllocator && !found.explanation.was_tested {
        found.explanation.cause = Cause::HostAllocator;
        found.explanation.evidence.push(format!(
            "host_allocator = \"retain\" removed the same page faults, and the cliff, from {}, {}",
            lead.subject.problem, lead.subject.name
        ));
    }
}
