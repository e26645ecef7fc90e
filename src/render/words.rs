//! The phrases that text and HTML share.

use itertools::Itertools;

use crate::model::{
    Cause, ClusterStatus, Confidence, DAY, Explanation, Family, HOUR, Incident, IncidentStory, Interruption, Job, Loss,
    Outage, Pattern, Scheduler, State, Topic, Zone, hostlist,
};

pub const UPPER_BOUND: &str = "Lost hours are upper bounds: the scheduler cannot see checkpoints.";

/// `1 job`, `2,000 jobs`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub fn grouped(number: u64) -> String {
    number.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// With as many digits as mean anything.
pub fn amount(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        ..0.01 => "<0.01".into(),
        ..1.0 => format!("{number:.2}"),
        ..100.0 => format!("{number:.1}"),
        _ => grouped(number.round() as u64),
    }
}

pub fn known_amount(number: Option<f64>) -> String {
    number.map_or("unknown".into(), amount)
}

pub fn duration(seconds: i64) -> String {
    let pair = |big: i64, unit: &str, small: i64, small_unit: &str| {
        if small == 0 { format!("{big} {unit}") } else { format!("{big} {unit} {small} {small_unit}") }
    };
    match seconds {
        ..120 => format!("{seconds} s"),
        120..HOUR => format!("{} min", seconds / 60),
        HOUR..DAY => pair(seconds / HOUR, "h", seconds % HOUR / 60, "min"),
        _ if seconds >= 730 * DAY => format!("{} years", seconds / (365 * DAY)),
        _ => pair(seconds / DAY, "d", seconds % DAY / HOUR, "h"),
    }
}

/// `a, b, c and 4 more`.
pub fn some_of<S: AsRef<str>>(items: &[S], most: usize) -> String {
    let shown = items.iter().take(most).map(AsRef::as_ref).join(", ");
    if items.len() > most { format!("{shown} and {} more", grouped((items.len() - most) as u64)) } else { shown }
}

pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.to_owned() } else { text.chars().take(most - 1).chain(['…']).collect() }
}

pub fn nodes(names: &[String]) -> String {
    let list = hostlist::compress(names);
    if list.len() > 60 { format!("{} ({})", shortened(&list, 44), count(names.len(), "node")) } else { list }
}

/// A cause as a noun.
pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Node => "node failure",
        Cause::NodeUnresponsive => "node not responding",
        Cause::NodeReboot => "node reboot",
        Cause::NodeAdminDown => "node set down",
        Cause::NodeResumeTimeout => "node did not power up",
        Cause::Launch => "failed launch",
        Cause::LaunchProlog => "failed prolog",
        Cause::LaunchError => "launch error",
        Cause::Preempted => "preemption",
        Cause::Requeued => "requeue",
        Cause::RequeuedCommand => "requeue command",
        Cause::RequeuedExitCode => "requeue on exit code",
        Cause::RequeuedCron => "next scrontab run",
        Cause::Unknown => "cause unknown",
    }
}

pub fn family(family: Family) -> &'static str {
    match family {
        Family::Node => "node failure",
        Family::Launch => "failed launch",
        Family::Preempted => "preemption",
        Family::Requeued => "requeue",
        Family::Unknown => "unknown cause",
    }
}

/// What happened, as a clause: `cn004 stopped responding`.
pub fn happening(cause: Cause, at_fault: &[String], by: Option<&str>, reason: Option<&str>) -> String {
    let node = if at_fault.is_empty() { "a node".into() } else { nodes(at_fault) };
    let on = if at_fault.is_empty() { String::new() } else { format!(" on {node}") };
    let why = reason.map_or(String::new(), |reason| format!(" ({reason})"));
    match (cause, by) {
        (Cause::Node, _) => format!("{node} failed"),
        (Cause::NodeUnresponsive, _) => format!("{node} stopped responding"),
        (Cause::NodeReboot, _) => format!("{node} rebooted"),
        (Cause::NodeAdminDown, by) => format!("{} set {node} down{why}", by.unwrap_or("an administrator")),
        (Cause::NodeResumeTimeout, _) => format!("{node} did not power up"),
        (Cause::LaunchProlog, _) => format!("the prolog failed{on}"),
        (Cause::Launch | Cause::LaunchError, _) => format!("the launch failed{on}{why}"),
        (Cause::Preempted, Some(by)) => format!("preempted by job {by}"),
        (Cause::Preempted, None) => "preempted by another job".into(),
        (Cause::RequeuedCommand, Some(by)) => format!("requeued by {by}"),
        (Cause::RequeuedCommand, None) => "requeued by a command".into(),
        (Cause::RequeuedExitCode, _) => "requeued for its exit code".into(),
        (Cause::RequeuedCron, _) => "queued for its next scrontab run".into(),
        (Cause::Requeued, _) => "requeued".into(),
        (Cause::Unknown, _) => "cause unknown".into(),
    }
}

pub fn interruption(told: &Interruption) -> String {
    let clause = happening(told.cause, &told.nodes, told.by.as_deref(), told.reason.as_deref());
    if told.confidence == Some(Confidence::Likely) { format!("{clause}, likely") } else { clause }
}

pub fn loss(loss: Loss) -> Option<String> {
    let gpus = loss
        .gpu_hours
        .filter(|hours| *hours > 0.0)
        .map_or(String::new(), |hours| format!(" and {} GPU-hours", amount(hours)));
    loss.cpu_hours.filter(|hours| *hours >= 0.01).map(|hours| format!("up to {} CPU-hours{gpus}", amount(hours)))
}

fn standing(job: &Job) -> String {
    let last = job.last();
    let word = last.state_word.as_deref().unwrap_or("in an unknown state");
    let exit =
        last.exit.filter(|_| last.state == Some(State::Failed)).map_or(String::new(), |exit| match exit.signal {
            0 => format!(" with exit code {}", exit.code),
            signal => format!(" on signal {signal}"),
        });
    match last.state {
        Some(State::Requeued) => "was REQUEUED, with no later run on record,".into(),
        Some(state) if state.has_ended() => format!("ended {word}{exit}"),
        Some(state) if state.is_running() && !last.nodes.is_empty() => {
            format!("is {word} on {}", shortened(&last.nodes, 40))
        }
        _ => format!("is {word}"),
    }
}

pub fn times(number: u32) -> String {
    match number {
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{} times", grouped(number.into())),
    }
}

pub fn headline(told: &Explanation) -> String {
    let job = &told.job;
    let name = job.name.as_ref().map_or(String::new(), |name| format!(" ({})", shortened(name, 40)));
    if !told.members.is_empty() {
        let sizes = told
            .members
            .iter()
            .map(|member| (member.last().state_word.as_deref().unwrap_or("unknown"), member.task_count()));
        let states = sizes
            .into_grouping_map()
            .sum()
            .into_iter()
            .sorted_by_key(|(word, count)| (std::cmp::Reverse(*count), *word));
        let states = states.map(|(word, count)| format!("{} {word}", grouped(count))).join(", ");
        let restarted = told.members.iter().filter(|member| member.restart_count > 0).count();
        let (whole, part) = if matches!(job.part, crate::model::Part::Component(_)) {
            ("Heterogeneous job", "component")
        } else {
            ("Array", "task")
        };
        return format!(
            "{whole} {}{name} has {}: {states}. {} restarted.",
            job.number,
            count(told.members.iter().map(Job::task_count).sum::<u64>(), part),
            if restarted == 0 { "None".into() } else { restarted.to_string() }
        );
    }
    let restarts = match (job.restart_count, job.count_is_exact) {
        (0, true) => "and never restarted".into(),
        (0, false) => "and shows no sign of a restart".into(),
        (count, true) => format!("and has restarted {}", times(count)),
        (count, false) => format!("and has restarted at least {}", times(count)),
    };
    format!("Job {}{name} {} {restarts}.", job.label, standing(job))
}

/// `3 by node failure, 1 by preemption`.
pub fn tally<'i>(restarts: impl IntoIterator<Item = &'i Interruption>) -> String {
    let counts = restarts.into_iter().map(|restart| restart.cause).counts();
    counts
        .into_iter()
        .sorted_by_key(|(own, count)| (std::cmp::Reverse(*count), *own))
        .map(|(own, count)| format!("{} × {}", grouped(count as u64), cause(own)))
        .join(", ")
}

/// The sentences after the headline.
pub fn verdict(job: &Job) -> Vec<String> {
    // Beside the reason why it waits, a bare "Cause" would be read as that of the wait.
    let waits = job.last().state.is_some_and(State::is_waiting);
    let mut sentences = Vec::new();
    let known = job.restarts.iter().filter(|restart| restart.cause != Cause::Unknown).collect_vec();
    match known[..] {
        [] if job.restart_count > 0 => sentences.push("Nothing on record says why it restarted.".into()),
        [] => {}
        [only] if job.restart_count == 1 && !waits => sentences.push(format!("Cause: {}.", interruption(only))),
        [only] => sentences.push(format!("Restart {}: {}.", only.restart.unwrap_or(0), interruption(only))),
        _ if known.len() as u32 == job.restart_count
            && known.iter().map(|restart| interruption(restart)).all_equal() =>
        {
            sentences.push(format!("Each time: {}.", interruption(known[0])))
        }
        _ => sentences.push(format!("Causes: {}.", tally(&job.restarts))),
    }
    sentences.extend(job.killed.iter().map(|killed| format!("Its last run was cut short: {}.", interruption(killed))));
    // The scheduler ends a job at its limit; it does not restart it.
    let timed_out = job.attempts.iter().any(|attempt| attempt.state == Some(State::Timeout));
    let used_its_time = |limit: i64| {
        job.attempts.iter().any(|attempt| {
            attempt
                .start
                .zip(attempt.end)
                .is_some_and(|(start, end)| end - start >= limit / 2 && attempt.state == Some(State::Requeued))
        })
    };
    let life = job
        .first_submission
        .not_before
        .map(|(at, _)| at)
        .or(job.times().min().filter(|_| job.attempts[0].ordinal == 0))
        .zip(job.restarts.last().and_then(|restart| restart.at));
    if let Some(limit) =
        job.time_limit.map(i64::from).filter(|limit| job.restart_count > 0 && !timed_out && !used_its_time(*limit))
    {
        let is_cron = known.iter().any(|restart| restart.cause == Cause::RequeuedCron);
        if !is_cron
            && (known.len() as u32 == job.restart_count || life.is_some_and(|(first, last)| last - first < limit))
        {
            sentences.push(format!("The time limit ({}) was not the cause.", duration(limit)));
        }
    }
    sentences.extend(loss(job.loss()).map(|lost| format!("It lost {lost}.")));
    sentences
}

pub fn victims(incident: &Incident) -> String {
    match (incident.requeued.len(), incident.killed.len()) {
        (0, 0) => "no job on record was hit".into(),
        (requeued, 0) => format!("{} requeued", count(requeued, "job")),
        (0, killed) => format!("{} killed", count(killed, "job")),
        (requeued, killed) => format!("{} requeued and {} killed", count(requeued, "job"), grouped(killed as u64)),
    }
}

/// What happened in an incident, as a clause.
pub fn incident_clause(story: &IncidentStory) -> String {
    let incident = &story.incident;
    let by = story.hits.iter().find_map(|hit| hit.by.as_deref());
    let reason = story.outages.iter().find_map(|outage| outage.reason.as_deref());
    let clause = happening(incident.cause, &incident.nodes, by, reason);
    let subject = if incident.cause.family().is_site_fault() {
        ""
    } else if story.hits.len() == 1 {
        "a job was "
    } else {
        "jobs were "
    };
    format!("{subject}{clause}{}", if incident.confidence == Some(Confidence::Likely) { " (likely)" } else { "" })
}

pub fn incident_sentence(story: &IncidentStory) -> String {
    let incident = &story.incident;
    let lost = loss(incident.loss).map_or(String::new(), |lost| format!(", losing {lost}"));
    let unnamed = if incident.cause.family() == Family::Node && incident.nodes.is_empty() {
        " Which node is not recorded."
    } else {
        ""
    };
    format!(
        "At {} {}: {}{lost}.{unnamed}",
        incident.at.plain(story.cluster.zone),
        incident_clause(story),
        victims(incident)
    )
}

pub fn pattern(pattern: &Pattern) -> String {
    match pattern {
        Pattern::SharedCause { nodes } => format!(
            "{nodes} nodes failed at once, which points to something they share: power, a switch, a file system or the controller's link."
        ),
        Pattern::Flapping { node, faults } => format!("{node} flaps: it failed {faults} times within a week of this."),
        Pattern::RestartLoop { job, restarts } => {
            format!("Job {job} is in a restart loop, with {}.", count(*restarts, "restart"))
        }
        Pattern::PreemptedInTurn { by, jobs } => {
            format!("When job {by} started again it preempted {} in turn.", some_of(jobs, 6))
        }
        Pattern::MayHaveRunTwice { jobs } => format!(
            "The node came back with no reboot on record, so perhaps only contact was lost: {} may have run twice at once.",
            some_of(jobs, 6)
        ),
    }
}

pub fn outage_end(outage: &Outage, zone: Zone) -> String {
    outage.until.map_or("no return on record".into(), |until| {
        format!("back at {}, after {}", until.plain(zone), duration(until - outage.from))
    })
}

pub fn topic(topic: Topic) -> &'static str {
    match topic {
        Topic::Accounting => "accounting",
        Topic::CompletionLog => "job completion log",
        Topic::SchedulerLog => "scheduler logs",
        Topic::NodeEvents => "node events",
        Topic::JobSnapshot => "job snapshots",
        Topic::NodeSnapshot => "node snapshots",
        Topic::JobOutput => "job output notices",
        Topic::Settings => "settings",
    }
}

/// What the evidence lacks, and what that costs.
pub fn gaps(status: &ClusterStatus) -> Vec<String> {
    let zone = status.cluster.zone;
    let holes = status.topics.iter().flat_map(|own| {
        own.gaps
            .iter()
            .map(|gap| format!("No {} from {} to {}.", topic(own.topic), gap.from.plain(zone), gap.to.plain(zone)))
    });
    let is_slurm = status.cluster.scheduler == Scheduler::Slurm;
    let missing = [
        (!status.has(Topic::Accounting), "No accounting, so owners and lost hours may be unknown."),
        (
            is_slurm && !status.has(Topic::NodeEvents) && !status.has(Topic::SchedulerLog),
            "No node events (sacctmgr show event) or slurmctld.log, so causes stop at their family.",
        ),
        (!is_slurm && !status.has(Topic::SchedulerLog), "No server or mom logs, so most reruns have no cause."),
        (!status.has(Topic::NodeSnapshot), "No node snapshot, so present node states are unknown."),
    ];
    let failed = status.last_failed.filter(|at| Some(*at) > status.last_collected);
    let failed = failed.map(|at| format!("The latest collection, at {}, failed.", at.plain(zone)));
    let unfinished =
        status.unfinished.iter().map(|source| format!("The import of {source} was interrupted: run it again."));
    holes
        .chain(missing.into_iter().filter(|(is_missing, _)| *is_missing).map(|(_, says)| says.to_owned()))
        .chain(unfinished)
        .chain(failed)
        .collect()
}
