//! What a trace shows to be worth changing, each with the time at stake.

use std::cmp::Reverse;

use itertools::{Itertools, chain};

use super::Activity;
use super::profile::{Profile, Stream, Totals};
use super::yardstick::{Yardstick, is_repeated_allocation};
use crate::grouping::group_by;
use crate::model::units::{Bytes, Nanos, Rate};
use crate::os::{MMAP_THRESHOLD, allocator};

/// A finding has at least this share of the wall time at stake.
const LEAST_SHARE: f64 = 0.01;
/// A transfer is slow below this share of the best rate.
const SLOW: f64 = 0.5;
/// A smaller copy costs no more than a map and an unmap would.
const SMALLEST_WASTEFUL_COPY: Bytes = Bytes(64 * Bytes::KIB);
/// The host waits too often where there are this many waits, and at most so many commands to each.
const MANY_WAITS: u64 = 100;
const FEW_COMMANDS: u64 = 4;

pub struct Finding<'a> {
    pub at_stake: Nanos,
    pub cause: Cause<'a>,
}

pub enum Cause<'a> {
    SlowTransfers {
        stream: &'a Stream,
        rate: Rate,
        strategy: &'a str,
        best: Rate,
    },
    /// `is_past_cliff` says that malloc maps fresh pages for each of them.
    RepeatedBuffers {
        count: u64,
        size: Bytes,
        is_past_cliff: bool,
    },
    CopiesInSharedMemory {
        device: &'a str,
        totals: Totals,
    },
    FrequentWaits {
        waits: u64,
        commands: u64,
    },
    RepeatedBuild {
        kernels: &'a str,
        count: u64,
    },
}

/// The finding with the most time at stake comes first.
pub fn all<'a>(
    profile: &'a Profile,
    yardstick: Option<&'a Yardstick>,
    wall: Nanos,
) -> Vec<Finding<'a>> {
    let of_streams = profile.streams.iter().flat_map(|stream| {
        chain!(
            yardstick.and_then(|yardstick| slow_transfers(stream, yardstick)),
            repeated_buffers(stream, profile, yardstick),
            repeated_build(stream)
        )
    });
    let found = chain!(of_streams, copies_in_shared_memory(profile), frequent_waits(profile));
    let notable = found.filter(|finding| finding.at_stake.as_f64() >= LEAST_SHARE * wall.as_f64());
    let capped = notable.map(|finding| Finding { at_stake: finding.at_stake.min(wall), ..finding });
    capped.sorted_by_key(|finding| Reverse(finding.at_stake)).collect()
}

/// Where memory is shared, the copies themselves are the finding.
fn slow_transfers<'a>(stream: &'a Stream, yardstick: &'a Yardstick) -> Option<Finding<'a>> {
    if !stream.crosses_link() || stream.device.shares_memory {
        return None;
    }
    let (strategy, best) = yardstick.best_rate(stream)?;
    let rate = stream.totals.rate().filter(|rate| rate.0 < SLOW * best.0)?;
    let at_stake =
        Nanos::from_f64(stream.totals.transfer_time().as_f64() * (1.0 - rate.0 / best.0));
    Some(Finding { at_stake, cause: Cause::SlowTransfers { stream, rate, strategy, best } })
}

/// Drivers put most of an allocation off until its first use, so the calls' own time is only the least.
fn repeated_buffers<'a>(
    stream: &Stream,
    profile: &Profile,
    yardstick: Option<&Yardstick>,
) -> Option<Finding<'a>> {
    let size = stream.size().filter(|_| is_repeated_allocation(stream))?;
    // Buffers that are never released are all in use together.
    let releases = Totals::of(profile.with(Activity::Release)).calls;
    let count = stream.totals.calls;
    if 2 * releases < count {
        return None;
    }
    let device = profile.devices().next()?;
    let measured = yardstick.and_then(|yardstick| yardstick.cost_of_buffer(&device.name, stream));
    let at_stake = Nanos(measured.unwrap_or_default().0.saturating_mul(count - 1))
        .max(stream.totals.host_time);
    let is_past_cliff =
        allocator::IS_CONTROLLABLE && device.shares_memory && size >= MMAP_THRESHOLD;
    Some(Finding { at_stake, cause: Cause::RepeatedBuffers { count, size, is_past_cliff } })
}

/// The first build may fill a cache, so only the time beyond the longest could be saved.
fn repeated_build(stream: &Stream) -> Option<Finding<'_>> {
    let Totals { calls, host_time, longest, .. } = stream.totals;
    let is_repeated =
        stream.activity() == Activity::Build && calls > 1 && !stream.description.shape.is_empty();
    let cause = Cause::RepeatedBuild { kernels: &stream.description.subject, count: calls };
    is_repeated.then(|| Finding { at_stake: Nanos(host_time.0.saturating_sub(longest.0)), cause })
}

fn copies_in_shared_memory(profile: &Profile) -> impl Iterator<Item = Finding<'_>> {
    let copies = profile
        .streams
        .iter()
        .filter(|stream| stream.crosses_link() && stream.device.shares_memory)
        .filter(|stream| stream.size().is_none_or(|size| size >= SMALLEST_WASTEFUL_COPY));
    group_by(copies, |stream| &stream.device.name).into_iter().map(|streams| {
        let totals = Totals::of(streams.iter().copied());
        let cause = Cause::CopiesInSharedMemory { device: &streams[0].device.name, totals };
        Finding { at_stake: totals.transfer_time(), cause }
    })
}

fn frequent_waits(profile: &Profile) -> Option<Finding<'_>> {
    let waits = Totals::of(profile.with(Activity::Wait)).calls;
    let commands = profile.commands().calls;
    let cause = Cause::FrequentWaits { waits, commands };
    (waits >= MANY_WAITS && commands <= FEW_COMMANDS * waits)
        .then_some(Finding { at_stake: profile.breakdown.idle_waiting, cause })
}
