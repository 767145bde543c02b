//! Answers from several problems or devices together.

use itertools::Itertools;

use super::{Answers, against, gbps};
use crate::analysis::cases::{Case, Roofline, Trend};
use crate::analysis::findings::{Arena, Contest};
use crate::analysis::winners::{Reign, reigns};
use crate::model::cell::{Axis, Series};
use crate::model::device::HOST;
use crate::model::units::significant;
use crate::report::words::size_range;

impl Answers<'_> {
    /// Which choice wins over which values of a param.
    pub(super) fn along(&self, trend: &Trend) -> Option<String> {
        let cases = trend
            .cases
            .iter()
            .map(|&(_, case)| case)
            .filter(|case| case.rivals.len() > 1)
            .collect_vec();
        let runs = cases.chunk_by(|a, b| a.name(a.fastest()) == b.name(b.fastest())).collect_vec();
        let winners =
            runs.iter().map(|run| run[0].fastest().series.coordinates(Axis::CHOICES)).collect_vec();
        // Where the winner changes, each is set against the others; otherwise against the runner-up.
        let is_foil = |series: &Series| {
            runs.len() == 1 || winners.contains(&series.coordinates(Axis::CHOICES))
        };
        let describe = |run: &&[&Case]| {
            let values = [run[0], run[run.len() - 1]]
                .map(|case| case.series().params[trend.param].to_string());
            let margins = run.iter().filter_map(|case| {
                let best = case.fastest();
                let next = case.fastest_where(|series| series != best.series && is_foil(series))?;
                let lead = next.figures.total.median.as_f64()
                    / best.figures.total.median.as_f64().max(1.0);
                Some((
                    lead,
                    format!(
                        "{} is fastest, up to {} {}",
                        case.name(best),
                        against(best, next),
                        case.name(next)
                    ),
                ))
            });
            let (_, widest) = margins.max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(format!("at {} {}, {widest}", trend.param, values.iter().dedup().join(" to ")))
        };
        let first = cases.first()?;
        let series = first.series();
        Some(format!(
            "On {}, for {} at {}: {}.",
            series.device,
            self.report.results.label_without(series, trend.param),
            first.size,
            runs.iter().filter_map(describe).join("; ")
        ))
    }

    pub(super) fn roofline(&self, trend: &Trend) -> Option<String> {
        let roofline = Roofline::new(trend, self.cases)?;
        let kernels = roofline.others.iter().map(|&(case, intensity, flops)| {
            let limit = if intensity < roofline.ridge() { "memory" } else { "arithmetic" };
            format!(
                "; {} has {} a byte, and reaches {:.0}% of what {limit} allows",
                self.report.results.problem_label(case.series()),
                significant(intensity, 2),
                100.0 * flops / roofline.roof(intensity)
            )
        });
        Some(format!(
            "On {}, at {}, the peaks are {} and {} GFLOP/s, so memory is the limit below {} operations a byte{}.",
            roofline.of.series().device,
            roofline.of.size,
            gbps(roofline.bandwidth),
            significant(roofline.flops, 3),
            significant(roofline.ridge(), 2),
            kernels.format("")
        ))
    }

    /// Each device, with its fastest choice, against the host.
    pub(super) fn break_even(&self) -> Vec<String> {
        let against_host = |contest: &Contest| {
            let (_, host) = contest
                .entrants
                .iter()
                .find(|(subject, curve)| subject.name == HOST && curve.points.len() > 1)?;
            let devices = contest.entrants.iter().filter(|(subject, _)| subject.name != HOST);
            let verdicts = devices.map(|(subject, curve)| {
                let is_won = |reign: &&Reign| {
                    reign.winner == 1 && reign.rivals.first().is_some_and(|host| !host.is_tied)
                };
                let reigns = reigns(&[host, curve]);
                let won = reigns.iter().filter(is_won).map(|reign| {
                    let times = host.at(reign.to).zip(curve.at(reign.to));
                    let last = times.map(|(host, own)| {
                        format!(" ({}× at {})", significant(host.time / own.time, 3), reign.to)
                    });
                    format!("at {}{}", size_range(reign.from, reign.to), last.unwrap_or_default())
                });
                let won = Some(won.format(" and ").to_string()).filter(|ranges| !ranges.is_empty());
                format!(
                    "{} beats the host {}",
                    subject.name,
                    won.unwrap_or("at no size measured".into())
                )
            });
            Some(format!("For {}: {}.", contest.subject(0).problem, verdicts.format("; ")))
        };
        self.report
            .findings
            .contests
            .iter()
            .filter(|contest| contest.arena == Arena::Devices)
            .filter_map(against_host)
            .collect()
    }
}
