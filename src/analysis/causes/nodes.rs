//! Which node failed under a Slurm job, and what happened to it.

use itertools::Itertools;

use super::{Case, found};
use crate::analysis::outages::describe;
use crate::model::{Cause, Confidence, DAY, Interruption, Kind, NodeChange, NodeRecord, Period, State, hostlist};
use crate::store::Result;

/// Slurm ends the jobs and marks the node in one step.
const SAME_MOMENT: i64 = 2;

impl Case<'_> {
    /// What took one of these nodes down at the restart. A reboot that came later is only the node's way back.
    fn fault_among(&self, nodes: &[String]) -> Option<&NodeRecord> {
        let at = self.at?;
        let distance = |record: &NodeRecord| record.at.map_or(i64::MAX, |own| (own - at).abs());
        let faults = self.changes.iter().filter(|record| record.change.takes_down() && nodes.contains(&record.node));
        let timely =
            faults.filter(|record| record.change == NodeChange::Unresponsive || distance(record) <= SAME_MOMENT);
        timely.min_by_key(|record| {
            (
                distance(record) > SAME_MOMENT,
                record.at,
                record.change,
                record.by.is_empty(),
                std::cmp::Reverse(record.reason.len()),
            )
        })
    }

    fn own_nodes_that_went_down(&self) -> impl Iterator<Item = String> {
        let went_down = |record: &&NodeRecord| {
            record.change.takes_down() && record.at.zip(self.at).is_some_and(|(own, at)| own.near(at, SAME_MOMENT))
        };
        self.changes
            .iter()
            .filter(went_down)
            .map(|record| record.node.clone())
            .filter(|node| self.hosts.names.contains(node))
    }

    /// Deepens `node` to what the node's own records show.
    fn refine(&self, verdict: &mut Interruption) -> Result<()> {
        verdict.nodes = std::mem::take(&mut verdict.nodes)
            .into_iter()
            .sorted_by(|a, b| hostlist::natural(a).cmp(&hostlist::natural(b)))
            .dedup()
            .collect();
        let Some(fault) = self.fault_among(&verdict.nodes) else { return Ok(()) };
        verdict.cause = fault.change.cause().unwrap_or(verdict.cause);
        let on_node = || {
            self.changes.iter().filter(|record| {
                record.node == fault.node && record.at.zip(fault.at).is_some_and(|(own, at)| own.near(at, SAME_MOMENT))
            })
        };
        let explained = if fault.change == NodeChange::SetDown {
            on_node().max_by_key(|record| (record.reason.len(), record.by.len())).unwrap_or(fault)
        } else {
            fault
        };
        verdict.evidence.push(
            self.engine.cite(explained.origin, describe(&NodeRecord { change: fault.change, ..explained.clone() })),
        );
        if fault.change == NodeChange::SetDown {
            verdict.by = on_node().map(|record| record.by.clone()).find(|by| !by.is_empty());
            verdict.reason = Some(explained.reason.clone()).filter(|reason| !reason.is_empty());
        }
        // With ReturnToService=2, a node that rebooted is taken back in the same words as one that did not.
        let hides_reboots = self.engine.server()?.server("returntoservice").is_some_and(|setting| setting.value == "2");
        if let Some(at) = fault.at.filter(|_| fault.change == NodeChange::Unresponsive && !hides_reboots) {
            let later = self.engine.store.node_history(
                self.engine.cluster.id,
                &fault.node,
                Period { from: at, to: at + DAY },
            )?;
            let way_back =
                later.iter().find(|record| record.change.brings_back() || record.change == NodeChange::Rebooted);
            if let Some(back) = way_back.filter(|record| record.change == NodeChange::Reconnected) {
                verdict.may_have_run_twice = true;
                verdict.evidence.push(self.engine.cite(back.origin, describe(back)));
            }
        }
        Ok(())
    }
}

/// The run is recorded as ended by a node.
pub fn node_failure(case: &Case) -> Result<Option<Interruption>> {
    let Some(before) = case.before else { return Ok(None) };
    let logged = [Kind::RequeuedForNode, Kind::KilledByNode].into_iter().find_map(|kind| case.clue(kind));
    if !matches!(case.state(), Some(State::NodeFail | State::BootFail)) && logged.is_none() {
        return Ok(None);
    }
    let mut verdict = found(Cause::Node, Confidence::Confirmed, [case.ending()]);
    for seen in before
        .seen
        .iter()
        .filter(|seen| hostlist::only(seen.failed_node).is_some() && seen.kind != Kind::LostNode)
        .unique_by(|seen| seen.kind.is_row())
    {
        let says = match seen.kind {
            Kind::RequeuedForNode => format!("requeued for failure of {}", seen.failed_node),
            Kind::KilledByNode => format!("killed on failed node {}", seen.failed_node),
            Kind::MissingFromNode => format!("{} reported back without the job", seen.failed_node),
            _ => format!("FailedNode is {}", seen.failed_node),
        };
        verdict.nodes.push(seen.failed_node.to_owned());
        verdict.evidence.push(case.cite(seen, says));
    }
    verdict.nodes.extend(case.own_nodes_that_went_down().chain(case.only_host()));
    if let Some(at) = case.at.filter(|_| verdict.nodes.is_empty()) {
        let failures = case.engine.failures(Period::around(at, SAME_MOMENT))?;
        for failure in failures
            .iter()
            .filter(|failure| !failure.node.is_empty() && case.hosts.names.contains(&failure.node))
            .unique_by(|failure| &failure.node)
        {
            verdict.evidence.push(
                case.engine
                    .cite(failure.origin, format!("job {} failed on {} at the same moment", failure.job, failure.node)),
            );
            verdict.nodes.push(failure.node.clone());
        }
    }
    case.refine(&mut verdict)?;
    if verdict.cause == Cause::Node && before.has(Kind::MissingFromNode) {
        // A node can also lose a job without rebooting.
        (verdict.cause, verdict.confidence) = (Cause::NodeReboot, Some(Confidence::Likely));
    }
    Ok(Some(verdict))
}

/// The run's end is not on record, but a node failed in the second in which the job was queued again.
pub fn failure_at_the_same_moment(case: &Case) -> Result<Option<Interruption>> {
    let Some(after) = case.after.filter(|_| !case.state().is_some_and(State::has_ended)) else { return Ok(None) };
    let beside = case.engine.failures_beside(after)?;
    let mut failures = beside.iter().filter(|failure| !failure.is_of(case.chain.id.number));
    let just_before =
        |record: &&NodeRecord| record.at.zip(case.at).is_some_and(|(own, at)| (at - 1..=at + 1).contains(&own));
    let down = case
        .changes
        .iter()
        .filter(|record| record.change.takes_down() && record.change != NodeChange::Rebooted)
        .find(just_before);
    let mut verdict = found(Cause::Node, Confidence::Likely, []);
    verdict.nodes.extend(case.own_nodes_that_went_down());
    verdict
        .nodes
        .extend(failures.clone().map(|failure| &failure.node).filter(|node| case.hosts.names.contains(node)).cloned());
    match (failures.next(), down) {
        (Some(failure), _) => verdict
            .evidence
            .push(case.engine.cite(failure.origin, format!("job {} ended NODE_FAIL in the same second", failure.job))),
        (None, Some(down)) if verdict.nodes.is_empty() && case.hosts.names.is_empty() => {
            verdict.evidence.push(case.engine.cite(down.origin, format!("{} in the same second", describe(down))))
        }
        _ if verdict.nodes.is_empty() => return Ok(None),
        _ => {}
    }
    case.refine(&mut verdict)?;
    Ok(Some(verdict))
}
