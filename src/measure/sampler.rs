//! Which steps make up a sample in each scope, and which run around the samples.

use std::sync::Mutex;

use itertools::{Itertools, chain};
use rayon::ThreadPool;

use super::Result;
use super::event_timer::fits_in;
use super::lane::Lane;
use super::runner::{Data, Runner, Step};
use super::session::Session;
use super::stopwatch::Stopwatch;
use super::storage::Slots;
use crate::job::Job;
use crate::model::cell::Scope;
use crate::model::device::Class;
use crate::model::launch::LaunchFigures;
use crate::model::sample::{Phase, PhaseTimes, Sample, Span, busy_time};
use crate::model::units::{Bytes, Nanos};
use crate::opencl::Route;
use crate::os;
use crate::overwrite::Threads;
use crate::stats;

pub struct Sampler<'a> {
    job: &'a Job,
    lanes: Vec<Mutex<Lane<'a>>>,
    /// A split has one thread for each lane.
    threads: Option<&'a ThreadPool>,
    /// These are all the job's steps, from allocation to release.
    route: Vec<Step>,
    data: Data,
    /// Each lane has its commands of the latest sample here.
    spans: Vec<Vec<Span>>,
    /// This is a sample's longest launch on a GPU, in the sample where that was least.
    pub longest_launch: Option<Nanos>,
    /// Each sample with events has the time of each of a custom kernel's launches here.
    launch_times: Vec<Vec<f64>>,
}

fn route(job: &Job) -> Vec<Step> {
    use Step::{Allocate, Close, Consume, Download, Fill, Kernel, Open, Release, Upload};
    let is_host = job.shares.iter().all(|share| share.device.class == Class::Host);
    match job.strategy.route {
        _ if is_host && job.has_fresh_arrays => vec![Allocate, Fill, Kernel, Consume, Release],
        _ if is_host => vec![Fill, Kernel, Consume],
        Route::Map => vec![Allocate, Open, Fill, Upload, Kernel, Download, Consume, Close, Release],
        _ => vec![Allocate, Fill, Upload, Kernel, Download, Consume, Release],
    }
}

impl<'a> Sampler<'a> {
    pub fn new(
        job: &'a Job,
        lanes: Vec<Lane<'a>>,
        threads: Option<&'a ThreadPool>,
        data: Data,
    ) -> Self {
        let lanes = lanes.into_iter().map(Mutex::new).collect();
        Self {
            job,
            lanes,
            threads,
            route: route(job),
            data,
            spans: Vec::new(),
            longest_launch: None,
            launch_times: Vec::new(),
        }
    }

    /// Takes the steps that the scope leaves out of its samples, unless they have been taken.
    pub fn set_up(&mut self, has_buffers: bool, has_inputs: bool) -> Result<()> {
        if !has_buffers && !self.job.scope.allocates() {
            self.run(|step| step == Step::Allocate)?;
        }
        if self.job.scope == Scope::Kernel && !has_inputs {
            // A mapped buffer's pages would be placed near whichever thread came first.
            if self.job.strategy.copies_arrays() {
                self.data.threads = Threads::All;
            }
            self.run(|step| matches!(step, Step::Open | Step::Fill | Step::Upload))?;
            self.runners().try_for_each(|runner| runner.save())?;
        }
        Ok(())
    }

    /// In `kernel` scope, puts back what the last launch changed. Other scopes fill their inputs anew.
    pub fn restore(&mut self) -> Result<()> {
        if self.job.scope == Scope::Kernel && self.job.first_part().is_restored() {
            self.runners().try_for_each(|runner| runner.restore())?;
        }
        Ok(())
    }

    pub fn sample(&mut self) -> Result<Sample> {
        match self.job.scope {
            Scope::Kernel => self.run(|step| step == Step::Kernel),
            _ => self.whole_route(),
        }
    }

    /// Returns how many of the latest sample's commands were timed by events.
    pub fn profiled_commands(&self) -> usize {
        self.spans.iter().map(Vec::len).sum()
    }

    pub fn stop_profiling(&mut self) -> Result<()> {
        self.runners().try_for_each(|runner| runner.stop_profiling())
    }

    /// Takes a sample with as little as it can of what the scope leaves out, since a sensor cannot
    /// be paused.
    pub fn bare_sample(&mut self) -> Result<Sample> {
        self.restore()?;
        let scope = self.job.scope;
        let must_fill = scope == Scope::Transfer && self.needs_restoring();
        self.run(|step| scope.times(step.phase()) || (must_fill && step == Step::Fill))
    }

    /// Whether a bare sample must do untimed work, or its kernel would get other data than is timed.
    pub fn needs_restoring(&self) -> bool {
        let part = self.job.first_part();
        let changes_data = part.is_restored();
        // A buffer that is mapped to be overwritten loses its contents.
        let loses_data = part.depends_on_data && self.job.strategy.route == Route::Map;
        match self.job.scope {
            Scope::Kernel => changes_data,
            Scope::Transfer => changes_data || loses_data,
            Scope::Process | Scope::Full | Scope::Roundtrip => false,
        }
    }

    /// Does only the untimed work of a bare sample, for as long as `goes_on` says so.
    pub fn restore_while(&mut self, mut goes_on: impl FnMut() -> bool) -> Result<()> {
        let must_fill = self.job.scope == Scope::Transfer;
        self.run(|step| must_fill && step == Step::Open)?;
        while goes_on() {
            self.restore()?;
            self.run(|step| must_fill && step == Step::Fill)?;
        }
        self.run(|step| must_fill && step == Step::Upload)?;
        Ok(())
    }

    /// Returns the worker's memory at the point where all the job's buffers are in use.
    pub fn resident_memory(&mut self) -> Result<Option<Bytes>> {
        let allocates = self.job.scope.allocates();
        self.run(|step| allocates && step != Step::Release)?;
        let resident = os::resident_memory();
        self.run(|step| allocates && step == Step::Release)?;
        Ok(resident)
    }

    /// Takes the whole route once more, untimed and with the inputs of a check.
    pub fn check(&mut self, data: Data) -> Result<()> {
        self.data = data;
        self.whole_route()?;
        Ok(())
    }

    /// Releases the buffers, unless the job shares them, and gives up the slots.
    pub fn tear_down(mut self) -> Result<Slots> {
        if self.job.buffer_key().is_none() {
            self.run(|step| step == Step::Release)?;
        }
        Ok(self.runners().map(|runner| runner.take_slots()).collect())
    }

    /// Returns the latest sample's commands, for a job in parts on one device.
    pub fn timeline(&self) -> Vec<Span> {
        if self.job.is_whole() || self.spans.len() != 1 {
            return Vec::new();
        }
        let spans = &self.spans[0];
        let origin = spans.iter().map(|span| span.start_ns.0).min().unwrap_or(0);
        let from_origin = |span: &Span| Span {
            start_ns: Nanos(span.start_ns.0 - origin),
            end_ns: Nanos(span.end_ns.0 - origin),
            ..*span
        };
        // Back-to-back passes would only lengthen the stored run.
        let join = |a: Span, b: Span| {
            let are_passes =
                self.job.passes > 1 && a.phase == Phase::Kernel && b.phase == Phase::Kernel;
            if are_passes && a.queue == b.queue {
                Ok(Span { end_ns: b.end_ns, ..a })
            } else {
                Err((a, b))
            }
        };
        spans.iter().map(from_origin).coalesce(join).collect()
    }

    fn whole_route(&mut self) -> Result<Sample> {
        let allocates = self.job.scope.allocates();
        self.run(|step| allocates || !matches!(step, Step::Allocate | Step::Release))
    }

    /// Takes some of the route's steps, on the clock where the scope times them.
    fn run(&mut self, is_taken: impl Fn(Step) -> bool) -> Result<Sample> {
        let scope = self.job.scope;
        let is_whole = self.job.is_whole();
        let mut steps = self.route.iter().copied().filter(|&step| is_taken(step)).collect_vec();
        let release = steps.pop_if(|step| *step == Step::Release);
        // In a job in parts, the lanes meet only where the clock starts or stops.
        let run_together =
            |a: &Step, b: &Step| !is_whole && scope.times(a.phase()) == scope.times(b.phase());

        let mut watch = Stopwatch::new(scope);
        for section in steps.chunk_by(run_together) {
            watch.enter(section[0].phase());
            self.in_each_lane(section)?;
        }
        watch.pause();
        // A driver may keep a buffer alive for as long as an event that used it.
        self.collect_spans();
        if let Some(release) = release {
            watch.enter(Phase::Release);
            self.in_each_lane(&[release])?;
        }
        let mut sample = watch.finish();

        let host_times =
            self.lanes_mut().map(|lane| std::mem::take(&mut lane.host_times)).collect_vec();
        if !is_whole && scope != Scope::Kernel {
            let slowest = |phase| host_times.iter().filter_map(|times| times[phase]).max();
            sample.wall_ns =
                PhaseTimes::from_fn(|phase| slowest(phase).filter(|_| scope.times(phase)));
        }
        sample.event_ns = event_times(&self.spans, &sample);
        Ok(sample)
    }

    fn collect_spans(&mut self) {
        let scope = self.job.scope;
        let timed =
            |spans: Vec<Span>| spans.into_iter().filter(|span| scope.times(span.phase)).collect();
        // Every lane is drained, even after one whose events have no times.
        let spans = self.lanes_mut().map(|lane| lane.drain_spans().map(timed)).collect_vec();
        self.spans = spans.into_iter().collect::<Option<_>>().unwrap_or_default();

        let on_gpus = self
            .job
            .shares
            .iter()
            .zip(&self.spans)
            .filter(|(share, _)| share.device.class.is_gpu());
        let launches =
            on_gpus.flat_map(|(_, spans)| spans).filter(|span| span.phase == Phase::Kernel);
        let longest = launches.map(|span| Nanos(span.end_ns.0 - span.start_ns.0)).max();
        self.longest_launch = chain(self.longest_launch, longest).min();
        self.launch_times.extend(launch_times(self.job, &self.spans));
    }

    /// Returns what is known of a custom kernel's launches, once they have run.
    pub fn launches(&mut self, session: &Session) -> Result<Vec<LaunchFigures>> {
        let part = self.job.first_part();
        let lane = self.lanes[0].get_mut().expect("no thread panics");
        let mut launches = Vec::new();
        for (index, (launch, kernel)) in part.launches().zip(lane.runners[0].kernels()).enumerate()
        {
            let times = self.launch_times.iter().map(|times| times[index]);
            launches.push(LaunchFigures {
                entry: launch.entry.clone(),
                count: part.calls().filter(|&(number, _)| number == index).count(),
                time_ns: stats::median(times).map(Nanos::from_f64),
                usage: kernel.usage(&*session.program(&launch.program)?, &launch.entry),
            });
        }
        Ok(launches)
    }

    fn lanes_mut(&mut self) -> impl Iterator<Item = &mut Lane<'a>> {
        self.lanes.iter_mut().map(|lane| lane.get_mut().expect("no thread panics"))
    }

    fn runners(&mut self) -> impl Iterator<Item = &mut Box<dyn Runner + 'a>> {
        self.lanes_mut().flat_map(|lane| &mut lane.runners)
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

/// Returns how long each launch took in a sample, for a custom kernel that has several.
fn launch_times(job: &Job, lanes: &[Vec<Span>]) -> Option<Vec<f64>> {
    let part = job.first_part();
    if job.screening.is_none() || part.commands.len() == 1 {
        return None;
    }
    let spans = lanes.first()?.iter().filter(|span| span.phase == Phase::Kernel).collect_vec();
    let mut times = vec![0.0; part.launches().count()];
    for pass in spans.chunks(part.commands.len()) {
        for ((launch, _), span) in part.calls().zip(pass) {
            times[launch] += (span.end_ns.0 - span.start_ns.0) as f64;
        }
    }
    (!spans.is_empty()).then_some(times)
}

/// Gives each phase the longest that a device was busy with it, unless the wall clock rules that
/// out.
fn event_times(lanes: &[Vec<Span>], sample: &Sample) -> PhaseTimes {
    PhaseTimes::from_fn(|phase| {
        let busy = |spans: &Vec<Span>| busy_time(spans.iter().filter(|span| span.phase == phase));
        let longest = lanes.iter().map(busy).max()?;
        let wall = sample.wall_ns[phase].unwrap_or(sample.total_ns);
        (longest.0 > 0 && fits_in(longest, wall)).then_some(longest)
    })
}
