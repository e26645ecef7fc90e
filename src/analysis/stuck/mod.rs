//! Why a job is not running, whether waiting will help, and who has to do what.

mod matcher;
mod node_verdict;
mod pbs;
mod slurm;
mod slurm_limits;

use std::cell::OnceCell;

use itertools::Itertools;

use super::chain::Chain;
use super::conclude::snapshots;
use super::engine::Engine;
use super::node_status::NodeStatus;
use crate::model::{
    Confidence, Details, Evidence, Job, JobId, Scheduler, Scope, Seen, Setting, Settings, State, Stuck, StuckCause,
    Time, hostlist,
};
use crate::store::Result;

/// Snapshots of one job this close to the newest still describe it: qstat and checkjob are run by hand, in turn.
const STILL_TRUE: i64 = 600;

/// The cluster as last seen. It is loaded once, and only when a job needs it.
pub struct Site {
    pub nodes: Vec<NodeStatus>,
    pub settings: Settings,
}

impl Site {
    fn lists_all_nodes(&self) -> bool {
        self.settings.get(Scope::Listing, "", "all_nodes").is_some()
    }

    /// A sign that a PBS scheduler is in use, running or not.
    pub fn uses(&self, daemon: &str) -> Option<&Setting> {
        let configured = self.settings.within(Scope::Maui).next().filter(|_| daemon == "maui");
        self.running(daemon)
            .filter(|setting| setting.is_true())
            .or(self.settings.get(Scope::Listing, daemon, "in_use"))
            .or(configured)
    }

    pub fn running(&self, daemon: &str) -> Option<&Setting> {
        self.settings.get(Scope::Daemon, daemon, "running")
    }

    /// The sign that no scheduler is up.
    pub fn no_scheduler(&self) -> Option<&Setting> {
        let known = ["maui", "moab", "pbs_sched"].into_iter().filter_map(|daemon| self.running(daemon)).collect_vec();
        known.first().copied().filter(|_| !known.iter().any(|setting| setting.is_true()))
    }
}

/// A waiting job and what is known around it.
struct Wait<'w> {
    engine: &'w Engine<'w>,
    site: &'w Site,
    job: &'w Job,
    /// Its current snapshots, newest first, or else its accounting rows.
    current: Vec<&'w Seen<'w>>,
    details: Details,
    as_of: Option<Time>,
}

impl Wait<'_> {
    fn verdict(&self, cause: StuckCause, says: impl Into<String>, remedies: &[&str]) -> Stuck {
        let waiting_helps = match cause {
            StuckCause::Waiting | StuckCause::LimitReached => Some(true),
            StuckCause::Unknown => None,
            _ => Some(false),
        };
        Stuck {
            cause,
            confidence: Some(Confidence::Confirmed).filter(|_| cause != StuckCause::Unknown),
            says: says.into(),
            nodes: Vec::new(),
            narrowing: Vec::new(),
            evidence: Vec::new(),
            remedies: remedies.iter().map(|remedy| remedy.replace("JOB", &self.job.label)).collect(),
            waiting_helps,
            as_of: self.as_of,
        }
    }

    /// Whether waiting helps depends on the other job, which may be stuck itself.
    fn on_dependency(&self) -> Stuck {
        let dependency = self.details.dependency.as_deref();
        let other = dependency.and_then(|text| text.split_once(':')?.1.split([':', ',', '?', '(', '+', '@']).next());
        let remedy = match other.filter(|other| JobId::typed(other).is_some()) {
            Some(other) => format!(
                "It starts once that job ends as required. To see how that one stands: jobtrace explain {other}"
            ),
            None => "It starts once that job ends as required.".into(),
        };
        let says =
            dependency.map_or("It waits for another job".into(), |text| format!("It waits for another job ({text})"));
        self.verdict(StuckCause::Held, says, &[&remedy]).waiting_helps(None)
    }

    fn cite_setting(&self, setting: &Setting, says: impl Into<String>) -> Evidence {
        self.engine.cite(setting.origin, says)
    }

    fn queue(&self, key: &str) -> Option<&Setting> {
        self.site.settings.get(Scope::Queue, self.job.partition.as_deref()?, key)
    }
}

impl Stuck {
    fn citing(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Stuck {
        self.evidence.extend(evidence);
        self
    }

    fn likely(self) -> Stuck {
        Stuck { confidence: self.confidence.and(Some(Confidence::Likely)), ..self }
    }

    fn waiting_helps(self, helps: Option<bool>) -> Stuck {
        Stuck { waiting_helps: helps, ..self }
    }
}

impl Engine<'_> {
    pub(super) fn site(&self) -> Result<Site> {
        Ok(Site { nodes: self.node_statuses()?, settings: self.store.settings(self.cluster.id)? })
    }

    /// None for a job that has ended, or runs on nodes that are alive.
    pub(super) fn stuck(&self, chain: &Chain, job: &Job, site: &OnceCell<Site>) -> Result<Option<Stuck>> {
        let run = chain.last();
        let waits = run.facts.state_is(State::is_waiting);
        if !waits && run.facts.state != Some(State::Running) {
            return Ok(None);
        }
        let as_of = snapshots(run).find_map(|seen| seen.at);
        let is_current = |seen: &&Seen| {
            seen.at.zip(as_of).is_none_or(|(at, newest)| newest - at <= STILL_TRUE)
                && seen.state_is(State::is_waiting) == waits
        };
        let mut current = snapshots(run).filter(is_current).collect_vec();
        let mut dead = Vec::new();
        for name in hostlist::expand(run.facts.nodes).names.iter().filter(|_| !waits) {
            // Slurm takes a job off a dead node by itself, so there only a look at both at once counts.
            let is_beside = |node: &NodeStatus| {
                self.cluster.scheduler == Scheduler::Pbs
                    || (!current.is_empty() && node.as_of.zip(as_of).is_none_or(|(node, job)| node.near(job, 60)))
            };
            dead.extend(Some(self.node_status(name)?).filter(|node| {
                node.is_dead() && is_beside(node) && node.as_of.is_none_or(|at| Some(at) > run.facts.start)
            }));
        }
        if !waits && dead.is_empty() {
            return Ok(None);
        }
        if site.get().is_none() {
            let _ = site.set(self.site()?);
        }
        let Some(site) = site.get() else { return Ok(None) };
        let mut details = current.iter().fold(Details::default(), |details, seen| details.or(&seen.details()));
        if self.cluster.scheduler == Scheduler::Pbs {
            let all = current.iter().filter_map(|seen| seen.details().features).join("&");
            details.features = Some(all.split('&').unique().join("&")).filter(|features| !features.is_empty());
        }
        if current.is_empty() {
            current.extend(run.rows());
        }
        let wait = Wait { engine: self, site, job, current, details, as_of };
        Ok(Some(match self.cluster.scheduler {
            _ if !waits => on_dead_nodes(&wait, &dead),
            Scheduler::Slurm => slurm::diagnose(&wait),
            Scheduler::Pbs => pbs::diagnose(&wait),
        }))
    }
}

fn on_dead_nodes(wait: &Wait, dead: &[NodeStatus]) -> Stuck {
    let nodes = dead.iter().map(|node| node.name.clone()).collect_vec();
    let remedy = match wait.engine.cluster.scheduler {
        Scheduler::Pbs => "An administrator must bring the node back, or rerun the job elsewhere: qrerun -f JOB",
        Scheduler::Slurm => {
            "Slurm ends the run once SlurmdTimeout has passed. An administrator should look at the node."
        }
    };
    let says = format!("It is shown as running, but {} is down", hostlist::compress(&nodes));
    Stuck { nodes, ..wait.verdict(StuckCause::NodeUnhealthy, says, &[remedy]) }
        .citing(dead.iter().map(|node| wait.engine.cite(node.origin, node.trouble())))
}
