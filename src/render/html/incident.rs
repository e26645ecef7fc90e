//! An incident's page, with a note to each owner that is ready to paste into a mail.

use itertools::Itertools;
use maud::html;

use super::parts::{evidence, figures, page, table, text};
use super::{Site, file_name};
use crate::model::{Hit, IncidentStory, Loss};
use crate::render::{chart, words};

const EVIDENCE_LINES: usize = 30;

fn mail(story: &IncidentStory, owner: &str, hits: &[&Hit]) -> String {
    let incident = &story.incident;
    let jobs = |requeued: bool| {
        hits.iter().filter(|hit| hit.restart.is_some() == requeued).map(|hit| &hit.job).unique().collect_vec()
    };
    let sentence = |jobs: Vec<&String>, one: &str, several: &str| match jobs[..] {
        [] => None,
        [job] => Some(format!("Your job {job} {one}.")),
        _ => Some(format!("Your jobs {} {several}.", words::some_of(&jobs, 20))),
    };
    let sentences = [
        Some(format!(
            "At {} ({}) on {}, {}.",
            incident.at.plain(story.cluster.zone),
            story.cluster.zone,
            story.cluster.name,
            words::incident_clause(story)
        )),
        sentence(
            jobs(true),
            "went back to the queue and runs again from the top",
            "went back to the queue and run again from the top",
        ),
        sentence(
            jobs(false),
            "was ended, and no later run is on record: please submit it again",
            "were ended, and no later run is on record: please submit them again",
        ),
        words::loss(Loss::total(hits.iter().map(|hit| hit.loss)))
            .map(|lost| format!("That cost you {lost}, less whatever you had checkpointed.")),
        incident.cause.family().is_site_fault().then(|| "The fault was on the cluster's side.".into()),
    ];
    format!("Hello {owner},\n\n{}\n\nReference: {}", sentences.into_iter().flatten().join(" "), incident.id)
}

impl Site {
    pub(super) fn incident_page(&mut self, story: &IncidentStory, links_home: bool) -> Result<String, chart::Error> {
        let (incident, cluster) = (&story.incident, &story.cluster);
        let picture =
            (self.pictures_left > 0).then(|| file_name("incident", cluster, &incident.id).replace(".html", ".png"));
        self.pictures_left = self.pictures_left.saturating_sub(1);
        let figure = self.figure(chart::incident(story), picture)?;
        let owners = story
            .hits
            .iter()
            .filter_map(|hit| Some((hit.user.as_deref()?, hit)))
            .into_group_map()
            .into_iter()
            .sorted_by_key(|(owner, _)| *owner)
            .collect_vec();
        let owner_rows = owners.iter().map(|(owner, hits)| {
            let loss = Loss::total(hits.iter().map(|hit| hit.loss));
            vec![
                text(owner),
                text(hits.len().to_string()),
                text(words::known_amount(loss.cpu_hours)),
                text(words::known_amount(loss.gpu_hours)),
            ]
        });
        let job_rows = story.hits.iter().map(|hit| {
            let job = story.jobs.iter().find(|job| job.label == hit.job);
            vec![
                self.link("job", cluster, &hit.job),
                text(job.and_then(|job| job.name.as_deref()).unwrap_or("")),
                text(hit.user.as_deref().unwrap_or("")),
                text(if hit.restart.is_some() { "requeued" } else { "killed" }),
                text(words::known_amount(hit.loss.cpu_hours)),
                text(job.and_then(|job| job.last().state_word.as_deref()).unwrap_or("")),
            ]
        });
        let node_rows = story.outages.iter().map(|outage| {
            vec![
                text(&outage.node),
                text(outage.from.plain(cluster.zone)),
                text(words::outage_end(outage, cluster.zone)),
                text(outage.reason.as_deref().unwrap_or("")),
            ]
        });
        let body = html! {
            h1 { "Incident " (incident.id) }
            p.lead { (words::incident_sentence(story)) }
            @if !story.patterns.is_empty() { ul { @for pattern in story.patterns.iter().take(12) { li { (words::pattern(pattern)) } } } }
            (figures(&[
                (words::grouped(incident.requeued.len() as u64), "requeued"),
                (words::grouped(incident.killed.len() as u64), "killed"),
                (words::known_amount(incident.loss.cpu_hours), "CPU-hours lost, at most"),
                (words::known_amount(incident.loss.gpu_hours), "GPU-hours lost, at most"),
            ]))
            (figure)
            @if !story.outages.is_empty() { h2 { "Nodes" } (table(&["Node", "Down", "Return", "Reason"], node_rows)) }
            @if !owners.is_empty() { h2 { "Owners" } (table(&["Owner", ">Runs hit", ">Lost CPU-hours", ">Lost GPU-hours"], owner_rows)) }
            h2 { "Evidence" }
            (evidence(&story.evidence[..story.evidence.len().min(EVIDENCE_LINES)]))
            @if !owners.is_empty() {
                h2 { "What to tell the owners" }
                p.faint { "Ready to paste into a mail. jobtrace sends nothing." }
                @for (owner, hits) in &owners { details open[owners.len() <= 3] { summary { (owner) } pre { (mail(story, owner, hits)) } } }
            }
            @if !story.hits.is_empty() { h2 { "Jobs" } (table(&["Job", "Name", "Owner", "Outcome", ">Lost CPU-hours", "Last state"], job_rows)) }
        };
        Ok(page(&format!("Incident {}", incident.id), links_home, &body))
    }
}
