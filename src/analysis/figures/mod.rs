//! A cell's samples to its figures. No sample is dropped as an outlier.

use itertools::{Itertools, chain};

use super::noise::Noise;
use super::ratio::{self, Ratio};
use super::visits::{VisitTime, Visits};
use crate::model::energy::{Clock, Energy};
use crate::model::launch::LaunchFigures;
use crate::model::sample::{Phase, PhaseColumns, PhaseTimes, Samples, Span, busy_time};
use crate::model::units::{Bytes, Nanos, Rate};
use crate::model::visit::{Frame, Measurement, Purpose, Setup, Stop, VisitKey};
use crate::model::work::{Character, Work};
use crate::stats;

/// Fewer ticks of a coarse CPU clock give no share worth reporting.
const FEWEST_TICKS: u64 = 50;
/// The median of a few rounds errs this many times as much as their mean.
const MEDIANS_ERROR: f64 = 1.1;

/// A median with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub median: Nanos,
    /// A few samples from a single visit have none.
    pub interval: Option<(Nanos, Nanos)>,
}

impl Estimate {
    /// `visits` holds each visit's times. Visits weigh the same, since a fast one has time for more
    /// samples and would outvote the others. The interval is what the samples alone allow.
    fn of_samples(visits: &[Vec<f64>]) -> Option<Self> {
        let median = stats::median_of_groups(visits)?;
        let interval = stats::median_interval(&visits.concat()).map(|interval| {
            let (low, high) = interval.into_inner();
            (Nanos::from_f64(low.min(median).max(1.0)), Nanos::from_f64(high.max(median)))
        });
        Some(Self { median: Nanos::from_f64(median), interval })
    }

    pub fn time(&self) -> f64 {
        self.median.as_f64().max(1.0)
    }

    /// Returns half the width of the interval, as a logarithm.
    pub fn margin(&self) -> Option<f64> {
        self.interval.map(|(low, high)| (high.as_f64() / low.as_f64()).ln() / 2.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Figures {
    /// This includes the samples of disturbed visits.
    pub samples: usize,
    pub total: Estimate,
    /// This is the least total of any sample.
    pub least_total: Nanos,
    /// Each phase has its least time by the wall clock here.
    pub least_wall: PhaseTimes,
    pub visits: Visits,
    /// Each phase has its own median, so they need not add up to the median total. For a job in
    /// parts, the phases with commands come from events, and overlap.
    pub wall: PhaseTimes,
    pub event: PhaseTimes,
    /// This is the median total of the samples that had events, which are mostly further ones.
    pub total_with_events: Option<Nanos>,
    /// This is the first call of the first visit that inherited no buffers.
    pub first: Option<Nanos>,
    pub page_faults: f64,
    pub cpu_percent: Option<f64>,
    /// Each reason that a visit stopped for is here once.
    pub stops: Vec<Stop>,
    pub work: Work,
    pub setup: Setup,
    pub form: String,
    /// This is the work group that was launched, where that is known.
    pub work_group: Vec<u64>,
    /// Each has its median time over the visits.
    pub launches: Vec<LaunchFigures>,
    /// A job in parts on one device has one sample's commands here, from the median visit.
    pub timeline: Vec<Span>,
    /// A pipeline has its median frame here.
    pub frame: Option<Frame>,
    pub resident: Option<Bytes>,
    pub energy: Option<Energy>,
    /// This is the median of the visits' clocks.
    pub clock_mhz: Option<f64>,
    /// This says what held the clock down in a visit. [`Results`](super::results::Results) clears
    /// it unless the clock was lower than the device's usual one.
    pub throttled: Option<Clock>,
}

impl Figures {
    pub(super) fn new(keyed: &[(VisitKey, &Measurement)]) -> Option<Self> {
        let (sensed, keyed): (Vec<_>, Vec<_>) =
            keyed.iter().copied().partition(|((purpose, _), _)| *purpose == Purpose::Energy);
        let timed = |&(key, visit)| Some((VisitTime::new(key, visit)?, visit));
        let (times, all): (Vec<_>, Vec<&Measurement>) = keyed.iter().filter_map(timed).unzip();
        let times = Visits::new(times);
        let counted = all.iter().zip(times.all()).filter(|(_, time)| time.is_counted);
        let visits = counted.map(|(&visit, _)| visit).collect_vec();
        let own = all.iter().zip(times.all()).filter(|(_, time)| time.is_own());
        let taken = own.map(|(visit, _)| visit.samples.len()).sum();
        let clocks = visits.iter().filter_map(|visit| visit.clock.as_ref());
        let first_visit = all.first()?;
        let samples = visits.iter().map(|visit| &visit.samples).collect_vec();
        // Only a cell's first visits have events, and they must serve even if they were disturbed.
        let has_events = |visit: &&Measurement| !visit.with_events().event_ns.is_empty();
        let source = if visits.iter().any(has_events) { &visits } else { &all };
        let evented = source.iter().copied().filter(has_events).collect_vec();
        let with_events = evented.iter().map(|visit| visit.with_events()).collect_vec();
        let totals = samples.iter().map(|samples| samples.totals()).collect_vec();
        let total = Estimate::of_samples(&totals)?;
        let totals_with_events = with_events.iter().map(|samples| samples.totals()).collect_vec();
        let wall = phase_medians(&samples, |samples| &samples.wall_ns);
        let event = phase_medians(&with_events, |samples| &samples.event_ns);
        // Events come from other samples, which a noisy machine may have slowed more.
        let within_wall = |phase| Some(event[phase]?.min(wall[phase].unwrap_or(total.median)));
        let faults = samples.iter().flat_map(|samples| &samples.page_faults);
        let by_last_sample =
            evented.iter().sorted_by_key(|visit| visit.with_events().total_ns.last()).collect_vec();
        Some(Self {
            samples: taken,
            total,
            least_total: chain(&samples, &with_events)
                .flat_map(|samples| &samples.total_ns)
                .copied()
                .min()?,
            least_wall: PhaseTimes::from_fn(|phase| {
                let columns = samples.iter().filter_map(|samples| samples.wall_ns.get(&phase));
                columns.flatten().flatten().copied().min()
            }),
            visits: times,
            wall,
            event: PhaseTimes::from_fn(within_wall),
            total_with_events: stats::median_of_groups(&totals_with_events).map(Nanos::from_f64),
            first: all
                .iter()
                .find(|visit| !visit.inherited_buffers)
                .and_then(|visit| visit.first.total_ns.first().copied()),
            page_faults: stats::median(faults.map(|&faults| faults as f64))?,
            cpu_percent: cpu_percent(&samples),
            stops: visits.iter().map(|visit| visit.stop).unique().collect(),
            work: first_visit.work,
            setup: first_visit.setup,
            form: first_visit.form.clone(),
            work_group: first_visit.work_group.clone(),
            launches: median_launches(&all),
            timeline: by_last_sample
                .get(evented.len().saturating_sub(1) / 2)
                .map(|visit| visit.timeline.clone())
                .unwrap_or_default(),
            frame: median_frame(&visits.iter().flat_map(|visit| &visit.frames).collect_vec()),
            resident: keyed
                .iter()
                .chain(&sensed)
                .filter_map(|(_, visit)| visit.resident_bytes)
                .max(),
            energy: sensed.iter().find_map(|(_, visit)| visit.energy.clone()),
            clock_mhz: stats::median(clocks.clone().map(|clock| clock.mhz)),
            throttled: clocks
                .filter(|clock| clock.limit.is_some())
                .min_by(|a, b| a.mhz.total_cmp(&b.mhz))
                .cloned(),
        })
    }

    /// This is called once the whole run has shown whether the device's event timer can be trusted.
    pub(super) fn settle_events(&mut self, is_trusted: bool) {
        if !is_trusted {
            self.event = PhaseTimes::default();
            self.timeline.clear();
            self.launches.iter_mut().for_each(|launch| launch.time_ns = None);
        }
        self.wall = PhaseTimes::from_fn(|phase| self.wall[phase].or(self.event[phase]));
    }

    /// This is called once the whole run has shown how much visits differ. A cell that the sweep did
    /// not visit was measured in one process, which is as good as one round.
    pub(super) fn settle_interval(&mut self, noise: Noise) {
        let Some(scatter) = self.visits.scatter() else { return };
        let Some(variance) = noise.moderate(scatter.variance) else { return };
        let rounds = if self.is_swept() { scatter.count } else { 1.0 };
        let error = MEDIANS_ERROR * (variance.value / rounds).sqrt();
        let factor = ratio::margin(error, variance.freedom).exp();
        let time = self.total.time();
        self.total.interval =
            Some((Nanos::from_f64((time / factor).max(1.0)), Nanos::from_f64(time * factor)));
    }

    /// Whether the config asked for this cell, and not refinement.
    pub fn is_swept(&self) -> bool {
        self.visits.is_swept()
    }

    /// Returns this cell's time over the other's.
    pub fn over(&self, other: &Self) -> Ratio {
        self.visits.paired_with(&other.visits).unwrap_or_else(|| {
            let totals = [self.total, other.total];
            let margins = totals.map(|total| total.margin().unwrap_or(f64::INFINITY));
            Ratio::of_separate(totals.map(|total| total.time()), margins)
        })
    }

    /// Returns the share of the phases' time that passed behind another phase's commands.
    pub fn hidden_percent(&self) -> Option<f64> {
        let of_phase = |phase| busy_time(self.timeline.iter().filter(|span| span.phase == phase));
        let apart: Nanos = Phase::WITH_COMMANDS.into_iter().map(of_phase).sum();
        (apart.0 > 0).then(|| 100.0 * (1.0 - busy_time(&self.timeline).as_f64() / apart.as_f64()))
    }

    /// The time is that of the timed samples, so that joules agree with the cell's other figures.
    pub fn joules(&self) -> Option<f64> {
        Some(self.watts()? * self.total.median.as_f64() / 1e9)
    }

    /// A job that draws no more than the idle device leaves nothing to report.
    pub fn joules_above_idle(&self) -> Option<f64> {
        Some(self.joules()? * (1.0 - self.energy.as_ref()?.idle_watts? / self.watts()?))
            .filter(|&joules| joules > 0.0)
    }

    pub fn watts(&self) -> Option<f64> {
        self.energy.as_ref()?.watts
    }

    pub fn busy_percent(&self) -> Option<f64> {
        self.energy.as_ref()?.gauges.busy_percent
    }

    pub fn dram_percent(&self) -> Option<f64> {
        self.energy.as_ref()?.counters.dram_percent
    }

    pub fn occupancy_percent(&self) -> Option<f64> {
        self.energy.as_ref()?.counters.occupancy_percent
    }

    pub fn frames_per_second(&self) -> Option<f64> {
        self.frame.as_ref().map(|_| 1e9 / self.total.time())
    }

    /// The time comes from events, or from the wall clock where they are withheld.
    pub fn kernel_time(&self) -> Option<Nanos> {
        self.event[Phase::Kernel].or(self.wall[Phase::Kernel])
    }

    pub fn kernel_bandwidth(&self) -> Option<Rate> {
        Rate::of(self.work.kernel_bytes.0, self.kernel_time()?)
    }

    pub fn global_bandwidth(&self) -> Option<Rate> {
        self.kernel_bandwidth().filter(|_| self.work.character != Character::LocalMemory)
    }

    /// Returns the nanoseconds of each load, where each waits for the one before.
    pub fn latency(&self) -> Option<f64> {
        let loads = self.work.items.filter(|_| self.work.character == Character::Latency)?;
        Some(self.kernel_time()?.as_f64() / loads.count as f64)
    }

    /// Returns the kernel's rate in the work's own unit.
    pub fn own_rate(&self) -> Option<Rate> {
        Rate::of(self.work.own_amount(), self.kernel_time()?)
    }

    pub fn kernel_flops(&self) -> Option<Rate> {
        Rate::of(self.work.flops, self.kernel_time()?)
    }

    /// The time is the wall clock's, because events miss the host's share of a transfer.
    pub fn upload_rate(&self) -> Option<Rate> {
        Rate::of(self.work.upload_bytes.0, self.wall[Phase::Upload]?)
    }

    pub fn download_rate(&self) -> Option<Rate> {
        Rate::of(self.work.download_bytes.0, self.wall[Phase::Download]?)
    }
}

/// A phase has a figure only if most samples timed it.
fn phase_medians(visits: &[&Samples], columns: fn(&Samples) -> &PhaseColumns) -> PhaseTimes {
    let count: usize = visits.iter().map(|samples| samples.len()).sum();
    PhaseTimes::from_fn(|phase| {
        let known = visits
            .iter()
            .filter_map(|samples| columns(samples).get(&phase))
            .map(|column| column.iter().flatten().map(|time| time.as_f64()).collect_vec())
            .collect_vec();
        let timed: usize = known.iter().map(Vec::len).sum();
        if 2 * timed <= count {
            return None;
        }
        stats::median_of_groups(&known).map(Nanos::from_f64)
    })
}

fn cpu_percent(visits: &[&Samples]) -> Option<f64> {
    let cpu_times = visits.iter().flat_map(|samples| &samples.cpu_ns).copied();
    let wall: Nanos = visits.iter().flat_map(|samples| &samples.total_ns).copied().sum();
    // Where a sample can show no CPU time, the system counts in ticks. The least time seen is one.
    let counts_in_ticks = cpu_times.clone().contains(&Nanos(0));
    let tick = cpu_times.clone().filter(|&time| time > Nanos(0)).min();
    if counts_in_ticks && tick.is_some_and(|tick| wall.0 / tick.0 < FEWEST_TICKS) {
        return None;
    }
    let cpu: Nanos = cpu_times.sum();
    Some(100.0 * Rate::of(cpu.0, wall)?.0)
}

fn median_launches(visits: &[&Measurement]) -> Vec<LaunchFigures> {
    let with_time = |(index, launch): (usize, &LaunchFigures)| {
        let times = visits.iter().filter_map(|visit| visit.launches.get(index)?.time_ns);
        let time_ns = stats::median(times.map(Nanos::as_f64)).map(Nanos::from_f64);
        LaunchFigures { time_ns, ..launch.clone() }
    };
    visits[0].launches.iter().enumerate().map(with_time).collect()
}

fn median_frame(frames: &[&Frame]) -> Option<Frame> {
    let median = |time: &dyn Fn(&Frame) -> Option<Nanos>| {
        stats::median(frames.iter().filter_map(|frame| time(frame)).map(Nanos::as_f64))
            .map(Nanos::from_f64)
    };
    let stages = 0..frames.first()?.stage_ns.len();
    Some(Frame {
        latency_ns: median(&|frame| Some(frame.latency_ns))?,
        stage_ns: stages
            .filter_map(|stage| median(&|frame| frame.stage_ns.get(stage).copied()))
            .collect(),
    })
}

#[cfg(test)]
mod tests;
