//! Traces side by side. Each is one run, so their differences get no verdict.

use std::path::Path;

use anyhow::Result;
use itertools::{Itertools, chain};
use serde_json::json;
use strum::VariantArray;

use super::{Account, millis, trace};
use crate::model::units::{Nanos, significant};
use crate::report::charts::programs::{self as charts, TimeBar};
use crate::report::headlines::Headline;
use crate::report::section::{Section, Table};
use crate::report::words::code;
use crate::report::{json, write_file};
use crate::trace::TraceHeader;
use crate::trace::coverage::Share;
use crate::trace::profile::Profile;

const MOST_CHANGES: usize = 8;

pub struct NamedTrace {
    pub name: String,
    pub header: TraceHeader,
    pub profile: Profile,
}

/// One time in the baseline and in another trace.
struct Difference<'a> {
    trace: &'a str,
    kind: &'static str,
    name: String,
    times: [Option<Nanos>; 2],
}

impl NamedTrace {
    /// Each time has its kind and its name.
    fn times(&self) -> Vec<((&'static str, String), Nanos)> {
        let shares = Share::VARIANTS
            .iter()
            .map(|&share| (("share", share.to_string()), self.profile.breakdown.time(share)));
        let kernels = trace::kernels(&self.profile).into_iter();
        let kernels = kernels.filter_map(|(streams, totals)| {
            Some((("kernel", streams[0].description.subject.clone()), totals.device_time()?))
        });
        chain!([(("wall", "the whole program".into()), self.header.wall_ns)], shares, kernels)
            .collect()
    }
}

impl Difference<'_> {
    fn size(&self) -> u64 {
        let [before, after] = self.times.map(|time| time.unwrap_or_default().0);
        before.abs_diff(after)
    }

    fn factor(&self) -> String {
        match self.times {
            [Some(before), Some(after)] if before.0 > 0 => {
                significant(after.as_f64() / before.as_f64(), 3)
            }
            _ => String::new(),
        }
    }

    fn in_words(&self) -> [String; 2] {
        self.times.map(|time| time.map_or("nothing".into(), |time| time.to_string()))
    }
}

fn differences<'a>(baseline: &NamedTrace, other: &'a NamedTrace) -> Vec<Difference<'a>> {
    let both = [baseline.times(), other.times()];
    let keys = both.iter().flatten().map(|(key, _)| key).unique();
    let difference = |key: &(&'static str, String)| Difference {
        trace: &other.name,
        kind: key.0,
        name: key.1.clone(),
        times: both
            .each_ref()
            .map(|times| times.iter().find(|(known, _)| known == key).map(|&(_, time)| time)),
    };
    keys.map(difference).collect()
}

/// The first trace is the baseline. This writes the table, and returns the rest.
pub fn account<'a>(folder: &Path, traces: &'a [NamedTrace]) -> Result<Account<'a>> {
    let baseline = &traces[0];
    let by_trace = traces[1..].iter().map(|other| differences(baseline, other)).collect_vec();
    let headline = |differences: &Vec<Difference>| {
        let [before, after] = differences[0].in_words();
        let largest =
            differences.iter().filter(|one| one.kind == "share").max_by_key(|one| one.size());
        let largest = largest.map(|one| {
            format!(" The largest change is in {}: from {}.", one.name, one.in_words().join(" to "))
        });
        Headline::new(
            format!(
                "{} took {after}, and the baseline {} {before}.{}",
                code(differences[0].trace),
                code(&baseline.name),
                largest.unwrap_or_default()
            ),
            "Each trace is one run, so a small difference may be noise.".into(),
        )
    };
    let all = by_trace.iter().flatten();
    let row = |one: &Difference| {
        [
            one.trace.into(),
            one.kind.into(),
            one.name.clone(),
            millis(one.times[0]),
            millis(one.times[1]),
            one.factor(),
        ]
    };
    let cells = Table::new(
        ["run", "kind", "name", "baseline_ms", "total_ms", "factor"],
        all.clone().map(row),
    );
    write_file(folder, "comparison.csv", cells.to_csv()?)?;
    let in_brief = all
        .filter(|one| one.kind != "wall")
        .k_largest_by_key(MOST_CHANGES, |one| one.size())
        .map(|one| {
            let [before, after] = one.in_words();
            [one.trace.into(), one.name.clone(), before, after, one.factor()]
        });
    let bars = traces.iter().map(|one| TimeBar {
        label: one.name.clone(),
        time: one.header.wall_ns,
        note: one.header.wall_ns.to_string(),
    });
    Ok(Account {
        header: &baseline.header,
        devices: traces
            .iter()
            .flat_map(|one| one.profile.devices())
            .map(|device| device.name.clone())
            .unique()
            .collect(),
        heading: "What has changed?",
        headlines: by_trace.iter().map(headline).collect(),
        sections: vec![Section::of_table(
            "The largest changes",
            Table::new(["trace", "time in", "baseline", "now", "factor"], in_brief),
        )],
        details: Vec::new(),
        warnings: Vec::new(),
        facts: json!({ "differences": json::of_table(&cells) }),
        cells,
        charts: charts::of_times("wall", "Wall time of each trace".into(), "One run each", bars),
    })
}
