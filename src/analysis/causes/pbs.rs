//! The cause rules for Torque, Maui and PBS Pro, strongest evidence first.

use super::{Case, Rule, found};
use crate::analysis::outages::{describe, outages};
use crate::model::Confidence::{Confirmed, Likely};
use crate::model::{Cause, DAY, Evidence, Interruption, Kind, NodeChange, Period, State};
use crate::store::Result;

pub const RULES: &[Rule] = &[
    resumed_from_a_checkpoint,
    failed_prologue,
    refused_launch,
    preemption,
    rerun_off_a_dead_node,
    lost_in_a_reboot,
    negative_exit_status,
    rerun_that_looks_like_maui,
    rerun_command,
];

impl Case<'_> {
    /// The mom that runs the script.
    fn first_host(&self) -> Vec<String> {
        self.hosts.names.iter().take(1).cloned().collect()
    }

    /// The run's exit status. `qstat -f` goes on showing it during the next run.
    fn exit_status(&self) -> Option<(i32, Evidence)> {
        let own = self
            .before
            .into_iter()
            .flat_map(|run| run.seen.iter().filter(|seen| !seen.kind.is_row() || seen.state_is(State::has_ended)));
        let left_over = self.after.into_iter().flat_map(|run| run.rows().filter(|row| !row.state_is(State::has_ended)));
        let (code, seen) = own.chain(left_over).find_map(|seen| Some((seen.exit?.code, seen)))?;
        Some((code, self.cite(seen, format!("the run ended with status {code}"))))
    }

    fn rerun_line(&self) -> Option<Evidence> {
        let asked = self.clue(Kind::RerunRequested).map(|seen| self.cite(seen, "the server was asked to rerun it"));
        asked.or_else(|| self.clue(Kind::Requeued).map(|seen| self.cite(seen, "accounting has an R record")))
    }
}

fn resumed_from_a_checkpoint(case: &Case) -> Result<Option<Interruption>> {
    let line = case
        .after
        .and_then(|run| run.clue(Kind::Resumed))
        .map(|seen| case.cite(seen, "it was resumed from a checkpoint"));
    Ok(line.map(|line| Interruption { kept_its_work: true, ..found(Cause::Requeued, Confirmed, [Some(line)]) }))
}

fn failed_prologue(case: &Case) -> Result<Option<Interruption>> {
    let line = case.clue(Kind::PrologFailed).map(|seen| case.cite(seen, "retried after a failed prologue"));
    Ok(line.map(|line| Interruption { nodes: case.only_host(), ..found(Cause::LaunchProlog, Confirmed, [Some(line)]) }))
}

/// The node at fault may be any sister, and the log gives only an address.
fn refused_launch(case: &Case) -> Result<Option<Interruption>> {
    Ok(case.clue(Kind::LaunchRefused).map(|seen| {
        found(Cause::LaunchError, Confirmed, [Some(case.cite(seen, "the mom refused the launch, or did not answer"))])
    }))
}

fn preemption(case: &Case) -> Result<Option<Interruption>> {
    Ok(case.clue(Kind::Preempted).map(|seen| {
        let by = Some(seen.by.to_owned()).filter(|by| !by.is_empty());
        let says =
            by.as_ref().map_or("the scheduler requeued it".into(), |by| format!("Maui requeued it to start job {by}"));
        let reason = Some(seen.reason.to_owned()).filter(|reason| !reason.is_empty());
        Interruption {
            by,
            reason,
            ..found(Cause::Preempted, Confirmed, [Some(case.cite(seen, says)), case.rerun_line()])
        }
    }))
}

/// Torque leaves a job on a dead node until someone reruns it, which can be days later.
fn rerun_off_a_dead_node(case: &Case) -> Result<Option<Interruption>> {
    const MOST_NODES: usize = 4096;
    let Some((start, at)) = case.before.and_then(|run| run.facts.start).zip(case.at) else { return Ok(None) };
    let forced = case.clue(Kind::RequeuedForNode).or(case.clue(Kind::KilledByNode));
    // At its default log level the server does not say that a node is back, so an old mark alone proves little.
    if forced.is_none() && rerun_that_looks_like_maui(case)?.is_some() {
        return Ok(None);
    }
    let line = forced.map(|seen| {
        let fate = if seen.kind == Kind::KilledByNode { "deleted" } else { "requeued without it" };
        case.cite(seen, format!("{} did not answer, so the job was {fate}", seen.failed_node))
    });
    let mut verdict = found(Cause::NodeUnresponsive, if forced.is_some() { Confirmed } else { Likely }, [line]);
    verdict.nodes.extend(forced.map(|seen| seen.failed_node.to_owned()));
    for node in case.hosts.names.iter().take(MOST_NODES).filter(|_| forced.is_some() || case.rerun_line().is_some()) {
        let history =
            case.engine.store.node_history(case.engine.cluster.id, node, Period { from: start, to: at + DAY })?;
        let is_on = |outage: &&crate::model::Outage| {
            outage.cause == Some(Cause::NodeUnresponsive)
                && outage.from <= at
                && outage.until.is_none_or(|until| until >= at)
        };
        if let Some(outage) = outages(&history).iter().find(is_on) {
            let record = history
                .iter()
                .find(|record| record.change == NodeChange::Unresponsive && record.at == Some(outage.from));
            verdict.evidence.extend(record.map(|record| case.engine.cite(record.origin, describe(record))));
            verdict.nodes.extend((!verdict.nodes.contains(node)).then(|| node.clone()));
            verdict.fault_at = verdict.fault_at.or(Some(outage.from));
        }
    }
    verdict.evidence.extend(case.rerun_line());
    Ok((!verdict.nodes.is_empty()).then_some(verdict))
}

fn lost_in_a_reboot(case: &Case) -> Result<Option<Interruption>> {
    Ok(case.clue(Kind::MissingFromNode).map(|seen| {
        let status = case.exit_status();
        let confidence =
            if status.as_ref().is_some_and(|(code, _)| (-6..=-4).contains(code)) { Confirmed } else { Likely };
        let says = match status {
            Some((0, _)) if case.after.is_none() => {
                "its mom found it gone on starting up, so the exit status of 0 is no success"
            }
            _ => "its mom ended it on starting up",
        };
        Interruption {
            nodes: case.first_host(),
            ..found(Cause::NodeReboot, confidence, [Some(case.cite(seen, says)), status.map(|(_, line)| line)])
        }
    }))
}

fn negative_exit_status(case: &Case) -> Result<Option<Interruption>> {
    let is_pro = case.chain.last().facts.pbs_pro;
    Ok(case.exit_status().and_then(|(code, mut line)| {
        let (cause, nodes, meaning) = match (code, is_pro) {
            (-3, _) => (Cause::Launch, case.only_host(), "a launch that failed and is retried"),
            (-6..=-4, _) => (Cause::NodeReboot, case.first_host(), "a job aborted when its mom started"),
            (-13, false) => (Cause::LaunchError, case.only_host(), "a failed cgroup set-up"),
            (-14, false) => (Cause::LaunchProlog, case.only_host(), "a failed prologue"),
            (-14, true) => (Cause::Node, Vec::new(), "the failure of a sister node"),
            (-20, true) => (Cause::NodeUnresponsive, case.first_host(), "a lost link to the first node"),
            (-16 | -22 | -23 | -30, true) => (Cause::LaunchError, Vec::new(), "a launch that a hook or a node refused"),
            (-11 | -15 | -18, true) => (Cause::Requeued, Vec::new(), "a rerun"),
            _ => return None,
        };
        line.says = format!("{}, which stands for {meaning}", line.says);
        Some(Interruption { nodes, ..found(cause, Confirmed, [Some(line)]) })
    }))
}

/// Maui resets the job's node request in the second of the rerun.
fn rerun_that_looks_like_maui(case: &Case) -> Result<Option<Interruption>> {
    let rerun = case.clue(Kind::RerunRequested).and_then(|seen| seen.at);
    let modified = case.before.and_then(|run| {
        run.seen.iter().find(|seen| seen.kind == Kind::Modified && rerun.is_some() && seen.at == rerun)
    });
    Ok(modified.map(|seen| {
        found(
            Cause::Preempted,
            Likely,
            [
                case.rerun_line(),
                Some(case.cite(seen, "it was modified in the same second, as Maui does when it preempts")),
            ],
        )
    }))
}

fn rerun_command(case: &Case) -> Result<Option<Interruption>> {
    let asked = case.clue(Kind::RerunRequested);
    let cause = if asked.is_some() { Cause::RequeuedCommand } else { Cause::Requeued };
    let by = asked.map(|seen| seen.by.to_owned()).filter(|by| !by.is_empty());
    Ok(case.rerun_line().map(|line| Interruption { by, ..found(cause, Confirmed, [Some(line)]) }))
}
