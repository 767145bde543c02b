//! The `[measure]` table.

use std::time::Duration;

use super::keys;
use super::node::{Fault, Node};
use crate::model::visit::Quota;

/// A cell's median rests on at least this many samples, over all its rounds.
const FEWEST_SAMPLES: usize = 6;
const LONGEST_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub rounds: u32,
    pub precision: f64,
    pub min_time: Duration,
    pub max_time: Duration,
    pub timeout: Duration,
    /// The longest launch that a GPU is given, where smaller sizes predict it.
    pub max_launch: Duration,
    pub overtime: bool,
    pub refine: bool,
    pub energy: bool,
    pub samples: Option<usize>,
    /// A search takes this long in all, and tries this many settings of each space.
    pub budget: Option<Duration>,
    pub evaluations: Option<usize>,
    pub seed: u64,
}

impl Default for Measure {
    fn default() -> Self {
        Self {
            rounds: 3,
            precision: 0.02,
            min_time: Duration::ZERO,
            max_time: Duration::from_millis(100),
            timeout: Duration::from_secs(60),
            max_launch: Duration::from_secs(1),
            overtime: true,
            refine: true,
            energy: false,
            samples: None,
            budget: None,
            evaluations: None,
            seed: 0,
        }
    }
}

impl Measure {
    pub(super) fn read(node: Option<Node>) -> Result<Self, Fault> {
        let mut measure = Self::default();
        let Some(node) = node else { return Ok(measure) };
        let table = node.table(keys::MEASURE)?;
        if let Some(node) = table.get("rounds") {
            measure.rounds = node.integer(1..=1000)? as u32;
        }
        if let Some(node) = table.get("precision") {
            measure.precision =
                parse_percent(&node.text()?).map_err(|message| node.fault(message))?;
        }
        let times = [
            ("min_time", &mut measure.min_time),
            ("max_time", &mut measure.max_time),
            ("timeout", &mut measure.timeout),
            ("max_launch", &mut measure.max_launch),
        ];
        for (key, time) in times {
            *time = table.get(key).map_or(Ok(*time), duration)?;
        }
        let switches = [
            ("overtime", &mut measure.overtime),
            ("refine", &mut measure.refine),
            ("energy", &mut measure.energy),
        ];
        for (key, switch) in switches {
            *switch = table.get(key).map_or(Ok(*switch), Node::boolean)?;
        }
        if let Some(node) = table.get("samples") {
            let samples = node.integer(1..=1_000_000)?;
            measure.samples = Some(samples as usize);
            measure.rounds = measure.rounds.min(samples as u32);
        }
        measure.budget = table.get("budget").map(duration).transpose()?;
        if let Some(node) = table.get("evaluations") {
            measure.evaluations = Some(node.integer(1..=1_000_000)? as usize);
        }
        if let Some(node) = table.get("seed") {
            measure.seed = node.integer(0..=u32::MAX.into())?;
        }
        Ok(measure)
    }

    pub fn is_search(&self) -> bool {
        self.budget.is_some() || self.evaluations.is_some()
    }

    /// A config that fixes the number of samples, or asks for one round, gets no further rounds.
    pub fn has_overtime(&self) -> bool {
        self.overtime && self.samples.is_none() && self.rounds > 1
    }

    /// Returns one round's part of a cell's samples and time.
    pub fn quota(&self, round: u32) -> Quota {
        let rounds = self.rounds as usize;
        let share = |total: usize| total / rounds + usize::from((round as usize) < total % rounds);
        match self.samples {
            Some(samples) => Quota::Exactly(share(samples).max(1)),
            None => Quota::Adaptive {
                at_least: share(FEWEST_SAMPLES).max(1),
                precision: self.precision,
                time: self.max_time / self.rounds,
                least_time: self.min_time / self.rounds,
            },
        }
    }
}

/// Reads `"2%"` as 0.02. A bare number could mean either, so it is refused.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let percent =
        text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    match percent {
        Some(percent) if percent > 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err(format!("`{text}` is not a percentage above zero, such as \"2%\"")),
    }
}

fn duration(node: Node) -> Result<Duration, Fault> {
    parse_duration(&node.text()?).map_err(|message| node.fault(message))
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(&text.to_lowercase()).ok();
    parsed.filter(|time| !time.is_zero() && *time <= LONGEST_DURATION).ok_or_else(|| {
        format!("`{text}` is not a time above zero and up to a week, such as \"100ms\" or \"60s\"")
    })
}
