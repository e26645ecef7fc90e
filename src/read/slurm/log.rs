//! slurmctld.log, as a file or through syslog or the journal.

use crate::model::{
    Exit, JobId, Kind, NodeChange, NodeRecord, NodeState, Part, Record, Scheduler, State, Topic, hostlist,
};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{between, present, word_after};

/// The stamp and message of `[stamp] message`.
fn bracketed(line: &str) -> Option<(&str, &str)> {
    let inside = line.strip_prefix('[')?;
    let end = memchr::memchr(b']', inside.as_bytes())?;
    let stamp = match inside.as_bytes() {
        [b'0'..=b'9', ..] => &inside[..end],
        // The `thread_id` format goes on after the time.
        [b'A'..=b'Z', _, _, b' ', ..] => inside.get(..15).filter(|stamp| stamp.contains(':'))?,
        _ => return None,
    };
    Some((stamp, inside[end + 1..].trim_ascii_start()))
}

fn stamp_and_message(line: &str) -> Option<(&str, &str)> {
    if let found @ Some(_) = bracketed(line) {
        return found;
    }
    let Some((head, rest)) = line.split_once("slurmctld").filter(|(_, rest)| rest.starts_with(['[', ':'])) else {
        // grep puts a file name or a line number in front.
        let (prefix, rest) = line.split_at(line.find(":[")? + 1);
        return bracketed(rest).filter(|_| !prefix.contains(' '));
    };
    let message = rest.split_once(": ")?.1.trim_start_matches("slurmctld: ");
    let without_host = head.trim_end().rsplit_once(' ').map_or("", |(stamp, _)| stamp.trim());
    bracketed(message).or(Some((without_host, message)))
}

/// Drops the level, plugin and function names in front, which change between releases.
fn without_prefixes(mut text: &str) -> &str {
    while let Some(space) = text.bytes().position(|byte| byte == b' ').filter(|&space| text[..space].ends_with(':')) {
        text = text[space..].trim_ascii_start();
    }
    text
}

/// The id at the start of `123_4(130) ...`, its raw id, and the text after it.
fn job_token(text: &str) -> Option<(JobId<'_>, Option<u64>, &str)> {
    let length = text.bytes().position(|byte| b" ,:".contains(&byte)).unwrap_or(text.len());
    let (token, rest) = text.split_at(length);
    let (shown, raw) = match token.strip_suffix(')') {
        Some(token) => token.split_once('(')?,
        None => (token.strip_suffix("_*").unwrap_or(token), ""),
    };
    let rest = rest.trim_ascii_start();
    let rest = if rest.starts_with("SLUID=") { rest.split_once(' ').map_or("", |(_, rest)| rest) } else { rest };
    Some((JobId::slurm(shown)?, raw.parse().ok(), rest))
}

fn job_event(message: &str) -> Option<Record<'_>> {
    let start = memchr::memchr_iter(b'=', message.as_bytes())
        .find(|&equals| message[..equals].ends_with("JobId") || message[..equals].ends_with("JobID"))?;
    let (head, (id, raw_id, after)) = (&message[..start - 5], job_token(&message[start + 1..])?);
    let mut record = Record { id, raw_id, ..Record::default() };
    let first_word = |text: &'_ str| text.bytes().position(|byte| byte == b' ').unwrap_or(text.len());
    let rest_after = |mark: &str| after.strip_prefix(mark).map(|rest| &rest[..first_word(rest)]);
    record.kind = match without_prefixes(head).trim_ascii_end() {
        "" if after == "done" => return None,
        "" if after.starts_with("WEXITSTATUS") => {
            record.exit = Some(Exit { code: rest_after("WEXITSTATUS ")?.parse().ok()?, signal: 0 });
            Kind::Exited
        }
        "" if after.starts_with("WTERMSIG") => {
            record.exit = Some(Exit { code: 0, signal: rest_after("WTERMSIG ")?.parse().ok()? });
            Kind::Exited
        }
        "" if after.starts_with("OOM failure") => {
            record.state = Some(State::OutOfMemory);
            Kind::Exited
        }
        "" if after.starts_with("InitPrio") || head.contains("submit_batch") => Kind::Submitted,
        "Allocate" | "_slurm_rpc_allocate_resources" => {
            record.nodes = present(rest_after("NodeList=")?);
            record.resources.cpus = after
                .rsplit_once('#')
                .and_then(|(_, rest)| rest.strip_prefix("CPUs=")?.split(' ').next()?.parse().ok())
                .unwrap_or(0);
            record.partition =
                after.rsplit_once('=').filter(|(key, _)| key.ends_with("Partition")).map_or("", |(_, name)| name);
            if record.nodes.is_empty() { Kind::Submitted } else { Kind::Started }
        }
        "Started" => {
            (record.partition, record.nodes) = (rest_after("in ").unwrap_or(""), after.rsplit_once("on ")?.1);
            Kind::Started
        }
        "Requeuing" => Kind::Requeued,
        "requeue job" => {
            record.failed_node = rest_after("due to failure of node ")?;
            Kind::RequeuedForNode
        }
        "requeue" | "Requeue job" if after.starts_with("due to node failure") => Kind::RequeuedForNode,
        "requeue" if after.starts_with("per user/system") => Kind::RequeuedOnRequest,
        "Killing" => {
            record.failed_node = rest_after("on failed node ").or(rest_after("on DOWN node "))?;
            Kind::KilledByNode
        }
        "Batch" if after.starts_with("missing from") => {
            record.failed_node = rest_after("missing from batch node ").unwrap_or("");
            Kind::MissingFromNode
        }
        "preempted" if after.starts_with("has been requeued") => {
            record.by = word_after(after, "JobId=").and_then(|token| token.split('(').next()).unwrap_or("");
            Kind::Preempted
        }
        "preempted" if after.contains("killed") => Kind::KilledByPreemption,
        "Job dependency can't be satisfied, cancelling" => Kind::Cancelled,
        "Time limit exhausted for" | "Reservation ended for" => Kind::TimedOut,
        "Added" if after.starts_with("from crontab") => Kind::CronEntry,
        "REQUEST_KILL_JOB" => {
            record.by = rest_after("uid ").unwrap_or("");
            Kind::Cancelled
        }
        "Prolog launch failure," => Kind::PrologFailed,
        "prolog_slurmctld" if after.contains("exit status") || after.contains("failed") => Kind::PrologFailed,
        "Killing non-startable batch" => Kind::LaunchFailed,
        // Slurm itself waves the `from` form through, and a process that outlives its kill had long been launched.
        "slurmd error running" if after.starts_with("on ") && !after.ends_with("Kill task failed") => {
            record.failed_node = between(after, "=", ":").and_then(hostlist::only).unwrap_or("");
            Kind::LaunchFailed
        }
        words if words.starts_with("Can not create job credential") || words == "slurm_cred_create failure for" => {
            Kind::LaunchFailed
        }
        words => {
            record.failed_node = words.strip_prefix("Removing failed node ")?.strip_suffix(" from")?;
            Kind::LostNode
        }
    };
    // These lines print a task's raw id.
    if matches!(record.kind, Kind::PrologFailed | Kind::LaunchFailed) && id.part == Part::Whole {
        record.id.part = Part::Raw;
    }
    Some(record)
}

/// The nodes, what happened to them, and the reason given.
fn node_event(message: &str) -> Option<(&str, NodeChange, &str)> {
    let message = without_prefixes(message);
    if let Some(rest) = message.strip_prefix("Prolog or job env setup failure on node ") {
        return Some((rest.split(',').next()?, NodeChange::PrologFailed, ""));
    }
    if let Some(rest) = message.strip_prefix("Prolog/Epilog failure on nodes ") {
        return Some((rest.split(' ').next()?.trim_end_matches(','), NodeChange::PrologFailed, ""));
    }
    if let Some(rest) = message.strip_prefix("DRAIN/FAIL request for node ").filter(|rest| rest.ends_with(" jobs")) {
        return Some((rest.split(' ').next()?, NodeChange::SetDown, ""));
    }
    let (nodes, what) =
        ["node ", "Node ", "Nodes "].iter().find_map(|start| message.strip_prefix(start))?.split_once(' ')?;
    if let Some(reason) = what.strip_prefix("reason set to: ") {
        let change = Some(NodeChange::of_event(&NodeState::default(), reason, ""))
            .filter(|change| change.cause().is_some() && !change.takes_down());
        return Some((nodes, change.unwrap_or(NodeChange::ReasonSet), reason));
    }
    let change = match what.strip_prefix("state set to ") {
        Some(state) if state.starts_with("DOWN") => NodeChange::SetDown,
        Some(state) if state.starts_with("DRAIN") || state.starts_with("FAIL") => NodeChange::Drained,
        Some(_) => NodeChange::Resumed,
        None if what.starts_with("not responding, setting DOWN") => NodeChange::Unresponsive,
        None if what.starts_with("unexpectedly rebooted") => NodeChange::Rebooted,
        None if what.starts_with("not resumed by ResumeTimeout") => NodeChange::ResumeTimedOut,
        None if what.starts_with("returned to service") => NodeChange::Reconnected,
        None => return None,
    };
    Some((nodes, change, ""))
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let mut entry = lines.take(stamp_and_message)?;
    let cluster = sink.context.logged_cluster();
    sink.open(Scheduler::Slurm, cluster);
    loop {
        let ((stamp, message), line) = entry;
        put(stamp, message.trim_ascii_end(), line, lines.rest(), sink).unwrap_or_else(|| {
            if message.starts_with("slurmctld version ") {
                sink.recognise()
            }
        });
        // A job's output notice has the same kind of stamp, and its own reader.
        match lines.take(|line| stamp_and_message(line).filter(|(_, message)| !message.starts_with("error: ***"))) {
            Some(next) => entry = next,
            None => return Some(()),
        }
    }
}

/// A request to kill a job is logged before it is checked, and its refusal a few lines on.
fn is_refused_kill(event: &Record, following: &[&str]) -> bool {
    let refuses = |line: &&str| {
        let about = line.split_once("job_str_signal()").and_then(|(_, rest)| job_token(rest.split_once("JobId=")?.1));
        about.is_some_and(|(id, _, after)| id == event.id && after.contains("returned"))
    };
    event.kind == Kind::Cancelled && following.iter().take(8).any(refuses)
}

fn put(stamp: &str, message: &str, line: u64, following: &[&str], sink: &mut Sink) -> Option<()> {
    let of_job = job_event(message).filter(|event| !is_refused_kill(event, following));
    let event = of_job.map(Ok).or_else(|| node_event(message).map(Err))?;
    let Ok(at) = sink.clock.stamp(stamp).map_err(|why| {
        let reason = if stamp.contains(':') {
            format!("{stamp:?} {why}")
        } else {
            "the line has no time stamp: see LogTimeFormat in slurm.conf".into()
        };
        sink.skip(line, reason);
    }) else {
        return Some(());
    };
    match event {
        Ok(record) => sink.job(Topic::SchedulerLog, &mut Record { at: Some(at), ..record }, line),
        Err((nodes, change, reason)) => {
            for node in hostlist::expand(nodes).names {
                sink.node(
                    Topic::SchedulerLog,
                    NodeRecord { node, change, at: Some(at), reason: reason.to_owned(), ..NodeRecord::default() },
                    line,
                );
            }
        }
    }
    Some(())
}
