//! Why a run was cut short. Each rule looks at one kind of evidence; the first that applies gives the verdict.

mod nodes;
mod pbs;
mod slurm;

use std::rc::Rc;

use itertools::Itertools;

use super::chain::{Chain, Run};
use super::engine::Engine;
use crate::model::{
    Cause, Confidence, Details, Evidence, Interruption, Kind, NodeRecord, Part, Period, Scheduler, Seen, State, Time,
    hostlist,
};
use crate::store::Result;

/// How far from a job's end the node's own record can lie: a large sweep logs the nodes after their jobs.
const NODE_RECORD_LAG: i64 = 10;

type Rule = fn(&Case) -> Result<Option<Interruption>>;

/// One interruption, and what is known around it.
pub struct Case<'c> {
    engine: &'c Engine<'c>,
    chain: &'c Chain<'c>,
    /// The run that was cut short, when it is on record.
    before: Option<&'c Run<'c>>,
    after: Option<&'c Run<'c>>,
    details: &'c Details,
    pub at: Option<Time>,
    /// The run's nodes, and those of its heterogeneous siblings.
    hosts: hostlist::Hosts,
    /// What happened to any node at about that time.
    changes: Rc<[NodeRecord]>,
}

impl<'c> Case<'c> {
    pub fn new(
        engine: &'c Engine,
        chain: &'c Chain,
        family: &[Chain],
        before: Option<&'c Run>,
        after: Option<&'c Run>,
        details: &'c Details,
    ) -> Result<Self> {
        let cut_short = before.filter(|run| run.facts.state_is(State::is_interruption)).and_then(|run| run.facts.end);
        let at = cut_short.or(after.and_then(|run| {
            run.facts
                .submit
                .filter(|_| before.is_some() || engine.cluster.scheduler == Scheduler::Slurm)
                .or(run.facts.start)
        }));
        let mut nodes = before.map_or("", |run| run.facts.nodes).to_owned();
        if let (Part::Component(_), Some(end)) = (chain.id.part, cut_short) {
            let siblings = family.iter().filter(|other| other.id.part != chain.id.part).flat_map(|other| &other.runs);
            // A sibling that is not on record may have had the node.
            let siblings = siblings
                .filter(|run| run.facts.end.is_some_and(|other| other.near(end, 2)))
                .map(|run| run.facts.nodes)
                .join(",");
            nodes = format!("{nodes},{siblings},+");
        }
        let mut case =
            Case { engine, chain, before, after, details, at, hosts: hostlist::expand(&nodes), changes: Rc::default() };
        case.look_at(at)?;
        // A run that was suspended when its node failed is recorded as having ended at the suspension.
        let requeued =
            after.and_then(|run| run.facts.submit).filter(|submit| at.is_some_and(|at| *submit - at > NODE_RECORD_LAG));
        if requeued.is_some() && case.state() == Some(State::NodeFail) && !case.lost_a_node() {
            case.look_at(requeued)?;
            if !case.lost_a_node() {
                case.look_at(at)?;
            }
        }
        Ok(case)
    }

    fn look_at(&mut self, at: Option<Time>) -> Result<()> {
        let around = |at| self.engine.node_changes(Period::around(at, NODE_RECORD_LAG));
        (self.changes, self.at) = (at.map(around).transpose()?.unwrap_or_default(), at);
        Ok(())
    }

    fn lost_a_node(&self) -> bool {
        self.changes.iter().any(|record| record.change.takes_down() && self.hosts.names.contains(&record.node))
    }

    pub fn verdict(&self) -> Result<Interruption> {
        let rules = if self.engine.cluster.scheduler == Scheduler::Slurm { slurm::RULES } else { pbs::RULES };
        let mut verdict = rules.iter().find_map(|rule| rule(self).transpose()).transpose()?.unwrap_or_default();
        if let Some(after) = self.after.filter(|_| !self.before.is_some_and(|run| run.facts.state_is(State::has_ended)))
        {
            verdict.evidence.extend(self.engine.requeue_delay_sign(after)?);
            let counted = after.counter().filter(|(count, _)| *count > 0);
            verdict.evidence.extend(
                counted
                    .map(|(count, origin)| self.engine.cite(origin, format!("the restart counter stands at {count}"))),
            );
        }
        Ok(verdict)
    }

    fn clue(&self, kind: Kind) -> Option<&'c Seen<'c>> {
        self.before?.clue(kind)
    }

    fn state(&self) -> Option<State> {
        self.before?.facts.state
    }

    fn cite(&self, seen: &Seen, says: impl Into<String>) -> Evidence {
        self.engine.cite(seen.origin, says)
    }

    /// The row or notice that gives the run's end state.
    fn ending(&self) -> Option<Evidence> {
        let before = self.before?;
        let seen = before.seen.iter().find(|seen| seen.state.is_some() && seen.state == before.facts.state)?;
        let word = seen.state_word()?;
        Some(self.cite(
            seen,
            if seen.kind == Kind::OutputNotice {
                format!("its output says that it ended as {word}")
            } else {
                format!("the run ended {word}")
            },
        ))
    }

    /// The run's node, when it had just one.
    fn only_host(&self) -> Vec<String> {
        if self.hosts.names.len() == 1 && !self.hosts.partial { self.hosts.names.clone() } else { Vec::new() }
    }
}

fn found(cause: Cause, confidence: Confidence, evidence: impl IntoIterator<Item = Option<Evidence>>) -> Interruption {
    Interruption {
        cause,
        confidence: Some(confidence),
        evidence: evidence.into_iter().flatten().collect(),
        ..Interruption::default()
    }
}
