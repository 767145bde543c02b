//! One timed run through a cell's phases.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, VariantArray};

use super::units::Nanos;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumCount,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Platform,
    Context,
    Build,
    Alloc,
    Fill,
    Upload,
    Kernel,
    Download,
    Consume,
    Release,
}

impl Phase {
    pub const WITH_COMMANDS: [Self; 3] = [Self::Upload, Self::Kernel, Self::Download];
}

/// When a command ran, by its device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub queue: usize,
    pub phase: Phase,
    pub start_ns: Nanos,
    pub end_ns: Nanos,
}

/// Returns for how long at least one of the commands ran.
pub fn busy_time<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Nanos {
    let sorted = spans.into_iter().sorted_by_key(|span| span.start_ns);
    let add = |(sum, until): (Nanos, Nanos), span: &Span| {
        (
            sum + Nanos(span.end_ns.0.saturating_sub(span.start_ns.max(until).0)),
            until.max(span.end_ns),
        )
    };
    sorted.fold(Default::default(), add).0
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub total_ns: Nanos,
    pub wall_ns: PhaseTimes,
    /// The device spent this long in each phase's commands.
    pub event_ns: PhaseTimes,
    pub page_faults: u64,
    /// This covers all the process's threads, the driver's included.
    pub cpu_ns: Nanos,
}

impl Sample {
    /// Joins this sample and `next` into one.
    pub fn then(mut self, next: Self) -> Self {
        next.wall_ns.iter().for_each(|(phase, time)| self.wall_ns.charge(phase, time));
        Self {
            total_ns: self.total_ns + next.total_ns,
            page_faults: self.page_faults + next.page_faults,
            cpu_ns: self.cpu_ns + next.cpu_ns,
            ..self
        }
    }
}

/// A time for each phase that has one. An array, so that taking a sample allocates nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PhaseTimes([Option<Nanos>; Phase::COUNT]);

impl PhaseTimes {
    pub fn from_fn(mut time: impl FnMut(Phase) -> Option<Nanos>) -> Self {
        Self(std::array::from_fn(|index| time(Phase::VARIANTS[index])))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Phase, Nanos)> + '_ {
        let timed = |&phase: &Phase| Some((phase, self[phase]?));
        Phase::VARIANTS.iter().filter_map(timed)
    }

    pub fn charge(&mut self, phase: Phase, time: Nanos) {
        self[phase] = Some(self[phase].unwrap_or_default() + time);
    }

    pub fn sum(&self) -> Nanos {
        self.iter().map(|(_, time)| time).sum()
    }
}

impl Index<Phase> for PhaseTimes {
    type Output = Option<Nanos>;

    fn index(&self, phase: Phase) -> &Option<Nanos> {
        &self.0[phase as usize]
    }
}

impl IndexMut<Phase> for PhaseTimes {
    fn index_mut(&mut self, phase: Phase) -> &mut Option<Nanos> {
        &mut self.0[phase as usize]
    }
}

/// Samples as they are stored: a column for each figure, with an entry for each sample.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    pub total_ns: Vec<Nanos>,
    pub wall_ns: PhaseColumns,
    pub event_ns: PhaseColumns,
    pub page_faults: Vec<u64>,
    pub cpu_ns: Vec<Nanos>,
}

/// A phase that no sample has a time for has no column.
pub type PhaseColumns = BTreeMap<Phase, Vec<Option<Nanos>>>;

impl Samples {
    /// The times come from events, or from the wall clock where events are withheld.
    pub fn kernel_times(&self) -> impl Iterator<Item = Nanos> {
        let column = self.event_ns.get(&Phase::Kernel).or(self.wall_ns.get(&Phase::Kernel));
        column.into_iter().flatten().flatten().copied()
    }

    pub fn len(&self) -> usize {
        self.total_ns.len()
    }

    pub fn is_empty(&self) -> bool {
        self.total_ns.is_empty()
    }

    pub fn totals(&self) -> Vec<f64> {
        self.total_ns.iter().map(|time| time.as_f64()).collect()
    }

    pub fn append(&mut self, mut later: Self) {
        let [before, added] = [self.len(), later.len()];
        for (columns, more) in
            [(&mut self.wall_ns, later.wall_ns), (&mut self.event_ns, later.event_ns)]
        {
            for (phase, column) in more {
                columns.entry(phase).or_insert_with(|| vec![None; before]).extend(column);
            }
            columns.values_mut().for_each(|column| column.resize(before + added, None));
        }
        self.total_ns.append(&mut later.total_ns);
        self.page_faults.append(&mut later.page_faults);
        self.cpu_ns.append(&mut later.cpu_ns);
    }

    pub fn get(&self, index: usize) -> Option<Sample> {
        let times = |columns: &PhaseColumns| {
            PhaseTimes::from_fn(|phase| *columns.get(&phase)?.get(index)?)
        };
        Some(Sample {
            total_ns: *self.total_ns.get(index)?,
            wall_ns: times(&self.wall_ns),
            event_ns: times(&self.event_ns),
            page_faults: *self.page_faults.get(index)?,
            cpu_ns: *self.cpu_ns.get(index)?,
        })
    }
}

impl From<&[Sample]> for Samples {
    fn from(samples: &[Sample]) -> Self {
        let columns = |times: fn(&Sample) -> &PhaseTimes| -> PhaseColumns {
            let column = |phase| samples.iter().map(move |sample| times(sample)[phase]);
            let timed =
                Phase::VARIANTS.iter().filter(|&&phase| column(phase).any(|time| time.is_some()));
            timed.map(|&phase| (phase, column(phase).collect())).collect()
        };
        Self {
            total_ns: samples.iter().map(|sample| sample.total_ns).collect(),
            wall_ns: columns(|sample| &sample.wall_ns),
            event_ns: columns(|sample| &sample.event_ns),
            page_faults: samples.iter().map(|sample| sample.page_faults).collect(),
            cpu_ns: samples.iter().map(|sample| sample.cpu_ns).collect(),
        }
    }
}
