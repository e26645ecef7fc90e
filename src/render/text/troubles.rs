//! The jobs that someone may want explained.

use itertools::Itertools;

use super::{Screen, job_header, job_row, stuck_jobs};
use crate::model::{Cluster, Hit, Job, JobLine, Stuck, Time};
use crate::render::words;

pub struct Troubles<'t> {
    pub restarted: &'t [JobLine],
    pub killed: &'t [Hit],
    pub stuck: &'t [(&'t Cluster, Job, Stuck)],
}

/// `options` are those that the next command needs too.
pub fn troubles(screen: &mut Screen, all: &Troubles, user: Option<&str>, options: &str, now: Time) {
    let example = (all.restarted.last().map(|job| &job.label))
        .or(all.killed.last().map(|hit| &hit.job))
        .or(all.stuck.last().map(|(_, job, _)| &job.label));
    let Some(example) = example else {
        let whose = user.map_or("job".into(), |user| format!("job of {user}"));
        return screen.paragraph(&format!(
            "No {whose} shows a sign of a recent restart, or of being stuck. For any one job: jobtrace explain JOB{options}"
        ));
    };
    if !all.restarted.is_empty() {
        screen.heading("Restarted");
        job_header(screen, false);
        all.restarted.iter().for_each(|job| job_row(screen, None, job));
    }
    if !all.killed.is_empty() {
        screen.heading("Cut short, with no later run on record");
        let row = |hit: &Hit| {
            let why = words::happening(hit.cause, &hit.nodes, hit.by.as_deref(), None);
            vec![hit.job.clone(), hit.user.clone().unwrap_or_default(), why]
        };
        screen.table("", &["Job", "Owner", "Why"], &all.killed.iter().map(row).collect_vec());
    }
    if !all.stuck.is_empty() {
        screen.heading("Stuck");
        stuck_jobs(screen, all.stuck, now);
    }
    screen.gap();
    screen.paragraph(&format!("For the story of one, add its id: jobtrace explain {example}{options}"));
}
