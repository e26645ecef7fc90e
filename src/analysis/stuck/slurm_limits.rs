//! Slurm's many limit reasons, such as `QOSMaxNodePerUserLimit`, tied to the limit and its value.

use super::Wait;
use crate::model::{Resources, Scope, Setting, Stuck, StuckCause};

/// The sacctmgr columns that can hold the limit behind a reason.
fn columns(reason: &str) -> &'static [&'static str] {
    let has = |part| reason.contains(part);
    match (has("grp"), has("peruser"), has("peraccount")) {
        (true, ..) if has("runmin") => &["grptresrunmins"],
        (true, ..) if has("minutes") => &["grptresmins"],
        (true, ..) if has("wall") => &["grpwall"],
        (true, ..) if has("submit") => &["grpsubmit"],
        (true, ..) if has("jobs") => &["grpjobs"],
        (true, ..) => &["grptres"],
        _ if has("wall") => &["maxwall"],
        _ if has("runmin") => &["maxtresrunminspu", "maxtresrunminspa"],
        _ if has("submit") => &["maxsubmitpu", "maxsubmitpa", "maxsubmit"],
        (_, _, true) if has("jobs") => &["maxjobspa"],
        _ if has("jobs") => &["maxjobspu", "maxjobs"],
        (_, true, _) => &["maxtrespu"],
        (_, _, true) => &["maxtrespa"],
        _ if has("minutes") => &["maxtresmins"],
        _ if has("pernode") => &["maxtrespernode"],
        _ => &["maxtres"],
    }
}

fn limit<'w>(wait: &'w Wait, reason: &str) -> Option<&'w Setting> {
    let (account, user) = (wait.job.account.as_deref().unwrap_or(""), wait.job.user.as_deref().unwrap_or(""));
    let holders = if reason.starts_with("assoc") {
        vec![(Scope::Association, format!("{account}/{user}")), (Scope::Association, format!("{account}/"))]
    } else {
        // The partition's QOS goes first, unless the job's is flagged to override it.
        let mut order = [wait.queue("qos").map(|setting| &setting.value), wait.job.last().qos.as_ref()];
        let flags = order[1].and_then(|own| wait.site.settings.value(Scope::Qos, own, "flags"));
        if flags.is_some_and(|flags| flags.contains("OverPartQOS")) {
            order.reverse();
        }
        order.into_iter().flatten().map(|qos| (Scope::Qos, qos.clone())).collect()
    };
    holders.iter().find_map(|(scope, name)| {
        columns(reason).iter().find_map(|column| wait.site.settings.get(*scope, name, column))
    })
}

fn exceeds(asked: Resources, limit: Resources) -> bool {
    let pairs = [
        (asked.cpus, limit.cpus),
        (asked.nodes, limit.nodes),
        (asked.gpus, limit.gpus),
        (asked.billing, limit.billing),
    ];
    pairs.iter().any(|(asked, limit)| *limit > 0 && asked > limit)
        || (limit.memory_mb > 0 && asked.memory_mb > limit.memory_mb)
}

/// None when the reason is not a limit's.
pub fn diagnose(wait: &Wait, reason: &str) -> Option<Stuck> {
    let key = reason.to_ascii_lowercase();
    let verdict = |says: String, remedy| wait.verdict(StuckCause::LimitReached, says, &[remedy]);
    if key.starts_with("jobarraytasklimit") {
        return Some(verdict(
            "Its array already runs as many tasks as its % limit allows".into(),
            "It starts when another task ends.",
        ));
    }
    if key.starts_with("qosusagethreshold") {
        return Some(verdict(
            "Its fair share is below the threshold of its QOS".into(),
            "It starts once recent use has decayed enough, or under another QOS.",
        ));
    }
    let is_limit = ["assoc", "qosgrp", "qosmax", "qosjob", "qosresource", "qostime", "accountingpolicy"]
        .iter()
        .any(|start| key.starts_with(start));
    (is_limit || (key.starts_with("max") && (key.contains("peraccount") || key.contains("peruser")))).then_some(())?;

    let setting = limit(wait, &key);
    let holder = if key.starts_with("assoc") { "its account" } else { "its QOS" };
    let value = setting.map_or(reason.to_owned(), |setting| setting.value.clone());
    let is_per_job = key.contains("perjob") || key.contains("pernode");
    let is_budget = key.contains("grp") && !key.contains("runmin") && (key.contains("minutes") || key.contains("wall"));
    let alone = setting.is_some_and(|setting| {
        !setting.key.contains("mins") && exceeds(wait.job.last().resources, Resources::from_tres(&setting.value))
    });
    let stuck = match () {
        _ if is_per_job || alone => verdict(format!("It alone asks for more than a limit of {holder} allows ({value})"), "Submit it again smaller, or ask an administrator to raise the limit.").waiting_helps(Some(false)),
        _ if is_budget => verdict(format!("The budget of {holder} is used up ({value})"), "Ask an administrator for more, or whether used time decays or is reset here.").waiting_helps(None),
        _ if setting.is_some() => verdict(format!("A limit of {holder} is reached ({value})"), "It starts when other jobs under that limit end."),
        _ => verdict(format!("A limit of {holder} is reached ({value})"), "It starts when other jobs under that limit end, unless it alone exceeds it: see sacctmgr show qos and sacctmgr show assoc.").waiting_helps(None),
    };
    Some(stuck.citing(setting.map(|setting| {
        wait.cite_setting(
            setting,
            format!("{} has {} = {}", setting.name.trim_end_matches('/'), setting.key, setting.value),
        )
    })))
}
