//! Findings and machines in words.

use itertools::{Itertools, chain};

use super::section::{Item, Section, Table};
use super::words::{close_rivals, code, count, factor_range, gap, join_non_empty, size_range};
use crate::analysis::allocation::AllocatedBy;
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::{CliffShape, LEAST_RISE, Spike};
use crate::analysis::figures::Figures;
use crate::analysis::findings::{Findings, FoundCliff, SharedCliff, Subject};
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::ratio::{TIE_MARGIN, Verdict};
use crate::analysis::results::Results;
use crate::analysis::winners::WinningRange;
use crate::grouping::group_by;
use crate::model::cell::Scope;
use crate::model::device::Device;
use crate::model::energy::Sensors;
use crate::model::sample::Phase;
use crate::model::size::Size;
use crate::model::units::{Rate, significant};
use crate::store::Header;

const NO_CLIFF: &str = "No cliff was found.";
const MOST_SPIKES: usize = 20;
/// A cliff that shows in more phases than this, from series to series, belongs to none.
const MOST_PHASES: usize = 3;

/// One cliff, in all the series that show it or in those of one chart.
pub struct CliffText<'a>(pub Vec<&'a FoundCliff>);

impl<'a> CliffText<'a> {
    pub fn of(shared: &'a SharedCliff) -> Self {
        Self(shared.0.iter().collect())
    }

    pub fn shape(&self) -> CliffShape {
        if self.cause() == Cause::Cache { CliffShape::Ramp } else { self.0[0].cliff.shape }
    }

    pub fn unit_of_cost(&self) -> &'static str {
        self.0[0].cliff.above.unit_of_cost()
    }

    pub fn cause(&self) -> Cause {
        self.0[0].explanation.cause
    }

    /// Returns each series' owner of the allocation, where that is known.
    pub fn owners(&self) -> impl Iterator<Item = AllocatedBy> {
        self.0.iter().filter_map(|found| found.explanation.owner)
    }

    /// Says whose allocation makes the cliff, such as `the driver's`. It is empty where that is not
    /// known.
    fn whose(&self) -> String {
        let counts = self.owners().sorted().dedup_with_count().collect_vec();
        let name = |owner| match owner {
            AllocatedBy::Driver => "the driver's",
            AllocatedBy::Program => "the program's",
            AllocatedBy::Both => "the program's and the driver's",
        };
        match counts[..] {
            [(_, owner)] => name(owner).into(),
            _ => counts
                .iter()
                .map(|&(count, owner)| format!("{} in {count} series", name(owner)))
                .join(", "),
        }
    }

    /// Returns a step's narrowest bracket, or all that a ramp spans.
    pub fn sizes(&self) -> (Size, Size) {
        let brackets = self.0.iter().map(|found| (found.cliff.below, found.cliff.above));
        let first = (self.0[0].cliff.below, self.0[0].cliff.above);
        match self.shape() {
            CliffShape::Step => first,
            CliffShape::Ramp => {
                brackets.fold(first, |all, one| (all.0.min(one.0), all.1.max(one.1)))
            }
        }
    }

    /// Where fixed costs hide the rise from the cost per byte, it is given against the trend.
    pub fn height(&self) -> String {
        if self.0.iter().all(|found| found.cliff.factor >= LEAST_RISE) {
            let factors = factor_range(self.0.iter().map(|found| found.cliff.factor), 1);
            format!("{factors} per {}", self.unit_of_cost())
        } else {
            factor_range(self.0.iter().map(|found| found.cliff.rise), 1)
                + " what smaller sizes predict"
        }
    }

    pub fn doubt(&self) -> &'static str {
        if self.0.iter().any(|found| found.cliff.is_confirmed()) { "" } else { ", unconfirmed" }
    }

    fn place(&self) -> String {
        let (below, above) = self.sizes();
        format!("{} {}{}", self.shape(), gap(below, above), self.doubt())
    }

    /// Returns the phases that it slows most, unless they are too many to say anything.
    pub fn main_phases(&self) -> Vec<Phase> {
        let phases = self.0.iter().filter_map(|found| found.explanation.phase).sorted().dedup();
        Some(phases.collect_vec()).filter(|phases| phases.len() <= MOST_PHASES).unwrap_or_default()
    }

    fn series(&self, most_named: usize) -> String {
        match self.0.len() {
            many if many > most_named => format!("{many} series"),
            _ => self.0.iter().map(|found| full_name(&found.subject)).unique().join("; "),
        }
    }
}

pub fn full_name(subject: &Subject) -> String {
    join_non_empty(&[&subject.problem, &subject.name], ", ")
}

pub fn on_device(subject: &Subject) -> String {
    if subject.device().is_empty() { String::new() } else { format!(" on {}", subject.device()) }
}

fn cliff_sentence(shared: &SharedCliff) -> String {
    let text = CliffText::of(shared);
    let phases = Some(text.main_phases().iter().map(code).join(", "))
        .filter(|phases| !phases.is_empty())
        .map(|phases| format!(", mostly in {phases}"));
    let mut sentence = format!(
        "A {}{}: {}{}. Cause: {}.",
        text.place(),
        on_device(&shared.lead().subject),
        text.height(),
        phases.unwrap_or_default(),
        text.cause()
    );
    if text.owners().next().is_some() {
        sentence += &format!(" The allocation is {}.", text.whose());
    }
    sentence
}

pub fn cliffs_in_words(findings: &Findings) -> Section {
    let item = |shared: &SharedCliff| {
        let text = CliffText::of(shared);
        let lead = shared.lead();
        let evidence =
            Some(lead.explanation.evidence.join("; ")).filter(|evidence| !evidence.is_empty());
        Item {
            lead: cliff_sentence(shared),
            detail: chain(
                evidence.map(|evidence| format!("In {}: {evidence}.", full_name(&lead.subject))),
                [format!("Seen in {}.", text.series(30))],
            )
            .join(" "),
        }
    };
    let none = findings.cliffs.is_empty().then(|| NO_CLIFF.to_owned().into());
    Section::of_items("Cliffs", chain(findings.cliffs.iter().map(item), none))
}

pub fn spikes(findings: &Findings) -> Section {
    let line = |(subject, spike): &(Subject, Spike)| {
        format!(
            "{}{} is {:.2}× slower at {} than its neighbours predict.",
            full_name(subject),
            on_device(subject),
            spike.factor,
            spike.size
        )
    };
    let highest =
        findings.spikes.iter().k_largest_by(MOST_SPIKES, |a, b| a.1.factor.total_cmp(&b.1.factor));
    let unlisted = findings.spikes.len().saturating_sub(MOST_SPIKES);
    let rest =
        (unlisted > 0).then(|| format!("findings.json has {}.", count(unlisted, "smaller spike")));
    Section::of_items("Spikes", chain(highest.map(line), rest))
}

/// Each device gets a table, and then the devices are set against each other.
pub fn winners(
    findings: &Findings,
    results: Option<&Results>,
    device_title: impl Fn(&str) -> String,
) -> Vec<Section> {
    let heading = |arena: &Arena| match arena {
        Arena::Table => "Fastest".to_owned(),
        Arena::Device(label) => format!("Fastest on {}", device_title(label)),
        Arena::Devices => "Fastest device, each with its fastest choice".into(),
        Arena::GpuClasses => "Fastest class of GPU".into(),
    };
    let row = |ranking: &Ranking, range: &WinningRange| {
        let winner = ranking.subject(range.winner);
        let figures = winner.series.as_ref().and_then(|series| {
            Some(figures_in_words(series.scope, results?.of(series)?.at(range.to)?))
        });
        let point = ranking.entrants[range.winner].1.at(range.to);
        let last =
            figures.or(point.map(|point| point.total.median.to_string())).unwrap_or_default();
        [
            winner.problem.clone(),
            size_range(range.from, range.to),
            winner.name.clone(),
            lead(ranking, range),
            last,
        ]
    };
    let section = |rankings: Vec<&Ranking>| {
        let rows = rankings
            .iter()
            .flat_map(|ranking| ranking.ranges.iter().map(|range| row(ranking, range)));
        let table =
            Table::new(["problem", "sizes", "fastest", "speed-up", "at the last size"], rows);
        Section::of_table(&heading(&rankings[0].arena), table.without_empty_columns())
    };
    let by_arena = group_by(
        findings
            .rankings
            .iter()
            .filter(|ranking| ranking.entrants.len() > 1)
            .sorted_by_key(|ranking| ranking.arena.place()),
        |ranking| &ranking.arena,
    );
    by_arena.into_iter().map(section).collect()
}

/// The lead reads like `1.40× over pinned`, or `tie with default; 1.20–2.10× over pinned`.
pub fn lead(ranking: &Ranking, range: &WinningRange) -> String {
    let name = |entrant| &ranking.subject(entrant).name;
    let close =
        close_rivals(range.rivals.iter().map(|rival| (name(rival.curve).clone(), rival.verdict)));
    let beaten = range.with_verdict(Verdict::Slower).next().map(|rival| {
        let [least, most] = rival.factors;
        let factors = if least > TIE_MARGIN {
            factor_range([least, most].into_iter(), 2)
        } else {
            format!("up to {most:.2}×")
        };
        format!("{factors} over {}", name(rival.curve))
    });
    chain(close, beaten).join("; ")
}

/// Gives a cell's time, and the rates that its scope is about. Each rate stands with its own clock.
pub fn figures_in_words(scope: Scope, figures: &Figures) -> String {
    let total = figures.total.median;
    let rate = |rate: Option<Rate>, unit: &str| Some(format!("{} {unit}", significant(rate?.0, 3)));
    let rates = match scope {
        Scope::Kernel => {
            let rate = rate(figures.own_rate(), &figures.work.own_unit().per_second());
            rate.map(|rate| match figures.event[Phase::Kernel] {
                Some(time) => format!("on the device {time}, {rate}"),
                None => rate,
            })
        }
        Scope::Transfer => rate(figures.upload_rate(), "GB/s")
            .zip(rate(figures.download_rate(), "GB/s"))
            .map(|(up, down)| format!("to the device {up}, back {down}")),
        _ => None,
    };
    chain([total.to_string()], rates).join("; ")
}

pub fn device_facts(device: &Device) -> Vec<(&'static str, String)> {
    let sharing = if device.unified_memory { ", shared with the host" } else { "" };
    vec![
        ("name", device.label.clone()),
        ("class", device.class.to_string()),
        ("platform", device.platform.clone()),
        ("driver", device.driver_version.clone()),
        (
            "memory",
            format!("{}{sharing}, buffers up to {}", device.global_memory, device.max_allocation),
        ),
        (
            "compute",
            format!(
                "{}, work groups up to {}",
                count(device.compute_units as usize, "unit"),
                device.largest_work_group()
            ),
        ),
        ("sensors", sensors(&device.sensors)),
    ]
}

fn sensors(sensors: &Sensors) -> String {
    let energy = sensors.energy.as_ref().map(|sensor| format!("energy by {sensor}"));
    let lack = sensors.lack.as_ref().map(|lack| format!("no energy, since {lack}"));
    chain!(sensors.others.clone(), energy, lack).join("; ")
}

pub fn run_facts(header: &Header) -> Vec<(String, String)> {
    let machine = &header.machine;
    let fixed = [
        ("CPU", format!("{}, {}", machine.cpu, count(machine.cpu_threads, "thread"))),
        ("memory", machine.memory.to_string()),
        (
            "system",
            format!("{}, kernel {}, {}", machine.os, machine.os_kernel, machine.architecture),
        ),
        ("clsweep", header.clsweep.clone()),
    ];
    let sources = header
        .kernels
        .iter()
        .map(|(name, hash)| (format!("source of {name}"), format!("{hash:.12}")));
    chain!(
        fixed.map(|(name, value)| (name.to_owned(), value)),
        machine.environment.clone(),
        sources
    )
    .collect()
}
