//! The news that `collect` prints, each piece once.

use anyhow::Result;
use itertools::Itertools;

use super::context::show;
use crate::analysis::{Engine, JobFilter, is_restart_loop};
use crate::model::{Incident, Period, Time};
use crate::render::text;

/// Later evidence can move an incident by a little, and change its id.
const SAME_INCIDENT: i64 = 3;

fn members(incident: &Incident) -> impl Iterator<Item = (String, Time)> {
    incident.nodes.iter().chain(&incident.requeued).chain(&incident.killed).map(|member| (member.clone(), incident.at))
}

pub fn announce(engine: &Engine) -> Result<()> {
    let (store, cluster) = (engine.store, engine.cluster.id);
    let announced = store.announced(cluster)?.into_iter().into_group_map();
    let was_announced = |(subject, at): &(String, Time)| {
        announced.get(subject).is_some_and(|times| times.iter().any(|time| time.near(*at, SAME_INCIDENT)))
    };
    let mut incidents = store.incidents(cluster, Period::ALL)?;
    incidents.retain(|incident| !members(incident).any(|member| was_announced(&member)));
    let mut loops = engine.restarted_jobs(&JobFilter { period: Period::ALL, user: None, node: None })?;
    let subject = |job: &crate::model::JobLine| (format!("loop {}", job.label), job.first.unwrap_or_default());
    loops.retain(|job| is_restart_loop(job) && !was_announced(&subject(job)));

    show(|screen| text::digest(screen, &engine.cluster, &incidents, &loops))?;
    let mut news = incidents.iter().flat_map(members).chain(loops.iter().map(subject));
    Ok(store.atomically(|| news.try_for_each(|(subject, at)| store.mark_announced(cluster, &subject, at)))?)
}
