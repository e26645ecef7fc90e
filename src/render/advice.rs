//! The next step, fitted to the causes and to the job.

use itertools::Itertools;

use super::words;
use crate::model::{Cause, Explanation, Family, Job, Scheduler, State, hostlist};

/// A command in advice stands on a line of its own, after this.
pub const COMMAND: &str = "\n  ";

fn missing_evidence(told: &Explanation) -> Option<String> {
    let (job, scheduler, id) = (&told.job, told.cluster.scheduler, &told.job.label);
    let fetch = |why: &str, command: String| match told.is_stored {
        true => format!("{why}:{COMMAND}{command} | jobtrace import -"),
        false => format!("{why}. Save this, and add the file to --from:{COMMAND}{command}"),
    };
    let unrecorded =
        job.restart_count as usize > job.restarts.iter().filter(|restart| restart.attempt.is_some()).count();
    let is_vague = |cause| matches!(cause, Cause::Node | Cause::Requeued | Cause::Unknown);
    let vague = job.interruptions().filter(|told| is_vague(told.cause) && !told.kept_its_work).find_map(|told| told.at);
    match scheduler {
        Scheduler::Slurm if unrecorded || !job.count_is_exact && job.killed.is_none() => {
            let fields = "JobID,JobIDRaw,User,Submit,Eligible,Start,End,State,NodeList";
            let why = if unrecorded { "sacct shows earlier runs only with -D" } else { "Other runs may be missing" };
            Some(fetch(why, format!("sacct -D -X -P -j {} -o {fields}", job.number)))
        }
        Scheduler::Slurm => vague.map(|at| {
            let day = (at - crate::model::DAY).local(crate::model::Zone::UTC).date_naive();
            fetch("The nodes' events may give the exact cause", format!("sacctmgr -P show event Start={day}"))
        }),
        Scheduler::Pbs => (unrecorded || vague.is_some())
            .then(|| fetch("The server's and the mom's logs would say more", format!("tracejob -z -n 30 '{id}'"))),
    }
}

fn for_cause(cause: Cause, scheduler: Scheduler) -> Option<String> {
    let is_slurm = scheduler == Scheduler::Slurm;
    Some(match cause {
        Cause::NodeAdminDown => "An administrator took the node down; the job did nothing wrong.".into(),
        _ if cause.family() == Family::Launch => "The launch failed on the node's side, so tell the administrators; the script never ran.".into(),
        Cause::Preempted if is_slurm => "To keep work across a preemption, checkpoint on SIGTERM; or use a partition or QOS that is not preempted.".into(),
        Cause::Preempted => "Jobs in this queue can be preempted: checkpoint, or use a queue that is not.".into(),
        Cause::RequeuedCommand if is_slurm => "Slurm does not record who requeues a job. Look for `scontrol requeue` in the script, then ask the administrators.".into(),
                Cause::RequeuedExitCode => "The site requeues jobs on this exit code; exit with another to end for good.".into(),
_ => return None,
    })
}

fn for_nodes(job: &Job, scheduler: Scheduler) -> Vec<String> {
    let faults =
        job.interruptions().filter(|told| told.cause.family().is_site_fault()).flat_map(|told| &told.nodes).counts();
    let repeated =
        faults.iter().filter(|(_, count)| **count > 1).map(|(node, _)| (*node).clone()).sorted().collect_vec();
    let required = hostlist::expand(job.details.required_nodes.as_deref().unwrap_or("")).names;
    let is_pinned = repeated.iter().any(|node| required.contains(node));
    let list = words::nodes(&repeated);
    let avoid = match scheduler {
        _ if repeated.is_empty() => None,
        _ if is_pinned => Some(format!(
            "The job asks for {list} by name, and that node keeps failing: drop it from the request, and tell the administrators."
        )),
        Scheduler::Slurm => Some(format!(
            "{list} failed under this job more than once: tell the administrators, and submit with --exclude={}.",
            hostlist::compress(&repeated)
        )),
        Scheduler::Pbs => Some(format!("{list} failed under this job more than once: tell the administrators.")),
    };
    let twice = job.restarts.iter().any(|restart| restart.may_have_run_twice);
    avoid.into_iter().chain(twice.then(|| "The node came back with no reboot on record, so the old run may have gone on beside the new one: check the output files.".into())).collect()
}

fn for_reruns(told: &Explanation) -> Option<String> {
    let job = &told.job;
    let loses_work = |cause: Cause| {
        matches!(cause.family(), Family::Node | Family::Preempted | Family::Unknown)
            || matches!(cause, Cause::Requeued | Cause::RequeuedCommand)
    };
    if !job.restarts.iter().any(|restart| loses_work(restart.cause) && !restart.kept_its_work) {
        let may_not_requeue = job.killed.is_some()
            && job.details.may_requeue == Some(false)
            && told.cluster.scheduler == Scheduler::Slurm;
        return may_not_requeue.then(|| "The job was not allowed to be requeued. Submit a batch job with --requeue to have it run again by itself.".into());
    }
    Some(match told.cluster.scheduler {
        Scheduler::Pbs => "Each rerun starts the script from the top. Checkpoint, or submit with qsub -r n to have it fail instead.".into(),
        Scheduler::Slurm if told.site_appends_output || job.details.appends_output == Some(true) => "Each restart reruns the script from the top. Checkpoint, or submit with --no-requeue.".into(),
        Scheduler::Slurm => "Each restart reruns the script from the top and, without --open-mode=append, empties its output file. Checkpoint, or submit with --no-requeue.".into(),
    })
}

fn for_ending(job: &Job, scheduler: Scheduler) -> Option<&'static str> {
    let last = job.last();
    let share_used = last
        .start
        .zip(last.end)
        .zip(job.time_limit)
        .map(|((start, end), limit)| (end - start) as f64 / f64::from(limit));
    Some(match (last.state?, scheduler) {
        (State::Timeout, Scheduler::Slurm) if share_used.is_some_and(|share| share < 0.9) => {
            "It was ended well before its own time limit, as when its reservation runs out."
        }
        (State::Timeout, Scheduler::Slurm) => {
            "It reached its time limit. Ask for more, or checkpoint on a warning: --signal=B:USR1@300."
        }
        (State::Timeout, Scheduler::Pbs) if last.exit.is_some_and(|exit| matches!(exit.code, -12 | -28)) => {
            "It used up its CPU time (cput). Ask for more."
        }
        (State::Timeout, Scheduler::Pbs) => "It reached its walltime. Ask for more, or checkpoint.",
        (State::Cancelled, Scheduler::Pbs) if share_used.is_some_and(|share| share >= 1.0) => {
            "It was deleted after it had passed its walltime, which is how Maui ends an overrun. Ask for more, or checkpoint."
        }
        (State::Failed, Scheduler::Pbs) if last.exit.is_some_and(|exit| matches!(exit.code, -1 | -2 | -8 | -9)) => {
            "This code means that the node could not start the script, or open its output files. The mom's log says why."
        }
        (State::OutOfMemory, _) => "It ran out of memory. Ask for more.",
        _ => return None,
    })
}

pub fn advice(told: &Explanation) -> Vec<String> {
    let (job, scheduler) = (&told.job, told.cluster.scheduler);
    let remedies = told.stuck.iter().flat_map(|stuck| stuck.remedies.clone());
    let causes = job
        .interruptions()
        .map(|told| told.cause)
        .unique()
        .filter_map(|cause| for_cause(cause, scheduler))
        .unique()
        .take(2);
    let evidence = missing_evidence(told).filter(|_| !told.is_live && (told.stuck.is_none() || job.restart_count > 0));
    remedies
        .chain(evidence)
        .chain(for_nodes(job, scheduler))
        .chain(causes)
        .chain(for_reruns(told))
        .chain(for_ending(job, scheduler).map(str::to_owned))
        .collect()
}
