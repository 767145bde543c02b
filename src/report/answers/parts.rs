//! Answers about a job in parts: on several queues, in smaller buffers, or on several devices.

use itertools::Itertools;

use super::{Answers, against};
use crate::analysis::cases::{Case, Entry};
use crate::analysis::causes::Cause;
use crate::analysis::cliffs::CliffShape;
use crate::analysis::findings::Subject;
use crate::grouping::group_by;
use crate::model::cell::{Axis, Enqueue, Series};
use crate::model::sample::busy_time;
use crate::report::words::count;

/// A device that idles for this share of a job is held back by the host, which more queues cannot mend.
const STARVED: f64 = 0.25;

impl Answers<'_> {
    /// Answers for parts on one device, and for shares of several.
    pub(super) fn cuts(&self, case: &Case) -> Option<String> {
        let best = case.fastest();
        let series = case.series();
        let uncut = self.on_each_device(case).iter().filter(|other| {
            other.series().shares.is_empty()
                && (!series.shares.is_empty() || other.series().device == series.device)
        });
        let uncut = uncut
            .filter_map(|other| other.fastest_where(|series| series.is_whole()))
            .min_by_key(|rival| rival.figures.total.median);
        let versus = uncut.filter(|uncut| uncut.series != best.series).map(|uncut| {
            format!(", which is {} the whole job on {}", against(best, uncut), uncut.series.device)
        });
        let cliff_of = |rival: &Entry| {
            let subject = Subject::of(&self.report.results, rival.series);
            let found = self.report.findings.cliffs_of([&subject]).into_iter().flatten();
            let steps = found.filter(|found| {
                found.cliff.shape == CliffShape::Step && found.explanation.cause != Cause::Cache
            });
            steps
                .max_by(|a, b| a.cliff.rise.total_cmp(&b.cliff.rise))
                .map(|found| found.cliff.above)
        };
        let by_cliff = group_by(&case.rivals, |rival| cliff_of(rival));
        let cliffs = by_cliff.iter().map(|alike| {
            let names = alike.iter().map(|rival| format!("({})", case.name(**rival))).join(" or ");
            let names = if alike.len() == case.rivals.len() { "any of them".into() } else { names };
            cliff_of(alike[0]).map_or(format!("no cliff with {names}"), |size| {
                format!("a cliff at {size} with {names}")
            })
        });
        Some(format!(
            "the fastest is {}, in {}{}; there is {}",
            case.name(best),
            best.figures.total.median,
            versus.unwrap_or_default(),
            cliffs.format(", ")
        ))
    }
}

pub fn overlap(case: &Case) -> Option<String> {
    let describe = |alike: Vec<&Entry>| {
        let buffer = alike[0].series.buffer.as_ref()?;
        let best_of = |is_eligible: &dyn Fn(&Series) -> bool| {
            case.fastest_where(|series| {
                series.buffer.as_ref() == Some(buffer) && is_eligible(series)
            })
        };
        let one = best_of(&|series| series.queues == 1)?;
        let many = best_of(&|series| series.queues > 1)?;
        let order = many
            .series
            .enqueue
            .filter(|_| case.choices.contains(&Axis::Enqueue))
            .map(|order| format!(" ({order})"));
        let hidden = many
            .figures
            .hidden_percent()
            .map(|percent| format!(", and hide {percent:.0}% of the commands' time"));
        let other_order =
            best_of(&|series| series.queues > 1 && series.enqueue != many.series.enqueue);
        let other_order = other_order.map(|other| {
            format!(
                ", and {} at best {} one",
                other.series.enqueue.unwrap_or(Enqueue::ByPhase),
                against(other, one)
            )
        });
        let timeline = &many.figures.timeline;
        let idle = timeline
            .iter()
            .map(|span| span.end_ns)
            .max()
            .map(|end| 1.0 - busy_time(timeline).as_f64() / end.as_f64().max(1.0));
        let starved = idle.filter(|&idle| idle > STARVED).map(|idle| {
            format!(
                " (the device waits {:.0}% of the time for the host's next command)",
                100.0 * idle
            )
        });
        Some(format!(
            "with {buffer}, {}{} are {} one{}{}{}",
            count(many.series.queues as usize, "queue"),
            order.unwrap_or_default(),
            against(many, one),
            hidden.unwrap_or_default(),
            starved.unwrap_or_default(),
            other_order.unwrap_or_default()
        ))
    };
    Some(
        group_by(&case.rivals, |rival| &rival.series.buffer)
            .into_iter()
            .filter_map(describe)
            .join("; "),
    )
}
