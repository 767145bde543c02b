//! The progress bar. It has no thread of its own and is drawn only between visits, so it never
//! competes with a sample.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use indicatif::{
    FormattedDuration, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle,
};
use log::Level;

use crate::model::cell::{Axis, Cell, Series, varying};
use crate::model::size::Size;
use crate::model::units::Nanos;
use crate::model::visit::{Unmeasured, Visit};
use crate::plan::Plan;
use crate::sweep::{Observer, Stage};

const DRAWS_PER_SECOND: u8 = 4;
const STEPS: u64 = 1000;
/// Without a terminal, a line is logged this often, and at each new stage.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    logged: Option<(Stage, Instant)>,
    /// These axes tell the run's cells apart.
    axes: Vec<Axis>,
    /// Each is logged once; the summary counts the cells.
    failures: HashSet<Unmeasured>,
    is_tuning: bool,
    /// Where settings are tuned, each contest has the least time so far here.
    best: HashMap<(Series, Size), Nanos>,
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        let axes = varying(Axis::all(), plan.cells.iter().map(|planned| &*planned.cell.series));
        // Verbose logs would tear the bar.
        let is_shown = log::log_enabled!(Level::Info) && !log::log_enabled!(Level::Debug);
        let target = if is_shown {
            ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND)
        } else {
            ProgressDrawTarget::hidden()
        };
        let style = ProgressStyle::with_template("{bar:24} {percent:>3}%  {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::with_draw_target(Some(STEPS), target).with_style(style);
        Self {
            bar: bar.with_finish(ProgressFinish::AndClear),
            logged: None,
            is_tuning: plan.measure.is_search() || axes.contains(&Axis::Tuning),
            axes,
            failures: HashSet::new(),
            best: HashMap::new(),
        }
    }
}

impl Observer for Progress {
    fn starting(&mut self, stage: Stage, cell: &Cell, time_left: Duration) {
        let mut status = format!("{} left, {stage}", FormattedDuration(time_left));
        let meets_new_settings = matches!(stage, Stage::Searching | Stage::Round { round: 0, .. });
        if meets_new_settings && let Some(best) = self.best.get(&cell.contest()) {
            status += &format!(", best so far {best}");
        }
        if !self.bar.is_hidden() {
            let elapsed = self.bar.elapsed();
            let done = elapsed.div_duration_f64(elapsed.saturating_add(time_left));
            self.bar.set_position(self.bar.position().max((done * STEPS as f64) as u64));
            self.bar.set_message(format!("{status}: {}", describe(cell, &self.axes)));
        } else if self
            .logged
            .as_ref()
            .is_none_or(|(last, at)| *last != stage || at.elapsed() > LOG_INTERVAL)
        {
            log::info!("{status}");
            self.logged = Some((stage, Instant::now()));
        }
    }

    fn finished(&mut self, visit: &Visit) {
        let cell = || describe(&visit.cell, &self.axes);
        match visit.outcome.as_result() {
            Ok(measured) => {
                log::debug!("{}: {} samples", cell(), measured.samples.len());
                if let Some(time) =
                    measured.median().filter(|_| self.is_tuning).map(Nanos::from_f64)
                {
                    let best = self.best.entry(visit.cell.contest()).or_insert(time);
                    *best = time.min(*best);
                }
            }
            Err(why) if why.status.is_failure() && self.failures.insert(why.clone()) => {
                self.bar.suspend(|| log::warn!("{}: {}: {}", cell(), why.status, why.reason));
            }
            Err(why) => log::debug!("{}: {}: {}", cell(), why.status, why.reason),
        }
    }
}

fn describe(cell: &Cell, axes: &[Axis]) -> String {
    format!("{} {}", cell.size, cell.series.label(axes)).trim_end().into()
}
