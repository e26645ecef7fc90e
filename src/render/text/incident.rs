//! Incidents: the list, one in full, and the nightly digest.

use itertools::Itertools;

use super::Screen;
use crate::model::{Cluster, Incident, IncidentStory, JobLine};
use crate::render::words;

const JOBS_LISTED: usize = 15;
const DIGEST_LINES: usize = 40;

pub fn incidents(screen: &mut Screen, all: &[(&Cluster, Incident)]) {
    if all.is_empty() {
        return screen.paragraph("No incidents on record. `jobtrace status` shows what the database covers.");
    }
    let several = !all.iter().map(|(cluster, _)| cluster.id).all_equal();
    let row = |(cluster, incident): &(&Cluster, Incident)| {
        vec![
            incident.id.clone(),
            if several { cluster.name.clone() } else { String::new() },
            incident.cause.to_string(),
            incident.requeued.len().to_string(),
            incident.killed.len().to_string(),
            words::known_amount(incident.loss.cpu_hours),
            words::shortened(&words::nodes(&incident.nodes), 30),
            words::some_of(&incident.users, 3),
        ]
    };
    let header = [
        "Incident",
        if several { "Cluster" } else { "" },
        "Cause",
        ">Requeued",
        ">Killed",
        ">Lost CPU-h",
        "Nodes",
        "Owners",
    ];
    screen.table("", &header, &all.iter().map(row).collect_vec());
}

pub fn incident(screen: &mut Screen, story: &IncidentStory) {
    let zone = story.cluster.zone;
    screen.title(&format!("Incident {} on {}", story.incident.id, story.cluster.name));
    screen.paragraph(&words::incident_sentence(story));
    story.patterns.iter().take(6).for_each(|pattern| screen.item(&words::pattern(pattern)));
    if !story.outages.is_empty() {
        screen.gap();
        let rows = story.outages.iter().take(JOBS_LISTED).map(|outage| {
            vec![
                outage.node.clone(),
                outage.from.plain(zone),
                words::outage_end(outage, zone),
                outage.reason.clone().unwrap_or_default(),
            ]
        });
        screen.table("  ", &["Node", "Down", "Return", "Reason"], &rows.collect_vec());
    }
    if !story.hits.is_empty() {
        screen.gap();
        let worst = story
            .hits
            .iter()
            .sorted_by(|a, b| b.loss.cpu_hours.unwrap_or(0.0).total_cmp(&a.loss.cpu_hours.unwrap_or(0.0)))
            .take(JOBS_LISTED);
        let rows = worst.map(|hit| {
            let now = story.jobs.iter().find(|job| job.label == hit.job).and_then(|job| job.last().state_word.clone());
            vec![
                hit.job.clone(),
                hit.user.clone().unwrap_or_default(),
                hit.restart.map_or("killed".into(), |number| format!("restart {number}")),
                words::known_amount(hit.loss.cpu_hours),
                now.unwrap_or_default(),
            ]
        });
        screen.table("  ", &["Job", "Owner", "Outcome", ">Lost CPU-h", "Last state"], &rows.collect_vec());
    }
    if story.hits.len().max(story.outages.len()) > JOBS_LISTED {
        screen.item("and more: --json lists them all");
    }
    if !story.evidence.is_empty() {
        screen.heading("Evidence");
        screen.evidence(&story.evidence[..story.evidence.len().min(8)]);
    }
}

/// Nothing at all when there is no news, so that cron sends no mail.
pub fn digest(screen: &mut Screen, cluster: &Cluster, incidents: &[Incident], loops: &[JobLine]) {
    if !incidents.is_empty() {
        screen.title(&format!("{} on {}", words::count(incidents.len(), "new incident"), cluster.name));
    }
    for incident in
        incidents.iter().sorted_by_key(|incident| !incident.cause.family().is_site_fault()).take(DIGEST_LINES)
    {
        let nodes =
            if incident.nodes.is_empty() { String::new() } else { format!(" on {}", words::nodes(&incident.nodes)) };
        let owners = if incident.users.is_empty() {
            String::new()
        } else {
            format!("; owners: {}", words::some_of(&incident.users, 8))
        };
        let lost = words::loss(incident.loss).map_or(String::new(), |lost| format!("; lost {lost}"));
        screen.item(&format!(
            "{}: {}{nodes}; {}{owners}{lost}",
            incident.id,
            words::cause(incident.cause),
            words::victims(incident)
        ));
    }
    if incidents.len() > DIGEST_LINES {
        screen.item(&format!("and {} more: see jobtrace incidents", incidents.len() - DIGEST_LINES));
    }
    if !loops.is_empty() {
        screen.heading(&format!("{} on {}", words::count(loops.len(), "new restart loop"), cluster.name));
    }
    for job in loops.iter().take(DIGEST_LINES) {
        screen.item(&format!(
            "job {} of {} restarted {}, on {}",
            job.label,
            job.user.as_deref().unwrap_or("an unknown owner"),
            words::times(job.restart_count),
            words::shortened(&job.nodes, 60)
        ));
    }
}
