//! `clsweep best`.

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;

use super::args::BestOptions;
use super::output;
use crate::analysis::cases::Case;
use crate::analysis::findings::Findings;
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::results::Results;
use crate::config::size_among;
use crate::report::kernels::Settings;
use crate::report::words::at_size;
use crate::store::Header;

pub fn print(options: &BestOptions) -> Result<()> {
    let (header, results) = super::open(&options.folder)?;
    let findings = Findings::of_run(&results, &header.devices, &header.strategies);
    let mut cases = Vec::new();
    let mut mistake = None;
    for ranking in findings.rankings.iter().filter(|ranking| is_wanted(ranking, options, &header)) {
        match case_of(ranking, options, &results) {
            Ok(case) => cases.extend(case),
            Err(why) => mistake = Some(why),
        }
    }
    let folder = options.folder.display();
    ensure!(
        !cases.is_empty(),
        mistake.map_or_else(
            || anyhow!("{folder} has no such cell with a figure"),
            |why| anyhow!("--size: {why}")
        )
    );
    let winners =
        cases.iter().map(|case| Settings::new(&results, case.fastest(), case.size)).collect_vec();
    if options.json {
        return output::print(&serde_json::to_string_pretty(&winners)?);
    }
    let describe = |(case, winner): (&Case, &Settings)| {
        let mut lines = vec![winner.options.clone(), winner.work_group_in_words()];
        lines.extend(case.fastest().series.solver.iter().map(|name| format!("kernel {name}")));
        if cases.len() > 1 {
            lines.insert(
                0,
                format!("# {}{} on {}", winner.problem, at_size(case.size), winner.device),
            );
        }
        lines.join("\n")
    };
    output::print(&cases.iter().zip(&winners).map(describe).join("\n\n"))
}

fn is_wanted(ranking: &Ranking, options: &BestOptions, header: &Header) -> bool {
    let Arena::Device(label) = &ranking.arena else { return false };
    let is = |wanted: &Option<String>, name: &str| {
        wanted.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(name))
    };
    let is_on_device = options
        .device
        .as_ref()
        .is_none_or(|selector| header.device(label).is_some_and(|device| selector.matches(device)));
    is_on_device
        && is(&options.sweep, &ranking.problem.sweep)
        && is(&options.kernel, &ranking.problem.kernel)
}

fn case_of<'a>(
    ranking: &Ranking,
    options: &BestOptions,
    results: &'a Results,
) -> Result<Option<Case<'a>>, String> {
    let Some(text) = &options.size else { return Ok(Case::at_largest(results, ranking)) };
    let sizes = ranking.contests().map(|contest| contest.size).collect_vec();
    Ok(Case::at(results, ranking, size_among(text, &sizes)?))
}
