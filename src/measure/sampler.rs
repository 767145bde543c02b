//! Which steps make up a sample in each scope, and which run once around the samples.

use std::sync::Mutex;

use itertools::Itertools;
use rayon::ThreadPool;

use super::Order;
use super::event_timer::fits_in;
use super::lane::Lane;
use super::part::{Data, Part, Result, Step};
use super::stopwatch::Stopwatch;
use crate::model::cell::{Scope, Series};
use crate::model::device::Class;
use crate::model::sample::{Phase, PhaseTimes, Sample, Span, busy_time};
use crate::model::strategy::Route;
use crate::model::units::{Bytes, Nanos};
use crate::model::visit::Work;
use crate::opencl::Buffer;
use crate::os;
use crate::workload::Job;

pub struct Sampler<'a> {
    lanes: Vec<Mutex<Lane<'a>>>,
    /// For a split, one for each lane.
    threads: Option<&'a ThreadPool>,
    series: &'a Series,
    /// All the steps from allocation to release.
    route: Vec<Step>,
    data: Data,
    /// Each lane's commands in the latest sample.
    spans: Vec<Vec<Span>>,
}

/// The buffers that one cell in `kernel` scope leaves to the next, which spares it their first use.
pub struct Legacy {
    /// Of each part.
    buffers: Vec<Vec<Option<Buffer>>>,
    /// Whether they hold inputs that the heir can be timed on.
    has_inputs: bool,
}

impl<'a> Sampler<'a> {
    pub fn set_up(
        lanes: Vec<Lane<'a>>,
        threads: Option<&'a ThreadPool>,
        data: Data,
        order: &'a Order,
        legacy: Option<Legacy>,
    ) -> Result<Self> {
        use Step::*;
        let route = match (order.device.class, order.strategy.route) {
            (Class::Host, _) => vec![Fill, Kernel, Consume],
            (_, Route::Map) => {
                vec![Allocate, Open, Fill, Upload, Kernel, Download, Consume, Close, Release]
            }
            _ => vec![Allocate, Fill, Upload, Kernel, Download, Consume, Release],
        };
        let (series, lanes) = (&order.cell.series, lanes.into_iter().map(Mutex::new).collect());
        let mut sampler = Self { lanes, threads, series, route, data, spans: Vec::new() };
        let has_inputs = legacy.as_ref().is_some_and(|legacy| legacy.has_inputs);
        if let Some(legacy) = legacy {
            sampler
                .parts()
                .zip(legacy.buffers)
                .for_each(|(part, buffers)| drop(part.swap_buffers(buffers)));
        } else {
            sampler.run(|step| step == Allocate && !series.scope.times(step.phase()))?;
        }
        if series.scope == Scope::Kernel && !has_inputs {
            // Not a mapped buffer, whose pages would be placed near whichever thread came first.
            sampler.data.fills_on_all_threads = order.strategy.has_host_arrays();
            sampler.run(|step| matches!(step, Open | Fill | Upload))?;
        }
        Ok(sampler)
    }

    pub fn work(&mut self) -> Work {
        self.parts().map(|part| part.work()).sum()
    }

    pub fn sample(&mut self) -> Result<Sample> {
        match self.series.scope {
            Scope::Kernel => self.run(|step| step == Step::Kernel),
            _ => self.whole_route(),
        }
    }

    /// A sample with nothing that the scope leaves out, since a sensor cannot be paused.
    pub fn bare_sample(&mut self) -> Result<Sample> {
        let scope = self.series.scope;
        self.run(|step| scope.times(step.phase()))
    }

    /// The worker's memory at the point where all the job's buffers are in use.
    pub fn resident_memory(&mut self) -> Result<Option<Bytes>> {
        let owns_buffers = self.series.scope == Scope::Full;
        self.run(|step| owns_buffers && step != Step::Release)?;
        let resident = os::resident_memory();
        self.run(|step| owns_buffers && step == Step::Release).map(|_| resident)
    }

    /// Takes the whole route once more, untimed and with new inputs, and checks every element.
    pub fn verify(&mut self, data: Data) -> Result<()> {
        self.data = data;
        self.whole_route().map(drop)
    }

    pub fn tear_down(mut self) -> Result<()> {
        self.run(|step| step == Step::Release).map(drop)
    }

    /// Instead of [`Self::tear_down`].
    pub fn bequeath(mut self, job: &Job, heir: &Series) -> Legacy {
        let is_same_problem =
            (&heir.kernel, &heir.params) == (&self.series.kernel, &self.series.params);
        Legacy {
            buffers: self.parts().map(|part| part.swap_buffers(Vec::new())).collect(),
            has_inputs: is_same_problem && job.inputs_last,
        }
    }

    /// The latest sample's commands, for a job in parts on one device.
    pub fn timeline(&self) -> Vec<Span> {
        let ([spans], false) = (&self.spans[..], self.series.cut.is_whole()) else {
            return Vec::new();
        };
        let origin = spans.iter().map(|span| span.start_ns.0).min().unwrap_or(0);
        let from_origin = |span: &Span| Span {
            start_ns: Nanos(span.start_ns.0 - origin),
            end_ns: Nanos(span.end_ns.0 - origin),
            ..*span
        };
        // Back-to-back passes would only lengthen the stored run.
        let join = |a: Span, b: Span| match (a.queue, a.phase) == (b.queue, b.phase)
            && self.series.passes > 1
            && a.phase == Phase::Kernel
        {
            true => Ok(Span { end_ns: b.end_ns, ..a }),
            false => Err((a, b)),
        };
        spans.iter().map(from_origin).coalesce(join).collect()
    }

    fn whole_route(&mut self) -> Result<Sample> {
        let scope = self.series.scope;
        self.run(|step| {
            scope.times(step.phase()) || !matches!(step, Step::Allocate | Step::Release)
        })
    }

    /// Takes some of the route's steps, on the clock where the scope times them. In a job in parts,
    /// the lanes meet only where the clock starts or stops.
    fn run(&mut self, is_taken: impl Fn(Step) -> bool) -> Result<Sample> {
        let (scope, is_whole) = (self.series.scope, self.series.cut.is_whole());
        let (releases, steps): (Vec<_>, Vec<_>) = self
            .route
            .iter()
            .filter(|&&step| is_taken(step))
            .partition(|&&step| step == Step::Release);
        let mut watch = Stopwatch::new(scope);
        for section in steps.chunk_by(|a: &Step, b: &Step| {
            !is_whole && scope.times(a.phase()) == scope.times(b.phase())
        }) {
            watch.enter(section[0].phase());
            self.in_each_lane(section)?;
        }
        // A driver may keep a buffer alive for as long as an event that used it.
        watch.pause();
        let timed =
            |spans: Vec<Span>| spans.into_iter().filter(|span| scope.times(span.phase)).collect();
        let spans: Vec<_> = self.lanes_mut().map(|lane| lane.drain_spans().map(timed)).collect();
        self.spans = spans.into_iter().collect::<Option<_>>().unwrap_or_default();
        if !releases.is_empty() {
            watch.enter(Phase::Release);
            self.in_each_lane(&releases)?;
        }
        let mut sample = watch.finish();
        let host_times =
            self.lanes_mut().map(|lane| std::mem::take(&mut lane.host_times)).collect_vec();
        if !is_whole && scope != Scope::Kernel {
            sample.wall_ns = PhaseTimes::from_fn(|phase| {
                host_times
                    .iter()
                    .filter_map(|times| times[phase])
                    .max()
                    .filter(|_| scope.times(phase))
            });
        }
        sample.event_ns = event_times(&self.spans, &sample);
        Ok(sample)
    }

    fn lanes_mut(&mut self) -> impl Iterator<Item = &mut Lane<'a>> {
        self.lanes.iter_mut().map(|lane| lane.get_mut().expect("no thread panics"))
    }

    fn parts(&mut self) -> impl Iterator<Item = &mut Box<dyn Part + 'a>> {
        self.lanes_mut().flat_map(|lane| &mut lane.parts)
    }

    fn in_each_lane(&self, steps: &[Step]) -> Result<()> {
        let take = |lane: usize| {
            self.lanes[lane].lock().expect("no thread panics").take(steps, &self.data)
        };
        match self.threads {
            None => take(0),
            Some(threads) => threads.broadcast(|thread| take(thread.index())).into_iter().collect(),
        }
    }
}

/// For each phase, the longest that a device was busy with it, unless the wall clock rules that out.
fn event_times(lanes: &[Vec<Span>], sample: &Sample) -> PhaseTimes {
    PhaseTimes::from_fn(|phase| {
        let busy = lanes
            .iter()
            .map(|spans| busy_time(spans.iter().filter(|span| span.phase == phase)))
            .max();
        busy.filter(|&time| {
            time.0 > 0 && fits_in(time, sample.wall_ns[phase].unwrap_or(sample.total_ns))
        })
    })
}
