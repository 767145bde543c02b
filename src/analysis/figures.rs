//! A cell's samples to its figures. No sample is dropped as an outlier.

use itertools::Itertools;

use crate::model::energy::{Clock, Energy};
use crate::model::sample::{Phase, PhaseColumns, PhaseTimes, Samples, Span, busy_time};
use crate::model::units::{Bytes, Nanos, Rate};
use crate::model::visit::{Frame, Measurement, Purpose, Setup, Stop, VisitKey};
use crate::model::work::Work;
use crate::stats;

/// Fewer ticks of a coarse CPU clock give no share worth reporting.
const FEWEST_TICKS: u64 = 50;

/// A median with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub median: Nanos,
    /// A few samples from a single visit have none.
    pub interval: Option<(Nanos, Nanos)>,
}

impl Estimate {
    /// Whether the two intervals leave no gap, or one is missing.
    pub fn ties_with(&self, other: &Self) -> bool {
        self.interval.zip(other.interval).is_none_or(|((low, high), (other_low, other_high))| {
            low <= other_high && other_low <= high
        })
    }

    /// `visits` holds each visit's times. Visits weigh the same, since a fast one has time for more
    /// samples and would outvote the others. On each side, the interval is the wider of what the
    /// samples allow and what the spread between the visits' medians allows.
    pub fn new(visits: &[Vec<f64>]) -> Option<Self> {
        let all = visits.concat();
        let median = stats::median_of_groups(visits)?;
        let medians =
            visits.iter().filter_map(|times| stats::median(times.iter().copied())).collect_vec();
        let of_samples = stats::median_interval(&all).map(|interval| interval.into_inner());
        let of_visits =
            stats::spread_factor(&medians).map(|factor| (median / factor, median * factor));
        let widest =
            of_samples.into_iter().chain(of_visits).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        Some(Self {
            median: Nanos::from_f64(median),
            interval: widest.map(|(low, high)| {
                (Nanos::from_f64(low.min(median).max(1.0)), Nanos::from_f64(high.max(median)))
            }),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Figures {
    pub samples: usize,
    pub total: Estimate,
    /// Each visit has its median total here.
    pub visits: Vec<(VisitKey, f64)>,
    /// Each phase has its own median, so they need not add up to the median total. For a job in
    /// parts, the phases with commands come from events, and overlap.
    pub wall: PhaseTimes,
    pub event: PhaseTimes,
    /// This is the first call of the first visit that inherited no buffers.
    pub first: Option<Nanos>,
    pub page_faults: f64,
    pub cpu_percent: Option<f64>,
    /// Each reason that a visit stopped for is here once.
    pub stops: Vec<Stop>,
    pub work: Work,
    pub setup: Setup,
    pub form: String,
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
        let visits = keyed.iter().map(|&(_, visit)| visit).collect_vec();
        let clocks = visits.iter().filter_map(|visit| visit.clock.as_ref());
        let first_visit = visits.first()?;
        let samples = visits.iter().map(|visit| &visit.samples).collect_vec();
        let totals_of =
            |samples: &&Samples| samples.total_ns.iter().map(|time| time.as_f64()).collect_vec();
        let totals = samples.iter().map(totals_of).collect_vec();
        let faults = samples.iter().flat_map(|samples| &samples.page_faults);
        let by_last_sample =
            visits.iter().sorted_by_key(|visit| visit.samples.total_ns.last()).collect_vec();
        Some(Self {
            samples: totals.iter().map(Vec::len).sum(),
            total: Estimate::new(&totals)?,
            visits: keyed
                .iter()
                .zip(totals)
                .filter_map(|((key, _), totals)| Some((*key, stats::median(totals)?)))
                .collect(),
            wall: phase_medians(&samples, |samples| &samples.wall_ns),
            event: phase_medians(&samples, |samples| &samples.event_ns),
            first: visits
                .iter()
                .find(|visit| !visit.inherited_buffers)
                .and_then(|visit| visit.first.total_ns.first().copied()),
            page_faults: stats::median(faults.map(|&faults| faults as f64))?,
            cpu_percent: cpu_percent(&samples),
            stops: visits.iter().map(|visit| visit.stop).unique().collect(),
            work: first_visit.work,
            setup: first_visit.setup,
            form: first_visit.form.clone(),
            timeline: by_last_sample
                .get((visits.len() - 1) / 2)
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
        }
        self.wall = PhaseTimes::from_fn(|phase| self.wall[phase].or(self.event[phase]));
    }

    /// Whether the config asked for this cell, and not refinement.
    pub fn is_swept(&self) -> bool {
        self.visits.iter().any(|((purpose, _), _)| *purpose == Purpose::Sweep)
    }

    /// Returns the share of the phases' time that passed behind another phase's commands.
    pub fn hidden_percent(&self) -> Option<f64> {
        let of_phase = |phase| busy_time(self.timeline.iter().filter(|span| span.phase == phase));
        let apart: Nanos = Phase::WITH_COMMANDS.into_iter().map(of_phase).sum();
        (apart.0 > 0).then(|| 100.0 * (1.0 - busy_time(&self.timeline).as_f64() / apart.as_f64()))
    }

    /// The time is that of the timed samples, since reading NVML slows the calls of a job that
    /// allocates.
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
        self.frame.as_ref().map(|_| 1e9 / self.total.median.as_f64().max(1.0))
    }

    /// The time comes from events, or from the wall clock where they are withheld.
    pub fn kernel_time(&self) -> Option<Nanos> {
        self.event[Phase::Kernel].or(self.wall[Phase::Kernel])
    }

    pub fn kernel_bandwidth(&self) -> Option<Rate> {
        Rate::of(self.work.kernel_bytes.0, self.kernel_time()?)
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
    let count: usize = visits.iter().map(|samples| samples.total_ns.len()).sum();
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
mod tests {
    use super::*;

    #[test]
    fn drift_between_rounds_widens_the_interval_to_cover_every_round() {
        let steady = Estimate::new(&[vec![1000.0; 9], vec![1000.0; 9], vec![1000.0; 9]]).unwrap();
        assert_eq!(steady.interval, Some((Nanos(1000), Nanos(1000))));
        let drifting =
            Estimate::new(&[vec![1000.0; 200], vec![1300.0; 3], vec![900.0; 3]]).unwrap();
        let (low, high) = drifting.interval.unwrap();
        assert_eq!(drifting.median, Nanos(1000));
        assert!(low < Nanos(900) && high > Nanos(1300));
    }

    #[test]
    fn a_few_samples_of_one_round_have_no_interval() {
        assert_eq!(Estimate::new(&[vec![10.0; 5]]).unwrap().interval, None);
    }

    #[test]
    fn the_interval_holds_the_true_median_about_19_times_in_20() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |spread: f64| ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0) * spread;
        let mut is_covered = || {
            let visits = [3, 2, 2].map(|count| {
                let drift = noise(0.1);
                (0..count).map(|_| 1e6 * (drift + noise(0.05)).exp()).collect_vec()
            });
            let (low, high) = Estimate::new(&visits).unwrap().interval.unwrap();
            (low..=high).contains(&Nanos(1_000_000))
        };
        let covered = (0..2000).filter(|_| is_covered()).count();
        assert!((1860..=1980).contains(&covered), "{covered}");
    }
}
