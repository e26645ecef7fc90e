//! Jobs, nodes, losses, findings and the database's status.

use itertools::Itertools;

use super::Screen;
use crate::analysis::reliability::{CHECKPOINT_SECONDS, Reliability};
use crate::analysis::statistics::{GroupBy, LossRow};
use crate::model::{Cluster, ClusterStatus, Finding, Incident, Job, JobLine, NodeLine, Outage, Stuck, Time};
use crate::render::words;

/// The list of jobs can be millions long, so its columns have fixed widths and it is printed as it is read.
fn job_columns(screen: &mut Screen, cluster: Option<&str>, [job, user, state, restarts, name, causes]: [&str; 6]) {
    let cluster = cluster.map_or(String::new(), |name| format!("{name:10} "));
    screen.verbatim(&cluster, &format!("{job:16} {user:10} {state:13} {restarts:>8}  {name:20} {causes}"));
}

pub fn job_header(screen: &mut Screen, with_cluster: bool) {
    job_columns(screen, with_cluster.then_some("Cluster"), ["Job", "Owner", "State", "Restarts", "Name", "Causes"]);
}

pub fn job_row(screen: &mut Screen, cluster: Option<&str>, job: &JobLine) {
    let restarts =
        format!("{}{}", job.restart_count, if job.restart_count > 0 && !job.count_is_exact { "+" } else { "" });
    let counts = job.causes.iter().counts();
    let causes = job
        .causes
        .iter()
        .unique()
        .map(|cause| if counts[cause] > 1 { format!("{cause} ×{}", counts[cause]) } else { cause.to_string() })
        .join(", ");
    let [user, state, name] = [&job.user, &job.state, &job.name].map(|text| text.as_deref().unwrap_or("-"));
    job_columns(
        screen,
        cluster.map(super::harmless).as_deref(),
        [&job.label, user, state, &restarts, &words::shortened(name, 20), &causes],
    );
}

pub fn stuck_jobs(screen: &mut Screen, jobs: &[(&Cluster, Job, Stuck)], now: Time) {
    if jobs.is_empty() {
        return screen
            .paragraph("No job is known to be stuck. That takes a snapshot: scontrol show job, squeue or qstat -f.");
    }
    let row = |(_, job, stuck): &(&Cluster, Job, Stuck)| {
        let seen = stuck.as_of.map_or("undated".into(), |at| format!("{} ago", words::duration((now - at).max(0))));
        vec![job.label.clone(), job.user.clone().unwrap_or_default(), stuck.cause.to_string(), seen, stuck.says.clone()]
    };
    screen.table("", &["Job", "Owner", "Cause", "Seen", "Why"], &jobs.iter().map(row).collect_vec());
}

pub fn nodes(screen: &mut Screen, nodes: &[(&Cluster, NodeLine)]) {
    if nodes.is_empty() {
        return screen.paragraph(
            "No node has a fault or a state on record. Import sinfo, scontrol show node or pbsnodes for their states.",
        );
    }
    let several = !nodes.iter().map(|(cluster, _)| cluster.id).all_equal();
    // Nodes that are alike in every column share a row.
    let alike = nodes.iter().into_group_map_by(|(cluster, node)| {
        (cluster.id, node.faults, node.suspect, node.state.clone(), node.reason.clone())
    });
    let groups =
        alike.into_values().sorted_by_key(|group| (std::cmp::Reverse(group[0].1.faults), group[0].1.node.clone()));
    let rows = groups.map(|group| {
        let (cluster, node) = group[0];
        vec![
            words::nodes(&group.iter().map(|(_, node)| node.node.clone()).collect_vec()),
            if several { cluster.name.clone() } else { String::new() },
            node.faults.to_string(),
            if node.suspect { "suspect".into() } else { String::new() },
            node.state.clone().unwrap_or("-".into()),
            node.class.to_string(),
            [Some(node.meaning.clone()), node.reason.as_ref().map(|reason| format!("({reason})"))]
                .into_iter()
                .flatten()
                .join(" "),
        ]
    });
    screen.table(
        "",
        &["Nodes", if several { "Cluster" } else { "" }, ">Faults", "", "State", "Class", "Meaning"],
        &rows.collect_vec(),
    );
    if let Some((cluster, at)) =
        nodes.iter().filter_map(|(cluster, node)| Some((cluster, node.as_of?))).max_by_key(|(_, at)| *at)
    {
        screen.gap();
        screen.paragraph(&format!(
            "The newest state is from {}. A node is suspect only when chance does not explain its faults.",
            at.plain(cluster.zone)
        ));
    }
}

pub fn node_history(
    screen: &mut Screen,
    cluster: &Cluster,
    node: &NodeLine,
    outages: &[Outage],
    incidents: &[Incident],
) {
    let zone = cluster.zone;
    let state = node
        .state
        .as_ref()
        .map_or("has no state on record".into(), |state| format!("is {state} ({}: {})", node.class, node.meaning));
    screen.title(&format!(
        "{} {state}{}.",
        node.node,
        node.as_of.filter(|_| node.state.is_some()).map_or(String::new(), |at| format!(" as of {}", at.plain(zone)))
    ));
    let reason = node.reason.as_ref().map_or(String::new(), |reason| format!("Reason: {reason}. "));
    screen.paragraph(&format!(
        "{reason}{} on record{}.",
        words::count(node.faults, "fault"),
        if node.suspect { ", more than chance explains" } else { "" }
    ));
    if !outages.is_empty() {
        screen.gap();
        let row = |outage: &Outage| {
            vec![
                outage.from.plain(zone),
                outage.cause.map_or("drained", words::cause).to_owned(),
                words::outage_end(outage, zone),
                outage.reason.clone().unwrap_or_default(),
            ]
        };
        screen.table("  ", &["Out from", "Why", "Return", "Reason"], &outages.iter().map(row).collect_vec());
    }
    if !incidents.is_empty() {
        screen.gap();
        screen.table(
            "  ",
            &["Incident", "Cause", "Jobs"],
            &incidents
                .iter()
                .map(|incident| vec![incident.id.clone(), incident.cause.to_string(), words::victims(incident)])
                .collect_vec(),
        );
    }
}

pub fn losses(screen: &mut Screen, by: GroupBy, rows: &[LossRow], reliability: &[(&Cluster, Reliability)]) {
    if rows.is_empty() {
        screen.paragraph("No interruptions on record.");
    } else {
        let hours = |row: &LossRow| {
            [
                row.lost_cpu_hours,
                row.site_fault_cpu_hours,
                row.preempted_cpu_hours,
                row.requeued_cpu_hours,
                row.unknown_cause_cpu_hours,
                row.lost_gpu_hours,
                row.lost_billing_hours,
            ]
        };
        let line = |key: &str, count: u32, hours: [f64; 7]| {
            [key.to_owned(), words::grouped(count.into())].into_iter().chain(hours.map(words::amount)).collect_vec()
        };
        let total = line(
            "total",
            rows.iter().map(|row| row.interruptions).sum(),
            std::array::from_fn(|column| rows.iter().map(|row| hours(row)[column]).sum()),
        );
        let body = rows
            .iter()
            .map(|row| line(row.key.as_deref().unwrap_or("(not known)"), row.interruptions, hours(row)))
            .chain([total]);
        screen.table(
            "",
            &[
                &by.to_string(),
                ">Runs hit",
                ">CPU-h",
                ">site faults",
                ">preempted",
                ">requeued",
                ">unknown",
                ">GPU-h",
                ">Billing-h",
            ],
            &body.collect_vec(),
        );
        screen.gap();
        let unmeasured = Some(rows.iter().map(|row| row.unmeasured).sum::<u32>()).filter(|count| *count > 0);
        screen.paragraph(&format!(
            "{}{}",
            words::UPPER_BOUND,
            unmeasured.map_or(String::new(), |count| format!(
                " {} of unknown size or length add nothing.",
                words::count(count, "run")
            ))
        ));
    }
    for (cluster, own) in reliability.iter().filter(|(_, own)| own.attempts > 0) {
        screen.heading(&format!("Reliability of {}", cluster.name));
        screen.table(
            "  ",
            &["", ""],
            &crate::render::figures::summary(own)
                .into_iter()
                .map(|(name, value)| vec![name.to_owned(), value])
                .collect_vec(),
        );
        screen.gap();
        screen.table("  ", &crate::render::figures::SIZE_HEADER, &crate::render::figures::sizes(own));
        if own.by_size.iter().any(|row| row.checkpoint_hours.is_some()) {
            screen.item(&format!(
                "Checkpoint intervals follow Young and Daly, for a checkpoint that takes {}.",
                words::duration(CHECKPOINT_SECONDS as i64)
            ));
        }
    }
}

pub fn findings(screen: &mut Screen, findings: &[(&Cluster, Finding)]) {
    if findings.is_empty() {
        screen.paragraph("The evidence shows no fault in the set-up. `jobtrace status` shows what evidence there is.");
    }
    for (cluster, finding) in findings {
        screen.heading(&format!("{}. ({} on {})", finding.says, finding.finding, cluster.name));
        screen.evidence(&finding.evidence);
        screen.item(&format!("Fix: {}", finding.advice));
    }
}

pub fn status(screen: &mut Screen, all: &[ClusterStatus], now: Time) {
    for status in all {
        let Cluster { name, scheduler, zone, .. } = &status.cluster;
        screen.heading(&format!("Cluster {name} ({scheduler}, times in {zone})"));
        let rows = status.topics.iter().map(|own| {
            let [from, to] = own
                .period
                .map_or(["undated".into(), String::new()], |period| [period.from.plain(*zone), period.to.plain(*zone)]);
            vec![
                words::topic(own.topic).to_owned(),
                words::grouped(own.records),
                from,
                to,
                words::some_of(&own.sources, 1),
            ]
        });
        screen.table("  ", &["Evidence", ">Records", "From", "To", "Sources"], &rows.collect_vec());
        screen.item(&status.last_collected.map_or("Never collected.".into(), |at| {
            format!("Last collected at {}, {} ago.", at.plain(*zone), words::duration((now - at).max(0)))
        }));
        words::gaps(status).iter().for_each(|gap| screen.item(gap));
    }
}
