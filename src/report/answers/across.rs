//! Answers from several problems or devices together.

use itertools::Itertools;

use super::{Answer, Answers, against, gbps};
use crate::analysis::cases::{Case, ParamSweep, Roofline};
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::ratio::Verdict;
use crate::analysis::winners::{WinningRange, winning_ranges};
use crate::model::cell::{Axis, Series};
use crate::model::device::Class;
use crate::model::units::significant;
use crate::report::words::size_range;

impl Answers<'_> {
    /// Says which choice wins over which values of a param.
    pub(super) fn along(&self, sweep: &ParamSweep) -> Option<String> {
        let cases = sweep
            .cases
            .iter()
            .map(|&(_, case)| case)
            .filter(|case| case.rivals.len() > 1)
            .collect_vec();
        let winner = |case: &Case| case.fastest().series.only(Axis::choices());
        let runs = cases.chunk_by(|a, b| winner(a) == winner(b)).collect_vec();
        let winners = runs.iter().map(|run| winner(run[0])).collect_vec();
        // Where the winner changes, each is set against the others; otherwise against the runner-up.
        let is_foil =
            |series: &Series| runs.len() == 1 || winners.contains(&series.only(Axis::choices()));
        let describe = |run: &&[&Case]| {
            let values = [run[0], run[run.len() - 1]]
                .map(|case| case.series().params[sweep.param].to_string());
            let margins = run.iter().filter_map(|case| {
                let best = case.fastest();
                let next = case.fastest_where(|series| series != best.series && is_foil(series))?;
                Some((
                    next.over(best).log,
                    format!(
                        "{} is fastest, up to {} {}",
                        case.name(best),
                        against(best, next),
                        case.name(next)
                    ),
                ))
            });
            let (_, widest) = margins.max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(format!("at {} {}, {widest}", sweep.param, values.iter().dedup().join(" to ")))
        };
        let first = cases.first()?;
        let series = first.series();
        Some(format!(
            "On {}, for {} at {}: {}.",
            series.device,
            self.report.results.label_without(series, sweep.param),
            first.size,
            runs.iter().filter_map(describe).join("; ")
        ))
    }

    pub(super) fn roofline(&self, sweep: &ParamSweep) -> Option<String> {
        let roofline = Roofline::new(sweep, self.cases)?;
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

    /// Sets each device, with its fastest choice, against the host.
    pub(super) fn break_even(&self) -> Vec<Answer> {
        let against_host = |ranking: &Ranking| {
            let (_, host) = ranking.entrants.iter().find(|(subject, curve)| {
                subject.class == Some(Class::Host) && curve.points.len() > 1
            })?;
            let devices =
                ranking.entrants.iter().filter(|(subject, _)| subject.class != Some(Class::Host));
            let verdicts = devices.map(|(subject, curve)| {
                let is_won = |range: &&WinningRange| {
                    range.winner == 1 && range.with_verdict(Verdict::Slower).next().is_some()
                };
                let ranges = winning_ranges(&[host, curve]);
                let won = ranges.iter().filter(is_won).map(|range| {
                    let times = host.at(range.to).zip(curve.at(range.to));
                    let last = times.map(|(host, device)| {
                        format!(" ({}× at {})", significant(host.time / device.time, 3), range.to)
                    });
                    format!("at {}{}", size_range(range.from, range.to), last.unwrap_or_default())
                });
                let won = Some(won.format(" and ").to_string()).filter(|ranges| !ranges.is_empty());
                format!(
                    "{} beats the host {}",
                    subject.name,
                    won.unwrap_or("at no size measured".into())
                )
            });
            let text = format!("For {}: {}.", ranking.subject(0).problem, verdicts.format("; "));
            Some(Answer::of_study(text, ranking.problem.clone()))
        };
        self.report
            .findings
            .rankings
            .iter()
            .filter(|ranking| ranking.arena == Arena::Devices)
            .filter_map(against_host)
            .collect()
    }
}
