//! Screens the variants of a contest before any is timed, against their reference or by their vote.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::{Either, Itertools, chain};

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

/// Whether the cell's outputs are checked against those of its rivals.
pub fn needs_voters(planned: &PlannedCell) -> bool {
    let screening = planned.job.as_ref().ok().and_then(|job| job.screening.as_ref());
    screening.is_some_and(|screening| {
        planned.cell.series.solver.is_some() || !screening.is_vouched_for()
    })
}

/// Screens the variant of `planned`, with the others of its `contest` or all that vote with it. The
/// result is by [`variant_key`].
pub fn screen(
    plan: &Plan,
    history: &History,
    supervisor: &mut Supervisor,
    planned: &PlannedCell,
    contest: &[PlannedCell],
) -> Result<HashMap<Series, Clearance>> {
    let mut clearances = HashMap::new();
    let mut electorates: Vec<Vec<&Candidate>> = Vec::new();
    let candidates = candidates(plan, history, planned, contest);
    for candidate in &candidates {
        if candidate.screening.is_vouched_for() {
            clearances.insert(candidate.key.clone(), screen_alone(supervisor, candidate)?);
            continue;
        }
        let is_peer = |peers: &&mut Vec<&Candidate>| {
            let [a, b] = [peers[0], candidate].map(|peer| &*peer.screening.variant.part);
            peers[0].key.solver == candidate.key.solver
                && a.has_same_inputs(b)
                && outputs_line_up(a, b)
        };
        match electorates.iter_mut().find(is_peer) {
            Some(peers) => peers.push(candidate),
            None => electorates.push(vec![candidate]),
        }
    }
    for peers in electorates {
        let keys = peers.iter().map(|peer| peer.key.clone());
        clearances.extend(keys.zip(hold_vote(supervisor, &peers)?));
    }
    let cleared = candidates.iter().filter(|candidate| clearances[&candidate.key].is_ok());
    let delegates = cleared.unique_by(|candidate| &candidate.key.solver).collect_vec();
    for (delegate, verdict) in delegates.iter().zip(cross_check(supervisor, &delegates)?) {
        let Err(why) = verdict else { continue };
        let of_kernel = clearances.iter_mut().filter(|(key, _)| key.solver == delegate.key.solver);
        for (_, clearance) in of_kernel.filter(|(_, clearance)| clearance.is_ok()) {
            *clearance = Err(why.clone());
        }
    }
    Ok(clearances)
}

fn hold_vote(supervisor: &mut Supervisor, peers: &[&Candidate]) -> Result<Vec<Clearance>> {
    let variant = |index: usize| &peers[index].screening.variant;
    let names = (0..peers.len()).map(|index| variant(index).name.as_str()).collect_vec();
    let verdicts = vote(&names, |index, against| {
        supervisor.screen(&peers[index].job, Some(variant(against)))
    })?;
    Ok(verdicts.into_iter().map(|verdict| Ok(Some(variant(verdict?).clone()))).collect())
}

/// Checks rival kernels against each other, with one variant for each, so that none outvotes another
/// by having more. A kernel that is vouched for is taken to be right.
fn cross_check(supervisor: &mut Supervisor, delegates: &[&Candidate]) -> Result<Vec<Clearance>> {
    if delegates.len() < 2 {
        return Ok(Vec::new());
    }
    let parts = delegates.iter().map(|delegate| &*delegate.screening.variant.part);
    if !parts.tuple_windows().all(|(a, b)| outputs_line_up(a, b)) {
        let why = "rival kernels must have the same checked outputs, in the same order and of the same types and lengths";
        return Ok(vec![Err(Status::Unverified.because(why)); delegates.len()]);
    }
    let Some(yardstick) = delegates.iter().find(|delegate| delegate.screening.is_vouched_for())
    else {
        return hold_vote(supervisor, delegates);
    };
    let check = |delegate: &&Candidate| {
        if delegate.key == yardstick.key {
            return Ok(Ok(None));
        }
        screen_against(supervisor, delegate, Some(&yardstick.screening.variant))
    };
    delegates.iter().map(check).collect()
}

fn screen_alone(supervisor: &mut Supervisor, candidate: &Candidate) -> Result<Clearance> {
    let reference = candidate.screening.reference.as_ref();
    if let Some(reference) = reference
        && let Err(why) = supervisor.launch_reference(&candidate.job)?
    {
        let status = if why.status == Status::Wrong { Status::Unverified } else { why.status };
        return Ok(Err(status.because(format!("in {}: {}", reference.name, why.reason))));
    }
    screen_against(supervisor, candidate, reference)
}

fn screen_against(
    supervisor: &mut Supervisor,
    candidate: &Candidate,
    other: Option<&Variant>,
) -> Result<Clearance> {
    Ok(match supervisor.screen(&candidate.job, other)? {
        Ok(Agreement::Agrees) => Ok(other.cloned()),
        Ok(Agreement::Differs(text)) => Err(Status::Wrong.because(text)),
        Err(why) => Err(why),
    })
}

/// Variants are screened in this order, so that the config's cannot matter.
pub fn order(series: &Series) -> impl Ord + use<> {
    let Series { solver, tuning, options, work_group, .. } = series.clone();
    (solver, tuning, options, work_group.local_size())
}

fn candidates(
    plan: &Plan,
    history: &History,
    wanted: &PlannedCell,
    contest: &[PlannedCell],
) -> Vec<Candidate> {
    let cell = &wanted.cell;
    let is_new_rival =
        |other: &&PlannedCell| other.cell.size == cell.size && history.is_new(&other.cell);
    let (others, limit) = if needs_voters(wanted) {
        let limit = if plan.swept(cell).is_some() { usize::MAX } else { 1 + WITNESSES };
        (Either::Left(voters(plan, history, cell)), limit)
    } else {
        (Either::Right(contest.iter().filter(is_new_rival).cloned()), usize::MAX)
    };
    let can_be_tried = |other: &PlannedCell| reason_not_to_try(plan, history, other).is_none();
    let variants = chain([wanted.clone()], others.filter(can_be_tried))
        .unique_by(|planned| variant_key(&planned.cell))
        .take(limit);

    let candidate = |planned: PlannedCell| {
        let job = planned.job.ok()?;
        Some(Candidate { key: variant_key(&planned.cell), screening: job.screening.clone()?, job })
    };
    variants.filter_map(candidate).sorted_by_cached_key(|candidate| order(&candidate.key)).collect()
}

fn voters(plan: &Plan, history: &History, cell: &Cell) -> impl Iterator<Item = PlannedCell> {
    let is_swept = plan.swept(cell).is_some();
    let may_vote = move |rival: &Cell| match history.closed_by(rival) {
        // A searched setting must not win its vote with the help of wrong ones.
        Some(_) if !is_swept && plan.measure.is_search() => false,
        // A resumed vote must have the voters that it had before.
        Some(why) => matches!(why.status, Status::Wrong | Status::Unverified),
        None => is_swept || history.below(rival).all(|visit| !visit.outcome.has_failed()),
    };
    let at_size = |series: &Arc<Series>| Cell { series: series.clone(), size: cell.size };
    let rivals = plan.rivals(&cell.series).iter().map(at_size);
    rivals.filter(may_vote).filter_map(|rival| plan.measurable(&rival))
}

fn outputs_line_up(a: &Part, b: &Part) -> bool {
    let lines_up = |(a, b): (&Resource, &Resource)| {
        let is_summed = a.check.as_ref().is_some_and(|check| check.matching == Matching::Sum);
        let are_plain = a.data_type.element().zip(b.data_type.element()).is_some();
        let has_same_type = a.data_type == b.data_type || (are_plain && a.scalar() == b.scalar());
        has_same_type && (is_summed || a.size() == b.size())
    };
    a.checked_outputs().count() == b.checked_outputs().count()
        && a.checked_outputs().zip(b.checked_outputs()).all(lines_up)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{failed, plan};
    use crate::model::units::Bytes;

    const STENCILS: &str = "[kernel.stencil]\nsource = 'stencil.cl'\nargs = ['input float', 'inout float', 'uint = 1']\n\
        [[sweep]]\nkernels = 'stencil'\nsizes = [1024, 4096]\nbuffers = ['default', 'pinned']\nwork_groups = [8, 2, 1, 4]";

    fn voters(plan: &Plan, history: &History, cell: &Cell) -> String {
        let candidates = candidates(plan, history, &plan.measurable(cell).unwrap(), &[]);
        candidates.iter().map(|candidate| candidate.key.work_group).join(" ")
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
        for planned in plan.cells.iter().filter(|planned| planned.cell.size == Bytes(1024).into()) {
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
