//! A job's page.

use maud::html;

use super::Site;
use super::parts::{evidence, left_out, page, table, text};
use crate::model::{Explanation, Time};
use crate::render::advice::{COMMAND, advice};
use crate::render::chart;
use crate::render::text::stuck_sentence;
use crate::render::timeline::{company, evidence_heading, highlights, timeline};
use crate::render::words;

const RESTARTS_LISTED: usize = 200;

impl Site {
    pub(super) fn job_page(&mut self, told: &Explanation, links_home: bool) -> Result<String, chart::Error> {
        let (job, cluster) = (&told.job, &told.cluster);
        let when = |at: Option<Time>| text(at.map_or(String::new(), |at| at.plain(cluster.zone)));
        let figure = self.figure(chart::job(told), None)?;
        let restarts = job.interruptions().take(RESTARTS_LISTED).map(|own| {
            let incident = own.incident.as_ref().map(|id| self.link("incident", cluster, id)).unwrap_or_default();
            vec![
                when(own.at),
                text(own.restart.map_or("end".into(), |number| number.to_string())),
                text(words::interruption(own)),
                text(words::known_amount(own.loss.cpu_hours)),
                incident,
            ]
        });
        let members = told.members.iter().filter(|member| member.interruptions().next().is_some()).map(|member| {
            vec![
                text(&member.label),
                text(member.last().state_word.as_deref().unwrap_or("")),
                text(member.restart_count.to_string()),
                text(words::tally(member.interruptions())),
            ]
        });
        let steps = advice(told);
        let body = html! {
            h1 { (words::headline(told)) }
            (table(&["Job", "State", ">Restarts", "Causes"], members))
            @if !told.members.is_empty() { h2 { (job.label) " in detail" } }
            p.lead {
                @if let Some(stuck) = &told.stuck { (stuck_sentence(stuck, cluster.zone, stuck.as_of.unwrap_or_default())) " " }
                (words::verdict(job).join(" "))
            }
            p.faint {
                "Cluster " (cluster.name)
                @for (name, value) in [("owner", &job.user), ("account", &job.account), ("partition", &job.partition)] { @if let Some(value) = value { " · " (name) " " (value) } }
                @if let Some(at) = told.stuck.as_ref().and_then(|stuck| stuck.as_of) { " · last seen " (at.plain(cluster.zone)) }
            }
            (figure)
            h2 { "Timeline" }
            (table(&["When", "What", "Detail"], timeline(job).into_iter().map(|moment| vec![when(moment.at), text(moment.label), text(moment.says)])))
            @if let Some(stuck) = &told.stuck {
                h2 { "Why it is not running" }
                (table(&["Requirement", ">Nodes left", "Enough"], stuck.narrowing.iter().map(|step| vec![text(&step.requirement), text(step.nodes_left.to_string()), text(if step.enough { "yes" } else { "no" })])))
                (evidence(&stuck.evidence))
            }
            @for own in highlights(job, 6) {
                h2 { (evidence_heading(own)) }
                (evidence(&own.evidence))
                @if let Some((others, id)) = company(told, own) { p { @if !others.is_empty() { (others) ". " } "Incident " (self.link("incident", cluster, &id)) "." } }
            }
            @if !job.notes.is_empty() || !told.not_visible.is_empty() {
                h2 { "Notes" }
                (evidence(&job.notes))
                @for note in &told.not_visible { p { (note) } }
            }
            @if !steps.is_empty() {
                h2 { "Next" }
                ul { @for step in &steps { li { @match step.split_once(COMMAND) { Some((says, command)) => { (says) pre { (command) } }, None => (step) } } } }
            }
            @if job.restarts.len() > 1 {
                h2 { "Every interruption" }
                (table(&["When", ">Restart", "Cause", ">Lost CPU-hours", "Incident"], restarts))
                (left_out(job.restarts.len(), RESTARTS_LISTED, &format!("jobtrace explain {} --json", job.label)))
            }
        };
        Ok(page(&format!("Job {}", job.label), links_home, &body))
    }
}
