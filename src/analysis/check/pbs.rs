//! Checks of a Torque, Maui or PBS Pro site.

use itertools::Itertools;

use super::{Check, Survey, finding};
use crate::model::{Cause, Finding, HOUR, Job, NodeState, Scope, Setting, hostlist};
use crate::store::Result;

pub const CHECKS: &[Check] = &[
    scheduler_not_running,
    scheduling_disabled,
    pbs_sched_beside_maui,
    node_free_but_unhealthy,
    queue_stopped,
    maxnode_not_enforced,
    maxproc_not_enforced,
    neednodes_not_enforced,
    plist_not_enforced,
    preemption_loop,
];

fn scheduler_not_running(survey: &Survey) -> Result<Option<Finding>> {
    let evidence = survey.site.no_scheduler().map(|setting| survey.cite(setting, "the scheduler is not running"));
    finding(
        "scheduler_not_running",
        "No scheduler is running, so no job starts",
        evidence,
        "Start maui (or pbs_sched), and look in its log for why it stopped.",
    )
}

fn scheduling_disabled(survey: &Survey) -> Result<Option<Finding>> {
    let evidence = survey
        .site
        .settings
        .server("scheduling")
        .filter(|setting| !setting.is_true())
        .map(|setting| survey.cite(setting, "scheduling = False"));
    let effect = if survey.site.uses("maui").is_some() {
        "Maui ignores that and goes on starting jobs"
    } else {
        "no job starts"
    };
    finding(
        "scheduling_disabled",
        format!("Scheduling is switched off on the server; {effect}"),
        evidence,
        "qmgr -c 'set server scheduling = True'. To pause Maui, use schedctl -s.",
    )
}

fn pbs_sched_beside_maui(survey: &Survey) -> Result<Option<Finding>> {
    let site = &survey.site;
    let is_stopped = site.running("pbs_sched").is_some_and(|setting| !setting.is_true());
    let port = site
        .settings
        .get(Scope::Listing, "maui", "port_taken")
        .map(|setting| survey.cite(setting, "Maui could not bind the scheduler's port"));
    let own = site.uses("pbs_sched").map(|setting| survey.cite(setting, "pbs_sched is at work"));
    let evidence = own.into_iter().chain(port).filter(|_| site.uses("maui").is_some() && !is_stopped);
    finding(
        "pbs_sched_running",
        "pbs_sched starts jobs behind Maui's back, so Maui's limits do nothing",
        evidence,
        "Stop pbs_sched and keep it from starting at boot, then restart Maui.",
    )
}

fn node_free_but_unhealthy(survey: &Survey) -> Result<Option<Finding>> {
    let sick = survey
        .site
        .nodes
        .iter()
        .filter(|node| node.error_message().is_some() && !NodeState::parse(&node.state).is_unhealthy());
    let advice = "Fix what the message names (for a full spool, free space there), restart pbs_mom on the node, then release deferred jobs with releasehold -a.";
    finding(
        "node_free_but_unhealthy",
        "Some nodes look free to the server but report an error, so Maui gives them no jobs",
        sick.map(|node| survey.engine.cite(node.origin, node.trouble())),
        advice,
    )
}

fn queue_stopped(survey: &Survey) -> Result<Option<Finding>> {
    let settings = &survey.site.settings;
    let accepts_jobs = |queue: &str| settings.get(Scope::Queue, queue, "enabled").is_none_or(Setting::is_true);
    let stopped = settings
        .within(Scope::Queue)
        .filter(|setting| setting.key == "started" && !setting.is_true() && accepts_jobs(&setting.name));
    finding(
        "queue_stopped",
        "Some queues accept jobs but start none",
        stopped.map(|setting| survey.cite(setting, format!("queue {} is stopped", setting.name))),
        "Start it with qstart QUEUE, or close it with qdisable QUEUE.",
    )
}

fn maxnode_not_enforced(survey: &Survey) -> Result<Option<Finding>> {
    let limits =
        survey.site.settings.within(Scope::Maui).filter(|setting| setting.key.starts_with("maxnode")).collect_vec();
    let cores = survey.site.nodes.iter().filter_map(|node| node.facts.cpus).max();
    let nodes = limits.first().and_then(|setting| setting.value.rsplit(',').next()?.parse::<u64>().ok());
    let advice = match nodes.zip(cores) {
        Some((nodes, cores)) => format!(
            "Use MAXPROC={} instead ({nodes} nodes of {cores} cores), and restart Maui.",
            nodes.saturating_mul(cores.into())
        ),
        None => "Use MAXPROC instead, set to the nodes times their cores, and restart Maui.".into(),
    };
    let evidence = limits.iter().map(|setting| {
        survey.cite(setting, format!("{} sets {}={}", setting.name, setting.key.to_uppercase(), setting.value))
    });
    finding(
        "maxnode_not_enforced",
        "Maui counts every Torque job as zero nodes, so MAXNODE limits nothing",
        evidence,
        advice,
    )
}

fn maxproc_not_enforced(survey: &Survey) -> Result<Option<Finding>> {
    let settings = &survey.site.settings;
    // Accounting that merely stops before a job's end does not show that the jobs ran together.
    let running = survey.running().filter(|job| job.last().last_seen.is_some() || job.details != Default::default());
    let in_use = running
        .filter_map(|job| Some((job.user.as_deref()?, u64::from(job.last().resources.cpus))))
        .into_grouping_map()
        .sum();
    let evidence = in_use.into_iter().sorted().filter_map(|(user, cores)| {
        let limit = [user, "DEFAULT"]
            .iter()
            .find_map(|name| settings.get(Scope::Maui, &format!("USERCFG[{name}]"), "maxproc"))?;
        let hard = limit.value.rsplit(',').next()?.parse::<u64>().ok()?;
        (cores > hard).then(|| survey.cite(limit, format!("{user} runs {cores} cores against MAXPROC={hard}")))
    });
    finding(
        "maxproc_not_enforced",
        "Some users run more than MAXPROC allows",
        evidence,
        "Something other than Maui starts jobs, usually pbs_sched: stop it. Maui reads maui.cfg only when it starts.",
    )
}

fn neednodes_not_enforced(survey: &Survey) -> Result<Option<Finding>> {
    let strays = |job: &Job| {
        let wanted =
            survey.site.settings.value(Scope::Queue, job.partition.as_deref()?, "resources_default.neednodes")?;
        let is_property = |word: &&str| !word.contains('=') && word.parse::<u32>().is_err();
        let hosts = hostlist::expand(&job.last().nodes).names;
        let lacks = |features: &Vec<String>| {
            wanted
                .split(':')
                .filter(is_property)
                .any(|word| !features.iter().any(|own| own == word) && !hosts.iter().any(|host| host == word))
        };
        let node = survey
            .site
            .nodes
            .iter()
            .find(|node| hosts.contains(&node.name) && node.facts.features.as_ref().is_some_and(lacks))?;
        Some(survey.cite_job(job, format!("runs on {}, which lacks its queue's {wanted}", node.name)))
    };
    finding(
        "queue_neednodes_not_enforced",
        "Jobs run on nodes outside their queue's set",
        survey.running().filter_map(strays),
        "Only Maui applies a queue's neednodes. Schedule with Maui and stop pbs_sched.",
    )
}

/// A PLIST is added to the system's list, which by default holds every partition.
fn plist_not_enforced(survey: &Survey) -> Result<Option<Finding>> {
    let (system, others): (Vec<_>, Vec<_>) = survey
        .site
        .settings
        .within(Scope::Maui)
        .filter(|setting| setting.key == "plist")
        .partition(|setting| setting.name.starts_with("SYSCFG"));
    let leaking = others.into_iter().filter(|setting| system.is_empty() && !setting.value.ends_with('&'));
    let evidence = leaking.map(|setting| survey.cite(setting, format!("{} has PLIST={}", setting.name, setting.value)));
    finding(
        "plist_not_enforced",
        "PLIST restricts nobody, so jobs spill into other partitions",
        evidence,
        "Add the line `SYSCFG[base] PLIST=` to maui.cfg, and restart Maui.",
    )
}

/// Maui requeues the victim, the server refuses the preemptor because the node is still in use, and it all repeats.
fn preemption_loop(survey: &Survey) -> Result<Option<Finding>> {
    const ROUNDS: usize = 3;
    let jobs = survey
        .restarted_jobs(|line| line.causes.iter().filter(|cause| **cause == Cause::Preempted).count() >= ROUNDS)?;
    let evidence = jobs.iter().filter_map(|job| {
        let preemptions = job.restarts.iter().filter(|restart| restart.cause == Cause::Preempted).collect_vec();
        let repeats = |round: &[&crate::model::Interruption]| {
            round[0].by == round[ROUNDS - 1].by
                && (round[0].by.is_some()
                    || round[0].at.zip(round[ROUNDS - 1].at).is_some_and(|(first, last)| last - first <= 3 * HOUR))
        };
        let by = preemptions.windows(ROUNDS).find(|round| repeats(round))?[0]
            .by
            .as_ref()
            .map_or(String::new(), |by| format!(" for job {by}, which did not start"));
        Some(survey.cite_job(job, format!("was preempted {} times{by}", preemptions.len())))
    });
    finding(
        "preemption_loop",
        "Maui preempts the same job again and again without starting the preemptor",
        evidence,
        "Set DEFERTIME 0 in maui.cfg, so that the preemptor is tried again at once, and release its hold with releasehold -a.",
    )
}
