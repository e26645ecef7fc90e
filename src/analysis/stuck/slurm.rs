//! Why a Slurm job waits: its pending reason in plain words, checked against the nodes.

use itertools::Itertools;

use super::matcher::Outcome;
use super::{Wait, slurm_limits};
use crate::model::StuckCause::{self, Held, NeverSatisfiable, NodeUnhealthy, Unknown, Waiting};
use crate::model::{Kind, Scope, State, Stuck, Time, hostlist};

const RELEASE: &str = "Release it: scontrol release JOB";
const ADMIN_RELEASE: &str = "An administrator must release it: scontrol release JOB";
const CHANGE: &str = "Cancel it, and submit it again with a request that is allowed, or to another partition.";

/// The start of a reason, in lower case and without spaces; its cause; what it means; and what to do.
const REASONS: &[(&str, StuckCause, &str, &str)] = &[
    ("launchfailurelimit", Held, "Its launch failed too often, so Slurm holds it", ADMIN_RELEASE),
    ("jobholdmaxrequeue", Held, "It was requeued too often after failures, so Slurm holds it", ADMIN_RELEASE),
    ("launchfailed", Held, "Its launch failed on a node, so Slurm requeued it and holds it", RELEASE),
    (
        "userenvretrieval",
        Held,
        "Its owner's environment could not be loaded, so Slurm requeued it and holds it",
        RELEASE,
    ),
    ("jobrequeuedinheld", Held, "It was requeued with a hold", RELEASE),
    ("jobrequeuedinspecial", Held, "It was requeued with a hold, by scontrol requeuehold State=SpecialExit", RELEASE),
    ("specialexit", Held, "It exited with a code on which the site requeues and holds jobs", RELEASE),
    ("jobhelduser", Held, "It has a user hold", RELEASE),
    ("jobheldadmin", Held, "An administrator holds it", ADMIN_RELEASE),
    (
        "dependencynever",
        NeverSatisfiable,
        "A job that it depends on did not end as required",
        "Cancel it, or drop the dependency: scontrol update JobId=JOB Dependency=",
    ),
    (
        "partitiondown",
        Held,
        "Its partition is down",
        "An administrator must bring the partition up, or move the job: scontrol update JobId=JOB Partition=OTHER",
    ),
    (
        "partitioninactive",
        Held,
        "Its partition is inactive",
        "An administrator must bring the partition up, or move the job: scontrol update JobId=JOB Partition=OTHER",
    ),
    (
        "partitiontimelimit",
        NeverSatisfiable,
        "Its time limit is longer than its partition allows",
        "Shorten it: scontrol update JobId=JOB TimeLimit=HH:MM:SS",
    ),
    ("partitionnodelimit", NeverSatisfiable, "Its node count is outside what its partition allows", CHANGE),
    ("partitionconfig", NeverSatisfiable, "It asks for more than its partition has", CHANGE),
    ("badconstraints", NeverSatisfiable, "No nodes meet its constraints", CHANGE),
    ("constraints", Waiting, "No free nodes meet its constraints at present", ""),
    ("maxmemperlimit", NeverSatisfiable, "It asks for more memory per core or node than is allowed", CHANGE),
    ("invalidaccount", NeverSatisfiable, "Its account is not valid", CHANGE),
    ("invalidqos", NeverSatisfiable, "Its QOS is not valid", CHANGE),
    ("accountnotallowed", NeverSatisfiable, "Its account may not use its partition", CHANGE),
    ("qosnotallowed", NeverSatisfiable, "Its QOS may not be used in its partition", CHANGE),
    ("job'sqosnot", NeverSatisfiable, "Its QOS may not be used in its partition", CHANGE),
    ("job'saccountnot", NeverSatisfiable, "Its account may not use its partition", CHANGE),
    ("groupnotallowed", NeverSatisfiable, "Its owner is in no group that may use its partition", CHANGE),
    ("qosmin", NeverSatisfiable, "It asks for less than its QOS requires", CHANGE),
    ("reservationdeleted", NeverSatisfiable, "Its reservation was deleted", CHANGE),
    ("reservationinvalid", NeverSatisfiable, "Its reservation is not valid", CHANGE),
    ("deadline", NeverSatisfiable, "It cannot finish before its deadline", CHANGE),
    ("burstbufferoperation", Held, "A burst buffer operation failed", ADMIN_RELEASE),
    ("frontenddown", NodeUnhealthy, "The front-end node is down", "An administrator must bring it back."),
    ("nodedown", NodeUnhealthy, "A node that it needs is down", "An administrator must bring it back."),
    ("begintime", Waiting, "Nothing is wrong: its start time has not come", ""),
    ("resources", Waiting, "Nothing is wrong: the nodes that fit it are busy", ""),
    ("priority", Waiting, "Nothing is wrong: jobs of higher priority go first", ""),
    ("nodesrequired", Waiting, "Its nodes are busy, out of service, or kept for a partition of higher priority", ""),
    ("reservation", Waiting, "Its reservation has not begun, or is full", ""),
    ("licenses", Waiting, "The licences that it needs are in use", ""),
    ("prolog", Waiting, "Its prolog is running", ""),
    ("cleaning", Waiting, "Its last run is still being cleaned up", ""),
    ("scheddefer", Waiting, "The scheduler has not looked at it yet", ""),
    ("burstbuffer", Waiting, "It waits for burst buffer space or staging", ""),
    ("fedjoblock", Waiting, "The clusters of its federation are deciding where it runs", ""),
    ("maxpoweredupnodes", Waiting, "As many nodes are powered up as the site allows", ""),
    ("power", Waiting, "The site's power budget is in use", ""),
    ("nvidiaimexchannels", Waiting, "The IMEX channels are in use", ""),
    ("mpiportsbusy", Waiting, "The MPI ports are in use", ""),
];

pub fn diagnose(wait: &Wait) -> Stuck {
    // Snapshots of one moment can differ in how fully they give the reason.
    let newest = wait.current.iter().filter(|seen| seen.at.zip(wait.as_of).is_none_or(|(at, as_of)| at.near(as_of, 5)));
    let stating = newest.max_by_key(|seen| (seen.at, seen.reason.len())).or(wait.current.first());
    let reason = stating.map_or("", |seen| seen.reason);
    let is_current = stating.is_some_and(|seen| seen.kind == Kind::Snapshot);
    let key = match (reason.to_ascii_lowercase().replace([' ', '_'], ""), wait.job.last().state) {
        (key, Some(State::SpecialExit)) if !key.starts_with("jobrequeued") => "specialexit".into(),
        (key, _) if key.starts_with("uid") && key.contains("notingrouppermitted") => "groupnotallowed".into(),
        (key, state) if state == Some(State::ResvDelHold) || key.ends_with("wasdeleted") => "reservationdeleted".into(),
        (key, _) if key.ends_with("isinvalid") => "reservationinvalid".into(),
        (key, Some(State::RequeueHold)) if key.is_empty() => "jobrequeuedinheld".into(),
        (key, _) => key,
    };
    let found = wait.match_nodes();
    let from_nodes = wait.node_verdict(&found);
    let unhealthy = from_nodes.clone().filter(|stuck| {
        stuck.cause == NodeUnhealthy && (wait.site.lists_all_nodes() || wait.details.required_nodes.is_some())
    });
    let listed = REASONS.iter().find(|(start, ..)| key.starts_with(start));
    let mut stuck = match (slurm_limits::diagnose(wait, reason), listed) {
        (Some(limit), _) => limit,
        _ if key.starts_with("reqnodenotavail") => {
            from_nodes.unwrap_or_else(|| nodes_not_available(wait, reason, &found.outcome))
        }
        (_, None) if key.starts_with("dependency") => wait.on_dependency(),
        // A required node that is down outranks whatever else the job would only wait for.
        (_, Some((_, Waiting, ..)) | None) if unhealthy.is_some() => unhealthy.unwrap_or_else(|| unknown(wait)),
        (_, Some((start, cause, says, remedy))) => {
            with_particulars(wait, start, wait.verdict(*cause, *says, &[*remedy][..usize::from(!remedy.is_empty())]))
        }
        _ if key.is_empty() && is_current => {
            wait.verdict(Waiting, "Nothing seems wrong: the scheduler gives no reason yet", &[]).likely()
        }
        _ => unknown(wait),
    };
    if matches!(stuck.cause, NodeUnhealthy | Waiting)
        || key.contains("constraints")
        || key == "partitionconfig"
        || key == "partitionnodelimit"
    {
        stuck.narrowing = found.narrowing;
    }
    let line = stating.filter(|_| !reason.is_empty()).map(|seen| {
        wait.engine.cite(
            seen.origin,
            if is_current {
                format!("its reason is {reason}")
            } else {
                format!("it was last blocked by {reason}; accounting does not keep this current")
            },
        )
    });
    stuck.evidence.splice(..0, line);
    if is_current { stuck } else { stuck.likely() }
}

fn unknown(wait: &Wait) -> Stuck {
    wait.verdict(
        Unknown,
        "The evidence does not say why it waits",
        &["Ask Slurm now: scontrol show job JOB | jobtrace explain JOB --from -"],
    )
}

/// Adds the limit, dependency or time that the reason is about.
fn with_particulars(wait: &Wait, reason: &str, mut stuck: Stuck) -> Stuck {
    let of_partition = |key, label: &str| {
        wait.queue(key).map(|setting| {
            wait.cite_setting(setting, format!("partition {} has {label}={}", setting.name, setting.value))
        })
    };
    let last = wait.job.last();
    let delay = last.eligible.zip(last.submit).map(|(eligible, submit)| eligible - submit);
    if reason == "begintime"
        && wait.job.restart_count > 0
        && wait.details.is_cron.is_none()
        && delay.is_some_and(|delay| delay <= 600)
    {
        stuck.says = "It is in the short pause that Slurm puts after a requeue".into();
    }
    let (particular, line) = match reason {
        "dependencynever" => (wait.details.dependency.clone(), None),
        "begintime" => {
            (last.eligible.map(|at| format!("it may start at {}", at.plain(wait.engine.cluster.zone))), None)
        }
        "badconstraints" | "constraints" => (wait.details.features.clone(), None),
        "reservation" | "reservationdeleted" | "reservationinvalid" => (wait.details.reservation.clone(), None),
        "partitiontimelimit" => (
            wait.queue("maxtime").map(|setting| format!("at most {}", setting.value)),
            of_partition("maxtime", "MaxTime"),
        ),
        "partitionnodelimit" => (
            wait.queue("maxnodes").filter(|setting| setting.value != "UNLIMITED").map(|setting| {
                format!("it asks for {}, of at most {}", wait.job.last().resources.nodes, setting.value)
            }),
            of_partition("maxnodes", "MaxNodes").filter(|line| !line.says.ends_with("UNLIMITED")),
        ),
        "partitiondown" | "partitioninactive" => (wait.job.partition.clone(), of_partition("state", "State")),
        "launchfailed" => {
            (wait.job.restarts.last().map(|restart| restart.nodes.join(",")).filter(|nodes| !nodes.is_empty()), None)
        }
        _ => (None, None),
    };
    stuck.says.extend(particular.map(|particular| format!(" ({particular})")));
    match reason {
        "constraints" => stuck.waiting_helps(None),
        "nodesrequired" if !wait.site.lists_all_nodes() => stuck.waiting_helps(None),
        _ => stuck,
    }
    .citing(line)
}

/// `ReqNodeNotAvail`, where the nodes' own states do not explain it.
fn nodes_not_available(wait: &Wait, reason: &str, outcome: &Outcome) -> Stuck {
    let listed =
        reason.split_once("UnavailableNodes:").map(|(_, list)| hostlist::expand(list).names).unwrap_or_default();
    let settings = &wait.site.settings;
    if reason.contains("maintenance") {
        let maintenance = settings
            .within(Scope::Reservation)
            .find(|setting| setting.key == "flags" && setting.value.contains("MAINT"));
        let lines = maintenance.map(|setting| {
            let times = ["starttime", "endtime"]
                .into_iter()
                .filter_map(|key| settings.value(Scope::Reservation, &setting.name, key)?.parse().ok());
            wait.cite_setting(
                setting,
                format!(
                    "reservation {} runs from {}",
                    setting.name,
                    times.map(|at| Time(at).plain(wait.engine.cluster.zone)).join(" to ")
                ),
            )
        });
        let remedy = "It starts after the maintenance, or sooner with a time limit that ends before it.";
        return wait.verdict(Waiting, "Its time limit reaches into a maintenance reservation", &[remedy]).citing(lines);
    }
    match outcome {
        Outcome::Fits if wait.site.lists_all_nodes() => {
            wait.verdict(Waiting, "Its nodes are in service, but busy or kept for another job", &[]).likely()
        }
        _ if listed.is_empty() => wait.verdict(
            Unknown,
            "A node that it needs is not available, and the evidence does not say why",
            &["Run scontrol show job JOB and scontrol show node, and import their output."],
        ),
        _ => {
            let says = format!("It needs nodes that are not available: {}", hostlist::compress(&listed));
            Stuck {
                nodes: listed,
                ..wait.verdict(NodeUnhealthy, says, &["See why with sinfo -R; an administrator must bring them back."])
            }
            .likely()
        }
    }
}
