//! `trace.json`: the timeline in Chrome's trace format, which Perfetto opens.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::json;

use super::TraceHeader;
use super::protocol::{Activity, Kind, Record};
use super::records::{self, Description};

/// A browser cannot open many more.
pub const MOST_EVENTS: u64 = 1_000_000;
/// A queue's track has this number more than the queue, so that it is no thread's.
const FIRST_QUEUE_TRACK: u32 = 1 << 16;

/// Returns how many events were left out.
pub fn write(folder: &Path, header: &TraceHeader) -> io::Result<u64> {
    let mut out = BufWriter::new(File::create(folder.join("trace.json"))?);
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let mut events = 0;
    for (process, file) in (1..).zip(records::files(folder)?) {
        let name = json!({ "ph": "M", "pid": process, "name": "process_name", "args": { "name": header.program } });
        write!(out, "{}\n{name}", if process > 1 { "," } else { "" })?;
        let mut tracks = Tracks {
            out: &mut out,
            process,
            origin: header.start_ns.0,
            labels: Vec::new(),
            ends: HashMap::new(),
        };
        records::read(&file, |record, text| {
            if record.kind == Kind::Stream {
                tracks.labels.extend(Description::parse(text).as_ref().map(label));
            }
            if !matches!(record.kind, Kind::Call | Kind::BlockingCall | Kind::DeviceSpan) {
                return Ok(());
            }
            events += 1;
            if events <= MOST_EVENTS { tracks.add(record) } else { Ok(()) }
        })?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()?;
    Ok(events.saturating_sub(MOST_EVENTS))
}

/// Returns the fields that all a stream's events share, on the host and on the device.
fn label(description: &Description) -> [String; 2] {
    let Description { activity, function, subject, shape, .. } = description;
    let arguments = match activity {
        Activity::Kernel => json!({ "kernel": subject, "global/local": shape }),
        Activity::Build => json!({ "kernels": subject }),
        _ => json!({ "bytes": shape }),
    };
    let on_device = if *activity == Activity::Kernel { subject } else { function };
    [function, on_device].map(|name| {
        format!("\"name\":{},\"cat\":\"{activity:?}\",\"args\":{arguments}", json!(name))
    })
}

struct Tracks<'a> {
    out: &'a mut BufWriter<File>,
    process: u32,
    origin: u64,
    labels: Vec<[String; 2]>,
    /// Each track has the end of its latest event here.
    ends: HashMap<u32, u64>,
}

impl Tracks<'_> {
    fn add(&mut self, record: Record) -> io::Result<()> {
        let Self { out, process, .. } = self;
        let Some(labels) = self.labels.get(record.stream as usize) else { return Ok(()) };
        let is_on_device = record.kind == Kind::DeviceSpan;
        let track = 1 + u32::from(record.lane) + if is_on_device { FIRST_QUEUE_TRACK } else { 0 };
        if !self.ends.contains_key(&track) {
            let name = format!("{} {}", if is_on_device { "queue" } else { "thread" }, record.lane);
            write!(
                out,
                ",\n{}",
                json!({ "ph": "M", "pid": process, "tid": track, "name": "thread_name", "args": { "name": name } })
            )?;
        }
        // Perfetto drops events that overlap on one track, as the clocks' small errors would make them.
        let latest = self.ends.entry(track).or_default();
        let start = if record.end > *latest { record.start.max(*latest) } else { record.start };
        *latest = record.end.max(*latest);
        let [start, duration] =
            [start.saturating_sub(self.origin), record.end.saturating_sub(start)]
                .map(|nanos| nanos as f64 / 1e3);
        let label = &labels[usize::from(is_on_device)];
        write!(
            out,
            ",\n{{\"ph\":\"X\",\"pid\":{process},\"tid\":{track},\"ts\":{start},\"dur\":{duration},{label}}}"
        )
    }
}
