//! A run as the studies read it: each problem on each device, at the largest size.

use itertools::Itertools;

use super::figures::Figures;
use super::findings::Findings;
use super::ranking::{Arena, Ranking};
use super::ratio::{Ratio, Verdict};
use super::results::Results;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Scope, Series, varying};
use crate::model::size::Size;
use crate::model::units::Rate;
use crate::model::work::Character;

/// Fewer values of a param than this show no trend.
const FEWEST_VALUES: usize = 3;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub series: &'a Series,
    pub figures: &'a Figures,
}

impl Entry<'_> {
    /// Returns this entry's time over the other's.
    pub fn over(self, other: Self) -> Ratio {
        self.figures.over(other.figures)
    }
}

#[derive(Clone)]
pub struct Case<'a> {
    pub size: Size,
    /// The rivals are in the config's order, and there is at least one.
    pub rivals: Vec<Entry<'a>>,
    /// The ranking names this one at this size.
    winner: Entry<'a>,
    /// The rivals differ on these axes.
    pub choices: Vec<Axis>,
    /// These axes name a rival, also among those that have no figure.
    naming_axes: &'a [Axis],
}

impl<'a> Case<'a> {
    pub fn all(results: &'a Results, findings: &Findings) -> Vec<Self> {
        let on_devices =
            findings.rankings.iter().filter(|ranking| matches!(ranking.arena, Arena::Device(_)));
        on_devices.filter_map(|ranking| Self::at_largest(results, ranking)).collect()
    }

    pub fn at_largest(results: &'a Results, ranking: &Ranking) -> Option<Self> {
        Self::at(results, ranking, ranking.ranges.last()?.to)
    }

    pub fn at(results: &'a Results, ranking: &Ranking, size: Size) -> Option<Self> {
        let range = ranking.ranges.iter().find(|range| (range.from..=range.to).contains(&size))?;
        let entry = |entrant: usize| {
            let result = results.of(ranking.subject(entrant).series.as_ref()?)?;
            let figures = result.at(size).filter(|figures| figures.is_swept())?;
            Some(Entry { series: &result.series, figures })
        };
        let rivals = (0..ranking.entrants.len()).filter_map(entry).collect_vec();
        Some(Self {
            size,
            winner: entry(range.winner)?,
            naming_axes: results.choices(rivals[0].series),
            choices: varying(Axis::choices(), rivals.iter().map(|rival| rival.series)),
            rivals,
        })
    }

    /// Stands for all the rivals on the axes of the problem, and for the device.
    pub fn series(&self) -> &'a Series {
        self.rivals[0].series
    }

    pub fn character(&self) -> Character {
        self.rivals[0].figures.work.character
    }

    pub fn name(&self, rival: Entry) -> String {
        rival.series.name_among(self.naming_axes)
    }

    pub fn fastest(&self) -> Entry<'a> {
        self.winner
    }

    pub fn fastest_where(&self, is_eligible: impl Fn(&Series) -> bool) -> Option<Entry<'a>> {
        if is_eligible(self.winner.series) {
            return Some(self.winner);
        }
        let eligible = self.rivals.iter().copied().filter(|rival| is_eligible(rival.series));
        let logs = eligible.map(|rival| (rival, rival.over(self.winner).log));
        logs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(rival, _)| rival)
    }

    /// Returns how a rival stands against the fastest.
    pub fn verdict(&self, rival: Entry) -> Verdict {
        rival.over(self.winner).verdict()
    }

    pub fn best_rate(&self, rate: fn(&Figures) -> Option<Rate>) -> Option<f64> {
        self.rivals.iter().filter_map(|rival| Some(rate(rival.figures)?.0)).max_by(f64::total_cmp)
    }
}

/// Cases that differ only in one param, which is a number.
pub struct ParamSweep<'a, 'c> {
    pub param: &'a str,
    /// The cases ascend in the param's value.
    pub cases: Vec<(f64, &'c Case<'a>)>,
}

pub fn param_sweeps<'a, 'c>(cases: &'c [Case<'a>]) -> Vec<ParamSweep<'a, 'c>> {
    let members = cases.iter().flat_map(|case| {
        case.series()
            .params
            .iter()
            .filter_map(move |(param, value)| Some((param.as_str(), value.as_f64()?, case)))
    });
    let groups = group_by(members.filter(|&(_, value, _)| value > 0.0), |&(param, _, case)| {
        let mut others = case.series().clone();
        others.params.remove(param);
        (param, case.size, others.rivalry())
    });
    let sweep = |group: Vec<(&'a str, f64, &'c Case<'a>)>| ParamSweep {
        param: group[0].0,
        cases: group
            .into_iter()
            .map(|(_, value, case)| (value, case))
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .collect(),
    };
    groups.into_iter().filter(|group| group.len() >= FEWEST_VALUES).map(sweep).collect()
}

/// A device's peaks, and where its kernels stand under them.
pub struct Roofline<'a, 'c> {
    pub bandwidth: f64,
    pub flops: f64,
    /// The points are operations per byte and GFLOP/s. These are the arithmetic kernel's.
    pub sweep: Vec<(f64, f64)>,
    pub others: Vec<(&'c Case<'a>, f64, f64)>,
    pub of: &'c Case<'a>,
}

impl<'a, 'c> Roofline<'a, 'c> {
    /// Only launches of the same size count, since a smaller one may run from the cache.
    pub fn new(sweep: &ParamSweep<'a, 'c>, cases: &'c [Case<'a>]) -> Option<Self> {
        let of = sweep.cases[0].1;
        if of.character() != Character::Arithmetic || of.series().scope != Scope::Kernel {
            return None;
        }
        let conditions =
            |case: &Case| (case.size, case.series().only([Axis::Device, Axis::Scope, Axis::Cache]));
        let peers = cases.iter().filter(|case| conditions(case) == conditions(of));
        let place = |case: &'c Case<'a>| {
            let work = case.rivals[0].figures.work;
            Some((
                case,
                work.flops as f64 / work.kernel_bytes.as_f64().max(1.0),
                case.best_rate(Figures::kernel_flops)?,
            ))
        };
        let peak =
            |rate| peers.clone().filter_map(|case| case.best_rate(rate)).max_by(f64::total_cmp);
        Some(Self {
            bandwidth: peak(Figures::global_bandwidth)?,
            flops: peak(Figures::kernel_flops)?,
            sweep: sweep
                .cases
                .iter()
                .filter_map(|(_, case)| place(case))
                .map(|(_, x, y)| (x, y))
                .collect(),
            others: peers
                .clone()
                .filter(|case| case.character() != Character::Arithmetic)
                .filter_map(place)
                .collect(),
            of,
        })
    }

    /// Returns the operations per byte from which arithmetic is the limit.
    pub fn ridge(&self) -> f64 {
        self.flops / self.bandwidth
    }

    pub fn roof(&self, intensity: f64) -> f64 {
        self.flops.min(intensity * self.bandwidth)
    }
}
