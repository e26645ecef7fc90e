//! The cause rules for Slurm, strongest evidence first.

use itertools::Itertools;

use super::nodes::{failure_at_the_same_moment, node_failure};
use super::{Case, Rule, found};
use crate::analysis::order::has_default_requeue_delay;
use crate::analysis::outages::describe;
use crate::model::Confidence::{Confirmed, Likely};
use crate::model::{Cause, Family, Interruption, Kind, NodeChange, NodeRecord, Record, Seen, State, TaskRange, Topic};
use crate::store::Result;

pub const RULES: &[Rule] = &[
    preemption,
    logged_launch_failure,
    node_drained_at_launch,
    unanswered_launch,
    node_failure,
    failure_at_the_same_moment,
    held_after_failed_launch,
    cron_entry,
    exit_code_the_site_requeues,
    finished_job_requeued,
    exit_code_at_requeue,
    requeue_command,
];

/// A launch fails within this of its start, however slow the prolog.
const LONGEST_LAUNCH: i64 = 600;

fn preemption(case: &Case) -> Result<Option<Interruption>> {
    let logged = case.clue(Kind::Preempted).or(case.clue(Kind::KilledByPreemption));
    let by = logged.map(|seen| seen.by.to_owned()).filter(|by| !by.is_empty());
    let line = logged.map(|seen| {
        case.cite(seen, by.as_ref().map_or("preempted".into(), |by| format!("preempted to make room for job {by}")))
    });
    Ok((logged.is_some() || case.state() == Some(State::Preempted))
        .then(|| Interruption { by, ..found(Cause::Preempted, Confirmed, [case.ending(), line]) }))
}

fn logged_launch_failure(case: &Case) -> Result<Option<Interruption>> {
    let kinds = [
        (Kind::PrologFailed, Cause::LaunchProlog, "its prolog failed"),
        (Kind::LaunchFailed, Cause::LaunchError, "its launch failed"),
    ];
    Ok(kinds.into_iter().find_map(|(kind, cause, says)| {
        let seen = case.clue(kind).filter(|seen| kind == Kind::PrologFailed || case.may_be_at_launch(seen))?;
        let named = Some(seen.failed_node.to_owned()).filter(|node| !node.is_empty());
        let nodes = named.or(case.drained_at_launch().map(|record| record.node.clone())).into_iter().collect();
        Some(Interruption { nodes, ..found(cause, Confirmed, [case.ending(), Some(case.cite(seen, says))]) })
    }))
}

impl Case<'_> {
    fn drained_at_launch(&self) -> Option<&NodeRecord> {
        let is_at_launch = |record: &&NodeRecord| {
            let is_launch_fault = record.change.cause().is_some_and(|cause| cause.family() == Family::Launch);
            is_launch_fault
                && self.hosts.names.contains(&record.node)
                && record.at.zip(self.at).is_some_and(|(own, at)| own.near(at, 3))
        };
        self.changes.iter().filter(is_at_launch).max_by_key(|record| record.reason.len())
    }

    /// Whether the line came soon after the start, and before a node failure had ended the run.
    fn may_be_at_launch(&self, line: &Seen) -> bool {
        let ended = [Kind::RequeuedForNode, Kind::KilledByNode].into_iter().find_map(|kind| self.clue(kind));
        let started = self.before.and_then(|run| run.facts.start);
        ended.is_none_or(|ended| line.at <= ended.at)
            && line.at.zip(started).is_none_or(|(at, start)| at - start <= LONGEST_LAUNCH)
    }

    fn seconds_run(&self) -> Option<i64> {
        let facts = &self.before?.facts;
        Some(facts.end? - facts.start?)
    }

    fn exit_code(&self) -> Option<i32> {
        // A job that Slurm sends back as it exits, as at the end of a preemption's grace time, is not requeued for its code.
        let before = self.before.filter(|run| !run.has(Kind::RequeuedOnRequest))?;
        before
            .clue(Kind::Exited)
            .and_then(|seen| seen.exit)
            .or(before.facts.exit)
            .filter(|exit| exit.signal == 0)
            .map(|exit| exit.code)
    }

    /// Seconds between the script's exit and the requeue, where the log or an unrewritten row shows both.
    fn seconds_finished(&self) -> Option<i64> {
        let before = self.before?;
        let exited = before
            .seen
            .iter()
            .find(|seen| seen.kind == Kind::Exited && seen.exit.is_some_and(|exit| exit.signal == 0))
            .and_then(|seen| seen.at);
        let ended = before
            .rows()
            .filter(|row| row.state_is(|state| state.has_ended() && !state.is_interruption()))
            .find_map(|row| row.end);
        Some(self.after.and_then(|run| run.facts.submit).or(self.at)? - exited.or(ended)?)
    }

    fn was_requeued(&self) -> bool {
        self.before
            .is_some_and(|run| run.was_requeued() || (run.facts.state_is(State::has_ended) && self.after.is_some()))
    }

    fn requeue_line(&self) -> Option<crate::model::Evidence> {
        self.ending().or_else(|| self.clue(Kind::Requeued).map(|seen| self.cite(seen, "requeued")))
    }

    /// Whether a record of the nodes covers the moment, so that a failed launch would have shown.
    fn nodes_were_watched(&self) -> Result<bool> {
        let Some(at) = self.at else { return Ok(false) };
        let covers = |topic| self.engine.store.covers(self.engine.cluster.id, topic, at);
        Ok(self.clue(Kind::Requeued).is_some() || covers(Topic::NodeEvents)?)
    }
}

/// Slurm drains the node without naming the job.
fn node_drained_at_launch(case: &Case) -> Result<Option<Interruption>> {
    let ran =
        case.seconds_run().filter(|seconds| *seconds <= LONGEST_LAUNCH && case.clue(Kind::RequeuedForNode).is_none());
    Ok(ran.zip(case.drained_at_launch()).and_then(|(seconds, record)| {
        let evidence = [case.requeue_line(), Some(case.engine.cite(record.origin, describe(record)))];
        let verdict = found(record.change.cause()?, if seconds <= 5 { Confirmed } else { Likely }, evidence);
        Some(Interruption {
            nodes: vec![record.node.clone()],
            reason: Some(record.reason.clone()).filter(|reason| !reason.is_empty()),
            ..verdict
        })
    }))
}

/// The log says "per user/system request", yet the row says NODE_FAIL: nobody asked.
fn unanswered_launch(case: &Case) -> Result<Option<Interruption>> {
    let line = case.clue(Kind::RequeuedOnRequest).filter(|seen| {
        case.state() == Some(State::NodeFail)
            && case.clue(Kind::RequeuedForNode).is_none()
            && case.may_be_at_launch(seen)
    });
    Ok(line.map(|seen| {
        found(
            Cause::LaunchError,
            Likely,
            [case.ending(), Some(case.cite(seen, "requeued by the system, as after a launch that got no answer"))],
        )
    }))
}

fn held_after_failed_launch(case: &Case) -> Result<Option<Interruption>> {
    let says_so = |reason: &str| {
        ["launch", "user env retrieval", "user_env_retrieval"].iter().any(|start| reason.starts_with(start))
    };
    let held = case.after.and_then(|run| run.rows().find(|row| says_so(row.reason)));
    Ok(held.map(|row| {
        found(
            Cause::Launch,
            Confirmed,
            [case.requeue_line(), Some(case.cite(row, "it was held after a failed launch"))],
        )
    }))
}

fn cron_entry(case: &Case) -> Result<Option<Interruption>> {
    let finished = case.clue(Kind::Exited).is_some()
        || case.before.is_none_or(|run| run.seen.iter().all(|seen| seen.kind.is_row()));
    let added =
        case.chain.runs[0].clue(Kind::CronEntry).map(|seen| case.cite(seen, "it was added from a scrontab entry"));
    if finished && (added.is_some() || case.details.is_cron == Some(true)) {
        return Ok(Some(found(Cause::RequeuedCron, Confirmed, [case.requeue_line(), added])));
    }
    // An entry's runs become eligible on the minute, after waits that the requeue delay does not explain.
    let wait = |facts: &Record| {
        Some(facts.eligible.filter(|at| at.0 % 60 == 0 && !has_default_requeue_delay(facts))? - facts.submit?)
            .filter(|wait| *wait > 0)
    };
    let waits = case.before.and_then(|run| wait(&run.facts)).zip(case.after.and_then(|run| wait(&run.facts)));
    let is_periodic = waits.is_some()
        && case.chain.runs.iter().take(50).all(|run| run.facts.eligible.is_none() || wait(&run.facts).is_some());
    let sign = case.after.map(|run| {
        case.engine.cite(run.origin(), "every run becomes eligible on the minute, as a scrontab entry's do")
    });
    Ok((is_periodic && case.was_requeued()).then(|| found(Cause::RequeuedCron, Likely, [case.requeue_line(), sign])))
}

fn exit_code_the_site_requeues(case: &Case) -> Result<Option<Interruption>> {
    let Some(code) = case.exit_code().filter(|_| case.was_requeued()) else { return Ok(None) };
    // sacct takes 128 off a code of 128 or more.
    let codes = [code].into_iter().chain((case.clue(Kind::Exited).is_none() && code > 0).then_some(code + 128));
    let server = case.engine.server()?;
    let settings = ["requeueexit", "requeueexithold"].into_iter().filter_map(|key| server.server(key));
    let listed = codes
        .cartesian_product(settings)
        .find(|(code, setting)| TaskRange::parse(&setting.value).is_some_and(|codes| codes.contains(*code as u32)));
    Ok(listed.map(|(code, setting)| {
        let line = case
            .engine
            .cite(setting.origin, format!("the script exited with {code}, and the site requeues on {}", setting.value));
        found(Cause::RequeuedExitCode, Confirmed, [case.requeue_line(), Some(line)])
    }))
}

fn finished_job_requeued(case: &Case) -> Result<Option<Interruption>> {
    const EPILOG_SECONDS: i64 = 4;
    // A command moves the row's end to the requeue, or leaves its state alone. After a slow epilog, neither holds.
    let exited = case.clue(Kind::Exited).and_then(|seen| seen.at);
    let ended_requeued = |row: &Seen| {
        row.kind == Kind::Accounting
            && row.state == Some(State::Requeued)
            && row.end.zip(exited).is_some_and(|(end, exited)| end.near(exited, 1))
    };
    let run = case.before.filter(|run| case.was_requeued() && !run.rows().any(ended_requeued));
    let pause = case.seconds_finished().filter(|seconds| *seconds > EPILOG_SECONDS).zip(run);
    Ok(pause.map(|(seconds, run)| {
        let line = case.engine.cite(
            run.clue(Kind::Exited).map_or(run.origin(), |seen| seen.origin),
            format!("the job had finished, and was requeued {seconds} s later"),
        );
        found(Cause::RequeuedCommand, Likely, [Some(line)])
    }))
}

/// The site's settings are not known, but a requeue command leaves no exit code behind.
fn exit_code_at_requeue(case: &Case) -> Result<Option<Interruption>> {
    let settings_are_known = case.engine.server()?.server("requeueexit").is_some();
    // A row alone cannot tell this from a failed job that its owner requeued, and 1 is how most jobs fail.
    let least = if case.seconds_finished().is_some() { 1 } else { 2 };
    let code = case.exit_code().filter(|code| *code >= least && case.was_requeued() && !settings_are_known);
    let Some((code, run)) = code.zip(case.before) else { return Ok(None) };
    let line = case.engine.cite(
        run.clue(Kind::Exited).map_or(run.origin(), |seen| seen.origin),
        format!("the script exited with {code} as it was requeued"),
    );
    Ok(case.nodes_were_watched()?.then(|| found(Cause::RequeuedExitCode, Likely, [case.requeue_line(), Some(line)])))
}

/// Slurm records nothing about a requeue command, so it shows only by the absence of every other cause.
fn requeue_command(case: &Case) -> Result<Option<Interruption>> {
    if !case.was_requeued() {
        return Ok(None);
    }
    let Some(mut line) = case.requeue_line() else { return Ok(Some(found(Cause::Requeued, Likely, []))) };
    let is_stated = case.before.is_some_and(|run| run.rows().any(|row| row.state == Some(State::Requeued)));
    // Without its nodes, a run that a failed launch ended looks the same.
    let may_be_a_launch = case.hosts.names.is_empty()
        && case
            .changes
            .iter()
            .any(|record| record.change.cause().is_some_and(|cause| cause.family() == Family::Launch));
    if may_be_a_launch || case.clue(Kind::RequeuedOnRequest).is_some() || !case.nodes_were_watched()? {
        return Ok(Some(found(Cause::Requeued, if is_stated { Confirmed } else { Likely }, [Some(line)])));
    }
    let started = case.before.and_then(|run| run.facts.start);
    let on_its_node = case.changes.iter().find(|record| {
        record.change <= NodeChange::Drained
            && case.hosts.names.contains(&record.node)
            && (started..=case.at.map(|at| at + 3)).contains(&record.at)
    });
    let Some(record) = on_its_node else {
        line.says += ", and nothing happened to its nodes";
        return Ok(Some(found(Cause::RequeuedCommand, Likely, [Some(line)])));
    };
    // Administrators drain a node and then requeue its jobs; when Slurm took it out, there may have been no command.
    let cause = if record.by == "slurm" { Cause::Requeued } else { Cause::RequeuedCommand };
    Ok(Some(found(cause, Likely, [Some(line), Some(case.engine.cite(record.origin, describe(record)))])))
}
