//! Checks of a Slurm cluster.

use super::{Check, Survey, finding};
use crate::model::{DAY, Finding, NodeState, Topic};
use crate::store::Result;

pub const CHECKS: &[Check] = &[drained_and_forgotten, held_after_failed_launch, runaway_rows, output_erased];

const FORGOTTEN_AFTER: i64 = 7 * DAY;

fn drained_and_forgotten(survey: &Survey) -> Result<Option<Finding>> {
    let evidence =
        survey.site.nodes.iter().filter(|node| NodeState::parse(&node.state).is_unhealthy()).filter_map(|node| {
            let out = Some(node.as_of? - node.since?).filter(|out| *out >= FORGOTTEN_AFTER)?;
            Some(survey.engine.cite(node.origin, format!("{}, for {} days", node.trouble(), out / DAY)))
        });
    finding(
        "node_drained_and_forgotten",
        "Some nodes have been out of service for over a week",
        evidence,
        "Repair them, then: scontrol update NodeName=NODE State=RESUME",
    )
}

fn held_after_failed_launch(survey: &Survey) -> Result<Option<Finding>> {
    let is_held = |reason: &String| {
        ["launch", "user env", "user_env", "JobHoldMaxRequeue"].iter().any(|start| reason.starts_with(start))
    };
    let held = survey.open_jobs.iter().filter(|job| job.last().reason.as_ref().is_some_and(is_held));
    let advice = "Fix the node, then scontrol release JOB. Where a prolog failed, SchedulerParameters=nohold_on_prolog_fail lets jobs try another node by themselves.";
    finding(
        "held_after_failed_launch",
        "Some jobs are held after a failed launch, and will not run until released",
        held.map(|job| survey.cite_job(job, "is held")),
        advice,
    )
}

/// Accounting goes on showing them as running long after their time limit, and the controller does not list them.
fn runaway_rows(survey: &Survey) -> Result<Option<Finding>> {
    let coverage = survey.engine.store.coverage(survey.engine.cluster.id)?;
    let is_accounting = |source: &str| {
        coverage.iter().filter(|own| own.topic == Topic::Accounting && own.source == source).find_map(|own| own.period)
    };
    let evidence = survey.running().filter_map(|job| {
        let due = job.last().start? + i64::from(job.time_limit?) + DAY;
        let line = survey.cite_job(job, "is still RUNNING in accounting, over a day past its time limit");
        // Only the dump that shows the row can say how late it still ran; a newer one may just not have asked.
        (job.last().last_seen < Some(due) && is_accounting(&line.source)?.to > due).then_some(line)
    });
    finding(
        "runaway_jobs",
        "Accounting has rows that never ended",
        evidence,
        "An administrator can list and close them: sacctmgr show runawayjobs",
    )
}

fn output_erased(survey: &Survey) -> Result<Option<Finding>> {
    let settings = &survey.site.settings;
    let requeues = settings.server("jobrequeue").is_none_or(|setting| setting.is_true());
    let erases = settings.server("jobfileappend").filter(|setting| requeues && !setting.is_true());
    let evidence = erases.map(|setting| survey.cite(setting, "JobFileAppend is off while jobs may be requeued"));
    finding(
        "rerun_erases_output",
        "A rerun empties the job's output file, and with it the message that says why it restarted",
        evidence,
        "Set JobFileAppend=1 in slurm.conf, or have users submit with --open-mode=append.",
    )
}
