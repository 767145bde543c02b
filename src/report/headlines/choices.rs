//! Headlines on what to choose. Kernels that agree on a device share one.

use itertools::{Itertools, chain};

use super::Headline;
use crate::analysis::choices::{Choice, Gain};
use crate::analysis::findings::Findings;
use crate::analysis::ranking::{Arena, Ranking};
use crate::analysis::ratio::{TIE_MARGIN, Verdict};
use crate::grouping::group_by;
use crate::model::cell::{Axis, Scope};
use crate::opencl::Strategy;
use crate::report::advice;
use crate::report::narrative::on_device;
use crate::report::words::{code, listed, problems, size_range, times_range};

/// A setting of more params than this is written out only once in a headline.
const MOST_PARAMS_REPEATED: usize = 3;

/// A ranking with the choice that gains most in it, or else its last.
struct Best<'a> {
    ranking: &'a Ranking,
    choice: Choice,
}

impl Best<'_> {
    /// A choice matters by how much it gains, and at how many sizes.
    fn weight(&self) -> f64 {
        let sizes = self.ranking.entrants[self.choice.entrant]
            .1
            .swept_within(self.choice.from, self.choice.to);
        sizes.count() as f64 * most(&self.choice).ln()
    }
}

/// The weightiest comes first.
pub fn headlines(findings: &Findings, strategies: &[Strategy]) -> Vec<Headline> {
    let contested = findings.rankings.iter().filter(|ranking| ranking.entrants.len() > 1);
    let bests = contested.filter_map(|ranking| {
        let choice =
            ranking.choices(strategies).into_iter().max_by(|a, b| most(a).total_cmp(&most(b)))?;
        Some(Best { ranking, choice })
    });
    let groups = group_by(bests, |Best { ranking, choice }| {
        let names = [Some(choice.entrant), choice.gain.map(|gain| gain.over)];
        let names = names.map(|entrant| Some(&ranking.subject(entrant?).name));
        (&ranking.arena, ranking.problem.only([Axis::Sweep, Axis::Scope]), names, choice.to)
    });
    let weight = |group: &Vec<Best>| group.iter().map(Best::weight).sum::<f64>();
    let ordered = groups.iter().sorted_by(|a, b| weight(b).total_cmp(&weight(a)));
    ordered.map(|group| headline(group, strategies)).collect()
}

fn most(choice: &Choice) -> f64 {
    choice.gain.map_or(1.0, |gain| gain.most)
}

/// The phrase reads like `1.2 to 1.8 times`.
pub fn gain_in_words(gains: impl Iterator<Item = Gain>) -> String {
    let factors = gains.flat_map(|gain| [gain.least, gain.most]).collect_vec();
    if factors.iter().all(|&factor| factor > TIE_MARGIN) {
        return times_range(factors.into_iter());
    }
    format!("up to {}", times_range(factors.into_iter().reduce(f64::max).into_iter()))
}

fn headline(group: &[Best], strategies: &[Strategy]) -> Headline {
    // A cliff's chart is usually the first kernel's, so this takes the last one's.
    let Best { ranking, choice } = &group[group.len() - 1];
    let chosen = ranking.subject(choice.entrant);
    let is_device = matches!(ranking.arena, Arena::Devices | Arena::GpuClasses);
    let name = |entrant| {
        let name = &ranking.subject(entrant).name;
        if is_device { name.clone() } else { code(name) }
    };
    let from = group.iter().map(|best| best.choice.from).max().unwrap_or(choice.from);
    let sizes = size_range(from, choice.to);
    let device = on_device(chosen);
    let place = match sizes.as_str() {
        "" if device.is_empty() => "Among the devices".into(),
        "" => format!("On {}", chosen.device()),
        _ if from == choice.to => format!("At {sizes}{device}"),
        _ => format!("From {sizes}{device}"),
    };
    let mut work = problems(group.iter().map(|best| &best.ranking.subject(0).problem));
    if !work.is_empty() {
        work = format!(", for {work} {}", scope_in_words(ranking.problem.scope));
    }

    let own = name(choice.entrant);
    let rival = |entrant| {
        differences(&ranking.subject(entrant).name, &chosen.name).unwrap_or_else(|| name(entrant))
    };
    let (finding, action) = match choice.gain {
        Some(gain) => {
            let gains = group.iter().filter_map(|Best { ranking, choice }| {
                ranking.gain(choice.entrant, choice.gain?.over, from, choice.to)
            });
            let calls = advice::calls_for(ranking, choice.entrant, strategies);
            let subject = if is_long_setting(&chosen.name) { "that setting" } else { &own };
            let advice = if sizes.is_empty() {
                format!("Use {subject}")
            } else {
                format!("At these sizes, use {subject}")
            };
            let action =
                if calls.is_empty() { advice + "." } else { format!("{advice}: {calls}.") };
            (format!("{own} is {} as fast as {}", gain_in_words(gains), rival(gain.over)), action)
        }
        None if ranking.default_entrant(strategies) == Some(choice.entrant) => {
            (format!("nothing is clearly faster than {own}"), format!("Keep {own}."))
        }
        None if choice.close.is_empty() => (format!("only {own} has a figure"), String::new()),
        None => {
            let close = choice.close.iter().map(|close| rival(close.0));
            let names = listed(&chain([own.clone()], close).collect_vec());
            let all_tie =
                |best: &Best| best.choice.close.iter().all(|rival| rival.1 == Verdict::Tie);
            if group.iter().all(all_tie) {
                let percent = 100.0 * (TIE_MARGIN - 1.0);
                (
                    format!("{names} are within {percent:.0}% of each other"),
                    "Use whichever is simplest.".into(),
                )
            } else {
                (
                    format!("noise hides any difference between {names}"),
                    "Measure more rounds to tell.".into(),
                )
            }
        }
    };
    // Without a default, the gain is over the first rival that is beaten, and others may be as fast.
    let has_equals = choice.gain.is_some()
        && !choice.close.is_empty()
        && ranking.default_entrant(strategies).is_none();
    let equals = listed(&choice.close.iter().map(|close| rival(close.0)).collect_vec());
    let equals = if has_equals {
        format!(" It is not clearly faster than {equals}.")
    } else {
        String::new()
    };
    let about =
        chosen.series.as_ref().map_or_else(|| ranking.problem.clone(), |series| series.rivalry());
    Headline {
        about: Some(about),
        choices: chosen.name.clone(),
        ..Headline::new(format!("{place}, {finding}{work}.{equals}"), action)
    }
}

fn is_long_setting(name: &str) -> bool {
    name.matches('=').count() > MOST_PARAMS_REPEATED
}

/// Names a long setting by how it differs from the chosen one, where only params do.
fn differences(name: &str, chosen: &str) -> Option<String> {
    let words = name.split(' ').filter(|word| !chosen.split(' ').contains(word)).collect_vec();
    let has_only_params = words.iter().all(|word| word.contains('='));
    let is_shorter = is_long_setting(name)
        && has_only_params
        && name.split(' ').count() == chosen.split(' ').count();
    is_shorter.then(|| format!("the same with {}", code(words.join(" ").trim_end_matches(','))))
}

fn scope_in_words(scope: Scope) -> &'static str {
    match scope {
        Scope::Process => "from a program's start",
        Scope::Full => "with allocation and transfers",
        Scope::Roundtrip | Scope::Transfer => "with transfers",
        Scope::Kernel => "with the data on the device",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_setting_is_named_by_what_differs() {
        let named = |name| differences(name, "A=1 B=2 C=3 D=4, work_group 64");
        assert_eq!(named("A=8 B=2 C=3 D=9, work_group 64").unwrap(), "the same with `A=8 D=9`");
        assert_eq!(named("A=8 B=2 C=3 D=4, work_group 16"), None);
        assert_eq!(differences("A=8 B=2", "A=1 B=2"), None);
    }
}
