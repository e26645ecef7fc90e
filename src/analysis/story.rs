//! The whole story of one incident.

use chrono::{NaiveDateTime, TimeZone};
use itertools::Itertools;

use super::RESTART_LOOP;
use super::engine::Engine;
use super::incidents::incident_id;
use crate::model::{Cause, DAY, Family, HOUR, Hit, Incident, IncidentStory, Interruption, Job, Pattern, Period, Time};
use crate::store::Result;

/// Faults of one node within a week on either side, from which on it is said to flap.
const FLAPPING: usize = 3;
/// A requeued job that preempts does so once it is eligible again.
const KNOCK_ON_SECONDS: i64 = 900;

impl Engine<'_> {
    /// Also finds an incident by an id that it had before more evidence arrived: by its time, and its node or job.
    pub fn find_incident(&self, id: &str) -> Result<Option<Incident>> {
        let zone = self.cluster.zone;
        let wall = id.get(..15).and_then(|stamp| NaiveDateTime::parse_from_str(stamp, "%Y%m%d-%H%M%S").ok());
        let Some(at) = wall.and_then(|wall| zone.from_local_datetime(&wall).earliest()).map(|at| Time(at.timestamp()))
        else {
            return Ok(None);
        };
        let Some((family, _)) = id.get(16..).and_then(|rest| rest.split_once('-')) else { return Ok(None) };
        let nearby = self.store.incidents(self.cluster.id, Period::around(at, 2 * HOUR))?;
        let distance = |incident: &&Incident| {
            [Some(at), at.twin(zone)].into_iter().flatten().map(|at| (incident.at - at).abs()).min()
        };
        let has_member = |incident: &&Incident| {
            let mut members = incident.nodes.iter().chain(&incident.requeued).chain(&incident.killed);
            family.parse().is_ok_and(|family| members.any(|member| incident_id(at, zone, family, member) == id))
        };
        let merged = || {
            nearby
                .iter()
                .filter(has_member)
                .filter(|incident| incident.cause.family() == Family::Launch || distance(incident) <= Some(120))
                .min_by_key(distance)
        };
        Ok(nearby.iter().find(|incident| incident.id == id).or_else(merged).cloned())
    }

    pub(super) fn story(&self, incident: Incident, user: Option<&str>) -> Result<IncidentStory> {
        let around = self.hits(Period { from: incident.at - 10, to: incident.at + HOUR }, user)?;
        let hits = around.iter().filter(|hit| hit.incident.as_ref() == Some(&incident.id)).cloned().collect_vec();
        let mut jobs = Vec::new();
        for number in hits.iter().map(|hit| hit.number).unique() {
            let labels: foldhash::HashSet<_> =
                hits.iter().filter(|hit| hit.number == number).map(|hit| &hit.job).collect();
            let mut family = self.with_chains(number, |chains| {
                self.conclude_all(chains, |chain| labels.contains(&chain.id.label(self.cluster.scheduler)))
            })?;
            self.name_incidents(&mut family)?;
            jobs.extend(family.into_iter().filter(|job| part_in(job, &incident).is_some()));
        }
        let mut outages = Vec::new();
        for node in &incident.nodes {
            outages.extend(
                self.outages_of(node, Period::around(incident.at, 5))?
                    .into_iter()
                    .min_by_key(|outage| (outage.from - incident.at).abs()),
            );
        }
        let own = jobs.iter().filter_map(|job| Some((job, part_in(job, &incident)?)));
        let of_jobs = own.flat_map(|(job, told)| {
            let is_about_a_node =
                |says: &str| says.starts_with("job ") || told.nodes.iter().any(|node| says.starts_with(node.as_str()));
            told.evidence.iter().map(move |line| {
                if is_about_a_node(&line.says) {
                    line.clone()
                } else {
                    crate::model::Evidence { says: format!("job {}: {}", job.label, line.says), ..line.clone() }
                }
            })
        });
        let of_nodes = outages
            .iter()
            .filter(|outage| !hits.iter().any(|hit| hit.nodes.contains(&outage.node)))
            .map(|outage| self.cite(outage.origin, format!("{} went down", outage.node)));
        let evidence = of_jobs
            .chain(of_nodes)
            .unique_by(|line| line.says.clone())
            .sorted_by_key(|line| line.says.starts_with("job "))
            .collect();
        let patterns = self.patterns(&incident, &jobs, &around)?;
        Ok(IncidentStory { cluster: self.cluster.clone(), incident, hits, jobs, outages, patterns, evidence })
    }

    fn patterns(&self, incident: &Incident, jobs: &[Job], later_hits: &[Hit]) -> Result<Vec<Pattern>> {
        let mut patterns = Vec::new();
        if incident.cause.family() == Family::Node {
            patterns.extend((incident.nodes.len() > 1).then_some(Pattern::SharedCause { nodes: incident.nodes.len() }));
            let fortnight = self.store.incidents(self.cluster.id, Period::around(incident.at, 7 * DAY))?;
            let faults = fortnight
                .iter()
                .filter(|other| other.cause.family() == Family::Node)
                .flat_map(|other| &other.nodes)
                .counts();
            let flapping = incident
                .nodes
                .iter()
                .filter_map(|node| Some((node, *faults.get(node)?)))
                .filter(|(_, faults)| *faults >= FLAPPING);
            patterns.extend(flapping.map(|(node, faults)| Pattern::Flapping { node: node.clone(), faults }));
        }
        let looping = jobs.iter().filter(|job| job.restart_count >= RESTART_LOOP);
        patterns
            .extend(looping.map(|job| Pattern::RestartLoop { job: job.label.clone(), restarts: job.restart_count }));
        let is_knock_on = |hit: &&Hit| {
            hit.cause == Cause::Preempted
                && hit.at <= Some(incident.at + KNOCK_ON_SECONDS)
                && hit.incident.as_ref() != Some(&incident.id)
        };
        let knock_on = later_hits
            .iter()
            .filter(is_knock_on)
            .filter_map(|hit| Some((hit.by.clone().filter(|by| incident.requeued.contains(by))?, hit.job.clone())));
        patterns.extend(
            knock_on.into_group_map().into_iter().sorted().map(|(by, jobs)| Pattern::PreemptedInTurn { by, jobs }),
        );
        let twice = jobs
            .iter()
            .filter(|job| part_in(job, incident).is_some_and(|told| told.may_have_run_twice && told.restart.is_some()))
            .map(|job| job.label.clone())
            .collect_vec();
        patterns.extend((!twice.is_empty()).then_some(Pattern::MayHaveRunTwice { jobs: twice }));
        Ok(patterns)
    }
}

fn part_in<'j>(job: &'j Job, incident: &Incident) -> Option<&'j Interruption> {
    job.interruptions().find(|told| told.incident.as_ref() == Some(&incident.id))
}
