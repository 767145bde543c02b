//! `try`: a contest in which each turn is a whole run of the user's program, under one change.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use super::changes::{Candidate, Change};
use super::profile::Profile;
use super::{Hook, TraceHeader, json_file};
use crate::analysis::noise::{Noise, Scatter};
use crate::analysis::ratio::{Ratio, TIE_MARGIN, Verdict};
use crate::model::units::Nanos;
use crate::model::visit::{Status, Unmeasured};
use crate::os::allocator;
use crate::stats;
use crate::store::TRIAL_FILE;
use crate::worker::interrupt;

pub const FEWEST_LAPS: u32 = 4;
pub const MOST_LAPS: u32 = 16;
/// A change that shows no gain is dropped once it surely gains less than this.
const NOTABLE_GAIN: f64 = 1.1;
/// After this long, no lap beyond the fewest is begun.
const PATIENCE: Duration = Duration::from_secs(90);
/// A changed program hangs if it takes this many times as long, and this much longer still.
const HANG_FACTOR: u32 = 10;
const HANG_ALLOWANCE: Duration = Duration::from_secs(20);

/// All that was measured. It is stored as `tried.json`.
#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub header: TraceHeader,
    pub devices: Vec<String>,
    /// This says why the changes' results could not be checked, if they could not.
    pub unchecked: Option<String>,
    /// The first is the program as it is.
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub change: Change,
    pub unmeasured: Option<Unmeasured>,
    /// Each run is here by the number of its lap.
    pub runs: BTreeMap<u32, Run>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Run {
    pub total_ns: Nanos,
    /// This runs from the program's first command to its last.
    pub commands_ns: Nanos,
}

/// Reads one of a run's times.
pub type Clock = fn(&Run) -> Nanos;
pub const TOTAL: Clock = |run| run.total_ns;
pub const COMMANDS: Clock = |run| run.commands_ns;

impl Row {
    pub fn median(&self, clock: Clock) -> Option<Nanos> {
        let times = self.runs.values().filter(|_| self.unmeasured.is_none());
        stats::median(times.map(|run| clock(run).as_f64())).map(Nanos::from_f64)
    }
}

impl Trial {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(TRIAL_FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(TRIAL_FILE);
        let trial: Self = json_file::read(&path)?;
        anyhow::ensure!(!trial.rows.is_empty(), "{} has no rows", path.display());
        Ok(trial)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        json_file::write(&folder.join(TRIAL_FILE), self)
    }

    /// Returns the time as it is over the time with the change, from the laps that both ran in.
    pub fn gain(&self, row: &Row, clock: Clock) -> Option<Ratio> {
        let scatter = |row: &Row| {
            let time = |run| clock(run).as_f64().max(1.0);
            let laps = row.runs.iter().filter(|_| row.unmeasured.is_none());
            Scatter::of(laps.filter_map(|(lap, run)| {
                Some((time(self.rows[0].runs.get(lap)?) / time(run)).ln())
            }))
        };
        let variances = self.rows[1..].iter().filter_map(|row| Some(scatter(row)?.variance));
        let noise = Noise::learn(variances);
        Ratio::of_rounds(scatter(row)?, noise)
    }

    /// Among several changes that do nothing, one would seem to gain by chance, so this asks for more
    /// than a verdict does.
    pub fn is_gain(&self, row: &Row) -> bool {
        let gain = self.gain(row, TOTAL);
        gain.is_some_and(|gain| {
            gain.verdict() == Verdict::Slower && gain.is_settled() && gain.factor() > TIE_MARGIN
        })
    }

    /// Returns the changes that gain, the best first.
    pub fn winners(&self) -> Vec<&Row> {
        let log = |row: &Row| self.gain(row, TOTAL).map_or(0.0, |gain| gain.log);
        self.rows[1..]
            .iter()
            .filter(|row| self.is_gain(row))
            .sorted_by(|a, b| log(b).total_cmp(&log(a)))
            .collect()
    }

    fn is_open(&self, row: &Row) -> bool {
        let cannot_gain = self.gain(row, TOTAL).is_some_and(|gain| {
            gain.factor() <= TIE_MARGIN && gain.exceeds(NOTABLE_GAIN) == Some(false)
        });
        let has_enough =
            row.runs.len() >= FEWEST_LAPS as usize && (cannot_gain || self.is_gain(row));
        row.unmeasured.is_none() && !has_enough
    }
}

/// Runs the program, with no input and with its output hidden.
pub struct Runner<'a> {
    hook: Hook,
    program: &'a [OsString],
    timeout: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a [OsString]) -> Result<Self> {
        Ok(Self { hook: Hook::unpack()?, program, timeout: Duration::from_secs(u32::MAX.into()) })
    }

    /// Traces the program as it is, which must succeed.
    pub fn trace(&mut self, mode: &str) -> Result<(TraceHeader, Profile)> {
        let traced = self.run(&Change::none(), mode)?;
        let (header, profile) =
            traced.map_err(|why| anyhow!("{}, and so nothing can be tried", why.reason))?;
        self.timeout = HANG_FACTOR * Duration::from_nanos(header.wall_ns.0) + HANG_ALLOWANCE;
        Ok((header, profile))
    }

    /// `mode` is a further setting of the hook.
    fn run(
        &self,
        change: &Change,
        mode: &str,
    ) -> Result<Result<(TraceHeader, Profile), Unmeasured>> {
        let folder = TempDir::with_prefix("clsweep-")?;
        let settings = [&change.settings[..], &[mode.into()]].concat();
        let mut command = self.hook.command(self.program, folder.path(), &settings)?;
        if change.keeps_malloc_memory {
            allocator::keep_memory(&mut command);
        }
        let errors = tempfile::NamedTempFile::new_in(folder.path())?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.reopen()?);
        let mut header = TraceHeader::new(&self.program[0])?;
        let start = Instant::now();
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", self.program[0].display()))?;
        let status = child.wait_timeout(self.timeout)?;
        header.wall_ns = start.elapsed().into();
        interrupt::check()?;
        let Some(status) = status else {
            child.kill().and_then(|()| child.wait())?;
            return Ok(Err(Status::Timeout
                .because(format!("the program had not ended after {}", header.wall_ns))));
        };
        if !status.success() {
            let printed = fs::read(errors.path())?;
            log::warn!(
                "with {}, the program's last words were: {:.300}",
                change.name,
                String::from_utf8_lossy(&printed).lines().last().unwrap_or_default()
            );
            return Ok(Err(Status::Crashed.because(format!("the program ended with {status}"))));
        }
        let profile = Profile::read(folder.path(), &header)?;
        Ok(Ok((header, profile)))
    }

    /// Checks and times the candidates, and then the best of them together.
    pub fn compete(&mut self, trial: &mut Trial, candidates: Vec<Candidate>) -> Result<()> {
        let [first, second] = [self.trace("digests")?.1, self.trace("digests")?.1];
        trial.unchecked = match first.digest {
            _ if !first.warnings.is_empty() => first.warnings.first().cloned(),
            (0, _) => Some("the program reads nothing back".into()),
            digest if digest != second.digest => {
                Some("what the program reads back differs from run to run".into())
            }
            _ => None,
        };
        let expected = trial.unchecked.is_none().then_some(first.digest);
        for (change, obstacle) in candidates {
            let unmeasured = match obstacle {
                Some(reason) => Some(Status::Skipped.because(reason)),
                None => self.check(&change, expected)?,
            };
            trial.rows.push(Row { change, unmeasured, runs: BTreeMap::new() });
        }
        self.take_turns(trial)?;
        if let Some(change) = Change::together(trial.winners().into_iter().map(|row| &row.change)) {
            let unmeasured = self.check(&change, expected)?;
            trial.rows.push(Row { change, unmeasured, runs: BTreeMap::new() });
            self.take_turns(trial)?;
        }
        Ok(())
    }

    /// Hashing takes time, so it has a run of its own. That also warms the driver's caches.
    fn check(&self, change: &Change, expected: Option<(u64, u64)>) -> Result<Option<Unmeasured>> {
        log::info!("Checking {}", change.name);
        Ok(match self.run(change, "digests")? {
            Err(why) => Some(why),
            Ok((_, profile)) if expected.is_some_and(|digest| digest != profile.digest) => {
                Some(Status::Wrong.because("the program reads back other data"))
            }
            Ok((_, profile)) if profile.changed_calls == 0 && !change.keeps_malloc_memory => {
                Some(Status::Skipped.because("it applies to none of the program's calls"))
            }
            Ok(_) => None,
        })
    }

    /// Every other lap runs backwards, which cancels a steady drift.
    fn take_turns(&self, trial: &mut Trial) -> Result<()> {
        let start = Instant::now();
        let first_lap = trial.rows[0].runs.len() as u32;
        for lap in first_lap..first_lap + MOST_LAPS {
            let is_due = |row: &Row| {
                trial.is_open(row) && row.runs.keys().all(|&earlier| earlier >= first_lap)
            };
            let mut order =
                (1..trial.rows.len()).filter(|&index| is_due(&trial.rows[index])).collect_vec();
            let is_late = lap >= first_lap + FEWEST_LAPS && start.elapsed() > PATIENCE;
            if (order.is_empty() && lap > 0) || is_late {
                break;
            }
            order.insert(order.len() / 2, 0);
            if lap % 2 == 1 {
                order.reverse();
            }
            log::info!(
                "Lap {}: {}",
                lap + 1,
                order.iter().map(|&index| &trial.rows[index].change.name).join(", ")
            );
            for index in order {
                let row = &mut trial.rows[index];
                match self.run(&row.change, "")? {
                    Ok((header, profile)) => {
                        row.runs.insert(
                            lap,
                            Run { total_ns: header.wall_ns, commands_ns: profile.command_span() },
                        );
                    }
                    Err(why) if index == 0 => {
                        return Err(anyhow!("{} in a later run, with no change", why.reason));
                    }
                    Err(why) => row.unmeasured = Some(why),
                }
            }
        }
        Ok(())
    }
}
