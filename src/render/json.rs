//! The JSON that scripts depend on (docs/json.md). Times carry the cluster's offset, and unknown is null.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::advice::advice;
use super::words;
use crate::analysis::reliability::Reliability;
use crate::analysis::statistics::{GroupBy, LossRow};
use crate::model::{
    Attempt, Cluster, ClusterStatus, Explanation, Incident, IncidentStory, Interruption, Job, JobLine, Loss, NodeLine,
    Outage, Period, Stuck, Time, Zone, hostlist,
};

fn time(at: impl Into<Option<Time>>, zone: Zone) -> Option<String> {
    at.into().map(|at| at.rfc3339(zone))
}

/// Rounded, so that the order of a sum does not show in the last digits.
fn hours(hours: Option<f64>) -> Option<f64> {
    hours.map(|hours| (hours * 1e6).round() / 1e6)
}

fn extended(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

fn attempt(attempt: &Attempt, zone: Zone) -> Value {
    let hosts = hostlist::expand(&attempt.nodes);
    json!({
        "submit": time(attempt.submit, zone), "start": time(attempt.start, zone), "end": time(attempt.end, zone),
        "state": attempt.state_word, "nodes": hosts.names, "nodes_are_partial": hosts.partial,
        "exit_code": attempt.exit.map(|exit| exit.code),
    })
}

fn interruption(told: &Interruption, zone: Zone) -> Value {
    json!({
        "number": told.restart, "at": time(told.at, zone), "cause": told.cause.to_string(),
        "confidence": told.confidence.map(<&str>::from), "nodes": told.nodes, "by": told.by, "reason": told.reason,
        "incident": told.incident, "evidence": told.evidence,
    })
}

fn stuck(stuck: &Stuck, zone: Zone) -> Value {
    json!({
        "cause": stuck.cause.to_string(), "confidence": stuck.confidence.map(<&str>::from), "says": stuck.says,
        "nodes": stuck.nodes, "waiting_helps": stuck.waiting_helps, "as_of": time(stuck.as_of, zone),
        "requirements": stuck.narrowing, "evidence": stuck.evidence,
    })
}

fn job(job: &Job, cluster: &Cluster) -> Value {
    let (zone, loss) = (cluster.zone, job.loss());
    let loss =
        if job.restart_count as usize > job.restarts.len() && loss == Loss::NONE { Loss::default() } else { loss };
    json!({
        "cluster": cluster.name, "job": job.label, "name": job.name, "user": job.user, "state": job.last().state_word,
        "restart_count": job.restart_count, "restart_count_is_exact": job.count_is_exact,
        "lost_cpu_hours": hours(loss.cpu_hours), "lost_gpu_hours": hours(loss.gpu_hours),
        "attempts": job.attempts.iter().map(|own| attempt(own, zone)).collect_vec(),
        "restarts": job.restarts.iter().map(|own| interruption(own, zone)).collect_vec(),
        "killed": job.killed.as_ref().map(|own| interruption(own, zone)),
        "first_submitted_not_before": time(job.first_submission.not_before.map(|(at, _)| at), zone),
        "first_submitted_not_after": time(job.first_submission.not_after.map(|(at, _)| at), zone),
        "notes": job.notes,
    })
}

pub fn explanation(told: &Explanation) -> Value {
    let (cluster, members) = (&told.cluster, &told.members);
    let own = json!({
        "stuck": told.stuck.as_ref().map(|own| stuck(own, cluster.zone)),
        "advice": advice(told),
        "incidents": told.incidents.iter().map(|own| incident(own, cluster)).collect_vec(),
        "earlier_jobs_with_this_id": told.namesakes.iter().map(|own| job(own, cluster)).collect_vec(),
        "not_visible": told.not_visible,
    });
    let whole = extended(job(&told.job, cluster), own);
    if members.is_empty() {
        return whole;
    }
    let loss = Loss::total(members.iter().map(Job::loss));
    let restarts = members
        .iter()
        .flat_map(|member| member.restarts.iter().map(move |own| (member, own)))
        .sorted_by_key(|(_, own)| own.at);
    let summed = json!({
        "job": told.job.number.to_string(), "attempts": [], "killed": null,
        "state": members.iter().map(|member| &member.last().state_word).all_equal_value().ok(),
        "restart_count": members.iter().map(|member| u64::from(member.restart_count)).sum::<u64>(),
        "restart_count_is_exact": members.iter().all(|member| member.count_is_exact),
        "lost_cpu_hours": hours(loss.cpu_hours), "lost_gpu_hours": hours(loss.gpu_hours),
        "restarts": restarts.map(|(member, own)| extended(interruption(own, cluster.zone), json!({"job": member.label}))).collect_vec(),
        "tasks": members.iter().map(|own| job(own, cluster)).collect_vec(),
    });
    extended(whole, summed)
}

/// A struct rather than a `Value`, since there can be millions.
#[derive(Serialize)]
pub struct JobEntry<'j> {
    cluster: &'j str,
    job: &'j str,
    name: &'j Option<String>,
    user: &'j Option<String>,
    state: &'j Option<String>,
    restart_count: u32,
    causes: Vec<&'static str>,
}

pub fn job_entry<'j>(line: &'j JobLine, cluster: &'j Cluster) -> JobEntry<'j> {
    let JobLine { label, name, user, state, .. } = line;
    JobEntry {
        cluster: &cluster.name,
        job: label,
        name,
        user,
        state,
        restart_count: line.restart_count,
        causes: line.causes.iter().map(<&str>::from).collect(),
    }
}

pub fn stuck_job(own: &Job, why: &Stuck, cluster: &Cluster) -> Value {
    extended(json!(job_entry(&own.line(), cluster)), json!({"stuck": stuck(why, cluster.zone)}))
}

#[derive(Serialize)]
pub struct IncidentEntry<'i> {
    id: &'i str,
    cluster: &'i str,
    at: String,
    cause: &'static str,
    confidence: Option<&'static str>,
    nodes: &'i [String],
    requeued: &'i [String],
    killed: &'i [String],
    users: &'i [String],
    lost_cpu_hours: Option<f64>,
    lost_gpu_hours: Option<f64>,
}

pub fn incident<'i>(own: &'i Incident, cluster: &'i Cluster) -> IncidentEntry<'i> {
    IncidentEntry {
        id: &own.id,
        cluster: &cluster.name,
        at: own.at.rfc3339(cluster.zone),
        cause: own.cause.into(),
        confidence: own.confidence.map(<&str>::from),
        nodes: &own.nodes,
        requeued: &own.requeued,
        killed: &own.killed,
        users: &own.users,
        lost_cpu_hours: hours(own.loss.cpu_hours),
        lost_gpu_hours: hours(own.loss.gpu_hours),
    }
}

fn outage(own: &Outage, zone: Zone) -> Value {
    json!({"node": own.node, "from": time(own.from, zone), "until": time(own.until, zone), "cause": own.cause.map(<&str>::from), "reason": own.reason, "by": own.by})
}

pub fn story(story: &IncidentStory) -> Value {
    let hit = |hit: &crate::model::Hit| json!({"job": hit.job, "user": hit.user, "restart": hit.restart, "cause": hit.cause.to_string(), "nodes": hit.nodes, "by": hit.by, "lost_cpu_hours": hours(hit.loss.cpu_hours)});
    let more = json!({
        "jobs": story.hits.iter().map(hit).collect_vec(),
        "outages": story.outages.iter().map(|own| outage(own, story.cluster.zone)).collect_vec(),
        "patterns": story.patterns.iter().map(|own| json!({"pattern": <&str>::from(own), "says": words::pattern(own)})).collect_vec(),
        "evidence": story.evidence,
    });
    extended(json!(incident(&story.incident, &story.cluster)), more)
}

pub fn node(own: &NodeLine, cluster: &Cluster) -> Value {
    json!({
        "cluster": cluster.name, "node": own.node, "state": own.state, "class": own.class, "meaning": own.meaning,
        "reason": own.reason, "as_of": time(own.as_of, cluster.zone), "faults": own.faults, "suspect": own.suspect,
    })
}

pub fn node_history(own: &NodeLine, cluster: &Cluster, outages: &[Outage], incidents: &[Incident]) -> Value {
    let more = json!({
        "outages": outages.iter().map(|own| outage(own, cluster.zone)).collect_vec(),
        "incidents": incidents.iter().map(|own| incident(own, cluster)).collect_vec(),
    });
    extended(node(own, cluster), more)
}

pub fn losses(by: GroupBy, rows: &[LossRow], reliability: &[(&Cluster, Reliability)]) -> Value {
    json!({"by": by.to_string(), "rows": rows, "reliability": reliability.iter().map(|(cluster, own)| with_cluster(own, cluster)).collect_vec()})
}

pub fn with_cluster(own: &impl Serialize, cluster: &Cluster) -> Value {
    extended(json!({"cluster": cluster.name}), json!(own))
}

pub fn status(own: &ClusterStatus) -> Value {
    let zone = own.cluster.zone;
    let period = |period: &Period| json!({"from": time(period.from, zone), "to": time(period.to, zone)});
    let topics = own.topics.iter().map(|topic| {
        json!({"topic": topic.topic.to_string(), "records": topic.records, "sources": topic.sources, "period": topic.period.as_ref().map(period), "gaps": topic.gaps.iter().map(period).collect_vec()})
    });
    json!({
        "cluster": own.cluster.name, "scheduler": own.cluster.scheduler.to_string(), "zone": zone.name(),
        "evidence": topics.collect_vec(), "lacks": words::gaps(own), "last_collected": time(own.last_collected, zone),
    })
}
