//! The report's first page: one section for each cluster.

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{evidence, figures, left_out, page, table, text};
use super::{Site, file_name};
use crate::analysis::Overview;
use crate::analysis::statistics::LossRow;
use crate::model::{Family, Loss};
use crate::render::{chart, figures as reliability, words};

const ROWS: usize = 50;
const JOB_ROWS: usize = 15;

fn sentence(overview: &Overview) -> String {
    let zone = overview.status.cluster.zone;
    let when = overview
        .period
        .map_or("On record".into(), |period| format!("From {} to {}", period.from.plain(zone), period.to.plain(zone)));
    if overview.hits.is_empty() && overview.incidents.is_empty() {
        return format!("{when}, no job is known to have been interrupted.");
    }
    let by_family = overview.hits.iter().map(|hit| hit.cause.family()).counts();
    let causes = by_family
        .iter()
        .sorted_by_key(|(family, count)| (std::cmp::Reverse(**count), **family))
        .map(|(family, count)| format!("{} by {}", words::grouped(*count as u64), words::family(*family)))
        .join(", ");
    let faults = overview.incidents.iter().filter(|incident| incident.cause.family() == Family::Node).count();
    let suspects = overview.nodes.iter().filter(|node| node.suspect).map(|node| node.node.clone()).collect_vec();
    let suspects = if suspects.is_empty() {
        String::new()
    } else {
        format!(" {} failed more often than chance explains.", words::nodes(&suspects))
    };
    let runs = if causes.is_empty() {
        "no run".into()
    } else {
        format!("{} ({causes})", words::count(overview.hits.len(), "run"))
    };
    format!(
        "{when} there {} {}, and {runs} ended early.{suspects}",
        if faults == 1 { "was" } else { "were" },
        words::count(faults, "node fault")
    )
}

fn loss_table(title: &str, rows: &[LossRow]) -> Markup {
    let row = |row: &LossRow| {
        let hours = [row.lost_cpu_hours, row.site_fault_cpu_hours, row.lost_gpu_hours].map(words::amount);
        [row.key.clone().unwrap_or("not known".into()), words::grouped(row.interruptions.into())]
            .into_iter()
            .chain(hours)
            .map(text)
            .collect()
    };
    table(
        &[title, ">Runs hit", ">Lost CPU-hours", ">to site faults", ">Lost GPU-hours"],
        rows.iter().take(JOB_ROWS).map(row),
    )
}

impl Site {
    fn cluster_section(&mut self, overview: &Overview) -> Result<Markup, chart::Error> {
        let cluster = &overview.status.cluster;
        let picture = |what| Some(file_name("chart", cluster, what).replace(".html", ".png"));
        let over_time = self.figure(
            overview.period.and_then(|period| chart::restarts_over_time(&overview.hits, period, cluster.zone)),
            picture("causes"),
        )?;
        let fault_map = self.figure(
            overview
                .period
                .and_then(|period| chart::fault_map(&overview.nodes, &overview.incidents, period, cluster.zone)),
            picture("faults"),
        )?;
        let loss = Loss::total(overview.hits.iter().map(|hit| hit.loss));
        let has_page = |id: &str| self.pages.contains(&file_name("incident", cluster, id));
        let listed = overview
            .incidents
            .iter()
            .enumerate()
            .filter(|(rank, incident)| *rank < ROWS / 2 || has_page(&incident.id))
            .map(|(_, incident)| incident)
            .collect_vec();
        let incidents = listed.iter().map(|incident| {
            let cells = [
                words::cause(incident.cause).into(),
                words::shortened(&words::nodes(&incident.nodes), 30),
                incident.requeued.len().to_string(),
                incident.killed.len().to_string(),
                words::known_amount(incident.loss.cpu_hours),
            ];
            [self.link("incident", cluster, &incident.id)].into_iter().chain(cells.map(text)).collect()
        });
        let troubled = overview
            .nodes
            .iter()
            .filter(|node| node.suspect || node.faults > 1 || node.reason.is_some())
            .sorted_by_key(|node| !node.suspect)
            .collect_vec();
        let nodes = troubled.iter().take(JOB_ROWS).map(|node| {
            [
                node.node.as_str(),
                &node.faults.to_string(),
                if node.suspect { "yes" } else { "no" },
                node.state.as_deref().unwrap_or(""),
                node.reason.as_deref().unwrap_or(""),
            ]
            .map(text)
            .to_vec()
        });
        let restarted = overview
            .jobs
            .iter()
            .map(|told| &told.job)
            .filter(|job| job.restart_count > 0)
            .sorted_by_key(|job| std::cmp::Reverse(job.restart_count))
            .take(JOB_ROWS)
            .map(|job| {
                vec![
                    self.link("job", cluster, &job.label),
                    text(job.name.as_deref().unwrap_or("")),
                    text(job.user.as_deref().unwrap_or("")),
                    text(words::grouped(job.restart_count.into())),
                    text(words::tally(&job.restarts)),
                ]
            });
        let stuck = overview.stuck.iter().take(ROWS).map(|(job, stuck)| {
            vec![
                self.link("job", cluster, &job.label),
                text(job.user.as_deref().unwrap_or("")),
                text(&stuck.says),
                text(stuck.as_of.map_or("undated".into(), |at| at.plain(cluster.zone))),
            ]
        });
        let gaps = words::gaps(&overview.status);
        Ok(html! {
            p.lead { (sentence(overview)) }
            (figures(&[
                (words::grouped(overview.incidents.len() as u64), "incidents"),
                (words::grouped(overview.hits.len() as u64), "runs ended early"),
                (words::known_amount(loss.cpu_hours), "CPU-hours lost, at most"),
                (words::known_amount(loss.gpu_hours), "GPU-hours lost, at most"),
            ]))
            (over_time)
            (fault_map)
            @if !listed.is_empty() {
                h2 { "The worst incidents" }
                (table(&["Incident", "Cause", "Nodes", ">Requeued", ">Killed", ">Lost CPU-hours"], incidents))
                (left_out(overview.incidents.len(), listed.len(), "jobtrace incidents"))
            }
            @if !troubled.is_empty() {
                h2 { "Nodes to look at" }
                (table(&["Node", ">Faults", "Suspect", "State", "Reason"], nodes))
                (left_out(troubled.len(), JOB_ROWS, "jobtrace nodes"))
            }
            @if !overview.hits.is_empty() {
                h2 { "Jobs that restarted most" }
                (table(&["Job", "Name", "Owner", ">Restarts", "Causes"], restarted))
                h2 { "Hours lost" }
                (loss_table("Cause", &overview.by_cause))
                p {}
                (loss_table("Owner", &overview.by_user))
                (left_out(overview.by_user.len(), JOB_ROWS, "jobtrace losses"))
            }
            @if !overview.stuck.is_empty() {
                h2 { "Stuck jobs" }
                (table(&["Job", "Owner", "Why", "Seen"], stuck))
                (left_out(overview.stuck.len(), ROWS, "jobtrace jobs --stuck"))
            }
            @if !overview.findings.is_empty() { h2 { "Faults in the set-up" } }
            @for finding in &overview.findings { h3 { (finding.says) } (evidence(&finding.evidence)) p { (finding.advice) } }
            @if overview.reliability.attempts > 0 {
                h2 { "Reliability" }
                ul { @for (name, value) in reliability::summary(&overview.reliability) { li { (name) ": " (value) } } }
                (table(&reliability::SIZE_HEADER, reliability::sizes(&overview.reliability).into_iter().map(|row| row.into_iter().map(text).collect())))
            }
            h2 { "Gaps in the evidence" }
            @if gaps.is_empty() { p { "None found." } } @else { ul { @for gap in &gaps { li { (gap) } } } }
        })
    }

    pub(super) fn overview_page(
        &mut self,
        overviews: &[Overview],
        for_user: Option<&str>,
    ) -> Result<String, chart::Error> {
        let whose = for_user.map_or("Job interruptions".into(), |user| format!("Interruptions of {user}'s jobs"));
        let sections: Vec<_> = overviews.iter().map(|overview| self.cluster_section(overview)).try_collect()?;
        let names = overviews.iter().map(|overview| &overview.status.cluster.name).collect_vec();
        let body = html! {
            @if overviews.is_empty() {
                h1 { (whose) }
                p.lead { "The database is empty. Fill it with " code { "jobtrace import" } " or " code { "jobtrace collect" } "." }
            }
            @if names.len() > 1 { nav { "Clusters:" @for (index, name) in names.iter().enumerate() { " " a href={ "#cluster-" (index) } { (name) } } } }
            @for (index, (name, section)) in names.iter().zip(sections).enumerate() { section id={ "cluster-" (index) } { h1 { (whose) " on " (name) } (section) } }
        };
        Ok(page(&whose, false, &body))
    }
}
