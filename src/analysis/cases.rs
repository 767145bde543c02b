//! A run as the studies read it: each problem on each device, at the largest size.

use itertools::Itertools;

use super::figures::Figures;
use super::results::{Results, SeriesResult, sizes_of};
use crate::grouping::group_by;
use crate::model::cell::{Axis, Scope, Series, varying};
use crate::model::units::{Bytes, Rate};

/// Fewer values of a param than this show no trend.
const FEWEST_VALUES: usize = 3;

#[derive(Clone, Copy)]
pub struct Rival<'a> {
    pub series: &'a Series,
    pub figures: &'a Figures,
}

#[derive(Clone)]
pub struct Case<'a> {
    pub size: Bytes,
    /// In the config's order; never empty.
    pub rivals: Vec<Rival<'a>>,
    /// Those on which the rivals differ.
    pub choices: Vec<Axis>,
}

impl<'a> Case<'a> {
    pub fn all(results: &'a Results) -> Vec<Self> {
        results.rivalries().iter().filter_map(|rivals| Self::at_largest(rivals)).collect()
    }

    pub fn at_largest(rivals: &[&'a SeriesResult]) -> Option<Self> {
        let size = *sizes_of(rivals).last()?;
        let rivals = rivals
            .iter()
            .filter_map(|result| Some(Rival { series: &result.series, figures: result.at(size)? }))
            .collect_vec();
        Some(Self {
            size,
            choices: varying(Axis::CHOICES, rivals.iter().map(|rival| rival.series)),
            rivals,
        })
    }

    /// Stands for all the rivals on the axes of the problem, and for the device.
    pub fn series(&self) -> &'a Series {
        self.rivals[0].series
    }

    pub fn name(&self, rival: Rival) -> String {
        rival.series.name_among(&self.choices)
    }

    pub fn fastest(&self) -> Rival<'a> {
        self.fastest_where(|_| true).unwrap_or(self.rivals[0])
    }

    pub fn fastest_where(&self, is_eligible: impl Fn(&Series) -> bool) -> Option<Rival<'a>> {
        self.rivals
            .iter()
            .copied()
            .filter(|rival| is_eligible(rival.series))
            .min_by_key(|rival| rival.figures.total.median)
    }

    pub fn best_rate(&self, rate: fn(&Figures) -> Option<Rate>) -> Option<f64> {
        self.rivals.iter().filter_map(|rival| Some(rate(rival.figures)?.0)).max_by(f64::total_cmp)
    }
}

/// Cases that differ only in one param, which is a number.
pub struct Trend<'a, 'c> {
    pub param: &'a str,
    /// Ascending in the param's value.
    pub cases: Vec<(f64, &'c Case<'a>)>,
}

pub fn trends<'a, 'c>(cases: &'c [Case<'a>]) -> Vec<Trend<'a, 'c>> {
    let members = cases.iter().flat_map(|case| {
        case.series()
            .params
            .iter()
            .filter_map(move |(param, value)| Some((param.as_str(), value.as_f64()?, case)))
    });
    let groups = group_by(members.filter(|&(_, value, _)| value > 0.0), |&(param, _, case)| {
        let mut others = case.series().clone();
        others.params.remove(param);
        (param, case.size, others.contest())
    });
    let trend = |group: Vec<(&'a str, f64, &'c Case<'a>)>| Trend {
        param: group[0].0,
        cases: group
            .into_iter()
            .map(|(_, value, case)| (value, case))
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .collect(),
    };
    groups.into_iter().filter(|group| group.len() >= FEWEST_VALUES).map(trend).collect()
}

/// A device's peaks, and where its kernels stand under them.
pub struct Roofline<'a, 'c> {
    pub bandwidth: f64,
    pub flops: f64,
    /// Operations per byte and GFLOP/s: of `flops` at each intensity, and of the other kernels.
    pub sweep: Vec<(f64, f64)>,
    pub others: Vec<(&'c Case<'a>, f64, f64)>,
    pub of: &'c Case<'a>,
}

impl<'a, 'c> Roofline<'a, 'c> {
    /// Only launches of the same size count, since a smaller one may run from the cache.
    pub fn new(trend: &Trend<'a, 'c>, cases: &'c [Case<'a>]) -> Option<Self> {
        let of = trend.cases[0].1;
        (of.series().kernel == "flops"
            && trend.param == "intensity"
            && of.series().scope == Scope::Kernel)
            .then_some(())?;
        let conditions = |case: &Case| {
            (case.size, case.series().coordinates([Axis::Device, Axis::Scope, Axis::Cache]))
        };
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
            bandwidth: peak(Figures::kernel_bandwidth)?,
            flops: peak(Figures::kernel_flops)?,
            sweep: trend
                .cases
                .iter()
                .filter_map(|(_, case)| place(case))
                .map(|(_, x, y)| (x, y))
                .collect(),
            others: peers
                .clone()
                .filter(|case| case.series().kernel != "flops")
                .filter_map(place)
                .collect(),
            of,
        })
    }

    /// The operations per byte from which arithmetic is the limit.
    pub fn ridge(&self) -> f64 {
        self.flops / self.bandwidth
    }

    pub fn roof(&self, intensity: f64) -> f64 {
        self.flops.min(intensity * self.bandwidth)
    }
}
