//! The device card against clpeak.

use std::process::Command;

use anyhow::Result;
use clsweep::analysis::card::Topic;
use clsweep::model::device::Device;
use clsweep::stats;
use itertools::Itertools;

use crate::tools::Tools;
use crate::{Goal, print};

/// Each rate that both measure has its reading on the card, and the start of clpeak's lines for it.
const SHARED: [(Topic, &str, &str); 10] = [
    (Topic::MemoryBandwidth, "", "Global memory bandwidth"),
    (Topic::Arithmetic, "float", "Single-precision"),
    (Topic::Arithmetic, "double", "Double-precision"),
    (Topic::Arithmetic, "half", "Half-precision"),
    (Topic::Arithmetic, "int", "Integer compute (GIOPS)"),
    (Topic::Arithmetic, "int24", "Integer compute Fast 24bit"),
    (Topic::Arithmetic, "short", "Integer short"),
    (Topic::Arithmetic, "char", "Integer char"),
    (Topic::Upload, "default", "enqueueWriteBuffer "),
    (Topic::Download, "default", "enqueueReadBuffer "),
];

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("The device card, on {}", device.label);
    let [platform, index] =
        [device.platform_index, device.device_index].map(|index| index.to_string());
    // This fills the driver's cache.
    tools.run(None, Some(device))?;
    let runs = tools.repeated(|| {
        let run = tools.run(None, Some(device))?;
        let card = run.findings(&run.results()).cards.remove(0);
        let mut clpeak = Command::new("clpeak");
        let peer =
            tools.finish(clpeak.args(["--use-event-timer", "-p", &platform, "-d", &index]))?;
        Ok((run.seconds, card, peer))
    })?;

    let ours = stats::median(runs.iter().map(|(seconds, ..)| *seconds)).unwrap_or(f64::NAN);
    let peers = stats::median(runs.iter().map(|(.., peer)| peer.seconds)).unwrap_or(f64::NAN);
    print(
        &format!("times sooner than clpeak ({ours:.2} s against {peers:.1} s)"),
        peers / ours,
        Goal::AtLeast(8.0),
    );
    for (topic, subject, start) in SHARED {
        let readings = runs.iter().flat_map(|(_, card, _)| &card.readings);
        let alike = readings.filter(|reading| reading.topic == topic && reading.subject == subject);
        let ours = stats::median(alike.map(|reading| reading.value));
        let peers =
            stats::median(runs.iter().filter_map(|(.., peer)| best_rate(&peer.stdout, start)));
        if let Some((ours, peers)) = ours.zip(peers) {
            let what = format!("{topic:?} {subject} over clpeak's ({ours:.1} against {peers:.1})");
            print(&what, ours / peers, Goal::AtLeast(0.98));
        }
    }
    Ok(())
}

/// clpeak gives a rate in the line itself, or one for each vector width in the lines below it.
fn best_rate(clpeak: &str, start: &str) -> Option<f64> {
    let rate = |line: &str| line.split_once(':')?.1.trim().parse().ok();
    let lines =
        clpeak.lines().skip_while(|line| !line.trim_start().starts_with(start)).collect_vec();
    let (first, below) = lines.split_first()?;
    rate(first).or_else(|| below.iter().map_while(|line| rate(line)).reduce(f64::max))
}
