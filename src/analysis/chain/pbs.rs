//! Attempts under Torque and PBS Pro. R records miss most reruns and S records miss refused launches, so the
//! launches are gathered from every source and the other events are laid over them.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Run;
use crate::model::{Basis, Kind, Record, Seen, State, Time};

/// How far apart the server's log and its accounting can put one launch.
const LAUNCH_LAG: i64 = 3;

fn when(seen: &Seen) -> Option<Time> {
    seen.at.or(seen.start).or(seen.submit)
}

fn launch<'a>(at: Time, seen: Seen<'a>) -> Run<'a> {
    let nodes = if seen.start == Some(at) { seen.nodes } else { "" };
    Run { facts: Record { start: Some(at), nodes, ..Record::default() }, seen: Vec::new(), ..Run::default() }
}

fn launches<'a>(records: &[Seen<'a>]) -> Vec<Run<'a>> {
    let of_kind = |kind| records.iter().filter(move |seen| seen.kind == kind);
    let mut runs = of_kind(Kind::Started)
        .filter_map(|seen| Some(Run { seen: vec![*seen], ..launch(seen.start?, *seen) }))
        .collect_vec();
    let accounted = runs.first().and_then(|run| run.facts.start);
    let mut starts = runs.iter().filter_map(|run| run.facts.start).collect_vec();
    for seen in records.iter().filter(|seen| seen.kind != Kind::Started && !seen.nodes.is_empty()) {
        if let Some((start, Err(place))) = seen.start.map(|start| (start, starts.binary_search(&start))) {
            let is_known = starts[place.saturating_sub(1)..].iter().take(2).any(|known| known.near(start, LAUNCH_LAG));
            if !is_known {
                starts.insert(place, start);
                runs.push(launch(start, *seen));
            }
        }
    }
    for (at, seen) in of_kind(Kind::Resumed).filter_map(|seen| Some((seen.at?, seen))) {
        if !starts.iter().any(|known| known.near(at, LAUNCH_LAG)) {
            starts.insert(starts.partition_point(|start| *start < at), at);
            runs.push(launch(at, *seen));
        }
    }
    let refusals = of_kind(Kind::LaunchRefused).filter_map(|seen| seen.at).collect_vec();
    let requests = of_kind(Kind::RunRequested).filter_map(|seen| Some((seen.at?, seen))).collect_vec();
    let waits =
        records.iter().rfind(|seen| seen.kind == Kind::Snapshot).is_some_and(|seen| seen.state_is(State::is_waiting));
    for (index, &(at, seen)) in requests.iter().enumerate() {
        let next = requests.get(index + 1).map(|(next, _)| *next);
        let was_refused = refusals
            .get(refusals.partition_point(|refusal| *refusal < at))
            .is_some_and(|refusal| next.is_none_or(|next| *refusal < next));
        let is_known =
            starts.get(starts.partition_point(|start| *start < at - 1)).is_some_and(|start| start.near(at, LAUNCH_LAG));
        // The server also logs requests that it then turns down, so where accounting reaches, accounting decides.
        let beyond_accounting = accounted.is_none_or(|first| at < first) && !(waits && next.is_none());
        if was_refused || (!is_known && beyond_accounting) {
            runs.push(launch(at, *seen));
        }
    }
    runs.sort_by_key(|run| (run.facts.start, !run.seen.is_empty()));
    runs
}

/// An event belongs to the launch before it. Within one second, each launch gets one event of a kind.
fn lay_over<'a>(runs: &mut [Run<'a>], event: Seen<'a>, at: Time) {
    let after = runs.partition_point(|run| run.facts.start <= Some(at + i64::from(event.kind == Kind::RunRequested)));
    let earliest = runs.partition_point(|run| run.facts.start < Some(at)).saturating_sub(1);
    let ends_a_run = !matches!(
        event.kind,
        Kind::RunRequested | Kind::Resumed | Kind::StartedByPbsSched | Kind::Ended | Kind::Exited | Kind::Cancelled
    );
    let own = event.start.and_then(|start| {
        runs[..after].iter().rposition(|run| run.facts.start.is_some_and(|own| own.near(start, LAUNCH_LAG)))
    });
    let open = (earliest..after).find(|&index| {
        ends_a_run
            && !runs[index].has(event.kind)
            && !(event.kind == Kind::LaunchRefused && runs[index].has(Kind::Started))
    });
    if let Some(run) = runs.get_mut(own.or(open).unwrap_or(after.saturating_sub(1))) {
        run.seen.push(event);
    }
}

fn ends_in_requeue(seen: &Seen) -> bool {
    let is_retried =
        seen.kind == Kind::LaunchAborted && seen.exit.is_some_and(|exit| matches!(exit.code, -3 | -13 | -14));
    is_retried
        || matches!(
            seen.kind,
            Kind::Requeued
                | Kind::RerunRequested
                | Kind::RequeuedForNode
                | Kind::Preempted
                | Kind::LaunchRefused
                | Kind::PrologFailed
        )
}

fn settle<'a>(run: &mut Run<'a>, shared: &Record<'a>, is_last: bool) {
    let finished = run
        .seen
        .iter()
        .filter(|seen| matches!(seen.kind, Kind::Ended | Kind::Snapshot) && seen.state_is(State::has_ended))
        .max_by_key(|seen| (seen.kind, seen.exit));
    let snapshot = run
        .seen
        .iter()
        .filter(|seen| seen.kind == Kind::Snapshot)
        .max_by_key(|seen| (seen.restarts.is_some(), seen.at, seen.state));
    let requeue = run
        .seen
        .iter()
        .filter(|seen| ends_in_requeue(seen) || seen.kind == Kind::MissingFromNode)
        .min_by_key(|seen| (Reverse(seen.exit.is_some() && seen.end.is_some()), seen.at));
    let mut facts = Record { start: run.facts.start, nodes: run.facts.nodes, ..Record::default() };
    let cancel = run.clue(Kind::Cancelled);
    // A node that is out of touch can keep a deleted job running.
    let outlived = |end: &&Seen| {
        snapshot.is_some_and(|seen| seen.state_is(State::is_running) && seen.at.is_none_or(|at| Some(at) > end.at))
    };
    if let Some(done) = finished.filter(|seen| {
        !is_last
            && seen.kind == Kind::Ended
            && seen.exit.is_some_and(|exit| exit.code >= 0)
            && requeue.is_none_or(|requeue| requeue.at > seen.at)
    }) {
        // A job that has finished can be rerun too.
        (facts.state, facts.exit, facts.end) = (done.state, done.exit, done.end);
    } else if !is_last {
        let ended = finished.filter(|seen| seen.kind == Kind::Ended);
        (facts.state, facts.end) = (Some(State::Requeued), requeue.or(ended).and_then(|seen| seen.at));
        facts.exit = run.seen.iter().filter(|seen| ends_in_requeue(seen)).chain(ended).find_map(|seen| seen.exit);
    } else if let Some(last) = finished.or(run.clue(Kind::Exited)) {
        let state =
            last.state.or(last.exit.map(|exit| State::of_pbs_exit(exit.code, shared.pbs_pro))).unwrap_or(State::Failed);
        let cancel = cancel.filter(|_| state == State::Failed || state == State::Cancelled);
        (facts.exit, facts.end) =
            (last.exit, run.seen.iter().find_map(|seen| seen.end).or(last.at.filter(|_| !last.kind.is_row())));
        (facts.state, facts.by) = cancel.map_or((Some(state), ""), |cancel| (Some(State::Cancelled), cancel.by));
    } else if let Some(killed) = run.clue(Kind::KilledByNode) {
        (facts.state, facts.end) = (Some(State::NodeFail), killed.at);
    } else if let Some(cancel) = cancel.filter(|cancel| facts.start.is_none() || !outlived(cancel)) {
        (facts.state, facts.end, facts.by) = (Some(State::Cancelled), cancel.at, cancel.by);
    } else {
        let current = snapshot.and_then(|seen| seen.state).filter(|state| facts.start.is_none() || state.is_running());
        facts.state = current.or(Some(if facts.start.is_some() { State::Running } else { State::Queued }));
        facts.eligible = snapshot.and_then(|seen| seen.eligible).filter(|_| facts.state == Some(State::Waiting));
    }
    let own = run.seen.iter().filter(|seen| facts.start.is_some() && !seen.nodes.is_empty()).map(|seen| Record {
        nodes: seen.nodes,
        resources: seen.resources,
        ..Record::default()
    });
    run.facts = own.fold(facts, |facts, own| facts.filled_from(&own)).filled_from(shared);
}

/// The run that an end or deletion is about, unless it came while the job waited again.
fn ended_run(runs: &[Run], ending: &Seen) -> Option<usize> {
    let launched = &runs[..=runs.iter().rposition(|run| run.facts.start.is_some())?];
    let latest = if ending.kind == Kind::Ended { ending.start.map(|start| start + 1) } else { ending.at };
    let index = launched.partition_point(|run| run.facts.start <= latest).checked_sub(1)?;
    // An E record repeats the last start even when the job was deleted later.
    let was_over = runs[index].seen.iter().any(|seen| ends_in_requeue(seen) && seen.at <= ending.at);
    let ran_again = launched[launched.len() - 1].facts.start >= ending.at && index + 1 < launched.len();
    (runs[index].facts.start.is_some() && (!was_over || ran_again)).then_some(index)
}

fn job<'a>(records: Vec<Seen<'a>>) -> Vec<Run<'a>> {
    let by_fullness =
        records.iter().sorted_by_key(|seen| Reverse((seen.restarts.is_some() || seen.start.is_some(), when(seen))));
    let all = by_fullness.map(|seen| seen.record).reduce(|best, next| best.filled_from(&next)).unwrap_or_default();
    let Record { user, name, account, partition, limit, resources, pbs_pro, .. } = all;
    let shared = Record { user, name, account, partition, limit, resources, pbs_pro, ..Record::default() };
    let submitted = all.submit.or_else(|| records.iter().find(|seen| seen.kind == Kind::Submitted)?.at);

    let mut runs = launches(&records);
    let (snapshots, events): (Vec<_>, Vec<_>) =
        records.into_iter().filter(|seen| seen.kind != Kind::Started).partition(|seen| seen.kind == Kind::Snapshot);
    // The logs may begin after a launch that they show the end of.
    let first_start = runs.first().and_then(|run| run.facts.start);
    if runs.is_empty() || events.iter().any(|event| ends_in_requeue(event) && event.at < first_start) {
        runs.insert(0, Run::default());
    }
    let (endings, others): (Vec<_>, Vec<_>) =
        events.into_iter().partition(|event| matches!(event.kind, Kind::Ended | Kind::Exited | Kind::Cancelled));
    others.iter().filter_map(|event| Some((*event, event.at?))).for_each(|(event, at)| lay_over(&mut runs, event, at));

    let last = &runs[runs.len() - 1];
    let waits_again = snapshots.iter().any(|seen| {
        seen.state_is(State::is_waiting) && seen.restarts >= Some(runs.len() as u32) && last.facts.start.is_some()
    });
    let ended_there = endings.iter().any(|seen| {
        seen.kind == Kind::Ended && seen.start.is_some() && seen.start == last.facts.start && !last.has(Kind::Requeued)
    });
    if (last.seen.iter().any(ends_in_requeue) && !ended_there) || (waits_again && endings.is_empty()) {
        runs.push(Run { opened_by_requeue: true, ..Run::default() });
    }
    let count = runs.len();
    for snapshot in snapshots {
        let started_since = runs.iter().rposition(|run| {
            run.facts.start.is_some_and(|start| snapshot.start.is_some_and(|own| own.near(start, LAUNCH_LAG)))
        });
        let waited_for = || {
            snapshot
                .at
                .filter(|_| snapshot.state_is(State::is_waiting))
                .and_then(|at| runs.iter().position(|run| run.facts.start > Some(at)))
        };
        let index = started_since.or_else(waited_for).unwrap_or(count - 1);
        runs[index].seen.push(snapshot);
    }
    for ending in endings {
        let index = ended_run(&runs, &ending).unwrap_or(count - 1);
        runs[index].seen.push(ending);
    }
    let mut queued = submitted;
    for (index, run) in runs.iter_mut().enumerate() {
        settle(run, &shared, index + 1 == count);
        run.facts.submit = std::mem::replace(&mut queued, run.facts.end);
    }
    runs
}

/// A job keeps its creation time through every rerun, so another creation time is another job.
pub fn jobs<'a>(mut records: Vec<Seen<'a>>) -> Vec<Vec<Run<'a>>> {
    records.sort_by_key(|seen| (when(seen), seen.repeat));
    let exact = records.iter().filter(|seen| seen.basis == Basis::Absolute).filter_map(|seen| seen.submit);
    let created = exact.sorted().dedup_by(|a, b| a.near(*b, 3600)).collect_vec();
    let generation = |seen: &Seen| match seen.submit.or(seen.at) {
        Some(at) => created.partition_point(|created| *created <= at + 3600).saturating_sub(1),
        None => created.len().saturating_sub(1),
    };
    if created.len() < 2 {
        return vec![job(records)];
    }
    records
        .into_iter()
        .into_group_map_by(generation)
        .into_iter()
        .sorted_by_key(|(generation, _)| *generation)
        .map(|(_, records)| job(records))
        .collect()
}
