//! The report of a trace.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::{Itertools, chain};
use serde_json::json;
use strum::VariantArray;

use super::{Account, millis};
use crate::grouping::group_by;
use crate::model::units::{Bytes, Nanos, significant};
use crate::opencl::MemFlags;
use crate::os::MMAP_THRESHOLD;
use crate::report::charts::programs::{self as charts, TimeBar};
use crate::report::headlines::Headline;
use crate::report::section::{Section, Table};
use crate::report::words::{code, count, listed};
use crate::report::{json, write_file};
use crate::trace::coverage::Share;
use crate::trace::findings::{self, Cause, Finding};
use crate::trace::profile::{Profile, Stream, Totals};
use crate::trace::yardstick::Yardstick;
use crate::trace::{Activity, TraceHeader, perfetto};

const MOST_IN_BRIEF: usize = 6;
const MOST_BARS: usize = 20;
const MOST_SHAPES: usize = 3;

/// Streams that share a row, with the most time first.
type Rows<'a> = Vec<(Vec<&'a Stream>, Totals)>;

fn rows<'a, K: Eq + std::hash::Hash>(
    streams: impl Iterator<Item = &'a Stream>,
    key: impl Fn(&'a Stream) -> K,
) -> Rows<'a> {
    let groups = group_by(streams, |stream| key(stream)).into_iter();
    let with_totals = groups.map(|group| (group.clone(), Totals::of(group)));
    with_totals.sorted_by_key(|(_, totals)| Reverse(totals.time())).collect()
}

pub(super) fn kernels(profile: &Profile) -> Rows<'_> {
    rows(profile.with(Activity::Kernel), |stream| &stream.description.subject)
}

fn transfers(profile: &Profile) -> Rows<'_> {
    let all = profile.streams.iter().filter(|stream| stream.is_transfer());
    rows(all, |Stream { description, device, .. }| {
        (&description.function, &description.shape, description.flags, device)
    })
}

/// Writes the tables and the timeline, and returns the rest.
pub fn account<'a>(
    folder: &Path,
    header: &'a TraceHeader,
    profile: &Profile,
    yardstick: Option<&Yardstick>,
) -> Result<Account<'a>> {
    let wall = header.wall_ns;
    let kernels = kernels(profile);
    let transfers = transfers(profile);
    let [kernel_table, transfer_table] = [kernel_table(&kernels), transfer_table(&transfers)];
    write_file(folder, "kernels.csv", kernel_table.to_csv()?)?;
    write_file(folder, "transfers.csv", transfer_table.to_csv()?)?;
    let left_out = perfetto::write(folder, header).context("cannot write trace.json")?;

    let found = findings::all(profile, yardstick, wall);
    let headlines = chain([overview(header, profile)], found.iter().map(headline)).collect_vec();
    let shares = Share::VARIANTS
        .iter()
        .map(|&share| (share.to_string(), json!(profile.breakdown.time(share).as_millis())));
    let stakes = found.iter().zip(&headlines[1..]).map(|(finding, headline)| {
        json!({ "kind": kind(&finding.cause), "at_stake_ms": finding.at_stake.as_millis(), "text": headline.finding })
    });
    let bars = kernels.iter().take(MOST_BARS).filter_map(|(streams, totals)| {
        Some(TimeBar {
            label: streams[0].description.subject.clone(),
            time: totals.device_time()?,
            note: launches(totals.calls),
        })
    });
    let kernel_chart = charts::of_times(
        "kernels",
        format!("{}: time in each kernel", header.program),
        "On the device, by events",
        bars,
    );
    Ok(Account {
        header,
        devices: profile.devices().map(|device| device.name.clone()).collect(),
        heading: "Where did the time go?",
        facts: json!({
            "program": header.program,
            "wall_ms": wall.as_millis(),
            "shares_ms": serde_json::Map::from_iter(shares),
            "findings": stakes.collect_vec(),
            "kernels": json::of_table(&kernel_table),
            "transfers": json::of_table(&transfer_table),
        }),
        headlines,
        sections: vec![
            kernels_in_brief(&kernels),
            transfers_in_brief(&transfers),
            notes(header, profile, left_out),
        ],
        details: vec![
            Section::of_table("All transfers", transfer_table),
            builds_and_allocations(profile),
        ],
        warnings: profile.warnings.clone(),
        cells: kernel_table,
        charts: chain(charts::timeline(&header.program, &profile.breakdown, wall), kernel_chart)
            .collect(),
    })
}

fn launches(number: u64) -> String {
    format!("{number} {}", if number == 1 { "launch" } else { "launches" })
}

fn overview(header: &TraceHeader, profile: &Profile) -> Headline {
    let breakdown = &profile.breakdown;
    let shares =
        Share::VARIANTS.iter().copied().filter(|&share| breakdown.fraction(share) >= 0.005);
    let part = |share| {
        format!("{share} {} ({:.0}%)", breakdown.time(share), 100.0 * breakdown.fraction(share))
    };
    let parts = shares.sorted_by_key(|&share| Reverse(breakdown.time(share))).map(part).join("; ");
    Headline::new(
        format!("{} ran for {}: {parts}.", code(&header.program), header.wall_ns),
        String::new(),
    )
}

fn kind(cause: &Cause) -> &'static str {
    match cause {
        Cause::SlowTransfers { .. } => "slow_transfers",
        Cause::RepeatedBuffers { .. } => "repeated_buffers",
        Cause::CopiesInSharedMemory { .. } => "copies_in_shared_memory",
        Cause::FrequentWaits { .. } => "frequent_waits",
        Cause::RepeatedBuild { .. } => "repeated_build",
    }
}

fn headline(Finding { at_stake, cause }: &Finding) -> Headline {
    let (finding, action) = match cause {
        Cause::SlowTransfers { stream, rate, strategy, best } => (
            format!(
                "{} of {} ran at {} GB/s, and {} reaches {} GB/s at that size on {}.",
                count(
                    stream.totals.calls as usize,
                    if stream.activity() == Activity::Upload { "upload" } else { "download" }
                ),
                stream.size().unwrap_or_default(),
                significant(rate.0, 3),
                code(strategy),
                significant(best.0, 3),
                stream.device.name
            ),
            "Transfer from a mapped CL_MEM_ALLOC_HOST_PTR buffer that you keep. `clsweep try` measures the gain.",
        ),
        Cause::RepeatedBuffers { count, size, is_past_cliff } => {
            let cliff = format!(
                " That is past the cliff at {MMAP_THRESHOLD}, from which malloc maps fresh pages for each."
            );
            (
                format!(
                    "A buffer of {size} is created {count} times.{}",
                    if *is_past_cliff { &cliff } else { "" }
                ),
                "Create it once, and keep it. `clsweep try` measures the gain.",
            )
        }
        Cause::CopiesInSharedMemory { device, totals } => (
            format!(
                "{} are copied to and from {device}, which shares the host's memory.",
                totals.bytes
            ),
            "Create the buffers with CL_MEM_ALLOC_HOST_PTR or CL_MEM_USE_HOST_PTR, and map them instead.",
        ),
        Cause::FrequentWaits { waits, commands } => (
            format!(
                "The host waits {waits} times for {commands} commands, so the device idles between them."
            ),
            "Enqueue more before each clFinish or clWaitForEvents. An in-order queue keeps the order without them.",
        ),
        Cause::RepeatedBuild { kernels, count } => (
            format!(
                "The program with {} is built {count} times, with the same options.",
                listed(&kernels.split(';').map(code).collect_vec())
            ),
            "Build it once, and keep the cl_program.",
        ),
    };
    Headline::new(format!("{finding} At stake: {at_stake}."), action.into())
}

fn shapes(streams: &[&Stream]) -> String {
    let spell = |stream: &&&Stream| match stream.description.shape.split_once('/') {
        Some((global, "")) => global.to_owned(),
        Some((global, local)) => format!("{global} in groups of {local}"),
        None => "other".into(),
    };
    let by_time =
        streams.iter().sorted_by_key(|stream| Reverse(stream.totals.time())).collect_vec();
    let names = by_time.iter().map(spell).unique().collect_vec();
    let more = (names.len() > MOST_SHAPES).then(|| format!("{} more", names.len() - MOST_SHAPES));
    names.into_iter().take(MOST_SHAPES).chain(more).join("; ")
}

fn mean(totals: &Totals) -> Option<Nanos> {
    Some(Nanos(totals.device_time()?.0 / totals.calls))
}

fn kernel_table(kernels: &Rows) -> Table {
    let row = |(streams, totals): &(Vec<&Stream>, Totals)| {
        [
            streams[0].description.subject.clone(),
            totals.calls.to_string(),
            millis(totals.device_time()),
            totals.timed.to_string(),
            millis(mean(totals)),
            millis(totals.device_time().and(Some(totals.longest))),
            millis(totals.host_time),
            shapes(streams),
            streams.iter().map(|stream| &stream.device.name).unique().join("; "),
        ]
    };
    let header = [
        "kernel",
        "launches",
        "device_ms",
        "timed_launches",
        "mean_ms",
        "longest_ms",
        "enqueue_ms",
        "shapes",
        "device",
    ];
    Table::new(header, kernels.iter().map(row))
}

fn kind_of_transfer(stream: &Stream) -> &'static str {
    match stream.activity() {
        Activity::Upload => "upload",
        Activity::Download => "download",
        Activity::Map => "map",
        Activity::Unmap => "unmap",
        _ => "device",
    }
}

/// A map may move nothing, so it has no rate.
fn rate(stream: &Stream, totals: &Totals) -> String {
    let rate = totals.rate().filter(|_| stream.activity() != Activity::Map);
    rate.map(|rate| significant(rate.0, 3)).unwrap_or_default()
}

fn transfer_table(transfers: &Rows) -> Table {
    let row = |(streams, totals): &(Vec<&Stream>, Totals)| {
        let stream = streams[0];
        [
            kind_of_transfer(stream).into(),
            stream.description.function.clone(),
            stream.description.shape.clone(),
            MemFlags(stream.description.flags).to_string(),
            totals.calls.to_string(),
            totals.blocking_calls.to_string(),
            totals.timed.to_string(),
            totals.bytes.0.to_string(),
            millis(totals.device_time()),
            millis(totals.host_time),
            rate(stream, totals),
            stream.device.name.clone(),
        ]
    };
    let header = [
        "kind",
        "call",
        "size_bytes",
        "flags",
        "count",
        "blocking",
        "timed",
        "total_bytes",
        "device_ms",
        "host_ms",
        "gbps",
        "device",
    ];
    Table::new(header, transfers.iter().map(row))
}

/// A total that rests on a sample of its commands says so.
fn total_in_words(totals: &Totals) -> String {
    let prefix = if totals.is_sampled() { "about " } else { "" };
    totals.device_time().map(|time| format!("{prefix}{time}")).unwrap_or_default()
}

fn kernels_in_brief(kernels: &Rows) -> Section {
    let row = |(streams, totals): &(Vec<&Stream>, Totals)| {
        [
            streams[0].description.subject.clone(),
            totals.calls.to_string(),
            total_in_words(totals),
            mean(totals).iter().join(""),
        ]
    };
    let rows = kernels.iter().take(MOST_IN_BRIEF).map(row);
    Section::of_table(
        "The longest kernels",
        Table::new(["kernel", "launches", "on the device", "each"], rows),
    )
}

fn transfers_in_brief(transfers: &Rows) -> Section {
    let row = |(streams, totals): &(Vec<&Stream>, Totals)| {
        let size = streams[0].size().iter().map(Bytes::to_string).join("");
        [
            streams[0].description.function.clone(),
            size,
            totals.calls.to_string(),
            totals.transfer_time().to_string(),
            rate(streams[0], totals),
        ]
    };
    let rows = transfers.iter().take(MOST_IN_BRIEF).map(row);
    Section::of_table(
        "The longest transfers",
        Table::new(["call", "size", "count", "time", "GB/s"], rows),
    )
}

fn builds_and_allocations(profile: &Profile) -> Section {
    let streams = profile.streams.iter().filter(|stream| !stream.is_command());
    let row = |(streams, totals): (Vec<&Stream>, Totals)| {
        let stream = streams[0];
        let about = match stream.size() {
            Some(size) => format!("{size}, {}", MemFlags(stream.description.flags)),
            None => stream.description.subject.replace(';', ", "),
        };
        [
            stream.description.function.clone(),
            about,
            totals.calls.to_string(),
            totals.host_time.to_string(),
        ]
    };
    let rows = rows(streams, |stream| &stream.description).into_iter().map(row);
    Section::of_table(
        "Builds, allocations and waits",
        Table::new(["call", "of", "count", "time"], rows),
    )
}

fn notes(header: &TraceHeader, profile: &Profile, left_out: u64) -> Section {
    let commands = Totals::of(
        profile
            .streams
            .iter()
            .filter(|stream| stream.is_command() && stream.activity() != Activity::Unmap),
    );
    let sampled = commands.is_sampled().then(|| {
        format!("Counts are exact. {} of {} commands were timed, so totals on the device are estimates from those samples.", commands.timed, commands.calls)
    });
    let untimed = (commands.timed == 0 && commands.calls > 0)
        .then(|| "The driver gave no command's time, so kernels count as the host's time.".into());
    let failure =
        header.failure.as_ref().map(|failure| format!("The program ended with {failure}."));
    let cut = (left_out > 0).then(|| {
        format!(
            "trace.json has the first {} events, and leaves out {left_out}.",
            perfetto::MOST_EVENTS
        )
    });
    Section::of_items("Notes", chain!(failure, sampled, untimed, cut))
}
