//! A quick look at every imported job, which leaves the full analysis to the few that show a sign of trouble.
//! It may pass a job that turns out plain, but must never hold back one that the analysis would find restarted.

use itertools::Itertools;

use super::order::{self, Neighbour, Neighbours, Order, has_default_requeue_delay, shows_a_wait};
use crate::model::{Basis, Kind, Part, Scheduler, Seen, State, hostlist};
use crate::store::{Failure, Notable};

pub(super) fn is_alarming(seen: &Seen) -> bool {
    use Kind::*;
    let is_routine = matches!(
        seen.kind,
        Accounting
            | Completion
            | Snapshot
            | Submitted
            | Started
            | Exited
            | Ended
            | TimedOut
            | Cancelled
            | CronEntry
            | RunRequested
            | Modified
            | StartedByPbsSched
    );
    !is_routine || seen.restarts > Some(0) || seen.state_is(State::is_interruption)
}

/// Whether the records of one task tell of more than one submission or start.
fn has_several_runs(task: &[Seen]) -> bool {
    let count = |kind| task.iter().filter(|seen| seen.kind == kind).count();
    let submits = task.iter().filter_map(|seen| if seen.kind == Kind::Submitted { seen.at } else { seen.submit });
    let starts = task.iter().filter_map(|seen| if seen.kind == Kind::Started { seen.at } else { seen.start });
    let differ = |times: &mut dyn Iterator<Item = crate::model::Time>| {
        times.minmax().into_option().is_some_and(|(first, last)| last - first > 2)
    };
    count(Kind::Started) > 1 || count(Kind::RunRequested) > 1 || differ(&mut { submits }) || differ(&mut { starts })
}

fn failure(seen: &Seen) -> Option<Failure> {
    let at = match seen.kind {
        Kind::RequeuedForNode | Kind::KilledByNode => seen.at,
        _ if seen.kind.is_row() && seen.state == Some(State::NodeFail) && seen.basis != Basis::Minute => seen.end,
        _ => None,
    }?;
    // A component of a heterogeneous job fails for its siblings' nodes too.
    let only_node = hostlist::only(seen.nodes).filter(|_| !matches!(seen.id.part, Part::Component(_)));
    let node = hostlist::only(seen.failed_node).or(only_node).unwrap_or("").to_owned();
    Some(Failure { at, number: seen.id.number, job: seen.id.label(Scheduler::Slurm), node, origin: seen.origin })
}

fn may_hide_a_restart(row: &Seen, neighbours: &Neighbours) -> bool {
    let lacks_eligible = row.eligible.is_none() && !row.never_eligible;
    let Some(submit) =
        row.submit.filter(|_| row.kind.is_row() && row.restarts.is_none() && (lacks_eligible || shows_a_wait(row)))
    else {
        return false;
    };
    match neighbours.judge(row.id.number, submit, None) {
        Order::Behind(_) => true,
        Order::Fresh => false,
        Order::InPlace => has_default_requeue_delay(row),
        Order::Unknown => shows_a_wait(row),
    }
}

/// `records` are those of consecutive job numbers, sorted by job.
pub fn screen(records: &[Seen]) -> Vec<Notable> {
    let families = records.chunk_by(|a, b| a.id.number == b.id.number).collect_vec();
    let all = families.iter().filter_map(|family| Neighbour::of(family)).collect_vec();
    let mut place = 0;
    let mut notable = Vec::new();
    for family in families {
        let number = family[0].id.number;
        let own = all.get(place).filter(|own| own.number == number).copied();
        let above = place + usize::from(own.is_some());
        let neighbours = Neighbours {
            own,
            lower: &all[place.saturating_sub(order::LOWER)..place],
            higher: &all[above..(above + order::HIGHER).min(all.len())],
        };
        place = above;
        let tasks = || family.chunk_by(|a, b| a.id.part == b.id.part);
        let is_suspect = |task: &[Seen]| {
            task.iter().any(|seen| is_alarming(seen) || may_hide_a_restart(seen, &neighbours))
                || (task.len() > 1 && has_several_runs(task))
        };
        if tasks().any(is_suspect) {
            let moments = tasks().filter(|task| is_suspect(task)).flatten().flat_map(|seen| {
                let ending = seen.end.filter(|_| seen.state_is(State::is_interruption));
                [
                    ending,
                    seen.submit.filter(|_| !seen.state_is(State::is_interruption) || shows_a_wait(seen)),
                    seen.at.filter(|_| is_alarming(seen) && !seen.kind.is_row()),
                ]
            });
            notable.push(Notable {
                number,
                moments: moments.flatten().sorted().dedup().collect(),
                failures: family.iter().filter_map(failure).collect(),
            });
        }
    }
    notable
}
