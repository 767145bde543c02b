//! Device cards as one table, with a column for each.

use itertools::{Itertools, chain};

use super::section::{Section, Table};
use super::words::{join_non_empty, slower_or_faster};
use crate::analysis::caches::Level;
use crate::analysis::card::{Card, Reading, Topic};
use crate::model::units::{Nanos, significant};

pub const HEADING: &str = "The device card";

/// Each card comes with its column's title. `with_ratio` adds how fast the second is against the first.
pub fn section(heading: &str, cards: &[(String, &Card)], with_ratio: bool) -> Option<Section> {
    let all = cards.iter().flat_map(|(_, card)| &card.readings);
    let ordered = all
        .unique_by(|reading| (reading.topic, &reading.subject))
        .sorted_by_key(|reading| (reading.topic, reading.subject == Reading::LAST_LEVEL));
    let row = |like: &Reading| {
        let is_alike =
            |other: &&Reading| other.topic == like.topic && other.subject == like.subject;
        let readings =
            cards.iter().map(|(_, card)| card.readings.iter().find(is_alike)).collect_vec();
        let ratio = with_ratio.then(|| match readings[..] {
            [Some(first), Some(second)] => slower_or_faster(first.speed() / second.speed()),
            _ => String::new(),
        });
        let fields = readings.into_iter().map(|reading| reading.map_or("-".into(), in_words));
        chain!([name(like)], fields, ratio).collect()
    };
    let titles = cards.iter().map(|(title, _)| title.clone());
    let header = chain!([String::new()], titles, with_ratio.then(|| "change".into()));
    let table = Table { header: header.collect(), rows: ordered.map(row).collect() };
    (!table.rows.is_empty()).then(|| Section::of_table(heading, table))
}

fn name(reading: &Reading) -> String {
    let topic = match reading.topic {
        Topic::MemoryBandwidth => "Memory bandwidth",
        Topic::ImageBandwidth => "Image bandwidth",
        Topic::LocalBandwidth => "Local memory bandwidth",
        Topic::Arithmetic => "Multiply-add",
        Topic::Atomics => "Atomic add",
        Topic::Latency => "Load latency",
        Topic::Launch => "Launch and wait",
        Topic::Upload => "Host to device",
        Topic::Download => "Device to host",
        Topic::Mapping => "Mapping",
    };
    join_non_empty(&[topic, &reading.subject], ", ")
}

fn in_words(reading: &Reading) -> String {
    let value = significant(reading.value, 3);
    let size = reading.size_bytes.unwrap_or_default();
    match reading.topic {
        Topic::Latency if reading.subject == Reading::LAST_LEVEL => format!("{value} ns in {size}"),
        Topic::Latency => Level { size, latency_ns: reading.value }.to_string(),
        Topic::Launch => Nanos::from_f64(reading.value).to_string(),
        Topic::Mapping => {
            let verdict = match reading.zero_copy {
                Some(true) => ": zero copy",
                Some(false) => ": copies",
                None => "",
            };
            format!("{} for {size}{verdict}", Nanos::from_f64(reading.value))
        }
        Topic::MemoryBandwidth | Topic::ImageBandwidth | Topic::Upload | Topic::Download => {
            format!("{value} {} for {size}", reading.unit)
        }
        _ => format!("{value} {}", reading.unit),
    }
}
