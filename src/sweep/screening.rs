//! Screens the variants of a contest before any is timed, against their reference or by their vote.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::history::History;
use super::reason_not_to_try;
use super::vote::vote;
use crate::job::check::Matching;
use crate::job::{Job, Part, Resource, Screening, Variant};
use crate::measure::Agreement;
use crate::model::cell::{Cell, Series};
use crate::model::visit::{Status, Unmeasured};
use crate::plan::{Plan, PlannedCell, VARIANT_AXES};
use crate::worker::Supervisor;

/// At a size that refinement adds, this many other variants are enough for a majority.
const WITNESSES: usize = 2;

/// A variant that passes has the launch that its cells are checked against, if they need one.
pub type Clearance = Result<Option<Variant>, Unmeasured>;

/// One job that stands for all the cells of a variant.
struct Candidate {
    key: Series,
    job: Arc<Job>,
    screening: Screening,
}

pub fn variant_key(cell: &Cell) -> Series {
    cell.series.only(VARIANT_AXES)
}

/// Screens the variant of `cell`, and the others of its contest. The result is by [`variant_key`].
pub fn screen(
    plan: &Plan,
    history: &History,
    supervisor: &mut Supervisor,
    cell: &Cell,
) -> Result<HashMap<Series, Clearance>> {
    let mut clearances = HashMap::new();
    let mut electorates: Vec<Vec<Candidate>> = Vec::new();
    for candidate in candidates(plan, history, cell) {
        let Screening { variant, reference } = &candidate.screening;
        if reference.is_some()
            || !variant.part.resources.iter().any(Resource::is_checked_against_launch)
        {
            let clearance = screen_alone(supervisor, &candidate)?;
            clearances.insert(candidate.key, clearance);
            continue;
        }
        let is_peer = |peers: &&mut Vec<Candidate>| {
            are_comparable(&peers[0].screening.variant.part, &variant.part)
        };
        match electorates.iter_mut().find(is_peer) {
            Some(peers) => peers.push(candidate),
            None => electorates.push(vec![candidate]),
        }
    }
    for peers in electorates {
        let variant = |index: usize| &peers[index].screening.variant;
        let names = (0..peers.len()).map(|index| variant(index).name.as_str()).collect_vec();
        let verdicts = vote(&names, |index, against| {
            supervisor.screen(&peers[index].job, Some(variant(against)))
        })?;
        for (candidate, verdict) in peers.iter().zip(verdicts) {
            clearances
                .insert(candidate.key.clone(), verdict.map(|leader| Some(variant(leader).clone())));
        }
    }
    Ok(clearances)
}

fn screen_alone(supervisor: &mut Supervisor, candidate: &Candidate) -> Result<Clearance> {
    let reference = candidate.screening.reference.as_ref();
    if let Some(reference) = reference
        && let Err(why) = supervisor.launch_reference(&candidate.job)?
    {
        let status = if why.status == Status::Wrong { Status::Unverified } else { why.status };
        return Ok(Err(status.because(format!("in {}: {}", reference.name, why.reason))));
    }
    Ok(match supervisor.screen(&candidate.job, reference)? {
        Ok(Agreement::Agrees) => Ok(reference.cloned()),
        Ok(Agreement::Differs(text)) => Err(Status::Wrong.because(text)),
        Err(why) => Err(why),
    })
}

/// The variants are sorted, so that the config's order cannot matter.
fn candidates(plan: &Plan, history: &History, cell: &Cell) -> Vec<Candidate> {
    let is_swept = plan.swept(cell).is_some();
    let has_reference = |planned: &PlannedCell| {
        planned.job.as_ref().is_ok_and(|job| {
            job.screening.as_ref().is_some_and(|screening| screening.reference.is_some())
        })
    };
    let wanted = plan.measurable(cell);
    let needs_voters = !wanted.as_ref().is_some_and(has_reference);
    let is_needed = |rival: &Cell| match history.closed_by(rival) {
        // A resumed vote must have the voters that it had before.
        Some(why) => needs_voters && matches!(why.status, Status::Wrong | Status::Unverified),
        None if is_swept => needs_voters || history.is_new(rival),
        None => needs_voters && history.below(rival).all(|visit| !visit.outcome.has_failed()),
    };
    let rivals = plan
        .rivals(&cell.series)
        .iter()
        .map(|series| Cell { series: series.clone(), size: cell.size });
    let can_be_tried = |planned: &PlannedCell| reason_not_to_try(plan, history, planned).is_none();
    let others =
        rivals.filter(is_needed).filter_map(|rival| plan.measurable(&rival)).filter(can_be_tried);
    let limit = if is_swept { usize::MAX } else { 1 + WITNESSES };
    let variants = wanted
        .into_iter()
        .chain(others)
        .unique_by(|planned| variant_key(&planned.cell))
        .take(limit);

    let candidate = |planned: PlannedCell| {
        let job = planned.job.ok()?;
        Some(Candidate { key: variant_key(&planned.cell), screening: job.screening.clone()?, job })
    };
    let order = |candidate: &Candidate| {
        (candidate.key.tuning.clone(), candidate.key.work_group.local_size())
    };
    variants.filter_map(candidate).sorted_by_cached_key(order).collect()
}

/// Variants can vote on each other only if they take the same inputs, and their outputs line up.
fn are_comparable(a: &Part, b: &Part) -> bool {
    let lines_up = |(a, b): (&Resource, &Resource)| {
        let is_summed = a.check.as_ref().is_some_and(|check| check.matching == Matching::Sum);
        !a.is_checked_against_launch() || is_summed || a.window == b.window
    };
    a.has_same_inputs(b) && a.resources.iter().zip(&b.resources).all(lines_up)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{failed, plan};
    use crate::model::units::Bytes;

    const STENCILS: &str = "[kernel.stencil]\nsource = 'stencil.cl'\nargs = ['input float', 'inout float', 'uint = 1']\n\
        [[sweep]]\nkernels = 'stencil'\nsizes = [1024, 4096]\nbuffers = ['default', 'pinned']\nwork_groups = [8, 2, 1, 4]";

    fn voters(plan: &Plan, history: &History, cell: &Cell) -> String {
        candidates(plan, history, cell).iter().map(|candidate| candidate.key.work_group).join(" ")
    }

    #[test]
    fn each_variant_votes_once_in_an_order_that_is_not_the_configs() {
        let plan = plan(STENCILS);
        assert_eq!(voters(&plan, &History::default(), &plan.cells[0].cell), "1 2 4 8");
    }

    #[test]
    fn a_resumed_vote_keeps_its_dissenters_and_not_those_that_crashed() {
        let plan = plan(STENCILS);
        let mut history = History::default();
        for planned in plan.cells.iter().filter(|planned| planned.cell.size == Bytes(1024)) {
            match planned.cell.series.work_group.to_string().as_str() {
                "1" => history.push(failed(&planned.cell, Status::Wrong)),
                "2" => history.push(failed(&planned.cell, Status::Crashed)),
                _ => {}
            }
        }
        assert_eq!(voters(&plan, &history, &plan.cells[0].cell), "1 4 8");
    }

    #[test]
    fn an_added_size_has_two_witnesses_that_have_never_failed() {
        let plan = plan(STENCILS);
        let mut history = History::default();
        for planned in
            plan.cells.iter().filter(|planned| planned.cell.series.work_group.to_string() == "2")
        {
            history.push(failed(&planned.cell, Status::Wrong));
        }
        assert_eq!(voters(&plan, &history, &plan.cells[0].cell.series.at(Bytes(2048))), "1 4 8");
    }
}
