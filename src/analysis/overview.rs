//! Everything that a report says of one cluster.

use itertools::Itertools;

use super::JobFilter;
use super::engine::Engine;
use super::reliability::{Error, Reliability};
use super::statistics::{GroupBy, LossRow, losses};
use crate::model::{
    Cause, ClusterStatus, Explanation, Finding, Hit, Incident, IncidentStory, Job, JobId, Loss, NodeLine, Period, Stuck,
};

/// A report stays small enough to mail: the worst get pages, and the rest are in its tables.
const INCIDENT_PAGES: usize = 40;
const JOB_PAGES: usize = 150;

pub struct Overview {
    pub status: ClusterStatus,
    pub period: Option<Period>,
    pub hits: Vec<Hit>,
    /// The worst first.
    pub incidents: Vec<Incident>,
    pub stories: Vec<IncidentStory>,
    pub jobs: Vec<Explanation>,
    pub nodes: Vec<NodeLine>,
    pub stuck: Vec<(Job, Stuck)>,
    pub findings: Vec<Finding>,
    pub by_cause: Vec<LossRow>,
    pub by_user: Vec<LossRow>,
    pub reliability: Reliability,
}

impl Engine<'_> {
    /// What was lost in the period, by one user or by all. The next run of a cron entry is no loss.
    pub fn hits(&self, period: Period, user: Option<&str>) -> crate::store::Result<Vec<Hit>> {
        let mut hits = self.store.hits(self.cluster.id, period)?;
        if period == Period::ALL {
            hits.extend(self.store.undated_hits(self.cluster.id)?);
        }
        hits.retain(|hit| hit.cause != Cause::RequeuedCron && (user.is_none() || hit.user.as_deref() == user));
        Ok(hits)
    }

    /// The pages of these jobs, as far as a report has room.
    pub fn job_pages<'j>(
        &self,
        labels: impl IntoIterator<Item = &'j String>,
        user: Option<&str>,
    ) -> crate::store::Result<Vec<Explanation>> {
        let explained = labels
            .into_iter()
            .unique()
            .take(JOB_PAGES)
            .filter_map(|label| JobId::typed(label))
            .map(|id| self.explain(&id));
        explained
            .flatten_ok()
            .filter_ok(|told| told.members.is_empty() && (user.is_none() || told.job.user.as_deref() == user))
            .collect()
    }

    /// The incident as it concerns one user: their jobs and their loss alone.
    pub fn story_for(&self, incident: Incident, user: Option<&str>) -> crate::store::Result<IncidentStory> {
        let mut story = self.story(incident, user)?;
        if user.is_some() {
            story.incident = narrowed(story.incident, &story.hits.iter().collect_vec());
        }
        Ok(story)
    }

    pub fn overview(&self, period: Period, user: Option<&str>) -> Result<Overview, Error> {
        let hits = self.hits(period, user)?;
        let mut incidents = self.store.incidents(self.cluster.id, period)?;
        if user.is_some() {
            let own = hits.iter().into_group_map_by(|hit| hit.incident.as_deref());
            incidents = incidents
                .into_iter()
                .filter_map(|incident| Some(narrowed(incident.clone(), own.get(&Some(incident.id.as_str()))?)))
                .collect();
        }
        let weight = |incident: &Incident| {
            (incident.loss.cpu_hours.unwrap_or(0.0), incident.requeued.len() + incident.killed.len())
        };
        incidents.sort_by(|a, b| weight(b).0.total_cmp(&weight(a).0).then(weight(b).1.cmp(&weight(a).1)));
        let told = incidents
            .iter()
            .sorted_by_key(|incident| !incident.cause.family().is_site_fault())
            .take(INCIDENT_PAGES / 2)
            .chain(&incidents);
        let told = told.unique_by(|incident| &incident.id).take(INCIDENT_PAGES);
        let stories: Vec<_> = told.map(|incident| self.story_for(incident.clone(), user)).try_collect()?;

        let filter = JobFilter { period, user: user.map(str::to_owned), node: None };
        let stuck = self.stuck_jobs(&filter)?;
        let most_restarted = self
            .restarted_jobs(&filter)?
            .into_iter()
            .sorted_by_key(|job| std::cmp::Reverse(job.restart_count))
            .take(JOB_PAGES / 5)
            .collect_vec();
        let in_stories = stories.iter().flat_map(|story| story.hits.iter().take(JOB_PAGES / 10)).map(|hit| &hit.job);
        let labels = most_restarted
            .iter()
            .map(|job| &job.label)
            .chain(stuck.iter().take(JOB_PAGES / 5).map(|(job, _)| &job.label))
            .chain(in_stories);
        let status = self.status()?;
        let grouped = |by| losses(hits.iter().map(|hit| (hit, self.cluster.zone)), by);
        Ok(Overview {
            period: status
                .period()
                .map(|covered| Period { from: covered.from.max(period.from), to: covered.to.min(period.to) })
                .filter(|shown| shown.from <= shown.to),
            jobs: self.job_pages(labels, user)?,
            nodes: self.rank_nodes(period)?,
            // Findings are about everybody's jobs.
            findings: if user.is_none() { self.check()? } else { Vec::new() },
            by_cause: grouped(GroupBy::Cause)?,
            by_user: grouped(GroupBy::User)?,
            reliability: self.reliability(period, user, &hits)?,
            status,
            hits,
            incidents,
            stories,
            stuck,
        })
    }
}

fn narrowed(mut incident: Incident, own: &[&Hit]) -> Incident {
    for jobs in [&mut incident.requeued, &mut incident.killed] {
        jobs.retain(|job| own.iter().any(|hit| hit.job == *job));
    }
    incident.users.retain(|user| own.iter().any(|hit| hit.user.as_ref() == Some(user)));
    Incident { loss: Loss::total(own.iter().map(|hit| hit.loss)), ..incident }
}
