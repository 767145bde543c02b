//! Who wins: among the choices on a device, among the devices, and among a table's columns.

use itertools::Itertools;

use super::curve::{Curve, Point};
use super::findings::Subject;
use super::ratio::Ratio;
use super::results::{Results, SeriesResult, by_device, sizes_of};
use super::winners::{WinningRange, winning_ranges};
use crate::model::cell::{Axis, Series, varying};
use crate::model::device::{Class, Device};
use crate::model::size::Size;
use crate::opencl::Strategy;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Arena {
    /// A table's columns compete.
    Table,
    /// The choices on this device compete.
    Device(String),
    /// The devices compete, each with its fastest choice.
    Devices,
    /// The fastest choice on any integrated GPU competes with that on any discrete one.
    GpuClasses,
}

impl Arena {
    /// Returns a key that puts the choices before the devices, and those before their classes.
    pub fn place(&self) -> u8 {
        match self {
            Self::Table | Self::Device(_) => 0,
            Self::Devices => 1,
            Self::GpuClasses => 2,
        }
    }
}

pub struct Ranking {
    pub arena: Arena,
    /// All rankings of one problem have this key. A table has only the one problem.
    pub problem: Series,
    pub entrants: Vec<(Subject, Curve)>,
    pub ranges: Vec<WinningRange>,
}

impl Ranking {
    pub(super) fn new(arena: Arena, problem: Series, entrants: Vec<(Subject, Curve)>) -> Self {
        let ranges = winning_ranges(&entrants.iter().map(|(_, curve)| curve).collect_vec());
        Self { arena, problem, entrants, ranges }
    }

    pub fn subject(&self, entrant: usize) -> &Subject {
        &self.entrants[entrant].0
    }

    /// Returns each clear change of winner.
    pub fn crossovers(&self) -> impl Iterator<Item = (&WinningRange, &WinningRange)> {
        self.ranges
            .iter()
            .tuple_windows()
            .filter(|(below, above): &(&WinningRange, &WinningRange)| below.yields_to(above))
    }

    /// Returns each size's contest, ascending.
    pub fn contests(&self) -> impl Iterator<Item = Standings> {
        self.winning_points().map(|(winner, best)| {
            let ratio = |(entrant, (_, curve)): (usize, &(Subject, Curve))| {
                let point =
                    curve.at(best.size).filter(|point| point.is_swept && entrant != winner)?;
                Some((entrant, point.over(best)))
            };
            let rivals = self.entrants.iter().enumerate().filter_map(ratio);
            let rivals = rivals.sorted_by(|a, b| a.1.log.total_cmp(&b.1.log)).collect();
            Standings { size: best.size, winner, rivals }
        })
    }

    /// Returns the entrant to advise: of those that the winner does not clearly beat, the one that asks
    /// for the fewest changes to a plain program.
    pub fn advised(&self, range: &WinningRange, strategies: &[Strategy]) -> usize {
        let changes = |&entrant: &usize| {
            self.subject(entrant).series.as_ref().map(|series| changes_needed(series, strategies))
        };
        let covers_range = |&entrant: &usize| {
            let sizes = self.entrants[range.winner].1.swept_within(range.from, range.to);
            sizes.map(|point| point.size).all(|size| self.entrants[entrant].1.at(size).is_some())
        };
        let unbeaten = range.unbeaten().map(|rival| rival.curve);
        let candidates = [range.winner].into_iter().chain(unbeaten.filter(covers_range));
        candidates.min_by_key(changes).unwrap_or(range.winner)
    }

    /// Returns the entrant that changes nothing in a plain program, if there is just one.
    pub fn default_entrant(&self, strategies: &[Strategy]) -> Option<usize> {
        let series = self
            .entrants
            .iter()
            .map(|(subject, _)| subject.series.as_ref())
            .collect::<Option<Vec<_>>>()?;
        let choices = varying(Axis::choices(), series.iter().copied());
        let is_default =
            |series: &&Series| !choices.iter().any(|&axis| departs(series, axis, strategies));
        series.iter().positions(is_default).exactly_one().ok()
    }

    /// Returns one entrant's time over another's, if both have a figure at the size.
    pub fn ratio(&self, entrant: usize, over: usize, size: Size) -> Option<Ratio> {
        Some(self.entrants[entrant].1.at(size)?.over(self.entrants[over].1.at(size)?))
    }

    fn winning_points(&self) -> impl Iterator<Item = (usize, &Point)> {
        self.ranges.iter().flat_map(|range| {
            let points = self.entrants[range.winner].1.swept_within(range.from, range.to);
            points.map(|point| (range.winner, point))
        })
    }

    fn fastest(&self) -> Curve {
        Curve::of_points(self.winning_points().map(|(_, point)| point.clone()).collect())
    }
}

/// How a ranking's entrants stand at one size.
pub struct Standings {
    pub size: Size,
    pub winner: usize,
    /// Each other entrant has its time over the winner's here, and the fastest comes first.
    pub rivals: Vec<(usize, Ratio)>,
}

/// Counts the choices in which the series departs from what a program does by default.
fn changes_needed(series: &Series, strategies: &[Strategy]) -> usize {
    Axis::choices().filter(|&axis| departs(series, axis, strategies)).count()
}

fn departs(series: &Series, axis: Axis, strategies: &[Strategy]) -> bool {
    match axis {
        Axis::Buffer => {
            Strategy::of(series, strategies).is_some_and(|strategy| !strategy.is_plain())
        }
        Axis::Options => series.options.as_ref().is_some_and(|options| !options.is_empty()),
        Axis::Blocking => series.blocking == Some(false),
        _ => !series.agrees_on(axis, &Series::default()),
    }
}

/// Returns the rankings of one problem: one for each device, and then those across devices.
pub fn rankings(results: &Results, problem: &[&SeriesResult], devices: &[Device]) -> Vec<Ranking> {
    let key = problem[0].series.problem();
    let on_device = |rivals: Vec<&SeriesResult>| {
        let entrant =
            |rival: &&SeriesResult| (Subject::of(results, &rival.series), Curve::of_series(rival));
        let arena = Arena::Device(rivals[0].series.device.clone());
        Ranking::new(arena, key.clone(), rivals.iter().map(entrant).collect())
    };
    let mut rankings = by_device(problem).into_iter().map(on_device).collect_vec();
    if !can_compare_devices(problem) {
        return rankings;
    }

    let label = results.problem_label(&problem[0].series);
    let subject = |name: &str, class| Subject {
        name: name.into(),
        problem: label.clone(),
        series: None,
        class,
    };
    let of_device = |ranking: &Ranking| {
        let label = ranking.subject(0).device();
        let class = devices.iter().find(|device| device.label == label).map(|device| device.class);
        (subject(label, class), ranking.fastest())
    };
    let fastest = rankings.iter().map(of_device).collect_vec();
    let of_class = |class: Class| {
        let members = fastest.iter().filter(|(subject, _)| subject.class == Some(class));
        let curve = Curve::fastest_of(members.map(|(_, curve)| curve));
        (!curve.points.is_empty()).then(|| (subject(class.noun(), Some(class)), curve))
    };
    let classes: Option<Vec<_>> =
        [Class::Integrated, Class::Discrete].into_iter().map(of_class).collect();
    if fastest.len() > 1 {
        rankings.push(Ranking::new(Arena::Devices, key.clone(), fastest));
    }
    if let Some(classes) = classes {
        rankings.push(Ranking::new(Arena::GpuClasses, key, classes));
    }
    rankings
}

/// Times compare only where two devices have done the same work.
fn can_compare_devices(problem: &[&SeriesResult]) -> bool {
    let mut cells = problem.iter().flat_map(|result| result.measured());
    let on_each = by_device(problem);
    let mut sizes = on_each.iter().flat_map(|rivals| sizes_of(rivals));
    !sizes.all_unique() && !cells.any(|(_, figures)| figures.work.character.fits_work_to_device())
}
