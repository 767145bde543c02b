//! What to choose at each size, for each problem on each device, as a map.

use itertools::Itertools;
use serde::Serialize;

use super::headlines::gain_in_words;
use super::narrative::figures_in_words;
use super::section::Section;
use super::words::{close_rivals, code, join_non_empty, problems, size_range};
use crate::analysis::choices::Choice;
use crate::analysis::findings::Findings;
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::results::Results;
use crate::grouping::group_by;
use crate::opencl::Strategy;

#[derive(Clone, Serialize)]
pub struct Map {
    pub heading: String,
    pub rows: Vec<MapRow>,
}

#[derive(Clone, Serialize)]
pub struct MapRow {
    problem: String,
    stretches: Vec<Stretch>,
}

#[derive(Clone, Serialize)]
struct Stretch {
    sizes: String,
    /// It covers this many of the row's sizes.
    width: usize,
    /// This is empty where nothing competes.
    name: String,
    gain: String,
    /// A lone series has its last size's figures here, and so has the winner at a lone size.
    figures: String,
    /// This names the rivals that tie, or that noise hides.
    close: String,
}

/// Each device gets a map, and then the devices are set against each other.
pub fn maps(
    findings: &Findings,
    results: Option<&Results>,
    strategies: &[Strategy],
    device_title: impl Fn(&str) -> String,
) -> Vec<Map> {
    let row = |ranking: &&Ranking| MapRow {
        problem: ranking.subject(0).problem.clone(),
        stretches: ranking
            .choices(strategies)
            .iter()
            .map(|choice| stretch(ranking, choice, results))
            .collect(),
    };
    let map = |rankings: Vec<&Ranking>| Map {
        heading: match &rankings[0].arena {
            Arena::Table => "By size".into(),
            Arena::Device(label) => format!("On {}", device_title(label)),
            Arena::Devices => "Between the devices, each with its fastest choice".into(),
            Arena::GpuClasses => "Integrated against discrete".into(),
        },
        rows: rankings.iter().map(row).collect(),
    };
    let rankings = findings.rankings.iter().sorted_by_key(|ranking| ranking.arena.place());
    group_by(rankings, |ranking| &ranking.arena).into_iter().map(map).collect()
}

fn stretch(ranking: &Ranking, choice: &Choice, results: Option<&Results>) -> Stretch {
    let (subject, curve) = &ranking.entrants[choice.entrant];
    let name = |entrant| ranking.subject(entrant).name.clone();
    // A choice whose rivals have no figure keeps its name.
    let has_rivals = ranking.entrants.len() > 1
        || results
            .zip(subject.series.as_ref())
            .is_some_and(|(results, series)| !results.choices(series).is_empty());
    let gain = choice.gain.map(|gain| {
        format!("{} as fast as {}", gain_in_words([gain].into_iter()), name(gain.over))
    });
    let lone = || {
        let series = subject
            .series
            .as_ref()
            .filter(|_| ranking.entrants.len() == 1 || curve.points.len() == 1)?;
        let figures = figures_in_words(series.scope, results?.of(series)?.at(choice.to)?);
        Some(if choice.from == choice.to {
            figures
        } else {
            format!("at {}, {figures}", choice.to)
        })
    };
    let close = choice.close.iter().map(|&(rival, verdict)| (name(rival), verdict));
    Stretch {
        sizes: size_range(choice.from, choice.to),
        width: curve.swept_within(choice.from, choice.to).count(),
        name: if has_rivals { subject.name.clone() } else { String::new() },
        gain: gain.unwrap_or_default(),
        figures: lone().unwrap_or_default(),
        close: close_rivals(close).unwrap_or_default(),
    }
}

impl Map {
    /// Returns a line for each problem. Problems with the same line share it.
    pub fn in_brief(&self) -> Section {
        let describe = |stretch: &Stretch| {
            let place = match stretch.name.as_str() {
                "" => stretch.sizes.clone(),
                name if stretch.sizes.is_empty() => code(name),
                name => format!("{} at {}", code(name), stretch.sizes),
            };
            join_non_empty(&[&place, &stretch.figures], "; ")
        };
        let line = |row: &MapRow| row.stretches.iter().map(describe).join("; ");
        let lines = group_by(&self.rows, |row| line(row)).into_iter().map(|alike| {
            let problems = problems(alike.iter().map(|row| &row.problem));
            [problems, line(alike[0])].iter().filter(|part| !part.is_empty()).join(": ")
        });
        Section::of_items(&self.heading, lines)
    }
}
