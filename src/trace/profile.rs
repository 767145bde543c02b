//! Sums a trace's records up, in one pass.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::TraceHeader;
use super::coverage::{Breakdown, Coverage, Layer};
use super::protocol::{Activity, Kind, Record};
use super::records::{self, Description};
use crate::model::units::{Bytes, Nanos, Rate};

pub struct Profile {
    pub streams: Vec<Stream>,
    pub breakdown: Breakdown,
    /// This many processes loaded the hook.
    pub processes: usize,
    pub warnings: Vec<String>,
    /// This is the number of reads that were hashed, and the sum of their hashes.
    pub digest: (u64, u64),
    /// A change of `try` was made to this many calls.
    pub changed_calls: u64,
    /// This runs from the first command to the end of the last command or wait.
    commands: Option<Range<u64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TracedDevice {
    pub name: String,
    pub shares_memory: bool,
}

/// Like calls of one process, with their totals.
pub struct Stream {
    pub description: Description,
    pub device: TracedDevice,
    pub totals: Totals,
    /// Its latest timed command ended at this time. Before any, this is its first call's start.
    timed_until: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub calls: u64,
    pub blocking_calls: u64,
    pub bytes: Bytes,
    pub host_time: Nanos,
    /// This many commands had an event. They stand for `represented` commands.
    pub timed: u64,
    represented: u64,
    device_ns: f64,
    /// This is the longest command, or the longest build.
    pub longest: Nanos,
}

impl Totals {
    /// Where only some commands were timed, this is an estimate.
    pub fn device_time(&self) -> Option<Nanos> {
        (self.timed > 0).then(|| {
            Nanos::from_f64(self.device_ns * self.calls as f64 / self.represented.max(1) as f64)
        })
    }

    pub fn is_sampled(&self) -> bool {
        (1..self.calls).contains(&self.timed)
    }

    /// Returns the time on the device, or else that in the calls.
    pub fn time(&self) -> Nanos {
        self.device_time().unwrap_or(self.host_time)
    }

    /// A call that does not block may still do all the work before it returns.
    pub fn transfer_time(&self) -> Nanos {
        if self.blocking_calls == 0 { self.time().max(self.host_time) } else { self.time() }
    }

    pub fn rate(&self) -> Option<Rate> {
        Rate::of(self.bytes.0, self.transfer_time())
    }

    pub fn of<'a>(streams: impl IntoIterator<Item = &'a Stream>) -> Self {
        let mut sum = Self::default();
        for Stream { totals, .. } in streams {
            sum.calls += totals.calls;
            sum.blocking_calls += totals.blocking_calls;
            sum.bytes = [sum.bytes, totals.bytes].into_iter().sum();
            sum.host_time = sum.host_time + totals.host_time;
            sum.timed += totals.timed;
            sum.longest = sum.longest.max(totals.longest);
            if let Some(time) = totals.device_time() {
                sum.represented += totals.calls;
                sum.device_ns += time.as_f64();
            }
        }
        sum
    }
}

impl Stream {
    pub fn activity(&self) -> Activity {
        self.description.activity
    }

    /// Returns the bytes of each call, where they all have the same.
    pub fn size(&self) -> Option<Bytes> {
        self.description
            .shape
            .parse()
            .ok()
            .filter(|_| self.activity() != Activity::Build)
            .map(Bytes)
    }

    pub fn is_transfer(&self) -> bool {
        use Activity::{DeviceCopy, Download, Map, Unmap, Upload};
        matches!(self.activity(), Upload | Download | Map | Unmap | DeviceCopy)
    }

    /// Whether it copies between the host and the device.
    pub fn crosses_link(&self) -> bool {
        matches!(self.activity(), Activity::Upload | Activity::Download)
    }

    pub fn is_command(&self) -> bool {
        self.is_transfer() || self.activity() == Activity::Kernel
    }
}

impl Profile {
    pub fn read(folder: &Path, header: &TraceHeader) -> Result<Self> {
        let mut reader = Reader::new(header);
        let files =
            records::files(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        for file in &files {
            let read = records::read(file, |record, text| {
                reader.take(record, text);
                Ok(())
            });
            read.with_context(|| format!("cannot read {}", file.display()))?;
            reader.end_process();
            if records::is_cut_short(file) {
                reader.warnings.push("the trace is cut short, since a file could not grow".into());
            }
        }
        if let Some(ready) = reader.first_queue {
            reader.coverage.add(Layer::StartUp, 0..ready, 1.0);
        }
        Ok(Self {
            streams: reader.streams,
            breakdown: reader.coverage.finish(),
            processes: files.len(),
            warnings: reader.warnings.into_iter().unique().collect(),
            digest: reader.digest,
            changed_calls: reader.changed_calls,
            commands: reader.commands,
        })
    }

    pub fn has_records(folder: &Path) -> bool {
        records::files(folder).is_ok_and(|files| !files.is_empty())
    }

    pub fn remove_records(folder: &Path) {
        for file in records::files(folder).unwrap_or_default() {
            let _ = std::fs::remove_file(file);
        }
    }

    pub fn with(&self, activity: Activity) -> impl Iterator<Item = &Stream> + Clone {
        self.streams.iter().filter(move |stream| stream.activity() == activity)
    }

    pub fn commands(&self) -> Totals {
        Totals::of(self.streams.iter().filter(|stream| stream.is_command()))
    }

    /// Returns the time from the first command to the end of the last.
    pub fn command_span(&self) -> Nanos {
        Nanos(self.commands.as_ref().map_or(0, |span| span.end.saturating_sub(span.start)))
    }

    pub fn devices(&self) -> impl Iterator<Item = &TracedDevice> {
        self.streams
            .iter()
            .map(|stream| &stream.device)
            .filter(|device| !device.name.is_empty())
            .unique()
    }
}

struct Reader {
    coverage: Coverage,
    streams: Vec<Stream>,
    /// The present process's streams start at this index.
    first_stream: usize,
    devices: HashMap<u32, TracedDevice>,
    first_queue: Option<u64>,
    commands: Option<Range<u64>>,
    warnings: Vec<String>,
    digest: (u64, u64),
    changed_calls: u64,
}

impl Reader {
    fn new(header: &TraceHeader) -> Self {
        Self {
            coverage: Coverage::new(header.start_ns, header.wall_ns),
            streams: Vec::new(),
            first_stream: 0,
            devices: HashMap::new(),
            first_queue: None,
            commands: None,
            warnings: Vec::new(),
            digest: (0, 0),
            changed_calls: 0,
        }
    }

    fn take(&mut self, record: Record, text: &str) {
        match record.kind {
            Kind::Call | Kind::BlockingCall => self.take_call(record),
            Kind::DeviceSpan => self.take_span(record),
            Kind::Stream => {
                self.streams.extend(Description::parse(text).map(|description| Stream {
                    description,
                    device: TracedDevice::default(),
                    totals: Totals::default(),
                    timed_until: 0,
                }))
            }
            Kind::Device => {
                let (name, is_shared) = text.split_once('\t').unwrap_or((text, ""));
                let name = name.split_whitespace().join(" ");
                self.devices
                    .insert(record.stream, TracedDevice { name, shares_memory: is_shared == "1" });
            }
            Kind::Digest => {
                self.digest = (self.digest.0 + 1, self.digest.1.wrapping_add(record.amount))
            }
            Kind::Warning => self.warnings.push(text.into()),
            Kind::Changed => self.changed_calls += 1,
        }
    }

    fn take_call(&mut self, Record { kind, stream, amount, start, end, .. }: Record) {
        let Some(stream) = self.streams.get_mut(self.first_stream + stream as usize) else {
            return;
        };
        let totals = &mut stream.totals;
        if totals.calls == 0 {
            stream.timed_until = start;
        }
        totals.calls += 1;
        totals.blocking_calls += u64::from(kind == Kind::BlockingCall);
        totals.bytes.0 = totals.bytes.0.saturating_add(amount);
        totals.host_time = totals.host_time + Nanos(end.saturating_sub(start));
        if stream.description.activity == Activity::Build {
            totals.longest = totals.longest.max(Nanos(end.saturating_sub(start)));
        }
        if stream.is_command() {
            self.commands.get_or_insert(start..end);
        }
        if let Some(span) = &mut self.commands
            && (stream.is_command() || stream.activity() == Activity::Wait)
        {
            span.end = span.end.max(end);
        }
        let layer = match stream.activity() {
            Activity::Queue => {
                self.first_queue = Some(self.first_queue.map_or(end, |first| first.min(end)));
                return;
            }
            Activity::Kernel => return,
            Activity::Build => Layer::Builds,
            Activity::Allocate | Activity::Release => Layer::Allocation,
            Activity::Wait => Layer::Waits,
            _ => Layer::TransferCalls,
        };
        self.coverage.add(layer, start..end, 1.0);
    }

    fn take_span(&mut self, Record { stream, amount, start, end, .. }: Record) {
        let Some(stream) = self.streams.get_mut(self.first_stream + stream as usize) else {
            return;
        };
        let duration = end.saturating_sub(start);
        let totals = &mut stream.totals;
        totals.timed += 1;
        totals.represented = totals.represented.saturating_add(amount);
        totals.device_ns += amount as f64 * duration as f64;
        totals.longest = totals.longest.max(Nanos(duration));

        let layer = if stream.activity() == Activity::Kernel {
            Layer::Kernels
        } else {
            Layer::TransfersOnDevice
        };
        self.coverage.add(layer, start..end, 1.0);
        // The commands that were not timed ran somewhere since the last one that was.
        let gap = stream.timed_until.min(start.saturating_sub(1))..start;
        let untimed = amount.saturating_sub(1) as f64 * duration as f64;
        if untimed > 0.0 && !gap.is_empty() {
            let density = untimed / (gap.end - gap.start) as f64;
            self.coverage.add(layer, gap, density.min(1.0));
        }
        stream.timed_until = end;
    }

    fn end_process(&mut self) {
        for stream in &mut self.streams[self.first_stream..] {
            stream.device =
                self.devices.get(&stream.description.device).cloned().unwrap_or_default();
        }
        self.streams.retain(|stream| stream.totals.calls > 0);
        self.first_stream = self.streams.len();
        self.devices.clear();
    }
}
