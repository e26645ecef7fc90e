//! What to say and do when the nodes are what keeps a job from running.

use itertools::Itertools;

use super::Wait;
use super::matcher::{Match, Outcome, QUEUE_PROPERTIES};
use crate::analysis::node_status::NodeStatus;
use crate::model::{Evidence, Scheduler, Stuck, StuckCause, hostlist};

impl Wait<'_> {
    /// None when the nodes fit, or are not known.
    pub(super) fn node_verdict(&self, found: &Match) -> Option<Stuck> {
        const NODES_CITED: usize = 5;
        let unmatched = found.unmatched_features.iter().map(|feature| format!("`{feature}`")).join(" or ");
        let note = self
            .current
            .iter()
            .find(|seen| seen.details().features.is_some())
            .or(self.current.first())
            .filter(|_| !unmatched.is_empty());
        let note: Option<Evidence> =
            note.map(|seen| self.engine.cite(seen.origin, format!("no known node has the feature {unmatched}")));
        let verdict = match &found.outcome {
            Outcome::NeverFits(requirement) => {
                let says = format!(
                    "It can never run as it is: too few nodes are left {}",
                    if requirement.starts_with("as many") {
                        format!("to give it {requirement}")
                    } else {
                        format!("at \"{requirement}\"")
                    }
                );
                let remedy = if requirement.starts_with(QUEUE_PROPERTIES) {
                    "Submit it to another queue, or ask an administrator to correct the queue's resources_default.neednodes."
                } else {
                    "Submit it again with a request that the nodes can meet, or to another queue."
                };
                self.verdict(StuckCause::NeverSatisfiable, says, &[remedy])
            }
            Outcome::Unhealthy(sick) => {
                let nodes = sick.iter().map(|node| node.name.clone()).collect_vec();
                let says = format!(
                    "It needs {}, which {} out of service",
                    hostlist::compress(&nodes),
                    if nodes.len() == 1 { "is" } else { "are" }
                );
                let stuck = Stuck {
                    nodes,
                    ..self.verdict(
                        StuckCause::NodeUnhealthy,
                        says,
                        &self.repairs(sick).iter().map(String::as_str).collect_vec(),
                    )
                };
                stuck.citing(sick.iter().take(NODES_CITED).map(|node| self.engine.cite(node.origin, node.trouble())))
            }
            _ => return None,
        };
        Some(if found.is_partial { verdict.likely() } else { verdict }.citing(note))
    }

    fn repairs(&self, sick: &[NodeStatus]) -> Vec<String> {
        let list = hostlist::compress(&sick.iter().map(|node| &node.name).collect_vec());
        if self.engine.cluster.scheduler == Scheduler::Slurm {
            let instead = if self.details.required_nodes.is_some() {
                "without tying it to that node"
            } else {
                "with a request that other nodes can meet"
            };
            return vec![
                format!("An administrator must repair the node, then: scontrol update NodeName={list} State=RESUME"),
                format!("Or submit the job again {instead}."),
            ];
        }
        let repair = match sick.iter().find_map(NodeStatus::error_message) {
            Some(message) if message.contains("spool") => format!(
                "An administrator must free space in the spool on {list} (old logs, undelivered output), then restart pbs_mom there: the message stays until then."
            ),
            Some(_) => format!(
                "An administrator must fix what the health check reports on {list}; restart pbs_mom there if the message stays."
            ),
            None => format!(
                "An administrator must bring {list} back: start pbs_mom, and clear an offline mark with pbsnodes -c."
            ),
        };
        [
            Some(repair),
            self.details
                .hold
                .as_ref()
                .map(|_| format!("Then release the deferral: releasehold -a {}", self.job.number)),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
