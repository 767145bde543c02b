//! Columns such as `min`, `mean` and `stddev` describe one series, and are no rivals of each other.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use itertools::{Itertools, chain};
use rayon::prelude::*;

use super::headers::words;
use super::labels::Label;
use crate::analysis::curve::{Curve, Point};
use crate::analysis::figures::Estimate;
use crate::analysis::visits::Visits;
use crate::grouping::group_by;
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::stats;

/// These words say no more than the column's unit does.
const PLAIN_WORDS: [&str; 4] = ["time", "duration", "elapsed", "of"];
/// With a number after them, these words name one repeat of a measurement.
const REPEAT_WORDS: [&str; 6] = ["run", "trial", "rep", "repeat", "iteration", "sample"];
/// Rounding may put a bound this far on the wrong side.
const ROUNDING: f64 = 1.01;
/// A series' mean and median are within this factor of each other at most sizes.
const MOST_SKEW: f64 = 1.5;

/// A series takes its times from the first of these that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Statistic {
    Median,
    Mean,
    Value,
    Repeat,
    LowerBound,
    UpperBound,
    Spread,
}

impl Statistic {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.to_lowercase().as_str() {
            "median" | "med" | "p50" => Self::Median,
            "mean" | "avg" | "average" => Self::Mean,
            "min" | "minimum" | "best" | "p5" | "p10" | "p25" | "q1" => Self::LowerBound,
            "max" | "maximum" | "worst" | "p75" | "p90" | "p95" | "p99" | "q3" => Self::UpperBound,
            "stddev" | "stdev" | "std" | "sd" | "dev" | "standard" | "deviation" | "sigma"
            | "σ" | "±" | "spread" | "stderr" | "sem" | "err" | "error" | "ci" | "ci95" | "mad"
            | "iqr" => Self::Spread,
            _ => return None,
        })
    }
}

/// What a column of times holds.
#[derive(Clone, Debug)]
pub struct Meaning {
    pub name: String,
    /// This is what was timed. It is empty where the name does not say.
    subject: String,
    statistic: Statistic,
}

impl Meaning {
    /// A statistic that names no subject belongs to the only one, or, where each subject has such a
    /// column, to the one before it.
    pub fn of_columns(names: &[String]) -> Result<Vec<Self>> {
        let mut meanings = names.iter().map(|name| Self::of(name)).collect_vec();
        let measured = meanings.iter().filter(|meaning| !meaning.is_bare_statistic());
        let subjects = measured.map(|meaning| meaning.subject.clone()).unique().collect_vec();
        let counts = names.iter().counts();
        let mut latest = None;
        for meaning in &mut meanings {
            if !meaning.is_bare_statistic() {
                latest = Some(meaning.subject.clone());
                continue;
            }
            let name = &meaning.name;
            match (&subjects[..], &latest) {
                ([], _) => {}
                ([only], _) => meaning.subject = only.clone(),
                (_, Some(subject)) if counts[name] > 1 => {
                    meaning.name = format!("{subject} {name}");
                    meaning.subject = subject.clone();
                }
                _ => bail!(
                    "it is unclear which series column `{name}` describes; put that series' name before it, or a name of its own if it is one"
                ),
            }
        }
        if let Some(twice) = meanings.iter().map(|meaning| &meaning.name).duplicates().next() {
            bail!("two columns are named `{twice}`");
        }
        Ok(meanings)
    }

    fn of(name: &str) -> Self {
        let mut words = words(name).collect_vec();
        let mut statistic = words.iter().filter_map(|word| Statistic::named(word)).max();
        words.retain(|word| {
            Statistic::named(word).is_none() && !PLAIN_WORDS.contains(&word.to_lowercase().as_str())
        });
        let mut subject = words.join(" ");
        let unnumbered = subject.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end();
        let (before, last) = unnumbered.rsplit_once(' ').unwrap_or(("", unnumbered));
        if unnumbered != subject && REPEAT_WORDS.contains(&last.to_lowercase().as_str()) {
            statistic = statistic.or(Some(Statistic::Repeat));
            subject = before.into();
        }
        Self { name: name.into(), subject, statistic: statistic.unwrap_or(Statistic::Value) }
    }

    fn is_bare_statistic(&self) -> bool {
        self.subject.is_empty() && !matches!(self.statistic, Statistic::Value | Statistic::Repeat)
    }
}

/// The times of one column, in the rows of one label.
pub struct Readings {
    pub label: Label,
    pub meaning: Meaning,
    pub times: BTreeMap<Size, Vec<f64>>,
}

impl Readings {
    pub fn statistic(&self) -> Statistic {
        self.label.statistic.as_deref().and_then(Statistic::named).unwrap_or(self.meaning.statistic)
    }

    fn word(&self) -> &str {
        self.label.statistic.as_deref().unwrap_or(&self.meaning.name)
    }

    /// A size given more than once counts with its median.
    fn at(&self, size: Size) -> Option<f64> {
        stats::median(self.times.get(&size)?.iter().copied())
    }

    /// A kernel can be called `min` or `mean filter` too, so the figures must fit the name.
    fn describes(&self, centre: &Self) -> bool {
        let mut ratios =
            self.times.keys().filter_map(|&size| Some(self.at(size)? / centre.at(size)?));
        match self.statistic() {
            Statistic::Spread | Statistic::Repeat => true,
            same if same == centre.statistic() => false,
            Statistic::LowerBound => ratios.all(|ratio| ratio <= ROUNDING),
            Statistic::UpperBound => ratios.all(|ratio| ratio * ROUNDING >= 1.0),
            Statistic::Median | Statistic::Mean | Statistic::Value => stats::median(ratios)
                .is_some_and(|ratio| (1.0 / MOST_SKEW..MOST_SKEW).contains(&ratio)),
        }
    }
}

/// One series, with the readings that only describe it.
struct Family {
    centre: Readings,
    statistics: Vec<Readings>,
}

impl Family {
    fn adopt(&mut self, readings: Readings) {
        if self.centre.statistic() != Statistic::Repeat || readings.statistic() != Statistic::Repeat
        {
            return self.statistics.push(readings);
        }
        for (size, times) in readings.times {
            self.centre.times.entry(size).or_default().extend(times);
        }
    }

    fn column_name(&self) -> &str {
        let meaning = &self.centre.meaning;
        let is_of_several = !self.statistics.is_empty() || meaning.statistic == Statistic::Repeat;
        match meaning.subject.as_str() {
            "" if meaning.statistic == Statistic::Repeat => "time",
            subject if is_of_several && !subject.is_empty() => subject,
            _ => self.centre.word(),
        }
    }

    fn spread(&self) -> Option<&Readings> {
        self.statistics.iter().find(|readings| readings.statistic() == Statistic::Spread)
    }

    fn explain(&self) -> Option<String> {
        let centre = self.centre.word();
        let spread = self.spread().map(Readings::word);
        let others =
            self.statistics.iter().map(Readings::word).filter(|&word| Some(word) != spread);
        let others = others.map(|word| format!("`{word}`")).join(", ");
        (!others.is_empty()).then(|| format!("the times are those of `{centre}`; taken as statistics of the same series, and left out: {others}"))
    }

    fn curve(&self) -> Curve {
        let point = |&size: &Size| {
            let time = self.centre.at(size)?;
            // A spread can exceed its time, and a chart's axis is logarithmic.
            let band = |spread: f64| {
                (
                    Nanos::from_f64((time - spread).max(time / 10.0).max(1.0)),
                    Nanos::from_f64(time + spread),
                )
            };
            let interval = self.spread().and_then(|spread| spread.at(size)).map(band);
            Some(Point::new(
                size,
                Estimate { median: Nanos::from_f64(time), interval },
                Visits::default(),
            ))
        };
        Curve::new(self.centre.times.keys().filter_map(point).collect())
    }
}

/// Returns each series with its name, and adds a warning for the statistics that are left out.
pub fn into_series(readings: Vec<Readings>, warnings: &mut Vec<String>) -> Vec<(String, Curve)> {
    let mut families = Vec::new();
    for mut alike in group_by(readings, |readings| {
        (readings.label.series.clone(), readings.meaning.subject.clone())
    }) {
        alike.sort_by_key(Readings::statistic);
        let first = families.len();
        for readings in alike {
            match families[first..]
                .iter_mut()
                .find(|family: &&mut Family| readings.describes(&family.centre))
            {
                Some(family) => family.adopt(readings),
                None => families.push(Family { centre: readings, statistics: Vec::new() }),
            }
        }
    }
    warnings.extend(families.iter().filter_map(Family::explain).unique());
    let has_one_column = families.iter().map(Family::column_name).all_equal();
    let named = |family: &Family| {
        let label = family.centre.label.series.as_str();
        let column = (label.is_empty() || !has_one_column).then(|| family.column_name());
        (chain([label], column).filter(|part| !part.is_empty()).join(", "), family.curve())
    };
    families.par_iter().map(named).collect()
}
