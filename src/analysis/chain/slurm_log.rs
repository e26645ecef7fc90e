//! The attempts that slurmctld.log shows by itself. One requeue logs several lines, so cycles are counted, not lines.

use super::Run;
use crate::model::{Kind, Seen, State, Time};

/// How far apart the lines of one ending can lie.
const DYING_SECONDS: i64 = 600;
/// No new run starts this soon after a requeue, so a signal until then is the death of the run before.
const REQUEUE_DELAY: i64 = 120;

fn end(run: &mut Run, state: State, at: Time) {
    run.facts.state = Some(state);
    run.facts.end = run.facts.end.filter(|end| at.near(*end, DYING_SECONDS)).or(Some(at));
}

/// Whether the line is about a later attempt than this one.
fn opens_another(run: &Run, event: &Seen) -> bool {
    match event.kind {
        Kind::Submitted | Kind::CronEntry => true,
        Kind::Started => {
            run.facts.start.is_some() || (run.facts.end.is_some() && run.facts.state != Some(State::Cancelled))
        }
        // Some releases skip the `Requeuing` line when all of a job's nodes fail, and some do not log backfill starts.
        Kind::RequeuedForNode | Kind::Preempted => {
            run.was_requeued() && run.facts.end.zip(event.at).is_some_and(|(end, at)| at - end > 10)
        }
        _ => false,
    }
}

fn apply<'a>(run: &mut Run<'a>, event: &Seen<'a>, at: Time) {
    let facts = &mut run.facts;
    facts.raw_id = facts.raw_id.or(event.raw_id);
    facts.basis = event.basis;
    match event.kind {
        Kind::Submitted | Kind::CronEntry => (facts.submit, facts.state) = (Some(at), Some(State::Pending)),
        Kind::Started => {
            (facts.start, facts.end, facts.state) = (Some(at), None, Some(State::Running));
            (facts.nodes, facts.partition, facts.resources) = (event.nodes, event.partition, event.resources);
        }
        // A request to kill may only have been a signal, which a later exit shows.
        Kind::Exited
            if !facts.state_is(State::has_ended)
                || facts.state == Some(State::Cancelled) && facts.end < Some(at - 120) =>
        {
            (facts.exit, facts.end) = (event.exit, Some(at));
            let by_exit = if event.exit == Some(Default::default()) { State::Completed } else { State::Failed };
            facts.state = event.state.or(Some(by_exit));
        }
        Kind::Cancelled if !facts.state_is(State::has_ended) => {
            facts.by = event.by;
            end(run, State::Cancelled, at);
        }
        Kind::RequeuedForNode | Kind::KilledByNode | Kind::MissingFromNode => end(run, State::NodeFail, at),
        Kind::Preempted | Kind::KilledByPreemption => end(run, State::Preempted, at),
        Kind::TimedOut => end(run, State::Timeout, at),
        Kind::RequeuedOnRequest if !facts.state_is(State::is_interruption) => end(run, State::Requeued, at),
        Kind::Requeued if !facts.state_is(State::has_ended) || facts.state == Some(State::Cancelled) => {
            end(run, State::Requeued, at)
        }
        Kind::LostNode => run.resized = true,
        _ => {}
    }
    run.seen.push(*event);
}

/// `events` are in the log's order.
pub fn runs<'a>(events: &[Seen<'a>]) -> Vec<Run<'a>> {
    let mut runs: Vec<Run> = Vec::new();
    for (event, at) in events.iter().filter_map(|event| Some((event, event.at?))) {
        let just_queued = runs
            .last()
            .filter(|run| run.opened_by_requeue && run.facts.start.is_none())
            .and_then(|run| run.facts.submit);
        let belongs_to_the_run_before = just_queued.is_some_and(|queued| match event.kind {
            Kind::Exited => {
                event.exit.is_some_and(|exit| exit.signal != 0) && at - queued <= REQUEUE_DELAY || at - queued <= 2
            }
            Kind::Started | Kind::Submitted | Kind::Cancelled => false,
            _ => at - queued <= 2,
        });
        if let (true, [.., before, _]) = (belongs_to_the_run_before, &mut runs[..]) {
            before.seen.push(*event);
            continue;
        }
        if runs.last().is_none_or(|run| opens_another(run, event)) {
            let opened_by_requeue = runs.last().is_some_and(Run::was_requeued) && event.kind != Kind::Submitted;
            runs.push(Run { opened_by_requeue, ..Run::default() });
        }
        if let Some(run) = runs.last_mut() {
            apply(run, event, at);
        }
        if event.kind == Kind::Requeued {
            let mut next = Run { opened_by_requeue: true, ..Run::default() };
            (next.facts.submit, next.facts.state, next.facts.basis) = (Some(at), Some(State::Pending), event.basis);
            runs.push(next);
        }
    }
    runs
}
