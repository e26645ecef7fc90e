//! Faults in the scheduler's set-up that the evidence shows. Each check is one function.

mod pbs;
mod slurm;

use itertools::Itertools;

use super::RESTART_LOOP;
use super::engine::Engine;
use super::stuck::Site;
use crate::model::{Cause, Evidence, Finding, Job, JobLine, Period, Scheduler, Setting, State};
use crate::store::Result;

/// How many lines of evidence, or jobs, one finding names.
const NAMED: usize = 5;

type Check = fn(&Survey) -> Result<Option<Finding>>;

struct Survey<'s> {
    engine: &'s Engine<'s>,
    site: Site,
    open_jobs: Vec<Job>,
    restarted: Vec<JobLine>,
}

impl Survey<'_> {
    fn running(&self) -> impl Iterator<Item = &Job> {
        self.open_jobs.iter().filter(|job| job.last().state == Some(State::Running))
    }

    fn cite(&self, setting: &Setting, says: impl Into<String>) -> Evidence {
        self.engine.cite(setting.origin, says)
    }

    fn cite_job(&self, job: &Job, says: impl std::fmt::Display) -> Evidence {
        self.engine.cite(job.last().origin, format!("job {} {says}", job.label))
    }

    /// The full story of a few of the restarted jobs that pass a test.
    fn restarted_jobs(&self, test: impl Fn(&JobLine) -> bool) -> Result<Vec<Job>> {
        let worst = self
            .restarted
            .iter()
            .filter(|line| test(line))
            .sorted_by_key(|line| std::cmp::Reverse(line.restart_count))
            .take(NAMED);
        let jobs = worst.map(|line| {
            self.engine.with_chains(line.number, |chains| {
                self.engine.conclude_all(chains, |chain| chain.id.label(self.engine.cluster.scheduler) == line.label)
            })
        });
        jobs.flatten_ok().filter_ok(|job| job.restart_count > 0).collect()
    }
}

/// None when there is no evidence.
fn finding(
    name: &'static str,
    says: impl Into<String>,
    evidence: impl IntoIterator<Item = Evidence>,
    advice: impl Into<String>,
) -> Result<Option<Finding>> {
    let evidence = evidence.into_iter().take(2 * NAMED).collect_vec();
    Ok((!evidence.is_empty()).then(|| Finding { finding: name, says: says.into(), evidence, advice: advice.into() }))
}

/// Cron entries and requeue commands repeat on purpose, and preemption has a check of its own.
pub fn is_restart_loop(job: &JobLine) -> bool {
    let intended = job
        .causes
        .iter()
        .filter(|cause| matches!(cause, Cause::RequeuedCron | Cause::RequeuedCommand | Cause::Preempted))
        .count();
    job.restart_count.saturating_sub(intended as u32) >= RESTART_LOOP && !job.causes.contains(&Cause::RequeuedCron)
}

fn restart_loop(survey: &Survey) -> Result<Option<Finding>> {
    let jobs = survey.restarted_jobs(is_restart_loop)?;
    let evidence = jobs.iter().map(|job| survey.cite_job(job, format!("restarted {} times", job.restart_count)));
    finding(
        "restart_loop",
        "Some jobs restart over and over",
        evidence,
        "See each with jobtrace explain JOB. A job tied to a failing node goes back to it every time.",
    )
}

impl Engine<'_> {
    pub fn check(&self) -> Result<Vec<Finding>> {
        let everything = super::JobFilter { period: Period::ALL, user: None, node: None };
        let survey = Survey {
            engine: self,
            site: self.site()?,
            open_jobs: self.open_jobs()?,
            restarted: self.restarted_jobs(&everything)?,
        };
        let own = if self.cluster.scheduler == Scheduler::Slurm { slurm::CHECKS } else { pbs::CHECKS };
        own.iter().chain(&[restart_loop as Check]).filter_map(|check| check(&survey).transpose()).collect()
    }
}
